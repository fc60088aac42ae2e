"""What a refused value was meant to be, where only one reading makes sense. `fix` and `repair` share this."""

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
_MAX_CHOICES = 20
_TRUTH = {"true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})\.[0-9]{1,15}")
# Putting a string in brackets does not make one of these.
_LISTS_OF_OBJECTS = frozenset(("indexes", "grant_access_to", "constraints", "secondary_indexes", "partitions"))


def describe_expected(expected: Expected) -> str:
    """Such as "a string or a list", or "'day' or 'hour'"."""
    words = [word for word in expected.choices if word.islower() or word.lower() not in expected.choices]
    strings = [f"'{word}'" for word in words if word not in ("true", "false")]
    if len(strings) > _MAX_CHOICES:
        strings = [f"a name such as {strings[0]}"]
    phrases = [_TYPE_PHRASES[name] for name in expected.types if name in _TYPE_PHRASES]
    return join_words([*strings, *expected.forms] or phrases, "or")


def correct_value(key: str | int, value: Any, expected: Expected) -> Any:
    """`value`, found under `key`, in the form that the engine takes; None if that would be a guess."""
    types = expected.types
    if expected.missing:
        return None
    if isinstance(value, list):
        return _only_item(key, value[0], expected) if len(value) == 1 and "array" not in types else None
    if value is None:
        return {} if "object" in types else [] if "array" in types else None
    if expected.choices:
        return _choice(value, expected.choices)
    if isinstance(value, str):
        return _from_text(key, value, types)
    if isinstance(value, bool):
        return str(value).lower() if "string" in types else None
    if isinstance(value, int | float):
        return _from_number(value, types)
    return None


def _choice(value: Any, choices: tuple[str, ...]) -> str | None:
    word = str(value).lower()
    switch = {"false": "off", "true": "on"}.get(word)
    if switch in choices:
        return switch
    alike = sorted(choice for choice in choices if choice.lower() == word and choice != value)
    return alike[-1] if alike else None  # lower case sorts last


def _from_text(key: str | int, text: str, types: tuple[str, ...]) -> Any:
    if "string" in types:
        return None
    if "boolean" in types and text.lower() in _TRUTH:
        return _TRUTH[text.lower()]
    if ("integer" in types or "number" in types) and _INTEGER.fullmatch(text):
        return int(text)
    if "number" in types and _DECIMAL.fullmatch(text):
        return float(text)
    return [text] if "array" in types and text and key not in _LISTS_OF_OBJECTS else None


def _from_number(number: float, types: tuple[str, ...]) -> Any:
    if "integer" in types and isinstance(number, float) and number.is_integer():
        return int(number)
    if "string" in types:
        return str(number)
    return bool(number) if "boolean" in types and number in (0, 1) else None


def _only_item(key: str | int, item: Any, expected: Expected) -> Any:
    name = {bool: "boolean", int: "integer", str: "string"}.get(type(item))
    if not name:
        return None
    fits = item in expected.choices if expected.choices else name in expected.types
    return item if fits else correct_value(key, item, expected)
