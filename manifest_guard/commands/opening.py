"""Opens a manifest, wherever it is, and makes the single pass over it that the commands share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from manifest_guard.commands.scouting import read_judged_batches
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import choose_default_engines, resolve_engine
from manifest_guard.files import real_path
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile, open_manifest, paused_gc
from manifest_guard.project.paths import find_configured_paths, holds_manifest
from manifest_guard.remote import is_remote
from manifest_guard.results.check import ManifestResult, Role
from manifest_guard.rules.file import report_malformed
from manifest_guard.rules.loading import UNKNOWN_ADAPTER
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import Scan, ScanContext
from manifest_guard.rules.state.place import report_missing_state

ScanFactory = Callable[[ScanContext], Scan]
"""Makes a scan, once the manifest's metadata and the engines are known. Most scan classes are their own factory."""


def open_source(source: str) -> AbstractContextManager[ManifestFile | Finding]:
    """Open a MANIFEST argument or a remote source. A download that fails gives the finding that says why."""
    if not is_remote(source):
        return open_manifest(source)
    from manifest_guard.commands.fetch import open_remote

    return open_remote(source)


def open_state(
    source: str, project_dir: Path | None, engine: Engine | None
) -> AbstractContextManager[ManifestFile | Finding]:
    """Open the state at a path or a remote source, or give the error finding that says why there is none.

    A relative path starts from the working folder, or failing that from the project, as it does on dbt v1.
    """
    if is_remote(source) or source == "-":
        return open_source(source)
    for path in (Path(source), (project_dir or Path()) / source):
        if holds_manifest(path) or (path.exists() and not path.is_dir()):
            return open_manifest(path)
    engines = [engine] if engine else []
    target_path = find_configured_paths(project_dir, engine).target
    return nullcontext(report_missing_state(real_path(source), engines, targets=[target_path]))


def read_metadata(file: ManifestFile) -> Mapping[str, Any]:
    """Return the manifest's metadata. It is empty for a corrupt file, whose fault `check_manifest` reports."""
    try:
        return file.metadata
    except MalformedManifest:
        return {}


def resolve_engines(names: Iterable[str]) -> list[Engine]:
    """Return the engines that the user named, in order. A name that is repeated counts once."""
    return [resolve_engine(name) for name in dict.fromkeys(names)]


def check_manifest(
    file: ManifestFile,
    engines: Sequence[Engine] = (),
    role: Role = "local",
    scans: Sequence[ScanFactory] = (),
    *,
    rereads_code: bool = True,
    more_defaults: Sequence[Engine] = (),
) -> ManifestResult:
    """Find out whether the engines load the file, and run `scans` in the same pass.

    With no `engines`, the manifest's writer, v2 and `more_defaults` are checked. A malformed file is a finding, not an
    exception. `rereads_code` is False if the reader's project stops dbt 1.12 from parsing the code in a state.
    """
    metadata: Mapping[str, Any] = {}
    model_count = 0
    try:
        with paused_gc():
            metadata = file.metadata
            checked_engines = tuple(engines) or (*choose_default_engines(metadata), *more_defaults)
            context = ScanContext(metadata, checked_engines, has_named_engines=bool(engines), rereads_code=rereads_code)
            load_scan = LoadScan(context)
            other_scans = [make_scan(context) for make_scan in scans]
            for batch in read_judged_batches(load_scan, file):
                if batch.section == "nodes":
                    model_count += sum(unique_id.startswith("model.") for unique_id in batch.entries)
                for scan in other_scans:
                    scan.feed(batch)
            findings = list(load_scan.findings())
            for scan in other_scans:
                findings += scan.findings()
            findings = _soften_refusals_by_unused_engines(findings)
    except MalformedManifest as error:
        checked_engines = tuple(engines) or (*choose_default_engines(metadata), *more_defaults)
        return ManifestResult(file.name, role, [report_malformed(error, checked_engines)], checked_engines, metadata)
    return ManifestResult(file.name, role, worst_first(findings), checked_engines, metadata, model_count)


def _soften_refusals_by_unused_engines(findings: list[Finding]) -> list[Finding]:
    """Return the findings, with each refusal made a warning if it comes only from engines that the team cannot run.

    Those are the engines that nobody named and that lack the project's adapter. What else they refuse fails nobody.
    """
    unused_engines: set[str] = set()
    for finding in findings:
        # This rule is only a warning for an engine that nobody named.
        if finding.rule == UNKNOWN_ADAPTER.id and finding.severity == "warning":
            unused_engines.update(finding.engines)
    if not unused_engines:
        return findings

    softened = []
    for finding in findings:
        if finding.refuses and unused_engines.issuperset(finding.engines):
            finding = replace(finding, severity="warning")
        softened.append(finding)
    return softened
