"""Declares the options of `manifest-guard check`, and runs it."""

from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli import options
from manifest_guard.cli.output import Output
from manifest_guard.report.formats import View


def check(
    manifests: Annotated[
        list[str] | None, typer.Argument(metavar="MANIFEST", help=options.MANIFEST_HELP, show_default=False)
    ] = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ENGINE",
            help="A dbt version that must load the manifest, such as 1.10 or 2.0, or cosmos. Repeat it for several. "
            "`manifest-guard engines` lists them. Default: the version that wrote the manifest and 2.0, and "
            "also cosmos if the configuration has [[cosmos]] tables.",
        ),
    ] = None,
    state: options.StateOption = None,
    defer_state: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The folder that you pass to dbt as --defer-state, if you use one."),
    ] = None,
    max_state_age: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Fail if the state manifest is older than this, such as 90m, 12h or 7d."),
    ] = None,
    project_dir: options.ProjectDirOption = None,
    project_only: Annotated[
        bool,
        typer.Option(
            "--project-only",
            help="Check only the project's YAML and config() calls. This needs no manifest and no dbt, so it suits a "
            "commit hook.",
        ),
    ] = False,
    config_file: options.ConfigFileOption = None,
    strict: Annotated[
        bool | None,
        typer.Option(
            "--strict/--no-strict",
            help="Fail on warnings as well as errors. Default: only on errors.",
            show_default=False,
        ),
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The file of warnings that you have accepted. Default: manifest-guard-baseline.json in the project.",
        ),
    ] = None,
    write_baseline: Annotated[
        bool,
        typer.Option(
            "--write-baseline",
            help="Accept the current warnings and notes by writing them to the baseline file. Later runs report only "
            "new ones.",
        ),
    ] = False,
    confirm_with: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="Also have this dbt executable load the manifest, and report whether it agrees."
        ),
    ] = None,
    detail: Annotated[
        bool,
        typer.Option("--detail", help="Show every finding in full, and the evidence for each dbt version's result."),
    ] = False,
    format: Annotated[str, options.format_option("check")] = "text",
    report: options.ReportOption = None,
) -> None:
    """Check that dbt can load a manifest, and that deferral will work.

    Run this after `dbt parse`, or before you publish production's manifest. Each problem is reported once, with the
    line of the project that causes it. With --state, the state manifest is checked too. The exit code is 1 if there
    is an error.

    \b
    Check the project's manifest, and the state that CI defers to:
      manifest-guard check --state prod

    \b
    Check a file for the dbt versions that will read it:
      manifest-guard check prod/manifest.json --engine 1.10 --engine 2.0
    """
    from manifest_guard.commands.check import run
    from manifest_guard.manifest.ages import parse_age

    output = Output("check", format, report)
    max_age = parse_age(max_state_age) if max_state_age else None
    outcome = run.check(
        *(manifests or ()),
        engines=engine or (),
        state=state,
        defer_state=defer_state,
        project_dir=project_dir,
        max_state_age=max_age,
        strict=strict,
        config_file=config_file,
        baseline=baseline,
        write_baseline=write_baseline,
        confirm_with=confirm_with,
        project_only=project_only,
    )
    output.send(outcome, View(detail=detail, evidence=bool(engine)))
    if not outcome.ok:
        raise typer.Exit(1)
