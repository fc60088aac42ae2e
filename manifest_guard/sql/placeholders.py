"""The words that stand in SQL for what Jinja would put there. Each is a valid identifier in every dialect.

A placeholder is spelled `mg__<kind><number>__`, and these are the kinds:

    ref     A parent. The number is its position among the node's parents.
    this    The node's own table. It has no number.
    run     A fact of the run, such as its schema.
    value   One SQL expression that is not known.
    code    Any SQL at all.

For the last three the number is a hash of the Jinja, so the same Jinja gives the same word in both manifests.
"""

import re

PREFIX = "mg__"
THIS = "mg__this__"
"""The model's own table."""
LISTING = "mg_listing"
"""A call that stands for the names of a parent's columns."""
TYPE = "mg_type_"
"""The start of a type that the adapter spells, such as `dbt.type_float()`. It equals no written type."""
ANY_PLACEHOLDER = re.compile(r"mg__(ref|this|run|value|code)(\d*)__", re.IGNORECASE)
UNKNOWN_TEXT = re.compile(r"mg__(?:run|value|code)\d+__", re.IGNORECASE)
"""Matches a placeholder for text that is not known, as opposed to one for a table."""
PARENT = re.compile(r"mg__ref(\d+)__", re.IGNORECASE)
# These two marks enclose the stand-in for one of dbt's own macros, whose real text differs by adapter.
STAND_IN_START = "\x01"
STAND_IN_END = "\x02"


def parent(index: int) -> str:
    """Return the placeholder for the parent at this position."""
    return f"mg__ref{index}__"


def placeholder(kind: str, *identity: object) -> str:
    """Return a placeholder of the kind `run`, `value` or `code`. Equal identities give the same word."""
    return f"mg__{kind}{abs(hash(identity))}__"


def kinds_in(text: str) -> set[str]:
    """Return the kinds of the placeholders that the text holds."""
    return {match[1].lower() for match in ANY_PLACEHOLDER.finditer(text)}
