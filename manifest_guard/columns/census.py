"""Lists the columns of nodes, with how each is known, and finds what hides the others."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from manifest_guard.columns.lineage import Lineage, NodeLineage
from manifest_guard.columns.tables import is_in_catalog, read_documented_columns
from manifest_guard.manifest.entry import kind_of
from manifest_guard.results.columns import ListedColumn, NodeColumns
from manifest_guard.results.project_map import Evidence
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import UnknownColumns, describe_written_table
from manifest_guard.sql.results import NO_NAME
from manifest_guard.sql.seeds import has_other_delimiter
from manifest_guard.words import short_name

# The models of a chain of `*` share one object for each column.
_make_listed_column = lru_cache(maxsize=20_000)(ListedColumn)


class Census:
    """The columns of one project's nodes. Each is read only when it is asked for, with those that its `*` leads to."""

    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage
        self._project = lineage.project
        self._listed: dict[str, NodeColumns] = {}

    def of(self, unique_id: str) -> NodeColumns:
        """Return the columns of a model, seed, snapshot or source."""
        # A chain of `*` can be thousands of models long, so this keeps a stack of its own.
        pending, waiting = [unique_id], set()
        while pending:
            current = pending[-1]
            if current in self._listed:
                pending.pop()
            elif current in waiting:  # Its parents are done, or it lies on a cycle.
                self._listed[pending.pop()] = self._list(current)
            else:
                waiting.add(current)
                pending += self._list_parents_with_a_say(current) - waiting
        return self._listed[unique_id]

    def _list_parents_with_a_say(self, unique_id: str) -> set[str]:
        """Return the nodes that decide which columns this one has: by a `*`, or since its template asks for theirs."""
        node = self._lineage.of(unique_id)
        starred = {column.table for item in node.relation.items for column in item.inputs if column.is_starred}
        asked = node.introspected if node.untraced else frozenset()
        return set(filter(self._project.has, starred | asked))

    def _list(self, unique_id: str) -> NodeColumns:
        node = self._lineage.of(unique_id)
        hidden_by, culprits = next(self._find_hiders(unique_id, node), ("", frozenset()))
        if node.untraced:
            culprits |= self._blame(unique_id, node)

        documented = read_documented_columns(self._project, unique_id)
        # YAML is often in another case than the warehouse, and dbt minds that only for a quoted name.
        lower_documented = {key.lower() for key in documented}
        parents_evidence = {
            parent: {column.key: column.evidence for column in self._listed[parent].columns}
            for parent in self._list_parents_with_a_say(unique_id)
            if parent in self._listed
        }
        columns = []
        for key in node.relation.named:
            name = self._lineage.spell(unique_id, key)
            evidence = self._find_evidence(unique_id, node, key, parents_evidence)
            columns.append(_make_listed_column(key, name, evidence, key.lower() in lower_documented))
        given = {key.lower() for key in node.relation.named}
        for key, name in documented.items():
            if key.lower() not in given:
                is_missing = node.relation.lacks(key) and node.relation.shows_all_names
                columns.append(ListedColumn(key, name, "missing" if is_missing else "yaml", is_documented=True))
        return NodeColumns(quote_namesakes(columns, self._project.dialect), hidden_by, node.untraced, culprits)

    def _find_evidence(
        self, unique_id: str, node: NodeLineage, key: str, parents_evidence: Mapping[str, Mapping[str, Evidence]]
    ) -> Evidence:
        """Return how a column is known. One that `*` passes on is known as well as the parent's."""
        if not node.is_read:
            catalog = self._project.catalog
            return "catalog" if catalog and catalog.list_columns(unique_id) else "yaml"
        for column in sorted(node.relation.named[key][0].inputs):
            if column.is_starred and column.table in parents_evidence:
                return parents_evidence[column.table].get(column.key, "code")
        return "code"

    def _find_hiders(self, unique_id: str, node: NodeLineage) -> Iterator[tuple[str, frozenset[str]]]:
        """Yield each reason why the node may have more columns than are known, with the nodes and macros to blame."""
        itself = frozenset([unique_id])
        if not node.is_read:
            if kind_of(unique_id) == "seed" and has_other_delimiter(ModelCode(self._project, unique_id)):
                yield "its file seems to have another delimiter than its config", itself
            elif kind_of(unique_id) == "seed":
                yield "the header of its file could not be read", itself
            elif kind_of(unique_id) != "source":
                yield node.untraced or "it could not be read", self._blame(unique_id, node)
            elif not is_in_catalog(self._project, unique_id):
                yield f"it is a source, and no catalog lists its columns{self._catalog_remark}", itself
            return
        if not node.relation.items:
            yield "its query selects no column, as with a * and no from", itself
        for unknown in node.relation.unknown_runs:
            if unknown.possible_names != NO_NAME:
                yield from self._explain_unknown_columns(unique_id, node, unknown)
        if ModelCode(self._project, unique_id).may_have_more_columns:
            yield "a hook or its materialization may add columns", itself
        if node.relation.shows_all_names:
            return
        if node.untraced:
            yield node.untraced, self._blame(unique_id, node)
        for parent in sorted(self._list_parents_with_a_say(unique_id)):
            yield from self._inherit_hider(parent)

    def _explain_unknown_columns(
        self, unique_id: str, node: NodeLineage, unknown: UnknownColumns
    ) -> Iterator[tuple[str, frozenset[str]]]:
        starred = sorted(column.table for column in unknown.inputs if column.is_starred and not column.key)
        for parent in starred:
            yield from self._inherit_hider(parent)
        if starred:
            return
        if kind_of(unique_id) == "seed":
            yield "its header has a blank or an unusual name, which dbt may rename", frozenset([unique_id])
        elif node.untraced and not unknown.is_one:
            yield "Jinja that was not understood gives some of its columns", self._blame(unique_id, node)
        elif unknown.is_one:
            yield "one of its columns has no alias, so the warehouse names it", frozenset([unique_id])
        elif unknown.holder.table != unique_id:
            yield (
                f"it selects * from {describe_written_table(unknown.holder.table)}, which is no ref or source",
                frozenset([unique_id]),
            )
        else:
            yield "only the warehouse can name some of its columns, as after a pivot", frozenset([unique_id])

    def _inherit_hider(self, parent: str) -> Iterator[tuple[str, frozenset[str]]]:
        """Yield the reason of a node that selects `*` from this parent, unless the parent's columns are all known."""
        listed = self._listed.get(parent, NodeColumns((), "it could not be read", culprits=frozenset([parent])))
        if listed.hidden_by and kind_of(parent) == "source" and parent not in self._lineage.graph.builders:
            reason = f"it selects * from the source {short_name(parent)}, which no catalog lists"
            yield reason + self._catalog_remark, listed.culprits
        elif listed.hidden_by:
            yield f"it selects * from {short_name(parent)}, whose columns are not all known", listed.culprits

    @property
    def _catalog_remark(self) -> str:
        """Why the catalog that was found beside the manifest is of no use, in brackets, or else nothing."""
        catalog = self._project.catalog
        return f" ({catalog.problem})" if catalog and catalog.problem else ""

    def _blame(self, unique_id: str, node: NodeLineage) -> frozenset[str]:
        """Return what keeps a node's code from being understood.

        A macro that asks for a table's columns is not to blame if those are not known. Whatever hides them is.
        """
        asked = [self._listed[other] for other in node.introspected if other in self._listed]
        inherited = frozenset[str]().union(*(listed.culprits for listed in asked if listed.hidden_by))
        return inherited or node.opaque_macros or frozenset([unique_id])


def quote_namesakes(columns: Collection[ListedColumn], dialect: SqlDialect | None) -> list[ListedColumn]:
    """Return one node's columns, no two with the same name. On Snowflake, `id` and `"id"` are different columns."""
    counts = Counter(column.name for column in columns)
    distinct = []
    for column in columns:
        needs_quotes = dialect is not None and dialect.key(column.name) != column.key
        if counts[column.name] > 1 and needs_quotes:
            column = column._replace(name=f'"{column.key}"')
        distinct.append(column)
    return distinct
