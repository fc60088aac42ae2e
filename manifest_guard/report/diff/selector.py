"""`diff` as the arguments of dbt's `--select`."""

from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport


def render(report: DiffReport, view: View) -> str:
    return " ".join(report.details.selection) + "\n"
