"""`diff`. The command line and the Python API both come through here."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from manifest_guard.commands.diff.analyses import ANALYSES
from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.consumer_input import read_consumer
from manifest_guard.commands.diff.contracts import breaks
from manifest_guard.commands.diff.details import gathered_details
from manifest_guard.commands.diff.gate import judged
from manifest_guard.commands.diff.inputs import read_inputs
from manifest_guard.commands.diff.limits import unknown_adapter_doubts
from manifest_guard.commands.diff.options import DiffOptions, configured_target, job_of, require_usable
from manifest_guard.commands.diff.parents import parent_doubts
from manifest_guard.commands.diff.plan.making import make_plan
from manifest_guard.commands.diff.verdict import verdict_of
from manifest_guard.config.settings import FailOn
from manifest_guard.config.targets import PathLike, Target
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import open_manifest, paused_gc
from manifest_guard.project.invocation import bare_invocation
from manifest_guard.results.diff import Details, DiffOutcome, DiffReport
from manifest_guard.results.impact import Impact
from manifest_guard.rules.state import STATE_IS_TARGET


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
) -> DiffOutcome:
    """Say what a change will break, what `state:modified` will select and why, and what needs building.

    The arguments are the options of `manifest-guard diff`. One that is left out comes from the configuration file.
    Faults are findings in the result; GuardError means that the comparison could not be made.
    """
    options = DiffOptions(**locals())
    return diff_report(options, configured_target(options), for_people=False).outcome


def diff_report(options: DiffOptions, target: Target, *, for_people: bool) -> DiffReport:
    """`for_people` adds what only the text, Markdown and Mermaid reports need."""
    settings = target.settings
    require_usable(options, settings)
    named = resolve_dbt_engine(options.engine) if options.engine else None
    with ExitStack() as stack:
        local = stack.enter_context(open_manifest(target.manifest_paths(named)[0]))
        with paused_gc():  # but not while SQL is read: sqlglot's trees are cycles, and would pile up
            engine, details, pair, compatible, notes = read_inputs(local, settings.state, named, target.project, stack)
            compared = Compared(pair, compatible) if pair else None
        outcome = DiffOutcome(
            local.name, engine and engine.name, [*details.doubts, *notes], compatible, project_dir=target.project
        )
        if compared:
            if settings.impact:
                consumers = [read_consumer(source, stack) for source in settings.consumers]
                compared.assess(consumers, target.project)
            outcome, details = _analysed(compared, target, outcome, details)
            details = gathered_details(compared, outcome, details, for_people)
        outcome = replace(outcome, verdict=verdict_of(outcome, compared, details))
        return DiffReport(judged(outcome, compared, _obstacles(details), settings, options.strict), details)


def _obstacles(details: Details) -> list[Finding]:
    """Return why there is no answer. Outside the target path, a manifest may be compared with itself on purpose."""
    return [doubt for doubt in details.doubts if (doubt.rule, doubt.severity) != (STATE_IS_TARGET.id, "warning")]


def _with_all_doubts(compared: Compared, impact: Impact) -> Impact:
    """Add the doubts that come from comparing the nodes, to those that come from reading their SQL."""
    listed = {each.unique_id for each in impact.unchecked if each.kind != "var" and not each.consumer}
    more = {each.unique_id: each for each in (*unknown_adapter_doubts(compared), *parent_doubts(compared, impact))}
    return replace(impact, unchecked=[*impact.unchecked, *(each for key, each in more.items() if key not in listed)])


def _analysed(compared: Compared, target: Target, outcome: DiffOutcome, details: Details) -> DiffReport:
    settings, changes = target.settings, compared.changes
    impact = _with_all_doubts(compared, compared.assessment.impact) if compared.assessment else None
    planned = make_plan(
        compared,
        job_of(settings),
        bare_invocation(target.project, compared.pair.engine),
        impact,
        skip_unaffected=settings.skip_unaffected,
        is_trusted=not _obstacles(details),
    )
    findings = (finding for analysis in ANALYSES for finding in analysis(compared))
    outcome = replace(
        outcome,
        findings=[*outcome.findings, *findings, *planned.findings],
        selected=compared.selected(),
        changes=changes if compared.compatible else [change._replace(selected=False) for change in changes],
        breaking=breaks(compared.pair, compared.breaches),
        selection=planned.selection,
        impact=impact,
        plan=planned.plan,
    )
    return DiffReport(outcome, details._replace(selection=planned.selector_words))
