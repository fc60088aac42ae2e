"""Checking one manifest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from manifest_guard.commands.check.scouting import batches_judged_by
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import default_engines
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile, paused_gc
from manifest_guard.results.check import ManifestResult, Role
from manifest_guard.rules.file import malformed_finding
from manifest_guard.rules.loading import UNKNOWN_ADAPTER
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import Scan, ScanContext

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
            for batch in batches_judged_by(loading, file):
                if batch.section == "nodes":
                    models += sum(key.startswith("model.") for key in batch.entries)
                for scan in running:
                    scan.feed(batch)
            findings = [*loading.findings(), *(finding for scan in running for finding in scan.findings())]
            findings = _beside_an_unknown_adapter(findings)
    except MalformedManifest as error:
        chosen = tuple(engines) or default_engines(metadata)
        return ManifestResult(file.name, role, [malformed_finding(error, chosen)], chosen, metadata)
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
