"""`--format mermaid`: a picture of the changed nodes, the breaks and the exposures, with the rest as counts.

The comment has a smaller one, of only the breaks, their causes and what lies below them. The rows and the verdict
come from the `Document`. What lies below them comes from the graph and the `Impact`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from manifest_guard.manifest.entry import TEST_KINDS, kind_of
from manifest_guard.manifest.graph import find_reachable, invert_edges, sort_parents_first
from manifest_guard.report.diff.document import Document, build_document
from manifest_guard.report.diff.flowchart import Box, write_flowchart
from manifest_guard.report.diff.rows import Rank, Row, choose_rows
from manifest_guard.report.finding_text import count_nodes
from manifest_guard.report.formats import View
from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import PRODUCTION_BREAKS
from manifest_guard.words import short_name

_MOST_STAGES = 4  # So many boxes count the nodes that lie between others.

_Edge = tuple[str, str]


class _Size(NamedTuple):
    """How many of each thing get a box of their own."""

    changes: int
    breaks: int
    exposures: int


_WHOLE = _Size(changes=12, breaks=6, exposures=6)
_SMALL = _Size(changes=3, breaks=3, exposures=2)


def render(report: DiffReport, view: View) -> str:
    """Return the source of a flowchart. It never holds values or SQL, whatever the view."""
    document = build_document(report, show_values=False)
    boxes, edges = _Picture(report, document, _WHOLE).draw_all()
    # Without the verdict, a picture that lacks something would read as if nothing were wrong.
    if not boxes or report.outcome.verdict == "unproved" or report.details.doubts:
        boxes.append(Box([document.verdict], "downstream"))
    return "\n".join(write_flowchart(boxes, edges)) + "\n"


def draw_breaks(report: DiffReport, document: Document) -> list[str]:
    """Return the lines of a small flowchart of what breaks, or none if nothing does."""
    if not document.broken:
        return []
    return write_flowchart(*_Picture(report, document, _SMALL).draw_breaks())


class _Picture:
    """The choice of boxes for one report."""

    def __init__(self, report: DiffReport, document: Document, size: _Size) -> None:
        self._document = document
        self._size = size
        self._impact = report.outcome.impact
        self._effects = report.details.effects
        self._breaks = self._impact.broken if self._impact else ()
        self._children = document.children
        self._parents = invert_edges(self._children.items())
        self._rows = [
            row for row in document.rows if row.category != "quiet" and any(map(_is_drawable, row.unique_ids))
        ]
        self._captions = self._caption_breaks()
        self._causes = self._find_causes()
        self._unchecked = {node.unique_id for node in document.unchecked if not node.consumer}

    def draw_all(self) -> tuple[list[Box], list[_Edge]]:
        """Return the boxes of the changes, then of the other nodes that break, then of the rest, with all edges."""
        changed = _list_nodes(self._rows)
        above = find_reachable([*changed, *self._captions], self._parents)
        boxes = self._draw(self._rows, find_reachable(changed, self._children), above)
        return boxes, [*self._list_edges_to_breaks(), *self._list_edges(boxes)]

    def draw_breaks(self) -> tuple[list[Box], list[_Edge]]:
        """Return the edits that break something, the breaks, and what is below, with only the edges of that story."""
        rows = []
        for row in self._rows:
            if changes := [change for change in row.changes if change.unique_id in self._causes]:
                rows.append(row._replace(changes=changes))
        above = find_reachable((node.parent for node in self._breaks), self._parents)
        on_the_way = dict.fromkeys(key for key in find_reachable(_list_nodes(rows), self._children) if key in above)
        below = find_reachable(self._captions, self._children)
        boxes = self._draw(rows, on_the_way | below, on_the_way)
        edges = [
            (parent, child)
            for parent, child in self._list_edges(boxes)
            if child in on_the_way or (parent in below and child not in self._captions)
        ]
        return boxes, [*self._list_edges_to_breaks(), *edges]

    def _list_edges_to_breaks(self) -> list[_Edge]:
        """Return the edge along which each node breaks. The graph has none from a removed node, or to a consumer."""
        return [(self._find_successor(node.parent), node.unique_id) for node in self._breaks]

    def _list_edges(self, boxes: Sequence[Box]) -> list[_Edge]:
        drawn = (unique_id for box in boxes for unique_id in box.unique_ids)
        return [(parent, child) for parent in drawn for child in self._children.get(parent, ())]

    def _find_successor(self, unique_id: str) -> str:
        """Return the node under which a renamed one is drawn, or else the node itself."""
        successor = self._document.successors.get(unique_id)
        return successor.unique_id if successor else unique_id

    def _caption_breaks(self) -> dict[str, str]:
        """Return a word or two on each broken node, the models first."""
        captions = dict.fromkeys((node.unique_id for node in self._document.broken), "breaks its readers")
        for node in self._breaks:
            if node.kind in PRODUCTION_BREAKS:
                captions[node.unique_id] = "breaks in production"
            else:
                captions[node.unique_id] = f"breaks on {node.column}" if node.column else "breaks"
        return captions

    def _find_causes(self) -> set[str]:
        """Return the changed nodes whose edit breaks them or others."""
        changed = set(_list_nodes(self._rows))
        # A change with no effect of its own, such as a new description, is no cause. A removed node has no impact.
        idle = {key for key, impact in self._effects.items() if impact.effect == "none" or not impact.edited}
        edited = changed - (idle - {successor.unique_id for successor in self._document.successors.values()})
        causes = changed & (self._captions.keys() - {node.unique_id for node in self._breaks})
        unexplained = []
        for node in self._breaks:
            suspects = [node.origin] if node.origin else [node.unique_id, node.parent]
            if cause := next((key for key in map(self._find_successor, suspects) if key in edited), None):
                causes.add(cause)
            else:
                unexplained.append(node.origin or node.parent)
        above = find_reachable(unexplained, self._parents)
        return causes | (edited & above.keys() or changed & above.keys())

    def _draw(self, rows: Sequence[Row], reached: Collection[str], above: Collection[str]) -> list[Box]:
        """Return boxes for the rows, the breaks and the nodes `reached`. Those `above` lead on to a row or a break."""
        shown = self._choose_rows(rows)
        boxes = [self._draw_row(row) for row in shown]
        drawn = {unique_id for row in shown for unique_id in row.unique_ids}
        undrawn = [key for key in _list_nodes(rows) if key not in drawn and key not in self._captions]
        boxes += _draw_count([key for key in undrawn if key in self._causes], "with edits that break others", "cause")
        boxes += _draw_count([key for key in undrawn if key not in self._causes], "with other changes", "edits")

        broken = [unique_id for unique_id in self._captions if unique_id not in drawn]
        boxes += self._draw_broken(broken)

        covered = {unique_id for box in boxes for unique_id in box.unique_ids}
        below = [unique_id for unique_id in reached if unique_id not in covered and _is_drawable(unique_id)]
        boxes += self._draw_exposures([unique_id for unique_id in below if kind_of(unique_id) == "exposure"])
        return [*boxes, *self._draw_others([key for key in below if kind_of(key) != "exposure"], covered, above)]

    def _choose_rows(self, rows: Sequence[Row]) -> list[Row]:
        """Return the rows that get a box, the causes of breaks first. If there is room, each node gets its own."""
        most = self._size.changes
        if sum(1 if row.names_source else len(row.changes) for row in rows) <= most:
            rows = [part for row in rows for part in _split_row(row)]
        causes = [row for row in rows if not self._causes.isdisjoint(row.unique_ids)][:most]
        others = [row for row in rows if self._causes.isdisjoint(row.unique_ids)]
        return [*causes, *choose_rows(others, most - len(causes))]

    def _draw_row(self, row: Row) -> Box:
        first, unique_ids = row.changes[0], row.unique_ids
        is_single = len(unique_ids) == 1
        if row.names_source:
            title = row.subject
        elif is_single:
            title = short_name(first.unique_id)
        else:
            title = count_nodes(unique_ids, "node")
        lines = [title, row.what]

        if any(unique_id in self._captions for unique_id in unique_ids):
            if not is_single or row.names_source:
                return Box([*lines, "(some break)"], "broken", unique_ids)
            # The row of a node that fails says little more than that.
            what = "changed" if first.status == "modified" else row.what
            return Box([title, what, self._captions[first.unique_id]], "broken", unique_ids)
        if not self._causes.isdisjoint(unique_ids):
            return Box([*lines, "(causes a break)"], "cause", unique_ids)
        style: str = row.category
        if row.category == "missed":
            lines.append("(not selected)")
        elif row.category == "noise":
            lines.append(f"({first.kind})")
        if not self._unchecked.isdisjoint(unique_ids):
            return Box([*lines, "(not checked)" if is_single else "(some not checked)"], "unchecked", unique_ids)
        if first.status == "removed" and not row.names_source:
            style = "removed"
        return Box(lines, style, unique_ids)

    def _draw_broken(self, broken: Sequence[str]) -> Iterator[Box]:
        """Yield a box for each of the first broken nodes, and count the rest. Tests are only counted."""
        named = [unique_id for unique_id in broken if kind_of(unique_id) not in TEST_KINDS][: self._size.breaks]
        for unique_id in named:
            yield Box([short_name(unique_id), self._captions[unique_id]], "broken", [unique_id])
        others = [unique_id for unique_id in broken if unique_id not in named]
        yield from _draw_count([key for key in others if kind_of(key) not in TEST_KINDS], "broken too", "broken")
        yield from _draw_count([key for key in others if kind_of(key) in TEST_KINDS], "broken", "broken")

    def _draw_exposures(self, exposures: Sequence[str]) -> Iterator[Box]:
        """Yield boxes for the exposures that are affected. Without an impact, all of them may be."""
        owners = {}
        if self._impact:
            owners = {node.unique_id: node.owner for node in self._impact.affected}
            exposures = [unique_id for unique_id in exposures if unique_id in owners]
        for unique_id in exposures[: self._size.exposures]:
            lines = [short_name(unique_id), "exposure"]
            if owner := owners.get(unique_id):
                lines.append(f"owner {owner}")
            yield Box(lines, "exposure", [unique_id])
        yield from _draw_count(exposures[self._size.exposures :], "affected too", "exposure")

    def _draw_others(self, others: Sequence[str], covered: set[str], above: Collection[str]) -> Iterator[Box]:
        """Yield boxes that count the other nodes. One box for them all could lie both above and below another.

        So those that lie above a node of another box are counted apart, by how many such nodes lie above them in turn.
        """
        between = {unique_id for unique_id in others if unique_id in above}
        depths: dict[str, int] = {}
        for unique_id in sort_parents_first(between | covered, lambda key: self._parents.get(key, ())):
            deepest = max((depths.get(parent, 0) for parent in self._parents.get(unique_id, ())), default=0)
            depths[unique_id] = deepest + (unique_id in covered)
        levels = sorted({depths.get(unique_id, 0) for unique_id in between})
        stages: dict[int, list[str]] = {}
        for unique_id in sorted(between):
            stages.setdefault(min(levels.index(depths.get(unique_id, 0)), _MOST_STAGES - 1), []).append(unique_id)
        for _, stage in sorted(stages.items()):
            yield from _draw_count(stage, "in between", "downstream")
        yield from _draw_count(
            [unique_id for unique_id in others if unique_id not in between], "downstream", "downstream"
        )


def _list_nodes(rows: Iterable[Row]) -> list[str]:
    """Return the nodes of these rows that can be drawn, each once."""
    return list(dict.fromkeys(unique_id for row in rows for unique_id in row.unique_ids if _is_drawable(unique_id)))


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


def _draw_count(unique_ids: Sequence[str], caption: str, style: str) -> Iterator[Box]:
    """Yield one box that counts these nodes, if there are any. A single model or the like is named."""
    if len(unique_ids) == 1 and _is_drawable(unique_ids[0]):
        yield Box([short_name(unique_ids[0]), caption], style, unique_ids)
    elif unique_ids:
        yield Box([count_nodes(unique_ids, "node"), caption], style, unique_ids)


def _is_drawable(unique_id: str) -> bool:
    return kind_of(unique_id) not in (*TEST_KINDS, "macro")
