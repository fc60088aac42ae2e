"""Declares the options of `manifest-guard compat`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report
from manifest_guard.findings import has_error

_HELP = "Each environment with its manifest, from upper to lower. A manifest may be any source that fetch takes."


def compat(
    environments: Annotated[list[str], typer.Argument(metavar="NAME=MANIFEST...", help=_HELP)],
    format: FormatOption = PlainFormat.text,
) -> None:
    """Show which environment can load whose manifest."""
    from manifest_guard.commands.compat import compare_environments
    from manifest_guard.report.compat import render_compat_json, render_compat_text

    result = compare_environments(environments)
    if format is PlainFormat.json:
        write_report(render_compat_json(result))
    else:
        write_report(render_compat_text(result))
    if has_error(result.findings):
        raise typer.Exit(1)
