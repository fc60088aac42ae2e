"""Lines for people. Colour appears only on a terminal, and nothing is wrapped, so a pipe gets plain lines."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from manifest_guard.report.escaping import escape_for_log, escape_for_terminal
from manifest_guard.report.progress import erase_progress

Cell = str | tuple[str, str] | Text  # a pair is text and style


def line(*parts: str | tuple[str, str]) -> Text:
    """One line from plain strings and (string, style) pairs. No part is read as markup or as a control code."""
    return Text.assemble(
        *(escape_for_terminal(p) if isinstance(p, str) else (escape_for_terminal(p[0]), p[1]) for p in parts)
    )


def show(lines: Iterable[Text]) -> None:
    erase_progress()
    if os.environ.get("NO_COLOR") or not (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
        print(plain(lines), end="")
        return
    from rich.console import Console

    Console(soft_wrap=True, highlight=False).print(Text("\n").join(map(_defused, lines)))


def plain(lines: Iterable[Text]) -> str:
    return "".join(f"{_defused(text).plain}\n" for text in lines)


def _defused(text: Text) -> Text:
    inert = escape_for_log(text.plain)
    return text if inert == text.plain else Text(inert)


def table(rows: Iterable[Sequence[Cell]], *, indent: int = 2, gap: int = 2) -> Iterator[Text]:
    """Rows with their columns lined up."""
    cells = [[cell if isinstance(cell, Text) else line(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) + gap for column in zip(*cells, strict=True)]
    for row in cells:
        text = Text(" " * indent)
        for cell, width in zip(row, widths, strict=True):
            text.append(cell).append(" " * (width - cell.cell_len))
        text.rstrip()
        yield text
