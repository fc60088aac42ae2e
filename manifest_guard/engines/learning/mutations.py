"""Manifests with faults in them: what a real engine wrote, cut down to a few entries, and then patched."""

import copy
import random
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from manifest_guard.engines.learning.candidates import KEYS
from manifest_guard.findings import JsonPath

REMOVE = "<remove>"
# Chosen apart from the values that the learner tries, so that agreement is not by construction.
_SCALARS = [
    *(None, None, None, True, False, 0, 1, 3, -1, 2024, 20240131, 5_000_000_000, 0.5, 3.11, 2.0),
    *("", " ", "x", "two words", "off", "on", "False", "true", "3", "-2", "2.50", "day", "Day", "table", "ALL", "ünï"),
    *("2025-03-09", "2025-03-09 08:00:00", "2025-03-09T08:00:00Z", "2025-03-09T08:00:00.123456+02:00", "1h", "red"),
]
_CONTAINERS: list[Any] = [
    *([], [], ["x"], ["x", "y"], [1], [None], [True], ["x", 1], [["x"]], [["x", "y"]], [[]], [{}], [{"k": "v"}]),
    *({}, {}, {"k": "v"}, {"k": 1}, {"k": None}, {"k": True}, {"k": ["v"]}, {"k": {"j": "v"}}, {"name": "x"}),
]
_WEIGHTED_KINDS = ("model", "model", "model", "sources", "test")
_Parts = list[tuple[JsonPath, Any]]


class Patch(NamedTuple):
    path: JsonPath
    value: Any

    def __str__(self) -> str:
        return f"{' / '.join(map(str, self.path))} = {self.value!r}"


class Case(NamedTuple):
    writer: str
    patches: tuple[Patch, ...]


class Mutator:
    """`bases` are manifests by the name of their writer."""

    def __init__(self, bases: Mapping[str, Any]) -> None:
        self._bases = bases
        self._seen: dict[str | int, list[Any]] = {}
        self._parts = {writer: self._parts_by_kind(manifest) for writer, manifest in sorted(bases.items())}

    def case(self, seed: int | str, faults: int | None = None) -> Case:
        chance = random.Random(seed)
        writer = chance.choice(sorted(self._bases))
        faults = faults or chance.choice([1, 1, 1, 1, 1, 1, 2, 2, 3, 4])
        return Case(writer, tuple(self._patch(chance, writer) for _ in range(faults)))

    def removals(self) -> list[Case]:
        """Each key of each kind of entry taken out, once."""
        cases: dict[tuple[str | int, ...], Case] = {}
        for writer, by_kind in self._parts.items():
            for kind, parts in by_kind.items():
                for path, _ in parts:
                    route = path if kind == "file" else path[2:]
                    if route and isinstance(route[-1], str):
                        cases.setdefault((kind, *route), Case(writer, (Patch(path, REMOVE),)))
        return list(cases.values())

    def manifest(self, case: Case) -> Any:
        """Only the entries that a patch touches are kept: no engine's loader looks from one entry to another."""
        manifest = only_entries(self._bases[case.writer], {patch.path[:2] for patch in case.patches})
        return patched(manifest, *case.patches)

    def _parts_by_kind(self, manifest: Any) -> dict[str, _Parts]:
        parts: dict[str, _Parts] = {"file": [((section,), value) for section, value in manifest.items()]}
        parts["file"] += parts_of(manifest["metadata"], ("metadata",))
        for path, entry in entries_of(manifest):
            parts.setdefault(kind_of(path, entry), []).extend(parts_of(entry, path))
        for path, value in (part for of_kind in parts.values() for part in of_kind):
            if len(path) > 2 and value not in self._seen.setdefault(path[-1], []):
                self._seen[path[-1]].append(value)
        return parts

    def _patch(self, chance: random.Random, writer: str) -> Patch:
        parts = self._parts[writer]
        of_kind = parts[chance.choice([*sorted(parts), *(kind for kind in _WEIGHTED_KINDS if kind in parts)])]
        action = chance.choices(["replace", "remove", "add"], [6, 1, 3])[0]
        objects = [path for path, value in of_kind if isinstance(value, dict) and path[1:]]
        path: JsonPath
        if action == "add" and objects:
            configs = [path for path in objects if path[-1] == "config"]
            path = (*chance.choice(chance.choice([objects, configs or objects])), chance.choice(KEYS))
        else:
            path, _ = chance.choice(of_kind)
        values = chance.choices([_SCALARS, _CONTAINERS, self._seen.get(path[-1]) or _SCALARS], [5, 3, 1])[0]
        return Patch(path, REMOVE if action == "remove" else chance.choice(values))


def entries_of(manifest: Any) -> Iterator[tuple[JsonPath, Any]]:
    for section, entries in manifest.items():
        if section != "metadata" and isinstance(entries, dict):
            yield from (((section, key), entry) for key, entry in entries.items())


def kind_of(path: JsonPath, entry: Any) -> str:
    section = str(path[0])
    if section == "nodes":
        return str(entry["resource_type"])
    return "map" if section.endswith("_map") else section


def only_entries(manifest: Any, kept: set[JsonPath]) -> dict[str, Any]:
    """A shallow copy with every section, but only the entries at these paths."""
    cut = dict(manifest)
    for section, entries in manifest.items():
        if section != "metadata" and isinstance(entries, dict):
            cut[section] = {key: entry for key, entry in entries.items() if (section, key) in kept}
    return cut


def parts_of(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Any]]:
    yield path, value
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in inner:
        yield from parts_of(item, (*path, step))


def patched(original: Any, *patches: Patch) -> Any:
    whole = copy.deepcopy(original)
    for (*steps, last), value in patches:
        holder = whole
        try:
            for step in steps:
                holder = holder[step]
            if value == REMOVE:
                del holder[last]
            elif isinstance(last, str) or isinstance(holder, list):
                holder[last] = copy.deepcopy(value)
        except (LookupError, TypeError):
            pass  # an earlier patch took the place away
    return whole
