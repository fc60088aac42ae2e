"""Parents that `depends_on` does not record, so that dbt selects nothing when they change.

A model may read a table by its written name, a source may name the table that a seed or model builds, and an
`on-run-start` hook may create a function that a model calls. A source's name is exact. Code is only searched as
text, so a match in it widens the plan and can raise a doubt, but never makes a break.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from manifest_guard.commands.diff.impact.code import SqlProject
from manifest_guard.commands.diff.impact.written_names import WrittenNames, name_parts, quoted_words
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.manifest.entry import RELATION_KINDS, package_of, text
from manifest_guard.manifest.graph import inverted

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
                code = project.library.text_with_macros(project.side.entry(unique_id)["raw_code"])
                for written in _CREATED.findall(code):
                    name = name_parts(written)[-1]
                    # Where Jinja writes the name, it is most likely some string's value.
                    names.update([name] if name.isidentifier() else quoted_words(code))
        if not names:
            return []
        words_of = self._new.library.words_of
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
        users = inverted((key, nodes[key].macros) for key in self._code)
        packages = {macros.root, *map(package_of, self._code)}  # A package of mere tools knows no table's name.
        for key, macro in self._pair.local.macros.items():
            if macro.package in packages and (parents := self._names.in_macro(macro.sql)):
                readers = (reader for caller in macros.calls.callers([key]) for reader in users.get(caller, ()))
                yield from ((reader, parent) for reader in readers for parent in parents)
