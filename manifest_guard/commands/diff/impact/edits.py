"""What differs in a node itself, before any SQL is parsed."""

import re
from collections.abc import Set
from typing import NamedTuple

from manifest_guard.commands.diff.config_differences import config_differences, relation_differences
from manifest_guard.commands.diff.differences import COSMETIC, field_differences
from manifest_guard.commands.diff.impact.code import PLAIN_MATERIALIZATIONS, Code
from manifest_guard.commands.diff.impact.tables import declared_columns
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.engines.comparison.checks import differing_keys
from manifest_guard.manifest.entry import RELATION_KINDS
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import Effect
from manifest_guard.sql.placeholders import PREFIX
from manifest_guard.sql.templates.stand_ins import UTILITIES
from manifest_guard.sql.unreadable import UnreadableError
from manifest_guard.words import some_of

_NAME_PART = re.compile(r"(?:\)|this)\s*\.(?:name|identifier|table)\b")
SQL_KINDS = ("model", "snapshot", "test", "analysis")
# With these changed, a relation still holds the same columns and rows.
_LEAVES_RESULT = COSMETIC | {
    *("database", "schema", "alias", "target_database", "target_schema", "enabled", "access", "contract", "freshness"),
    *("grants", "copy_grants", "grant_access_to", "persist_docs", "labels", "query_tag", "snowflake_warehouse"),
    *("indexes", "cluster_by", "sort", "sort_type", "dist", "transient", "unlogged", "secure", "bind"),
    *("on_schema_change", "on_configuration_change", "full_refresh", "concurrent_batches", "latest_version"),
}
# With these changed, it has the same columns.
_CHOOSES_ROWS = {
    *("materialized", "unique_key", "incremental_strategy", "incremental_predicates", "merge_update_columns"),
    *("merge_exclude_columns", "partition_by", "event_time", "begin", "batch_size", "lookback", "column_types"),
}


class Edit(NamedTuple):
    is_edit: bool = False
    """Whether anything differs for a reason other than the target or the writer."""
    code_differs: bool = False
    """Whether the SQL may differ, and so has to be compared."""
    source_differs: bool = False
    """Whether the template, a macro or a parent's identity does, so that one side's compiled SQL is not the other's."""
    effect: Effect = "none"
    reason: str = ""
    """With `effect`: a difference that no SQL shows."""
    macros: tuple[str, ...] = ()
    """The macros that it calls, and that are edited or lead to one that is."""


NO_EDIT = Edit()


def has_moved(old: Code, new: Code) -> bool:
    """Whether an edit gave its relation another name."""
    places = [
        [each.entry.get("alias"), *map(each.entry["unrendered_config"].get, ("schema", "database"))]
        for each in (old, new)
    ]
    return new.node.type in RELATION_KINDS and old.node.relation != new.node.relation and places[0] != places[1]


def edit_of(pair: Pair, old: Code, new: Code, change: Change | None, moved: Set[str]) -> Edit:
    is_edit = bool(change and change.kind in ("edit", "unknown"))
    effect, reason = _outside_sql(pair, old, new) if is_edit else ("none", "")
    if new.node.type not in SQL_KINDS:
        return Edit(is_edit, effect=effect, reason=reason)
    chains = pair.macros.real(new.node)
    called = tuple(dict.fromkeys(key for chain in chains for key in chain if key == chain[0] or key in UTILITIES))
    if any(_runs_outside_sql(pair, key, old, new) for key in called):
        effect, reason = "unknown", "a macro of its materialization or hooks changed"
    if not moved.isdisjoint([new.unique_id, *new.node.parents]) and _may_write_names(new):
        effect, reason = "unknown", "it may write the name of a relation that moved"
    called = tuple(key for key in called if not _is_only_in_hook(pair, key, new))
    has_other_text = _test_of(old) != _test_of(new) if new.test else old.raw != new.raw
    has_other_text |= new.has_byte_order_mark > old.has_byte_order_mark
    has_other_parents = set(old.node.parents) != set(new.node.parents)
    source_differs = has_other_text or has_other_parents or bool(called)
    if is_edit and not source_differs:
        source_differs = new.traits.reads_own_entry and old.entry_digest() != new.entry_digest()
    compiled_differs = old.entry.get("compiled_code") != new.entry.get("compiled_code") and not new.is_built_in_test
    compiled_differs = (
        compiled_differs and bool(old.compiled and new.compiled) and old.compiled.strip() != new.compiled.strip()
    )
    code_differs = source_differs or compiled_differs or declared_columns(old) != declared_columns(new)
    if new.test and has_other_text and effect == "none":
        effect, reason = "rows", "its arguments changed"
    return Edit(is_edit or (source_differs and not change), code_differs, source_differs, effect, reason, called)


def _may_write_names(code: Code) -> bool:
    try:
        rendering = code.as_written()
    except UnreadableError:
        return True
    strings = (each for variant in rendering.variants for each in variant.sql.split("'")[1::2])
    return bool(rendering.unknowns or _NAME_PART.search(code.raw)) or any(PREFIX in each for each in strings)


def _test_of(code: Code) -> object:
    """Writers spell the `model` argument differently, and the parents say the same."""
    arguments = code.test.get("kwargs")
    return code.test.get("name"), arguments | {"model": None} if isinstance(arguments, dict) else None


def _runs_outside_sql(pair: Pair, key: str, old: Code, new: Code) -> bool:
    name = pair.macros.macro(key).name
    return name.startswith("materialization_") or (name in new.node.hook_sql and (old.is_rewritten or new.is_rewritten))


def _is_only_in_hook(pair: Pair, key: str, code: Code) -> bool:
    name = pair.macros.macro(key).name
    return (
        name in code.node.hook_sql
        and code.raw.count(name) <= code.node.hook_sql.count(name)
        and key not in code.node.macros
    )


def _outside_sql(pair: Pair, old: Code, new: Code) -> tuple[Effect, str]:
    kind, before, after = new.node.type, old.entry, new.entry
    fields = [each for each in field_differences(pair, before, after, differing_keys(before, after)) if each.matters]
    settings = [each for each in config_differences(pair, before, after) if each.path[0] == "config" and each.matters]
    keys = [each.subject for each in settings if each.kind in ("edit", "unknown")]
    if kind == "source":
        is_elsewhere = any(
            each.kind in ("edit", "unknown") and each.matters for each in relation_differences(pair, before, after)
        )
        if is_elsewhere or any(each.subject in ("identifier", "external") for each in fields):
            return "unknown", "it names another table"
        return ("unknown", "event_time changed") if "event_time" in keys else ("none", "")
    if kind == "seed" and before.get("checksum") != after.get("checksum"):
        return "rows", "its file changed"
    if kind in RELATION_KINDS:
        keys = [key for key in keys if not _leaves_result(key, old, new)]
        if not keys:
            return "none", ""
        is_known = set(keys) <= _CHOOSES_ROWS and not old.is_rewritten and not new.is_rewritten
        return "rows" if is_known else "unknown", f"{some_of(keys)} changed"
    if keys := [key for key in keys if key not in COSMETIC]:
        return "rows", f"{some_of(keys)} changed"
    if kind not in SQL_KINDS and (fields or old.raw != new.raw):
        return "unknown" if kind == "function" else "rows", "its definition changed"
    return "none", ""


def _leaves_result(key: str, old: Code, new: Code) -> bool:
    if key == "materialized":
        return {old.node.materialized, new.node.materialized} <= set(PLAIN_MATERIALIZATIONS)
    if key in ("pre-hook", "post-hook"):
        return not old.is_rewritten and not new.is_rewritten and (key == "post-hook" or _sets_nothing(old, new))
    return key in _LEAVES_RESULT


def _sets_nothing(*codes: Code) -> bool:
    """A hook before the query can set a time zone, or make a table or function that the query uses."""
    return not any(code.entry["config"].get("pre-hook") for code in codes)
