"""`--format selector`: the result of a `diff`, as a value for dbt's `--select`."""

from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport


def render(report: DiffReport, view: View) -> str:
    """Return, on one line, a selection that also covers the changes that `state:modified` misses."""
    return " ".join(report.details.selection) + "\n"
