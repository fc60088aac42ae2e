"""Traces one step of lineage: which of its parents' columns go into a node's own, and which decide its rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from manifest_guard.columns.tables import TableFinder, describe_table, list_columns_without_code
from manifest_guard.forking import share_work
from manifest_guard.impact.break_lines import LineClue
from manifest_guard.impact.downstream import LinkedGraph, link_sources_to_builders
from manifest_guard.impact.edits import SQL_KINDS
from manifest_guard.impact.semantic_layer import SEMANTIC_KINDS, list_semantic_uses
from manifest_guard.impact.unit_tests import list_fixture_columns
from manifest_guard.manifest.configs import words_deciding_rows
from manifest_guard.manifest.graph import sort_into_layers
from manifest_guard.results.columns import ShowProgress
from manifest_guard.sql.introspection import InferringProject
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import (
    OWN_QUERY,
    Column,
    Item,
    Mention,
    ParentColumn,
    Relation,
    UnreadableError,
    make_unknown_relation,
    mark_as_used,
)
from manifest_guard.sql.seeds import read_seed_columns
from manifest_guard.sql.templates.process import end_idle_children
from manifest_guard.sql.wide_tables import RecentTables

ColumnKey = tuple[str, str]
"""A node's unique id, and the key of one of its columns."""

_CLAUSE_NAMES = {
    "filter": "a filter",
    "join": "a join",
    "grouping": "the grouping",
    "distinct": "DISTINCT",
    "union": "a union",
    "order": "the ordering",
    "unnest": "an unnest",
    "pivot": "a pivot",
    "key": "a key in its config",
}
"""What people call each kind of clause that decides rows. Any other is just "a clause"."""
_NO_MENTION = Mention("", "", 0, is_guess=False)


class NodeLineage(NamedTuple):
    """What one node does with its parents' columns."""

    relation: Relation
    """Its columns. Their `inputs` are its parents'."""
    mentions: Mapping[ColumnKey, Mention] = {}
    """The parents' columns that it names."""
    deciders: Sequence[tuple[ParentColumn, str]] = ()
    """The parents' columns that decide its rows, each with the kind of clause."""
    is_read: bool = True
    """False if no code shows its columns, as for a source or a Python model."""
    untraced: str = ""
    """Why it may read more of its parents than this shows."""
    opaque_macros: frozenset[str] = frozenset()
    """The macros that it calls, and in which something was not understood."""
    introspected: frozenset[str] = frozenset()
    """The nodes whose columns its template asks for, so that its SQL may name whichever those have."""
    own_uses: Mapping[str, str] = {}
    """Those of its columns whose item in a select list it reads itself, each with the kind of clause or with ""."""

    def find_clue(self, column: ColumnKey) -> LineClue:
        """Return the clue to the line that first names one of the `mentions`."""
        mention = self.mentions[column]
        return LineClue(column[1], mention.qualifier, mention.line, mention.earlier_lines)

    @property
    def columns(self) -> list[Column]:
        """Its columns whose names are known. Of several with one name, only the first is listed."""
        return [columns[0] for columns in self.relation.named.values()]


class TraceJob(NamedTuple):
    """A node to trace, with the columns of those of its parents that need no parsing."""

    unique_id: str
    parents: Mapping[str, Relation]


class Lineage:
    """The lineage of one manifest. A node is traced only when it is asked for, and then remembered.

    A wide one is remembered only while it is in recent use.
    """

    def __init__(self, project: InferringProject, show_progress: ShowProgress) -> None:
        self.project = project
        self.show_progress = show_progress
        self._tables = TableFinder(project)
        self._traced = RecentTables[NodeLineage](lambda lineage: len(lineage.relation.items))

    @cached_property
    def graph(self) -> LinkedGraph:
        """The project's graph, in which a source on a model's table is that model's child."""
        return link_sources_to_builders(self.project, self.project.builders)

    def list_parents(self, unique_id: str) -> list[str]:
        """Return those of a node's parents that the manifest has."""
        if unique_id in self.graph.builders:
            return [self.graph.builders[unique_id]]
        return list(filter(self.project.has, dict.fromkeys(self.project.manifest.nodes[unique_id].parents)))

    def of(self, unique_id: str) -> NodeLineage:
        """Return the lineage of one node."""
        lineage = self._traced.get(unique_id)
        if lineage is None:
            lineage = self.run_job(TraceJob(unique_id, {}))
            self.keep(unique_id, lineage)
        return lineage

    def spell(self, unique_id: str, key: str) -> str:
        """Return the name of a node's column as people write it. For a node that was not read, the key stands in."""
        relation = self._tables.find_names_if_known(unique_id)
        name = relation.named[key][0].name if relation and key in relation.named else key
        return self.project.dialect.display_name(name) if self.project.dialect else name

    def sort_into_layers(self, unique_ids: Collection[str]) -> list[list[str]]:
        """Return the nodes in layers, each after those of its parents. Any on or below a cycle come last."""
        layers = sort_into_layers(unique_ids, self.list_parents)
        on_cycles = sorted(set(unique_ids).difference(*layers))
        return [*layers, on_cycles] if on_cycles else layers

    def trace_all(self, unique_ids: Collection[str]) -> None:
        """Trace these nodes on both cores, which is quicker than asking for each."""
        needed = {unique_id for unique_id in unique_ids if self._traced.get(unique_id) is None}
        done = 0
        with share_work(self.run_job, end_idle_children) as shared:
            for layer in self.sort_into_layers(needed):
                for unique_id, lineage in zip(layer, shared.run(list(map(self.make_job, layer))), strict=True):
                    self.keep(unique_id, lineage)
                    done += 1
                    self.show_progress("reading SQL", done, len(needed))

    def keep(self, unique_id: str, lineage: NodeLineage) -> None:
        """Remember the result of a job."""
        self._traced.put(unique_id, lineage)
        self._tables.remember(unique_id, lineage.relation)

    def make_job(self, unique_id: str) -> TraceJob:
        """Return all that another process needs to trace a node."""
        known = {parent: self._tables.find_if_known(parent) for parent in self.list_parents(unique_id)}
        return TraceJob(unique_id, {parent: relation for parent, relation in known.items() if relation})

    def run_job(self, job: TraceJob) -> NodeLineage:
        """Return the lineage of a job's node."""
        for parent, relation in job.parents.items():
            self._tables.remember(parent, relation)
        find_parent = self._tables.find_columns
        if builder := self.graph.builders.get(job.unique_id):
            return NodeLineage(find_parent(builder))
        code = ModelCode(self.project, job.unique_id)
        if code.node.type not in SQL_KINDS:
            return _trace_without_query(code)
        try:
            if code.is_python:
                raise UnreadableError("it is a Python model")
            return _describe_query(code, evaluate_table(code, code.best_rendering(), find_parent))
        except UnreadableError as error:
            listed = list_columns_without_code(self.project, job.unique_id)
            return NodeLineage(listed, is_read=False, untraced=str(error), opaque_macros=_blame_macros(code))


def name_clauses(kinds: Iterable[str]) -> list[str]:
    """Return what people call these kinds of clause."""
    return list(dict.fromkeys(_CLAUSE_NAMES.get(kind, "a clause") for kind in kinds))


def _describe_query(code: ModelCode, table: ModelTable) -> NodeLineage:
    trace, rendering = table.query.trace, table.rendering
    relation = describe_table(code, table)
    # A config such as `unique_key` decides which rows the table keeps, and a snapshot may compare every column.
    deciders = list(trace.deciders)
    words = words_deciding_rows(code.entry["config"])
    compares_all = code.node.type == "snapshot" and code.entry["config"].get("check_cols") == "all"
    for key in relation.named:
        if compares_all or key.lower() in words:
            deciders += [(column, "key") for column in mark_as_used(relation.find_inputs(key))]
    own_uses = {}
    for key in relation.named if trace.own_uses else ():
        for mark in sorted(column.key for column in relation.find_inputs(key) if column.table == OWN_QUERY):
            if mark in trace.own_uses:
                own_uses[key] = trace.own_uses[mark]
    items = [_remove_own_marks(item) for item in relation.items]
    return NodeLineage(
        Relation(0, items, relation.exact, hides_no_name=relation.hides_no_name),
        mentions=trace.mentions,
        deciders=[(column, kind) for column, kind in dict.fromkeys(deciders) if column.table],
        untraced="it has Jinja that was not understood" if trace.has_opaque else "",
        opaque_macros=rendering.opaque_macros,
        introspected=rendering.introspected,
        own_uses=own_uses,
    )


def _remove_own_marks(item: Item) -> Item:
    """Return the item with only those inputs that are its parents' columns."""
    marks = [column for column in item.inputs if column.table == OWN_QUERY]
    return item._replace(inputs=item.inputs.difference(marks)) if marks else item


def _trace_without_query(code: ModelCode) -> NodeLineage:
    """Return the columns of a seed or a source, or those that a semantic model or a unit test names."""
    kind, dialect = code.node.type, code.project.dialect
    if kind == "seed" and (header := read_seed_columns(code)):
        return NodeLineage(header)
    if kind in ("seed", "source"):
        return NodeLineage(list_columns_without_code(code.project, code.unique_id), is_read=False)
    named: list[ColumnKey] = []
    if kind in SEMANTIC_KINDS:
        named = [(use.model, use.column.key) for use in list_semantic_uses(code)]
    elif kind == "unit_test" and dialect:
        named = [(unique_id, dialect.key(name)) for unique_id, name in list_fixture_columns(code)]
    return NodeLineage(make_unknown_relation(code.unique_id), dict.fromkeys(named, _NO_MENTION), is_read=False)


def _blame_macros(code: ModelCode) -> frozenset[str]:
    """Return the macros that may be why a node could not be read."""
    if code.is_python:
        return frozenset()
    try:
        return code.as_written().opaque_macros
    except UnreadableError:
        return frozenset()
