"""Declares the options of `manifest-guard engines` and of its subcommand `learn`, and runs them."""

from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def engines(context: typer.Context, format: FormatOption = PlainFormat.text) -> None:
    """List the engines and the evidence for each, or learn a new one."""
    if context.invoked_subcommand:
        return
    from manifest_guard.report.engines import render_engines_json, render_engines_text

    if format is PlainFormat.json:
        write_report(render_engines_json())
    else:
        write_report(render_engines_text())


@app.command()
def learn(
    dbt: Annotated[Path, typer.Option("--dbt", metavar="PATH", help="The dbt executable, v1 or v2.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="What to call the engine, such as 2.0.9.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The schema to write.")],
    fail_on_difference: Annotated[
        bool, typer.Option("--fail-on-difference", help="Exit with 1 if it differs from the nearest known engine.")
    ] = False,
) -> None:
    """Find out what a real dbt loads, and write a schema that --engine FILE takes.

    It works in a scratch project, with no warehouse or network: under a minute for v1, several minutes for v2.
    It ends by checking the schema against that dbt. If they disagree, the schema is marked and the exit code is 1.
    """
    from manifest_guard.engines.learning.learn import learn_engine as learn_schema
    from manifest_guard.files import atomic_write
    from manifest_guard.report.engines import render_learn_text
    from manifest_guard.report.progress import count_questions

    # The file is opened first, so that a path that cannot be written costs no minutes.
    with atomic_write(output) as file, count_questions() as on_answers:
        learned = learn_schema(dbt, name, on_answers)
        file.write(learned.text.encode())
    write_report(render_learn_text(learned, output))
    if not learned.verified or (fail_on_difference and learned.differences):
        raise typer.Exit(1)
