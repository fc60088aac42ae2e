"""Checking one state, in one pass, for every local manifest whose run reads it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from manifest_guard.commands.check.local import LocalManifest, WantedState, metadata_of
from manifest_guard.commands.opening import ScanFactory, check_manifest, open_source
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.patches import writer_as_reader
from manifest_guard.engines.versions import default_engines, writer_engine, writer_version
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
from manifest_guard.rules.state.refusals import report_incompatible_state, report_outgrown_state

Confirm = Callable[[ManifestFile, ManifestResult], ManifestResult]
"""Adds a real dbt's verdict, if one was asked for."""


class CheckedState(NamedTuple):
    result: ManifestResult
    relations: Mapping[str, CompiledRelation]


def check_state(
    uses: Sequence[tuple[LocalManifest, WantedState]],
    named: Sequence[Engine],
    max_age: timedelta | None,
    confirm: Confirm,
) -> CheckedState:
    """All of `uses` want the same source."""
    wanted = next((wanted for _, wanted in uses if wanted.usable), uses[0][1])
    findings = _distinct(finding for _, each in uses for finding in each.findings)
    result, relations = CheckedState(ManifestResult(public_name(wanted.source), wanted.role, (), ()), {})
    if wanted.usable:
        with open_source(wanted.source) as file:
            if isinstance(file, Finding):
                findings.append(file)
            else:
                locals_ = [local for local, each in uses if each.usable]
                result, relations = _check_file(file, wanted.role, locals_, named, max_age)
                result = confirm(file, result)
    return CheckedState(replace(result, findings=worst_first([*result.findings, *findings])), relations)


def _check_file(
    file: ManifestFile, role: Role, locals_: Sequence[LocalManifest], named: Sequence[Engine], max_age: timedelta | None
) -> CheckedState:
    engines = [engine for engine in named if engine.family != "cosmos"]
    lines = {engine.line for engine in engines or default_engines(metadata_of(file))}
    writers = filter(None, (writer_engine(local.metadata) for local in locals_))
    others = tuple({writer.line: writer for writer in writers if writer.line not in lines}.values())
    patches = filter(None, (_patch_of(local, metadata_of(file)) for local in locals_))
    others += tuple(
        {patch.name: patch for patch in patches if all(patch.name != each.name for each in engines)}.values()
    )
    index = StateIndex()
    scans: list[ScanFactory] = [lambda _: index, lambda context: _Refusals(context, others)]
    rereads_code = any(local.invocation.rereads_code for local in locals_)
    result = check_manifest(file, engines, role, scans, rereads_code=rereads_code)
    if select_file_faults(result.findings):
        return CheckedState(result, {})

    judged = [*check_state_age(result.metadata, max_age), *check_state_origin(index)]
    for local in locals_:
        judged += _incompatibility(local, result, (*result.engines, *others))
        judged += check_same_project(local.metadata, result.metadata, index)
    result = replace(result, findings=[*result.findings, *_distinct(judged)])
    if not named:
        result = replace(result, engines=(*others, *result.engines))
    if (project := locals_[0].project) and all(finding.rule != STATE_OTHER_PROJECT.id for finding in judged):
        result = replace(result, findings=locate(result.findings, project, result.metadata), project_dir=project)
    return CheckedState(result, index.relations)


def _patch_of(local: LocalManifest, state_metadata: Mapping[str, Any]) -> Engine | None:
    """Return the patch that wrote the local manifest, if it may judge that state otherwise than its line does."""
    if writer_version(local.metadata) == writer_version(state_metadata):
        return None
    reader = writer_as_reader(local.metadata)
    return reader if reader and reader.patch is not None else None


def _incompatibility(local: LocalManifest, state: ManifestResult, checked: Sequence[Engine]) -> Iterator[Finding]:
    if outgrown := report_outgrown_state(local.metadata, state.metadata):
        yield outgrown
    elif writer := writer_engine(local.metadata):
        patch = _patch_of(local, state.metadata)
        name = patch.name if patch else next(engine.name for engine in checked if engine.line == writer.line)
        if refusals := [finding for finding in state.findings if finding.refuses and name in finding.engines]:
            yield report_incompatible_state(patch or writer._replace(name=name), state.metadata, refusals)


class _Refusals:
    """What the engines that wrote the local manifests refuse, where they are not among those checked anyway."""

    def __init__(self, context: ScanContext, readers: tuple[Engine, ...]) -> None:
        self._scans = [LoadScan(context._replace(engines=readers, named=True))] if readers else []

    def feed(self, batch: Batch) -> None:
        for scan in self._scans:
            scan.feed(batch)

    def findings(self) -> list[Finding]:
        return [finding for scan in self._scans for finding in scan.findings() if finding.refuses]


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({finding.message: finding for finding in findings}.values())
