"""The findings on what production's old relations make of a change, each with the command or the advice for it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from manifest_guard.changes.comparison import Comparison
from manifest_guard.commands.diff.findings.breaks import list_readers
from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.findings import Finding, Rule, SuggestedCommand
from manifest_guard.impact.assessment import Assessment
from manifest_guard.impact.production.concerns import Concern
from manifest_guard.manifest.entry import kind_of
from manifest_guard.results.impact import PRODUCTION_BREAKS
from manifest_guard.results.sentences import list_nodes, say, with_plain_text
from manifest_guard.rules.production import (
    ALTER_NEEDED,
    BROKEN_UNTIL_ALTERED,
    BROKEN_UNTIL_REFRESH,
    FULL_REFRESH_NEEDED,
    INCREMENTAL_BRANCH,
)
from manifest_guard.selection.exact import build_exact_arguments


def report_production(comparison: Comparison, assessment: Assessment) -> Iterator[Finding]:
    """Yield a finding for each concern about a relation that outlives a run."""
    local = comparison.pair.local
    breaks_by_cause = defaultdict(list)
    for broken in assessment.impact.broken if assessment.impact else ():
        if broken.kind in PRODUCTION_BREAKS:
            breaks_by_cause[broken.origin, broken.problem].append(broken)

    for concern, unique_ids in assessment.concerns.items():
        lines = concern.advice.splitlines()
        command = None
        if concern.needs_run:
            chosen = build_exact_arguments(comparison.graph, unique_ids, "run")
            if unnamed := [key for key in unique_ids if key not in chosen.selected]:
                lines.append(say("No selector names {} without naming another model too.", list_nodes(unnamed)))
            if chosen.selected:
                command = _suggest_command(concern, chosen.arguments.quoted())
        breaks = [broken for key in unique_ids for broken in breaks_by_cause.get((key, concern.message), ())]
        breaks.sort(key=lambda broken: (kind_of(broken.unique_id) != "model", not broken.source))
        finding = _choose_rule(concern).finding(
            concern.message,
            [with_plain_text(line, squeeze_spaces(line)) for line in lines],
            severity=concern.severity,
            occurrences=list_readers(breaks, local, {}) if breaks else local.occurrences(unique_ids),
            command=command,
            named_nodes=[broken.unique_id for broken in breaks],
        )
        yield replace(finding, source=breaks[0].source) if breaks else finding


def _choose_rule(concern: Concern) -> Rule:
    if concern.remedy == "build twice":
        return INCREMENTAL_BRANCH
    if concern.remedy == "alter":
        return BROKEN_UNTIL_ALTERED if concern.is_break else ALTER_NEEDED
    return BROKEN_UNTIL_REFRESH if concern.is_break else FULL_REFRESH_NEEDED


def _suggest_command(concern: Concern, arguments: str) -> SuggestedCommand:
    if concern.remedy == "build twice":
        return SuggestedCommand("Build it a second time in CI", f"dbt run {arguments}")
    verb = "seed" if concern.remedy == "reload" else "run"
    return SuggestedCommand("To rebuild it in production", f"dbt {verb} --full-refresh {arguments}")
