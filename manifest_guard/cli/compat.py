from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write
from manifest_guard.findings import has_error

_HELP = "Each environment with its manifest, from upper to lower. A manifest may be any source that fetch takes."


def compat(
    environments: Annotated[list[str], typer.Argument(metavar="NAME=MANIFEST...", help=_HELP)],
    format: FormatOption = PlainFormat.text,
) -> None:
    """Show which environment can load whose manifest."""
    from manifest_guard.commands.compat import compat as compare_environments
    from manifest_guard.report.compat import compat_json, compat_lines

    result = compare_environments(environments)
    write(compat_json(result) if format is PlainFormat.json else compat_lines(result))
    raise typer.Exit(1 if has_error(result.findings) else 0)
