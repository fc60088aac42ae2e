"""Declares the options of `manifest-guard fetch`, and runs it."""

from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report
from manifest_guard.remote import DEFAULT_TIMEOUT_SECONDS

_SOURCE_HELP = "dbt://job/ID, dbt://run/ID, dbt://environment/ID, or an https://, s3://, gs:// or az:// URL."


def fetch(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to put manifest.json in.")],
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.1, max=3600, help="How long a host may stay silent.")
    ] = DEFAULT_TIMEOUT_SECONDS,
    format: FormatOption = PlainFormat.text,
) -> None:
    """Download the manifest to defer to, or say why there is none.

    The dbt platform needs DBT_CLOUD_ACCOUNT_HOST, DBT_CLOUD_ACCOUNT_ID and DBT_CLOUD_TOKEN in the environment.
    """
    from manifest_guard.commands.fetch import fetch_manifest
    from manifest_guard.report.fetch import render_fetch_json, render_fetch_text

    result = fetch_manifest(source, output, timeout)
    if format is PlainFormat.json:
        write_report(render_fetch_json(result))
    else:
        write_report(render_fetch_text(result))
    if not result.ok:
        raise typer.Exit(1)
