"""Says what a change does to each node and column of the page: broken, unchecked, changed or proved the same."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from manifest_guard.changes.code_diffs import diff_code
from manifest_guard.findings import Source
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.report.page.losses import find_column, find_read_node, identify, lacks_column
from manifest_guard.results.changes import Change
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import BrokenNode, Impact, NodeImpact
from manifest_guard.results.project_map import MappedNode, NodeColumn
from manifest_guard.words import short_name

# A node has the first of these that is true of it. `reached` is for one that is not edited, but may differ.
NodeStatus = Literal["broken", "unchecked", "removed", "added", "changed", "reached", "same", ""]
_STATUSES: tuple[NodeStatus, ...] = get_args(NodeStatus)


class ColumnMark(NamedTuple):
    """What a change does to one column. One that is `absent` is read, though its node never had it."""

    status: Literal["removed", "absent", "added", "changed"]
    note: str = ""


class MarkedBreak(NamedTuple):
    """One way in which a node breaks."""

    parent: str
    """What it reads, or the node itself if the fault lies within it."""
    column: NodeColumn | None
    """The column at fault, if the map has it."""
    source: Source | None


@dataclass
class NodeMark:
    """What a change does to one node."""

    status: NodeStatus = ""
    is_edited: bool = False
    """Whether the node itself differs, by what may be an edit."""
    notes: list[str] = field(default_factory=list)
    project: str = ""
    """The name of the other project, if the node is in one."""
    columns: dict[str, ColumnMark] = field(default_factory=dict)
    keeps_other_columns: bool = False
    """Whether the columns that have no mark are proved the same."""
    breaks: list[MarkedBreak] = field(default_factory=list)
    code_diff: list[str] = field(default_factory=list)
    """The edit to its own code, which may hold a secret."""

    def raise_to(self, status: NodeStatus) -> None:
        """Take this status, unless the node already has a worse one."""
        self.status = min(self.status, status, key=_STATUSES.index)


def mark_nodes(
    nodes: Mapping[str, MappedNode],
    report: DiffReport,
    *,
    summaries: Mapping[str, str],
    break_reasons: Mapping[str, str],
) -> dict[str, NodeMark]:
    """Return the mark of each node that the change touches.

    `summaries` say in a few words what changed in a node, and `break_reasons` why each broken node is so.
    """
    outcome, details = report
    marks: dict[str, NodeMark] = defaultdict(NodeMark)
    for group in details.groups:
        for change in group.changes:
            if change.unique_id in nodes:
                _mark_change(marks[change.unique_id], change, report, summaries.get(change.unique_id, ""))
    for unique_id, effect in details.effects.items():
        if unique_id in nodes:
            _mark_effect(marks[unique_id], nodes[unique_id], effect, has_answer=not details.doubts)
            # Of a node that will fail, the reason only repeats the break.
            if unique_id not in break_reasons or effect.effect != "unknown":
                _note_reason(marks[unique_id], effect.reason)
    for unique_id, reason in break_reasons.items():
        if unique_id in nodes:
            _mark_broken(marks[unique_id], reason)
    if outcome.impact:
        _locate_breaks(marks, nodes, outcome.impact)
        _mark_doubts(marks, outcome.impact, report)
        _mark_consumers(marks, outcome.impact)
        _mark_kept_columns(marks, outcome.impact, report)
    return dict(marks)


def locate_break(nodes: Mapping[str, MappedNode], broken: BrokenNode) -> NodeColumn | None:
    """Return the column at fault in what a broken node reads, or None if no column of the map is."""
    parent = nodes.get(find_read_node(nodes, broken))
    if not parent or not broken.column:
        return None
    return find_column(parent, broken.column)


def _mark_change(mark: NodeMark, change: Change, report: DiffReport, summary: str) -> None:
    mark.is_edited = change.may_be_edit
    if change.status != "modified":
        mark.raise_to(change.status)
    elif change.may_be_edit and change.unique_id not in report.details.effects:
        mark.raise_to("changed")
    if successor := report.details.successors.get(change.unique_id):
        mark.notes.append(f"Replaced by {short_name(successor.unique_id)}.")
    elif summary and change.status == "modified":
        mark.notes.append(f"Change: {summary}.")
    for reason in change.reasons:
        if not reason.chain:  # A macro's diff would be repeated for each node that calls it.
            mark.code_diff += diff_code(reason)


def _mark_effect(mark: NodeMark, node: MappedNode, effect: NodeImpact, *, has_answer: bool) -> None:
    if effect.effect != "none":
        mark.raise_to("changed" if effect.edited else "reached")
    elif has_answer:
        mark.raise_to("same")
    if effect.reworded:
        mark.notes.append("Its SQL has other words, and only the warehouse can say that they are valid.")

    by_name = dict.fromkeys(effect.changed, ColumnMark("changed"))
    by_name |= dict.fromkeys(effect.added, ColumnMark("added"))
    by_name |= dict.fromkeys(effect.removed, ColumnMark("removed"))
    for old, new in effect.renamed.items():
        by_name[new] = ColumnMark("added", f"Renamed from {old}.")
        by_name[old] = ColumnMark("removed", f"Renamed to {new}.")
    for name, column_mark in by_name.items():
        if column := find_column(node, name):
            mark.columns.setdefault(column.name, column_mark)


def _note_reason(mark: NodeMark, reason: str) -> None:
    if reason and not any(reason in note for note in mark.notes):
        mark.notes.append(f"Effect: {reason}.")


def _mark_broken(mark: NodeMark, reason: str) -> None:
    mark.notes.insert(0, f"Break: {reason}.")
    if mark.status != "removed":
        mark.raise_to("broken")


def _locate_breaks(marks: Mapping[str, NodeMark], nodes: Mapping[str, MappedNode], impact: Impact) -> None:
    """Give each broken node its lines, and mark the column that it misses."""
    for broken in impact.broken:
        parent_id, column = find_read_node(nodes, broken), locate_break(nodes, broken)
        mark = marks[identify(broken.unique_id, broken.consumer)]
        mark.project = broken.consumer or ""
        mark.breaks.append(MarkedBreak(parent_id, column, broken.source))
        if parent_id != broken.parent:  # It is in the other project too.
            marks[parent_id].project = broken.consumer or ""
            marks[parent_id].raise_to("reached")
        if column and lacks_column(broken):
            marks[parent_id].columns.setdefault(column.name, ColumnMark("removed" if broken.origin else "absent"))


def _mark_doubts(marks: Mapping[str, NodeMark], impact: Impact, report: DiffReport) -> None:
    """Mark the nodes at which doubt starts, and tell of it in those below that may differ."""
    for unchecked in impact.unchecked:
        mark = marks[identify(unchecked.unique_id, unchecked.consumer)]
        # Hundreds of models may read a var, and the few that were edited must not be lost among them.
        if unchecked.kind != "var" or mark.status not in ("changed", "added"):
            mark.raise_to("unchecked")
        mark.project = unchecked.consumer or ""
        mark.notes.append(f"Not checked: {unchecked.reason}. To settle it: {unchecked.remedy}.")
    starts = [unchecked.unique_id for unchecked in impact.unchecked if not unchecked.consumer]
    for unique_id, reached_from in find_reachable(starts, report.details.children).items():
        if reached_from and unique_id in marks and marks[unique_id].status in ("changed", "reached"):
            marks[unique_id].notes.append("It is below a node that could not be checked, and inherits that doubt.")


def _mark_kept_columns(marks: Mapping[str, NodeMark], impact: Impact, report: DiffReport) -> None:
    """Mark the nodes in which every column is proved the same, but for those that are named."""
    details = report.details
    if details.doubts:
        return
    doubted = find_reachable((unchecked.unique_id for unchecked in impact.unchecked), details.children)
    checked = set(details.checked) - doubted.keys()
    for unique_id, mark in marks.items():
        keeps_rows = unique_id in details.effects and details.effects[unique_id].effect == "columns"
        is_sound = mark.status in ("changed", "reached") and unique_id in checked
        mark.keeps_other_columns = mark.status == "same" or (keeps_rows and is_sound)


def _mark_consumers(marks: Mapping[str, NodeMark], impact: Impact) -> None:
    for affected in impact.affected:
        if affected.kind == "consumer":
            mark = marks[identify(affected.unique_id, affected.type)]
            mark.raise_to("reached")
            mark.project = affected.type
