"""Declares the options of `manifest-guard inspect`, and runs it."""

from enum import Enum
from typing import Annotated

import typer

from manifest_guard.cli import options
from manifest_guard.cli.output import print_to_stderr, write_report


class InspectFormat(str, Enum):
    """The value of `--format`."""

    text = "text"
    json = "json"
    html = "html"


def inspect(
    manifest: options.ManifestArgument = None,
    node: Annotated[
        str | None,
        typer.Argument(
            metavar="NODE",
            help="A node or a macro: its name, its unique id or a glob such as 'fct_*'.",
            show_default=False,
        ),
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Say where this column of NODE comes from, who reads it, and if it can go."),
    ] = None,
    columns: Annotated[
        bool, typer.Option("--columns", help="List the unused columns, and what hides columns from the gate.")
    ] = False,
    select: Annotated[
        list[str] | None, typer.Option("--select", "-s", metavar="S", help="The nodes to show, as dbt selects them.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="S", help="The nodes to leave out.")] = None,
    config: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Count the values of a config, such as meta.owner. Repeat it for a table."),
    ] = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(metavar="E", help="An engine whose verdict to show; repeatable. Default: the writer and 2.0."),
    ] = None,
    vars: options.VarsOption = None,
    target: options.TargetOption = None,
    catalog: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A catalog.json, for sources' columns. Default: the one beside the manifest."
        ),
    ] = None,
    project_dir: options.ProjectDirOption = None,
    config_file: options.ConfigFileOption = None,
    detail: Annotated[bool, typer.Option("--detail", help="Cut no list short, and show default configs too.")] = False,
    show_values: Annotated[
        bool, typer.Option("--show-values", help="Put SQL and config values, which may hold secrets, in the HTML page.")
    ] = False,
    format: Annotated[InspectFormat, typer.Option("--format", help="Output format.")] = InspectFormat.text,
) -> None:
    """Show what a manifest holds: a node, a macro, a config, or the lineage of a column."""
    from manifest_guard.commands.inspect.answers import Page, UnreadableManifest
    from manifest_guard.commands.inspect.options import InspectOptions
    from manifest_guard.commands.inspect.run import inspect_manifest
    from manifest_guard.report.progress import count_nodes_done

    asked = InspectOptions(
        manifest=manifest,
        node=node,
        column=column,
        columns=columns,
        select=select or (),
        exclude=exclude or (),
        configs=config or (),
        engines=engine or (),
        vars=vars,
        target=target,
        catalog=catalog,
        project_dir=project_dir,
        config_file=config_file,
        as_page=format is InspectFormat.html,
        show_values=show_values,
    )
    with count_nodes_done() as show_progress:
        answer = inspect_manifest(asked, show_progress)
    if isinstance(answer, Page):
        from manifest_guard.report.inspect.html import render_inspect_html

        write_report(render_inspect_html(answer.project_map, show_values=show_values))
    elif format is InspectFormat.json:
        from manifest_guard.report.inspect.json import render_inspect_json

        write_report(render_inspect_json(answer))
    elif format is InspectFormat.html:  # Standard output is most likely a file, in which nobody would see the cause.
        print_to_stderr([f"{answer.manifest.path}: {finding.message}" for finding in answer.manifest.findings])
    else:
        from manifest_guard.report.inspect.text import render_inspect_text

        write_report(render_inspect_text(answer, detail=detail))
    if isinstance(answer, UnreadableManifest):
        raise typer.Exit(1)


COMMAND_CLASS = options.SelectingCommand  # `cli/app.py` looks for this name.
