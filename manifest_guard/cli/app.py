"""Puts the commands together into one typer application.

To add the command NAME, write `cli/NAME.py` with a function of that name, and list it in `COMMANDS`. The function's
docstring is its `--help`. The first sentence must fit one line of the list of commands, and a paragraph that starts
with a backspace character keeps its line breaks, as examples must. A command with subcommands has a `typer.Typer`
called `app` in its module, and one that must see its raw arguments has a `COMMAND_CLASS`.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from manifest_guard import __version__

# `--help` lists them in this order.
COMMANDS = ("check", "diff", "inspect", "fix", "repair", "compat", "flags", "fetch", "explain", "engines")


def build_application(arguments: Sequence[str]) -> typer.Typer:
    """Return the application that runs these arguments.

    Building a command costs a millisecond or two, so if the arguments start with a command, only that one is built.
    """
    names_a_command = bool(arguments) and arguments[0] in COMMANDS
    commands = arguments[:1] if names_a_command else COMMANDS
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=not names_a_command,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_root)
    for name in commands:
        module = import_module(f"{__package__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            register = app.command(cls=getattr(module, "COMMAND_CLASS", None))
            register(getattr(module, name))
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
    """Check a dbt manifest.json, and find out what a change will break.

    manifest-guard needs no warehouse. Start in your dbt project, after `dbt parse`. Run `manifest-guard COMMAND --help`
    for a command's options and more examples.

    \b
    Check that your dbt version and dbt v2 can load the manifest:
      manifest-guard check

    \b
    See what your branch changes and breaks:
      manifest-guard diff --base main

    \b
    Find out whether a column can be dropped:
      manifest-guard inspect stg_orders --column amount

    The exit code is 0 if no error was found, 1 if an error was found, and 2 if the command could not run.
    """
