"""Declares the options of `manifest-guard compat`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report
from manifest_guard.findings import has_error

_HELP = (
    "A name and a manifest for each environment, from production down to development. A manifest is a file, a folder, "
    "or any URL that `fetch` takes."
)


def compat(
    environments: Annotated[list[str], typer.Argument(metavar="NAME=MANIFEST...", help=_HELP)],
    format: FormatOption = PlainFormat.text,
) -> None:
    """Show which environments can load each other's manifests.

    Use this while environments run different dbt versions, as during a move to dbt v2. Each environment is assumed to
    run the dbt version that wrote its manifest, and to defer to the environments listed before it. The exit code is 1
    if one cannot load a manifest that it defers to.

    \b
    Compare three environments, with production first:
      manifest-guard compat prod=prod/ staging=staging/ dev=target/
    """
    from manifest_guard.commands.compat import compare_environments
    from manifest_guard.report.compat import render_compat_json, render_compat_text

    result = compare_environments(environments)
    if format is PlainFormat.json:
        write_report(render_compat_json(result))
    else:
        write_report(render_compat_text(result))
    if has_error(result.findings):
        raise typer.Exit(1)
