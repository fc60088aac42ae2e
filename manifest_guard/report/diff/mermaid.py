"""`diff` as a Mermaid picture: the changed models, the breaks and the exposures, with the rest as counts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from manifest_guard.manifest.entry import TEST_KINDS, kind_of
from manifest_guard.manifest.graph import find_reachable
from manifest_guard.report.diff import verdict
from manifest_guard.report.diff.row import Rank, Row, chosen
from manifest_guard.report.diff.rows import rows_of
from manifest_guard.report.escaping import escape_for_terminal
from manifest_guard.report.finding_text import count_nodes
from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import short_name, shorten

_MOST_CHANGES = 12
_MOST_NAMED = 6  # of the breaks, and of the exposures
_MOST_ARROWS = 60
_STYLES = {
    "edits": "fill:#d3f2d8,stroke:#1a7f37,color:#111",
    "noise": "fill:#eee,stroke:#888,color:#111",
    "missed": "fill:#fff3c4,stroke:#9a6700,color:#111",
    "broken": "fill:#ffd8d3,stroke:#cf222e,color:#111",
    "exposure": "fill:#ddf4ff,stroke:#0969da,color:#111",
    "removed": "fill:#eee,stroke:#888,color:#555,stroke-dasharray:4",
    "downstream": "fill:#fff,stroke:#888,color:#111",
}
_ACTIVE = re.compile(r"[^A-Za-z0-9 _.,+()/-]")


class _Box(NamedTuple):
    lines: Sequence[str]
    style: str
    members: Sequence[str] = ()


def render(report: DiffReport, view: View) -> str:
    boxes = list(_boxes(report))
    if not boxes or report.outcome.verdict == "unproved" or report.details.doubts:
        boxes.append(_Box([verdict.sentence(report)], "downstream"))
    lines = [
        *(f'n{index}["{"<br>".join(map(_label, box.lines))}"]:::{box.style}' for index, box in enumerate(boxes)),
        *(f"n{start} --> n{end}" for start, end in _arrows(report, boxes)[:_MOST_ARROWS]),
        *(f"classDef {name} {style}" for name, style in _STYLES.items() if any(box.style == name for box in boxes)),
    ]
    return "flowchart LR\n" + "".join(f"  {text}\n" for text in lines)


def _boxes(report: DiffReport) -> Iterator[_Box]:
    impact = report.outcome.impact
    broken = {each.unique_id: each.column for each in impact.broken} if impact else {}
    rows = [
        row for row in rows_of(report, show_values=False) if row.section != "quiet" and any(map(_is_drawn, row.ids))
    ]
    if sum(1 if row.title else len(row.changes) for row in rows) <= _MOST_CHANGES:
        rows = [each for row in rows for each in _apart(row)]
    shown = chosen(rows, _MOST_CHANGES)
    yield from (_change(row, broken) for row in shown)
    drawn = {key for row in shown for key in row.ids}
    changed = [key for row in rows for key in row.ids if _is_drawn(key)]
    yield from _count([key for key in changed if key not in drawn and key not in broken], "with other changes", "edits")
    failing = sorted(broken.keys() - drawn, key=lambda key: (kind_of(key) != "model", key))
    for key in failing[:_MOST_NAMED]:
        yield _Box([short_name(key), f"breaks on {broken[key]}" if broken[key] else "breaks"], "broken", [key])
    yield from _count(failing[_MOST_NAMED:], "broken too", "broken")
    known = {*changed, *broken}
    below = [key for key in find_reachable(changed, report.details.children) if key not in known and _is_drawn(key)]
    owners = {each.unique_id: each.owner for each in impact.affected} if impact else dict.fromkeys(below, "")
    exposures = [key for key in below if kind_of(key) == "exposure" and key in owners]
    for key in exposures[:_MOST_NAMED]:
        yield _Box([short_name(key), f"owner {owners[key]}" if owners[key] else "exposure"], "exposure", [key])
    yield from _count(exposures[_MOST_NAMED:], "affected too", "exposure")
    yield from _count([key for key in below if kind_of(key) != "exposure"], "downstream", "downstream")


def _apart(row: Row) -> list[Row]:
    """A box for each node. The words on added or removed nodes count them, so they no longer hold."""
    if row.title or len(row.changes) == 1 or (row.rank, row.changes[0].status) == (Rank.LOSS, "added"):  # renamed
        return [row]
    changes = (change for change in row.changes if _is_drawn(change.unique_id))
    is_counted = row.changes[0].status != "modified" and row.section != "noise"
    return [row._replace(changes=[change], what=change.status if is_counted else row.what) for change in changes]


def _change(row: Row, broken: Mapping[str, object]) -> _Box:
    first = row.changes[0]
    title = row.title or (short_name(first.unique_id) if len(row.changes) == 1 else count_nodes(row.ids, "node"))
    if not broken.keys().isdisjoint(row.ids):
        return _Box([title, row.what, "(breaks)" if len(row.changes) == 1 else "(some break)"], "broken", row.ids)
    remarks = ["(not selected)"] if row.section == "missed" else [f"({first.kind})"] if row.section == "noise" else []
    style = "removed" if first.status == "removed" and not row.title else row.section
    return _Box([title, row.what, *remarks], style, row.ids)


def _count(ids: Sequence[str], caption: str, style: str) -> list[_Box]:
    return [_Box([count_nodes(ids, "node"), caption], style, ids)] if ids else []


def _arrows(report: DiffReport, boxes: Sequence[_Box]) -> list[tuple[int, int]]:
    box_of = {member: index for index, box in enumerate(boxes) for member in box.members}
    edges = [(key, child) for key in box_of for child in report.details.children.get(key, ())]
    edges += [(each.parent, each.unique_id) for each in (report.outcome.impact.broken if report.outcome.impact else ())]
    return sorted({(box_of[a], box_of[b]) for a, b in edges if a in box_of and box_of.get(b, box_of[a]) != box_of[a]})


def _is_drawn(unique_id: str) -> bool:
    return kind_of(unique_id) not in (*TEST_KINDS, "macro")


def _label(text: str) -> str:
    return _ACTIVE.sub(lambda match: f"#{ord(match[0])};", escape_for_terminal(shorten(text, 80)))
