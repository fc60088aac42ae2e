"""The `diff` command, for both the command line and the Python API: compare, assess, plan, judge."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manifest_guard.changes.comparison import Comparison, compare
from manifest_guard.changes.contracts import list_contract_breaks
from manifest_guard.changes.sql_projects import SqlProjects
from manifest_guard.commands.diff.details import gather_details, summarise_base
from manifest_guard.commands.diff.findings import report_change
from manifest_guard.commands.diff.findings.building import report_plan_limits
from manifest_guard.commands.diff.gate import decide_verdict, judge
from manifest_guard.commands.diff.inputs import NAME_A_SIDE, Compared, Inputs, read_consumer, read_inputs
from manifest_guard.commands.diff.options import (
    DiffOptions,
    PageRequest,
    job_of,
    make_render_options,
    require_usable,
    resolve_target,
)
from manifest_guard.commands.diff.review import review
from manifest_guard.config.settings import FailOn
from manifest_guard.config.targets import PathLike, Target, find_writer
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import SELECTORS
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import open_manifest, paused_gc
from manifest_guard.plan.planning import make_plan
from manifest_guard.project.invocation import Invocation, make_bare_invocation
from manifest_guard.project.paths import MANIFEST_FILE, find_configured_paths, holds_manifest
from manifest_guard.results.changes import Change
from manifest_guard.results.dags import DagChange
from manifest_guard.results.diff import DiffOutcome, DiffReport, ReportDetails
from manifest_guard.rules.changes import BASE_LIMITED

if TYPE_CHECKING:
    from manifest_guard.branch.parsing import ShowStep


def diff(
    manifest: PathLike | None = None,
    *,
    state: PathLike | None = None,
    engine: str | None = None,
    fail_on: FailOn | None = None,
    project_dir: PathLike | None = None,
    strict: bool = False,
    config_file: PathLike | None = None,
    select: Sequence[str] = (),
    exclude: Sequence[str] = (),
    selector: str | None = None,
    indirect_selection: str | None = None,
    skip_unaffected: bool | None = None,
    consumers: Sequence[PathLike] = (),
    impact: bool | None = None,
    vars: Mapping[str, Any] | str | None = None,
    target: str | None = None,
    catalog: PathLike | None = None,
    base: str | None = None,
    optional_base: bool = False,
    dbt: PathLike | None = None,
) -> DiffOutcome:
    """Say what a change will break, what `state:modified` will select and why, and what needs building.

    The arguments are the options of `manifest-guard diff`. One that is left out comes from the configuration file.
    Faults are findings in the result; GuardError means that the comparison could not be made.
    """
    options = DiffOptions(**locals())
    return diff_report(options, resolve_target(options), for_people=False).outcome


def diff_report(
    options: DiffOptions,
    target: Target,
    *,
    for_people: bool,
    page: PageRequest | None = None,
    show_step: "ShowStep" = lambda _: nullcontext(),
) -> DiffReport:
    """Run one `diff`. `for_people` adds the details that only the reports for people need."""
    settings = target.settings
    require_usable(options, settings)
    job = job_of(settings)

    with ExitStack() as stack:
        # 1. Open the two manifests, and compare them node by node.
        path, inputs, comparison = _find_and_compare(options, target, stack, show_step)
        if comparison is None:
            return _report_no_answer(path, inputs, target, strict=options.strict)

        # 2. Assess what the changes do to columns and rows.
        consumers = [read_consumer(source, stack) for source in settings.consumers] if settings.impact else []
        reviewed = review(comparison, consumers)

        # 3. Plan what to build.
        invocation = make_bare_invocation(target.project, comparison.pair.engine)
        planned = make_plan(
            comparison,
            reviewed.assessment,
            job,
            invocation,
            skip_unaffected=settings.skip_unaffected,
            is_trusted=not inputs.obstacles,
        )

        # 4. Judge the findings.
        dag_changes, dag_findings = _compare_dags(reviewed.own, target, invocation)
        alters_dags = bool(dag_findings) or any(dag.differs for dag in dag_changes)
        findings = [
            *inputs.doubts,
            *inputs.notes,
            *report_change(reviewed),
            *dag_findings,
            *report_plan_limits(comparison, planned, job, invocation),
        ]
        judgement = judge(findings, inputs, reviewed, settings, strict=options.strict)
        outcome = DiffOutcome(
            path=path,
            engine=comparison.pair.engine.name,
            project_dir=target.project,
            compatible=comparison.compatible,
            verdict=decide_verdict(findings, inputs, reviewed, alters_dags=alters_dags),
            findings=judgement.findings,
            failures=judgement.failures,
            ignored=judgement.ignored,
            selected=_list_selections(comparison),
            changes=_list_changes(comparison),
            breaking=list_contract_breaks(reviewed.own.pair, reviewed.own.breaches),
            impact=reviewed.assessment.impact,
            selection=planned.selection,
            plan=planned.plan,
            base=summarise_base(reviewed, job, invocation),
            dags=dag_changes,
        )
        details = gather_details(inputs, reviewed, planned, for_people=for_people)
        if page:
            from manifest_guard.commands.diff.page import map_change

            details = details._replace(project_map=map_change(comparison, outcome.impact, page))
        return DiffReport(outcome, details)


def _find_and_compare(options: DiffOptions, target: Target, stack: ExitStack, show_step: "ShowStep") -> Compared:
    """Compare the local manifest with the state, or if there is none with the base."""
    settings = target.settings
    named_engine = resolve_dbt_engine(options.engine) if options.engine else None
    manifest = target.list_manifest_paths(named_engine)[0]
    branch = None

    def compare_files(local: PathLike, state: str | None) -> Compared:
        # Collecting garbage would only slow this step. Reading SQL needs it, since sqlglot's trees are cycles.
        with paused_gc():
            local_file = stack.enter_context(open_manifest(local))
            inputs = read_inputs(local_file, state, named_engine, target.project, stack, branch)
            if inputs.pair is None:
                return Compared(local_file.name, inputs, None)
            projects = SqlProjects(inputs.pair, make_render_options(settings, inputs.state_folder))
            return Compared(local_file.name, inputs, compare(inputs.pair, projects, inputs.compatible))

    if options.base is None:
        if str(manifest) in ("main", "master") and not Path(manifest).exists():
            raise GuardError(f"no manifest at {manifest}. To compare with the git branch, use --base {manifest}.")
        if not target.manifests and not holds_manifest(Path(manifest)) and not _has_state(target, named_engine):
            raise GuardError(f"there is no manifest in {manifest}, and no state to compare with. {NAME_A_SIDE}")
        return compare_files(manifest, settings.state)

    from manifest_guard.commands.diff.base import compare_with_parsed_base, open_branch

    has_state = _has_state(target, named_engine)
    try:
        branch = open_branch(options.base, target.project, stack)
    except GuardError as error:
        if not has_state or not options.optional_base:
            raise
        compared = compare_files(manifest, settings.state)
        note = BASE_LIMITED.finding(f"the base was not used: {str(error).removesuffix('.')}")
        return compared._replace(inputs=compared.inputs._replace(notes=[*compared.inputs.notes, note]))
    if has_state:
        return compare_files(manifest, settings.state)
    compared = compare_with_parsed_base(branch, options, target, compare_files, stack, show_step)
    # A temporary file's name would mean nothing to the reader.
    return compared if target.manifests else compared._replace(path=str(Path(manifest, MANIFEST_FILE)))


def _compare_dags(
    comparison: Comparison, target: Target, invocation: Invocation
) -> tuple[list[DagChange], list[Finding]]:
    """Return how each of the team's Cosmos DAGs changes, and the findings on them. Most teams describe none."""
    if not target.settings.cosmos:
        return [], []
    from manifest_guard.commands.diff.dags import compare_dags

    return compare_dags(comparison.pair, target, invocation)


def _has_state(target: Target, engine: Engine | None) -> bool:
    """Return True if an option, the configuration or dbt's own settings name a state."""
    engine = engine or find_writer(target.list_manifest_paths()[0])
    return bool(target.settings.state or find_configured_paths(target.project, engine).state)


def _report_no_answer(path: str, inputs: Inputs, target: Target, *, strict: bool) -> DiffReport:
    """Return the report of a run that had nothing to compare, which says only why."""
    judgement = judge(inputs.doubts, inputs, None, target.settings, strict=strict)
    outcome = DiffOutcome(
        path=path,
        engine=inputs.engine.name if inputs.engine else None,
        project_dir=target.project,
        compatible=inputs.compatible,
        verdict="unproved",
        findings=judgement.findings,
        failures=judgement.failures,
        ignored=judgement.ignored,
    )
    return DiffReport(outcome, ReportDetails(local=inputs.local_metadata, doubts=inputs.doubts))


def _list_selections(comparison: Comparison) -> dict[str, list[str] | None] | None:
    """Return what each `state:` selector gives, with None for what the engine refuses or stops on."""
    if not comparison.compatible:
        return None
    stopped = comparison.stopped_selectors
    return {name: None if name in stopped else comparison.lists[name] for name in SELECTORS}


def _list_changes(comparison: Comparison) -> Sequence[Change]:
    """Return the changes. An engine that refuses the state selects none of them."""
    if comparison.compatible:
        return comparison.changes
    return [change._replace(selected=False) for change in comparison.changes]
