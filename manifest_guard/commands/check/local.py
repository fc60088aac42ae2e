"""A manifest given to `check`, and the dbt run that it stands for."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.check.single import ScanFactory
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import default_engines, writer_engine
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import Batch, MalformedManifest, ManifestFile
from manifest_guard.project.invocation import Invocation
from manifest_guard.project.paths import bare_invocation
from manifest_guard.rules.entry_scan import EntryScan
from manifest_guard.rules.integrity.edges import EdgeScan
from manifest_guard.rules.integrity.relations import RelationScan
from manifest_guard.rules.scan import Scan, ScanContext


class _NoScan:
    def feed(self, batch: Batch) -> None:
        pass

    def findings(self) -> list[Finding]:
        return []


def _cosmos_scan(context: ScanContext) -> Scan:
    if all(engine.family != "cosmos" for engine in context.engines):
        return _NoScan()
    from manifest_guard.rules.cosmos.scan import CosmosScan

    return CosmosScan(context)


# What judges a local manifest, beyond whether dbt loads it.
LOCAL_SCANS: tuple[ScanFactory, ...] = (EdgeScan, RelationScan, EntryScan, _cosmos_scan)


class LocalManifest(NamedTuple):
    file: ManifestFile
    metadata: Mapping[str, Any]
    project: Path | None
    engines: Sequence[Engine]
    """The dbt engines that it is checked for."""
    invocation: Invocation
    """On the engine that wrote it, unless the user named only others."""


def metadata_of(file: ManifestFile) -> Mapping[str, Any]:
    """Empty for a corrupt file, whose fault the pass over it reports."""
    try:
        return file.metadata
    except MalformedManifest:
        return {}


def local_manifest(file: ManifestFile, named: Sequence[Engine], project: Path | None) -> LocalManifest:
    metadata = metadata_of(file)
    engines = [engine for engine in named if engine.family != "cosmos"] or default_engines(metadata)
    writer = writer_engine(metadata)
    runner = next((engine for engine in engines if writer and engine.line == writer.line), engines[0])
    return LocalManifest(file, metadata, project, engines, bare_invocation(project, runner))
