"""Making a foreign key compare equal when two manifests spell it differently.

In a constraint's `to`, a parsed manifest holds `ref('orders')`, and a compiled one the relation that this gave.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from manifest_guard.manifest.entry import RawEntry, items, mapping, name_of, text
from manifest_guard.manifest.index import ManifestIndex

_CALL = re.compile(r"\s*(ref|source)\s*\(")
# This finds a quoted argument that does not follow `=`, so that `v='2'` is not taken for a name.
_POSITIONAL_ARGUMENT = re.compile(r"""(?<![=\s])\s*['"]([^'"]+)['"]""")
_VERSION_ARGUMENT = re.compile(r"""\b(?:v|version)\s*=\s*['"]?([\w.]+)""")


class ForeignKeys:
    """A resolver from the `to` of a foreign key, in either manifest and either spelling, to the node that it names."""

    def __init__(self, state: ManifestIndex, local: ManifestIndex) -> None:
        self._state, self._local = state, local

    def align(self, old: RawEntry, new: RawEntry) -> None:
        """Alter `old` so that each of its foreign keys has the local spelling, where both name the same node."""
        local_spellings = {text(constraint["to"]) for constraint in _find_foreign_keys(new)}
        if not local_spellings:
            return
        unmatched = [
            constraint for constraint in _find_foreign_keys(old) if text(constraint["to"]) not in local_spellings
        ]
        if not unmatched:
            return
        spelling_by_id = {self._resolve(spelling, self._local): spelling for spelling in local_spellings}
        for constraint in unmatched:
            unique_id = self._resolve(text(constraint["to"]), self._state)
            if unique_id is not None and unique_id in spelling_by_id:
                constraint["to"] = spelling_by_id[unique_id]

    def _resolve(self, spelling: str, manifest: ManifestIndex) -> str | None:
        """Return the id of the node that a `ref`, a `source` or a relation names, or None if there is none."""
        call = _CALL.match(spelling)
        if not call:
            return self._id_by_relation.get(spelling)
        arguments = _POSITIONAL_ARGUMENT.findall(spelling)
        if call[1] == "ref":  # A package may come before the model's name.
            arguments = arguments[-1:]
        name = ".".join(arguments)
        if version := _VERSION_ARGUMENT.search(spelling):
            name = f"{name}.v{version[1]}"
        return self._ids_by_name[manifest].get(name)

    @cached_property
    def _id_by_relation(self) -> dict[str, str]:
        """The relations of both manifests together, since a deferred compile has the state's in the local one too."""
        ids = {}
        for manifest in (self._state, self._local):
            for unique_id, node in manifest.nodes.items():
                if node.relation:
                    ids[node.relation] = unique_id
        return ids

    @cached_property
    def _ids_by_name(self) -> dict[ManifestIndex, dict[str, str]]:
        return {manifest: _index_by_name(manifest) for manifest in (self._state, self._local)}


def _find_foreign_keys(entry: RawEntry) -> Iterator[RawEntry]:
    """Yield each constraint of the model or of its columns that has a `to`."""
    for holder in (entry, *entry["columns"].values()):
        for constraint in items(mapping(holder).get("constraints")):
            if mapping(constraint).get("to"):
                yield constraint


def _index_by_name(manifest: ManifestIndex) -> dict[str, str]:
    """Return the id of each node that has a relation by its name, such as `orders`, `orders.v2` or `raw.orders`."""
    ids = {}
    for unique_id, node in manifest.nodes.items():
        if not node.relation or node.type == "test":
            continue
        name = name_of(unique_id)
        ids[name] = unique_id
        if node.type == "model" and "." in name:  # A `ref` with no version means the latest.
            entry = manifest.entry(unique_id)
            if str(entry.get("version")) == str(entry.get("latest_version")):
                ids[text(entry.get("name"))] = unique_id
    return ids
