"""The words that stand in SQL for what Jinja would put there. Each is a valid identifier in every dialect."""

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
PARENT = re.compile(r"mg__ref(\d+)__", re.IGNORECASE)
# Around the stand-in for one of dbt's own macros, whose real text differs by adapter.
STAND_IN_START, STAND_IN_END = "\x01", "\x02"


def parent(index: int) -> str:
    return f"mg__ref{index}__"


def placeholder(kind: str, *identity: object) -> str:
    """`run` is a fact of the run, such as its schema; `value` is one SQL expression; `code` is any SQL at all."""
    return f"mg__{kind}{abs(hash(identity))}__"


def kinds_in(text: str) -> set[str]:
    return {match[1].lower() for match in ANY_PLACEHOLDER.finditer(text)}
