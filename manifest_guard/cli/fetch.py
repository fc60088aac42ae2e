"""Declares the options of `manifest-guard fetch`, and runs it."""

from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report
from manifest_guard.remote import DEFAULT_TIMEOUT_SECONDS

_SOURCE_HELP = (
    "Where the manifest is: dbt://job/ID, dbt://run/ID, dbt://environment/ID, or an https://, s3://, gs:// or az:// "
    "URL."
)


def fetch(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help=_SOURCE_HELP)],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="The folder to save manifest.json in. Pass the same folder to dbt as --state.",
        ),
    ],
    timeout: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0.1, max=3600, help="Give up on a request if the server sends nothing for this long."
        ),
    ] = DEFAULT_TIMEOUT_SECONDS,
    format: FormatOption = PlainFormat.text,
) -> None:
    """Download the state manifest to defer to.

    If no whole manifest arrives, `fetch` says why, exits with 1, and leaves any earlier file as it was.

    A dbt:// source is on the dbt platform (dbt Cloud), and needs DBT_CLOUD_ACCOUNT_HOST, DBT_CLOUD_ACCOUNT_ID and
    DBT_CLOUD_TOKEN in the environment. An object store needs manifest-guard's extra s3, gcs or azure, and uses that
    store's usual credentials.

    \b
    Get the manifest of a job's newest successful run:
      manifest-guard fetch dbt://job/1234 -o prod

    \b
    Get a manifest from S3:
      manifest-guard fetch s3://artifacts/prod/manifest.json -o prod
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
