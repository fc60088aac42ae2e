"""`--format html`: the `Document` of a `diff` as a page, with the change marked on the project's graph."""

from manifest_guard.report.diff.document import build_document
from manifest_guard.report.formats import View
from manifest_guard.report.page.assembly import assemble_page
from manifest_guard.results.diff import DiffReport


def render(report: DiffReport, view: View) -> str:
    """Return the page. Without `--show-values` it holds no SQL and no config value."""
    return assemble_page(build_document(report, show_values=view.show_values).verdict)
