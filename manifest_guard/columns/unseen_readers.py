"""Finds what may read a column although no build of this manifest would show it, so that `diff` has no rule for it."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property

from manifest_guard.engines.comparison.values import constraints_of
from manifest_guard.manifest.configs import words_in
from manifest_guard.manifest.entry import is_contracted, items, kind_of, mapping, name_of, text
from manifest_guard.results.columns import DropDoubt
from manifest_guard.sql.models import SqlProject
from manifest_guard.words import join_some, short_name

_NAMING_PROPERTIES = ("loaded_at_field", "loaded_at_query", "freshness", "time_spine")
_SELECTS_STAR = re.compile(r"\bselect\s+(distinct\s+)?(\w+\.)?\*", re.IGNORECASE)


class UnseenReaders:
    """A finder of exposures, other projects, disabled nodes, functions, hooks and properties that may read a column."""

    def __init__(self, project: SqlProject) -> None:
        self._project = project
        self._manifest = project.manifest

    def find(self, carriers: Mapping[str, Sequence[str]]) -> Iterator[DropDoubt]:
        """Yield a doubt for each. `carriers` has the nodes that would lose columns, each with the names of those."""
        for carrier, names in carriers.items():
            if self._manifest.nodes[carrier].is_public and kind_of(carrier) == "model":
                yield DropDoubt(carrier, "public_model", "it is public, so other projects may read the column")
            entry = self._manifest.entry(carrier)
            for field in _NAMING_PROPERTIES:
                if named := _choose_named(names, words_in([entry.get(field), entry["config"].get(field)])):
                    yield DropDoubt(carrier, "config", f"its {field} names {named}")
            if self._selects_star(self._manifest.nodes[carrier].hook_sql):
                yield DropDoubt(carrier, "config", "a hook selects *, and may count on every column")
            for child in self._manifest.children.get(carrier, ()):
                yield from self._check_child(child, carrier, names)
            for reader, words in self._disabled_readers.get(name_of(carrier).partition(".v")[0], ()):
                if named := _choose_named(names, words):
                    reason = f"it is disabled here and names {named}, so it may read that where it is enabled"
                    yield DropDoubt(reader, "target", reason)

    def _check_child(self, child: str, carrier: str, names: Sequence[str]) -> Iterator[DropDoubt]:
        kind = kind_of(child)
        if kind == "exposure":
            yield DropDoubt(child, "exposure", f"it uses {short_name(carrier)}, and may read the column")
        elif kind in ("function", "operation"):
            code = self._manifest.entry(child)["raw_code"]
            if self._selects_star(code) or _choose_named(names, self._project.macro_index.may_run_words(code)):
                yield DropDoubt(child, "sql", "its code is not read, and may read the column")
        elif kind == "model" and is_contracted(entry := self._manifest.entry(child)):
            constraints = [each for owner in (entry, *entry["columns"].values()) for each in constraints_of(owner)]
            keys = [each for each in constraints if each.get("type") == "foreign_key"]
            if named := _choose_named(
                names, words_in([[key.get("to_columns"), key.get("expression")] for key in keys])
            ):
                yield DropDoubt(child, "config", f"its foreign key names {named}")

    def _selects_star(self, template: str) -> bool:
        return bool(template and _SELECTS_STAR.search(self._project.macro_index.may_run_text(template)))

    @cached_property
    def _disabled_readers(self) -> dict[str, list[tuple[str, set[str]]]]:
        """For the name in each `ref` or `source` of a disabled model or snapshot, that node with its words."""
        readers: dict[str, list[tuple[str, set[str]]]] = {}
        for entry in self._manifest.disabled_entries():
            unique_id = text(entry.get("unique_id"))
            if kind_of(unique_id) not in ("model", "snapshot") or self._project.has(unique_id):
                continue
            words = words_in(entry["raw_code"])
            names = [text(mapping(ref).get("name")) for ref in items(entry.get("refs"))]
            names += [".".join(map(str, items(source))) for source in items(entry.get("sources"))]
            for name in names:
                readers.setdefault(name, []).append((unique_id, words))
        return readers


def _choose_named(names: Sequence[str], words: Set[str]) -> str:
    """Return those of the names that are among the words, as a list in a sentence."""
    return join_some([name for name in names if name.lower() in words])
