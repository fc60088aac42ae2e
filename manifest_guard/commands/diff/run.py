"""Comparing a manifest with a state."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from manifest_guard.commands.check.state_input import open_state
from manifest_guard.commands.diff.outcome import compared
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import Side, Spool, open_spool
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import COMPARE_UNRENDERED
from manifest_guard.engines.versions import resolve_dbt_engine, writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, Occurrence, worst_first
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile, open_manifest, paused_gc
from manifest_guard.project.discovery import find_project
from manifest_guard.project.paths import bare_invocation, configured_paths
from manifest_guard.results.diff import Details, DiffResult
from manifest_guard.rules.changes import BREAKING_CHANGE, STATE_MODIFIED
from manifest_guard.rules.file import malformed_finding
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state import incompatible_finding
from manifest_guard.rules.state.place import own_state_finding
from manifest_guard.rules.state.staleness import stale_findings
from manifest_guard.words import counted


def diff(
    manifest: str | os.PathLike[str] | None = None,
    *,
    state: str | None = None,
    engine: str | None = None,
    fail_on: str | None = None,
    project_dir: Path | None = None,
) -> DiffResult:
    """Say what `state:modified` will select, and why. `fail_on` is "breaking" or "modified"."""
    named = resolve_dbt_engine(engine) if engine else None
    if manifest == state == "-":
        raise GuardError("only one of the two manifests can come from standard input")
    with ExitStack() as stack:
        stack.enter_context(paused_gc())
        path = manifest or configured_paths(find_project(None, project_dir), named).target
        local = stack.enter_context(open_manifest(path))
        project = find_project(local.path, project_dir)
        try:
            result = _diff(local, state, named, project, stack)
        except MalformedManifest as error:
            finding = _about(local, malformed_finding(error, (named,) if named else ()))
            result = DiffResult(local.name, named.name if named else None, [finding], project_dir=project)
    if result.selected is None:
        errors = [finding for finding in result.findings if finding.refuses] or result.findings
        result = replace(result, _details=result._details._replace(doubts=errors))
    return replace(result, findings=worst_first(_gated(result, fail_on)))


def _diff(
    local: ManifestFile, source: str | None, named: Engine | None, project: Path | None, stack: ExitStack
) -> DiffResult:
    engine = named or writer_engine(local.metadata)
    if engine is None:
        raise GuardError(f"{local.name} does not say which dbt wrote it. Is it a manifest? If so, add --engine.")
    source = source or str(configured_paths(project, engine).state or "")
    if not source:
        raise GuardError("there is no state to compare with. Add --state DIR, or set DBT_STATE.")
    result = DiffResult(local.name, engine.name, [], project_dir=project, _details=Details(local.metadata))
    file = stack.enter_context(open_state(source, project, engine))
    if isinstance(file, Finding):
        return replace(result, findings=[file])
    spool = stack.enter_context(open_spool())
    try:
        state, refusals = _read_state(file, engine, spool)
    except MalformedManifest as error:
        return replace(result, findings=[_about(file, malformed_finding(error, (engine,)))])
    findings = [incompatible_finding(engine, state.metadata, refusals)] if refusals else []
    result = replace(result, findings=findings, compatible=not refusals)
    if not state.has_nodes:
        return result
    side = _read_local(local, spool, state)
    flag = True if side.stores_expressions else _unrendered_flag(project, engine, local.metadata)
    result = compared(Pair(state, side, engine, flag), result)
    doubts = list(_doubts(local, file, project, engine))
    return replace(result, findings=[*result.findings, *doubts], _details=result._details._replace(doubts=doubts))


def _doubts(local: ManifestFile, state: ManifestFile, project: Path | None, engine: Engine) -> Iterator[Finding]:
    invocation = bare_invocation(project, engine)
    if local.path.samefile(state.path):
        folder = local.path.resolve().parent
        # Outside the target path, a manifest may be compared with itself on purpose.
        is_target = folder == invocation.setting("target_path").value.resolve()
        yield replace(own_state_finding(folder), severity="error" if is_target else "warning")
    if project:
        yield from stale_findings(local.path, invocation)


def _read_state(file: ManifestFile, engine: Engine, spool: Spool) -> tuple[Side, list[Finding]]:
    state, loading = Side(file.metadata, spool), LoadScan(ScanContext(file.metadata, (engine,)))
    for batch in file.batches():
        loading.feed(batch)
        state.feed(batch)
    return state, [finding for finding in loading.findings() if finding.refuses]


def _read_local(file: ManifestFile, spool: Spool, state: Side) -> Side:
    local = Side(file.metadata, spool, state)
    for batch in file.batches():
        local.feed(batch)
    if not local.has_nodes:
        raise MalformedManifest("other-file", "the file has no `nodes`", "Name the manifest.json that dbt wrote.")
    return local


def _about(file: ManifestFile, finding: Finding) -> Finding:
    return replace(finding, message=f"{file.name}: {finding.message}")


def _unrendered_flag(project: Path | None, engine: Engine, metadata: Mapping[str, Any]) -> bool | None:
    """The behaviour flag, which no manifest records, if the manifest's project is at hand."""
    if project is None or engine.family != "v1":
        return None
    invocation = bare_invocation(project, engine)
    setting = invocation.settings().get(COMPARE_UNRENDERED)
    return bool(setting.value) if setting and invocation.project.get("name") == metadata.get("project_name") else None


def _gated(result: DiffResult, fail_on: str | None) -> Iterator[Finding]:
    for finding in result.findings:
        yield replace(finding, severity="error") if fail_on and finding.rule == BREAKING_CHANGE.id else finding
    if fail_on == "modified" and (changed := result._details.consequential):
        message = f"{counted(len(changed), 'node')} changed, and --fail-on is modified"
        yield STATE_MODIFIED.finding(message, occurrences=[Occurrence(path) for path in changed])
