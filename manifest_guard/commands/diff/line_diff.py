"""A unified diff of two texts, in time that does not grow with the square of their length."""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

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
