"""Finding whether a change reaches code inside `is_incremental()`, which only a second build runs."""

from manifest_guard.changes.pair import Pair
from manifest_guard.impact.sql_comparison import SqlComparison
from manifest_guard.manifest.entry import RawEntry
from manifest_guard.manifest.jinja import find_incremental_branches
from manifest_guard.results.changes import Change
from manifest_guard.sql.model_tables import ModelTable
from manifest_guard.sql.text import split_words

_CHANGED = "code inside is_incremental() changed"


def describe_branch_change(pair: Pair, unique_id: str, change: Change | None, sql: SqlComparison | None) -> str:
    """Say how the change reaches an incremental model's branch, or return an empty string if it does not.

    `change` is None if the model is unedited, and `sql` if its SQL was not compared.
    """
    branches = _read_branch_words(pair.local.entry(unique_id))
    has_branch = sql is not None and sql.new.query.later_builds is not None
    old_node = pair.state.nodes.get(unique_id)
    if old_node is None or old_node.materialized != "incremental":
        if not branches and not has_branch:
            return ""
        return "a new model has code inside is_incremental()" if old_node is None else _CHANGED
    if sql and sql.old and sql.old.relation == sql.new.relation and not sql.hidden_difference:
        return ""

    if change:
        edited_macros = [pair.macros.macro(reason.chain[0]).name for reason in change.reasons if reason.chain]
        if any(name in branch for name in edited_macros for branch in branches):
            return _CHANGED
    if branches and branches != _read_branch_words(pair.state.entry(unique_id)):
        return _CHANGED
    if sql and sql.old and has_branch and _differs_only_later(sql.old, sql.new):
        return _CHANGED if change else "a changed column is read inside is_incremental()"
    return ""


def _read_branch_words(model: RawEntry) -> list[list[str]]:
    """Return the words of each branch of the template that depends on `is_incremental()`."""
    return [split_words(branch) for branch in find_incremental_branches(model["raw_code"])]


def _differs_only_later(old: ModelTable, new: ModelTable) -> bool:
    """Return True if a later build's rows differ where a first build's do not."""
    before, after = old.query, new.query
    has_same_first_rows = before.first_build.rows == after.first_build.rows
    later_rows = {(query.later_builds or query.first_build).rows for query in (before, after)}
    return has_same_first_rows and len(later_rows) > 1
