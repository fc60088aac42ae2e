"""Declares the options and arguments that several commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from manifest_guard.report.formats import Command, list_formats
from manifest_guard.words import join_words


class PlainFormat(str, Enum):
    """The value of `--format` in a command that has only these two formats."""

    text = "text"
    json = "json"


MANIFEST_HELP = "A file, a folder that holds manifest.json, a .gz, or - for standard input. Default: the target path."

FormatOption = Annotated[PlainFormat, typer.Option("--format", help="Output format.")]
ManifestArgument = Annotated[str | None, typer.Argument(metavar="MANIFEST", help=MANIFEST_HELP, show_default=False)]
ProjectDirOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The dbt project. Default: found from the manifest or the working folder."),
]
StateOption = Annotated[
    str | None, typer.Option(metavar="DIR", help="The state: a folder, or any source that `fetch` takes.")
]
ConfigFileOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The configuration. Default: the nearest manifest-guard.toml or pyproject.toml."),
]
ReportOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FORMAT=FILE", help="Also write a report file, such as sarif=guard.sarif; repeatable."),
]


def format_option(command: Command) -> Any:
    """Return the `--format` option of `check` or `diff`, with help that lists the command's formats."""
    names = list_formats(command)
    return typer.Option(metavar="F", help=f"{join_words(names, 'or')}.", autocompletion=lambda: names)
