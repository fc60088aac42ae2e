"""The two ways to check a manifest during the single pass over it: a `Scan`, or an `@entry_rule` function.

A check that compares entries with each other is a `Scan`. One that needs only one entry at a time is a function:

    @entry_rule("nodes", "model")
    def check_model(model: Entry, context: ScanContext) -> Iterator[Hit]:
        if ...:
            yield Hit(SOME_RULE, "what is wrong", "what to do", model.occurrence("config", "alias", value=...))

`EntryScan` runs all such functions, provided that their modules are named in `registry.ENTRY_RULES`.
"""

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
    """What a scan knows before the first batch: the manifest's metadata, and the engines to check it against."""

    metadata: Mapping[str, Any]
    engines: tuple[Engine, ...]
    has_named_engines: bool = True
    """Whether the user named `engines`. If they are the default choice, the team may never run some of them."""
    rereads_code: bool = True
    """False when the reader's project stops dbt 1.12 from parsing the code in a state."""


class Scan(Protocol):
    """A check that sees every batch of a manifest once, and keeps only what it needs.

    A manifest may be 1 GB, so `feed` must do little for each entry. Any field may be missing or of any type, and the
    sections may come in any order.
    """

    def feed(self, batch: Batch) -> None:
        """Take note of the next batch of entries."""

    def findings(self) -> Iterable[Finding]:
        """Return what was found. This is called after the last batch."""


class Hit(NamedTuple):
    """One place at which a rule applies. Hits with the same words become one finding."""

    rule: Rule
    message: str
    help: str
    place: Occurrence
    """One with an empty path stands for no place: the hit is about the whole manifest."""
    severity: Severity | None = None
    """None stands for the rule's own severity."""


EntryRule = Callable[[Entry, ScanContext], Iterable[Hit]]
# For each section, the functions that `entry_rule` has registered, each after the prefixes of the ids that it is for.
_ENTRY_RULES_BY_SECTION: defaultdict[str, list[tuple[tuple[str, ...], EntryRule]]] = defaultdict(list)


def entry_rule(section: str, *kinds: str) -> Callable[[EntryRule], EntryRule]:
    """Return a decorator that has a function run on each entry of a section, or only on kinds such as `model`."""
    prefixes = kinds or ("",)  # Every id starts with the empty string.

    def register(check: EntryRule) -> EntryRule:
        _ENTRY_RULES_BY_SECTION[section].append((prefixes, check))
        return check

    return register


class EntryScan:
    """The one scan that runs every `@entry_rule` function."""

    def __init__(self, context: ScanContext) -> None:
        for module in ENTRY_RULES:
            import_module(f"{__package__}.{module}")  # Importing a module registers its functions.
        self._context = context
        self._hits: list[Hit] = []

    def feed(self, batch: Batch) -> None:
        """Run the section's functions on the entries of the batch. An entry that is not a mapping is left out."""
        for prefixes, check in _ENTRY_RULES_BY_SECTION[batch.section]:
            for unique_id, raw in batch.entries.items():
                if unique_id.startswith(prefixes) and isinstance(raw, dict):
                    self._hits += check(Entry(batch.section, unique_id, raw), self._context)

    def findings(self) -> list[Finding]:
        """Return one finding for each cause that the functions found."""
        return group_hits(self._hits)


def group_hits(hits: Iterable[Hit]) -> list[Finding]:
    """Return one finding for each set of hits that have the same rule, words and severity."""
    places_by_cause: dict[tuple[Rule, str, str, Severity | None], list[Occurrence]] = defaultdict(list)
    for rule, message, help, place, severity in hits:
        places = places_by_cause[rule, message, help, severity]
        if place.path:
            places.append(place)
    return [
        rule.finding(message, help, severity=severity, occurrences=places)
        for (rule, message, help, severity), places in places_by_cause.items()
    ]
