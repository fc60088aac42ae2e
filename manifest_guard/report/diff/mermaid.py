"""`diff` as a Mermaid picture of the changed part of the graph. A large change is drawn by cause, not by node."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.wording import summary
from manifest_guard.manifest.entry import TEST_KINDS
from manifest_guard.manifest.graph import reached
from manifest_guard.report.diff import words
from manifest_guard.report.escaping import printable
from manifest_guard.report.finding_text import counted_nodes
from manifest_guard.report.formats import View
from manifest_guard.results.details import ChangeGroup
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import shortened

_MOST_BOXES = 30
_MOST_CAUSES = 12
_MOST_ARROWS = 60
_STYLES = {
    "edit": "fill:#d3f2d8,stroke:#1a7f37,color:#111",
    "noise": "fill:#fff3c4,stroke:#9a6700,color:#111",
    "missed": "fill:#ffd8d3,stroke:#cf222e,color:#111",
    "removed": "fill:#eee,stroke:#888,color:#555,stroke-dasharray:4",
    "downstream": "fill:#fff,stroke:#888,color:#111",
}
_ACTIVE = re.compile(r"[^A-Za-z0-9 _.,+()/-]")


class _Box(NamedTuple):
    lines: Sequence[str]
    style: str
    members: Sequence[str] = ()


def render(report: DiffReport, view: View) -> str:
    details = report.details
    groups = [group for group in details.groups if group.selection_status != "quiet" or _is_removed_node(group)]
    changed = {change.unique_id: group for group in groups for change in group.changes}
    downstream = [key for key in reached(changed, details.children) if key not in changed and not _is_test(key)]
    boxes = list(
        _by_node(changed, downstream) if len(changed) <= _MOST_BOXES * 2 // 3 else _by_group(groups, downstream)
    )
    box_of = {member: index for index, box in enumerate(boxes) for member in box.members}
    ends = ((index, box_of.get(child)) for key, index in box_of.items() for child in details.children.get(key, ()))
    arrows = sorted({(start, end) for start, end in ends if end is not None and end != start})
    boxes = boxes or [_Box([words.totals(report) or words.opening(report)], "downstream")]
    lines = [
        *(f'n{index}["{"<br>".join(map(_label, box.lines))}"]:::{box.style}' for index, box in enumerate(boxes)),
        *(f"n{start} --> n{end}" for start, end in arrows[:_MOST_ARROWS]),
        *(f"classDef {name} {style}" for name, style in _STYLES.items() if any(box.style == name for box in boxes)),
    ]
    return "flowchart LR\n" + "".join(f"  {text}\n" for text in lines)


def _by_node(changed: dict[str, ChangeGroup], downstream: list[str]) -> Iterator[_Box]:
    for key, group in changed.items():
        alone = group._replace(changes=[change for change in group.changes if change.unique_id == key])
        yield _Box([short_name(key), *_caption(alone)], _style(group), [key])
    room = _MOST_BOXES - len(changed)
    yield from (_Box([short_name(key)], "downstream", [key]) for key in downstream[:room])
    if rest := downstream[room:]:
        yield _Box([counted_nodes(rest), "further downstream"], "downstream", rest)


def _by_group(groups: list[ChangeGroup], downstream: list[str]) -> Iterator[_Box]:
    for group in groups[:_MOST_CAUSES]:
        members = [change.unique_id for change in group.changes]
        title = short_name(members[0]) if len(members) == 1 else counted_nodes(members)
        yield _Box([title, *_caption(group)], _style(group), members)
    if rest := [change.unique_id for group in groups[_MOST_CAUSES:] for change in group.changes]:
        yield _Box([counted_nodes(rest), "with other changes"], "edit", rest)
    exposures = [key for key in downstream if key.startswith("exposure.")]
    for members in filter(None, ([key for key in downstream if not key.startswith("exposure.")], exposures)):
        yield _Box([counted_nodes(members), "downstream"], "downstream", members)


def _caption(group: ChangeGroup) -> list[str]:
    kind = group.changes[0].kind
    remark = "not selected" if group.selection_status == "missed" else "" if kind == "edit" else kind
    what = summary(group, show_values=False)
    return [what, f"({remark})"] if remark else [what]


def _style(group: ChangeGroup) -> str:
    if group.selection_status == "selected":
        return "edit" if group.changes[0].kind == "edit" else "noise"
    return "missed" if group.selection_status == "missed" else "removed"


def _is_test(unique_id: str) -> bool:
    return unique_id.partition(".")[0] in TEST_KINDS


def _is_removed_node(group: ChangeGroup) -> bool:
    first = group.changes[0]
    return first.status == "removed" and not _is_test(first.unique_id) and not first.unique_id.startswith("macro.")


def _label(text: str) -> str:
    return _ACTIVE.sub(lambda match: f"#{ord(match[0])};", printable(shortened(text, 50)))
