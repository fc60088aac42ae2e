"""What the SQL of an incremental model says of the table that production already has."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from manifest_guard.engines.comparison.values import on_schema_change
from manifest_guard.impact.breaks import outlasting_keys
from manifest_guard.impact.comparing import SqlComparison
from manifest_guard.impact.effects import column_changes, namer
from manifest_guard.impact.shapes import NEW
from manifest_guard.impact.table_doubts import is_strategy_modelled
from manifest_guard.impact.walk import Walk
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Relation, UnreadableError

_MOST_FOLLOWED = 200


class SqlChange(NamedTuple):
    added: Sequence[str] = ()
    removed: Sequence[str] = ()
    retyped: Sequence[str] = ()
    has_other_logic: bool = False
    """Whether its own edit changes rows, or a column that it keeps."""
    differs: bool = False
    branch_differs: bool = False
    """Whether a later build's rows differ where a first build's do not."""
    has_branch: bool = False
    failing: Sequence[str] = ()
    """The nodes that read an added column, and so fail while the table lacks it."""
    loses_key: bool = False
    """Whether a removed column is the unique_key, in a way that need not stop the run."""
    is_strategy_modelled: bool = False


def sql_changes(walk: Walk) -> dict[str, SqlChange]:
    """For each incremental model that was understood."""
    return {key: _change(walk, key, comparison) for key, comparison in walk.incrementals.items()}


def _change(walk: Walk, unique_id: str, comparison: SqlComparison) -> SqlChange:
    old, new, dialect = comparison.old, comparison.new, walk.new.dialect
    has_branch = new.query.later_builds is not None
    if old is None or dialect is None:
        return SqlChange(differs=True, has_branch=has_branch)
    changes, name = column_changes(old.relation, new.relation), namer(dialect, new.relation, old.relation)
    laters = [(table.query.later_builds or table.query.first_build).rows for table in (old, new)]
    has_other_logic = bool(comparison.own and _has_other_logic(*comparison.own) and _has_other_logic(old, new))
    code = ModelCode(walk.new, unique_id)
    failing: list[str] = []
    with suppress(UnreadableError):
        failing += _failing(walk, code, new, set(changes.added)) if changes.added else ()
    return SqlChange(
        [name(key) for key in changes.added],
        [name(key) for key in changes.removed],
        [name(key) for key in changes.retyped],
        has_other_logic or bool(comparison.hidden),
        old.relation != new.relation or bool(comparison.hidden),
        has_branch and laters[0] != laters[1] and old.query.first_build.rows == new.query.first_build.rows,
        has_branch,
        sorted(failing),
        any(dialect.key(key) in changes.removed for key in outlasting_keys(code)),
        is_strategy_modelled(code),
    )


def _has_other_logic(old: ModelTable, new: ModelTable) -> bool:
    before, after = old.query.first_build, new.query.first_build
    changes = column_changes(before, after)
    return before.rows != after.rows or bool(changes.changed) or changes.unnamed_differ


def _failing(walk: Walk, code: ModelCode, new: ModelTable, added: set[str]) -> Iterator[str]:
    """Whatever `on_schema_change` says, the model's own query runs before any column is added."""
    items = [item for item in new.relation.items if not (isinstance(item, Column) and item.key in added)]
    stale = {code.unique_id: Relation(new.relation.rows, items, origins=new.relation.origins)}

    def relation_of(key: str) -> Relation:
        return stale.get(key) or walk.shapes.relation(key, NEW, named=True)

    def fails(table: ModelTable) -> bool:
        return any(fault.key in added and not fault.origins.isdisjoint(stale) for fault in table.query.certain_faults)

    # In `where a > (select max(a) from this)`, a column that `this` lacks is the outer query's, which fails.
    fresh, later = (evaluate_table(code, new.rendering, relation_of, this) for this in (None, stale[code.unique_id]))
    if fails(later) or added & (later.query.trace.from_outer - fresh.query.trace.from_outer):
        yield code.unique_id
    pending = dict.fromkeys(
        walk.children.get(code.unique_id, ()) if on_schema_change(code.entry["config"]) == "ignore" else ()
    )
    queue = list(pending)
    for key in queue:
        child = ModelCode(walk.new, key)
        if child.node.type in ("model", "snapshot", "test") and not child.is_python and len(stale) < _MOST_FOLLOWED:
            with suppress(UnreadableError):
                table = evaluate_table(child, child.best_rendering(), relation_of)
                if fails(table):
                    yield key
                elif any(
                    table.relation.lacks(each)
                    for each in added & walk.shapes.relation(key, NEW, named=False).named.keys()
                ):
                    stale[key] = table.relation
                    queue += [each for each in walk.children.get(key, ()) if each not in pending]
                    pending |= dict.fromkeys(queue)
