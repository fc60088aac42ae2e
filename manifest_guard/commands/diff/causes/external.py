"""Nodes that stand in for another project's, which a plugin such as dbt-loom or dbt Mesh puts in the manifest."""

from collections.abc import Iterator

from manifest_guard.commands.diff.causes.verdict import Difference, Explanation
from manifest_guard.engines.comparison.checks import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.results.changes import Cause

_INTERFACE = ("alias", "latest_version", "deprecation_date", "access", "fqn")


def external_differences(old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Its checksum is made of the other fields, and its raw config repeats its location."""
    project = text(new.get("package_name"))
    moved = [key for key in LOCATION_KEYS[:2] if old.get(key) != new.get(key)]
    edited = [key for key in _INTERFACE if old.get(key) != new.get(key)]
    elsewhere = Cause(
        "other-project",
        f"it belongs to the project {project}, whose manifest now puts it in another database or schema",
        f"read the same manifest of {project} on both sides",
    )
    changed = Cause("other-project", f"it belongs to the project {project}, which changed it")
    yield from (Difference((key,), "environment", key, False, elsewhere) for key in moved)
    yield from (Difference((key,), "edit", key, False, changed) for key in edited)
    if old.get("checksum") != new.get("checksum") and new.get("resource_type") == "seed":
        verdict = Explanation("environment", elsewhere) if moved and not edited else Explanation("edit", changed)
        yield verdict.on(("checksum",), "code", False)


def external_presence(entry: RawEntry) -> Explanation:
    message = f"it belongs to the project {text(entry.get('package_name'))}, and only one side reads it from there"
    return Explanation("edit", Cause("other-project", message))
