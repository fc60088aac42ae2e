"""The headline of a report that leads with its verdict.

The verdict is about the change, and the exit code is about the team's settings too. Where the two differ, both are
said, with the reason.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manifest_guard.commands.diff.findings.breaks import is_breaking
from manifest_guard.report.diff.conclusion import WordedVerdict
from manifest_guard.results.diff import DiffOutcome, DiffReport, Verdict
from manifest_guard.results.sentences import as_code, list_code, say
from manifest_guard.rules.changes import STATE_MODIFIED
from manifest_guard.words import count_noun


class Headline(NamedTuple):
    """What a reader must know, if they read nothing else."""

    verdict: Verdict
    title: str
    """Such as "Breaks 2 models"."""
    result: str
    """Either "check fails" or "check passes". It is empty for a pass that goes without saying."""
    sentences: Sequence[str]
    """The rest of the verdict, and then why the check passes or fails."""


def word_headline(report: DiffReport, verdict: WordedVerdict) -> Headline:
    """Return the headline."""
    outcome = report.outcome
    result = ""
    if not outcome.ok:
        result, reasons = "check fails", list(_explain_failure(outcome))
    else:
        reasons = list(_explain_pass(report))
        if reasons:
            result = "check passes"
    if outcome.ignored:
        reasons.append(f"The configuration ignores {count_noun(outcome.ignored, 'finding')}.")
    return Headline(outcome.verdict, verdict.title, result, [*verdict.rest, *reasons])


def _explain_failure(outcome: DiffOutcome) -> Iterator[str]:
    errors = dict.fromkeys(finding.rule for finding in outcome.failures if finding.severity == "error")
    warnings = dict.fromkeys(finding.rule for finding in outcome.failures if finding.severity != "error")
    if others := [rule for rule in errors if rule != STATE_MODIFIED.id]:
        yield say("The check fails on {}.", list_code(others))
    if STATE_MODIFIED.id in errors:
        yield say("Any change fails the check under {}.", as_code("--fail-on modified"))
    if warnings:
        yield say("Warnings fail a strict run: {}.", list_code(warnings))


def _explain_pass(report: DiffReport) -> Iterator[str]:
    """Yield why a run passes that a reader may expect to fail: one with a break, or with no answer."""
    outcome = report.outcome
    if any(map(is_breaking, outcome.findings)):  # With --fail-on, each of these would be an error.
        yield say("The check passes only because it runs without {}.", as_code("--fail-on breaking"))
    elif outcome.verdict == "breaks":
        yield "The check passes because the configuration accepts each break."
    elif report.details.doubts:
        yield "The check passes, but that says nothing about this change."
