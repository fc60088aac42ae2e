"""Declares the options of `manifest-guard inspect`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, ManifestArgument, PlainFormat, ProjectDirOption
from manifest_guard.cli.output import write_report


def inspect(
    manifest: ManifestArgument = None,
    node: Annotated[
        str | None,
        typer.Argument(metavar="NODE", help="A name, a unique id or a glob such as 'fct_*'.", show_default=False),
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="KEY", help="Count each distinct value of a config, such as meta.owner.")
    ] = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(metavar="E", help="An engine whose verdict to show; repeatable. Default: the writer and 2.0."),
    ] = None,
    project_dir: ProjectDirOption = None,
    detail: Annotated[bool, typer.Option("--detail", help="Show a node's default configs too.")] = False,
    format: FormatOption = PlainFormat.text,
) -> None:
    """Show what a manifest holds, one node, or what a config became."""
    from manifest_guard.commands.inspect.run import UnreadableManifest, inspect_manifest

    answer = inspect_manifest(manifest, node, config=config, engines=engine or (), project_dir=project_dir)
    if format is PlainFormat.json:
        from manifest_guard.report.inspect.json import render_inspect_json

        write_report(render_inspect_json(answer))
    else:
        from manifest_guard.report.inspect.text import render_inspect_text

        write_report(render_inspect_text(answer, detail=detail))
    if isinstance(answer, UnreadableManifest):
        raise typer.Exit(1)
