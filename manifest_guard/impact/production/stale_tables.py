"""Following a table that a normal run leaves with its old columns to the nodes that read it.

Each reader is evaluated twice: over its parents as CI builds them, and as production will have them. A reader that
passes the difference on by `*` is stale in turn.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from manifest_guard.impact.break_lines import LineClue
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.effects import find_column_changes, has_other_shape
from manifest_guard.impact.production.concerns import Causes, FailingReader
from manifest_guard.impact.semantic_layer import SEMANTIC_KINDS, list_semantic_uses
from manifest_guard.sql.config_columns import list_column_uses
from manifest_guard.sql.model_tables import ModelTable, evaluate_table, read_declared_columns
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import QueryFault, Relation, UnreadableError


class _StaleTable(NamedTuple):
    relation: Relation
    missing: Mapping[str, str]
    """The key of each column that it has only in CI, with the kept node that goes without it."""
    causes: Causes
    """The kept nodes from which it has its old columns."""


class StaleTables:
    """The tables whose columns in production will differ from CI's. Give it the nodes parents first."""

    def __init__(self, followed: FollowedChange) -> None:
        self.failing_readers: dict[str, list[FailingReader]] = defaultdict(list)
        """For each kept node, the nodes that fail while its table lacks a column."""
        self.doubted_readers: dict[str, Causes] = {}
        """The nodes that may fail or give other values over stale tables, each with the kept nodes behind those."""
        self._followed = followed
        self._broken = followed.broken_ids
        self._tables: dict[str, _StaleTable] = {}
        self._cause_numbers: dict[str, int] = {}

    def add(self, unique_id: str, in_production: Relation, *, is_cause: bool, never_gains: bool = False) -> None:
        """Note the columns that a node will have in production.

        `is_cause` is False if it only passes them on. With `never_gains`, no parent can give it a new column.
        """
        in_ci = self._followed.relations.find_new_columns(unique_id)
        if not has_other_shape(in_ci, in_production):
            return
        parents = self._list_stale_parents(unique_id)
        inherited = {
            key: cause for table in parents.values() for key, cause in table.missing.items() if not never_gains
        }
        named = in_production.named
        unnamed = [key for key in in_ci.named if key not in named]
        missing = {key: inherited.get(key, unique_id) for key in unnamed if in_production.lacks(key)}
        if is_cause:
            self._cause_numbers.setdefault(unique_id, len(self._cause_numbers))
        else:
            missing = {key: cause for key, cause in missing.items() if key in inherited}
        causes = self.find_causes(unique_id) | self.as_cause(unique_id)
        self._tables[unique_id] = _StaleTable(in_production, missing, causes)

    def find_causes(self, unique_id: str) -> Causes:
        """Return the kept nodes through which this node's parents will have other columns in production than in CI."""
        causes = 0
        for table in self._list_stale_parents(unique_id).values():
            causes |= table.causes
        return causes

    def as_cause(self, unique_id: str) -> Causes:
        """Return the set that holds just this node, or the empty one if the node keeps no old columns."""
        return 1 << self._cause_numbers[unique_id] if unique_id in self._cause_numbers else 0

    def name_causes(self, causes: Causes) -> list[str]:
        """Return the unique ids of the nodes in a set, sorted."""
        digits = reversed(f"{causes:b}")
        return sorted(unique_id for unique_id, digit in zip(self._cause_numbers, digits, strict=False) if digit == "1")

    def evaluate_reader(self, unique_id: str) -> ModelTable | None:
        """Return what a node gives in production if a parent is stale, noting a failure. Otherwise return None."""
        parents = self._list_stale_parents(unique_id)
        if not parents or unique_id in self._broken:
            return None
        code = ModelCode(self._followed.new, unique_id)
        if code.node.type in SEMANTIC_KINDS:
            self._note_failures(unique_id, list(self._find_semantic_failures(code)))
        if code.node.type not in ("model", "snapshot", "test") or code.is_python:
            return None
        try:
            rendering = code.best_rendering()
            in_ci = evaluate_table(code, rendering, self._followed.relations.find_new_columns)
            in_production = evaluate_table(code, rendering, self._find_relation)
        except UnreadableError:  # The change that reshaped its parent has already left it unchecked.
            return None

        causes = self.find_causes(unique_id)
        lacks_columns = any(table.missing for table in parents.values())
        if rendering.introspected and lacks_columns:  # In production it lists fewer than it was rendered with.
            self.doubted_readers[unique_id] = causes
            return None
        failures = list(self._find_failures(code, in_ci, in_production, parents))
        self._note_failures(unique_id, failures)
        if failures:
            return None
        has_other_names = in_ci.query.relation.named.keys() != in_production.query.relation.named.keys()
        if _may_go_wrong(in_ci, in_production) or (has_other_names and read_declared_columns(code)):
            self.doubted_readers[unique_id] = causes
        return in_production

    def _find_failures(
        self, code: ModelCode, in_ci: ModelTable, in_production: ModelTable, parents: Mapping[str, _StaleTable]
    ) -> Iterator[tuple[str, str, LineClue]]:
        """Yield the parent, the key and the place of each missing column that a node cannot do without."""
        lacking = {key: parent for parent, table in parents.items() for key in table.missing}
        for fault in list_other_faults(in_ci.query.certain_faults, in_production.query.certain_faults):
            if fault.kind == "column" and fault.key in lacking:
                # Several parents may lack a column of this name.
                read = [
                    each for each in sorted(fault.origins) if each in parents and fault.key in parents[each].missing
                ]
                for parent in read or [lacking[fault.key]]:
                    yield parent, fault.key, LineClue(fault.name, fault.qualifier, fault.line)
        if code.node.type == "test" or not lacking:
            return

        query = in_production.query.relation
        for key, name, _ in read_declared_columns(code):
            if key in lacking and query.lacks(key):
                yield lacking[key], key, LineClue(name)
        for use in list_column_uses(code):
            key = use.column.key
            is_missing = query.lacks(key) if use.holder == code.unique_id else lacking.get(key) == use.holder
            if key in lacking and is_missing and use.column.is_certain:
                yield lacking[key], key, LineClue(use.column.name, config=use.config, holder=use.holder)

    def _find_semantic_failures(self, code: ModelCode) -> Iterator[tuple[str, str, LineClue]]:
        for use in list_semantic_uses(code):
            table = self._tables.get(use.model)
            if table and use.column.is_certain and use.column.key in table.missing:
                yield use.model, use.column.key, LineClue(use.column.name)

    def _note_failures(self, unique_id: str, failures: list[tuple[str, str, LineClue]]) -> None:
        noted = set()
        for parent, key, clue in failures:
            cause = self._tables[parent].missing[key]
            if (cause, key) not in noted:
                noted.add((cause, key))
                self.failing_readers[cause].append(FailingReader(unique_id, parent, key, clue))

    def _list_stale_parents(self, unique_id: str) -> dict[str, _StaleTable]:
        """Return the stale tables that a node reads. A source stands for its builder, and a metric reads a model."""
        if not self._tables:
            return {}
        nodes = self._followed.new.manifest.nodes
        parents = nodes[unique_id].parents
        if nodes[unique_id].type == "metric":
            parents = [model for parent in parents if parent in nodes for model in nodes[parent].parents]
        built = (self._followed.builders.get(parent, parent) for parent in parents)
        return {parent: self._tables[parent] for parent in built if parent in self._tables}

    def _find_relation(self, unique_id: str) -> Relation:
        table = self._tables.get(self._followed.builders.get(unique_id, unique_id))
        return table.relation if table else self._followed.relations.find_new_columns(unique_id)


def list_other_faults(known: list[QueryFault], faults: list[QueryFault]) -> list[QueryFault]:
    """Return the faults that are not among the known ones."""
    seen = {(fault.kind, fault.key) for fault in known}
    return [fault for fault in faults if (fault.kind, fault.key) not in seen]


def _may_go_wrong(in_ci: ModelTable, in_production: ModelTable) -> bool:
    """Return True if a query may fail over the stale tables, or pair other columns, as a union of `*` does."""
    before, after = in_ci.query.trace, in_production.query.trace
    if list_other_faults(before.faults, after.faults) or after.misfits - before.misfits:
        return True
    if before.unmeasured_unions != after.unmeasured_unions:
        return True
    return bool(find_column_changes(in_ci.query.relation, in_production.query.relation).changed)
