"""Declares the options and arguments that several commands share."""

import os
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from manifest_guard.report.formats import Command, list_formats
from manifest_guard.words import join_words


class PlainFormat(str, Enum):
    """The value of `--format` in a command that has only these two formats."""

    text = "text"
    json = "json"


_OPTIONS_WITH_SEVERAL_VALUES = ("--select", "-s", "--exclude")
MANIFEST_HELP = (
    "The manifest: a file, a folder that holds manifest.json, a .gz file, or - for standard input. Default: the "
    "manifest in the project's target path."
)

FormatOption = Annotated[PlainFormat, typer.Option("--format", help="Print the result as text or as JSON.")]
ManifestArgument = Annotated[str | None, typer.Argument(metavar="MANIFEST", help=MANIFEST_HELP, show_default=False)]
ProjectDirOption = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The folder that holds dbt_project.yml. Default: the project that contains the manifest or the current "
        "directory.",
    ),
]
StateOption = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="The folder that holds the state manifest, as for dbt's --state, or any URL that `fetch` takes. Default: "
        "the state that dbt would use, such as DBT_STATE.",
    ),
]
ConfigFileOption = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The configuration file. Default: the nearest manifest-guard.toml or pyproject.toml.",
    ),
]
VarsOption = Annotated[
    str | None,
    typer.Option("--vars", metavar="YAML", help="The same --vars that you pass to dbt, such as '{region: eu}'."),
]
TargetOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The dbt target, which models see as target.name. Default: read the SQL that any target would get.",
    ),
]
ReportOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FORMAT=FILE",
        help="Also write the report to a file, such as sarif=guard.sarif. Repeat it for several files.",
    ),
]


def format_option(command: Command) -> Any:
    """Return the `--format` option of `check` or `diff`, with help that lists the command's formats."""
    names = list_formats(command)
    return typer.Option(
        metavar="FORMAT", help=f"Print the report as {join_words(names, 'or')}.", autocompletion=lambda: names
    )


class SelectingCommand(TyperCommand):
    """A typer command in which `--select a b` takes several values, as it does in dbt."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Let typer parse the arguments, once each value has an option of its own."""
        return super().parse_args(ctx, list(repeat_option_for_each_value(args)))


def repeat_option_for_each_value(words: Sequence[str]) -> Iterator[str]:
    """Yield the words, with `--select a b` turned into `--select a --select b`."""
    option = ""
    has_value = False
    for word in words:
        if word.startswith("-"):
            option = word
            has_value = False
        elif option in _OPTIONS_WITH_SEVERAL_VALUES and has_value and not _is_manifest(word):
            yield option
        else:
            has_value = True
        yield word


def _is_manifest(word: str) -> bool:
    """Return True if the word looks like the MANIFEST argument, and not like one more selector."""
    return word.endswith((".json", ".gz")) or os.path.isfile(f"{word}/manifest.json")  # noqa: PTH113
