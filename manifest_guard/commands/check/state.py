"""Checks one state, in one pass, for every local manifest whose run reads it.

Beside the engines that are checked anyway, the dbt that wrote each local manifest must load the state.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from manifest_guard.commands.check.local import LocalManifest, WantedState
from manifest_guard.commands.opening import ScanFactory, check_manifest, open_source, read_metadata
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.patches import find_writer_patch
from manifest_guard.engines.versions import choose_default_engines, find_writer_engine, writer_version
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import Batch, ManifestFile
from manifest_guard.project.locating import locate
from manifest_guard.remote import public_name
from manifest_guard.results.check import ManifestResult, Role
from manifest_guard.rules.file import select_file_faults
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state import STATE_OTHER_PROJECT
from manifest_guard.rules.state.deferral import CompiledRelation
from manifest_guard.rules.state.origin import StateIndex, check_same_project, check_state_age, check_state_origin
from manifest_guard.rules.state.refusals import find_outgrown_state, report_incompatible_state

Confirm = Callable[[ManifestFile, ManifestResult], ManifestResult]
"""Adds a real dbt's verdict to a result, if one was asked for."""


class CheckedState(NamedTuple):
    """The result for a state, and what a run that defers to it needs."""

    result: ManifestResult
    relations: Mapping[str, CompiledRelation]
    """The relation of each node, by unique id. It is empty if the state could not be read."""


def check_state(
    uses: Sequence[tuple[LocalManifest, WantedState]],
    named_engines: Sequence[Engine],
    max_age: timedelta | None,
    confirm: Confirm,
) -> CheckedState:
    """Open and check a state. `uses` has each local manifest that wants it, and all of them name the same source."""
    usable = [(local, wanted) for local, wanted in uses if wanted.is_usable]
    _, first_wanted = (usable or uses)[0]
    place_findings = _drop_repeats(finding for _, wanted in uses for finding in wanted.findings)

    result = ManifestResult(public_name(first_wanted.source), first_wanted.role, findings=(), engines=())
    relations: Mapping[str, CompiledRelation] = {}
    if usable:
        with open_source(first_wanted.source) as file:
            if isinstance(file, Finding):  # The download failed.
                place_findings.append(file)
            else:
                local_manifests = [local for local, _ in usable]
                result, relations = _check_file(file, first_wanted.role, local_manifests, named_engines, max_age)
                result = confirm(file, result)
    return CheckedState(replace(result, findings=worst_first([*result.findings, *place_findings])), relations)


def _check_file(
    file: ManifestFile,
    role: Role,
    local_manifests: Sequence[LocalManifest],
    named_engines: Sequence[Engine],
    max_age: timedelta | None,
) -> CheckedState:
    """Make the pass over a state, and judge it alone and against each local manifest."""
    engines = [engine for engine in named_engines if engine.family != "cosmos"]
    extra_readers = _find_extra_readers(local_manifests, engines, read_metadata(file))
    index = StateIndex()
    scans: list[ScanFactory] = [lambda context: index]
    if extra_readers:
        scans.append(lambda context: _RefusalScan(context, extra_readers))
    rereads_code = any(local.invocation.rereads_code for local in local_manifests)
    result = check_manifest(file, engines, role, scans, rereads_code=rereads_code)
    if select_file_faults(result.findings):
        return CheckedState(result, {})

    findings = [*check_state_age(result.metadata, max_age), *check_state_origin(index)]
    for local in local_manifests:
        findings += _check_writer_reads_state(local, result, (*result.engines, *extra_readers))
        findings += check_same_project(local.metadata, result.metadata, index)
    result = replace(result, findings=[*result.findings, *_drop_repeats(findings)])
    if not named_engines:
        result = replace(result, engines=(*extra_readers, *result.engines))

    project = local_manifests[0].project
    is_of_other_project = any(finding.rule == STATE_OTHER_PROJECT.id for finding in findings)
    if project and not is_of_other_project:
        result = replace(result, findings=locate(result.findings, project, result.metadata), project_dir=project)
    return CheckedState(result, index.relations)


def _find_extra_readers(
    local_manifests: Sequence[LocalManifest], named_engines: Sequence[Engine], state_metadata: Mapping[str, Any]
) -> tuple[Engine, ...]:
    """Return the lines, and then the patches, that wrote the local manifests and that are not checked anyway."""
    checked_lines = {engine.line for engine in named_engines or choose_default_engines(state_metadata)}
    checked_names = {engine.name for engine in named_engines}
    lines = {}
    patches = {}
    for local in local_manifests:
        writer = find_writer_engine(local.metadata)
        if writer and writer.line not in checked_lines:
            lines[writer.line] = writer
        patch = _find_distinct_patch(local, state_metadata)
        if patch and patch.name not in checked_names:
            patches[patch.name] = patch
    return (*lines.values(), *patches.values())


def _find_distinct_patch(local: LocalManifest, state_metadata: Mapping[str, Any]) -> Engine | None:
    """Return the patch that wrote the local manifest, if it may judge that state otherwise than its line does."""
    if writer_version(local.metadata) == writer_version(state_metadata):
        return None
    reader = find_writer_patch(local.metadata)
    if reader and reader.patch is not None:
        return reader
    return None


def _check_writer_reads_state(
    local: LocalManifest, state: ManifestResult, checked_engines: Sequence[Engine]
) -> Iterator[Finding]:
    """Yield a finding if the dbt that wrote the local manifest refuses the state."""
    if outgrown := find_outgrown_state(local.metadata, state.metadata):
        yield outgrown
        return
    writer = find_writer_engine(local.metadata)
    if not writer:
        return
    reader = _find_distinct_patch(local, state.metadata)
    if not reader:
        # Refusals carry the name under which the writer's line was checked, which may be a full version.
        names = [engine.name for engine in checked_engines if engine.line == writer.line]
        reader = writer._replace(name=names[0])
    refusals = [finding for finding in state.findings if finding.refuses and reader.name in finding.engines]
    if refusals:
        yield report_incompatible_state(reader, state.metadata, refusals)


class _RefusalScan:
    """A scan that validates the state for some more engines, and reports only what they refuse."""

    def __init__(self, context: ScanContext, readers: tuple[Engine, ...]) -> None:
        self._load_scan = LoadScan(context._replace(engines=readers, has_named_engines=True))

    def feed(self, batch: Batch) -> None:
        """Validate one batch."""
        self._load_scan.feed(batch)

    def findings(self) -> list[Finding]:
        """Return the refusals, without the load scan's other findings."""
        return [finding for finding in self._load_scan.findings() if finding.refuses]


def _drop_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """Return one finding for each message. Several local manifests can lead to the same one."""
    return list({finding.message: finding for finding in findings}.values())
