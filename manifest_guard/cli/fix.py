"""Declares the options of `manifest-guard fix`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.options import ConfigFileOption, ManifestArgument, ProjectDirOption
from manifest_guard.cli.output import write_report
from manifest_guard.findings import has_error


def fix(
    manifest: ManifestArgument = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(metavar="E", help="An engine that must load the manifest; repeatable. Default: as for `check`."),
    ] = None,
    project_dir: ProjectDirOption = None,
    config_file: ConfigFileOption = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show the changes and write nothing.")] = False,
) -> None:
    """Correct the project's lines that an engine would refuse."""
    from manifest_guard.commands.fix import fix_projects
    from manifest_guard.report.fix import render_fix_text

    results = fix_projects(manifest, engine or (), project_dir, config_file, write=not diff)
    write_report(render_fix_text(results, written=not diff))
    if any(has_error(result.unfixed) for result in results):
        raise typer.Exit(1)
