"""Copying a manifest batch by batch. A batch that needs no repair keeps its bytes."""

import json
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any, BinaryIO

import orjson

from manifest_guard.commands.repair.entries import BatchRepair, Remark, Replacement
from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.comparison.checks import ComparisonContext, build_state_comparison, compared_kind
from manifest_guard.engines.loading.loader import Loader
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import GRAPH_SECTIONS, RawEntry, mapping, normalise_entry, place_of, text
from manifest_guard.manifest.reading import Batch, ManifestFile

# Counting the changes of a repair by kind, and saying which of them `state:modified` can see.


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
        if not (compared := build_state_comparison(engine, ComparisonContext(self._adapter)).kinds.get(kind)):
            return False
        old = normalise_entry(entry)
        new = deepcopy(old)
        _overwrite(new, route)
        new = normalise_entry(new)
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


_LONG_INTEGER = re.compile(rb"[:,\[]\s*-?\d{19,}\s*[,\]}]")


class Rewriter:
    def __init__(self, file: ManifestFile, engines: Sequence[Engine], ledger: Ledger) -> None:
        self._file = file
        self._ledger = ledger
        self._loaders = [Loader(engine, file.metadata) for engine in engines]
        # What only early builds of v2 refuse is put right as well, where that costs nothing.
        self._early = [Loader(CATALOGUE[each.prerelease], file.metadata) for each in engines if each.prerelease][:1]
        self._is_for_v2 = any(engine.family == "v2" for engine in engines)
        self.obstacles: dict[str, None] = {}

    def write(self, out: BinaryIO) -> None:
        sections: list[str] = []
        for section, batches in groupby(self._file.batches(), attrgetter("section")):
            out.write((b"," if sections else b"{") + orjson.dumps(section) + b":")
            sections.append(section)
            closer = b""
            for data in map(self._repaired, batches):
                if data.startswith(b"{"):  # the section's batches join into one object
                    data, closer = (b"," if closer else b"{") + data[1:-1], b"}"
                out.write(data)
            out.write(closer)
        required = dict.fromkeys(section for loader in self._loaders for section in loader.required_sections)
        for section in (section for section in required if section not in sections):
            if section in ("metadata", "nodes"):
                self.obstacles[f"the file has no {section} section"] = None
            out.write(b"," + orjson.dumps(section) + b":{}")
            self._ledger.add((section,), Replacement(Remark.ABSENT, {}, exact=False))
        out.write(b"}")

    def _repaired(self, batch: Batch) -> bytes:
        quirks = [quirk for quirk in batch.quirks if quirk.kind != "byte-order-mark"]
        if len(quirks) < len(batch.quirks):
            self._ledger.add((), Replacement(Remark.BYTE_ORDER_MARK, Remark.UTF_8, exact=True))
        repair = BatchRepair(batch.section, batch.value)
        for loader in self._loaders:
            repair.satisfy(loader)
        for loader in self._early:
            repair.satisfy(loader, only_exact=True)
        if repair.changes or self._is_for_v2:
            repair.settle(quirks)
        self.obstacles |= repair.obstacles
        for path, change in repair.changes.items():
            self._ledger.add(path, change, repair.value)
        return _text_of(repair, batch) if repair.changes else batch.raw.strip()


def _text_of(repair: BatchRepair, batch: Batch) -> bytes:
    if not _LONG_INTEGER.search(batch.raw):
        return orjson.dumps(repair.value)
    return json.dumps(_with_integers(repair.value, json.loads(batch.raw))).encode()


def _with_integers(value: Any, exact: Any) -> Any:
    """Put back the integers past 64 bits, which the reader has rounded to floats."""
    if isinstance(value, dict) and isinstance(exact, dict):
        return {key: _with_integers(item, exact.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(exact, list) and len(value) == len(exact):
        return list(map(_with_integers, value, exact))
    return exact if isinstance(value, float) and isinstance(exact, int) else value
