"""The command line: one module per command, each importing its work only when it runs."""

import sys
from typing import Annotated

import typer

from manifest_guard import __version__
from manifest_guard.cli import check
from manifest_guard.errors import GuardError
from manifest_guard.report.escaping import printable

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(check.check)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"manifest-guard {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Check a dbt manifest.json without dbt or a warehouse.

    Exits with 0 when there is no error, 1 on an error finding, and 2 when it could not do its job.
    """


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="manifest-guard")
    except (GuardError, OSError) as error:
        print(f"manifest-guard: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
