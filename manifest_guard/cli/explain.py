"""Declares the argument of `manifest-guard explain`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.output import write_report

_TOPIC_HELP = "A rule such as config-type, or a dbt error code such as dbt1150. Leave it out to list every rule."


def explain(
    topic: Annotated[str | None, typer.Argument(metavar="RULE|DBT_CODE", help=_TOPIC_HELP, show_default=False)] = None,
) -> None:
    """Explain a rule or a dbt error code.

    Each finding in a report starts with its rule in brackets, as in error[config-type]. This command needs no manifest
    or project.

    \b
    Find out what a finding means and what to do about it:
      manifest-guard explain config-type

    \b
    List the causes of an error that dbt v2 gave:
      manifest-guard explain dbt1150
    """
    from manifest_guard.report.explain import render_explain_text

    write_report(render_explain_text(topic))
