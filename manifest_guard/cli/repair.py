"""Declares the options of `manifest-guard repair`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.output import write_report


def repair(
    manifest: Annotated[
        str,
        typer.Argument(
            metavar="MANIFEST",
            help="The manifest to repair: a file, a folder that holds manifest.json, a .gz file, or - for standard "
            "input.",
        ),
    ],
    engine: Annotated[
        list[str],
        typer.Option(
            metavar="ENGINE", help="The dbt version that must load the copy, such as 2.0. Repeat it for several."
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write, such as repaired/manifest.json, or a folder, such as repaired/. dbt looks for the "
            "name manifest.json.",
        ),
    ],
) -> None:
    """Write a copy of a manifest that a dbt version can load.

    Use this when dbt refuses the state manifest, as with the error dbt1150, and you cannot wait for production to write
    a new one. The original is not changed. If a copy would have to drop a node or point it at another table, nothing is
    written and the exit code is 1. To correct the cause in the project, use `fix`.

    \b
    Make a state that dbt v2 loads, and defer to it:
      manifest-guard repair prod --engine 2.0 -o repaired/manifest.json
      dbt build --defer --state repaired
    """
    from manifest_guard.commands.repair.run import repair_manifest
    from manifest_guard.report.repair import render_repair_text

    result = repair_manifest(manifest, engine, output)
    write_report(render_repair_text(result))
    if result.findings:
        raise typer.Exit(1)
