"""Parents that `depends_on` does not record, so that dbt selects nothing when they change.

A model may read a table by its written name, a source may name the table that a seed or model builds, and an
`on-run-start` hook may create a function that a model calls. A source's name is exact. Code is only searched as
text, so a match in it widens the plan and can raise a doubt, but never makes a break.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from manifest_guard.commands.diff.impact.code import Project
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.manifest.entry import RELATION_KINDS

_QUOTES = str.maketrans("", "", '"`[]')
_COMMENT_OR_STRING = re.compile(r"\{#.*?(?:#\}|\Z)|--[^\n]*|/\*.*?(?:\*/|\Z)|'[^'\n]*'", re.DOTALL)
_AFTER_DOT = re.compile(r"\.(\w+)")
# A name after a schema, or after Jinja that writes one, as in `{{ target.schema }}_staging.orders`.
_QUALIFIED = re.compile(r"(\}\})?(?<!\w)(\w*)\.(?=(\w+)(?![\w.]))")
_BARE_READ = re.compile(r"(?:from|join)\s+(\w+)\b(?![.(])")
_CTE = re.compile(r"\b(\w+)\s*(?:\([\w\s,]{0,2000}\)\s*)?\bas\s*(?:not\s+)?(?:materialized\s*)?\(")
_PARENTHESIS = re.compile(r"[()]")
_CREATED = re.compile(
    r"\bcreate\s+(?:\w+\s+){0,4}?(?:function|macro|procedure|aggregate|view|table)\s+(?:function\s+)?"
    r"(?:if\s+not\s+exists\s+)?((?:\{\{[^}]{0,200}\}\}|[\w.\"`$-])+)",
    re.IGNORECASE,
)
_QUOTED_WORD = re.compile(r"""['"](\w+)['"]""")
_MAKES_RELATION = re.compile(r"(?:get_relation|relation\.create)\s*\(([^()]*)")
_CALL = re.compile(r"(\w+)\s*\(")


class UnrecordedParents:
    def __init__(self, pair: Pair, old: Project, new: Project) -> None:
        self._pair, self._old, self._new = pair, old, new

    @cached_property
    def readers(self) -> dict[str, list[str]]:
        """For each seed, model or snapshot of either manifest, the nodes that read its table with no `ref`."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for reader, parent in (*self.builders.items(), *self._in_code(), *self._in_macros()):
            if reader != parent:
                found[parent][reader] = None
        return {parent: list(readers) for parent, readers in found.items()}

    @cached_property
    def builders(self) -> dict[str, str]:
        """For each source that names the table of a seed, model or snapshot, that node."""
        sides = self._pair.state, self._pair.local
        built = {
            _parts(node.relation): key
            for side in sides
            for key, node in side.nodes.items()
            if node.type in RELATION_KINDS and node.relation
        }
        found = {}
        for key, node in self._pair.local.nodes.items():
            if node.type == "source" and node.enabled:
                for side in sides:
                    if key in side.nodes and (builder := built.get(_parts(side.nodes[key].relation))):
                        found[key] = builder
        return found

    def users_of_hook(self, unique_id: str) -> list[str]:
        """Return the nodes that name a function or table which this `on-run` hook creates, or used to."""
        names: set[str] = set()
        for project in (self._old, self._new):
            if project.has(unique_id):
                code = project.library.text_with_macros(project.side.entry(unique_id)["raw_code"])
                for written in _CREATED.findall(code):
                    name = written.translate(_QUOTES).rpartition(".")[2].lower()
                    # Where Jinja writes the name, it is most likely some string's value.
                    names.update([name] if name.isidentifier() else _QUOTED_WORD.findall(code.lower()))
        if not names:
            return []
        words_of = self._new.library.words_of
        return [key for key, code in self._code.items() if not names.isdisjoint(words_of(code))]

    def is_called_in_state(self, function: str) -> bool:
        """Return True if the state's code calls a function of this name, which shows that the warehouse has it."""
        return function in self._called_in_state

    @cached_property
    def _called_in_state(self) -> set[str]:
        state = self._pair.state
        texts = [
            state.entry(key)["raw_code"] for key, node in state.nodes.items() if node.type in ("model", "snapshot")
        ]
        texts += (macro.sql for macro in state.macros.values())
        return {name.lower() for each in texts for name in _CALL.findall(each)}

    @cached_property
    def _code(self) -> dict[str, str]:
        """The template of each node that has SQL of its own, with its hooks."""
        side, found = self._pair.local, {}
        for key, node in side.nodes.items():
            is_generic_test = node.type == "test" and key.count(".") > 2  # Its id ends in a hash.
            if node.enabled and node.type in ("model", "snapshot", "test") and not is_generic_test:
                found[key] = f"{side.entry(key)['raw_code']}\n{node.hook_sql}"
        return found

    @cached_property
    def _tables(self) -> dict[str, dict[str, set[str]]]:
        """For each table's name, the nodes that build a table of that name, each with its schemas."""
        tables: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for side in (self._pair.state, self._pair.local):
            for key, node in side.nodes.items():
                if node.type in RELATION_KINDS and node.relation:
                    *_, schema, name = ("", *_parts(node.relation))
                    tables[name][key].add(schema)
        return dict(tables)

    def _in_code(self) -> Iterator[tuple[str, str]]:
        for key, code in self._code.items():
            yield from ((key, parent) for parent in self._read_by(code, has_own_ctes=True))

    def _in_macros(self) -> Iterator[tuple[str, str]]:
        macros = self._pair.macros
        for key, macro in self._pair.local.macros.items():
            if macro.package == macros.root and (parents := self._read_by(macro.sql, has_own_ctes=False)):
                callers = macros.calls.callers([key]).keys()
                for reader, node in self._pair.local.nodes.items():
                    if reader in self._code and not callers.isdisjoint(node.macros):
                        yield from ((reader, parent) for parent in parents)

    def _read_by(self, template: str, *, has_own_ctes: bool) -> set[str]:
        """Return the nodes whose tables the text names. In a macro, a bare name is most likely the caller's CTE."""
        text = template.lower()
        names = (name for call in _MAKES_RELATION.findall(text) for name in _QUOTED_WORD.findall(call))
        in_jinja = {key for name in names for key in self._tables.get(name, ())}
        text = text.translate(_QUOTES)
        if not any(self._candidates(text, has_own_ctes)):  # Most texts have none, and are spared the slower work.
            return in_jinja
        text = _COMMENT_OR_STRING.sub(" ", text)
        ends = _ends_of_ctes(text)
        candidates = self._candidates(text, has_own_ctes)
        return in_jinja | {key for key, bare, start in candidates if start < ends.get(bare, len(text))}

    def _candidates(self, text: str, with_bare_names: bool) -> Iterator[tuple[str, str, int]]:
        """Yield each node whose table is named, with the name if it is bare, and its place in the text."""
        if not self._tables.keys().isdisjoint(_AFTER_DOT.findall(text)):
            for match in _QUALIFIED.finditer(text):
                jinja, schema, name = match.groups()
                for key, schemas in self._tables.get(name, {}).items():
                    if jinja or schema in schemas:
                        yield key, "", match.start()
        for match in _BARE_READ.finditer(text) if with_bare_names else ():
            yield from ((key, match[1], match.start()) for key in self._tables.get(match[1], ()))


def _parts(relation: str) -> tuple[str, ...]:
    return tuple(relation.lower().translate(_QUOTES).split("."))


def _ends_of_ctes(text: str) -> dict[str, int]:
    """Return where each CTE's query ends. Up to there its name is still a table's, unless the CTE is recursive."""
    if "recursive" in text:
        return {match[1]: 0 for match in _CTE.finditer(text)}
    names = {match.end() - 1: match[1] for match in _CTE.finditer(text)}
    ends: dict[str, int] = {}
    open_at: list[int] = []
    for match in _PARENTHESIS.finditer(text):
        if match[0] == "(":
            open_at.append(match.start())
        elif open_at and (name := names.get(open_at.pop())):
            ends.setdefault(name, match.end())
    return ends
