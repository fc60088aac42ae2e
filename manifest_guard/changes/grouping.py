"""Grouping changes by cause, so that one macro that reaches 300 models is one line of a report."""

from collections import defaultdict
from collections.abc import Iterable

from manifest_guard.findings import JsonPath
from manifest_guard.results.changes import VARS, Change, Reason
from manifest_guard.results.diff import ChangeGroup, SelectionStatus

# These causes are given only where there is nothing else to say, and then only the earliest in this list.
_MINOR_CAUSES = ("same-value", "test-ids", "built-in-macros", "other-writer", "macro-spacing")


def group_changes(changes: Iterable[tuple[Change, SelectionStatus]]) -> list[ChangeGroup]:
    """Return the changes in groups that one sentence can describe, the largest first."""
    members_by_likeness = defaultdict(list)
    for change, selection_status in changes:
        reasons = pick_leading_reasons(change, selection_status)
        causes = frozenset(reason.cause or topic_of(reason) for reason in reasons)
        # A test shares a group with other kinds of node only if a cause explains each of its reasons.
        is_test_apart = change.unique_id.startswith("test.") and not all(reason.cause for reason in reasons)
        likeness = change.kind, change.status, causes, is_test_apart
        members_by_likeness[selection_status, likeness].append(change)
    groups = [ChangeGroup(selection_status, members) for (selection_status, _), members in members_by_likeness.items()]
    return sorted(groups, key=lambda group: -len(group.changes))


def pick_leading_reasons(change: Change, selection_status: SelectionStatus) -> list[Reason]:
    """Return the reasons that are worth saying. For a selected node, they are among those for which it is selected."""
    reasons = change.reasons
    if selection_status == "selected":
        reasons = [reason for reason in reasons if reason.selector] or reasons
    if change.kind in ("engine", "environment"):  # The fields say nothing beside a cause.
        reasons = [reason for reason in reasons if reason.cause] or reasons
    best_rank = min(map(_rank_reason, reasons), default=0)
    return [reason for reason in reasons if _rank_reason(reason) == best_rank]


def topic_of(reason: Reason) -> JsonPath:
    """Return a reason's path without what is particular to one node, such as a column's name or a key inside a value.

    `columns.id.data_type` gives `columns.data_type`, and `unrendered_config.meta.owner` gives `config.meta`.
    """
    path = reason.path
    if not path:
        return ()
    field = path[0]
    if field == "columns":
        inside_column = path[2:]
        if inside_column[:1] == ("config",):
            return (field, *inside_column[:2])
        return (field, *inside_column[:1])
    if field in ("config", "unrendered_config"):
        return ("config", *path[1:2])
    if field in ("macros", "contract", VARS):
        return path[:2]
    return (field,)


def _rank_reason(reason: Reason) -> int:
    """Return 0 for an ordinary reason, and a higher number the less its cause is worth saying."""
    if reason.cause and reason.cause.id in _MINOR_CAUSES:
        return _MINOR_CAUSES.index(reason.cause.id) + 1
    return 0
