"""Renders the result of `fetch`, as text and as JSON."""

from collections.abc import Iterator

from rich.text import Text

from manifest_guard.commands.fetch import FetchResult
from manifest_guard.engines.versions import writer_version
from manifest_guard.report.finding_text import render_finding
from manifest_guard.report.json_output import finding_to_json, render_json_document
from manifest_guard.report.terminal import styled_line
from manifest_guard.rules.state.place import describe_manifest


def render_fetch_text(result: FetchResult) -> Iterator[Text]:
    """Yield the findings, and a line that says what became of the file."""
    for finding in result.findings:
        yield from render_finding(finding)
    if result.ok:
        yield styled_line(f"Wrote {result.path} from {result.source}: {describe_manifest(result.metadata)}.")
    elif result.path.exists():
        yield styled_line(f"{result.path} is left as it was.")
    else:
        yield styled_line("No manifest was written.")


def render_fetch_json(result: FetchResult) -> str:
    """Return the JSON document, whose `path` is null if nothing was written."""
    written_path = str(result.path) if result.ok else None
    return render_json_document(
        source=result.source,
        path=written_path,
        dbt_version=writer_version(result.metadata),
        findings=[finding_to_json(finding) for finding in result.findings],
    )
