"""The findings on what to run: incremental models that need more than a normal run, and limits of the plan."""

from collections.abc import Iterable, Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.findings import Finding, SuggestedCommand
from manifest_guard.impact.incremental_concerns import IncrementalConcern, ModelsByConcern
from manifest_guard.plan.planning import PlanningResult
from manifest_guard.project.invocation import Invocation
from manifest_guard.rules.changes import FULL_REFRESH_NEEDED, INCREMENTAL_BRANCH
from manifest_guard.rules.flags.environment import check_env_file
from manifest_guard.rules.loading.unverified import check_borrowed_behaviour
from manifest_guard.rules.plan import PLAN_LIMITED, SELECTION_IGNORED, SELECTION_UNMATCHED
from manifest_guard.selection.exact import build_exact_arguments
from manifest_guard.selection.methods import must_match, spell_term
from manifest_guard.selection.syntax import NOTHING, Arguments, Term
from manifest_guard.words import join_some, short_name, shorten

_RULE_OF_CONCERN = {"build twice": INCREMENTAL_BRANCH, "full refresh": FULL_REFRESH_NEEDED}


def report_incremental_concerns(comparison: Comparison, concerns: ModelsByConcern) -> Iterator[Finding]:
    """Yield a finding for each concern about incremental models, with the command or the advice that settles it."""
    for concern, unique_ids in concerns.items():
        lines = [squeeze_spaces(concern.detail), concern.advice]
        command = None
        if not concern.advice:
            chosen = build_exact_arguments(comparison.graph, unique_ids, "run")
            if unnamed := [short_name(key) for key in unique_ids if key not in chosen.selected]:
                lines.append(
                    f"No selector names {squeeze_spaces(join_some(unnamed))} without naming another model too."
                )
            if chosen.selected:
                command = _suggest_command(concern, chosen.arguments.quoted())
        yield _RULE_OF_CONCERN[concern.kind].finding(
            concern.message,
            "\n".join(line for line in lines if line),
            severity=concern.severity,
            occurrences=comparison.pair.local.occurrences(unique_ids),
            command=command,
        )


def _suggest_command(concern: IncrementalConcern, arguments: str) -> SuggestedCommand:
    if concern.kind == "build twice":
        return SuggestedCommand("Build it a second time in CI", f"dbt run {arguments}")
    refresh = f"dbt run --full-refresh {arguments}"
    if concern.is_refresh_disabled:
        lead_in = "full_refresh: false makes dbt ignore --full-refresh. Remove it for one run of"
        return SuggestedCommand(lead_in, refresh, needs_preparation=True)
    return SuggestedCommand("To rebuild it in production", refresh)


def report_plan_limits(
    comparison: Comparison, planned: PlanningResult, job: Arguments, invocation: Invocation
) -> Iterator[Finding]:
    """Yield a finding wherever dbt may not select what the job means it to, or the plan is not what was asked for."""
    if not comparison.compatible:
        return
    engine = comparison.pair.engine
    yield from _report_unmatched_terms(planned.unmatched_terms)
    yield from check_env_file(invocation)
    if engine.learned:  # The comparison itself warns of any other engine that is not known.
        yield from check_borrowed_behaviour(engine, "nodes are compared and selected")
    if job.selector and (job.select or job.exclude) and engine.family == "v1":
        message = f"with --selector, dbt {engine.name} ignores --select and --exclude"
        yield SELECTION_IGNORED.finding(message, "Move them into the selector's definition.")
    for limit in planned.limits:
        if limit.unnamed:
            occurrences = comparison.pair.local.occurrences(limit.unnamed)
            yield PLAN_LIMITED.finding(limit.message, severity="warning", occurrences=occurrences)
        else:
            yield PLAN_LIMITED.finding(limit.message)


def _report_unmatched_terms(unmatched: Iterable[Term]) -> Iterator[Finding]:
    """Warn once of each term that names what the project lacks."""
    for written in dict.fromkeys(spell_term(term) for term in unmatched if must_match(term)):
        if written == NOTHING:
            continue
        help = "Correct it or remove it."
        if written.strip("'\"") != written:
            help = "The quotes are part of the term, since no shell removed them. Leave them out."
        message = f"the selection term {shorten(written, 80)!r} matches no enabled node"
        yield SELECTION_UNMATCHED.finding(message, help)
