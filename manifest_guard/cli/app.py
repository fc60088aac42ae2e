"""The commands. Building one costs a millisecond or two, so a run that names its command builds only that."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from manifest_guard import __version__

# In the order of `--help`. Each is the function, or the group `app`, in the module of its name.
COMMANDS = ("check", "diff", "inspect", "fix", "repair", "compat", "flags", "fetch", "explain", "engines")


def application(arguments: Sequence[str]) -> typer.Typer:
    named = [name for name in arguments[:1] if name in COMMANDS]
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=not named,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_root)
    for name in named or COMMANDS:
        module = import_module(f"{__package__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(cls=getattr(module, "CommandClass", None))(getattr(module, name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"manifest-guard {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Check a dbt manifest.json without dbt or a warehouse.

    Exits with 0 when there is no error, 1 on an error finding, and 2 when it could not do its job.
    """
