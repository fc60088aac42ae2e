"""The relation that a node's readers see. A node that does not differ is parsed only if its column names are needed."""

from collections.abc import Mapping

from manifest_guard.impact.outcomes import NodeOutcome
from manifest_guard.impact.readings import reading_of
from manifest_guard.impact.seeds import seed_relation
from manifest_guard.sql.model_tables import table_of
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
_SHAPED = ("model.", "seed.")


class Shapes:
    def __init__(self, old: SqlProject, new: SqlProject, outcomes: Mapping[str, NodeOutcome]) -> None:
        self._old, self._new, self._outcomes = old, new, outcomes
        self._known: dict[str, Relation] = {}
        self._witnesses: dict[str, list[ModelCode]] = {}
        self._required: dict[str, set[tuple[str, Holder]]] = {}

    def is_read_in_state(self, table: str, key: str) -> bool:
        """Return True if this node keeps its columns, and a query of the state cannot run without this one."""
        outcome = self._outcomes.get(table)
        if _has_unknown_columns(outcome) or (outcome and (outcome.reshaped is not None or outcome.doubt)):
            return False
        if table not in self._witnesses:
            readers = self._old.side.children.get(table, [])[:_MOST_WITNESSES]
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
        relation = self._shape(unique_id) if named else unknown_relation(unique_id, origin=unique_id)
        if outcome and effect == "columns":
            return _with_other_values(relation, outcome.touched or frozenset(), side)
        return relation if effect == "none" else relation.with_rows(side)

    def _shape(self, unique_id: str) -> Relation:
        """Goes up through each `*`, without recursion."""
        pending, asked = [unique_id], set()
        while pending:
            key = pending[-1]
            relation, starred = self._read(key) if key not in self._known else (self._known[key], set())
            wanted = [] if key in asked else [each for each in starred if each not in self._known and each not in asked]
            asked.add(key)
            if wanted:
                pending += wanted
            else:
                self._known[pending.pop()] = relation
        return self._known[unique_id]

    def _read(self, unique_id: str) -> tuple[Relation, set[str]]:
        """The columns, and the parents whose own columns would make more of them known."""
        project = self._new if self._new.has(unique_id) else self._old
        outcome = self._outcomes.get(unique_id)
        unknown = unknown_relation(unique_id, origin=unique_id), set[str]()
        if not project.has(unique_id) or not unique_id.startswith(_SHAPED) or _has_unknown_columns(outcome):
            return unknown
        code = ModelCode(project, unique_id)
        if code.is_python:
            return unknown
        if code.node.type == "seed":
            return seed_relation(code) or unknown[0], set()
        try:
            table = table_of(code, next(reading_of(code)), self._known_so_far)
        except UnreadableError:
            return unknown
        items = [
            item._replace(digest=digest(unique_id, position)) for position, item in enumerate(table.relation.items)
        ]
        relation = Relation(digest("rows", unique_id), items, table.relation.exact, table.relation.origins)
        starred = table.query.relation.origins if relation.rests else ()
        return relation, {key for key in starred if key.startswith(_SHAPED) and not self._is_parsed(key)}

    def _is_parsed(self, unique_id: str) -> bool:
        return unique_id in self._outcomes and self._outcomes[unique_id].relations is not None

    def _known_so_far(self, unique_id: str) -> Relation:
        if unique_id in self._known and not self._is_parsed(unique_id):
            return self._known[unique_id]
        return self.relation(unique_id, NEW, named=False)


def _required_names(code: ModelCode) -> set[tuple[str, Holder]]:
    """Return the columns without which a node's query cannot run, each with the parent that must have it."""
    if code.node.type not in ("model", "snapshot", "test") or code.is_python:
        return set()
    try:
        table = table_of(code, next(reading_of(code)), lambda key: unknown_relation(key, origin=key))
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
