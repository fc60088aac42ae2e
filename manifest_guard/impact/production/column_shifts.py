"""How the columns of a new query differ from those of the relation that production has."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from manifest_guard.changes.contracts import base_type_of
from manifest_guard.engines.kept_relations import NormalRun, refuses_insert
from manifest_guard.impact.effects import ColumnChanges, find_column_changes
from manifest_guard.manifest.entry import RawEntry, at, is_contracted
from manifest_guard.sql import placeholders
from manifest_guard.sql.model_tables import ModelTable
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Item, Relation, digest, share_items
from manifest_guard.sql.type_families import family_of, may_refuse_new_type

_INTEGER_SIZES = {"smallint": 2, "int2": 2, "int": 4, "integer": 4, "int4": 4, "bigint": 8, "int8": 8}
_SCALED = re.compile(r"(?:decimal|numeric|number)\((\d+), ?([1-9]\d*)\)")


class ColumnShift(NamedTuple):
    """The columns that production's relation has, beside those that the node now gives."""

    table: Relation
    new: Relation
    """The columns that a first build would now make."""
    selected: Relation
    """The same in the order in which the query gives them, which a contract does not set."""
    changes: ColumnChanges
    is_certain: bool
    """False if the columns may differ in other ways than `changes` says, or in fewer."""
    unfit: Sequence[str] = ()
    """The key of each column whose new values the old type certainly refuses."""

    @property
    def has_other_unknowns(self) -> bool:
        """Whether the columns whose names are not known come from elsewhere, so that any may have come or gone."""
        return _list_holders(self.table) != _list_holders(self.new)

    def list_maybe_retyped(self) -> list[str]:
        """Return the changed columns whose family of types is written on only one side."""
        pairs = ((key, self.table.named[key][0], self.new.named[key][0]) for key in self._list_changed_in_both())
        return [key for key, old, new in pairs if bool(old.family) != bool(new.family)]

    def has_unproved_types(self) -> bool:
        """Return True if a column is made in another way, and nothing shows that it keeps its very type."""
        for key in self._list_changed_in_both():
            old, new = self.table.named[key][0], self.new.named[key][0]
            if old.type != new.type or (":" not in new.type and new.family not in ("text", "boolean")):
                return True
        return False

    def _list_changed_in_both(self) -> list[str]:
        return [key for key in self.changes.changed if key in self.table.named and key in self.new.named]


def make_shift(table: Relation, new: Relation, *, is_certain: bool = True) -> ColumnShift:
    """Return the difference between two relations, of which the second is written in its own order."""
    is_certain = is_certain and _list_holders(table) == _list_holders(new)
    return ColumnShift(table, new, new, find_column_changes(table, new), is_certain)


def compare_tables(code: ModelCode, old: ModelTable, new: ModelTable) -> ColumnShift:
    """Return how a model's or a snapshot's columns differ, as its SQL shows."""
    if code.node.type == "snapshot":  # Its own relation also stands for dbt's columns.
        before, after = old.query.relation, new.query.relation
    else:
        before, after = old.relation, new.relation
    is_certain = _has_one_layout(old) and _has_one_layout(new) and new.query.relation.shows_all_names
    shift = make_shift(before, after, is_certain=is_certain)
    unfit = [
        key
        for key in shift.changes.retyped
        if refuses_insert(code.project.adapter, before.named[key][0].family, after.named[key][0].family)
    ]
    # Where a contract gave the table another order than its query had, only a new order of the query is a change.
    has_same_order = _list_slots(old.query.relation) == _list_slots(new.query.relation)
    return shift._replace(selected=after if has_same_order else new.query.relation, unfit=unfit)


def compare_declared_columns(old: RawEntry, new: RawEntry) -> ColumnShift:
    """Return how the columns of a contract differ, for a model whose SQL was not read."""

    def read(entry: RawEntry) -> Relation:
        columns = []
        for name, column in entry["columns"].items():
            data_type = base_type_of(at(column, ["data_type"]))
            written_type = f"{family_of(data_type)}:{data_type}" if data_type else ""
            columns.append(Column(name.lower(), name.lower(), digest(name.lower()), written_type))
        return Relation(0, columns)

    return make_shift(read(old), read(new), is_certain=is_contracted(old))


def _has_one_layout(table: ModelTable) -> bool:
    """Return False if the template's conditions may choose among several lists of columns."""
    relation, variants = table.query.relation, table.rendering.variants
    if len(variants) == 1 or not relation.unknown_runs:
        return True
    if len(variants) > len({variant.is_incremental for variant in variants}):
        return False
    return _list_slots(relation) == _list_slots(table.query.first_build)


def _list_holders(relation: Relation) -> list[object]:
    return [unknown.holder for unknown in relation.unknown_runs]


def _list_slots(relation: Relation) -> list[object]:
    return [item.key if isinstance(item, Column) else (item.holder, item.without) for item in relation.items]


def find_table_after_run(shift: ColumnShift, run: NormalRun) -> Relation:
    """Return the columns that production's relation has once a normal run has passed."""
    if run.reorders == "applies":
        return shift.new
    new, changes = shift.new, shift.changes
    unknown_runs = iter(new.unknown_runs if shift.is_certain else shift.table.unknown_runs)
    left_out = changes.added if run.gains != "applies" else []
    items: list[Item] = []
    for item in shift.table.items:
        if not isinstance(item, Column):
            unknown = next(unknown_runs)
            items.append(unknown._replace(without=unknown.without.union(left_out)))
        elif item.key in new.named:
            column = new.named[item.key][0]
            keeps_type = item.key in changes.retyped and run.retypes != "applies"
            items.append(column._replace(type=item.type) if keeps_type else column)
        elif run.loses != "applies":
            items.append(item)
    if run.gains == "applies":
        items += [new.named[key][0] for key in changes.added if key in new.named]
    return Relation(
        new.rows, share_items(items, new, shift.table), new.exact, new.origins, hides_no_name=new.hides_no_name
    )


def is_other_type(old: Column, new: Column, adapter: str) -> bool:
    """Return True if the warehouse certainly reports two written types as different, whatever their synonyms."""
    if old.family and new.family and old.family != new.family:
        return True
    before, after = (column.type.lower().partition(":")[2] for column in (old, new))
    if not old.family or placeholders.TYPE in before + after:
        return False
    if before in _INTEGER_SIZES and after in _INTEGER_SIZES:  # These two have one type for all whole numbers.
        return adapter not in ("bigquery", "snowflake") and _INTEGER_SIZES[before] != _INTEGER_SIZES[after]
    old_scaled, new_scaled = _SCALED.fullmatch(before), _SCALED.fullmatch(after)
    if old_scaled and new_scaled:
        return adapter != "bigquery" and old_scaled.groups() != new_scaled.groups()
    # A decimal with no scale may be the warehouse's integer.
    has_whole = any(re.search(r"int(eger|\d+)?$", name) for name in (before, after))
    has_bare_decimal = not (old_scaled or new_scaled) and re.search("decimal|num", before + after)
    return may_refuse_new_type(old.type, new.type) and not (has_whole and has_bare_decimal)
