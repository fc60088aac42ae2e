"""Sorts data types into families, which lie so far apart that no warehouse takes one for another.

A column's `type` is its family, and after a colon its name if the SQL gives one: "number", or "number:DECIMAL(12,2)".
"""

import re

from manifest_guard.sql import placeholders

# Each pattern matches the whole name of a type, without its sizes.
_FAMILIES = {
    "text": r"n?(var)?char(acter)?( varying)?|text|string|bpchar",
    "number": r"u?(tiny|small|big|huge)?int(eger|\d+)?|(big)?(decimal|numeric)|number|float\d*|real"
    r"|double( precision)?",
    "boolean": r"bool(ean)?",
    "time": r"date|datetime\w*|timestamp[\w ]*",
}
# Within a family, a function may take only whole numbers, only exact ones, or only dates. Each pattern is searched for.
_KINDS = {"whole": r"int(eger|\d+)?$", "exact": "decimal|num", "float": "float|real|double", "moment": "time"}


def family_of(type_name: str) -> str:
    """Return "text", "number", "boolean" or "time" for a type such as `varchar(10)`, or "" for any other type."""
    base = re.sub(r"\(.*?\)", "", type_name).strip().lower()
    for family, pattern in _FAMILIES.items():
        if re.fullmatch(pattern, base):
            return family
    return ""


def describe_type(data_type: str) -> str:
    """Return a column's `type` for a message: its name if the SQL gives one, or else its family."""
    family, _, name = data_type.lower().partition(":")
    if " with " in family:  # These are the two sides of a union.
        return " with ".join(map(describe_type, family.split(" with ")))
    return name.removeprefix(placeholders.TYPE) or family or "an unwritten type"


def may_refuse_new_type(old: str, new: str) -> bool:
    """Return True if an expression that takes the old type may refuse the new one. Each is a column's `type`."""
    old_family, _, old_name = old.lower().partition(":")
    new_family, _, new_name = new.lower().partition(":")
    if old_family != new_family:
        return True
    if old_family == "text" or not old_name or not new_name:
        return False
    return _kind_of(old_name) != _kind_of(new_name)


def _kind_of(type_name: str) -> str:
    """Return the key in `_KINDS` that a type belongs to. Any other type is a kind of its own."""
    base = type_name.partition("(")[0]
    for kind, pattern in _KINDS.items():
        if re.search(pattern, base):
            return kind
    return base
