"""Rules that judge one entry at a time, and the one scan that drives them all."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib import import_module

from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import Entry
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.hits import Hit, grouped
from manifest_guard.rules.registry import ENTRY_RULES
from manifest_guard.rules.scan import ScanContext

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
