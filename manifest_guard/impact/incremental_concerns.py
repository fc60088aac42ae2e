"""Changes to incremental models that a normal run does not apply, or that CI does not test."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from manifest_guard.changes.contracts import base_type
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.values import normalise_config_value, on_schema_change
from manifest_guard.findings import Severity
from manifest_guard.impact.incrementals import SqlChange
from manifest_guard.manifest.configs import CONFIGS
from manifest_guard.manifest.entry import RawEntry, at, is_contracted, items
from manifest_guard.manifest.jinja import INCREMENTAL, find_incremental_branches, pieces_by_build, tokens
from manifest_guard.results.changes import Change
from manifest_guard.sql.text import split_words
from manifest_guard.words import join_some, join_words, short_name

# What the next incremental run does, by `on_schema_change`. No setting fills in old rows.
_FAILS = "the next incremental run fails"
_ADDED = {"ignore": "the table silently goes without it", "fail": _FAILS}
_REMOVED = {"append_new_columns": "it stays, null in new rows", "sync_all_columns": "it is dropped with its data"}
_RETYPED = {"fail": _FAILS, "sync_all_columns": "the type is altered in place, and old values are only cast"}
_SHAPING_KEYS = [key for key, traits in CONFIGS.items() if traits.shapes_old_rows]
_CONFIG_CALL = re.compile(r"config\s*\(")


ConcernKind = Literal["build twice", "full refresh"]


class Concern(NamedTuple):
    kind: ConcernKind
    message: str
    severity: Severity = "warning"
    advice: str = ""
    """In place of a command, where no full refresh is called for."""
    detail: str = ""
    locked: bool = False
    """Whether `full_refresh: false` is set."""
    may_fail: bool = False
    """Whether a run in production may fail, or lose rows, where CI's does not."""


Concerns = Mapping[Concern, list[str]]


class Needs(NamedTuple):
    build_twice: list[str]
    full_refresh: list[str]


def concerns_of(pair: Pair, changes: Iterable[Change], sql: Mapping[str, SqlChange]) -> Concerns:
    """A model that is not in `sql` is judged by its text and its contract."""
    edits = {change.unique_id: change for change in changes if change.may_be_edit}
    models = defaultdict(list)
    for key in sorted(edits.keys() | sql.keys()):
        for concern in _concerns(pair, key, edits.get(key), sql.get(key)):
            models[concern].append(key)
    return models


def list_run_needs(concerns: Concerns) -> Needs:
    def having(kind: ConcernKind) -> list[str]:
        return sorted(
            {key for concern, keys in concerns.items() if concern.kind == kind and not concern.advice for key in keys}
        )

    return Needs(having("build twice"), having("full refresh"))


def _concerns(pair: Pair, unique_id: str, change: Change | None, sql: SqlChange | None) -> Iterator[Concern]:
    before, after = pair.state.nodes.get(unique_id), pair.local.nodes.get(unique_id)
    if not after or not after.enabled or "incremental" not in (after.materialized, before and before.materialized):
        return
    new, old = pair.local.entry(unique_id), pair.state.entry(unique_id) if before else None
    if new["config"].get("full_refresh") is True:
        return
    if after.materialized == "incremental" and (what := _branch_change(pair, change, old, new, sql)):
        yield Concern("build twice", f"{what}, which a first build never runs")
    for concern in _refresh_needs(pair, change, old, new, sql) if old else ():
        yield concern._replace(locked=new["config"].get("full_refresh") is False)


def _branch_change(
    pair: Pair, change: Change | None, old: RawEntry | None, new: RawEntry, sql: SqlChange | None
) -> str:
    branches = [split_words(branch) for branch in find_incremental_branches(new["raw_code"])]
    has_branch = bool(branches or (sql and sql.has_branch))
    if old is None:
        return "a new model has code inside is_incremental()" if has_branch else ""
    changed = "code inside is_incremental() changed"
    if old["config"].get("materialized") != "incremental":
        return changed if has_branch else ""
    if sql and not sql.differs:
        return ""
    called = [pair.macros.macro(reason.chain[0]).name for reason in (change.reasons if change else ()) if reason.chain]
    if any(name in branch for name in called for branch in branches):
        return changed
    if branches and branches != [split_words(branch) for branch in find_incremental_branches(old["raw_code"])]:
        return changed
    if sql and sql.branch_differs:
        return changed if change else "a changed column is read inside is_incremental()"
    return ""


def _refresh_needs(
    pair: Pair, change: Change | None, old: RawEntry, new: RawEntry, sql: SqlChange | None
) -> Iterator[Concern]:
    kind: ConcernKind = "full refresh"
    was, now = (entry["config"].get("materialized") for entry in (old, new))
    if now != "incremental":
        message = "the model is no longer incremental: the next run drops the history that its inputs no longer hold"
        yield Concern(kind, message, advice="If that history matters, copy the table before the merge.")
    elif was == "table":
        yield Concern(kind, "a table became incremental: the next run adds to the old table as it is")
    elif was == "incremental":
        has_other_logic = sql.has_other_logic if sql else _has_other_text(pair, change, old, new)
        needs = list(_column_needs(old, new, sql)) if sql or is_contracted(new) else []
        if change and (keys := [key for key in _SHAPING_KEYS if _shaping(old, key) != _shaping(new, key)]):
            needs.append(
                Concern(kind, f"{join_words(keys)} changed: rows already in the table stay as they were written")
            )
        if has_other_logic and all(need.advice for need in needs):
            needs.append(
                Concern(
                    kind,
                    "the SQL of an incremental model changed: rows already in the table keep the old logic",
                    "note",
                )
            )
        yield from needs


def _shaping(model: RawEntry, key: str) -> object:
    return items(normalise_config_value(key, model["config"].get(key)))


def _has_other_text(pair: Pair, change: Change | None, old: RawEntry, new: RawEntry) -> bool:
    """Return True if the query's text, or a macro that the query calls, has changed. A hook is no part of it."""
    if _logic(old) != _logic(new):
        return True
    if not change:
        return False
    is_compiled_otherwise = any(reason.path[:1] == ("compiled_code",) for reason in change.reasons)
    return is_compiled_otherwise or bool(pair.macros.in_query(pair.local.nodes[change.unique_id]))


def _logic(model: RawEntry) -> list[str]:
    """The words that decide what a full build returns."""
    if model.get("language") == "python":
        return [model["raw_code"].replace("\r\n", "\n")]
    pieces = (piece for piece in pieces_by_build(model["raw_code"]) if piece.builds != INCREMENTAL)
    kept = (piece for piece in pieces if not _CONFIG_CALL.match(piece.text))
    return split_words(
        "".join(each.text if each.kind == "text" else f"{{{' '.join(tokens(each.text))}}}" for each in kept)
    )


def _column_needs(old: RawEntry, new: RawEntry, sql: SqlChange | None) -> Iterator[Concern]:
    on_change = on_schema_change(new["config"])
    added, removed, retyped = (sql.added, sql.removed, sql.retyped) if sql else _declared_changes(old, new)
    failing = [short_name(key) for key in sql.failing] if sql else []
    for verb, names, outcome in (
        ("added", added, _ADDED.get(on_change, "it stays null in old rows")),
        ("removed", removed, _REMOVED.get(on_change, _FAILS)),
        ("retyped", retyped, _RETYPED.get(on_change, "the table silently keeps the old type")),
    ):
        if not names:
            continue
        what = f"{'column' if len(names) == 1 else 'columns'} {join_some(names)} {verb}"
        message = f"{what} under on_schema_change: {on_change}: {outcome}"
        concern = Concern("full refresh", message, may_fail=outcome == _FAILS or verb == "retyped")
        if verb == "added" and failing:
            concern = concern._replace(
                detail=f"CI passes, but in production these read it and fail: {join_some(failing, 6)}.", may_fail=True
            )
        elif sql and verb == "removed" and sql.loses_key:
            concern = concern._replace(
                message=f"{what}, and with it the unique_key: the next run can delete every old row",
                advice="Keep the column, or change the unique_key.",
                may_fail=True,
            )
        elif sql and verb == "removed" and on_change == "sync_all_columns":
            if sql.is_strategy_modelled:
                refresh = "No full refresh is needed."
            else:
                # Some adapters, such as dbt-spark, refuse to drop a column.
                concern = concern._replace(message=f"{message}, unless the adapter refuses to drop it")
                refresh = "If the next run fails, it needs --full-refresh."
            concern = concern._replace(advice=f"{refresh} If its data matters, copy it before the merge.")
        yield concern


def _declared_changes(old: RawEntry, new: RawEntry) -> tuple[list[str], list[str], list[str]]:
    before, after = ({name.lower(): column for name, column in entry["columns"].items()} for entry in (old, new))
    types = {
        name: [base_type(at(side[name], ["data_type"])) for side in (before, after)] for name in before.keys() & after
    }
    retyped = sorted(name for name, both in types.items() if all(both) and both[0] != both[1])
    return [name for name in after if name not in before], [name for name in before if name not in after], retyped
