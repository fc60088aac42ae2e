"""Key paths into a manifest, and names for them that outlast a moved line."""

import re
from functools import lru_cache

from manifest_guard.findings import JsonPath, Occurrence
from manifest_guard.manifest.entry import mapping, name_of
from manifest_guard.words import dotted


def route_of(path: JsonPath) -> JsonPath:
    """The part of a manifest's path that lies inside an entry."""
    return path[3 if path[:1] == ("disabled",) else 2 :]


def place_of(path: JsonPath) -> str:
    """A path without what differs from one entry to the next."""
    return _place(path if path[0] == "metadata" else route_of(path) or path[:1])


@lru_cache(maxsize=1024)
def _place(route: JsonPath) -> str:
    if route[0] == "columns" and route[1:]:
        route = ("columns", "*", *route[2:])
    return re.sub(r"\[\d+\]", "[]", dotted(route))


def node_of(occurrence: Occurrence) -> str | None:
    """The unique id of the entry, or None for a finding about the manifest as a whole."""
    path = occurrence.path
    return str(path[1]) if len(path) > 1 and path[0] != "metadata" else None


def field_of(occurrence: Occurrence) -> str:
    """Such as `config.on_schema_change`. List positions are left out, since they move."""
    steps = occurrence.path[2:] if node_of(occurrence) else occurrence.path
    return ".".join(step for step in steps if isinstance(step, str))


def file_of(entry: object) -> str | None:
    file = mapping(entry).get("original_file_path")
    return file.replace("\\", "/") if isinstance(file, str) else None


def names_of(occurrence: Occurrence) -> list[str]:
    """Everything that a user may call the entry: its unique id, the end of that, its name and its file."""
    node = node_of(occurrence)
    if node is None:
        return []
    names = (node, name_of(node), (occurrence.origin or {}).get("name"), file_of(occurrence.origin))
    return [name for name in names if isinstance(name, str)]
