"""Whether two manifests were parsed for different targets, and which values that explains."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.manifest.entry import RELATION_KINDS, is_external, text

PLACING_KEYS = ("database", "schema", "target_database", "target_schema")
_MOST_SAMPLED = 50
_WORD = re.compile(r"[^\W_]+")
_USUAL_NAMES = frozenset(("prod", "production", "prd", "dev", "development", "ci", "test", "staging", "qa", "uat"))


class Targets:
    def __init__(self, state: ManifestIndex, local: ManifestIndex, *, is_naming_edited: bool) -> None:
        self._state, self._local = state, local
        self._parts = ("database",) if is_naming_edited else ("database", "schema")

    @cached_property
    def differ(self) -> bool:
        """A relation moved, though nothing that places it changed."""
        return any(self._moves())

    def explain(self, old: object, new: object) -> bool:
        """Whether the new value is the old one with the other target's database or schema in it."""
        before, after = str(old).lower(), str(new).lower()
        moved = before
        for name, other in self._names:
            if before.replace(name, other) == after:
                return True
            moved = moved.replace(name, other)
        return bool(self._names) and moved == after

    def may_explain(self, old: object, new: object) -> bool:
        """Whether a word that came or went is like the name of a target."""
        before, after = (set(_WORD.findall(str(value).lower())) for value in (old, new))
        names = (word for move in self._names for name in move for word in _WORD.findall(name))
        return not (before ^ after).isdisjoint((*_USUAL_NAMES, *names))

    @cached_property
    def _names(self) -> list[tuple[str, str]]:
        """What the two targets call their database and schema, without the suffix of a custom schema."""
        names = set()
        for old, new in islice(self._moves(), _MOST_SAMPLED):
            before, after = old.split("_"), new.split("_")
            while before[1:] and after[1:] and before[-1] == after[-1]:
                del before[-1], after[-1]
            names.add(("_".join(before), "_".join(after)))
        return sorted(move for move in names if move[0])

    def _moves(self) -> Iterator[tuple[str, str]]:
        for unique_id, node in self._local.nodes.items():
            before = self._state.nodes.get(unique_id)
            if before and node.type in RELATION_KINDS and before.relation != node.relation:
                old, new = self._state.entry(unique_id), self._local.entry(unique_id)
                raw = [[entry["unrendered_config"].get(key) for key in PLACING_KEYS] for entry in (old, new)]
                if raw[0] == raw[1] and not is_external(new):
                    moved = (part for part in self._parts if old.get(part) != new.get(part))
                    yield from ((text(old.get(part)).lower(), text(new.get(part)).lower()) for part in moved)
