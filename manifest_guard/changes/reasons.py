"""Turning a field that differs into reasons that point at the innermost values."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from manifest_guard.findings import JsonPath
from manifest_guard.results.changes import Reason

# A unified diff of two texts, in time that does not grow with the square of their length.


_MOST_MATCHED = 2000  # lines that difflib is given at once: it takes quadratic time at worst
_CONTEXT = 2

Span = tuple[int, int, int, int]
"""Where some lines start and end in the old text, and those that replace them in the new."""


def unified(old: str, new: str) -> list[str]:
    before, after = old.splitlines(), new.splitlines()
    hunks: list[list[Span]] = []
    for span in _changes(before, after):
        if hunks and span[0] - hunks[-1][-1][1] <= 2 * _CONTEXT:
            hunks[-1].append(span)
        else:
            hunks.append([span])
    return [line for hunk in hunks for line in _hunk(hunk, before, after)]


def _hunk(spans: list[Span], before: list[str], after: list[str]) -> Iterator[str]:
    lead, trail = min(_CONTEXT, spans[0][0]), min(_CONTEXT, len(before) - spans[-1][1])
    position, end = spans[0][0] - lead, spans[-1][1] + trail
    yield f"@@ -{_range(position, end)} +{_range(spans[0][2] - lead, spans[-1][3] + trail)} @@"
    for old_start, old_end, new_start, new_end in spans:
        yield from (f" {line}" for line in before[position:old_start])
        yield from (f"-{line}" for line in before[old_start:old_end])
        yield from (f"+{line}" for line in after[new_start:new_end])
        position = old_end
    yield from (f" {line}" for line in before[position:end])


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _changes(before: list[str], after: list[str]) -> Iterator[Span]:
    """A long text is first cut at lines that each side has once."""
    anchors = _anchors(before, after) if len(before) + len(after) > _MOST_MATCHED else []
    old_start = new_start = 0
    for old_end, new_end in (*anchors, (len(before), len(after))):
        for span in _matched(before[old_start:old_end], after[new_start:new_end]):
            yield span[0] + old_start, span[1] + old_start, span[2] + new_start, span[3] + new_start
        old_start, new_start = old_end + 1, new_end + 1


def _matched(before: list[str], after: list[str]) -> Iterator[Span]:
    if before == after:
        return
    start = _common_length(before, after)
    end = _common_length(before[start:][::-1], after[start:][::-1])
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    if len(before) + len(after) <= _MOST_MATCHED:
        opcodes = difflib.SequenceMatcher(None, before, after).get_opcodes()
        spans = [(a, b, c, d) for tag, a, b, c, d in opcodes if tag != "equal"]
    elif len(before) == len(after):
        spans = [(at, at + 1, at, at + 1) for at, line in enumerate(before) if line != after[at]]
    else:
        spans = [(0, len(before), 0, len(after))]
    yield from ((a + start, b + start, c + start, d + start) for a, b, c, d in spans)


def _anchors(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    """The most such lines that stand in the same order on both sides, by their two positions."""
    old_counts, new_counts = Counter(before), Counter(after)
    positions = {line: index for index, line in enumerate(after) if new_counts[line] == old_counts[line] == 1}
    pairs = [(index, positions[line]) for index, line in enumerate(before) if line in positions]
    tails: list[int] = []  # for each length, the least position at which an ordered run of that length ends
    lengths = []
    for _, position in pairs:
        length = bisect_left(tails, position)
        tails[length : length + 1] = [position]
        lengths.append(length)
    anchors: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(anchors) - 1:
            anchors.append(pair)
    return anchors[::-1]


def _common_length(first: list[str], second: list[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


CODE_FIELDS = ("raw_code", "compiled_code", "macro_sql")
_MOST_EXPLAINED = 500  # deepdiff takes about a millisecond for each
_LARGEST_EXPLAINED = 100_000
_unified = lru_cache(maxsize=256)(unified)


class Explainer:
    """Runs deepdiff once for each distinct pair of mappings. Past its limits, a reason holds both values whole."""

    def __init__(self) -> None:
        self._known: dict[bytes, list[tuple[JsonPath, Any, Any]]] = {}

    def reasons(self, selector: str | None, path: JsonPath, old: Any, new: Any) -> list[Reason]:
        leaves = self._leaves(old, new) if isinstance(old, dict) and isinstance(new, dict) else []
        return [Reason(selector, (*path, *inner), *values) for inner, *values in leaves or [((), old, new)]]

    def _leaves(self, old: dict[str, Any], new: dict[str, Any]) -> list[tuple[JsonPath, Any, Any]]:
        key = orjson.dumps([old, new])
        if key not in self._known and len(self._known) < _MOST_EXPLAINED and len(key) <= _LARGEST_EXPLAINED:
            self._known[key] = sorted(_deep_differences(old, new), key=lambda leaf: str(leaf[0]))
        return self._known.get(key, [])


def _deep_differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[JsonPath, Any, Any]]:
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    for levels in DeepDiff(old, new, view="tree", zip_ordered_iterables=True, ignore_private_variables=False).values():
        for level in levels:
            before, after = (None if value is notpresent else value for value in (level.t1, level.t2))
            if before is not None or after is not None:
                yield tuple(level.path(output_format="list")), before, after


def is_code(reason: Reason) -> bool:
    return bool(reason.path) and reason.path[-1] in CODE_FIELDS and reason.path[0] in (*CODE_FIELDS, "macros")


def code_diff(reason: Reason) -> list[str]:
    """The hunks of a unified diff, if the reason is about code."""
    return _unified(reason.old or "", reason.new or "") if is_code(reason) else []
