"""Every format, and the way to its reporter, which is imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

if TYPE_CHECKING:
    from rich.text import Text

    from manifest_guard.results.check import CheckOutcome
    from manifest_guard.results.diff import DiffReport

Command = Literal["check", "diff"]
# The format NAME is the function `render` in `NAME.py` of each of these packages. One in `ci` serves both commands.
FORMATS = {
    "text": ("check", "diff"),
    "json": ("check", "diff"),
    "markdown": ("check", "diff"),
    "sarif": ("ci",),
    "junit": ("ci",),
    "github": ("ci",),
    "gitlab": ("ci",),
    "selector": ("diff",),
    "args": ("diff",),
    "mermaid": ("diff",),
}
FOR_PROGRAMS = ("json", "selector", "args")  # These need none of the work that makes a report readable.


class View(NamedTuple):
    detail: bool = False
    """Whether to show everything in full."""
    evidence: bool = False
    """Whether to say what each manifest is and what each verdict rests on."""
    show_values: bool = False


def formats_of(command: Command) -> list[str]:
    return [name for name, packages in FORMATS.items() if command in packages or "ci" in packages]


def render(command: Command, format: str, result: CheckOutcome | DiffReport, view: View) -> str | Iterable[Text]:
    if command in FORMATS[format]:
        report = import_module(f"{__package__}.{command}.{format}").render(result, view)
    else:
        from manifest_guard.report.ci.annotations import run_of

        run = run_of(result, lambda: str(render(command, "markdown", result, view)))
        report = import_module(f"{__package__}.ci.{format}").render(run)
    return cast("str | Iterable[Text]", report)
