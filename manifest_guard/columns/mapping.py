"""Gathers a project's nodes, their columns and the ways between those, for the HTML page."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.columns.census import Census, quote_namesakes
from manifest_guard.columns.lineage import ColumnKey, Lineage, NodeLineage, name_clauses
from manifest_guard.impact.break_lines import find_sources
from manifest_guard.impact.consumers import read_owner
from manifest_guard.manifest.entry import RELATION_KINDS, TABLE_KINDS, kind_of
from manifest_guard.results.columns import ListedColumn, NodeColumns
from manifest_guard.results.project_map import MappedColumn, MappedNode, NodeColumn, ProjectMap, Reading
from manifest_guard.sql.models import ModelCode

_GUESS_REASON = "it reads a name that several tables may have, since their columns are not known"
_ANY_COLUMN_REASON = "it may read columns whose names are not known"


def map_project(
    lineage: Lineage,
    census: Census,
    files: ProjectFiles,
    readers: Collection[str],
    unused: Mapping[str, Collection[str]],
    *,
    with_values: bool,
) -> ProjectMap:
    """Return every enabled node, with the columns of `readers` and of their parents.

    `unused` has the keys of the unused columns of each model. `with_values` adds each node's code and config.
    """
    manifest = lineage.project.manifest
    read = set(readers).union(*map(lineage.list_parents, readers))
    lineage.trace_all(read)
    mapper = _Mapper(lineage, census, files, read, unused)
    nodes = {}
    for unique_id, node in manifest.nodes.items():
        if not node.enabled or node.type == "operation":
            continue
        code = ModelCode(lineage.project, unique_id)
        mapped = MappedNode(
            unique_id,
            lineage.list_parents(unique_id),
            file=code.file,
            materialized=node.materialized if node.type in RELATION_KINDS else "",
            is_public=node.is_public,
            owner=read_owner(code.entry) if node.type == "exposure" else "",
        )
        if with_values:
            config = code.entry["config"]
            is_set = {key.replace("_", "-") for key in code.entry["unrendered_config"]}
            own_config = {key: value for key, value in config.items() if key.replace("_", "-") in is_set}
            mapped = mapped._replace(code="" if code.test else code.raw, config=own_config)
        nodes[unique_id] = mapper.add_columns(mapped, code) if unique_id in read else mapped
        lineage.show_progress("finding lines", len(nodes), len(manifest.nodes))
    return ProjectMap(manifest.metadata, nodes)


class _Mapper:
    """The working state of one call of `map_project`."""

    def __init__(
        self,
        lineage: Lineage,
        census: Census,
        files: ProjectFiles,
        read: set[str],
        unused: Mapping[str, Collection[str]],
    ) -> None:
        self._lineage = lineage
        self._files = files
        self._unused = unused
        self._listed = {unique_id: census.of(unique_id) for unique_id in read if kind_of(unique_id) in TABLE_KINDS}
        self._columns = {
            unique_id: {column.key: column for column in listed.columns} for unique_id, listed in self._listed.items()
        }
        self._add_columns_that_are_read(read)

    def _add_columns_that_are_read(self, read: set[str]) -> None:
        """Give a node each column that a reader takes from its unknown ones, and so on up its `*`."""
        pending: list[ColumnKey] = []
        for unique_id in sorted(read):
            node = self._lineage.of(unique_id)
            pending += [column for column, mention in node.mentions.items() if not mention.is_guess]
            for key in self._columns.get(unique_id, ()):
                pending += _list_certain_inputs(node, key)
        for unique_id, key in pending:
            columns = self._columns.get(unique_id)
            if columns is None or key in columns or self._lineage.of(unique_id).relation.lacks(key):
                continue
            columns[key] = ListedColumn(key, self._lineage.spell(unique_id, key), "readers", is_documented=False)
            pending += _list_certain_inputs(self._lineage.of(unique_id), key)
        for columns in self._columns.values():  # The page finds a column by its name.
            columns |= {each.key: each for each in quote_namesakes(columns.values(), self._lineage.project.dialect)}

    def add_columns(self, mapped: MappedNode, code: ModelCode) -> MappedNode:
        """Return a node with its columns, and with what it does with its parents'."""
        unique_id = mapped.unique_id
        node = self._lineage.of(unique_id)
        columns = []
        for key, listed in self._columns.get(unique_id, {}).items():
            inputs = {
                column: found
                for column in sorted(node.relation.find_inputs(key))
                if (found := self._find(column.table, column.key))
            }
            columns.append(
                MappedColumn(
                    listed.name,
                    listed.evidence,
                    inputs=list(dict.fromkeys(inputs.values())),
                    is_starred=bool(inputs) and all(column.is_starred for column in inputs),
                    is_unused=key in self._unused.get(unique_id, ()),
                )
            )
        return mapped._replace(
            is_read=True,
            columns=columns,
            readings=list(self._list_readings(node, code)),
            hidden_by=self._listed.get(unique_id, NodeColumns(())).hidden_by,
            untraced=node.untraced or _describe_guesses(node),
        )

    def _find(self, unique_id: str, key: str) -> NodeColumn | None:
        listed = self._columns.get(unique_id, {}).get(key)
        return NodeColumn(unique_id, listed.name) if listed else None

    def _list_readings(self, node: NodeLineage, code: ModelCode) -> Iterator[Reading]:
        clauses = defaultdict(list)
        for decider, kind in node.deciders:
            clauses[decider.table, decider.key].append(kind)
        named = [column for column in node.mentions if self._find(*column)]
        clues = list(map(node.find_clue, named))
        sources = dict(zip(named, find_sources(code, clues, self._files) if clues else (), strict=True))
        for column in dict.fromkeys([*named, *sorted(clauses)]):
            if found := self._find(*column):
                yield Reading(found, sources.get(column), name_clauses(clauses.get(column, ())))


def _list_certain_inputs(node: NodeLineage, key: str) -> list[ColumnKey]:
    inputs = sorted(node.relation.find_inputs(key))
    return [(column.table, column.key) for column in inputs if column.key and not column.is_guess]


def _describe_guesses(node: NodeLineage) -> str:
    """Return why a node's lineage is not certain although all of its code was read, or "" if it is."""
    inputs = [column for item in node.relation.items for column in item.inputs if column.table]
    if any(mention.is_guess for mention in node.mentions.values()):
        return _GUESS_REASON
    if any(column.is_guess or not (column.key or column.is_starred) for column in inputs):
        return _ANY_COLUMN_REASON
    return ""
