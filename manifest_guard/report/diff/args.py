"""The plan as arguments for dbt, one a line."""

from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport


def render(report: DiffReport, view: View) -> str:
    assert report.outcome.plan, "without a plan, the job's own selection is printed"
    return "".join(f"{word}\n" for word in report.outcome.plan.args)
