"""Make manifests with faults in them: what a real engine wrote, cut down to a few entries, and then patched.

A seed always gives the same case. Any change to the tables, or to the order of the random draws, gives other cases.
"""

import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from itertools import chain
from typing import Any, NamedTuple

from manifest_guard.engines.learning.guesses import KEYS
from manifest_guard.findings import JsonPath

REMOVE = "<remove>"
"""As the value of a patch, this takes the key or the item out."""

# These are chosen apart from the values that the learner tries, so that agreement is not by construction.
# In each of the four tables, what is repeated is drawn more often.
_SCALARS = [
    None, None, None, True, False, 0, 1, 3, -1, 2024, 20240131, 5_000_000_000, 0.5, 3.11, 2.0,
    "", " ", "x", "two words", "off", "on", "False", "true", "3", "-2", "2.50", "day", "Day", "table", "ALL", "ünï",
    "2025-03-09", "2025-03-09 08:00:00", "2025-03-09T08:00:00Z", "2025-03-09T08:00:00.123456+02:00", "1h", "red",
]  # fmt: skip
_CONTAINERS: list[Any] = [
    [], [], ["x"], ["x", "y"], [1], [None], [True], ["x", 1], [["x"]], [["x", "y"]], [[]], [{}], [{"k": "v"}],
    {}, {}, {"k": "v"}, {"k": 1}, {"k": None}, {"k": True}, {"k": ["v"]}, {"k": {"j": "v"}}, {"name": "x"},
]  # fmt: skip
_FAVOURED_KINDS = ("model", "model", "model", "sources", "test")
_FAULT_COUNTS = (1, 1, 1, 1, 1, 1, 2, 2, 3, 4)

FILE_KIND = "file"
"""The kind of a part that is in no entry: a whole section, or something in `metadata`."""

_Parts = list[tuple[JsonPath, Any]]
"""Values inside a manifest, each after its path."""


class Patch(NamedTuple):
    """One change to a manifest: a value to put at a path, or `REMOVE`."""

    path: JsonPath
    value: Any

    def __str__(self) -> str:
        return f"{' / '.join(map(str, self.path))} = {self.value!r}"


class MutationCase(NamedTuple):
    """The recipe for one faulty manifest: whose manifest to start from, and the patches to apply."""

    writer: str
    patches: tuple[Patch, ...]


class Mutator:
    """A maker of faulty manifests from real ones."""

    def __init__(self, bases: Mapping[str, Any]) -> None:
        """`bases` are the real manifests, by the name of their writer."""
        self._bases = bases
        self._parts_by_writer = {writer: _list_parts_by_kind(bases[writer]) for writer in sorted(bases)}
        self._real_values: dict[str | int, list[Any]] = {}
        """For each key or position inside an entry, the values that real manifests have there."""
        for parts_by_kind in self._parts_by_writer.values():
            for path, value in chain.from_iterable(parts_by_kind.values()):
                if len(path) > 2:
                    values = self._real_values.setdefault(path[-1], [])
                    if value not in values:
                        values.append(value)

    def draw_case(self, seed: int | str, faults: int | None = None) -> MutationCase:
        """Return the random case that a seed gives. It has `faults` patches, or else from one to four."""
        chance = random.Random(seed)
        writer = chance.choice(sorted(self._bases))
        patch_count = faults or chance.choice(_FAULT_COUNTS)
        return MutationCase(writer, tuple(self._draw_patch(chance, writer) for _ in range(patch_count)))

    def list_removals(self) -> list[MutationCase]:
        """Return one case for each key of each kind of entry, in which that key is taken out."""
        cases: dict[tuple[str | int, ...], MutationCase] = {}
        for writer, parts_by_kind in self._parts_by_writer.items():
            for kind, parts in parts_by_kind.items():
                for path, _ in parts:
                    route = path if kind == FILE_KIND else path[2:]
                    if route and isinstance(route[-1], str):
                        cases.setdefault((kind, *route), MutationCase(writer, (Patch(path, REMOVE),)))
        return list(cases.values())

    def build_manifest(self, case: MutationCase) -> Any:
        """Return the manifest that a case describes.

        Only the entries that a patch touches are kept, since no engine's loader looks from one entry to another.
        """
        touched = {patch.path[:2] for patch in case.patches}
        return apply_patches(keep_only_entries(self._bases[case.writer], touched), *case.patches)

    def _draw_patch(self, chance: random.Random, writer: str) -> Patch:
        """Return a random patch to one writer's manifest, which replaces a value, removes one or adds a key."""
        parts_by_kind = self._parts_by_writer[writer]
        kinds = sorted(parts_by_kind) + [kind for kind in _FAVOURED_KINDS if kind in parts_by_kind]
        parts = parts_by_kind[chance.choice(kinds)]
        [action] = chance.choices(["replace", "remove", "add"], weights=[6, 1, 3])

        objects = [path for path, value in parts if isinstance(value, dict) and len(path) > 1]
        path: JsonPath
        if action == "add" and objects:
            configs = [path for path in objects if path[-1] == "config"]
            holders = chance.choice([objects, configs or objects])  # Half the time, the key goes into a config.
            path = (*chance.choice(holders), chance.choice(KEYS))
        else:
            path, _ = chance.choice(parts)

        real_values = self._real_values.get(path[-1]) or _SCALARS
        [values] = chance.choices([_SCALARS, _CONTAINERS, real_values], weights=[5, 3, 1])
        if action == "remove":
            return Patch(path, REMOVE)
        return Patch(path, chance.choice(values))


def _list_parts_by_kind(manifest: Any) -> dict[str, _Parts]:
    """Return every value in a manifest, to any depth, by the kind of entry that it is in."""
    parts: dict[str, _Parts] = {FILE_KIND: [((section,), value) for section, value in manifest.items()]}
    parts[FILE_KIND] += walk_parts(manifest["metadata"], ("metadata",))
    for path, entry in walk_entries(manifest):
        parts.setdefault(classify_entry(path, entry), []).extend(walk_parts(entry, path))
    return parts


def walk_entries(manifest: Any) -> Iterator[tuple[JsonPath, Any]]:
    """Yield each entry of each section, after its path."""
    for section, entries in manifest.items():
        if section != "metadata" and isinstance(entries, dict):
            for unique_id, entry in entries.items():
                yield (section, unique_id), entry


def walk_parts(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Any]]:
    """Yield a value and everything inside it, each after its path."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk_parts(item, (*path, key))
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from walk_parts(item, (*path, position))


def classify_entry(path: JsonPath, entry: Any) -> str:
    """Return a node's resource type, `map` for an entry of `parent_map` and its like, or else the entry's section."""
    section = str(path[0])
    if section == "nodes":
        return str(entry["resource_type"])
    if section.endswith("_map"):
        return "map"
    return section


def keep_only_entries(manifest: Any, kept: set[JsonPath]) -> dict[str, Any]:
    """Return a shallow copy of a manifest with every section, but only the entries at these paths."""
    copy = dict(manifest)
    for section, entries in manifest.items():
        if section != "metadata" and isinstance(entries, dict):
            copy[section] = {unique_id: entry for unique_id, entry in entries.items() if (section, unique_id) in kept}
    return copy


def apply_patches(original: Any, *patches: Patch) -> Any:
    """Return a deep copy of a value with the patches applied in order."""
    whole = deepcopy(original)
    for patch in patches:
        *steps, last = patch.path
        holder = whole
        with suppress(LookupError, TypeError):  # An earlier patch may have taken the place away.
            for step in steps:
                holder = holder[step]
            if patch.value == REMOVE:
                del holder[last]
            elif isinstance(last, str) or isinstance(holder, list):  # An object must not get a position as a key.
                holder[last] = deepcopy(patch.value)
    return whole
