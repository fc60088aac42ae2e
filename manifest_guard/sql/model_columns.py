"""Finds which columns each model and seed of one manifest has, as far as its SQL or its file shows."""

from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import (
    NO_INPUTS,
    Relation,
    UnreadableError,
    digest,
    make_unknown_relation,
    remove_columns,
)
from manifest_guard.sql.seeds import read_seed_columns


class ColumnFinder:
    """A reader that works out a node's columns from its query, and from its parents' wherever it selects `*`.

    Only the nodes that a question needs are parsed, and each answer is remembered. A subclass that knows more of some
    nodes overrides `_code_of`, `_is_settled` and `_relation_so_far`.
    """

    readable_kinds: tuple[str, ...] = ("model.", "seed.")
    """How the ids start of the nodes whose columns are worth looking for."""

    def __init__(self, project: SqlProject) -> None:
        self._project = project
        self._known: dict[str, Relation] = {}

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
            return _number_columns(unique_id, found), set()
        code = self._code_of(unique_id) if unique_id.startswith(self.readable_kinds) else None
        if code is None or code.is_python or code.node.type == "source":
            return self._describe_unread(unique_id), set()
        if code.node.type == "seed":
            return read_seed_columns(code) or self._describe_unread(unique_id), set()
        try:
            table = evaluate_table(code, code.best_rendering(), self._relation_so_far)
        except UnreadableError:
            return self._describe_unread(unique_id), set()
        relation = _number_columns(unique_id, self._describe_table(code, table))
        if not relation.unknown_runs:
            return relation, set()
        starred = (origin for origin in table.query.relation.origins if origin.startswith(self.readable_kinds))
        return relation, {origin for origin in starred if not self._is_settled(origin)}


def _number_columns(unique_id: str, found: Relation) -> Relation:
    """Return a node's table with digests that say only which node and position each column has."""
    items = [
        item._replace(digest=digest(unique_id, position), inputs=NO_INPUTS) for position, item in enumerate(found.items)
    ]
    origins = frozenset([unique_id])
    return Relation(digest("rows", unique_id), items, found.exact, origins, hides_no_name=found.hides_no_name)
