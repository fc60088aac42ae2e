"""Checking one manifest."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from manifest_guard.commands.scouting import read_judged_batches
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import default_engines
from manifest_guard.files import real_path
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile, open_manifest, paused_gc
from manifest_guard.project.invocation import configured_paths, holds_manifest
from manifest_guard.remote import is_remote
from manifest_guard.results.check import ManifestResult, Role
from manifest_guard.rules.file import report_malformed
from manifest_guard.rules.loading import UNKNOWN_ADAPTER
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import Scan, ScanContext
from manifest_guard.rules.state.place import report_missing_state

ScanFactory = Callable[[ScanContext], Scan]


def check_manifest(
    file: ManifestFile,
    engines: Sequence[Engine] = (),
    role: Role = "local",
    scans: Sequence[ScanFactory] = (),
    *,
    rereads_code: bool = True,
) -> ManifestResult:
    """Say whether `engines` load the file, and run `scans` in the same pass."""
    metadata: Mapping[str, Any] = {}
    models = 0
    try:
        with paused_gc():
            metadata = file.metadata
            context = ScanContext(metadata, tuple(engines) or default_engines(metadata), bool(engines), rereads_code)
            loading, running = LoadScan(context), [start(context) for start in scans]
            for batch in read_judged_batches(loading, file):
                if batch.section == "nodes":
                    models += sum(key.startswith("model.") for key in batch.entries)
                for scan in running:
                    scan.feed(batch)
            findings = [*loading.findings(), *(finding for scan in running for finding in scan.findings())]
            findings = _beside_an_unknown_adapter(findings)
    except MalformedManifest as error:
        chosen = tuple(engines) or default_engines(metadata)
        return ManifestResult(file.name, role, [report_malformed(error, chosen)], chosen, metadata)
    return ManifestResult(file.name, role, worst_first(findings), context.engines, metadata, models)


def _beside_an_unknown_adapter(findings: list[Finding]) -> list[Finding]:
    """An engine that nobody named, and that lacks the adapter, is not run: what else it refuses fails nobody."""
    adapters = (each for each in findings if each.rule == UNKNOWN_ADAPTER.id and each.severity == "warning")
    not_run = {name for finding in adapters for name in finding.engines}
    return [
        replace(finding, severity="warning")
        if finding.refuses and not_run and not_run >= {*finding.engines}
        else finding
        for finding in findings
    ]


# Opening the manifest that `--state` names.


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
    return nullcontext(report_missing_state(real_path(source), [engine] if engine else [], targets=targets))
