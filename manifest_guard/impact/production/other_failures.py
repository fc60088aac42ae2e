"""Why a run fails on other columns though its insert would not: on its own query, a config, or a view."""

from collections.abc import Iterator

from manifest_guard.impact.break_lines import LineClue
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.production.column_shifts import (
    ColumnShift,
    find_table_after_run,
)
from manifest_guard.impact.production.column_troubles import ColumnJudge
from manifest_guard.impact.production.concerns import Trouble
from manifest_guard.impact.production.dependent_views import find_blocking_views
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.impact.production.stale_tables import list_other_faults
from manifest_guard.manifest.configs import words_in
from manifest_guard.results.sentences import as_code, list_nodes, say
from manifest_guard.sql.config_columns import POST_HOOK, ColumnUse, list_column_uses
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Relation, UnreadableError


def find_other_failures(
    followed: FollowedChange, kept: KeptNode, shift: ColumnShift, judge: ColumnJudge
) -> Iterator[Trouble]:
    """Yield each such failure of a node whose columns differ in this way."""
    sql = followed.kept_comparisons.get(kept.unique_id)
    old_table = find_table_after_run(shift, kept.run._replace(gains="ignores", loses="ignores"))
    if (shift.changes.added or shift.has_other_unknowns) and sql and kept.setup.materialized == "incremental":
        assured = _keep_columns_named_by(kept.old, old_table) if shift.has_other_unknowns else old_table
        for key, clue in _find_own_missing_columns(followed, kept.new, sql.new, assured):
            message = say(
                "its query reads the new column {} from its own table: the next run fails", as_code(clue.word)
            )
            advice = "No config avoids that, since dbt adds a column only later."
            yield judge.complete(Trouble("break", message, advice, clue=clue), needed=[key])

    for use in _find_uses_of_missing_columns(kept, shift, old_table):
        message = say(
            "its {} needs the new column {} in its table: the next run fails",
            as_code(use.config),
            as_code(use.column.name),
        )
        clue = LineClue(use.column.name, config=use.config)
        trouble = Trouble("break" if use.column.is_certain else "doubt", message, judge.suggest_setting(), clue=clue)
        yield judge.complete(trouble, needed=[use.column.key])

    removed = shift.changes.removed
    if removed and kept.run.loses == "applies" and (views := dict(find_blocking_views(followed, kept, removed))):
        certain = [view for view, is_certain in views.items() if is_certain]
        names = list_nodes(certain or views)
        message = say("{} removed: the drop fails while the old view {} reads it", judge.name_columns(removed), names)
        advice = "To avoid that, set on_schema_change: append_new_columns."
        yield judge.complete(Trouble("break" if certain else "doubt", message, advice, clue=judge.locate(removed)))


def _keep_columns_named_by(code: ModelCode, table: Relation) -> Relation:
    """Return the columns that the code names. Where its `*` stood for other ones, the table may lack all the rest."""
    words = words_in(code.raw)
    named = [item for item in table.items if isinstance(item, Column) and item.name.lower() in words]
    return Relation(table.rows, named, exact=True, origins=table.origins)


def _find_uses_of_missing_columns(kept: KeptNode, shift: ColumnShift, old_table: Relation) -> Iterator[ColumnUse]:
    """Yield each config or hook that looks in the table for a new column which is not there by then."""
    added = shift.changes.added
    if not added:
        return
    table = find_table_after_run(shift, kept.run)
    # dbt alters a stored query's relation for a changed config, such as an index.
    altered = kept.row.watched_configs if kept.row and kept.setting == "apply" else ()
    for use in list_column_uses(kept.new):
        # A snapshot reads its key from the table before dbt adds any column.
        searched = old_table if kept.new.node.type == "snapshot" and use.config != POST_HOOK else table
        if (use.needs_table or use.config in altered) and use.column.key in added and searched.lacks(use.column.key):
            yield use


def _find_own_missing_columns(
    followed: FollowedChange, code: ModelCode, new: ModelTable, table: Relation
) -> Iterator[tuple[str, LineClue]]:
    """Yield each new column that an incremental model reads from `this`, which it does before dbt adds any."""
    added = {key for key in new.relation.named if table.lacks(key)}
    find_relation = followed.relations.find_new_columns
    try:
        in_ci = evaluate_table(code, new.rendering, find_relation).query
        in_production = evaluate_table(code, new.rendering, find_relation, this=table).query
    except UnreadableError:
        return
    for fault in list_other_faults(in_ci.certain_faults, in_production.certain_faults):
        if fault.kind == "column" and fault.key in added:
            yield fault.key, LineClue(fault.name, fault.qualifier, fault.line)
    # In `where a > (select max(a) from this)`, a column that `this` lacks is the outer query's, which fails.
    for key in sorted(added & (in_production.trace.from_outer - in_ci.trace.from_outer)):
        yield key, LineClue(new.relation.named[key][0].name)
