"""Grouping changes by cause, so that one macro that reaches 300 models is one line."""

from collections import defaultdict
from collections.abc import Iterable

from manifest_guard.findings import JsonPath
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import ChangeGroup, SelectionStatus

# Causes that are said only where there is nothing else to say, and then only the first.
_FAINT = ("same-value", "test-ids", "built-in-macros", "other-writer", "macro-spacing")


def groups_of(changes: Iterable[tuple[Change, SelectionStatus]]) -> list[ChangeGroup]:
    """Largest first."""
    alike = defaultdict(list)
    for change, selection_status in changes:
        reasons = leading_reasons(change, selection_status)
        causes = frozenset(reason.cause or topic_of(reason) for reason in reasons)
        is_test = change.unique_id.startswith("test.") and not all(reason.cause for reason in reasons)
        alike[selection_status, change.kind, change.status, causes, is_test].append(change)
    groups = (ChangeGroup(key[0], members) for key, members in alike.items())
    return sorted(groups, key=lambda group: -len(group.changes))


def leading_reasons(change: Change, selection_status: SelectionStatus) -> list[Reason]:
    """Those that are worth saying. For a selected node they are among those for which it is selected."""
    selecting = [reason for reason in change.reasons if reason.selector] if selection_status == "selected" else []
    reasons = selecting or list(change.reasons)
    if change.kind in ("engine", "environment"):  # the fields say nothing beside a cause
        reasons = [reason for reason in reasons if reason.cause] or reasons
    least = min(map(_faintness, reasons), default=0)
    return [reason for reason in reasons if _faintness(reason) == least]


def _faintness(reason: Reason) -> int:
    return _FAINT.index(reason.cause.id) + 1 if reason.cause and reason.cause.id in _FAINT else 0


def topic_of(reason: Reason) -> JsonPath:
    """A reason's path without what is particular to one node."""
    path = reason.path
    if path[:1] == ("columns",):
        return (path[0], *path[2:4]) if path[2:3] == ("config",) else (path[0], *path[2:3])
    if path[:1] in (("config",), ("unrendered_config",)):
        return ("config", *path[1:2])
    return path[:2] if path[:1] in (("macros",), ("contract",)) else path[:1]
