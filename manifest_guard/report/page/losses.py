"""Adds to the map of a `diff` what the local manifest lacks: removed nodes, lost columns and other projects' nodes.

With them the page can draw a lost column, and its way to each reader that breaks.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from manifest_guard.results.diff import DiffReport
from manifest_guard.results.impact import BrokenNode, Impact, NodeImpact
from manifest_guard.results.project_map import MappedColumn, MappedNode, NodeColumn, ProjectMap, Reading


def identify(unique_id: str, consumer: str | None) -> str:
    """Return a node's id on the page. That of another project's node ends with that project, since ids may clash."""
    if consumer:
        return f"{unique_id}@{consumer}"
    return unique_id


class _Columns(list[MappedColumn]):
    """A node's columns, which can be found by name. One node may lose thousands."""

    def __init__(self, columns: Iterable[MappedColumn]) -> None:
        super().__init__(columns)
        self._by_name = {column.name: column for column in self}
        self._by_folded_name = {column.name.casefold(): column.name for column in reversed(self)}

    def find(self, name: str) -> MappedColumn | None:
        """Return the column of this name, or else the first that differs from it only in case."""
        return self._by_name.get(name) or self._by_name.get(self._by_folded_name.get(name.casefold(), name))

    def add(self, column: MappedColumn, before: str | None) -> None:
        """Add a column of a new name. It goes last, unless there is one that is called `before`."""
        self.insert(self.index(self._by_name[before]) if before in self._by_name else len(self), column)
        self._by_name[column.name] = column
        self._by_folded_name[column.name.casefold()] = column.name

    def replace(self, column: MappedColumn) -> None:
        """Put a column in the place of its namesake."""
        self[self.index(self._by_name[column.name])] = column
        self._by_name[column.name] = column


def find_column(node: MappedNode, name: str) -> NodeColumn | None:
    """Return the node's column of this name, or else one that differs from it only in case."""
    column = _index_columns(node).find(name)
    return NodeColumn(node.unique_id, column.name) if column else None


def _index_columns(node: MappedNode) -> _Columns:
    """Return the node's columns. Those of a map from `add_losses` are indexed already."""
    return node.columns if isinstance(node.columns, _Columns) else _Columns(node.columns)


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
        builder.add_readings()
        builder.link_lost_columns(report.details.effects, impact.broken)
    return project_map._replace(nodes=builder.nodes)


class _MapBuilder:
    """The nodes of a map, as they are added to."""

    def __init__(self, nodes: Mapping[str, MappedNode]) -> None:
        self.nodes = {unique_id: node._replace(columns=_Columns(node.columns)) for unique_id, node in nodes.items()}
        self.readings: dict[str, dict[NodeColumn, Reading]] = defaultdict(dict)
        """For each broken node, the first reading of each column at fault."""
        self._folded_losses: dict[str, set[str]] = {}

    def add_node(self, unique_id: str, parents: Iterable[str] = (), file: str = "") -> None:
        """Add a node unless it is there, and give it these parents beside those that it has."""
        node = self.nodes.get(unique_id, MappedNode(unique_id, (), file, columns=_Columns(())))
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
        if column := find_column(self.nodes[parent_id], broken.column):
            self.readings[reader_id].setdefault(column, Reading(column, broken.source))

    def add_readings(self) -> None:
        """Give each broken node those of its `readings` that the map lacks."""
        for reader_id, readings in self.readings.items():
            reader = self.nodes[reader_id]
            known = {reading.column for reading in reader.readings}
            added = [reading for column, reading in readings.items() if column not in known]
            self.nodes[reader_id] = reader._replace(readings=[*reader.readings, *added])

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
        for parent in known_parents:
            if parent not in self._folded_losses:
                self._folded_losses[parent] = set(map(str.casefold, effects[parent].removed))
        return [parent for parent in known_parents if name.casefold() in self._folded_losses[parent]]

    def _link(self, unique_id: str, name: str, parents: Iterable[str]) -> None:
        """Make a column one that a `*` passes on from these parents."""
        inputs = [column for parent in parents if (column := find_column(self.nodes[parent], name))]
        if not inputs:
            return
        self.add_node(unique_id, [column.unique_id for column in inputs])
        columns = _index_columns(self.nodes[unique_id])
        if lost := columns.find(name):
            columns.replace(lost._replace(inputs=inputs, is_starred=True))

    def _add_column(self, unique_id: str, name: str, before: str | None = None) -> None:
        """Add a column unless it is there. It goes last, or `before` the one that replaces it."""
        columns = _index_columns(self.nodes[unique_id])
        if not columns.find(name):
            columns.add(MappedColumn(name, "code"), before)
