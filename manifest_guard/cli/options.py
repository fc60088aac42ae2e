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
VarsOption = Annotated[str | None, typer.Option("--vars", metavar="YAML", help="The --vars that dbt is given, if any.")]
TargetOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="dbt's target.name. Default: read the branches of any target.")
]
ReportOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FORMAT=FILE", help="Also write a report file, such as sarif=guard.sarif; repeatable."),
]


def format_option(command: Command) -> Any:
    """Return the `--format` option of `check` or `diff`, with help that lists the command's formats."""
    names = list_formats(command)
    return typer.Option(metavar="F", help=f"{join_words(names, 'or')}.", autocompletion=lambda: names)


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
