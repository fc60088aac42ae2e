"""Options that several commands share."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class PlainFormat(str, Enum):
    text = "text"
    json = "json"


MANIFEST_HELP = "A file, a folder that holds manifest.json, a .gz, or - for standard input. Default: the target path."

FormatOption = Annotated[PlainFormat, typer.Option("--format", help="Output format.")]
ManifestArgument = Annotated[str | None, typer.Argument(metavar="[MANIFEST]", help=MANIFEST_HELP, show_default=False)]
ProjectDirOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The dbt project. Default: found from the manifest or the working folder."),
]
