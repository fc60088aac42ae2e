"""Counting the changes of a repair by kind, and saying which of them `state:modified` can see."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from manifest_guard.commands.repair.entries import Remark, Replacement
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import Circumstances, compared_kind, comparison_for
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import GRAPH_SECTIONS, RawEntry, mapping, normalised, text
from manifest_guard.manifest.paths import place_of

_SELECTABLE_SECTIONS = GRAPH_SECTIONS - {"nodes"} | {"macros"}
_OTHER_VALUE = "\0"


@dataclass
class ReplacementKind:
    place: str
    """Such as `config.static_analysis`; empty for the file as a whole."""
    example: Replacement
    count: int = 0
    varied: bool = False
    """Whether the values differ from one change to the next."""
    selectable: int = 0
    """How many of them are in a field that `state:modified` compares, and may not be what the project gives."""


class Ledger:
    def __init__(self, engines: Sequence[Engine], metadata: Mapping[str, Any]) -> None:
        self._engines = engines
        self._adapter = text(metadata.get("adapter_type"))
        self._kinds: dict[tuple[object, ...], ReplacementKind] = {}
        self._compared: dict[tuple[str, str], bool] = {}

    @property
    def kinds(self) -> list[ReplacementKind]:
        return sorted(self._kinds.values(), key=lambda kind: -kind.count)

    def add(self, path: JsonPath, change: Replacement, entries: Any = None) -> None:
        place = place_of(path) if path else ""
        key = (place, *map(_likeness, (change.old, change.new)), change.exact)
        kind = self._kinds.setdefault(key, ReplacementKind(place, change))
        kind.count += 1
        kind.varied |= kind.example != change
        kind.selectable += not change.exact and self._is_compared(path, place, entries)

    def _is_compared(self, path: JsonPath, place: str, entries: Any) -> bool:
        if len(path) < 3 or path[0] == "macros":
            return path[0] in _SELECTABLE_SECTIONS and path[2:] in ((), ("macro_sql",))
        entry = mapping(mapping(entries).get(str(path[1])))
        kind = compared_kind(text(entry.get("resource_type")), entry)
        if (kind, place) not in self._compared:
            self._compared[kind, place] = any(self._notices(engine, kind, entry, path[2:]) for engine in self._engines)
        return self._compared[kind, place]

    def _notices(self, engine: Engine, kind: str, entry: RawEntry, route: JsonPath) -> bool:
        """Whether the engine's own comparison finds the entry modified when only that field differs."""
        if not (compared := comparison_for(engine, Circumstances(self._adapter)).kinds.get(kind)):
            return False
        old = normalised(entry)
        new = deepcopy(old)
        _overwrite(new, route)
        new = normalised(new)
        if engine.family == "v2" and route[0] == "config" and route[1:]:  # v2 reads that line in its own way
            new["unrendered_config"][str(route[1])] = _OTHER_VALUE
        checks = (check for check in compared.checks if check.in_modified)
        return any(set(check.find(old, new)) - set(check.find(old, old)) for check in checks)


def _likeness(value: Any) -> object:
    """Changes are of one kind if they are between the same types, or the same special words."""
    return value if isinstance(value, Remark | bool) or value in ("on", "off") else type(value)


def _overwrite(entry: Any, route: JsonPath) -> None:
    for step, following in pairwise(route):
        inner = entry[step] if isinstance(step, int) else entry.get(step)
        if not isinstance(inner, list if isinstance(following, int) else dict):
            entry[step] = _OTHER_VALUE
            return
        entry = inner
    entry[route[-1]] = _OTHER_VALUE
