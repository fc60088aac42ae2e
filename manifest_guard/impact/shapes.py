"""The relation that a node's readers see. A node that does not differ is parsed only if its column names are needed."""

from collections.abc import Mapping

from manifest_guard.impact.outcomes import NodeOutcome
from manifest_guard.sql.model_columns import ColumnFinder
from manifest_guard.sql.model_tables import evaluate_table
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import (
    Column,
    Holder,
    Item,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
    unknown_relation,
)
from manifest_guard.sql.templates.context import IS_INCREMENTAL

OLD, NEW = 0, 1
_MOST_WITNESSES = 20


class Shapes(ColumnFinder):
    def __init__(self, old: SqlProject, new: SqlProject, outcomes: Mapping[str, NodeOutcome]) -> None:
        super().__init__(new)
        self._old, self._new, self._outcomes = old, new, outcomes
        self._witnesses: dict[str, list[ModelCode]] = {}
        self._required: dict[str, set[tuple[str, Holder]]] = {}

    def is_read_in_state(self, table: str, key: str) -> bool:
        """Return True if this node keeps its columns, and a query of the state cannot run without this one."""
        outcome = self._outcomes.get(table)
        if _has_unknown_columns(outcome) or (outcome and (outcome.reshaped is not None or outcome.doubt)):
            return False
        if table not in self._witnesses:
            readers = self._old.manifest.children.get(table, [])[:_MOST_WITNESSES]
            self._witnesses[table] = [ModelCode(self._old, reader) for reader in readers]
        # Only a query that holds the word is worth parsing.
        likely = (code for code in self._witnesses[table] if key.lower() in f"{code.raw} {code.test}".lower())
        return any((key, Holder(table)) in self._required_by(code) for code in likely)

    def _required_by(self, code: ModelCode) -> set[tuple[str, Holder]]:
        if code.unique_id not in self._required:
            self._required[code.unique_id] = _required_names(code)
        return self._required[code.unique_id]

    def relation(self, unique_id: str, side: int, *, named: bool) -> Relation:
        """Without `named`, the columns of a node that was not parsed are unknown."""
        outcome = self._outcomes.get(unique_id)
        if outcome and outcome.relations:
            return outcome.relations[side]
        effect = outcome.impact.effect if outcome else "none"
        if _has_unknown_columns(outcome):
            return unknown_relation(unique_id, side, origin=unique_id)
        relation = self.find_columns(unique_id) if named else unknown_relation(unique_id, origin=unique_id)
        if outcome and effect == "columns":
            return _with_other_values(relation, outcome.touched or frozenset(), side)
        return relation if effect == "none" else relation.with_rows(side)

    def _code_of(self, unique_id: str) -> ModelCode | None:
        if _has_unknown_columns(self._outcomes.get(unique_id)):
            return None
        project = self._new if self._new.has(unique_id) else self._old
        return ModelCode(project, unique_id) if project.has(unique_id) else None

    def _is_settled(self, unique_id: str) -> bool:
        """Return True for a node that the walk has parsed."""
        return unique_id in self._outcomes and self._outcomes[unique_id].relations is not None

    def _relation_so_far(self, unique_id: str) -> Relation:
        if unique_id in self._known and not self._is_settled(unique_id):
            return self._known[unique_id]
        return self.relation(unique_id, NEW, named=False)


def _required_names(code: ModelCode) -> set[tuple[str, Holder]]:
    """Return the columns without which a node's query cannot run, each with the parent that must have it."""
    if code.node.type not in ("model", "snapshot", "test") or code.is_python:
        return set()
    try:
        table = evaluate_table(code, code.best_rendering(), lambda key: unknown_relation(key, origin=key))
    except UnreadableError:
        return set()
    conditions = {name for variant in table.rendering.variants for name, _ in variant.decisions} - {IS_INCREMENTAL}
    if conditions or table.rendering.guessed_loops:  # Production may never take the branch that reads it.
        return set()
    return table.query.trace.required


def _has_unknown_columns(outcome: NodeOutcome | None) -> bool:
    return bool(outcome and outcome.impact.effect == "unknown" and not outcome.is_inherited)


def _with_other_values(relation: Relation, keys: frozenset[str], side: int) -> Relation:
    unplaced = keys.difference(relation.named)
    items: list[Item] = [Column(key, key, digest(relation.rows, key, side)) for key in sorted(unplaced)]
    for item in relation.items:
        if isinstance(item, UnknownColumns):
            items.append(item._replace(without=item.without | unplaced, replaced=item.replaced | unplaced))
        else:
            items.append(item._replace(digest=digest(item.digest, side)) if item.key in keys else item)
    return Relation(relation.rows, items, relation.exact, relation.origins)
