"""Wildcards as each engine reads them, and finding the few texts that a pattern could match."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

_WILDCARD = re.compile(r"\[!?.[^\]]*\]|[*?\[\]]", re.DOTALL)
_V2_TOKEN = re.compile(r"\*+|\[(!?)(.[^\]]*)\]|.", re.DOTALL)
_V2_RANGE = re.compile(r"(.)-(.)|(.)", re.DOTALL)
_SCANS_BEFORE_INDEXING = 30


def has_wildcard(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[]")


def v1_matches(pattern: str, text: str) -> bool:
    return fnmatchcase(text, pattern) if has_wildcard(pattern) else pattern == text


def v2_matches(pattern: str, text: str) -> bool:
    if not has_wildcard(pattern):
        return pattern == text
    pieces = _v2_pieces(pattern)
    if pieces is None:
        return False
    # Sets of positions, where one regular expression with many stars could backtrack for ever.
    positions = [0]
    for piece in pieces:
        if piece == "*":
            positions = list(range(positions[0], len(text) + 1))
        elif piece == "**/":
            positions = sorted({*positions, *(at + 1 for at in range(positions[0], len(text)) if text[at] == "/")})
        elif isinstance(piece, re.Pattern):
            positions = [found.end() for at in positions if (found := piece.match(text, at))]
        if not positions:
            return False
    return positions[-1] == len(text)


@lru_cache(maxsize=256)
def _v2_pieces(pattern: str) -> list[re.Pattern[str] | str] | None:
    """Stars, and the runs of fixed length between them. None for a pattern that v2 calls invalid."""
    pieces: list[re.Pattern[str] | str] = []
    run, at = "", 0
    while token := _V2_TOKEN.match(pattern, at):
        at = token.end()
        if token[0] == "[" or token[0] == "[!]":
            return None
        if token[2]:
            run += _v2_class(token[2], negated=bool(token[1]))
        elif not token[0].startswith("*"):
            run += "." if token[0] == "?" else re.escape(token[0])
        else:
            before, after = pattern[: token.start()][-1:], pattern[at : at + 1]
            if token[0] != "*" and (token[0] != "**" or before not in "/" or after not in "/"):
                return None
            spans_folders = token[0] == "**" and at + 1 < len(pattern)
            at += token[0] == "**"
            pieces += [re.compile(run, re.DOTALL), "**/" if spans_folders else "*"]
            run = ""
    return [*pieces, re.compile(run, re.DOTALL)]


def _v2_class(body: str, negated: bool) -> str:
    spans = ((low or single, high or single) for low, high, single in _V2_RANGE.findall(body))
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in spans if low <= high)
    if not members:
        return "." if negated else "(?!)"
    return f"[^{members}]" if negated else f"[{members}]"


class TextIndex:
    """Keeps thousands of terms from each being tried on every node. dbt takes `.` and `_` alike in a version."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = {key: text.replace(".", "_") for key, text in texts.items()}
        self._by_trigram: dict[str, set[str]] = defaultdict(set)
        self._scans = 0

    def candidates(self, pattern: str) -> Collection[str]:
        """At least the keys whose text holds what the pattern's last two parts spell out."""
        runs = "_".join(_WILDCARD.sub("\0", pattern).split(".")[-2:]).split("\0")
        wanted = {trigram for run in runs for trigram in _trigrams(run)}
        self._scans += 1
        if self._scans <= _SCANS_BEFORE_INDEXING or not wanted:
            longest = max(runs, key=len)
            return [key for key, text in self._texts.items() if longest in text]
        if not self._by_trigram:
            for key, text in self._texts.items():
                for trigram in _trigrams(text):
                    self._by_trigram[trigram].add(key)
        return set.intersection(*sorted((self._by_trigram[trigram] for trigram in wanted), key=len))


def _trigrams(text: str) -> Iterator[str]:
    return (text[at : at + 3] for at in range(len(text) - 2))
