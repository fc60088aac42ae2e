"""Changes to incremental models that a normal run does not apply, or that CI does not test."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.contracts import base_type
from manifest_guard.commands.diff.naming import selector_for
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.engines.comparison.values import on_schema_change, pruned, squeezed
from manifest_guard.findings import Finding, Rule, Severity
from manifest_guard.manifest.entry import RawEntry, at, items
from manifest_guard.manifest.jinja import INCREMENTAL, incremental_branches, pieces_by_build
from manifest_guard.results.changes import Change
from manifest_guard.rules import changes as rules
from manifest_guard.words import listed, some_of

# What the next incremental run does, by `on_schema_change`. No setting fills in old rows.
_FAILS = "the next incremental run fails"
_ADDED = {"ignore": "the table silently goes without it", "fail": _FAILS}
_REMOVED = {"append_new_columns": "it stays, null in new rows", "sync_all_columns": "it is dropped with its data"}
_RETYPED = {"fail": _FAILS, "sync_all_columns": "the type is altered in place, and old values are only cast"}
_SHAPING_KEYS = (
    *("unique_key", "incremental_strategy", "partition_by", "partitioned_by", "cluster_by"),
    *("event_time", "batch_size", "begin"),
)
_MOST_NAMED = 20
_CONFIG_CALL = re.compile(r"config\s*\(")


class Concern(NamedTuple):
    rule: Rule
    message: str
    severity: Severity = "warning"
    locked: bool = False
    """Whether `full_refresh: false` is set."""


def incremental_findings(compared: Compared) -> Iterator[Finding]:
    pair, models = compared.pair, defaultdict(list)
    for change in compared.changes:
        for concern in _concerns(pair, change):
            models[concern].append(change.unique_id)
    for concern, unique_ids in models.items():
        yield concern.rule.finding(
            concern.message,
            _advice(pair, concern, unique_ids),
            severity=concern.severity,
            occurrences=pair.local.occurrences(unique_ids),
        )


def _concerns(pair: Pair, change: Change) -> Iterator[Concern]:
    before, after = pair.state.nodes.get(change.unique_id), pair.local.nodes.get(change.unique_id)
    if not after or change.status == "removed" or change.kind in ("environment", "engine"):
        return
    if "incremental" not in (after.materialized, before and before.materialized):
        return
    new = pair.local.entry(change.unique_id)
    old = pair.state.entry(change.unique_id) if before else None
    if new["config"].get("full_refresh") is True:
        return
    if after.materialized == "incremental" and _branch_changed(pair, change, old, new):
        what = "code inside is_incremental() changed" if old else "a new model has code inside is_incremental()"
        yield Concern(rules.INCREMENTAL_BRANCH, f"{what}, which a first build never runs")
    if old is None:
        return
    for message, severity in _refresh_needs(change, old, new):
        yield Concern(rules.FULL_REFRESH_NEEDED, message, severity, new["config"].get("full_refresh") is False)


def _branch_changed(pair: Pair, change: Change, old: RawEntry | None, new: RawEntry) -> bool:
    branches = [squeezed(branch) for branch in incremental_branches(new["raw_code"])]
    if not branches or old is None or old["config"].get("materialized") != "incremental":
        return bool(branches)
    called = [pair.macros.macro(reason.chain[0]).name for reason in change.reasons if reason.chain]
    if any(name in branch for name in called for branch in branches):
        return True
    return branches != [squeezed(branch) for branch in incremental_branches(old["raw_code"])]


def _refresh_needs(change: Change, old: RawEntry, new: RawEntry) -> list[tuple[str, Severity]]:
    was, now = (entry["config"].get("materialized") for entry in (old, new))
    if now != "incremental":
        return [("the model is no longer incremental: the next run drops rows that its inputs no longer hold", "note")]
    if was == "table":
        return [("a table became incremental: the next run adds to the old table as it is", "warning")]
    if was != "incremental":
        return []
    logic_changed = _logic(old) != _logic(new) or any(_alters_sql(reason.path) for reason in change.reasons)
    needs: list[tuple[str, Severity]] = [
        (message, "warning") if logic_changed else (f"{message}, unless only its YAML is catching up", "note")
        for message in _column_needs(old, new)
    ]
    if keys := [key for key in _SHAPING_KEYS if _shaping(old, key) != _shaping(new, key)]:
        needs.append((f"{listed(keys)} changed: rows already in the table stay as they were written", "warning"))
    if logic_changed and not needs:
        needs.append(("the SQL of an incremental model changed: rows already in the table keep the old logic", "note"))
    return needs


def _shaping(model: RawEntry, key: str) -> object:
    return items(pruned(model["config"].get(key)))


def _alters_sql(path: tuple[str | int, ...]) -> bool:
    return path[:1] in (("macros",), ("compiled_code",))


def _logic(model: RawEntry) -> list[str]:
    """The words that decide what a full build returns."""
    pieces = (piece for piece in pieces_by_build(model["raw_code"]) if piece.builds != INCREMENTAL)
    return [word for piece in pieces if not _CONFIG_CALL.match(piece.text) for word in piece.text.split()]


def _column_needs(old: RawEntry, new: RawEntry) -> Iterator[str]:
    setting = on_schema_change(new["config"])
    before, after = ({name.lower(): column for name, column in entry["columns"].items()} for entry in (old, new))
    types = {
        name: [base_type(at(side[name], ["data_type"])) for side in (before, after)] for name in before.keys() & after
    }
    outcomes = (
        ("added", [name for name in after if name not in before], _ADDED.get(setting, "it stays null in old rows")),
        ("removed", [name for name in before if name not in after], _REMOVED.get(setting, _FAILS)),
        (
            "retyped",
            sorted(name for name, both in types.items() if all(both) and both[0] != both[1]),
            _RETYPED.get(setting, "the table silently keeps the old type"),
        ),
    )
    for verb, names, outcome in outcomes:
        if names:
            yield f"column {some_of(names)} {verb} under on_schema_change: {setting}: {outcome}"


def _advice(pair: Pair, concern: Concern, unique_ids: list[str]) -> str:
    selection = "state:modified,config.materialized:incremental"
    if len(unique_ids) <= _MOST_NAMED:
        selection = " ".join(selector_for(pair.local, unique_id) for unique_id in unique_ids)
    if concern.rule is rules.INCREMENTAL_BRANCH:
        return f"Build it a second time in CI: dbt build --select {selection}"
    command = f"dbt run --full-refresh --select {selection}"
    if concern.locked:
        return f"full_refresh: false makes dbt ignore --full-refresh. Remove it for one run of: {command}"
    return f"To rebuild it in production: {command}"
