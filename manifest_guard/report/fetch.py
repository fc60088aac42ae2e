"""`fetch` for people and for programs."""

from collections.abc import Iterator

from rich.text import Text

from manifest_guard.commands.fetch import FetchResult
from manifest_guard.engines.versions import writer_version
from manifest_guard.report.finding_text import finding_lines
from manifest_guard.report.json_output import document, finding_json
from manifest_guard.report.terminal import line
from manifest_guard.rules.state.place import describe_manifest


def fetch_lines(result: FetchResult) -> Iterator[Text]:
    for finding in result.findings:
        yield from finding_lines(finding)
    if result.ok:
        yield line(f"Wrote {result.path} from {result.source}: {describe_manifest(result.metadata)}.")
    else:
        yield line(f"{result.path} is left as it was." if result.path.exists() else "No manifest was written.")


def fetch_json(result: FetchResult) -> str:
    return document(
        source=result.source,
        path=str(result.path) if result.ok else None,
        dbt_version=writer_version(result.metadata),
        findings=[finding_json(finding) for finding in result.findings],
    )
