"""Renders the result of `fix` as text."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from manifest_guard.commands.fix import FixResult
from manifest_guard.report.finding_text import count_by_severity, render_finding
from manifest_guard.report.terminal import styled_line
from manifest_guard.words import count_noun

_NEXT_STEP_BY_BASIS = {
    "project": "Commit this. Any manifest written before it keeps the fault.",
    "target": "Run `dbt parse`, then `manifest-guard check`.",
    "artifact": "Deploy the project, and let the job that wrote this manifest run again: in production, its next run. "
    "Until then, `manifest-guard repair` can write a copy that loads.",
}


def render_fix_text(results: Sequence[FixResult], *, written: bool) -> Iterator[Text]:
    """Yield each project's changed lines, the findings that are left, and a summary. `--diff` unsets `written`."""
    for result in results:
        if len(results) > 1:
            yield styled_line((f"{result.project}:", "bold"))
        for before, after in result.changes:
            yield styled_line((f"{before.file}:{before.line}", "bold"))
            yield styled_line((f"-{before.excerpt}".replace("\t", " "), "red"))
            yield styled_line((f"+{after}".replace("\t", " "), "green"))
        if result.changes:
            yield styled_line()
        for finding in result.unfixed:
            yield from render_finding(finding)
            yield styled_line()
        yield from map(styled_line, _summarise(result, written=written))


def _summarise(result: FixResult, *, written: bool) -> Iterator[str]:
    """Yield the closing sentences: what was changed, what is left, and what to do next."""
    for difference in result.stale:
        yield f"The manifest is stale: {difference}."

    files = {change.before.file for change in result.changes}
    extent = f"{count_noun(len(result.changes), 'line')} in {count_noun(len(files), 'file')}"
    if result.changes and written:
        yield f"Corrected {extent}."
    elif result.changes:
        yield f"Would correct {extent}. Nothing was written."
    elif result.unfixed or result.stale:
        yield "Changed nothing."
    else:
        yield "Nothing to fix."

    if result.unfixed:
        yield f"Left for you: {count_by_severity(result.unfixed)}."
    if result.stale or (result.changes and written):
        yield _NEXT_STEP_BY_BASIS[result.basis]
