from typing import Annotated

import typer

from manifest_guard.cli.output import write

_TOPIC_HELP = "A rule such as config-type, or a dbt error code such as dbt1150. Default: list the rules."


def explain(
    topic: Annotated[str | None, typer.Argument(metavar="RULE|DBT_CODE", help=_TOPIC_HELP, show_default=False)] = None,
) -> None:
    """Explain a rule or a dbt error code, or list the rules."""
    from manifest_guard.report.explain import explain_lines

    write(explain_lines(topic))
