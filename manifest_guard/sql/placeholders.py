"""The words that stand in SQL for what Jinja would put there. Each is a valid identifier in every dialect.

A placeholder is spelled `mg__<kind><number>__`, and these are the kinds:

    ref     A parent. The number is its position among the node's parents.
    this    The node's own table. It has no number.
    run     A fact of the run, such as its schema.
    type    The type of a parent's column.
    value   One SQL expression that is not known.
    code    Any SQL at all.

For the last four the number is a hash of the Jinja, so the same Jinja gives the same word in both manifests. It starts
with a zero if it depends on a var whose value is not known.
"""

import re

PREFIX = "mg__"
THIS = "mg__this__"
"""The model's own table."""
LISTING = "mg_listing"
"""A call that stands for the names of a parent's columns."""
TYPE = "mg_type_"
"""The start of a type whose spelling on this adapter is not known, as of `dbt.type_float()`. It equals no other."""
ANY_PLACEHOLDER = re.compile(r"mg__(ref|this|run|type|value|code)(\d*)__", re.IGNORECASE)
UNKNOWN_TEXT = re.compile(r"mg__(?:run|value|code)\d+__", re.IGNORECASE)
"""Matches a placeholder for text that is not known, as opposed to one for a table."""
PARENT = re.compile(r"mg__ref(\d+)__", re.IGNORECASE)
TARGET_PARTS = {"database": "mg__run1__", "schema": "mg__run2__"}
"""The placeholders for `target.database` and `target.schema`."""
VAR_MARK = "mg__value0__"
"""A placeholder whose identity holds this word, or another that depends on a var, depends on a var too."""
_FROM_VAR = re.compile(r"mg__(?:run|value|code)0")
# These two marks enclose a stand-in, which reads the same columns as the text that dbt would write there.
STAND_IN_START = "\x01"
STAND_IN_END = "\x02"


def parent(index: int) -> str:
    """Return the placeholder for the parent at this position."""
    return f"mg__ref{index}__"


def placeholder(kind: str, identity: str) -> str:
    """Return a placeholder of the kind `run`, `type`, `value` or `code`. Equal identities give the same word."""
    zero = "0" if depends_on_var(identity) else ""
    return f"mg__{kind}{zero}{abs(hash(identity)) + 3}__"


def depends_on_var(text: str) -> bool:
    """Return True if the text holds a placeholder that depends on a var whose value is not known."""
    return _FROM_VAR.search(text) is not None


def kinds_in(text: str) -> set[str]:
    """Return the kinds of the placeholders that the text holds."""
    return {match[1].lower() for match in ANY_PLACEHOLDER.finditer(text)}
