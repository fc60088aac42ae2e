"""Declares the options of `manifest-guard engines` and of its subcommand `learn`, and runs them."""

from pathlib import Path
from typing import Annotated

import typer

from manifest_guard.cli.options import FormatOption, PlainFormat
from manifest_guard.cli.output import write_report

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def engines(context: typer.Context, format: FormatOption = PlainFormat.text) -> None:
    """List the dbt versions that --engine takes, or add your own.

    An engine is a program that reads a manifest: a dbt version, or Astronomer Cosmos. The list says whether
    manifest-guard's knowledge of each comes from running it or from reading its source.

    \b
    List the engines:
      manifest-guard engines

    \b
    Add a dbt version that is not listed:
      manifest-guard engines learn --dbt ./dbt --name 2.0.9 -o dbt-2.0.9.json
    """
    if context.invoked_subcommand:
        return
    from manifest_guard.report.engines import render_engines_json, render_engines_text

    if format is PlainFormat.json:
        write_report(render_engines_json())
    else:
        write_report(render_engines_text())


@app.command()
def learn(
    dbt: Annotated[Path, typer.Option("--dbt", metavar="PATH", help="The dbt executable to learn from, v1 or v2.")],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="The name to give this dbt version, such as 2.0.9.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The schema file to write.")],
    fail_on_difference: Annotated[
        bool,
        typer.Option(
            "--fail-on-difference",
            help="Exit with 1 if this dbt accepts or refuses anything that the nearest known version does not.",
        ),
    ] = False,
) -> None:
    """Find out which manifests your own dbt can load.

    Use this for a dbt version that `manifest-guard engines` does not list. The command gives your dbt many trial
    manifests in a temporary project, and writes what it accepts to a schema file. It needs no warehouse or network. It
    takes under a minute for dbt v1, and about ten minutes for dbt v2.

    At the end, the schema is tested against your dbt. If they disagree, the schema is marked as not verified and the
    exit code is 1.

    \b
    Learn a version, and then check a manifest for it:
      manifest-guard engines learn --dbt ./dbt --name 2.0.9 -o dbt-2.0.9.json
      manifest-guard check --engine dbt-2.0.9.json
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
