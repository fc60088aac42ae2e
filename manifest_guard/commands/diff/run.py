"""The `diff` command, for both the command line and the Python API: open, compare, assess, plan, judge."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from manifest_guard.changes.comparison import Comparison, compare
from manifest_guard.changes.contracts import list_contract_breaks
from manifest_guard.changes.sql_projects import SqlProjects
from manifest_guard.commands.diff.details import gather_details
from manifest_guard.commands.diff.findings import report_change
from manifest_guard.commands.diff.findings.building import report_plan_limits
from manifest_guard.commands.diff.gate import decide_verdict, judge
from manifest_guard.commands.diff.inputs import Inputs, read_consumer, read_inputs
from manifest_guard.commands.diff.options import (
    DiffOptions,
    job_of,
    make_render_options,
    require_usable,
    resolve_target,
)
from manifest_guard.config.settings import FailOn
from manifest_guard.config.targets import PathLike, Target
from manifest_guard.engines.comparison.checks import SELECTORS
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.impact.assessment import assess, assess_without_sql
from manifest_guard.manifest.reading import open_manifest, paused_gc
from manifest_guard.plan.planning import make_plan
from manifest_guard.project.invocation import make_bare_invocation
from manifest_guard.results.changes import Change
from manifest_guard.results.diff import DiffOutcome, DiffReport, ReportDetails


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
) -> DiffOutcome:
    """Say what a change will break, what `state:modified` will select and why, and what needs building.

    The arguments are the options of `manifest-guard diff`. One that is left out comes from the configuration file.
    Faults are findings in the result; GuardError means that the comparison could not be made.
    """
    options = DiffOptions(**locals())
    return diff_report(options, resolve_target(options), for_people=False).outcome


def diff_report(options: DiffOptions, target: Target, *, for_people: bool) -> DiffReport:
    """Run one `diff`. `for_people` adds the details that only the text, Markdown and Mermaid reports need."""
    settings = target.settings
    require_usable(options, settings)
    named_engine = resolve_dbt_engine(options.engine) if options.engine else None

    with ExitStack() as stack:
        # Collecting garbage would only slow these two steps. Reading SQL needs it, since sqlglot's trees are cycles.
        with paused_gc():
            # 1. Open the two manifests.
            local_file = stack.enter_context(open_manifest(target.list_manifest_paths(named_engine)[0]))
            inputs = read_inputs(local_file, settings.state, named_engine, target.project, stack)
            if inputs.pair is None:
                return _report_no_answer(local_file.name, inputs, target, strict=options.strict)

            # 2. Compare them, node by node.
            render_options = make_render_options(settings, inputs.state_folder)
            comparison = compare(inputs.pair, SqlProjects(inputs.pair, render_options), inputs.compatible)

        # 3. Assess what the changes do to columns and rows.
        if settings.impact:
            consumers = [read_consumer(source, stack) for source in settings.consumers]
            assessment = assess(comparison, consumers)
        else:
            assessment = assess_without_sql(comparison)

        # 4. Plan what to build.
        job = job_of(settings)
        invocation = make_bare_invocation(target.project, inputs.pair.engine)
        planned = make_plan(
            comparison,
            assessment,
            job,
            invocation,
            skip_unaffected=settings.skip_unaffected,
            is_trusted=not inputs.obstacles,
        )

        # 5. Judge the findings.
        findings = [
            *inputs.doubts,
            *inputs.notes,
            *report_change(comparison, assessment),
            *report_plan_limits(comparison, planned, job, invocation),
        ]
        judgement = judge(findings, inputs, comparison, settings, strict=options.strict)
        outcome = DiffOutcome(
            path=local_file.name,
            engine=inputs.pair.engine.name,
            project_dir=target.project,
            compatible=comparison.compatible,
            verdict=decide_verdict(findings, inputs, comparison, assessment),
            findings=judgement.findings,
            failures=judgement.failures,
            ignored=judgement.ignored,
            selected=_list_selections(comparison),
            changes=_list_changes(comparison),
            breaking=list_contract_breaks(comparison.pair, comparison.breaches),
            impact=assessment.impact,
            selection=planned.selection,
            plan=planned.plan,
        )
        return DiffReport(outcome, gather_details(inputs, comparison, assessment, planned, for_people=for_people))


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
