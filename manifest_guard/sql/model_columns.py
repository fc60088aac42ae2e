"""Finds which columns each model and seed of one manifest has, as far as its SQL or its file shows."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import (
    NO_INPUTS,
    Column,
    Item,
    Relation,
    UnreadableError,
    digest,
    make_unknown_relation,
    remove_columns,
)
from manifest_guard.sql.seeds import read_seed_columns
from manifest_guard.sql.wide_tables import WIDE, RecentTables


class KnownTables:
    """The columns of the nodes that a finder has read. Of a wide table, only the names and types are kept for good."""

    def __init__(self, number: Callable[[str, Relation], Relation]) -> None:
        """`number` gives a node's columns their digests and inputs."""
        self._number = number
        self._kept: dict[str, Relation] = {}
        self._numbered = RecentTables[Relation](lambda relation: len(relation.items))

    def __contains__(self, unique_id: str) -> bool:
        return unique_id in self._kept

    def __getitem__(self, unique_id: str) -> Relation:
        relation = self._kept[unique_id]
        if len(relation.items) <= WIDE:
            return relation
        numbered = self._numbered.get(unique_id) or self._number(unique_id, relation)
        self._numbered.put(unique_id, numbered)
        return numbered

    def __setitem__(self, unique_id: str, relation: Relation) -> None:
        self._numbered.drop(unique_id)
        self._kept[unique_id] = strip_if_wide(relation)

    def get(self, unique_id: str) -> Relation | None:
        """Return the node's columns, or None if it has not been read."""
        return self[unique_id] if unique_id in self._kept else None

    def get_names(self, unique_id: str) -> Relation | None:
        """Return what `get` does, but for a wide table with no digests or inputs."""
        return self._kept.get(unique_id)

    def forget(self, unique_id: str) -> None:
        """Forget the node's columns, if it has been read."""
        self._kept.pop(unique_id, None)

    def copy(self) -> "KnownTables":
        """Return a copy that can be changed apart from this."""
        copy = KnownTables(self._number)
        copy._kept = dict(self._kept)
        return copy


class ColumnFinder:
    """A reader that works out a node's columns from its query, and from its parents' wherever it selects `*`.

    Only the nodes that a question needs are parsed, and each answer is remembered. A subclass that knows more of some
    nodes overrides `_code_of`, `_is_settled` and `_relation_so_far`.
    """

    readable_kinds: tuple[str, ...] = ("model.", "seed.")
    """How the ids start of the nodes whose columns are worth looking for."""

    def __init__(self, project: SqlProject) -> None:
        self._project = project
        self._known = KnownTables(self._number_columns)

    def find_columns(self, unique_id: str) -> Relation:
        """Return the node's columns. Their digests say only which node and position each has, not how it is made."""
        # A chain of `*` can be thousands of models long, so this keeps a stack of its own.
        pending = [unique_id]
        visited: set[str] = set()
        while pending:
            current = pending[-1]
            if current in self._known:
                pending.pop()
                continue
            relation, starred = self._read(current)
            # A node waits for its parents only once, so that a cycle ends.
            unread_parents = []
            if current not in visited:
                unread_parents = [parent for parent in starred if parent not in self._known and parent not in visited]
            visited.add(current)
            if unread_parents:
                pending += unread_parents
            else:
                self._known[pending.pop()] = relation
        return self._known[unique_id]

    def _code_of(self, unique_id: str) -> ModelCode | None:
        """Return the code from which to read a node's columns, or None if there is none."""
        if not self._project.has(unique_id):
            return None
        return ModelCode(self._project, unique_id)

    def _is_settled(self, unique_id: str) -> bool:
        """Return True if reading the node would add nothing to what `_relation_so_far` gives."""
        return unique_id in self._known

    def _relation_so_far(self, unique_id: str) -> Relation:
        """Return what is known of a node's columns, without reading it."""
        return self._known.get(unique_id) or self._describe_unread(unique_id)

    def _describe_unread(self, unique_id: str) -> Relation:
        """Return the columns of a node that no code shows."""
        unknown = make_unknown_relation(unique_id, origin=unique_id)
        return remove_columns(unknown, self._project.dropped_columns.get(unique_id, frozenset()))

    def _describe_table(self, code: ModelCode, table: ModelTable) -> Relation:
        """Return the columns of a node whose query has been evaluated."""
        return table.relation

    def _read(self, unique_id: str) -> tuple[Relation, set[str]]:
        """Return the node's columns as far as they are known now, and the parents that would tell more of them."""
        if found := self._project.found_columns.get(unique_id):
            return self._number_columns(unique_id, found), set()
        code = self._code_of(unique_id) if unique_id.startswith(self.readable_kinds) else None
        if code is None or code.is_python or code.node.type == "source":
            return self._describe_unread(unique_id), set()
        if code.node.type == "seed":
            return read_seed_columns(code) or self._describe_unread(unique_id), set()
        try:
            table = evaluate_table(code, code.best_rendering(), self._relation_so_far)
        except UnreadableError:
            return self._describe_unread(unique_id), set()
        relation = self._number_columns(unique_id, self._describe_table(code, table))
        if not relation.unknown_runs:
            return relation, set()
        starred = (origin for origin in table.query.relation.origins if origin.startswith(self.readable_kinds))
        return relation, {origin for origin in starred if not self._is_settled(origin)}

    @staticmethod
    def _number_columns(unique_id: str, found: Relation) -> Relation:
        """Return a node's table with digests that say only which node and position each column has."""
        items: list[Item] = []
        for position, item in enumerate(found.items):
            if isinstance(item, Column):
                items.append(Column(item.key, item.name, digest(unique_id, position), item.type))
            else:
                items.append(item._replace(digest=digest(unique_id, position), inputs=NO_INPUTS))
        origins = frozenset([unique_id])
        return Relation(digest("rows", unique_id), items, found.exact, origins, hides_no_name=found.hides_no_name)


def strip_if_wide(relation: Relation) -> Relation:
    """Return a wide table without its digests and inputs, so that it shares its columns with any that are alike."""
    if len(relation.items) <= WIDE:
        return relation
    items = tuple(
        _make_bare_column(item.key, item.name, item.type) if isinstance(item, Column) else item
        for item in relation.items
    )
    return replace(relation, items=_make_bare_table(items).items)


@lru_cache(maxsize=20_000)
def _make_bare_column(key: str, name: str, data_type: str) -> Column:
    return Column(key, name, 0, data_type)


@lru_cache(maxsize=8)
def _make_bare_table(items: tuple[Item, ...]) -> Relation:
    return Relation(0, items)
