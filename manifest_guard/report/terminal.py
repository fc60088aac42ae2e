"""Lines for people. Colour appears only on a terminal, and nothing is wrapped, so a pipe gets plain lines."""

import os
import sys
from collections.abc import Iterable

from rich.text import Text

from manifest_guard.report.escaping import log_line, printable
from manifest_guard.report.progress import erase_progress


def line(*parts: str | tuple[str, str]) -> Text:
    """One line from plain strings and (string, style) pairs. No part is read as markup or as a control code."""
    return Text.assemble(*(printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in parts))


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
    inert = log_line(text.plain)
    return text if inert == text.plain else Text(inert)
