"""Applying a team's severities and ignores to findings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from manifest_guard.config.ignoring import IgnoreIndex
from manifest_guard.config.settings import Settings
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.rules.file import UNREADABLE

_WHOLE_MANIFEST = (Occurrence(()),)


def apply_policy(findings: Iterable[Finding], settings: Settings) -> tuple[list[Finding], int]:
    """The findings that stand, at their configured severities, and how many were ignored wholly or in part."""
    standing, ignored = [], 0
    ignores = IgnoreIndex(settings.ignore) if settings.ignore else None
    for finding in findings:
        level = settings.severity.get(finding.rule, finding.severity)
        kept = () if level == "off" else _not_ignored(finding, ignores)
        whole = len(kept) == finding.count
        ignored += not whole
        if kept and level != "off":
            standing.append(replace(finding, severity=level, occurrences=finding.occurrences if whole else kept))
        elif finding.refuses:  # It stays, as a note, so that `loads` still tells the truth.
            standing.append(replace(finding, severity="note"))
    return standing, ignored


def failing(findings: Iterable[Finding], strict: bool) -> Iterator[Finding]:
    levels = ("error", "warning") if strict else ("error",)
    return (finding for finding in findings if finding.severity in levels)


def places_of(finding: Finding) -> Sequence[Occurrence]:
    return finding.occurrences or _WHOLE_MANIFEST


def _not_ignored(finding: Finding, ignores: IgnoreIndex | None) -> Sequence[Occurrence]:
    places = places_of(finding)
    if not ignores or finding.rule in UNREADABLE:
        return places
    return [place for place in places if not any(ignores.covering(finding, place))]
