"""Types so far apart that no warehouse takes one for another."""

import re

_FAMILIES = {
    "text": r"n?(var)?char(acter)?( varying)?|text|string|bpchar",
    "number": r"u?(tiny|small|big|huge)?int(eger|\d+)?|(big)?(decimal|numeric)|number|float\d*|real"
    r"|double( precision)?",
    "boolean": r"bool(ean)?",
    "time": r"date|datetime\w*|timestamp[\w ]*",
}
_KINDS = {"whole": r"int(eger|\d+)?$", "exact": "decimal|num", "float": "float|real|double", "moment": "time"}


def may_fit_otherwise(old: str, new: str) -> bool:
    """Return True if an expression that takes the old type may refuse the new one. Each is a column's `type`."""
    (old_family, _, old_name), (new_family, _, new_name) = (each.lower().partition(":") for each in (old, new))
    if old_family != new_family:
        return True
    if old_family == "text" or not old_name or not new_name:
        return False
    return _kind_of(old_name) != _kind_of(new_name)


def _kind_of(type_name: str) -> str:
    """Within a family, a function may take only whole numbers, only exact ones, or only dates."""
    base = type_name.partition("(")[0]
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, base)), base)


def family_of(type_name: str) -> str:
    """Empty for any other type."""
    base = re.sub(r"\(.*?\)", "", type_name).strip().lower()
    return next((family for family, pattern in _FAMILIES.items() if re.fullmatch(pattern, base)), "")
