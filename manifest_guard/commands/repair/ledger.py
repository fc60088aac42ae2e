"""Counts the changes of a repair by kind, and says which of them `state:modified` can see."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from manifest_guard.commands.repair.entries import Remark, Replacement
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import ComparisonContext, build_state_comparison, compared_kind_of
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import GRAPH_SECTIONS, RawEntry, mapping, normalise_entry, place_of, text

# `state:modified` notices when one of these sections, or an entry in it, is replaced as a whole.
_SELECTABLE_SECTIONS = GRAPH_SECTIONS - {"nodes"} | {"macros"}
_OTHER_VALUE = "\0"  # This differs from whatever a manifest really holds.


@dataclass
class ReplacementKind:
    """A group of changes that are at the same place in their entries, and between the same kinds of value."""

    place: str
    """Such as `config.static_analysis`; empty for the file as a whole."""
    example: Replacement
    count: int = 0
    is_varied: bool = False
    """Whether the values differ from one change to the next."""
    selectable: int = 0
    """How many of them are in a field that `state:modified` compares, and may not be what the project gives."""


class Ledger:
    """A tally of the changes that one repair has made."""

    def __init__(self, engines: Sequence[Engine], metadata: Mapping[str, Any]) -> None:
        self._engines = engines
        self._adapter = text(metadata.get("adapter_type"))
        self._kinds: dict[tuple[object, ...], ReplacementKind] = {}
        self._is_compared_by_kind_and_place: dict[tuple[str, str], bool] = {}

    @property
    def kinds(self) -> list[ReplacementKind]:
        """Return the kinds of change, the most frequent first."""
        return sorted(self._kinds.values(), key=lambda kind: -kind.count)

    def add(self, path: JsonPath, change: Replacement, entries: Any = None) -> None:
        """Count one change. `path` is empty for the file as a whole, and `entries` is the batch that the path is in."""
        place = place_of(path) if path else ""
        key = (place, _classify_value(change.old), _classify_value(change.new), change.is_exact)
        kind = self._kinds.setdefault(key, ReplacementKind(place, change))
        kind.count += 1
        if change != kind.example:
            kind.is_varied = True
        if not change.is_exact and self._is_compared(path, place, entries):
            kind.selectable += 1

    def _is_compared(self, path: JsonPath, place: str, entries: Any) -> bool:
        """Return True if `state:modified` looks at the path, on any of the engines."""
        route = path[2:]
        if not route or path[0] == "macros":
            return path[0] in _SELECTABLE_SECTIONS and route in ((), ("macro_sql",))
        entry = mapping(mapping(entries).get(str(path[1])))
        entry_kind = compared_kind_of(text(entry.get("resource_type")), entry)
        known = self._is_compared_by_kind_and_place
        if (entry_kind, place) not in known:
            known[entry_kind, place] = any(self._notices(engine, entry_kind, entry, route) for engine in self._engines)
        return known[entry_kind, place]

    def _notices(self, engine: Engine, entry_kind: str, entry: RawEntry, route: JsonPath) -> bool:
        """Return True if the engine's own comparison finds the entry modified when only this route differs."""
        comparison = build_state_comparison(engine, ComparisonContext(self._adapter)).kinds.get(entry_kind)
        if not comparison:
            return False
        old = normalise_entry(entry)
        new = deepcopy(old)
        _put_other_value(new, route)
        new = normalise_entry(new)
        if engine.family == "v2" and route[0] == "config" and len(route) > 1:
            # v2 reads that line of the project in its own way, so the unrendered config may differ too.
            new["unrendered_config"][str(route[1])] = _OTHER_VALUE
        checks = (check for check in comparison.checks if check.in_modified)
        # What a check finds between the entry and itself is not due to this value.
        return any(set(check.find(old, new)) - set(check.find(old, old)) for check in checks)


def _classify_value(value: Any) -> object:
    """Return what the values in one kind of change have in common: their type, or for special words the word."""
    if isinstance(value, Remark | bool) or value in ("on", "off"):
        return value
    return type(value)


def _put_other_value(entry: RawEntry, route: JsonPath) -> None:
    """Overwrite the value at the route, or at the last step of it that can be reached."""
    container: Any = entry
    for step, next_step in pairwise(route):
        inner = container[step] if isinstance(step, int) else container.get(step)
        needed_type = list if isinstance(next_step, int) else dict
        if not isinstance(inner, needed_type):
            container[step] = _OTHER_VALUE
            return
        container = inner
    container[route[-1]] = _OTHER_VALUE
