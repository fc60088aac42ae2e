from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from manifest_guard.cli import options
from manifest_guard.cli.output import Output
from manifest_guard.report.formats import View

_DBTS_OWN_SELECTION = "state:modified+\n"


class CommandClass(TyperCommand):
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


def diff(
    manifest: options.ManifestArgument = None,
    state: options.StateOption = None,
    engine: Annotated[
        str | None, typer.Option(metavar="E", help="The engine that compares. Default: the writer.")
    ] = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="breaking|modified", help="Exit with 1 on such a change.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    project_dir: options.ProjectDirOption = None,
    config_file: options.ConfigFileOption = None,
    detail: Annotated[bool, typer.Option("--detail", help="Show every node, field and SQL change.")] = False,
    show_values: Annotated[
        bool, typer.Option("--show-values", help="Put config values, which may hold secrets, in Markdown.")
    ] = False,
    format: Annotated[str, options.format_option("diff")] = "text",
    report: options.ReportOption = None,
) -> None:
    """Say what state:modified will select, and why."""
    output = Output("diff", format, report, fallbacks={"selector": _DBTS_OWN_SELECTION})
    with output.falling_back():
        from manifest_guard.commands.diff.run import DiffOptions, diff_report

        result = diff_report(DiffOptions(manifest, state, engine, fail_on, project_dir, strict, config_file))
        if doubts := result.details.doubts:
            output.fall_back([f"{each.severity}[{each.rule}]: {each.message}" for each in doubts])
        output.send(result, View(detail, show_values=show_values))
    raise typer.Exit(0 if result.outcome.ok else 1)
