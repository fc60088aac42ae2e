"""`--format mermaid`: a picture of the changed nodes, the breaks and the exposures, with the rest as counts.

The rows and the verdict come from the `Document`. What lies below them comes from the graph and the `Impact`.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from manifest_guard.manifest.entry import TEST_KINDS, kind_of
from manifest_guard.manifest.graph import Edges, find_reachable
from manifest_guard.report.diff.document import Document, build_document
from manifest_guard.report.diff.rows import Rank, Row, choose_rows
from manifest_guard.report.escaping import escape_for_terminal
from manifest_guard.report.finding_text import count_nodes
from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import Impact
from manifest_guard.words import short_name, shorten

_MOST_CHANGES = 12
_MOST_NAMED = 6  # So many breaks, and so many exposures, get a box each.
_MOST_ARROWS = 60
_LONGEST_LINE = 80
_STYLES = {
    "edits": "fill:#d3f2d8,stroke:#1a7f37,color:#111",
    "noise": "fill:#eee,stroke:#888,color:#111",
    "missed": "fill:#fff3c4,stroke:#9a6700,color:#111",
    "broken": "fill:#ffd8d3,stroke:#cf222e,color:#111",
    "exposure": "fill:#ddf4ff,stroke:#0969da,color:#111",
    "removed": "fill:#eee,stroke:#888,color:#555,stroke-dasharray:4",
    "downstream": "fill:#fff,stroke:#888,color:#111",
}
# Any character but these few might be syntax to Mermaid, or to the HTML that it makes.
_UNSAFE_CHARACTER = re.compile(r"[^A-Za-z0-9 _.,+()/-]")


class _Box(NamedTuple):
    """One box of the picture."""

    lines: Sequence[str]
    style: str
    """A key of `_STYLES`."""
    unique_ids: Sequence[str] = ()
    """The nodes that it stands for, whose edges become its arrows."""


def render(report: DiffReport, view: View) -> str:
    """Return the source of a flowchart. It never holds values or SQL, whatever the view."""
    document = build_document(report, show_values=False)
    impact = report.outcome.impact
    boxes = list(_draw_boxes(document, impact))
    # Without the verdict, a picture that lacks something would read as if nothing were wrong.
    if not boxes or report.outcome.verdict == "unproved" or report.details.doubts:
        boxes.append(_Box([document.verdict], "downstream"))

    lines = []
    for index, box in enumerate(boxes):
        label = "<br>".join(map(_escape, box.lines))
        lines.append(f'n{index}["{label}"]:::{box.style}')
    for start, end in _find_arrows(boxes, document.children, impact)[:_MOST_ARROWS]:
        lines.append(f"n{start} --> n{end}")
    used_styles = {box.style for box in boxes}
    lines += [f"classDef {name} {style}" for name, style in _STYLES.items() if name in used_styles]
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def _draw_boxes(document: Document, impact: Impact | None) -> Iterator[_Box]:
    """Yield the boxes of the changes, then of the other nodes that break, then of the rest downstream."""
    broken_columns = {}
    if impact:
        broken_columns = {node.unique_id: node.column for node in impact.broken}
    rows = _list_drawable_rows(document)
    shown = choose_rows(rows, _MOST_CHANGES)
    for row in shown:
        yield _draw_row(row, broken_columns.keys())

    drawn = {unique_id for row in shown for unique_id in row.unique_ids}
    changed = [unique_id for row in rows for unique_id in filter(_is_drawable, row.unique_ids)]
    undrawn = [unique_id for unique_id in changed if unique_id not in drawn and unique_id not in broken_columns]
    yield from _draw_count(undrawn, "with other changes", "edits")
    yield from _draw_breaks({node: column for node, column in broken_columns.items() if node not in drawn})

    covered = {*changed, *broken_columns}
    reached = find_reachable(changed, document.children)
    below = [unique_id for unique_id in reached if unique_id not in covered and _is_drawable(unique_id)]
    yield from _draw_exposures([unique_id for unique_id in below if kind_of(unique_id) == "exposure"], impact)
    others = [unique_id for unique_id in below if kind_of(unique_id) != "exposure"]
    yield from _draw_count(others, "downstream", "downstream")


def _list_drawable_rows(document: Document) -> list[Row]:
    """Return the rows to draw. If there is room for a box for each node, they are split up."""
    rows = [row for row in document.rows if row.category != "quiet" and any(map(_is_drawable, row.unique_ids))]
    boxes_needed = sum(1 if row.names_source else len(row.changes) for row in rows)
    if boxes_needed > _MOST_CHANGES:
        return rows
    return [part for row in rows for part in _split_row(row)]


def _split_row(row: Row) -> list[Row]:
    """Return a row for each node. A package stays whole, and so do renames, whose words name only the first."""
    first = row.changes[0]
    is_rename = row.rank == Rank.LOSS and first.status == "added"
    if row.names_source or is_rename or len(row.changes) == 1:
        return [row]
    # Words such as "2 models added" are not true of one node.
    if first.status != "modified" and row.category != "noise":
        row = row._replace(what=first.status)
    return [row._replace(changes=[change]) for change in row.changes if _is_drawable(change.unique_id)]


def _draw_row(row: Row, broken_ids: Collection[str]) -> _Box:
    first = row.changes[0]
    if row.names_source:
        title = row.subject
    elif len(row.changes) == 1:
        title = short_name(first.unique_id)
    else:
        title = count_nodes(row.unique_ids, "node")
    lines = [title, row.what]

    if any(unique_id in broken_ids for unique_id in row.unique_ids):
        remark = "(breaks)" if len(row.changes) == 1 else "(some break)"
        return _Box([*lines, remark], "broken", row.unique_ids)
    if row.category == "missed":
        lines.append("(not selected)")
    elif row.category == "noise":
        lines.append(f"({first.kind})")
    if first.status == "removed" and not row.names_source:
        return _Box(lines, "removed", row.unique_ids)
    return _Box(lines, row.category, row.unique_ids)


def _draw_breaks(broken_columns: Mapping[str, str | None]) -> Iterator[_Box]:
    """Yield boxes for broken nodes, the models first. Each is given with the column at fault, if one is."""
    unique_ids = sorted(broken_columns, key=lambda unique_id: (kind_of(unique_id) != "model", unique_id))
    for unique_id in unique_ids[:_MOST_NAMED]:
        caption = "breaks"
        if column := broken_columns[unique_id]:
            caption += f" on {column}"
        yield _Box([short_name(unique_id), caption], "broken", [unique_id])
    yield from _draw_count(unique_ids[_MOST_NAMED:], "broken too", "broken")


def _draw_exposures(exposures: Sequence[str], impact: Impact | None) -> Iterator[_Box]:
    """Yield boxes for the exposures that are affected. Without an impact, all of them may be."""
    owners = {}
    if impact:
        owners = {node.unique_id: node.owner for node in impact.affected}
        exposures = [unique_id for unique_id in exposures if unique_id in owners]
    for unique_id in exposures[:_MOST_NAMED]:
        caption = "exposure"
        if owner := owners.get(unique_id):
            caption = f"owner {owner}"
        yield _Box([short_name(unique_id), caption], "exposure", [unique_id])
    yield from _draw_count(exposures[_MOST_NAMED:], "affected too", "exposure")


def _draw_count(unique_ids: Sequence[str], caption: str, style: str) -> Iterator[_Box]:
    """Yield one box that counts these nodes, if there are any."""
    if unique_ids:
        yield _Box([count_nodes(unique_ids, "node"), caption], style, unique_ids)


def _find_arrows(boxes: Sequence[_Box], children: Edges, impact: Impact | None) -> list[tuple[int, int]]:
    """Return the arrows between different boxes, as pairs of indexes, in order."""
    index_of = {unique_id: index for index, box in enumerate(boxes) for unique_id in box.unique_ids}
    edges = [(parent, child) for parent in index_of for child in children.get(parent, ())]
    if impact:  # The graph has no edge from a removed parent, or to a node of another project.
        edges += [(node.parent, node.unique_id) for node in impact.broken]
    arrows = set()
    for parent, child in edges:
        if parent in index_of and child in index_of and index_of[parent] != index_of[child]:
            arrows.add((index_of[parent], index_of[child]))
    return sorted(arrows)


def _is_drawable(unique_id: str) -> bool:
    return kind_of(unique_id) not in (*TEST_KINDS, "macro")


def _escape(text: str) -> str:
    """Return one line of a label, cut to length, with each unsafe character as Mermaid's code for it."""
    printable = escape_for_terminal(shorten(text, _LONGEST_LINE))
    return _UNSAFE_CHARACTER.sub(lambda match: f"#{ord(match[0])};", printable)
