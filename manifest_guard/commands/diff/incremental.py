"""The findings on incremental models, each with the command that settles it."""

from collections.abc import Iterator

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.incremental_concerns import Concern, Concerns, Needs, concerns_of, needs_of
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.engines.comparison.values import squeezed
from manifest_guard.findings import Finding
from manifest_guard.rules import changes as rules
from manifest_guard.selection.exact import exact_arguments
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.words import some_of


def incremental_findings(compared: Compared) -> Iterator[Finding]:
    pair, concerns = compared.pair, _concerns(compared)
    for concern, unique_ids in concerns.items():
        lines = [squeezed(concern.detail), concern.advice or _advice(compared.graph, concern, unique_ids)]
        yield concern.rule.finding(
            concern.message,
            "\n".join(filter(None, lines)),
            severity=concern.severity,
            occurrences=pair.local.occurrences(unique_ids),
        )


def incremental_needs(compared: Compared) -> Needs:
    return needs_of(_concerns(compared))


def _concerns(compared: Compared) -> Concerns:
    return compared.assessment.concerns if compared.assessment else concerns_of(compared.pair, compared.changes, {})


def _advice(graph: SelectionGraph, concern: Concern, unique_ids: list[str]) -> str:
    naming = exact_arguments(graph, unique_ids, "run")
    lines = []
    if unnamed := [short_name(key) for key in unique_ids if key not in naming.selected]:
        lines.append(f"No selector names {squeezed(some_of(unnamed))} without naming another model too.")
    if naming.selected:
        lead_in, command = "To rebuild it in production:", "dbt run --full-refresh"
        if concern.rule is rules.INCREMENTAL_BRANCH:
            lead_in, command = "Build it a second time in CI:", "dbt run"
        elif concern.locked:
            lead_in = "full_refresh: false makes dbt ignore --full-refresh. Remove it for one run of:"
        lines.append(f"{lead_in} {command} {naming.arguments.quoted()}")
    return "\n".join(lines)
