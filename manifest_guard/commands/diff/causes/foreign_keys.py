"""A parsed manifest holds a foreign key's `ref`, and a compiled one the relation that it gave."""

import re
from collections.abc import Iterator
from functools import cached_property

from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.manifest.entry import RawEntry, items, mapping, text

_CALL = re.compile(r"\s*(ref|source)\s*\(")
_NAME = re.compile(r"""(?<![=\s])\s*['"]([^'"]+)['"]""")
_VERSION = re.compile(r"""\b(?:v|version)\s*=\s*['"]?([\w.]+)""")


class ForeignKeys:
    def __init__(self, state: ManifestIndex, local: ManifestIndex) -> None:
        self._state, self._local = state, local

    def align(self, old: RawEntry, new: RawEntry) -> None:
        """Give the state's keys the local spelling, where both name the same node."""
        known = {text(key["to"]) for key in _keys(new)}
        stale = [key for key in _keys(old) if text(key["to"]) not in known] if known else []
        if stale:
            spellings = {self._node(to, self._local): to for to in known}
            spellings.pop(None, None)
            for key in stale:
                key["to"] = spellings.get(self._node(text(key["to"]), self._state), key["to"])

    def _node(self, to: str, side: ManifestIndex) -> str | None:
        if not (call := _CALL.match(to)):
            return self._by_relation.get(to)
        names = _NAME.findall(to)
        name = ".".join(names if call[1] == "source" else names[-1:])
        if version := _VERSION.search(to):
            name = f"{name}.v{version[1]}"
        return self._by_name[side is self._local].get(name)

    @cached_property
    def _by_relation(self) -> dict[str, str]:
        """A deferred compile has the state's relations on the local side too."""
        sides = (self._state, self._local)
        return {node.relation: key for side in sides for key, node in side.nodes.items() if node.relation}

    @cached_property
    def _by_name(self) -> list[dict[str, str]]:
        return [dict(_names(side)) for side in (self._state, self._local)]


def _keys(entry: RawEntry) -> Iterator[RawEntry]:
    for holder in (entry, *entry["columns"].values()):
        yield from (each for each in items(mapping(holder).get("constraints")) if mapping(each).get("to"))


def _names(side: ManifestIndex) -> Iterator[tuple[str, str]]:
    for key, node in side.nodes.items():
        if node.relation and node.type != "test":
            name = key.split(".", 2)[-1]
            yield name, key
            if node.type == "model" and "." in name:
                entry = side.entry(key)
                if str(entry.get("version")) == str(entry.get("latest_version")):
                    yield text(entry.get("name")), key
