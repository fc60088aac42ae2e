"""`--format args`: the plan of a `diff`, as arguments for dbt."""

from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport


def render(report: DiffReport, view: View) -> str:
    """Return the arguments that select what the plan builds, one a line."""
    assert report.outcome.plan, "without a plan, the job's own selection is printed"
    return "".join(f"{argument}\n" for argument in report.outcome.plan.args)
