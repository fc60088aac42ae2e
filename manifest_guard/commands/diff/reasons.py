"""Turning a field that differs into reasons that point at the innermost values."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from manifest_guard.commands.diff.line_diff import unified
from manifest_guard.findings import JsonPath
from manifest_guard.results.changes import Reason

CODE_FIELDS = ("raw_code", "compiled_code", "macro_sql")
_MOST_EXPLAINED = 500  # deepdiff takes about a millisecond for each
_LARGEST_EXPLAINED = 100_000
_unified = lru_cache(maxsize=256)(unified)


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


def code_diff(reason: Reason) -> list[str]:
    """The hunks of a unified diff, if the reason is about code."""
    return _unified(reason.old or "", reason.new or "") if is_code(reason) else []
