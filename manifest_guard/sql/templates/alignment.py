"""Laying compiled SQL beside its template, to see what stood in each placeholder."""

import re

from manifest_guard.sql.placeholders import LISTING, STAND_IN_END, STAND_IN_START, UNKNOWN_TEXT, kinds_in
from manifest_guard.sql.templates.context import IS_INCREMENTAL
from manifest_guard.sql.templates.rendering import Rendering, Variant

_HOLES = re.compile(rf"((?:(?:{STAND_IN_START}[^{STAND_IN_END}]*{STAND_IN_END}|{UNKNOWN_TEXT.pattern}) ?)+)")


def settings_in(compiled: str, rendering: Rendering) -> dict[str, object] | None:
    """What each hole and condition was, less those that only tell of the run. None if no variant fits."""
    compiled = " ".join(compiled.split())
    fits = [(variant, holes) for variant in rendering.variants if (holes := _holes(compiled, variant)) is not None]
    if not fits:
        return None
    variant, holes = min(fits, key=lambda fit: sum(len(text) for _, text in fit[1]))
    settings: dict[str, object] = {}
    for hole, text in holes:
        if kinds_in(hole) != {"run"} and LISTING not in hole:
            settings.setdefault(hole, text)
    conditions = {f"if {name}": taken for name, taken in variant.decisions if name != IS_INCREMENTAL}
    return settings | {name: taken for name, taken in conditions.items() if kinds_in(name) != {"run"}}


def _holes(compiled: str, variant: Variant) -> list[tuple[str, str]] | None:
    first, *rest = (part.strip() for part in _HOLES.split(" ".join(variant.marked.split())))
    if not compiled.startswith(first):
        return None
    position, found = len(first), []
    for index in range(0, len(rest), 2):
        hole, after = rest[index : index + 2]
        is_last = index + 2 == len(rest)
        end = len(compiled) - len(after) if is_last else _next_outside_brackets(compiled, after, position)
        if end < position or not compiled.startswith(after, end):
            return None
        found.append((hole, compiled[position:end].strip()))
        position = end + len(after)
    return found if position == len(compiled) else None


def _next_outside_brackets(text: str, wanted: str, start: int) -> int:
    depth, position = 0, start
    while (end := text.find(wanted, position if position == start else position + 1)) >= 0:
        depth += text.count("(", position, end) - text.count(")", position, end)
        if depth <= 0:
            return end
        if end == position:
            break
        position = end
    return -1
