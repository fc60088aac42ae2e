"""Types so far apart that no warehouse takes one for another."""

import re

_FAMILIES = {
    "text": r"n?(var)?char(acter)?( varying)?|text|string|bpchar",
    "number": r"u?(tiny|small|big|huge)?int(eger|\d+)?|(big)?(decimal|numeric)|number|float\d*|real"
    r"|double( precision)?",
    "boolean": r"bool(ean)?",
    "time": r"date|datetime\w*|timestamp[\w ]*",
}


def family_of(type_name: str) -> str:
    """Empty for any other type."""
    base = re.sub(r"\(.*?\)", "", type_name).strip().lower()
    return next((family for family, pattern in _FAMILIES.items() if re.fullmatch(pattern, base)), "")
