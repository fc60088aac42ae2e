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
        typer.Option(metavar="E", help="An engine that reads the manifest; repeatable. Default: the writer and 2.0."),
    ] = None,
    state: options.StateOption = None,
    defer_state: Annotated[str | None, typer.Option(metavar="DIR", help="The state to defer to, if another.")] = None,
    max_state_age: Annotated[
        str | None, typer.Option(metavar="AGE", help="Report a state older than this, such as 90m, 12h or 7d.")
    ] = None,
    project_dir: options.ProjectDirOption = None,
    project_only: Annotated[
        bool, typer.Option("--project-only", help="Check only the project's files. Needs no manifest and no dbt.")
    ] = False,
    config_file: options.ConfigFileOption = None,
    strict: Annotated[
        bool | None, typer.Option("--strict/--no-strict", help="Fail on warnings too.", show_default=False)
    ] = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Accepted warnings. Default: manifest-guard-baseline.json in the project."),
    ] = None,
    write_baseline: Annotated[
        bool, typer.Option("--write-baseline", help="Accept today's warnings and notes into the baseline.")
    ] = False,
    confirm_with: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Ask that real dbt to load the manifest, and report if it disagrees."),
    ] = None,
    detail: Annotated[bool, typer.Option("--detail", help="Show every finding in full, and the evidence.")] = False,
    format: Annotated[str, options.format_option("check")] = "text",
    report: options.ReportOption = None,
) -> None:
    """Say whether each engine loads the manifest and will defer."""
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
