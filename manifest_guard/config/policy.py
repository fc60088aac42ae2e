"""Applies a team's severities and ignores to findings, and says which findings fail a run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from manifest_guard.config.settings import Ignore, Settings
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.manifest.entry import names_of
from manifest_guard.rules.file import FILE_RULE_IDS

# The parts of a glob that are not plain text: `*`, `?`, and a set such as `[a-z]` or `[!]x]`.
_WILDCARD = re.compile(r"[*?]|\[!?\]?[^\]]*\]")
_WHOLE_MANIFEST = (Occurrence(()),)


def apply_policy(findings: Iterable[Finding], settings: Settings) -> tuple[list[Finding], int]:
    """Return the findings that stand, at their configured severities, and how many were ignored wholly or in part."""
    standing = []
    ignored_count = 0
    ignores = IgnoreIndex(settings.ignore) if settings.ignore else None
    for finding in findings:
        severity = settings.severity.get(finding.rule, finding.severity)
        kept: Sequence[Occurrence] = ()
        if severity != "off":
            kept = _drop_ignored_places(finding, ignores)
        is_whole = len(kept) == finding.count
        if not is_whole:
            ignored_count += 1
        if kept and severity != "off":
            occurrences = finding.occurrences if is_whole else kept
            standing.append(replace(finding, severity=severity, occurrences=occurrences))
        elif finding.refuses:  # It stays, as a note, so that `loads` still tells the truth.
            standing.append(replace(finding, severity="note"))
    return standing, ignored_count


def select_failures(findings: Iterable[Finding], strict: bool) -> Iterator[Finding]:
    """Yield the findings that fail the run: the errors, and under `strict` the warnings too."""
    failing_severities = ("error", "warning") if strict else ("error",)
    return (finding for finding in findings if finding.severity in failing_severities)


def list_places(finding: Finding) -> Sequence[Occurrence]:
    """Return a finding's occurrences, or if it has none, one that stands for the whole manifest."""
    return finding.occurrences or _WHOLE_MANIFEST


class IgnoreIndex:
    """An index that finds the ignores which cover a finding, without trying each of thousands.

    A text that matches a glob contains each piece of the glob's plain text. So an ignore is filed under one such
    piece, and is tried only on the texts that contain it.
    """

    def __init__(self, ignores: Sequence[Ignore]) -> None:
        self._by_piece: defaultdict[str, list[Ignore]] = defaultdict(list)
        for ignore in ignores:
            for glob in ignore.nodes or [ignore.message]:
                self._by_piece[self._choose_piece(glob)].append(ignore)
        self._piece_lengths = sorted(set(map(len, self._by_piece)))
        self._has_message_pieces = any(not ignore.nodes for ignore in ignores)

    def find_covering(self, finding: Finding, place: Occurrence) -> Iterator[Ignore]:
        """Yield the ignores that cover one occurrence of a finding. One with several globs may come more than once."""
        message = finding.message if self._has_message_pieces else ""
        substrings = {
            text[start : start + length]
            for text in (*names_of(place), message)
            for length in self._piece_lengths
            for start in range(len(text) - length + 1)
        }
        for piece in self._by_piece.keys() & substrings:
            for ignore in self._by_piece[piece]:
                if ignore.covers(finding, place):
                    yield ignore

    def _choose_piece(self, glob: str) -> str:
        """Return the piece of the glob's plain text with the fewest ignores so far, and of those the longest."""
        pieces = [piece for piece in _WILDCARD.split(glob) if piece]
        # A glob of nothing but wildcards goes under the empty piece, which every text contains.
        return min(pieces, key=lambda piece: (len(self._by_piece.get(piece, ())), -len(piece)), default="")


def _drop_ignored_places(finding: Finding, ignores: IgnoreIndex | None) -> Sequence[Occurrence]:
    """Return the places of a finding that no ignore covers. A manifest that cannot be read is never ignored."""
    places = list_places(finding)
    if not ignores or finding.rule in FILE_RULE_IDS:
        return places
    return [place for place in places if not any(ignores.find_covering(finding, place))]
