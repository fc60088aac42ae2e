"""What was edited in a node apart from its query, and how far that can reach."""

import re
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.values import constraints_of
from manifest_guard.manifest.configs import config_traits
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, hooks, is_contracted, text
from manifest_guard.manifest.index import Node
from manifest_guard.manifest.macros import MacroIndex

_STATELESS = ("table", "view", "ephemeral")


class RebuildReason(NamedTuple):
    reason: str
    alters_rows: bool = False
    """Whether what its children read may differ, though its query does not."""
    moves: bool = False
    """Whether its children must now look for it elsewhere."""


def find_rebuild_reasons(comparison: Comparison, unique_id: str) -> list[RebuildReason]:
    """Return each reason to build a node again that its query does not show."""
    edit = comparison.edits[unique_id]
    if edit.is_new:
        return [RebuildReason("it is new", moves=True)]
    reasons = []
    if edit.build_macros:
        reasons.append(RebuildReason("a macro of its hooks or materialization changed", alters_rows=True))
    if edit.calls_changed_built_in:
        reasons.append(RebuildReason("it calls one of dbt's own macros, which changed", alters_rows=True))
    for key in edit.differing_configs:
        reach = config_traits(key).reach
        if key == "materialized":
            reasons.append(_reason_for_materialization(comparison.pair, unique_id))
        elif reach != "dbt":
            reasons.append(RebuildReason(f"its {key} changed", alters_rows=reach != "relation"))
    if edit.may_have_moved:
        reasons.append(RebuildReason("its name or schema changed", moves=True))
    if edit.has_other_contract:
        reasons.append(RebuildReason("its contract changed", alters_rows=True))
    if edit.has_other_persisted_docs:
        reasons.append(RebuildReason("its persisted documentation changed"))
    if edit.has_other_column_settings:
        reasons.append(RebuildReason("the settings of a column changed"))
    if edit.has_other_latest_version:
        reasons.append(RebuildReason("its latest version changed, for which dbt may keep a view"))
    return reasons


def _reason_for_materialization(pair: Pair, unique_id: str) -> RebuildReason:
    both = pair.state.nodes[unique_id].materialized, pair.local.nodes[unique_id].materialized
    keeps_rows = any(materialized not in _STATELESS for materialized in both)
    return RebuildReason("its materialized changed", alters_rows=keeps_rows, moves="ephemeral" in both)


def has_foreign_key(entry: RawEntry) -> bool:
    constraints = (each for holder in (entry, *entry["columns"].values()) for each in constraints_of(holder))
    return is_contracted(entry) and any(each.get("type") == "foreign_key" for each in constraints)


# What a node does when it is built, beyond running one query whose text we have.


PLAIN_MATERIALIZATIONS = ("table", "view", "incremental", "ephemeral")
_PLAIN_STRATEGIES = (None, "default", "append", "merge", "delete+insert", "insert_overwrite")
_RANDOM = re.compile(
    r"\b(?:rand|random|sample|\w*uuid\w*|newid|nextval|seq[1248])\s*\(|\.nextval\b|\b(?:table|using\s+)sample\b", re.I
)
_HARMLESS_HOOK = re.compile(r"\s*(?:grant|revoke|analy[sz]e|vacuum|comment\s+on)\b[^;]*;?\s*", re.I)
_THIS = re.compile(r"\{\{\s*(?:this|target)(?:\.\w+)?\s*\}\}")


def find_hidden_work(node: Node, entry: RawEntry, macro_index: MacroIndex) -> str | None:
    """Return why the node's query does not tell all that it does or reads, or None if it does."""
    config = entry["config"]
    if any(not _is_harmless(sql) for key in HOOK_KEYS.values() for sql, _ in hooks(config.get(key))):
        return "it has a hook"
    if node.type in ("snapshot", "function"):
        return f"it is a {node.type}"
    if node.type != "model":
        return None
    if entry.get("language") not in (None, "sql"):
        return "it is not SQL"
    if node.materialized not in PLAIN_MATERIALIZATIONS or macro_index.has_materialization(node.materialized):
        return "its materialization is not one of dbt's plain ones"
    if node.materialized == "incremental" and config.get("incremental_strategy") not in _PLAIN_STRATEGIES:
        return "it has a microbatch or custom strategy"
    if config.get("sql_header") or "set_sql_header" in entry["raw_code"]:
        return "it has a SQL header"
    inputs = macro_index.may_read(entry["raw_code"], node.macros)
    if "warehouse" in inputs:
        return "its Jinja queries the warehouse"
    if "graph" in inputs or "own entry" in inputs:
        return "its Jinja reads the project's graph or config"
    return None


def is_random(node: Node, entry: RawEntry, macro_index: MacroIndex) -> bool:
    """Return True if two builds from the same input can give other values, such as generated keys."""
    return bool(_RANDOM.search(macro_index.may_run_text(entry["raw_code"], node.macros)))


def _is_harmless(sql: object) -> bool:
    """A hook that cannot change a row."""
    plain = _THIS.sub("", text(sql))
    return not plain.strip() or ("{" not in plain and bool(_HARMLESS_HOOK.fullmatch(plain)))
