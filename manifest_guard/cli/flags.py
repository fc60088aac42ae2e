"""Declares the options of `manifest-guard flags`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report
from manifest_guard.errors import GuardError
from manifest_guard.findings import has_error


def flags(
    engine: Annotated[
        list[str],
        typer.Option(metavar="ENGINE", help="The dbt version that will run the command, such as 1.10 or 2.0."),
    ],
    dbt_arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- DBT_ARGS...]",
            help="The dbt command without the word dbt, after two dashes. Default: build.",
            show_default=False,
        ),
    ] = None,
    format: FormatOption = PlainFormat.text,
) -> None:
    """Show the state and deferral settings of a dbt command.

    Use this when dbt did not defer, or used the wrong state. `flags` reads the command's arguments, your environment
    variables, .env and the project as that dbt version would, and shows where each setting comes from. It also
    reports options that dbt would refuse, and settings that dbt would silently ignore.

    Run it in the same directory and environment as dbt. It does not run dbt.

    \b
    See what `dbt build --defer --state prod` gets on dbt v2:
      manifest-guard flags --engine 2.0 -- build --defer --state prod
    """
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
