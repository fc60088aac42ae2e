"""Changes to incremental models that a normal run does not apply, or that CI does not test.

CI builds an incremental model from nothing, while production adds to a table that the old code made. So code inside
`is_incremental()` needs a second build to be tested, and other columns or other logic may need a full refresh.
`read_incremental_changes` gathers what the SQL says of each model, and `find_concerns` judges that.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from manifest_guard.changes.contracts import base_type_of
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.comparison.values import normalise_config_value, read_on_schema_change
from manifest_guard.findings import Severity
from manifest_guard.impact.breaks import list_keys_kept_by_table
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.effects import find_column_changes, make_column_namer, name_columns
from manifest_guard.impact.outcomes import NEW
from manifest_guard.impact.sql_comparison import SqlComparison
from manifest_guard.manifest.configs import CONFIGS
from manifest_guard.manifest.entry import RawEntry, at, is_contracted, items
from manifest_guard.manifest.jinja import INCREMENTAL, find_incremental_branches, pieces_by_build, tokens
from manifest_guard.results.changes import Change
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Column, Relation, UnreadableError
from manifest_guard.sql.text import split_words
from manifest_guard.words import join_some, join_words, short_name

# What the next incremental run does with a column, by `on_schema_change`. No setting fills in old rows.
_FAILS = "the next incremental run fails"
_IF_ADDED = {"ignore": "the table silently goes without it", "fail": _FAILS}
_IF_REMOVED = {"append_new_columns": "it stays, null in new rows", "sync_all_columns": "it is dropped with its data"}
_IF_RETYPED = {"fail": _FAILS, "sync_all_columns": "the type is altered in place, and old values are only cast"}

_CONFIGS_SHAPING_OLD_ROWS = [name for name, traits in CONFIGS.items() if traits.shapes_old_rows]
_CONFIG_CALL = re.compile(r"config\s*\(")
# A column that production's table lacks is followed through at most this many models that pass it on.
_MOST_STALE_TABLES = 200

ConcernKind = Literal["build twice", "full refresh"]


class IncrementalConcern(NamedTuple):
    """A warning that a change to an incremental model needs more than a normal run, such as a full refresh."""

    kind: ConcernKind
    message: str
    severity: Severity = "warning"
    advice: str = ""
    """What to do in place of a command, where no full refresh is called for."""
    detail: str = ""
    is_refresh_disabled: bool = False
    """Whether `full_refresh: false` is set."""
    may_fail: bool = False
    """Whether a run in production may fail, or lose rows, where CI's does not."""


ModelsByConcern = Mapping[IncrementalConcern, list[str]]
"""Each concern, with the models that have it."""


class RunNeeds(NamedTuple):
    """The incremental models that need a second build in CI, and those that need a full refresh in production."""

    build_twice: list[str]
    full_refresh: list[str]


class SchemaChange(NamedTuple):
    """The names of the columns in which a model differs from its table. `on_schema_change` decides what follows."""

    added: Sequence[str] = ()
    removed: Sequence[str] = ()
    retyped: Sequence[str] = ()


class IncrementalChange(NamedTuple):
    """What the SQL of an incremental model says of the table that production already has."""

    differs: bool
    """Whether its columns or rows may differ at all."""
    has_branch: bool
    """Whether a later build runs another query than the first."""
    branch_differs: bool = False
    """Whether a later build's rows differ where a first build's do not."""
    has_other_logic: bool = False
    """Whether its own edit changes rows, or a column that it keeps."""
    columns: SchemaChange = SchemaChange()
    failing_readers: Sequence[str] = ()
    """The nodes that read an added column, and so fail while the table lacks it."""
    loses_unique_key: bool = False
    """Whether a removed column is the `unique_key`, in a way that need not stop the run."""
    is_strategy_modelled: bool = False


def find_concerns(
    pair: Pair, changes: Iterable[Change], sql_changes: Mapping[str, IncrementalChange]
) -> ModelsByConcern:
    """Return the concerns about the incremental models that were edited, or whose SQL was compared.

    A model that is not in `sql_changes` is judged by its text and its contract.
    """
    edits = {change.unique_id: change for change in changes if change.may_be_edit}
    concerns = defaultdict(list)
    for unique_id in sorted(edits.keys() | sql_changes.keys()):
        for concern in _find_model_concerns(pair, unique_id, edits.get(unique_id), sql_changes.get(unique_id)):
            concerns[concern].append(unique_id)
    return concerns


def list_run_needs(concerns: ModelsByConcern) -> RunNeeds:
    """Return the models that need each kind of extra run. A concern that gives advice instead calls for none."""
    models: dict[ConcernKind, set[str]] = {"build twice": set(), "full refresh": set()}
    for concern, unique_ids in concerns.items():
        if not concern.advice:
            models[concern.kind].update(unique_ids)
    return RunNeeds(build_twice=sorted(models["build twice"]), full_refresh=sorted(models["full refresh"]))


def _find_model_concerns(
    pair: Pair, unique_id: str, change: Change | None, sql: IncrementalChange | None
) -> Iterator[IncrementalConcern]:
    """Yield the concerns about one node. `change` is None if it is unedited, and `sql` if its SQL was not compared."""
    old_node, new_node = pair.state.nodes.get(unique_id), pair.local.nodes.get(unique_id)
    if not new_node or not new_node.enabled:
        return
    is_incremental = new_node.materialized == "incremental"
    was_incremental = old_node is not None and old_node.materialized == "incremental"
    if not is_incremental and not was_incremental:
        return
    new = pair.local.entry(unique_id)
    old = pair.state.entry(unique_id) if old_node else None
    full_refresh = new["config"].get("full_refresh")
    if full_refresh is True:  # Every run is a first build.
        return

    if is_incremental:
        untested = _describe_branch_change(pair, change, old, new, sql)
        if untested:
            yield IncrementalConcern("build twice", f"{untested}, which a first build never runs")
    if old:
        for concern in _find_refresh_concerns(pair, change, old, new, sql):
            yield concern._replace(is_refresh_disabled=full_refresh is False)


def _describe_branch_change(
    pair: Pair, change: Change | None, old: RawEntry | None, new: RawEntry, sql: IncrementalChange | None
) -> str:
    """Say how the change reaches the code inside `is_incremental()`, or return an empty string if it does not."""
    changed = "code inside is_incremental() changed"
    branches = _read_branch_words(new)
    if old is None or old["config"].get("materialized") != "incremental":
        has_branch = bool(branches) or (sql is not None and sql.has_branch)
        if not has_branch:
            return ""
        return "a new model has code inside is_incremental()" if old is None else changed
    if sql and not sql.differs:
        return ""

    if change:
        edited_macros = [pair.macros.macro(reason.chain[0]).name for reason in change.reasons if reason.chain]
        if any(name in branch for name in edited_macros for branch in branches):
            return changed
    if branches and branches != _read_branch_words(old):
        return changed
    if sql and sql.branch_differs:
        return changed if change else "a changed column is read inside is_incremental()"
    return ""


def _read_branch_words(model: RawEntry) -> list[list[str]]:
    """Return the words of each branch of the template that depends on `is_incremental()`."""
    return [split_words(branch) for branch in find_incremental_branches(model["raw_code"])]


def _find_refresh_concerns(
    pair: Pair, change: Change | None, old: RawEntry, new: RawEntry, sql: IncrementalChange | None
) -> list[IncrementalConcern]:
    """Return the ways in which the table that production already has will not match the new model."""
    old_materialization = old["config"].get("materialized")
    if new["config"].get("materialized") != "incremental":
        message = "the model is no longer incremental: the next run drops the history that its inputs no longer hold"
        return [
            IncrementalConcern(
                "full refresh", message, advice="If that history matters, copy the table before the merge."
            )
        ]
    if old_materialization == "table":
        return [
            IncrementalConcern(
                "full refresh", "a table became incremental: the next run adds to the old table as it is"
            )
        ]
    if old_materialization != "incremental":
        return []

    concerns = list(_find_column_concerns(old, new, sql))
    if change:
        configs = [name for name in _CONFIGS_SHAPING_OLD_ROWS if _read_config(old, name) != _read_config(new, name)]
        if configs:
            message = f"{join_words(configs)} changed: rows already in the table stay as they were written"
            concerns.append(IncrementalConcern("full refresh", message))

    has_other_logic = sql.has_other_logic if sql else _has_other_query_text(pair, change, old, new)
    is_refresh_called_for = any(not concern.advice for concern in concerns)
    if has_other_logic and not is_refresh_called_for:
        message = "the SQL of an incremental model changed: rows already in the table keep the old logic"
        concerns.append(IncrementalConcern("full refresh", message, severity="note"))
    return concerns


def _read_config(model: RawEntry, name: str) -> object:
    """Return a config's value in a form that can be compared, in which one item equals a list of that item."""
    return items(normalise_config_value(name, model["config"].get(name)))


def _has_other_query_text(pair: Pair, change: Change | None, old: RawEntry, new: RawEntry) -> bool:
    """Return True if the query's text, or a macro that the query calls, has changed. A hook is no part of it."""
    if _read_first_build_words(old) != _read_first_build_words(new):
        return True
    if not change:
        return False
    has_other_compiled_sql = any(
        reason.path[:1] == ("compiled_code",) or reason.is_edited_var for reason in change.reasons
    )
    return has_other_compiled_sql or bool(pair.macros.find_edited_in_query(pair.local.nodes[change.unique_id]))


def _read_first_build_words(model: RawEntry) -> list[str]:
    """Return the words of the template that decide what a first build gives, which `config()` does not."""
    if model.get("language") == "python":
        return [model["raw_code"].replace("\r\n", "\n")]
    texts = []
    for piece in pieces_by_build(model["raw_code"]):
        if piece.builds == INCREMENTAL or _CONFIG_CALL.match(piece.text):
            continue
        if piece.kind == "text":
            texts.append(piece.text)
        else:
            texts.append("{" + " ".join(tokens(piece.text)) + "}")
    return split_words("".join(texts))


def _find_column_concerns(old: RawEntry, new: RawEntry, sql: IncrementalChange | None) -> Iterator[IncrementalConcern]:
    """Yield what the next run does with the added, the removed and the retyped columns."""
    if sql:
        columns = sql.columns
    elif is_contracted(new):
        columns = _compare_declared_columns(old, new)
    else:
        return
    setting = read_on_schema_change(new["config"])
    if columns.added:
        yield _describe_added_columns(columns.added, setting, sql)
    if columns.removed:
        yield _describe_removed_columns(columns.removed, setting, sql)
    if columns.retyped:
        result = _IF_RETYPED.get(setting, "the table silently keeps the old type")
        message = f"{name_columns(columns.retyped)} retyped under on_schema_change: {setting}: {result}"
        yield IncrementalConcern("full refresh", message, may_fail=True)


def _describe_added_columns(names: Sequence[str], setting: str, sql: IncrementalChange | None) -> IncrementalConcern:
    """Return the concern about columns that the table lacks, under this setting of `on_schema_change`."""
    result = _IF_ADDED.get(setting, "it stays null in old rows")
    message = f"{name_columns(names)} added under on_schema_change: {setting}: {result}"
    if sql and sql.failing_readers:
        readers = join_some([short_name(reader) for reader in sql.failing_readers], 6)
        detail = f"CI passes, but in production these read it and fail: {readers}."
        return IncrementalConcern("full refresh", message, detail=detail, may_fail=True)
    return IncrementalConcern("full refresh", message, may_fail=result == _FAILS)


def _describe_removed_columns(names: Sequence[str], setting: str, sql: IncrementalChange | None) -> IncrementalConcern:
    """Return the concern about columns that only the table has, under this setting of `on_schema_change`."""
    if sql and sql.loses_unique_key:
        message = f"{name_columns(names)} removed, and with it the unique_key: the next run can delete every old row"
        return IncrementalConcern(
            "full refresh", message, advice="Keep the column, or change the unique_key.", may_fail=True
        )

    result = _IF_REMOVED.get(setting, _FAILS)
    message = f"{name_columns(names)} removed under on_schema_change: {setting}: {result}"
    if not sql or setting != "sync_all_columns":
        return IncrementalConcern("full refresh", message, may_fail=result == _FAILS)
    if sql.is_strategy_modelled:
        refresh = "No full refresh is needed."
    else:
        # Some adapters, such as dbt-spark, refuse to drop a column.
        message += ", unless the adapter refuses to drop it"
        refresh = "If the next run fails, it needs --full-refresh."
    return IncrementalConcern(
        "full refresh", message, advice=f"{refresh} If its data matters, copy it before the merge."
    )


def _compare_declared_columns(old: RawEntry, new: RawEntry) -> SchemaChange:
    """Return how the columns in the model's YAML differ."""
    before = {name.lower(): column for name, column in old["columns"].items()}
    after = {name.lower(): column for name, column in new["columns"].items()}
    retyped = []
    for name in sorted(before.keys() & after.keys()):
        old_type = base_type_of(at(before[name], ["data_type"]))
        new_type = base_type_of(at(after[name], ["data_type"]))
        if old_type and new_type and old_type != new_type:
            retyped.append(name)
    return SchemaChange(
        added=[name for name in after if name not in before],
        removed=[name for name in before if name not in after],
        retyped=retyped,
    )


def read_incremental_changes(followed: FollowedChange) -> dict[str, IncrementalChange]:
    """Return what the SQL says of each incremental model that was parsed, by unique id."""
    comparisons = followed.incremental_comparisons
    return {unique_id: _read_change(followed, unique_id, found) for unique_id, found in comparisons.items()}


def is_strategy_modelled(code: ModelCode) -> bool:
    """Return True if it is known how this incremental model's strategy takes a change of columns on its adapter."""
    return code.entry["config"].get("incremental_strategy") in adapter_named(code.project.adapter).strategies_by_name


def _read_change(followed: FollowedChange, unique_id: str, comparison: SqlComparison) -> IncrementalChange:
    """Return what the comparison of one incremental model says of its table in production."""
    old, new = comparison.old, comparison.new
    dialect = followed.new.dialect
    has_branch = new.query.later_builds is not None
    if old is None or dialect is None:
        return IncrementalChange(differs=True, has_branch=has_branch)

    code = ModelCode(followed.new, unique_id)
    changes = find_column_changes(old.relation, new.relation)
    spell = make_column_namer(dialect, new.relation, old.relation)
    failing_readers = []
    if changes.added:
        with suppress(UnreadableError):
            failing_readers = sorted(_find_failing_readers(followed, code, new, set(changes.added)))

    has_hidden_difference = bool(comparison.hidden_difference)
    has_same_first_rows = old.query.first_build.rows == new.query.first_build.rows
    # An edit that only follows a parent's change, such as a rename, leaves the logic as it was.
    edit_alone = comparison.edit_alone
    has_edited_logic = edit_alone is not None and _has_other_logic(old, edit_alone) and _has_other_logic(old, new)
    return IncrementalChange(
        differs=old.relation != new.relation or has_hidden_difference,
        has_branch=has_branch,
        branch_differs=has_branch and has_same_first_rows and _later_rows(old) != _later_rows(new),
        has_other_logic=has_edited_logic or has_hidden_difference,
        columns=SchemaChange(
            added=[spell(key) for key in changes.added],
            removed=[spell(key) for key in changes.removed],
            retyped=[spell(key) for key in changes.retyped],
        ),
        failing_readers=failing_readers,
        loses_unique_key=any(dialect.key(name) in changes.removed for name in list_keys_kept_by_table(code)),
        is_strategy_modelled=is_strategy_modelled(code),
    )


def _later_rows(table: ModelTable) -> int:
    """Return the digest of the rows that the query gives in a build after the first."""
    return (table.query.later_builds or table.query.first_build).rows


def _has_other_logic(old: ModelTable, new: ModelTable) -> bool:
    """Return True if a first build gives other rows, or other values in a column that it keeps."""
    before, after = old.query.first_build, new.query.first_build
    changes = find_column_changes(before, after)
    return before.rows != after.rows or bool(changes.changed) or changes.unnamed_differ


def _find_failing_readers(followed: FollowedChange, code: ModelCode, new: ModelTable, added: set[str]) -> Iterator[str]:
    """Yield the nodes that fail while production's table lacks the added columns. The model itself may be one."""
    old_items = [item for item in new.relation.items if not (isinstance(item, Column) and item.key in added)]
    own_table = Relation(new.relation.rows, old_items, origins=new.relation.origins)
    # The tables that lack an added column in production: the model's own, and those that take it over by `*`.
    stale_tables = {code.unique_id: own_table}

    def find_relation(unique_id: str) -> Relation:
        return stale_tables.get(unique_id) or followed.relations.find_new_columns(unique_id)

    def reads_missing_column(table: ModelTable) -> bool:
        faults = [fault for fault in table.query.certain_faults if fault.kind == "column"]
        return any(fault.key in added and not fault.origins.isdisjoint(stale_tables) for fault in faults)

    # Whatever `on_schema_change` says, the model's own query runs before any column is added.
    in_ci = evaluate_table(code, new.rendering, find_relation)
    in_production = evaluate_table(code, new.rendering, find_relation, this=own_table)
    # In `where a > (select max(a) from this)`, a column that `this` lacks is the outer query's, which fails.
    taken_from_outer_query = in_production.query.trace.from_outer - in_ci.query.trace.from_outer
    if reads_missing_column(in_production) or added & taken_from_outer_query:
        yield code.unique_id

    # Only under `ignore` does the table go on without the columns.
    if read_on_schema_change(code.entry["config"]) != "ignore":
        return
    queue = list(dict.fromkeys(followed.children.get(code.unique_id, ())))
    queued = set(queue)
    for unique_id in queue:
        reader = ModelCode(followed.new, unique_id)
        is_query = reader.node.type in ("model", "snapshot", "test") and not reader.is_python
        if not is_query or len(stale_tables) >= _MOST_STALE_TABLES:
            continue
        try:
            table = evaluate_table(reader, reader.best_rendering(), find_relation)
        except UnreadableError:
            continue
        if reads_missing_column(table):
            yield unique_id
            continue
        passed_on = added & followed.relations.find_relation(unique_id, NEW, with_names=False).named.keys()
        if any(table.relation.lacks(key) for key in passed_on):
            stale_tables[unique_id] = table.relation
            children = [child for child in followed.children.get(unique_id, ()) if child not in queued]
            queue += children
            queued.update(children)
