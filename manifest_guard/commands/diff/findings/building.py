"""The findings on a plan that is not what was asked for, and on a selection that dbt reads in another way."""

from collections.abc import Iterable, Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.findings import Finding
from manifest_guard.plan.planning import PlanningResult
from manifest_guard.project.invocation import Invocation
from manifest_guard.results.sentences import as_code, say, with_plain_text
from manifest_guard.rules.flags.environment import check_env_file
from manifest_guard.rules.loading.unverified import check_borrowed_behaviour
from manifest_guard.rules.plan import PLAN_LIMITED, SELECTION_IGNORED, SELECTION_UNMATCHED
from manifest_guard.selection.methods import must_match, spell_term
from manifest_guard.selection.syntax import NOTHING, Arguments, Term
from manifest_guard.words import shorten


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
        term = shorten(written, 80)
        message = say("the selection term {} matches no enabled node", with_plain_text(as_code(term), repr(term)))
        yield SELECTION_UNMATCHED.finding(message, help)
