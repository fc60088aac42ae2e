"""Reading the manifests of a `diff`: the state, the local one, and those of any projects that read this one."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.pair import Pair
from manifest_guard.commands.diff.freshness import ParsedFiles
from manifest_guard.commands.opening import open_source, open_state
from manifest_guard.commands.scouting import read_judged_batches
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.flags import COMPARE_UNRENDERED
from manifest_guard.engines.loading.patches import find_writer_patch
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.findings import Finding
from manifest_guard.manifest.index import ManifestIndex, Spool, open_spool
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile
from manifest_guard.project.invocation import Invocation, make_bare_invocation
from manifest_guard.project.paths import find_configured_paths
from manifest_guard.remote import is_remote
from manifest_guard.rules.file import report_malformed
from manifest_guard.rules.flags.environment import check_env_file
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state import STATE_IS_TARGET, STATE_MISSING
from manifest_guard.rules.state.place import report_state_is_target
from manifest_guard.rules.state.refusals import report_incompatible_state
from manifest_guard.rules.state.staleness import check_staleness

if TYPE_CHECKING:
    from manifest_guard.branch.edits import BranchEdits

NAME_A_SIDE = "Add --base main to compare with a git branch, or --state DIR (or DBT_STATE) for production's manifest."


class Inputs(NamedTuple):
    """The two manifests of a `diff`, as far as they could be read."""

    engine: Engine | None
    """The engine that will compare them, if it is known."""
    local_metadata: Mapping[str, Any] = {}
    pair: Pair | None = None
    """None if there is nothing to compare. `doubts` then says why."""
    compatible: bool = False
    """Whether the engine loads the state."""
    doubts: Sequence[Finding] = ()
    """Findings about the two files that put the answer in doubt."""
    notes: Sequence[Finding] = ()
    """Findings about the two files that leave the answer standing."""
    state_folder: Path | None = None
    """The folder that holds the state, unless that was downloaded or piped in."""

    @property
    def obstacles(self) -> list[Finding]:
        """The doubts that leave the run with no answer. A manifest may be compared with itself on purpose."""
        return [doubt for doubt in self.doubts if (doubt.rule, doubt.severity) != (STATE_IS_TARGET.id, "warning")]


class Compared(NamedTuple):
    """The local manifest's name, what was read, and the comparison, which is None if there was nothing to compare."""

    path: str
    inputs: Inputs
    comparison: Comparison | None


def read_inputs(
    local_file: ManifestFile,
    source: str | None,
    named: Engine | None,
    project: Path | None,
    stack: ExitStack,
    branch: "BranchEdits | None" = None,
) -> Inputs:
    """Read the state at `source`, and then the local manifest. `named` is the engine that the user named, if any.

    What is opened stays open until `stack` closes, since entries are read back from a temporary file on demand.
    """
    try:
        metadata = local_file.metadata
    except MalformedManifest as error:
        return Inputs(named, doubts=[_report_unreadable(local_file, error, named)])
    engine = named or find_writer_engine(metadata)
    if engine is None:
        raise GuardError(f"{local_file.name} does not say which dbt wrote it. Is it a manifest? If so, add --engine.")

    source = source or _find_state(project, engine)
    state_file = stack.enter_context(open_state(source, project, engine))
    if isinstance(state_file, Finding):
        return Inputs(engine, metadata, doubts=[_suggest_base(state_file, source, project)])
    spool = stack.enter_context(open_spool())
    invocation = make_bare_invocation(project, engine)
    reader = named or find_writer_patch(metadata) or engine
    refusals: list[Finding] = []
    try:
        if branch and branch.parsed_base:  # No dbt will load it, so nothing can refuse it.
            state = _read_parsed(state_file, spool, None)
        else:
            context = ScanContext(state_file.metadata, (reader,), rereads_code=invocation.rereads_code)
            state, refusals = _read_state(state_file, context, spool)
    except MalformedManifest as error:
        return Inputs(engine, metadata, doubts=[_report_unreadable(state_file, error, engine)])
    doubts = [report_incompatible_state(reader, state.metadata, refusals)] if refusals else []
    if not state.has_nodes:
        return Inputs(engine, metadata, compatible=not refusals, doubts=doubts)

    try:
        local = _read_parsed(local_file, spool, state)
    except MalformedManifest as error:
        return Inputs(named, doubts=[_report_unreadable(local_file, error, named)])
    doubts += _report_same_file(local_file, state_file, invocation)
    notes = []
    flag = None
    if project:
        flag = _read_unrendered_flag(invocation, local)
        for finding in check_staleness(local_file.path, invocation, ParsedFiles(local, invocation)):
            if finding.severity == "note":
                notes.append(finding)
            else:
                doubts.append(finding)
    pair = Pair(state, local, engine, local.stores_expressions or flag, project, branch)
    state_folder = None if is_remote(source) or source == "-" else state_file.path.parent
    return Inputs(engine, metadata, pair, not refusals, doubts, notes, state_folder)


def _find_state(project: Path | None, engine: Engine) -> str:
    """Return the state path that dbt would take from the environment, or raise GuardError if there is none."""
    if state := find_configured_paths(project, engine).state:
        return str(state)
    causes = "".join(f": {finding.message}" for finding in check_env_file(make_bare_invocation(project, engine)))
    raise GuardError(f"there is no state to compare with{causes}. {NAME_A_SIDE}")


def _suggest_base(finding: Finding, source: str, project: Path | None) -> Finding:
    """Return the finding on a missing state, with a word on `--base` if the state is named like a ref of git's."""
    from manifest_guard.branch.base import is_ref

    if finding.rule != STATE_MISSING.id or is_remote(source):
        return finding
    if source not in ("main", "master") and not is_ref(project or Path.cwd(), source):
        return finding
    hint = f"--state takes a folder. To compare with the git branch, use --base {source}."
    return replace(finding, help=f"{hint}\n{finding.help}")


def _report_same_file(local: ManifestFile, state: ManifestFile, invocation: Invocation) -> Iterator[Finding]:
    """Yield a finding if the state and the local manifest are one file."""
    if local.path.samefile(state.path):
        folder = real_path(local.path).parent
        # Outside the target path, a manifest may be compared with itself on purpose.
        is_target = folder == real_path(invocation.resolve_setting("target_path").value)
        yield replace(report_state_is_target(folder), severity="error" if is_target else "warning")


def _read_state(file: ManifestFile, context: ScanContext, spool: Spool) -> tuple[ManifestIndex, list[Finding]]:
    """Index the state in one pass, and return it with the findings for which the engine would refuse it."""
    state, loading = ManifestIndex(file.metadata, spool), LoadScan(context)
    for batch in read_judged_batches(loading, file):
        state.feed(batch)
    return state, [finding for finding in loading.findings() if finding.refuses]


def _read_parsed(file: ManifestFile, spool: Spool, state: ManifestIndex | None) -> ManifestIndex:
    """Index a manifest that dbt has parsed from the project, sharing with any state each node that is the same."""
    local = ManifestIndex(file.metadata, spool, state)
    for batch in file.batches():
        local.feed(batch)
    if not local.has_nodes:
        raise MalformedManifest("other-file", "the file has no `nodes`", "Name the manifest.json that dbt wrote.")
    return local


def _report_unreadable(file: ManifestFile, error: MalformedManifest, engine: Engine | None) -> Finding:
    engines = (engine,) if engine else ()
    finding = report_malformed(error, engines)
    return replace(finding, message=f"{file.name}: {finding.message}")


def _read_unrendered_flag(invocation: Invocation, local: ManifestIndex) -> bool | None:
    """Return the project's `state_modified_compare_more_unrendered_values`, or None. No manifest records it."""
    if not invocation.is_v1 or invocation.project.get("name") != local.metadata.get("project_name"):
        return None
    setting = invocation.resolve_settings().get(COMPARE_UNRENDERED)
    return bool(setting.value) if setting else None


def read_consumer(source: str, stack: ExitStack) -> ManifestIndex:
    """Index another project's manifest. One that cannot be read stops the run, or the gate would pass unchecked."""
    file = stack.enter_context(open_source(source))
    if isinstance(file, Finding):
        raise GuardError(f"the consumer cannot be had: {file.message}")
    try:
        manifest = ManifestIndex(file.metadata, stack.enter_context(open_spool()))
        for batch in file.batches():
            manifest.feed(batch)
    except MalformedManifest as error:
        raise GuardError(f"the consumer {file.name} cannot be read: {error.message}") from None
    if not manifest.has_nodes:
        raise GuardError(f"the consumer {file.name} has no `nodes`. Name the manifest.json that dbt wrote.")
    return manifest
