from enum import Enum
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from manifest_guard.cli.options import ConfigFileOption, ManifestArgument, ProjectDirOption, ReportOption, StateOption
from manifest_guard.cli.output import Output

_DBTS_OWN_SELECTION = "state:modified+\n"


class DiffCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """A mistyped option must not leave dbt without a selection either."""
        typed = list(args)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            wants_selector = "--format=selector" in typed or ("--format", "selector") in pairwise(typed)
            if wants_selector and getattr(error, "exit_code", None) == 2:
                print(_DBTS_OWN_SELECTION, end="")
            raise


class DiffFormat(str, Enum):
    text = "text"
    json = "json"
    markdown = "markdown"
    sarif = "sarif"
    junit = "junit"
    github = "github"
    gitlab = "gitlab"
    selector = "selector"
    mermaid = "mermaid"


class FailOn(str, Enum):
    breaking = "breaking"
    modified = "modified"


def diff(
    manifest: ManifestArgument = None,
    state: StateOption = None,
    engine: Annotated[
        str | None, typer.Option(metavar="E", help="The engine that compares. Default: the writer.")
    ] = None,
    fail_on: Annotated[
        FailOn | None, typer.Option(help="Exit with 1 on a breaking change, or on anything modified.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    project_dir: ProjectDirOption = None,
    config_file: ConfigFileOption = None,
    detail: Annotated[bool, typer.Option("--detail", help="Show every node, field and SQL change.")] = False,
    show_values: Annotated[
        bool, typer.Option("--show-values", help="Put config values, which may hold secrets, in Markdown.")
    ] = False,
    format: Annotated[
        DiffFormat,
        typer.Option(metavar="F", help="text, json, markdown, sarif, junit, github, gitlab, selector or mermaid."),
    ] = DiffFormat.text,
    report: ReportOption = None,
) -> None:
    """Say what state:modified will select, and why."""
    output = Output(format, report, fallbacks={"selector": _DBTS_OWN_SELECTION})
    with output.falling_back():
        from manifest_guard.commands.diff import gate
        from manifest_guard.report.formats import render_diff

        outcome = gate.diff(
            manifest,
            state=state,
            engine=engine,
            fail_on=fail_on.value if fail_on else None,
            project_dir=project_dir,
            strict=strict,
            config_file=config_file,
        )
        if doubts := outcome._details.doubts:
            output.fall_back([f"{each.severity}[{each.rule}]: {each.message}" for each in doubts])
        output.send(lambda format: render_diff(outcome, format, detail=detail, show_values=show_values))
    raise typer.Exit(0 if outcome.ok else 1)
