"""Finds the columns that a node's readers see. Where no code shows them, a catalog or the node's YAML may list some."""

from collections.abc import Mapping
from functools import cached_property

from manifest_guard.impact.downstream import link_sources_to_builders
from manifest_guard.manifest.entry import kind_of, mapping
from manifest_guard.sql.config_columns import list_snapshot_columns
from manifest_guard.sql.model_columns import ColumnFinder, strip_if_wide
from manifest_guard.sql.model_tables import ModelTable
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import (
    Column,
    Holder,
    Item,
    ParentColumn,
    Relation,
    UnknownColumns,
    digest,
    make_unknown_relation,
)


class TableFinder(ColumnFinder):
    """A finder of columns whose `inputs` are the columns themselves, so that a reader's result shows what it took."""

    readable_kinds = ("model.", "seed.", "snapshot.", "source.")

    def remember(self, unique_id: str, relation: Relation) -> None:
        """Take these for the node's columns, so that it need not be parsed for them."""
        if unique_id in self._known or not unique_id.startswith(self.readable_kinds):
            return
        self._known[unique_id] = _present(unique_id, relation)
        if not relation.unknown_runs and kind_of(unique_id) == "model":  # Neither YAML nor a catalog had a say.
            self._project.found_columns[unique_id] = strip_if_wide(relation)

    def find_if_known(self, unique_id: str) -> Relation | None:
        """Return the node's columns if that takes no parsing."""
        return self._known.get(unique_id)

    def find_names_if_known(self, unique_id: str) -> Relation | None:
        """Return what `find_if_known` does, but perhaps with no digests or inputs, which is quicker."""
        return self._known.get_names(unique_id)

    @cached_property
    def _builders(self) -> Mapping[str, str]:
        """The node that builds each source's table. One that reads the source itself cannot give it its columns."""
        return link_sources_to_builders(self._project, self._project.builders).builders

    def _relation_so_far(self, unique_id: str) -> Relation:
        return self._known.get(unique_id) or _present(unique_id, make_unknown_relation(unique_id))

    def _read(self, unique_id: str) -> tuple[Relation, set[str]]:
        if builder := self._builders.get(unique_id):
            return _present(unique_id, self._relation_so_far(builder)), {builder}
        relation, starred = super()._read(unique_id)
        is_presented = any(item.inputs for item in relation.items[:1])
        return relation if is_presented else _present(unique_id, relation), starred

    @staticmethod
    def _number_columns(unique_id: str, found: Relation) -> Relation:
        return _present(unique_id, found)

    def _describe_unread(self, unique_id: str) -> Relation:
        return list_columns_without_code(self._project, unique_id)

    def _describe_table(self, code: ModelCode, table: ModelTable) -> Relation:
        return describe_table(code, table)


def describe_table(code: ModelCode, table: ModelTable) -> Relation:
    """Return a node's table as a first build makes it. A snapshot then has its query's columns, and dbt's own."""
    dialect = code.project.dialect
    if code.node.type != "snapshot" or dialect is None:
        return table.relation
    query = table.query.relation
    names = list_snapshot_columns(code)
    if code.entry["config"].get("hard_deletes") != "new_record":
        del names["dbt_is_deleted"]
    added = [Column(dialect.key(name), name, 0) for name in names.values() if dialect.key(name) not in query.named]
    return Relation(query.rows, [*query.items, *added], exact=False, hides_no_name=query.shows_all_names)


def list_columns_without_code(project: SqlProject, unique_id: str) -> Relation:
    """Return the columns that the catalog lists for a node, or else its YAML. Either may be old, and lack some."""
    columns: dict[str, Column] = {}
    if project.dialect and project.has(unique_id):
        for name, _ in project.catalog.list_columns(unique_id) if project.catalog else ():
            columns[project.dialect.key(name, True)] = Column(project.dialect.key(name, True), name, 0)
        for key, name in {} if columns else read_documented_columns(project, unique_id).items():
            columns[key] = Column(key, name, 0)
    others = UnknownColumns(0, without=frozenset(columns), holder=Holder(unique_id))
    return Relation(0, [*columns.values(), others])


def read_documented_columns(project: SqlProject, unique_id: str) -> dict[str, str]:
    """Return the name of each column in a node's YAML, by key. The fields of a struct count as that one column."""
    documented = {}
    for written, column in project.manifest.entry(unique_id)["columns"].items():
        name = written.strip('"`')
        is_quoted = name != written or bool(mapping(column).get("quote"))
        if not is_quoted:
            name = name.partition(".")[0]
        documented[project.dialect.key(name, is_quoted) if project.dialect else name.lower()] = name
    return documented


def is_in_catalog(project: SqlProject, unique_id: str) -> bool:
    """Return True for a source whose columns the catalog lists."""
    return kind_of(unique_id) == "source" and bool(project.catalog and project.catalog.list_columns(unique_id))


def _present(unique_id: str, relation: Relation) -> Relation:
    """Return a node's relation as its readers get it: each column is its own only input, with a digest of its own."""
    items: list[Item] = []
    for position, item in enumerate(relation.items):
        if isinstance(item, Column):
            itself = frozenset([ParentColumn(unique_id, item.key, True)])
            items.append(Column(item.key, item.name, digest(unique_id, position), item.type, itself))
        else:
            itself = frozenset([ParentColumn(unique_id, is_starred=True)])
            items.append(item._replace(digest=digest(unique_id, position), inputs=itself))
    rows, origins = digest("rows", unique_id), frozenset([unique_id])
    return Relation(rows, items, relation.exact, origins, hides_no_name=relation.hides_no_name)
