"""Grouping changes by cause, so that one macro that reaches 300 models is one line."""

from collections import defaultdict
from collections.abc import Iterable

from manifest_guard.commands.diff.selection import Selector
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.graph import reached
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.details import ChangeGroup, SelectionStatus

_MOST_FOLLOWED = 100  # each costs a walk of the graph


def groups_of(changes: Iterable[tuple[Change, SelectionStatus]], selector: Selector) -> list[ChangeGroup]:
    """Largest first."""
    alike = defaultdict(list)
    for change, selection_status in changes:
        topics = frozenset(topic_of(reason) for reason in leading_reasons(change, selection_status))
        alike[selection_status, change.kind, change.status, topics, change.unique_id.startswith("test.")].append(change)
    groups = []
    for rank, (key, members) in enumerate(sorted(alike.items(), key=lambda group: -len(group[1]))):
        selection_status, status = key[0], key[2]
        downstream = None
        if rank < _MOST_FOLLOWED and selection_status != "quiet" and status != "removed":
            starts = [change.unique_id for change in members]
            downstream = sum(map(selector.is_listed, list(reached(starts, selector.children))[len(starts) :]))
        groups.append(ChangeGroup(selection_status, members, downstream))
    return groups


def leading_reasons(change: Change, selection_status: SelectionStatus) -> list[Reason]:
    """For a selected node, the reasons for which it is selected."""
    return [reason for reason in change.reasons if reason.selector or selection_status != "selected"] or list(
        change.reasons
    )


def topic_of(reason: Reason) -> JsonPath:
    """A reason's path without what is particular to one node."""
    path = reason.path
    if path[:1] == ("columns",):
        return (path[0], *path[2:3])
    return path[:2] if path[:1] in (("config",), ("unrendered_config",), ("macros",), ("contract",)) else path[:1]
