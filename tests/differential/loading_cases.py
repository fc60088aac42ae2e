"""Manifests with faults in them: what a real engine wrote, cut down to a few entries, and then patched."""

import copy
import random
from typing import Any, NamedTuple

from manifest_guard.engines.learning.vocabulary import KEYS

REMOVE = "<remove>"
# Chosen apart from the values that the learner tries, so that agreement is not by construction.
SCALARS = [
    *(None, None, None, True, False, 0, 1, 3, -1, 2024, 20240131, 5_000_000_000, 0.5, 3.11, 2.0),
    *("", " ", "x", "two words", "off", "on", "False", "true", "3", "-2", "2.50", "day", "Day", "table", "ALL", "ünï"),
    *("2025-03-09", "2025-03-09 08:00:00", "2025-03-09T08:00:00Z", "2025-03-09T08:00:00.123456+02:00", "1h", "red"),
]
CONTAINERS = [
    *([], [], ["x"], ["x", "y"], [1], [None], [True], ["x", 1], [["x"]], [["x", "y"]], [[]], [{}], [{"k": "v"}]),
    *({}, {}, {"k": "v"}, {"k": 1}, {"k": None}, {"k": True}, {"k": ["v"]}, {"k": {"j": "v"}}, {"name": "x"}),
]
_ENTRY_SECTIONS = (
    *("nodes", "sources", "macros", "docs", "exposures", "metrics", "groups", "selectors", "disabled"),
    *("saved_queries", "semantic_models", "unit_tests", "functions", "parent_map", "child_map", "group_map"),
)


class Patch(NamedTuple):
    path: tuple
    value: Any

    def __str__(self):
        return f"{' / '.join(map(str, self.path))} = {self.value!r}"


class Case(NamedTuple):
    writer: str
    patches: tuple


class Generator:
    """`bases` are manifests by the name of their writer."""

    def __init__(self, bases):
        self._bases = bases
        self._seen = {}
        self._places = {writer: self._places_by_kind(manifest) for writer, manifest in sorted(bases.items())}

    def case(self, seed):
        chance = random.Random(seed)
        writer = chance.choice(sorted(self._bases))
        faults = chance.choice([1, 1, 1, 1, 1, 1, 2, 2, 3, 4])
        return Case(writer, tuple(self._patch(chance, writer) for _ in range(faults)))

    def manifest(self, case):
        """Only the entries that a patch touches are kept: no engine's loader looks from one entry to another."""
        base, touched = self._bases[case.writer], {patch.path[:2] for patch in case.patches}
        manifest = {
            section: {key: entry for key, entry in value.items() if (section, key) in touched}
            if section in _ENTRY_SECTIONS and value
            else value
            for section, value in base.items()
        }
        manifest = copy.deepcopy(manifest)
        for patch in case.patches:
            _apply(patch, manifest)
        return manifest

    def _places_by_kind(self, manifest):
        places = {"file": [((section,), value) for section, value in manifest.items()]}
        places["file"] += list(_places_in(manifest["metadata"], ("metadata",)))
        for section in _ENTRY_SECTIONS:
            for key, entry in (manifest.get(section) or {}).items():
                kind = entry["resource_type"] if section == "nodes" else "map" if section.endswith("_map") else section
                places.setdefault(kind, []).extend(_places_in(entry, (section, key)))
        for path, value in (place for of_kind in places.values() for place in of_kind):
            if len(path) > 2 and value not in self._seen.setdefault(path[-1], []):
                self._seen[path[-1]].append(value)
        return places

    def _patch(self, chance, writer):
        places = self._places[writer]
        of_kind = places[chance.choice([*sorted(places), "model", "model", "model", "sources", "test"])]
        action = chance.choices(["replace", "remove", "add"], [6, 1, 3])[0]
        objects = [path for path, value in of_kind if isinstance(value, dict) and path[1:]]
        if action == "add" and objects:
            configs = [path for path in objects if path[-1] == "config"]
            path = (*chance.choice(chance.choice([objects, configs or objects])), chance.choice(KEYS))
        else:
            path, _ = chance.choice(of_kind)
        values = chance.choices([SCALARS, CONTAINERS, self._seen.get(path[-1]) or SCALARS], [5, 3, 1])[0]
        return Patch(path, REMOVE if action == "remove" else chance.choice(values))


def _places_in(value, path):
    yield path, value
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in inner:
        yield from _places_in(item, (*path, step))


def _apply(patch, manifest):
    *steps, last = patch.path
    holder = manifest
    try:
        for step in steps:
            holder = holder[step]
        if patch.value == REMOVE:
            del holder[last]
        elif isinstance(last, str) or isinstance(holder, list):
            holder[last] = copy.deepcopy(patch.value)
    except (LookupError, TypeError):
        pass  # an earlier patch took the place away
