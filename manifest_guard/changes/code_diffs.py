"""The line-by-line diff for a reason that is about the code of a node or a macro."""

import difflib
from functools import lru_cache
from itertools import pairwise

from manifest_guard.results.changes import Reason

REWRITTEN = "@@ rewritten @@"
"""The whole diff of code that is too long, and differs in too many places, to be compared line by line."""

_CODE_FIELDS = ("raw_code", "compiled_code", "macro_sql")
# difflib's time grows with the lines of a text times the places where it differs. These keep it to about a second.
_MOST_LINES = 20_000
_MOST_LINES_TIMES_EDITS = 4_000_000
_HEADER_LINES = 2  # A unified diff opens with the names of the two files.


def is_code(reason: Reason) -> bool:
    """Return True if the reason's two values are code: a node's own, its compiled SQL, or a macro's."""
    path = reason.path
    return bool(path) and path[-1] in _CODE_FIELDS and path[0] in (*_CODE_FIELDS, "macros")


def diff_code(reason: Reason) -> list[str]:
    """Return the hunks of a unified diff, if the reason is about code."""
    if not is_code(reason):
        return []
    return _diff_lines(reason.old or "", reason.new or "")


@lru_cache(maxsize=256)  # One edited macro is a reason of every node that calls it.
def _diff_lines(old: str, new: str) -> list[str]:
    before, after = old.splitlines(), new.splitlines()
    if before == after:
        return []
    # Each place that differs puts two lines side by side that were not so before.
    edit_count = len(set(pairwise(after)) - set(pairwise(before)))
    is_too_slow = len(before) > _MOST_LINES or len(before) * edit_count > _MOST_LINES_TIMES_EDITS
    if before and after and is_too_slow:
        return [REWRITTEN]
    return list(difflib.unified_diff(before, after, n=2, lineterm=""))[_HEADER_LINES:]
