"""Builds and prints lines for people.

Colour appears only on a terminal, and nothing is wrapped, so a pipe gets plain lines.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from rich.text import Text

from manifest_guard.report.escaping import escape_for_log, escape_for_terminal
from manifest_guard.report.progress import erase_progress

Cell = str | tuple[str, str] | Text
"""One cell of a table. A pair is text and a rich style, such as ("loads", "green")."""


def styled_line(*parts: str | tuple[str, str]) -> Text:
    """Return one line made of plain strings and (string, style) pairs. No part is read as markup or a control code."""
    escaped: list[str | tuple[str, str]] = []
    for part in parts:
        if isinstance(part, str):
            escaped.append(escape_for_terminal(part))
        else:
            text, style = part
            escaped.append((escape_for_terminal(text), style))
    return Text.assemble(*escaped)


def render_table(rows: Iterable[Sequence[Cell]], *, indent: int = 2, gap: int = 2) -> Iterator[Text]:
    """Yield a line for each row, with the columns lined up and `gap` spaces apart. All rows need as many cells."""
    text_rows = [[_as_text(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) + gap for column in zip(*text_rows, strict=True)]
    for row in text_rows:
        text = Text(" " * indent)
        for cell, width in zip(row, widths, strict=True):
            text.append(cell).append(" " * (width - cell.cell_len))
        text.rstrip()
        yield text


def _as_text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else styled_line(cell)


def print_lines(lines: Iterable[Text]) -> None:
    """Print the lines. They are in colour on a terminal or under FORCE_COLOR, unless NO_COLOR is set."""
    erase_progress()
    wants_colour = sys.stdout.isatty() or os.environ.get("FORCE_COLOR")
    if os.environ.get("NO_COLOR") or not wants_colour:
        print(to_plain_text(lines), end="")
        return
    from rich.console import Console

    Console(soft_wrap=True, highlight=False).print(Text("\n").join(map(_defuse, lines)))


def to_plain_text(lines: Iterable[Text]) -> str:
    """Return the lines as one string without styles, each with its line break."""
    return "".join(f"{_defuse(text).plain}\n" for text in lines)


def _defuse(text: Text) -> Text:
    """Return the line, or an escaped copy without styles if a CI runner would take it for a command."""
    inert = escape_for_log(text.plain)
    return text if inert == text.plain else Text(inert)
