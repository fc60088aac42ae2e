"""`repair` for people."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from manifest_guard.commands.repair.entries import Remark
from manifest_guard.commands.repair.rewriting import ReplacementKind
from manifest_guard.commands.repair.run import RepairResult
from manifest_guard.report.finding_text import finding_lines
from manifest_guard.report.terminal import Cell, line, table
from manifest_guard.words import as_json, count_noun, join_words, shorten


def repair_lines(result: RepairResult) -> Iterator[Text]:
    if result.findings:
        for number, finding in enumerate(result.findings):
            if number:
                yield line()
            yield from finding_lines(finding)
        return
    yield from table(_row(kind, len(f"{result.changes[0].count:,}")) for kind in result.changes)
    names = [engine.label for engine in result.engines]
    loads = f"{join_words(names)} {'loads' if len(names) == 1 else 'load'} it"
    state = "No node or relation changed." if result.changes else "It needed no repair."
    yield line(f"Wrote {result.output}; {loads}. {state}")
    yield from map(line, _selection(result.changes))
    folder = shlex.quote(str(result.output.parent))
    first = "Run" if result.output.name == "manifest.json" else "Rename it to manifest.json, then run"
    yield line(f"{first} dbt with --state {folder}.")


def _row(kind: ReplacementKind, count_width: int) -> list[Cell]:
    example = f"{_shown(kind.example.old)} -> {_shown(kind.example.new)}"
    place = shorten(kind.place or "the file")
    return [(f"{kind.count:>{count_width},}", "bold"), f"{place} ", f"such as {example}" if kind.varied else example]


def _shown(value: Any) -> str:
    return str(value.value) if isinstance(value, Remark) else as_json(value, 40)


def _selection(kinds: Sequence[ReplacementKind]) -> Iterator[str]:
    seen = [kind for kind in kinds if kind.selectable]
    if kinds and not seen:
        yield "These repairs add nothing to what state:modified selects."
    for kind in seen:
        if kind.example.old is Remark.ABSENT and kind.example.new == {} and kind.count == 1 and "." not in kind.place:
            yield f"state:modified will find no {kind.place} in this state, so it may select all that the project has."
        else:
            why = (
                "is gone from the copy" if kind.example.new is Remark.ABSENT else "may not be as the project spells it"
            )
            yield f"state:modified may select {count_noun(kind.selectable, 'more node')}: {kind.place} {why}."
