"""One finding per cause, from rules that judge one entry at a time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from manifest_guard.findings import Finding, Occurrence, Rule, Severity


class Hit(NamedTuple):
    rule: Rule
    message: str
    help: str
    place: Occurrence
    severity: Severity | None = None


def grouped(hits: Iterable[Hit]) -> list[Finding]:
    """Hits that are put in the same words become one finding."""
    places = defaultdict(list)
    for rule, message, help, place, severity in hits:
        places[rule, message, help, severity].append(place)
    return [
        rule.finding(message, help, severity=severity, occurrences=found)
        for (rule, message, help, severity), found in places.items()
    ]
