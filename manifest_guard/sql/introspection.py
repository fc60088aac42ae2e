"""Answers a template that asks the warehouse for a table's columns, from the columns that its SQL was found to give."""

from copy import copy
from functools import cached_property

from manifest_guard.sql.model_columns import ColumnFinder
from manifest_guard.sql.models import SqlProject
from manifest_guard.sql.relations import Column, Item, Relation, UnknownColumns, digest, make_unknown_relation
from manifest_guard.sql.templates.jobs import TableColumns
from manifest_guard.sql.templates.rendering import Rendering

# Finding a model's columns renders it, which may ask for another's. This many are under way before Python's stack is
# given back, and the deepest is found first.
_MOST_NESTED_QUESTIONS = 15


class _TooDeepError(Exception):
    """The table whose columns must be found before those that are under way. It is its one argument."""


class InferringProject(SqlProject):
    """A project whose templates are told the columns of its models and seeds."""

    def find_columns(self, unique_id: str) -> Relation:
        """Return a node's columns, as far as the project's SQL and seeds show them."""
        return self._finder.find_without_recursion(unique_id)

    def without_columns(self, unique_id: str, keys: frozenset[str]) -> "InferringProject":
        """Return the project as it would be if this node did not give these columns, and nothing else changed.

        It keeps what is known of the other nodes. So call its `forget_columns` for each that turns out to have others.
        """
        edited = copy(self)
        edited.dropped_columns = {unique_id: keys}
        edited._finder = self._finder.copy_for(edited)
        edited.found_columns = dict(self.found_columns)
        edited.renderings = dict(self.renderings)
        edited.forget_columns(unique_id)
        return edited

    def forget_columns(self, unique_id: str) -> None:
        """Forget a node's columns, and the rendering of each template that has asked for them."""
        self._finder.forget(unique_id)
        self.found_columns.pop(unique_id, None)
        for reader, rendering in list(self.renderings.items()):
            if isinstance(rendering, Rendering) and unique_id in rendering.introspected:
                del self.renderings[reader]

    def describe_table(self, unique_id: str, *, uses_catalog: bool = False) -> TableColumns:
        """Return what a template learns when it asks the warehouse about a node."""
        listed = self.catalog.list_columns(unique_id) if self.catalog else ()
        exists = bool(listed) or unique_id in self.builders or not unique_id.startswith("source.")
        relation = self.find_columns(unique_id)
        columns = []
        is_exact = relation.shows_all_names
        for item in relation.items:
            if isinstance(item, Column):
                columns.append((item.name, ""))
            elif uses_catalog and (from_catalog := self._list_from_catalog(item)):
                columns += from_catalog
                is_exact = False
            else:
                return TableColumns(None, digest(*map(_describe_names, relation.items)), exists=exists)
        return TableColumns(columns, is_exact=is_exact, exists=exists)

    def _list_from_catalog(self, unknown: UnknownColumns) -> list[tuple[str, str]]:
        """Return the columns that a `*` over a source stands for, or none if the catalog does not say."""
        source = unknown.holder.table
        if not self.catalog or not self.dialect or not source.startswith("source.") or unknown.holder.layout:
            return []
        columns = self.catalog.list_columns(source)
        return [(name, data_type) for name, data_type in columns if unknown.may_have(self.dialect.key(name, True))]

    @cached_property
    def _finder(self) -> "_NestedFinder":
        return _NestedFinder(self)


class BuiltProject(InferringProject):
    """A state, as dbt saw it when it compiled. Its catalog then has the columns of models too, with their types."""

    def describe_table(self, unique_id: str, *, uses_catalog: bool = False) -> TableColumns:
        """Return what the catalog lists for a node, or else what can be inferred."""
        if self.catalog and (listed := self.catalog.list_columns(unique_id)):
            return TableColumns(listed)
        return super().describe_table(unique_id, uses_catalog=True)


class _NestedFinder(ColumnFinder):
    """A finder of columns that may be asked again while it is at work."""

    def __init__(self, project: SqlProject) -> None:
        super().__init__(project)
        self._under_way: list[str] = []
        self._postponed: list[str] = []

    def copy_for(self, project: SqlProject) -> "_NestedFinder":
        """Return a finder for another version of the project, which starts from what this one knows."""
        finder = _NestedFinder(project)
        finder._known = self._known.copy()
        return finder

    def forget(self, unique_id: str) -> None:
        """Read a node again when it is next asked for."""
        self._known.forget(unique_id)

    def find_without_recursion(self, unique_id: str) -> Relation:
        """Return a node's columns, however long the chain of templates that ask for those of the next."""
        unique_id = self._project.builders.get(unique_id, unique_id)
        if unique_id in self._known:
            return self._known[unique_id]
        if unique_id in self._under_way or unique_id in self._postponed:  # Its columns depend on themselves.
            return make_unknown_relation(unique_id, origin=unique_id)
        if len(self._under_way) >= _MOST_NESTED_QUESTIONS:
            raise _TooDeepError(unique_id)
        if self._under_way:
            return self._find(unique_id)

        self._postponed = [unique_id]
        while self._postponed:
            try:
                self._find(self._postponed[-1])
                self._postponed.pop()
            except _TooDeepError as deeper:
                self._postponed.append(deeper.args[0])
        return self._known[unique_id]

    def _find(self, unique_id: str) -> Relation:
        self._under_way.append(unique_id)
        try:
            return self.find_columns(unique_id)
        finally:
            self._under_way.pop()

    def _relation_so_far(self, unique_id: str) -> Relation:
        """Return what is known of a node's columns. A source that names a table of the project has that table's."""
        if unique_id in self._project.builders:
            return self.find_without_recursion(unique_id)
        return super()._relation_so_far(unique_id)


def _describe_names(item: Item) -> object:
    """Return what decides the name of a column, or the names of unknown ones."""
    if isinstance(item, Column):
        return item.name
    return item._replace(digest=0, type="")
