"""Why a node must be built again even if its query gives the same result.

Either something else about it was edited (`find_rebuild_reasons`), or its build does more than run one query whose text
we have (`find_hidden_work`). `skipping.py` asks both of each node that a change reaches.
"""

import re
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.values import constraints_of
from manifest_guard.manifest.configs import config_traits
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, hooks, is_contracted, text
from manifest_guard.manifest.index import Node
from manifest_guard.manifest.macros import MacroIndex

# A run makes these anew each time, so that no rows are left from an earlier one.
_STATELESS = ("table", "view", "ephemeral")
_PLAIN_MATERIALIZATIONS = (*_STATELESS, "incremental")
_PLAIN_STRATEGIES = (None, "default", "append", "merge", "delete+insert", "insert_overwrite")
# A call that gives a random value, a uuid or the next number of a sequence, or a clause that samples rows.
_RANDOM = re.compile(
    r"\b(?:rand\w*|sample|\w*uuid\w*|newid|nextval|seq[1248])\s*\(|\.nextval\b|\b(?:table|using\s+)sample\b", re.I
)
# One statement that needs no repeating while the relation stays as it is.
_SKIPPABLE_HOOK = re.compile(r"\s*(?:grant|revoke|analy[sz]e|vacuum|comment\s+on)\b[^;]*;?\s*", re.I)
# `{{ this }}` or `{{ target.schema }}`, which only put a name into a hook.
_NAME_TAG = re.compile(r"\{\{\s*(?:this|target)(?:\.\w+)?\s*\}\}")


class RebuildReason(NamedTuple):
    """An edit to a node, outside its query, for which it must be built again."""

    reason: str
    """A phrase about the node, such as "its contract changed"."""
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
            reasons.append(_describe_new_materialization(comparison.pair, unique_id))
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


def _describe_new_materialization(pair: Pair, unique_id: str) -> RebuildReason:
    """Return the reason for a changed `materialized`. An ephemeral model has no relation, so that is a move too."""
    both = pair.state.nodes[unique_id].materialized, pair.local.nodes[unique_id].materialized
    keeps_rows = any(materialized not in _STATELESS for materialized in both)
    return RebuildReason("its materialized changed", alters_rows=keeps_rows, moves="ephemeral" in both)


def find_hidden_work(node: Node, entry: RawEntry, macro_index: MacroIndex) -> str | None:
    """Return why the node's query does not tell all that it does or reads, or None if it does."""
    config = entry["config"]
    if any(not _is_skippable_hook(text(sql)) for key in HOOK_KEYS.values() for sql, _ in hooks(config.get(key))):
        return "it has a hook"
    if node.type in ("snapshot", "function"):
        return f"it is a {node.type}"
    if node.type != "model":
        return None
    if entry.get("language") not in (None, "sql"):
        return "it is not SQL"
    if node.materialized not in _PLAIN_MATERIALIZATIONS or macro_index.has_materialization(node.materialized):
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


def has_foreign_key(entry: RawEntry) -> bool:
    """Return True if the model's enforced contract has a foreign key, on the model or on a column."""
    if not is_contracted(entry):
        return False
    for holder in (entry, *entry["columns"].values()):
        if any(constraint.get("type") == "foreign_key" for constraint in constraints_of(holder)):
            return True
    return False


def _is_skippable_hook(sql: str) -> bool:
    """Return True for a hook that no one misses when its node is skipped. A macro in it could do anything."""
    plain = _NAME_TAG.sub("", sql)
    if not plain.strip():
        return True
    return "{" not in plain and bool(_SKIPPABLE_HOOK.fullmatch(plain))
