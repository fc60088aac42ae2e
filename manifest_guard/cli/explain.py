"""Declares the argument of `manifest-guard explain`, and runs it."""

from typing import Annotated

import typer

from manifest_guard.cli.output import write_report

_TOPIC_HELP = "A rule such as config-type, or a dbt error code such as dbt1150. Default: list the rules."


def explain(
    topic: Annotated[str | None, typer.Argument(metavar="RULE|DBT_CODE", help=_TOPIC_HELP, show_default=False)] = None,
) -> None:
    """Explain a rule or a dbt error code, or list the rules."""
    from manifest_guard.report.explain import render_explain_text

    write_report(render_explain_text(topic))
