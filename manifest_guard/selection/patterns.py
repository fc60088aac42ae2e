"""Matches wildcards as each engine does, and finds the few texts that a pattern could match."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

# One wildcard: a whole class such as `[!a-z]`, or a single mark.
_WILDCARD = re.compile(r"\[!?.[^\]]*\]|[*?\[\]]", re.DOTALL)
# One part of a pattern: a run of stars, a class, or any other character. The first member of a class may be `]`.
_V2_TOKEN = re.compile(r"\*+|\[(?P<negation>!?)(?P<members>.[^\]]*)\]|.", re.DOTALL)
# One member of a class: a range such as `a-z`, or a single character.
_V2_RANGE = re.compile(r"(.)-(.)|(.)", re.DOTALL)
_ANY_TEXT = "*"
_ANY_FOLDERS = "**/"
# `**` may stand for no folder at all, so a text that it matches need not have the slashes beside it.
_ANY_FOLDERS_WITH_SLASHES = re.compile(r"/?\*\*/?")
# Building the index costs more than a few scans, so it waits for this many.
_SCANS_BEFORE_INDEXING = 30


def has_wildcard(pattern: str) -> bool:
    """Return True if a pattern is more than plain text."""
    return any(mark in pattern for mark in "*?[]")


def v1_matches(pattern: str, text: str) -> bool:
    """Return True if a pattern matches the whole text on v1, which uses Python's `fnmatch`."""
    if not has_wildcard(pattern):
        return pattern == text
    return fnmatchcase(text, pattern)


def v2_matches(pattern: str, text: str) -> bool:
    """Return True if a pattern matches the whole text on v2. v2 also knows `**/`. A malformed one never does."""
    if not has_wildcard(pattern):
        return pattern == text
    pieces = _compile_v2_pattern(pattern)
    if pieces is None:
        return False
    # These are the places at which the pieces so far can end, in rising order. One regular expression with many stars
    # could backtrack for ever.
    ends = [0]
    for piece in pieces:
        if isinstance(piece, re.Pattern):
            ends = [match.end() for end in ends if (match := piece.match(text, end))]
        elif piece == _ANY_TEXT:
            ends = list(range(ends[0], len(text) + 1))
        else:
            after_slashes = (position + 1 for position in range(ends[0], len(text)) if text[position] == "/")
            ends = sorted({*ends, *after_slashes})
        if not ends:
            return False
    return ends[-1] == len(text)


@lru_cache(maxsize=256)
def _compile_v2_pattern(pattern: str) -> list[re.Pattern[str] | str] | None:
    """Return a pattern's pieces, or None if v2 calls it invalid.

    A piece is `_ANY_TEXT`, `_ANY_FOLDERS`, or a regular expression for the run of fixed length between two of those.
    """
    pieces: list[re.Pattern[str] | str] = []
    run = ""
    position = 0
    while token := _V2_TOKEN.match(pattern, position):
        position = token.end()
        written = token[0]
        if written in ("[", "[!]"):  # The class is never closed.
            return None
        if token["members"]:
            run += _translate_v2_class(token["members"], negated=bool(token["negation"]))
        elif written == "?":
            run += "."
        elif not written.startswith("*"):
            run += re.escape(written)
        else:
            stars = _ANY_TEXT
            if written != "*":
                before = pattern[: token.start()][-1:]
                after = pattern[position : position + 1]
                if written != "**" or before not in ("", "/") or after not in ("", "/"):  # It must be a whole folder.
                    return None
                position += 1  # The slash after it belongs to it.
                if position < len(pattern):
                    stars = _ANY_FOLDERS
            pieces += [re.compile(run, re.DOTALL), stars]
            run = ""
    return [*pieces, re.compile(run, re.DOTALL)]


def _translate_v2_class(members: str, *, negated: bool) -> str:
    """Return the regular expression for a class. A range that runs backwards holds nothing."""
    ranges = ""
    for low, high, single in _V2_RANGE.findall(members):
        if single:
            low = high = single
        if low <= high:
            ranges += f"{re.escape(low)}-{re.escape(high)}"
    if not ranges:
        return "." if negated else "(?!)"  # `(?!)` never matches.
    if negated:
        return f"[^{ranges}]"
    return f"[{ranges}]"


class TextIndex:
    """An index of texts by their runs of three characters, which keeps thousands of terms from each trying every node.

    It takes `.` and `_` for the same character, as dbt does before a version.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = {key: text.replace(".", "_") for key, text in texts.items()}
        self._by_trigram: dict[str, set[str]] = defaultdict(set)
        self._scans = 0

    def candidates(self, pattern: str) -> Collection[str]:
        """Return at least the keys whose text holds all that the pattern spells out in its last two dotted parts.

        Earlier parts are left out, because v1 ignores them in the name of a versioned model.
        """
        last_parts = _WILDCARD.sub("\0", pattern).split(".")[-2:]
        plain_runs = "_".join(last_parts).split("\0")
        wanted = {trigram for run in plain_runs for trigram in _split_trigrams(run)}
        self._scans += 1
        if self._scans <= _SCANS_BEFORE_INDEXING or not wanted:
            longest = max(plain_runs, key=len)
            return [key for key, text in self._texts.items() if longest in text]
        if not self._by_trigram:
            for key, text in self._texts.items():
                for trigram in _split_trigrams(text):
                    self._by_trigram[trigram].add(key)
        return set.intersection(*sorted((self._by_trigram[trigram] for trigram in wanted), key=len))


class NodesByText:
    """Nodes by a kind of text that they have, such as their tags, so that a term need not try every node."""

    def __init__(self, texts_and_nodes: Iterable[tuple[str, str]]) -> None:
        self.nodes: dict[str, list[str]] = {}
        for text, unique_id in texts_and_nodes:
            self.nodes.setdefault(text, []).append(unique_id)
        self._index = TextIndex({text: text for text in self.nodes})

    def candidates(self, pattern: str) -> Collection[str]:
        """Return at least the texts that the pattern matches, on either engine."""
        if not has_wildcard(pattern):
            return [pattern] if pattern in self.nodes else []
        return self._index.candidates(_ANY_FOLDERS_WITH_SLASHES.sub(_ANY_TEXT, pattern))

    def find(self, pattern: str, matches: Callable[[str, str], bool]) -> set[str]:
        """Return the nodes that have a text for which `matches(pattern, text)` holds."""
        return {node for text in self.candidates(pattern) if matches(pattern, text) for node in self.nodes[text]}


def _split_trigrams(text: str) -> Iterator[str]:
    return (text[start : start + 3] for start in range(len(text) - 2))
