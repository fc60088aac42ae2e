"""Adds to the map of a `diff` what the local manifest lacks: removed nodes, lost columns and other projects' nodes.

With them the page can draw a lost column, and its way to each reader that breaks.
"""

from collections.abc import Iterable, Mapping

from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import BrokenNode, Impact, NodeImpact
from manifest_guard.results.project_map import MappedColumn, MappedNode, NodeColumn, ProjectMap, Reading


def identify(unique_id: str, consumer: str | None) -> str:
    """Return a node's id on the page. That of another project's node ends with that project, since ids may clash."""
    if consumer:
        return f"{unique_id}@{consumer}"
    return unique_id


def find_column(node: MappedNode, name: str) -> NodeColumn | None:
    """Return the node's column of this name, or else one that differs from it only in case."""
    names = [column.name for column in node.columns]
    if name in names:
        return NodeColumn(node.unique_id, name)
    folded = name.casefold()
    return next((NodeColumn(node.unique_id, other) for other in names if other.casefold() == folded), None)


def find_read_node(nodes: Mapping[str, MappedNode], broken: BrokenNode) -> str:
    """Return the page's id of what a broken node reads. For a node of another project, that may be in either."""
    if broken.parent in nodes and broken.parent != broken.unique_id:
        return broken.parent
    return identify(broken.parent, broken.consumer)


def lacks_column(broken: BrokenNode) -> bool:
    """Return True if the break is that the parent has no such column."""
    return broken.kind == "column" and bool(broken.column) and not broken.problem


def add_losses(project_map: ProjectMap, report: DiffReport) -> ProjectMap:
    """Return the map with all that the report speaks of."""
    builder = _MapBuilder(project_map.nodes)
    for group in report.details.groups:
        for change in group.changes:
            if change.status == "removed" and not change.unique_id.startswith("macro."):
                tested = report.details.tested.get(change.unique_id)
                builder.add_node(change.unique_id, tested.parents if tested else (), file=change.file)
    if impact := report.outcome.impact:
        builder.add_consumers(impact)
        builder.add_named_columns(report.details.effects)
        for broken in impact.broken:
            builder.add_break(broken)
        builder.link_lost_columns(report.details.effects, impact.broken)
    return project_map._replace(nodes=builder.nodes)


class _MapBuilder:
    """The nodes of a map, as they are added to."""

    def __init__(self, nodes: Mapping[str, MappedNode]) -> None:
        self.nodes = dict(nodes)

    def add_node(self, unique_id: str, parents: Iterable[str] = (), file: str = "") -> None:
        """Add a node unless it is there, and give it these parents beside those that it has."""
        node = self.nodes.get(unique_id, MappedNode(unique_id, (), file))
        all_parents = dict.fromkeys([*node.parents, *parents])
        self.nodes[unique_id] = node._replace(parents=[parent for parent in all_parents if parent != unique_id])

    def add_consumers(self, impact: Impact) -> None:
        """Add the nodes of other projects that the change reaches or leaves in doubt."""
        for affected in impact.affected:
            if affected.kind == "consumer":
                self.add_node(identify(affected.unique_id, affected.type), affected.through)
        for unchecked in impact.unchecked:
            if unchecked.consumer:
                self.add_node(identify(unchecked.unique_id, unchecked.consumer))

    def add_named_columns(self, effects: Mapping[str, NodeImpact]) -> None:
        """Add each column that the change removes, and any that it adds or alters in a node that was not read."""
        for unique_id, effect in effects.items():
            if unique_id in self.nodes:
                for name in (*effect.added, *effect.changed):
                    self._add_column(unique_id, name)
                for name in effect.removed:
                    self._add_column(unique_id, name, before=effect.renamed.get(name))

    def add_break(self, broken: BrokenNode) -> None:
        """Add a broken node, what it reads, and its reading of the column at fault."""
        reader_id, parent_id = identify(broken.unique_id, broken.consumer), find_read_node(self.nodes, broken)
        self.add_node(parent_id)
        self.add_node(reader_id, [parent_id])
        if not broken.column:
            return
        if lacks_column(broken):
            self._add_column(parent_id, broken.column)
        column, reader = find_column(self.nodes[parent_id], broken.column), self.nodes[reader_id]
        if column and all(reading.column != column for reading in reader.readings):
            self.nodes[reader_id] = reader._replace(readings=[*reader.readings, Reading(column, broken.source)])

    def link_lost_columns(self, effects: Mapping[str, NodeImpact], breaks: Iterable[BrokenNode]) -> None:
        """Link each lost column to the parent's column that a `*` used to pass on."""
        # An edited node may have dropped a column of its own, unless a break says that the loss began elsewhere.
        inherited = [broken for broken in breaks if lacks_column(broken) and broken.origin != broken.parent]
        inherited_names = {broken.column for broken in inherited}
        origins = {(broken.origin, broken.column) for broken in inherited}
        for unique_id, effect in effects.items():
            for name in effect.removed:
                is_inherited = not effect.edited or (name in inherited_names and (unique_id, name) not in origins)
                if is_inherited and unique_id in self.nodes:
                    self._link(unique_id, name, self._list_parents_that_lost(unique_id, name, effects))
        # The nodes of another project have no effects, and those between two of them are not known.
        for broken in inherited:
            parent_id, name = find_read_node(self.nodes, broken), broken.column or ""
            if parent_id not in effects and broken.origin in self.nodes:
                self._link(parent_id, name, self._list_parents_that_lost(parent_id, name, effects) or [broken.origin])

    def _list_parents_that_lost(self, unique_id: str, name: str, effects: Mapping[str, NodeImpact]) -> list[str]:
        known_parents = [parent for parent in self.nodes[unique_id].parents if parent in effects]
        return [parent for parent in known_parents if name.casefold() in map(str.casefold, effects[parent].removed)]

    def _link(self, unique_id: str, name: str, parents: Iterable[str]) -> None:
        """Make a column one that a `*` passes on from these parents."""
        inputs = [column for parent in parents if (column := find_column(self.nodes[parent], name))]
        if not inputs:
            return
        self.add_node(unique_id, [column.unique_id for column in inputs])
        node = self.nodes[unique_id]
        lost = find_column(node, name)
        columns = [
            column._replace(inputs=inputs, is_starred=True) if lost and column.name == lost.name else column
            for column in node.columns
        ]
        self.nodes[unique_id] = node._replace(columns=columns)

    def _add_column(self, unique_id: str, name: str, before: str | None = None) -> None:
        """Add a column unless it is there. It goes last, or `before` the one that replaces it."""
        node = self.nodes[unique_id]
        if find_column(node, name):
            return
        names = [column.name for column in node.columns]
        position = names.index(before) if before in names else len(names)
        columns = [*node.columns[:position], MappedColumn(name, "code"), *node.columns[position:]]
        self.nodes[unique_id] = node._replace(columns=columns)
