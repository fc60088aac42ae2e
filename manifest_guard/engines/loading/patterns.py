"""How a schema says which strings an engine takes: one pattern of whole words and named forms."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class TextForm(NamedTuple):
    name: str
    sample: str
    pattern: str
    """Has no `|`, so that a whole pattern can be split again."""


_DATE = r"\d{4}-\d\d-\d\d"
_TIME = rf"{_DATE}[Tt ]\d\d:\d\d:\d\d(\.\d+)?"
TEXT_FORMS = (
    TextForm("an empty string", "", ""),
    TextForm("a whole number as text", "12", r"[+-]?\d+"),
    TextForm("a decimal number as text", "1.5", r"[+-]?\d*\.\d+"),
    TextForm("a date", "2024-01-31", _DATE),
    TextForm("a time with no zone", "2024-01-31T10:20:30.5", _TIME),
    TextForm("a time in UTC", "2024-01-31T10:20:30.5Z", rf"{_TIME}[Zz]"),
    TextForm("a time with an offset", "2024-01-31T10:20:30.5+01:00", rf"{_TIME} ?[+-]\d\d:?\d\d"),
    TextForm("a duration such as 30m", "30m", r"(\d+ ?[A-Za-z]+ ?)+"),
    TextForm("a UUID", "a1b2c3d4-0000-4000-8000-a1b2c3d4e5f6", r"(-?[0-9A-Fa-f]){32}"),
    TextForm("a colour such as #a1b2c3", "#a1b2c3", r"#([0-9A-Fa-f]{3}){1,2}"),
)
NUMERIC_FORMS = TEXT_FORMS[1:3]
_SPECIAL = re.compile(r"([.^$*+?()\[\]{}|\\])")


def any_of(words: Iterable[str], forms: Iterable[TextForm] = (), *, any_case: bool = False) -> str:
    spelled = sorted({_SPECIAL.sub(r"\\\1", word.lower() if any_case else word) for word in words})
    if any_case:  # JSON Schema's patterns have no flags
        spelled = [re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word) for word in spelled]
    return f"^({'|'.join([*spelled, *(form.pattern for form in forms)])})$"


def none_of(forms: Iterable[TextForm]) -> str:
    return f"^(?!({'|'.join(form.pattern for form in forms)})$)"


def taken_by(pattern: str) -> tuple[list[str], list[TextForm]]:
    """The words and forms that `any_of` made this pattern from."""
    if not (match := re.fullmatch(r"\^\((?!\?)(.*)\)\$", pattern)):
        return [], []
    forms = {form.pattern: form for form in TEXT_FORMS}
    parts = match[1].split("|")
    words = [re.sub(r"\\(.)|\[([a-z])[A-Z]\]", r"\1\2", part) for part in parts if part not in forms]
    return words, [forms[part] for part in parts if part in forms]


def glossed(pattern: str) -> str:
    """A pattern in words; empty if it is a plain list of them already."""
    words, forms = taken_by(pattern)
    any_case = bool(words) and "[" in pattern.partition("|")[0]
    if not forms and not any_case:
        return ""
    return ", ".join([*words, *(form.name for form in forms)]) + ("; in any case" if any_case else "")
