"""Parents that `depends_on` does not record, so that dbt selects nothing when they change.

A model may read a table by its written name, a source may name the table that a seed or model builds, and an
`on-run-start` hook may create a function that a model calls. A source's name is exact. Code is only searched as
text, so a match in it widens the plan and can raise a doubt, but never makes a break.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import RELATION_KINDS, package_of, text
from manifest_guard.manifest.graph import invert_edges
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.sql.models import SqlProject
from manifest_guard.sql.text import blank_comments

# Searching code, as text, for the tables of the project that it names with no `ref`.


_QUOTES = str.maketrans("", "", '"`[]')
_AFTER_DOT = re.compile(r"\.(\w+)")
# A name after a schema, or after Jinja that writes one, as in `{{ target.schema }}_staging.orders`.
_QUALIFIED = re.compile(r"(\}\}|\.)?(?<!\w)(\w*)\.(?=(\w+)(?![\w.]))")
_BEFORE_JINJA = re.compile(r"(?<!\w)(\w+)\.\{\{")
_MAKES_RELATION = re.compile(r"(?:get_relation|relation\.create|incorporate|replace_path)\s*\(([^}]{0,400})")
_QUOTED_WORD = re.compile(r"""['"](\w+)['"]""")
_NO_TABLE = re.compile(
    r"'[^'\n]*'|\{[{%].*?(?:[}%]\}|\Z)|distinct\s+from|(?:extract|substring|trim)\s*\([\w\s]{0,80}?from", re.DOTALL
)
_FROM_LIST = re.compile(r"(?:from|join)\s+(?:only\s+)?([\w.?]+(?:(?:\s+as)?(?:\s+\w+)?\s*,\s*[\w.?]+)*)")
_CTE = re.compile(r"\b(\w+)\s*(?:\([\w\s,]{0,2000}\)\s*)?\bas\s*(?:not\s+)?(?:materialized\s*)?\(")
_PARENTHESIS = re.compile(r"[()]")


def name_parts(relation: str) -> tuple[str, ...]:
    """Return the parts of a table's name, in lower case and without quotes."""
    return tuple(relation.lower().translate(_QUOTES).split("."))


def quoted_words(code: str) -> list[str]:
    return _QUOTED_WORD.findall(code.lower())


class WrittenNames:
    def __init__(self, sides: Iterable[ManifestIndex]) -> None:
        self._tables: dict[str, dict[str, set[str]]] = {}
        """For each table's name, the nodes that build a table of that name, each with its schemas."""
        for side in sides:
            for key, node in side.nodes.items():
                if node.type in RELATION_KINDS and node.relation:
                    *_, schema, name = ("", *name_parts(node.relation))
                    self._tables.setdefault(name, defaultdict(set))[key].add(schema)
        self._schemas = {schema for nodes in self._tables.values() for each in nodes.values() for schema in each}

    def in_query(self, template: str) -> set[str]:
        """Return the nodes whose tables a model's code names."""
        code = _without_comments(template)
        return {*self._qualified(code), *self._made_by_jinja(code), *self._bare(code)}

    def in_macro(self, template: str) -> set[str]:
        """Return the nodes whose tables a macro names. A bare name there is most likely its caller's CTE."""
        code = _without_comments(template)
        return {*self._qualified(code), *self._made_by_jinja(code)}

    def _qualified(self, code: str) -> Iterator[str]:
        """Strings count here, since Jinja, Python and `identifier()` all take a table's name as one."""
        code = code.translate(_QUOTES)
        if self._tables.keys().isdisjoint(_AFTER_DOT.findall(code)):  # This spares most code the slower search.
            return
        for match in _QUALIFIED.finditer(code):
            before, schema, name = match.groups()
            is_any_schema = before == "}}" or (before == "." and not schema)  # `shop..orders` takes the default
            yield from (
                key for key, schemas in self._tables.get(name, {}).items() if is_any_schema or schema in schemas
            )

    def _made_by_jinja(self, code: str) -> Iterator[str]:
        names = [name for call in _MAKES_RELATION.findall(code) for name in quoted_words(call)]
        if ".{{" in code and not self._schemas.isdisjoint(_BEFORE_JINJA.findall(code)):
            names = quoted_words(code)
        for name in names:
            yield from self._tables.get(name, ())

    def _bare(self, code: str) -> Iterator[str]:
        code = _NO_TABLE.sub("?", code).translate(_QUOTES)
        reads = [
            (name, match.start())
            for match in _FROM_LIST.finditer(code)
            for item in match[1].split(",")
            if (name := item.split()[0]) in self._tables
        ]
        ends = _ends_of_ctes(code) if reads else {}
        for name, start in reads:
            if start < ends.get(name, len(code)):
                yield from self._tables[name]


def _without_comments(template: str) -> str:
    return blank_comments(template.lower())


def _ends_of_ctes(code: str) -> dict[str, int]:
    """Return where each CTE's query ends. Up to there its name is still a table's, unless the CTE is recursive."""
    if "recursive" in code:
        return {match[1]: 0 for match in _CTE.finditer(code)}
    names = {match.end() - 1: match[1] for match in _CTE.finditer(code)}
    ends: dict[str, int] = {}
    open_at: list[int] = []
    for match in _PARENTHESIS.finditer(code):
        if match[0] == "(":
            open_at.append(match.start())
        elif open_at and (name := names.get(open_at.pop())):
            ends.setdefault(name, match.end())
    return ends


_CREATED = re.compile(
    r"\b(?:create\s+(?:\w+\s+){0,4}?(?:function|macro|procedure|aggregate|view|table)(?:\s+function)?"
    r"|(?:insert|merge)\s+into|delete\s+from|update|(?:alter|truncate)\s+table)\s+"
    r"(?:if\s+not\s+exists\s+)?((?:\{\{[^}]{0,200}\}\}|[\w.\"`$-])+)",
    re.IGNORECASE,
)
_CALL = re.compile(r"(\w+)\s*\(")


class UnrecordedParents:
    def __init__(self, pair: Pair, old: SqlProject, new: SqlProject) -> None:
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
            name_parts(node.relation): key
            for side in sides
            for key, node in side.nodes.items()
            if node.type in RELATION_KINDS and node.relation
        }
        found = {}
        for key, node in self._pair.local.nodes.items():
            if node.type == "source" and node.enabled:
                for side in sides:
                    if key in side.nodes and (builder := built.get(name_parts(side.nodes[key].relation))):
                        found[key] = builder
        return found

    def users_of_hook(self, unique_id: str) -> list[str]:
        """Return the nodes that name a function or table which this `on-run` hook creates or fills, or used to."""
        names: set[str] = set()
        for project in (self._old, self._new):
            if project.has(unique_id):
                code = project.macro_index.may_run_text(project.manifest.entry(unique_id)["raw_code"])
                for written in _CREATED.findall(code):
                    name = name_parts(written)[-1]
                    # Where Jinja writes the name, it is most likely some string's value.
                    names.update([name] if name.isidentifier() else quoted_words(code))
        if not names:
            return []
        words_of = self._new.macro_index.may_run_words
        nodes = self._pair.local.nodes
        built = (key for key in self._code if nodes[key].type != "operation")
        sources = (
            key for key, node in nodes.items() if node.type == "source" and name_parts(node.relation)[-1] in names
        )
        return [*(key for key in built if not names.isdisjoint(words_of(self._code[key]))), *sources]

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
        """The template of each node that has SQL of its own, with its hooks and its header."""
        side, found = self._pair.local, {}
        for key, node in side.nodes.items():
            is_generic_test = node.type == "test" and key.count(".") > 2  # Its id ends in a hash.
            if node.enabled and node.type in ("model", "snapshot", "test", "operation") and not is_generic_test:
                entry = side.entry(key)
                found[key] = f"{entry['raw_code']}\n{node.hook_sql}\n{text(entry['config'].get('sql_header'))}"
        return found

    @cached_property
    def _names(self) -> WrittenNames:
        return WrittenNames((self._pair.state, self._pair.local))

    def _in_code(self) -> Iterator[tuple[str, str]]:
        for key, code in self._code.items():
            yield from ((key, parent) for parent in self._names.in_query(code))

    def _in_macros(self) -> Iterator[tuple[str, str]]:
        macros, nodes = self._pair.macros, self._pair.local.nodes
        users = invert_edges((key, nodes[key].macros) for key in self._code)
        packages = {macros.root, *map(package_of, self._code)}  # A package of mere tools knows no table's name.
        for key, macro in self._pair.local.macros.items():
            if macro.package in packages and (parents := self._names.in_macro(macro.sql)):
                readers = (reader for caller in macros.index.find_callers([key]) for reader in users.get(caller, ()))
                yield from ((reader, parent) for reader in readers for parent in parents)
