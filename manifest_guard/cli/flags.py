"""Declares the options of `manifest-guard flags`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report
from manifest_guard.errors import GuardError
from manifest_guard.findings import has_error


def flags(
    engine: Annotated[list[str], typer.Option(metavar="E", help="The engine that will run the command.")],
    dbt_arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- DBT_ARGS...]", help="What follows `dbt`. Default: build.", show_default=False),
    ] = None,
    format: FormatOption = PlainFormat.text,
) -> None:
    """Show which state and deferral flags a dbt command gets, and why."""
    from manifest_guard.commands.flags import resolve_flags
    from manifest_guard.report.flags import render_flags_json, render_flags_text

    if len(set(engine)) > 1:
        raise GuardError("flags takes one --engine, since each reads a command in its own way. Run it once for each.")
    result = resolve_flags(engine[0], dbt_arguments or ())
    if format is PlainFormat.json:
        write_report(render_flags_json(result))
    else:
        write_report(render_flags_text(result))
    if has_error(result.findings):
        raise typer.Exit(1)
