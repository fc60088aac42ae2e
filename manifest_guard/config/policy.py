"""Applying a team's severities and ignores to findings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from manifest_guard.config.settings import Ignore, Settings
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.manifest.entry import names_of
from manifest_guard.rules.file import UNREADABLE

# Finding the ignores that cover a finding, without trying each of thousands.


_WILDCARD = re.compile(r"[*?]|\[!?\]?[^\]]*\]")


class IgnoreIndex:
    """Whatever a glob matches holds the glob's plain text, so each ignore is filed under the rarest such piece."""

    def __init__(self, ignores: Sequence[Ignore]) -> None:
        self._by_text: defaultdict[str, list[Ignore]] = defaultdict(list)
        for ignore in ignores:
            for glob in ignore.nodes or [ignore.message]:
                pieces = [piece for piece in _WILDCARD.split(glob) if piece] or [""]
                rarest = min(pieces, key=lambda piece: (len(self._by_text.get(piece, ())), -len(piece)))
                self._by_text[rarest].append(ignore)
        self._lengths = sorted(set(map(len, self._by_text)))
        self._reads_messages = any(not ignore.nodes for ignore in ignores)

    def covering(self, finding: Finding, place: Occurrence) -> Iterator[Ignore]:
        texts = [*names_of(place), finding.message if self._reads_messages else ""]
        pieces = {
            text[start : start + length]
            for text in texts
            for length in self._lengths
            for start in range(len(text) - length + 1)
        }
        candidates = (ignore for piece in self._by_text.keys() & pieces for ignore in self._by_text[piece])
        return (ignore for ignore in candidates if ignore.covers(finding, place))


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


def select_failures(findings: Iterable[Finding], strict: bool) -> Iterator[Finding]:
    levels = ("error", "warning") if strict else ("error",)
    return (finding for finding in findings if finding.severity in levels)


def places_of(finding: Finding) -> Sequence[Occurrence]:
    return finding.occurrences or _WHOLE_MANIFEST


def _not_ignored(finding: Finding, ignores: IgnoreIndex | None) -> Sequence[Occurrence]:
    places = places_of(finding)
    if not ignores or finding.rule in UNREADABLE:
        return places
    return [place for place in places if not any(ignores.covering(finding, place))]
