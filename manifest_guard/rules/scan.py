"""How a family of rules rides the single pass over a manifest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from manifest_guard.engines.catalogue import Engine
from manifest_guard.findings import Finding, Occurrence, Rule, Severity
from manifest_guard.manifest.entry import Entry
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.registry import ENTRY_RULES


class ScanContext(NamedTuple):
    metadata: Mapping[str, Any]
    engines: tuple[Engine, ...]
    named: bool = True
    """False when `engines` is the default choice, so that the team may never run some of them."""
    rereads_code: bool = True
    """False when the reader's project stops dbt 1.12 from parsing the code in a state."""


class Scan(Protocol):
    """Sees every batch once and keeps only what it needs. Any field may be missing or of any type."""

    def feed(self, batch: Batch) -> None: ...

    def findings(self) -> Iterable[Finding]: ...


# One finding per cause, from rules that judge one entry at a time.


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


# Rules that judge one entry at a time, and the one scan that drives them all.


EntryRule = Callable[[Entry, ScanContext], Iterable[Hit]]
_RULES: defaultdict[str, list[tuple[tuple[str, ...], EntryRule]]] = defaultdict(list)


def entry_rule(section: str, *kinds: str) -> Callable[[EntryRule], EntryRule]:
    """Run a function on each entry of the section, or only on those of some kinds."""

    def register(rule: EntryRule) -> EntryRule:
        _RULES[section].append((kinds or ("",), rule))
        return rule

    return register


class EntryScan:
    def __init__(self, context: ScanContext) -> None:
        for module in ENTRY_RULES:
            import_module(f"{__package__}.{module}")
        self._context = context
        self._hits: list[Hit] = []

    def feed(self, batch: Batch) -> None:
        for kinds, rule in _RULES[batch.section]:
            for key, raw in batch.entries.items():
                if key.startswith(kinds) and isinstance(raw, dict):
                    self._hits += rule(Entry(batch.section, key, raw), self._context)

    def findings(self) -> list[Finding]:
        return grouped(self._hits)
