"""Renders the result of `fix` as text."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from manifest_guard.commands.fix import FixResult
from manifest_guard.report.finding_text import finding_lines, tally
from manifest_guard.report.terminal import line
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
            yield line((f"{result.project}:", "bold"))
        for before, after in result.changes:
            yield line((f"{before.file}:{before.line}", "bold"))
            yield line((f"-{before.excerpt}".replace("\t", " "), "red"))
            yield line((f"+{after}".replace("\t", " "), "green"))
        if result.changes:
            yield line()
        for finding in result.unfixed:
            yield from finding_lines(finding)
            yield line()
        yield from map(line, _summarise(result, written=written))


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
        yield f"Left for you: {tally(result.unfixed)}."
    if result.stale or (result.changes and written):
        yield _NEXT_STEP_BY_BASIS[result.basis]
