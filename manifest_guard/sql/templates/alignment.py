"""Lays compiled SQL beside a rendering, to see whether dbt wrote the same, and what it put for each placeholder."""

import re

from manifest_guard.sql.placeholders import (
    LISTING,
    STAND_IN_END,
    STAND_IN_START,
    depends_on_var,
    kinds_in,
)
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL, Rendering, Variant
from manifest_guard.sql.text import split_words

# One or more stand-ins and placeholders for unknown text, with nothing between them.
_HOLES = re.compile(
    rf"((?:(?:{STAND_IN_START}[^{STAND_IN_END}]*{STAND_IN_END}|mg__(?:run|type|value|code)\d+__) ?)+)", re.IGNORECASE
)
# A name or a number, such as `my-project.sales` or `-1.5`, as `_spread` writes it.
_ONE_VALUE = re.compile(r"(?:- )?[^\s']*(?: [-.:] [^\s']+)*")
# A type, such as `double precision` or `array<struct<a int64>>`.
_ONE_TYPE = re.compile(r"\w+(?: \w+){0,3}(?: [(<\[][^']*[)>\]])?")

Holes = list[tuple[str, str]]
"""Each hole of a variant, with the text that compiled SQL has in its place."""


def find_fitting_variants(compiled: str, rendering: Rendering) -> dict[Variant, Holes]:
    """Return the variants that dbt may have compiled to this SQL, comments and layout aside.

    A hole for one value fits only one, so that it cannot hide a clause beside it. One that depends on a var fits all.
    """
    fitting = {}
    spread = _spread(compiled)
    for variant in rendering.variants:
        holes = _fill_holes(spread, _spread(variant.marked), is_strict=True)
        if holes is not None:
            fitting[variant] = holes
    return fitting


def read_settings(compiled: str, rendering: Rendering) -> dict[str, object] | None:
    """Return what each hole and condition was, less those that only tell of the run. None if no variant fits."""
    spread = _spread(compiled)
    fits = []
    for variant in rendering.variants:
        holes = _fill_holes(spread, _spread(variant.marked), is_strict=False)
        if holes is not None:
            fits.append((variant, holes))
    if not fits:
        return None
    variant, holes = min(fits, key=lambda fit: sum(len(text) for _, text in fit[1]))
    settings: dict[str, object] = {}
    for hole, text in holes:
        if not kinds_in(hole) <= {"run", "type"} and LISTING not in hole:
            settings.setdefault(hole, text)
    for condition, answer in variant.decisions:
        if condition != IS_INCREMENTAL and kinds_in(condition) != {"run"}:
            settings[f"if {condition}"] = answer
    return settings


def _spread(sql: str) -> str:
    """Return the words, strings and signs of the SQL with one space between each two, and no comments."""
    return " ".join(split_words(sql))


def _fill_holes(compiled: str, rendered: str, *, is_strict: bool) -> Holes | None:
    """Return what fills each hole of a rendered text, or None if the text between its holes is not in the SQL."""
    first, *rest = (part.strip() for part in _HOLES.split(rendered))
    if not compiled.startswith(first):
        return None
    position = len(first)
    quotes = first.count("'")
    holes = []
    for index in range(0, len(rest), 2):
        hole, after = rest[index : index + 2]
        if index + 2 == len(rest):
            end = len(compiled) - len(after)
        else:
            end = _find_outside_brackets(compiled, after, position)
        if end < position or not compiled.startswith(after, end):
            return None
        text = compiled[position:end].strip()
        if is_strict and not _may_fill(hole, text, is_in_string=quotes % 2 == 1):
            return None
        holes.append((hole, text))
        position = end + len(after)
        quotes += after.count("'")
    return holes if position == len(compiled) else None


def _may_fill(hole: str, text: str, *, is_in_string: bool) -> bool:
    """Return True if dbt may have written this text for a hole, with nothing else of the template."""
    kinds = kinds_in(hole.lower())
    if "code" in kinds or STAND_IN_START in hole or depends_on_var(hole):
        return True
    if is_in_string:
        return "'" not in text
    return bool((_ONE_TYPE if "type" in kinds else _ONE_VALUE).fullmatch(text))


def _find_outside_brackets(text: str, wanted: str, start: int) -> int:
    """Return the first place of a text from `start` on at which no bracket is open, or -1."""
    depth = 0
    counted_to = start
    place = text.find(wanted, start)
    while place >= 0:
        depth += text.count("(", counted_to, place) - text.count(")", counted_to, place)
        if depth <= 0:
            break
        counted_to = place
        place = text.find(wanted, place + 1)
    return place
