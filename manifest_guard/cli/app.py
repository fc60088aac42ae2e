"""The commands, in the order of `--help`."""

from typing import Annotated

import typer

from manifest_guard import __version__
from manifest_guard.cli import check, compat, diff, engines, explain, fetch, fix, flags, inspect, repair

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command()(check.check)
app.command(cls=diff.DiffCommand)(diff.diff)
app.command()(inspect.inspect)
app.command()(fix.fix)
app.command()(repair.repair)
app.command()(compat.compat)
app.command()(flags.flags)
app.command()(fetch.fetch)
app.command()(explain.explain)
app.add_typer(engines.app, name="engines")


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
