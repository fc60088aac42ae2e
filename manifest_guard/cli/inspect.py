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
            help="The model, other node or macro to show: its name, its unique id, or a pattern such as 'fct_*'.",
            show_default=False,
        ),
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Show where this column of NODE comes from, who reads it, and whether it can be dropped.",
        ),
    ] = None,
    columns: Annotated[
        bool,
        typer.Option(
            "--columns",
            help="List the columns that nothing reads, and the sources, macros and models that keep columns from being "
            "traced.",
        ),
    ] = False,
    select: Annotated[
        list[str] | None,
        typer.Option("--select", "-s", metavar="SELECTION", help="Show the nodes that this selects, in dbt's syntax."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="SELECTION", help="Leave out the nodes that this selects, in dbt's syntax."),
    ] = None,
    config: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="Count the values of this config, such as materialized or meta.owner. Repeat it to get a table with a "
            "row for each node.",
        ),
    ] = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ENGINE",
            help="Show whether this dbt version loads the manifest and its config values. Repeat it for several. "
            "Default: the version that wrote the manifest, and 2.0.",
        ),
    ] = None,
    vars: options.VarsOption = None,
    target: options.TargetOption = None,
    catalog: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A catalog.json from `dbt docs generate`, which gives the columns of sources. Default: the one in the "
            "manifest's folder, if there is one.",
        ),
    ] = None,
    project_dir: options.ProjectDirOption = None,
    config_file: options.ConfigFileOption = None,
    detail: Annotated[
        bool,
        typer.Option(
            "--detail", help="Show every list in full, and include the configs that have their default value."
        ),
    ] = False,
    show_values: Annotated[
        bool,
        typer.Option(
            "--show-values",
            help="Include SQL and config values in the HTML page. They are left out by default, because they can hold "
            "secrets.",
        ),
    ] = False,
    format: Annotated[
        InspectFormat,
        typer.Option("--format", help="Print the result as text, as JSON, or as an HTML page that opens offline."),
    ] = InspectFormat.text,
) -> None:
    """Look up a model, a column, a config or a macro in a manifest.

    A manifest from `dbt parse` is enough. With no NODE and no option, `inspect` prints a summary of the manifest.

    \b
    Show a model's config, columns, parents, children and tests:
      manifest-guard inspect stg_orders

    \b
    Find out who reads a column, and whether it can be dropped:
      manifest-guard inspect stg_orders --column amount

    \b
    Count the values that a config has across the project:
      manifest-guard inspect --config materialized

    \b
    Write a page that you can click through in a browser:
      manifest-guard inspect --format html > project.html
    """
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
