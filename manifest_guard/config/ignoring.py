"""Finding the ignores that cover a finding, without trying each of thousands."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from manifest_guard.config.settings import Ignore
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.manifest.paths import names_of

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
