"""What fails a `diff`: `--fail-on`, the severities, and the ignores that accept a break."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.config.policy import apply_policy, failing, places_of
from manifest_guard.config.settings import Ignore, Settings
from manifest_guard.findings import Finding, Occurrence, worst_first
from manifest_guard.results.diff import DiffOutcome
from manifest_guard.rules.baseline import IGNORE_UNUSED
from manifest_guard.rules.changes import BREAKING_CHANGE, STATE_MODIFIED
from manifest_guard.words import counted, listed


def judged(outcome: DiffOutcome, settings: Settings, strict: bool) -> DiffOutcome:
    if settings.fail_on:  # It outranks a severity, which would otherwise open the gate unseen.
        settings = settings._replace(severity={**settings.severity, BREAKING_CHANGE.id: "error"})
    findings, ignored = apply_policy(outcome.findings, settings)
    findings = worst_first(findings)
    return replace(outcome, findings=findings, failures=list(failing(findings, strict)), ignored=ignored)


def gate_findings(compared: Compared, outcome: DiffOutcome, settings: Settings) -> Iterator[Finding]:
    if settings.fail_on == "modified" and (changed := list(compared.consequential())):
        message = f"{counted(len(changed), 'node')} changed, and --fail-on is modified"
        yield STATE_MODIFIED.finding(message, occurrences=[Occurrence(path) for path in changed])
    if outcome.compatible:
        yield from _unused(settings.ignore, outcome)


def _unused(ignores: Sequence[Ignore], outcome: DiffOutcome) -> Iterator[Finding]:
    """Accepted breaking changes that this comparison no longer has."""
    breaks = [
        (found, place) for found in outcome.findings if found.rule == BREAKING_CHANGE.id for place in places_of(found)
    ]
    for ignore in ignores:
        accepts_one = ignore.rule == BREAKING_CHANGE.id and ignore.nodes
        if accepts_one and not any(ignore.covers(*each) for each in breaks):
            yield IGNORE_UNUSED.finding(
                f"the ignore for a breaking change to {listed(ignore.nodes)} matches nothing",
                "If that change has reached the state, remove the entry: it would hide the next one.",
            )
