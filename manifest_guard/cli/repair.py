"""Declares the options of `manifest-guard repair`, and runs it."""

from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli.output import write_report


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
    from manifest_guard.commands.repair.run import repair_manifest
    from manifest_guard.report.repair import render_repair_text

    result = repair_manifest(manifest, engine, output)
    write_report(render_repair_text(result))
    if result.findings:
        raise typer.Exit(1)
