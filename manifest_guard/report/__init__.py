"""Turns results into text, JSON and the formats of CI systems.

`check` and `diff` have a folder each, with a module for each of their formats, and share the formats in `ci/`.
`render_report` chooses among those. Every other command has a module or folder of its name, which `cli/` calls.
"""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, cast

from manifest_guard.report.formats import FORMATS, Command, View

if TYPE_CHECKING:
    from rich.text import Text

    from manifest_guard.results.check import CheckOutcome
    from manifest_guard.results.diff import DiffReport


def render_report(command: Command, format: str, result: CheckOutcome | DiffReport, view: View) -> str | Iterable[Text]:
    """Return the report of a `check` or a `diff`, as finished text or as styled lines. Import only that format."""
    if command in FORMATS[format]:
        report = import_module(f"{__package__}.{command}.{format}").render(result, view)
    else:
        from manifest_guard.report.ci.run import describe_run

        run = describe_run(result, render_markdown=lambda: str(render_report(command, "markdown", result, view)))
        report = import_module(f"{__package__}.ci.{format}").render(run)
    return cast("str | Iterable[Text]", report)
