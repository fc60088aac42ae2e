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
        typer.Option(
            metavar="ENGINE",
            help="A dbt version that must load the manifest, such as 1.10 or 2.0. Repeat it for several. Default: the "
            "version that wrote the manifest, and 2.0.",
        ),
    ] = None,
    project_dir: ProjectDirOption = None,
    config_file: ConfigFileOption = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show the edits without changing any file.")] = False,
) -> None:
    """Correct the project lines that make dbt refuse a manifest.

    `fix` edits your YAML and config() calls where there is only one right answer, such as quoting `off`. It lists the
    problems that need your decision, and exits with 1 if one of them is an error. Afterwards, run dbt to write the
    manifest again. For a state manifest that loads in the meantime, use `repair`.

    \b
    Preview the edits, and then make them:
      manifest-guard fix --diff
      manifest-guard fix

    \b
    Correct what is wrong in production's manifest, saved in prod/:
      manifest-guard fix prod
    """
    from manifest_guard.commands.fix import fix_projects
    from manifest_guard.report.fix import render_fix_text

    results = fix_projects(manifest, engine or (), project_dir, config_file, write=not diff)
    write_report(render_fix_text(results, written=not diff))
    if any(has_error(result.unfixed) for result in results):
        raise typer.Exit(1)
