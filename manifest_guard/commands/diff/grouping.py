"""Grouping changes by cause, so that one macro that reaches 300 models is one line."""

from collections import defaultdict
from collections.abc import Iterable

from manifest_guard.findings import JsonPath
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.details import ChangeGroup, SelectionStatus


def groups_of(changes: Iterable[tuple[Change, SelectionStatus]], selector: object = None) -> list[ChangeGroup]:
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
    """For a selected node, those for which it is selected. Where nothing was edited, those with a cause."""
    selecting = [reason for reason in change.reasons if reason.selector] if selection_status == "selected" else []
    reasons = selecting or list(change.reasons)
    explained = [reason for reason in reasons if reason.cause] if change.kind in ("engine", "environment") else []
    return explained or reasons


def topic_of(reason: Reason) -> JsonPath:
    """A reason's path without what is particular to one node."""
    path = reason.path
    if path[:1] == ("columns",):
        return (path[0], *path[2:4]) if path[2:3] == ("config",) else (path[0], *path[2:3])
    if path[:1] in (("config",), ("unrendered_config",)):
        return ("config", *path[1:2])
    return path[:2] if path[:1] in (("macros",), ("contract",)) else path[:1]
