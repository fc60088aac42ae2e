"""Turning a field that differs into reasons that point at the innermost values."""

import difflib
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import orjson

from manifest_guard.findings import JsonPath
from manifest_guard.results.changes import Reason

CODE_FIELDS = ("raw_code", "compiled_code", "macro_sql")
_MOST_EXPLAINED = 500  # deepdiff takes about a millisecond for each
_LARGEST_EXPLAINED = 100_000
# difflib's time grows with the lines of a text times the places where it differs. These keep it to about a second.
_MOST_LINES = 20_000
_MOST_LINES_TIMES_EDITS = 4_000_000
REWRITTEN = "@@ rewritten @@"
"""The whole diff of code that is too long, and differs in too many places, to be compared line by line."""


class Explainer:
    """Runs deepdiff once for each distinct pair of mappings. Past its limits, a reason holds both values whole."""

    def __init__(self) -> None:
        self._known: dict[bytes, list[tuple[JsonPath, Any, Any]]] = {}

    def reasons(self, selector: str | None, path: JsonPath, old: Any, new: Any) -> list[Reason]:
        leaves = self._leaves(old, new) if isinstance(old, dict) and isinstance(new, dict) else []
        return [Reason(selector, (*path, *inner), *values) for inner, *values in leaves or [((), old, new)]]

    def _leaves(self, old: dict[str, Any], new: dict[str, Any]) -> list[tuple[JsonPath, Any, Any]]:
        key = orjson.dumps([old, new])
        if key not in self._known and len(self._known) < _MOST_EXPLAINED and len(key) <= _LARGEST_EXPLAINED:
            self._known[key] = sorted(_deep_differences(old, new), key=lambda leaf: str(leaf[0]))
        return self._known.get(key, [])


def _deep_differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[tuple[JsonPath, Any, Any]]:
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    for levels in DeepDiff(old, new, view="tree", zip_ordered_iterables=True, ignore_private_variables=False).values():
        for level in levels:
            before, after = (None if value is notpresent else value for value in (level.t1, level.t2))
            if before is not None or after is not None:
                yield tuple(level.path(output_format="list")), before, after


def is_code(reason: Reason) -> bool:
    return bool(reason.path) and reason.path[-1] in CODE_FIELDS and reason.path[0] in (*CODE_FIELDS, "macros")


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
    edits = len(set(pairwise(after)) - set(pairwise(before)))
    if before and after and (len(before) > _MOST_LINES or len(before) * edits > _MOST_LINES_TIMES_EDITS):
        return [REWRITTEN]
    file_names = 2
    return list(difflib.unified_diff(before, after, n=2, lineterm=""))[file_names:]
