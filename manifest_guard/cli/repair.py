from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli.output import write


def repair(
    manifest: Annotated[
        str,
        typer.Argument(
            metavar="MANIFEST", help="A file, a folder that holds manifest.json, a .gz, or - for standard input."
        ),
    ],
    engine: Annotated[list[str], typer.Option(metavar="E", help="The engine that must load the copy; repeatable.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write it, such as repaired/manifest.json.")
    ],
) -> None:
    """Write a copy of a manifest that the engine loads."""
    from manifest_guard.commands.repair import run as repairing
    from manifest_guard.report.repair import repair_lines

    result = repairing.repair(manifest, engine, output)
    write(repair_lines(result))
    raise typer.Exit(1 if result.findings else 0)
