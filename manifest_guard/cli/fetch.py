from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write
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
    from manifest_guard.commands.fetch import fetch as download
    from manifest_guard.report.fetch import fetch_json, fetch_lines

    result = download(source, output, timeout)
    write(fetch_json(result) if format is PlainFormat.json else fetch_lines(result))
    raise typer.Exit(0 if result.ok else 1)
