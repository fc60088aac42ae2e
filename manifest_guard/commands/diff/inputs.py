"""Reading the two manifests of a `diff` into a pair."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from manifest_guard.commands.diff.freshness import ParsedFiles
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import ManifestIndex, Spool, open_spool
from manifest_guard.commands.opening import open_state
from manifest_guard.commands.scouting import batches_judged_by
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import COMPARE_UNRENDERED
from manifest_guard.engines.loading.patches import writer_as_reader
from manifest_guard.engines.versions import writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile
from manifest_guard.project.invocation import Invocation, bare_invocation, configured_paths
from manifest_guard.results.diff import Details
from manifest_guard.rules.file import malformed_finding
from manifest_guard.rules.flags.environment import env_file_findings
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state.place import own_state_finding
from manifest_guard.rules.state.refusals import incompatible_finding
from manifest_guard.rules.state.staleness import stale_findings


class Inputs(NamedTuple):
    engine: Engine | None
    details: Details
    """What is known without comparing. Its `doubts` say why, if there is no pair."""
    pair: Pair | None = None
    compatible: bool = False
    notes: Sequence[Finding] = ()
    """Findings about the two files that leave the answer standing."""


def read_inputs(
    local: ManifestFile, source: str | None, named: Engine | None, project: Path | None, stack: ExitStack
) -> Inputs:
    try:
        writer = writer_engine(local.metadata)
    except MalformedManifest as error:
        return Inputs(named, Details(doubts=[_malformed(local, error, named)]))
    if (engine := named or writer) is None:
        raise GuardError(f"{local.name} does not say which dbt wrote it. Is it a manifest? If so, add --engine.")
    source = source or str(configured_paths(project, engine).state or "")
    if not source:
        causes = "".join(f": {each.message}" for each in env_file_findings(bare_invocation(project, engine)))
        raise GuardError(f"there is no state to compare with{causes}. Add --state DIR, or set DBT_STATE.")
    file = stack.enter_context(open_state(source, project, engine))
    if isinstance(file, Finding):
        return Inputs(engine, Details(local.metadata, doubts=[file]))
    spool = stack.enter_context(open_spool())
    reader = named or writer_as_reader(local.metadata) or engine
    try:
        context = ScanContext(file.metadata, (reader,), rereads_code=bare_invocation(project, engine).rereads_code)
        state, refusals = _read_state(file, context, spool)
    except MalformedManifest as error:
        return Inputs(engine, Details(local.metadata, doubts=[_malformed(file, error, engine)]))
    doubts = [incompatible_finding(reader, state.metadata, refusals)] if refusals else []
    if not state.has_nodes:
        return Inputs(engine, Details(local.metadata, doubts=doubts), compatible=not refusals)
    try:
        side, invocation = _read_local(local, spool, state), bare_invocation(project, engine)
    except MalformedManifest as error:
        return Inputs(named, Details(doubts=[_malformed(local, error, named)]))
    doubts += _misplaced(local, file, invocation)
    stale = list(stale_findings(local.path, invocation, ParsedFiles(side, invocation))) if project else []
    doubts += (finding for finding in stale if finding.severity != "note")
    notes = [finding for finding in stale if finding.severity == "note"]
    flag = side.stores_expressions or (_unrendered_flag(invocation, side) if project else None)
    details = Details(local.metadata, state.metadata, doubts=doubts)
    return Inputs(engine, details, Pair(state, side, engine, flag, project), not refusals, notes)


def _misplaced(local: ManifestFile, state: ManifestFile, invocation: Invocation) -> Iterator[Finding]:
    if local.path.samefile(state.path):
        folder = real_path(local.path).parent
        # Outside the target path, a manifest may be compared with itself on purpose.
        is_target = folder == real_path(invocation.setting("target_path").value)
        yield replace(own_state_finding(folder), severity="error" if is_target else "warning")


def _read_state(file: ManifestFile, context: ScanContext, spool: Spool) -> tuple[ManifestIndex, list[Finding]]:
    state, loading = ManifestIndex(file.metadata, spool), LoadScan(context)
    for batch in batches_judged_by(loading, file):
        state.feed(batch)
    return state, [finding for finding in loading.findings() if finding.refuses]


def _read_local(file: ManifestFile, spool: Spool, state: ManifestIndex) -> ManifestIndex:
    local = ManifestIndex(file.metadata, spool, state)
    for batch in file.batches():
        local.feed(batch)
    if not local.has_nodes:
        raise MalformedManifest("other-file", "the file has no `nodes`", "Name the manifest.json that dbt wrote.")
    return local


def _malformed(file: ManifestFile, error: MalformedManifest, engine: Engine | None) -> Finding:
    finding = malformed_finding(error, (engine,) if engine else ())
    return replace(finding, message=f"{file.name}: {finding.message}")


def _unrendered_flag(invocation: Invocation, local: ManifestIndex) -> bool | None:
    """The behaviour flag, which no manifest records, if this is the manifest's project."""
    if not invocation.is_v1 or invocation.project.get("name") != local.metadata.get("project_name"):
        return None
    setting = invocation.settings().get(COMPARE_UNRENDERED)
    return bool(setting.value) if setting else None
