"""Lines for people. Colour appears only on a terminal, and nothing is wrapped, so a pipe gets plain lines."""

import re
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from manifest_guard.report.escaping import printable

# A CI runner reads these in a log as commands.
_CI_COMMAND = re.compile(r"^(\s*:)(:)|(#)(#(?:vso)?\[)")


def line(*parts: str | tuple[str, str]) -> Text:
    """One line from plain strings and (string, style) pairs. No part is read as markup or as a control code."""
    return Text.assemble(*(printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in parts))


def show(lines: Iterable[Text]) -> None:
    console = Console(soft_wrap=True, highlight=False)
    console.print(Text("\n").join(map(_defused, lines)))


def plain(lines: Iterable[Text]) -> str:
    return "".join(f"{_defused(text).plain}\n" for text in lines)


def _defused(text: Text) -> Text:
    if not _CI_COMMAND.search(text.plain):
        return text
    return Text(_CI_COMMAND.sub(lambda match: "\\".join(filter(None, match.groups())), text.plain))
