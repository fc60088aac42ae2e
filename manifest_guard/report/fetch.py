"""Renders the result of `fetch`, as text and as JSON."""

from collections.abc import Iterator

from rich.text import Text

from manifest_guard.commands.fetch import FetchResult
from manifest_guard.engines.versions import writer_version
from manifest_guard.report.finding_text import finding_lines
from manifest_guard.report.json_output import document, finding_json
from manifest_guard.report.terminal import line
from manifest_guard.rules.state.place import describe_manifest


def render_fetch_text(result: FetchResult) -> Iterator[Text]:
    """Yield the findings, and a line that says what became of the file."""
    for finding in result.findings:
        yield from finding_lines(finding)
    if result.ok:
        yield line(f"Wrote {result.path} from {result.source}: {describe_manifest(result.metadata)}.")
    elif result.path.exists():
        yield line(f"{result.path} is left as it was.")
    else:
        yield line("No manifest was written.")


def render_fetch_json(result: FetchResult) -> str:
    """Return the JSON document, whose `path` is null if nothing was written."""
    written_path = str(result.path) if result.ok else None
    return document(
        source=result.source,
        path=written_path,
        dbt_version=writer_version(result.metadata),
        findings=[finding_json(finding) for finding in result.findings],
    )
