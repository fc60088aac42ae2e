"""`fix` for people."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from manifest_guard.commands.fix import FixResult
from manifest_guard.report.finding_text import finding_lines, tally
from manifest_guard.report.terminal import line
from manifest_guard.words import count_noun

_NEXT = {
    "project": "Commit this. Any manifest written before it keeps the fault.",
    "target": "Run `dbt parse`, then `manifest-guard check`.",
    "artifact": "Deploy the project, and let the job that wrote this manifest run again: in production, its next run. "
    "Until then, `manifest-guard repair` can write a copy that loads.",
}


def fix_lines(results: Sequence[FixResult], *, written: bool) -> Iterator[Text]:
    for result in results:
        if len(results) > 1:
            yield line((f"{result.project}:", "bold"))
        for before, after in result.changes:
            yield line((f"{before.file}:{before.line}", "bold"))
            yield line((f"-{before.excerpt}".replace("\t", " "), "red"))
            yield line((f"+{after}".replace("\t", " "), "green"))
        if result.changes:
            yield line()
        for finding in result.left:
            yield from finding_lines(finding)
            yield line()
        yield from map(line, _summary(result, written))


def _summary(result: FixResult, written: bool) -> Iterator[str]:
    files = {change.before.file for change in result.changes}
    extent = f"{count_noun(len(result.changes), 'line')} in {count_noun(len(files), 'file')}"
    for difference in result.stale:
        yield f"The manifest is stale: {difference}."
    if not result.changes:
        yield "Changed nothing." if result.left or result.stale else "Nothing to fix."
    else:
        yield f"Corrected {extent}." if written else f"Would correct {extent}. Nothing was written."
    if result.left:
        yield f"Left for you: {tally(result.left)}."
    if result.stale or (result.changes and written):
        yield _NEXT[result.basis]
