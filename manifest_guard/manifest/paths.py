"""Naming the place of a finding in words that outlast a moved line."""

from manifest_guard.findings import Occurrence
from manifest_guard.manifest.graph import name_of


def node_of(occurrence: Occurrence) -> str | None:
    """The unique id of the entry, or None for a finding about the manifest as a whole."""
    path = occurrence.path
    return str(path[1]) if len(path) > 1 and path[0] != "metadata" else None


def field_of(occurrence: Occurrence) -> str:
    """Such as `config.on_schema_change`. List positions are left out, since they move."""
    steps = occurrence.path[2:] if node_of(occurrence) else occurrence.path
    return ".".join(step for step in steps if isinstance(step, str))


def file_of(occurrence: Occurrence) -> str | None:
    file = (occurrence.origin or {}).get("original_file_path")
    return file.replace("\\", "/") if isinstance(file, str) else None


def names_of(occurrence: Occurrence) -> list[str]:
    """Everything that a user may call the entry: its unique id, the end of that, its name and its file."""
    node = node_of(occurrence)
    if node is None:
        return []
    names = (node, name_of(node), (occurrence.origin or {}).get("name"), file_of(occurrence))
    return [name for name in names if isinstance(name, str)]
