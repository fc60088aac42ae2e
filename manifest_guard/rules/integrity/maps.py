"""Comparing `parent_map` and `child_map` with `depends_on`, without keeping the entries that agree."""

from collections.abc import Callable, Iterator
from typing import Any

from manifest_guard.findings import Occurrence
from manifest_guard.manifest.entry import GRAPH_SECTIONS, ids_in
from manifest_guard.manifest.graph import Edges
from manifest_guard.manifest.reading import Batch


class Maps:
    def __init__(self, parents: Edges) -> None:
        """`parents` is filled as the pass goes on. The maps may come before it, or after."""
        self._parents = parents
        self._unconfirmed: set[str] = set()
        self._kept: dict[str, dict[str, Any]] = {}

    def feed(self, batch: Batch) -> None:
        entries, parents = batch.entries, self._parents
        if batch.section in GRAPH_SECTIONS:
            self._unconfirmed.update(entries)
        elif batch.section == "parent_map" and entries:
            kept = {key: ids for key, ids in entries.items() if ids != parents.get(key)}
            self._unconfirmed.difference_update(entries.keys() - kept.keys() if kept else entries)
            self._kept.setdefault(batch.section, {}).update(kept)
        elif batch.section == "child_map" and entries:
            kept = {key: ids for key, ids in entries.items() if ids != [] or key not in parents}
            self._kept.setdefault(batch.section, {}).update(kept)

    def mismatches(self, children: Edges, is_excused: Callable[[str], bool]) -> Iterator[Occurrence]:
        """Each entry of a map that is wrong, with a sentence on how as its value."""
        for section, written in self._kept.items():
            real, doubted = (
                (children, children.keys()) if section == "child_map" else (self._parents, self._unconfirmed)
            )
            unequal = [key for key, ids in written.items() if not ids or ids != sorted(real.get(key, ()))]
            for key in sorted({*unequal, *(doubted - written.keys())}):
                expected = real.get(key, [])
                if key not in self._parents:
                    fault = "is there, but that entry is not in the manifest"
                elif (ids := ids_in(written.get(key))) is None:
                    continue
                elif differing := [other for other in sorted(set(ids) ^ set(expected)) if not is_excused(other)]:
                    fault = f"{'lacks' if differing[0] in expected else 'wrongly lists'} {differing[0]}"
                else:
                    continue
                if not is_excused(key):
                    yield Occurrence((section, key), f"{section}[{key}] {fault}")
