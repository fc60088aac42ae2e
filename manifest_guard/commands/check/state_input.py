"""Opening the manifest that `--state` names."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from manifest_guard.engines.catalogue import Engine
from manifest_guard.files import real_path
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import ManifestFile, open_manifest
from manifest_guard.project.paths import configured_paths, holds_manifest
from manifest_guard.remote import is_remote
from manifest_guard.rules.state.place import missing_finding


def open_source(source: str) -> AbstractContextManager[ManifestFile | Finding]:
    """A remote source, or a MANIFEST argument."""
    if not is_remote(source):
        return open_manifest(source)
    from manifest_guard.commands.fetch import open_remote

    return open_remote(source)


def open_state(
    source: str, project_dir: Path | None, engine: Engine | None
) -> AbstractContextManager[ManifestFile | Finding]:
    """The state at a path or a remote source, or the error finding that says why there is none.

    A relative path starts from the working folder, or failing that from the project, as it does on dbt v1.
    """
    if is_remote(source) or source == "-":
        return open_source(source)
    for place in (Path(source), (project_dir or Path()) / source):
        if holds_manifest(place) or (place.exists() and not place.is_dir()):
            return open_manifest(place)
    targets = [configured_paths(project_dir, engine).target]
    return nullcontext(missing_finding(real_path(source), [engine] if engine else [], targets=targets))
