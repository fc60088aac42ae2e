"""`compat` for people and for programs."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from manifest_guard.commands.compat import CompatResult, Environment
from manifest_guard.report.finding_text import finding_lines
from manifest_guard.report.json_output import document, finding_json
from manifest_guard.report.terminal import line, table
from manifest_guard.rules.state.refusals import summarise_refusals
from manifest_guard.words import shorten

_CAUSE_WIDTH = 48
_STATUS_WORDS = {
    "moved": " (done)",
    "moved-too-early": " (moved too early)",
    "blocked": " (blocked)",
    "next": " (next)",
    "waiting": "",
    "unknown": " (engine unknown)",
}


def compat_lines(result: CompatResult) -> Iterator[Text]:
    """The grid has only the pairs that matter: a lower environment reads an upper one's manifest."""
    readers, writers = result.environments[1:], result.environments[:-1]
    rows = [[line(("reader \\ manifest", "dim")), *map(_title, writers)]]
    for row, reader in enumerate(readers):
        cells = [_cell(reader, writer) if column <= row else line("-") for column, writer in enumerate(writers)]
        rows.append([_title(reader), *cells])
    yield from table(rows, gap=3)
    for finding in result.findings:
        yield line()
        yield from finding_lines(finding)
    statuses = {status for _, status in result.order}
    if statuses != {"moved"}:
        yield line()
    if not (statuses <= {"next", "waiting"} or statuses == {"moved"}):  # or it would only repeat the arguments
        steps = (f"{number}. {name}{_STATUS_WORDS[status]}" for number, (name, status) in enumerate(result.order, 1))
        yield line(("Order of moving to v2: ", "bold"), "   ".join(steps))
    if statuses != {"moved"}:
        yield line(
            "Only loading was checked. Before an environment moves to v2, run v2's own `dbt parse` on the project."
        )


def compat_json(result: CompatResult) -> str:
    environments = result.environments
    return document(
        environments=[
            {
                "name": each.name,
                "path": each.manifest.path,
                "dbt_version": each.manifest.dbt_version,
                "engine": each.engine and each.engine.name,
            }
            for each in environments
        ],
        grid={reader.name: {each.name: _cell_json(reader, each) for each in environments} for reader in environments},
        order=[{"name": name, "status": status} for name, status in result.order],
        findings=[finding_json(finding) for finding in result.findings],
    )


def _title(environment: Environment) -> Text:
    return line((environment.name, "bold"), f" ({shorten(environment.manifest.dbt_version or 'unknown', 30)})")


def _cell(reader: Environment, writer: Environment) -> Text:
    refusals = reader.refusals_of(writer)
    if refusals is None:
        return line(("not known", "yellow"))
    if refusals:
        return line(("REFUSES", "bold red"), f": {shorten(refusals[0].gist or refusals[0].message, _CAUSE_WIDTH)}")
    return line(("loads", "green") if reader.engine and reader.engine.verified else ("loads (not verified)", "yellow"))


def _cell_json(reader: Environment, writer: Environment) -> dict[str, Any]:
    refusals = reader.refusals_of(writer)
    return {
        "loads": None if refusals is None else not refusals,
        "cause": summarise_refusals(refusals) if refusals else None,
    }
