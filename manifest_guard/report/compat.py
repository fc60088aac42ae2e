"""Renders the result of `compat`, as a grid for people and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from manifest_guard.commands.compat import CompatResult, Environment
from manifest_guard.report.finding_text import render_finding
from manifest_guard.report.json_output import finding_to_json, render_json_document
from manifest_guard.report.terminal import render_table, styled_line
from manifest_guard.rules.state.refusals import summarise_refusals
from manifest_guard.words import shorten

_CAUSE_WIDTH = 48
_VERSION_WIDTH = 30
_STATUS_WORDS = {
    "moved": " (done)",
    "moved-too-early": " (moved too early)",
    "blocked": " (blocked)",
    "next": " (next)",
    "waiting": "",
    "unknown": " (engine unknown)",
}


def render_compat_text(result: CompatResult) -> Iterator[Text]:
    """Yield the grid of who reads whose manifest, the findings, and the order in which to move to v2."""
    yield from _render_grid(result.environments)
    for finding in result.findings:
        yield styled_line()
        yield from render_finding(finding)

    statuses = {status for _, status in result.order}
    if statuses == {"moved"}:
        return
    yield styled_line()
    # While all are on v1 and none is blocked, the order would only repeat the arguments.
    if not statuses <= {"next", "waiting"}:
        steps = (f"{number}. {name}{_STATUS_WORDS[status]}" for number, (name, status) in enumerate(result.order, 1))
        yield styled_line(("Order of moving to v2: ", "bold"), "   ".join(steps))
    yield styled_line(
        "Only loading was checked. Before an environment moves to v2, run v2's own `dbt parse` on the project."
    )


def _render_grid(environments: Sequence[Environment]) -> Iterator[Text]:
    """Return the lines of a grid with only the pairs that matter: a lower environment reads an upper one's manifest."""
    readers = environments[1:]
    writers = environments[:-1]
    rows = [[styled_line(("reader \\ manifest", "dim")), *map(_render_title, writers)]]
    for upper_count, reader in enumerate(readers, start=1):
        verdicts = [_render_verdict(reader, writer) for writer in writers[:upper_count]]
        dashes = [styled_line("-") for _ in writers[upper_count:]]
        rows.append([_render_title(reader), *verdicts, *dashes])
    return render_table(rows, gap=3)


def _render_title(environment: Environment) -> Text:
    version = shorten(environment.manifest.dbt_version or "unknown", _VERSION_WIDTH)
    return styled_line((environment.name, "bold"), f" ({version})")


def _render_verdict(reader: Environment, writer: Environment) -> Text:
    """Return the cell that says whether the reader loads the writer's manifest, with the first cause if it does not."""
    refusals = reader.find_refusals_of(writer)
    if refusals is None:
        return styled_line(("not known", "yellow"))
    if refusals:
        return styled_line(
            ("REFUSES", "bold red"), f": {shorten(refusals[0].gist or refusals[0].message, _CAUSE_WIDTH)}"
        )
    if reader.engine and reader.engine.is_verified:
        return styled_line(("loads", "green"))
    return styled_line(("loads (not verified)", "yellow"))


def render_compat_json(result: CompatResult) -> str:
    """Return the JSON document. Its grid has every pair of environments, in both directions."""
    grid = {}
    for reader in result.environments:
        grid[reader.name] = {writer.name: _verdict_to_json(reader, writer) for writer in result.environments}
    return render_json_document(
        environments=[_environment_to_json(environment) for environment in result.environments],
        grid=grid,
        order=[{"name": name, "status": status} for name, status in result.order],
        findings=[finding_to_json(finding) for finding in result.findings],
    )


def _environment_to_json(environment: Environment) -> dict[str, Any]:
    engine_name = environment.engine.name if environment.engine else None
    return {
        "name": environment.name,
        "path": environment.manifest.path,
        "dbt_version": environment.manifest.dbt_version,
        "engine": engine_name,
    }


def _verdict_to_json(reader: Environment, writer: Environment) -> dict[str, Any]:
    refusals = reader.find_refusals_of(writer)
    if refusals is None:
        return {"loads": None, "cause": None}
    if refusals:
        return {"loads": False, "cause": summarise_refusals(refusals)}
    return {"loads": True, "cause": None}
