"""Say what an engine expected, and what a refused value was meant to be if only one reading makes sense.

`fix` and `repair` share this, so that both make the same correction.
"""

import re
from typing import Any

from manifest_guard.findings import Expected
from manifest_guard.words import join_words

_TYPE_PHRASES = {
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "string": "a string",
    "array": "a list",
    "object": "a mapping",
}
# A longer list of choices is described by its first.
_MAX_CHOICES = 20
_BOOLEAN_BY_WORD = {"true": True, "false": False}
# YAML reads an unquoted `on` or `off` as a boolean.
_SWITCH_BY_WORD = {"true": "on", "false": "off"}
_JSON_TYPE_OF_SCALAR = {bool: "boolean", int: "integer", str: "string"}
# Numbers as text, with no leading zero and with a bounded number of digits. Any such integer fits in 64 bits.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})\.[0-9]{1,15}")
# These configs are lists of mappings, so putting a string in brackets does not mend them.
_LISTS_OF_OBJECTS = frozenset(("indexes", "grant_access_to", "constraints", "secondary_indexes", "partitions"))


def describe_expected(expected: Expected) -> str:
    """Return what an engine takes as a phrase, such as "a string or a list", or "'day' or 'hour'"."""
    # A word that is taken in several cases is named once, in lower case.
    words = [word for word in expected.choices if word.islower() or word.lower() not in expected.choices]
    phrases = [f"'{word}'" for word in words if word not in ("true", "false")]
    if len(phrases) > _MAX_CHOICES:
        phrases = [f"a name such as {phrases[0]}"]
    phrases += expected.forms
    if not phrases:
        phrases = [_TYPE_PHRASES[name] for name in expected.types if name in _TYPE_PHRASES]
    return join_words(phrases, "or")


def correct_value(key: str | int, value: Any, expected: Expected) -> Any:
    """Return the value found under `key` in the form that the engine takes, or None if that would be a guess."""
    types = expected.types
    if expected.missing:
        return None
    if isinstance(value, list):
        if len(value) == 1 and "array" not in types:
            return _correct_only_item(key, value[0], expected)
        return None
    if value is None:
        return _correct_null(types)
    if expected.choices:
        return _correct_choice(value, expected.choices)
    if isinstance(value, str):
        return _correct_text(key, value, types)
    if isinstance(value, bool):
        return str(value).lower() if "string" in types else None
    if isinstance(value, int | float):
        return _correct_number(value, types)
    return None


def _correct_only_item(key: str | int, item: Any, expected: Expected) -> Any:
    """Return the scalar in a list of one, where no list belongs. The scalar is corrected too if it needs to be."""
    json_type = _JSON_TYPE_OF_SCALAR.get(type(item))
    if not json_type:
        return None
    fits = item in expected.choices if expected.choices else json_type in expected.types
    if fits:
        return item
    return correct_value(key, item, expected)


def _correct_null(types: tuple[str, ...]) -> Any:
    """Return the empty mapping or list that a null stands for, or None if the place takes neither."""
    if "object" in types:
        return {}
    if "array" in types:
        return []
    return None


def _correct_choice(value: Any, choices: tuple[str, ...]) -> str | None:
    """Return `on` or `off` for a boolean, or else the choice that differs from the value only in case or type."""
    word = str(value).lower()
    switch = _SWITCH_BY_WORD.get(word)
    if switch in choices:
        return switch
    alike = [choice for choice in choices if choice.lower() == word and choice != value]
    return max(alike, default=None)  # Lower case sorts last, and is preferred.


def _correct_text(key: str | int, text: str, types: tuple[str, ...]) -> Any:
    """Return the boolean or the number that a string spells, or the string as a list of one."""
    if "string" in types:
        return None
    if "boolean" in types and text.lower() in _BOOLEAN_BY_WORD:
        return _BOOLEAN_BY_WORD[text.lower()]
    if ("integer" in types or "number" in types) and _INTEGER.fullmatch(text):
        return int(text)
    if "number" in types and _DECIMAL.fullmatch(text):
        return float(text)
    if "array" in types and text and key not in _LISTS_OF_OBJECTS:
        return [text]
    return None


def _correct_number(number: float, types: tuple[str, ...]) -> Any:
    """Return a number as the integer, the string or the boolean that it stands for."""
    if "integer" in types and isinstance(number, float) and number.is_integer():
        return int(number)
    if "string" in types:
        return str(number)
    if "boolean" in types and number in (0, 1):
        return bool(number)
    return None
