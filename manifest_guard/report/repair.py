"""Renders the result of `repair` as text."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from manifest_guard.commands.repair.entries import Remark
from manifest_guard.commands.repair.ledger import ReplacementKind
from manifest_guard.commands.repair.run import RepairResult
from manifest_guard.report.finding_text import render_finding
from manifest_guard.report.terminal import Cell, render_table, styled_line
from manifest_guard.words import as_json, count_noun, join_words, shorten


def render_repair_text(result: RepairResult) -> Iterator[Text]:
    """Yield a table of the changes and how to use the copy, or else the findings that say why there is no copy."""
    if result.findings:
        for index, finding in enumerate(result.findings):
            if index > 0:
                yield styled_line()
            yield from render_finding(finding)
        return

    if result.changes:
        count_width = len(f"{result.changes[0].count:,}")  # The most frequent kind is first.
        yield from render_table(_render_row(kind, count_width) for kind in result.changes)
    engines = [engine.label for engine in result.engines]
    verb = "loads" if len(engines) == 1 else "load"
    remark = "No node or relation changed." if result.changes else "It needed no repair."
    yield styled_line(f"Wrote {result.output}; {join_words(engines)} {verb} it. {remark}")
    yield from map(styled_line, _describe_effect_on_selection(result.changes))

    if result.output.name == "manifest.json":
        yield styled_line(f"Run dbt with --state {shlex.quote(str(result.output.parent))}.")
    else:
        yield styled_line("Move it into a folder as manifest.json, then give that folder to dbt as --state.")


def _render_row(kind: ReplacementKind, count_width: int) -> list[Cell]:
    """Return the cells for one kind of change: how many there are, where, and from what to what."""
    example = f"{_describe_value(kind.example.old)} -> {_describe_value(kind.example.new)}"
    if kind.is_varied:
        example = f"such as {example}"
    place = shorten(kind.place or "the file")
    return [(f"{kind.count:>{count_width},}", "bold"), f"{place} ", example]


def _describe_value(value: Any) -> str:
    if isinstance(value, Remark):
        return str(value.value)
    return as_json(value, limit=40)


def _describe_effect_on_selection(kinds: Sequence[ReplacementKind]) -> Iterator[str]:
    """Yield a sentence for each kind of change that may make `state:modified` select more, or say that none does."""
    selectable_kinds = [kind for kind in kinds if kind.selectable]
    if kinds and not selectable_kinds:
        yield "These repairs add nothing to what state:modified selects."
    for kind in selectable_kinds:
        more_nodes = count_noun(kind.selectable, "more node")
        if _is_added_section(kind):
            yield f"state:modified will find no {kind.place} in this state, so it may select all that the project has."
        elif kind.example.new is Remark.ABSENT:
            yield f"state:modified may select {more_nodes}: {kind.place} is gone from the copy."
        else:
            yield f"state:modified may select {more_nodes}: {kind.place} may not be as the project spells it."


def _is_added_section(kind: ReplacementKind) -> bool:
    """Return True if the change looks like an empty section that was added because the file had none."""
    adds_empty_object = kind.example.old is Remark.ABSENT and kind.example.new == {}
    return adds_empty_object and kind.count == 1 and "." not in kind.place
