"""`check` for people."""

from collections.abc import Iterator

from rich.text import Text

from manifest_guard.checking.results import CheckResult, ManifestResult
from manifest_guard.report.finding_text import finding_lines, tally
from manifest_guard.report.terminal import line


def check_lines(result: CheckResult) -> Iterator[Text]:
    for manifest in result.manifests:
        for finding in manifest.findings:
            yield from finding_lines(finding)
            yield line()
        yield _verdict(manifest)
    if result.findings:
        yield line(f"{tally(result.findings)}.")


def _verdict(manifest: ManifestResult) -> Text:
    verdicts = [
        line(f"{name} ", ("loads", "green") if loads else ("refuses", "red")) for name, loads in manifest.loads.items()
    ]
    return line(f"{manifest.path} (dbt {manifest.dbt_version}): ") + Text(", ").join(verdicts)
