"""What was edited in a node apart from its query, and how far that can reach."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.checks import LOCATION_KEYS, differing_keys
from manifest_guard.engines.comparison.values import constraints_of, pruned, setting
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, hooks, is_contracted, mapping, text
from manifest_guard.manifest.index import Node
from manifest_guard.manifest.macros import MacroIndex

# These reach no warehouse.
_INERT = frozenset(("tags", "docs", "group", "access", "static_analysis", "freshness", *LOCATION_KEYS))
# These must be applied to the relation, and leave its columns and rows as they are.
_SUPERFICIAL = frozenset(
    (
        *("grants", "persist_docs", "indexes", "cluster_by", "sort", "sort_type", "dist", "labels", "query_tag"),
        *("snowflake_warehouse", "copy_grants", "transient", "unlogged", "bind", "on_configuration_change"),
        "meta",  # Some adapters and on-run-end hooks turn it into labels or masking policies.
    )
)
_PLAIN_COLUMN_KEYS = frozenset(
    ("name", "description", "doc_blocks", "data_type", "constraints", "quote", "tags", "config", "granularity")
)
_STATELESS = ("table", "view", "ephemeral")


class RebuildReason(NamedTuple):
    reason: str
    alters_rows: bool = False
    """Whether what its children read may differ, though its query does not."""
    moves: bool = False
    """Whether its children must now look for it elsewhere."""


def edits_of(pair: Pair, unique_id: str) -> list[RebuildReason]:
    before, after = pair.state.nodes.get(unique_id), pair.local.nodes[unique_id]
    if before is None or not before.enabled:
        return [RebuildReason("it is new", moves=True)]
    edits = list(_macro_edits(pair, after))
    if before is after:
        return edits
    old, new = pair.entries(unique_id)
    edits += [_config_edit(key, old, new) for key in _changed_settings(old, new)]
    if before.relation != after.relation and _is_moved(pair, old, new):
        edits.append(RebuildReason("its name or schema changed", moves=True))
    if (is_contracted(old) or is_contracted(new)) and _contract(old) != _contract(new):
        edits.append(RebuildReason("its contract changed", alters_rows=True))
    if any(mapping(new["config"].get("persist_docs")).values()) and _documentation(old) != _documentation(new):
        edits.append(RebuildReason("its persisted documentation changed"))
    if _column_settings(old) != _column_settings(new):
        edits.append(RebuildReason("the settings of a column changed"))
    if str(old.get("latest_version")) != str(new.get("latest_version")):
        edits.append(RebuildReason("its latest version changed, for which dbt may keep a view"))
    return edits


def has_foreign_key(entry: RawEntry) -> bool:
    constraints = (each for holder in (entry, *entry["columns"].values()) for each in constraints_of(holder))
    return is_contracted(entry) and any(each.get("type") == "foreign_key" for each in constraints)


def _macro_edits(pair: Pair, node: Node) -> Iterator[RebuildReason]:
    """Those that the impact does not speak of, since it reads the query and the project's own macros."""
    if pair.macros.beside_query(node):
        yield RebuildReason("a macro of its hooks or materialization changed", alters_rows=True)
    if any(pair.macros.is_built_in(chain[-1]) for chain in pair.macros.seen(node)):
        yield RebuildReason("it calls one of dbt's own macros, which changed", alters_rows=True)


def _changed_settings(old: RawEntry, new: RawEntry) -> list[str]:
    keys = (key for key in differing_keys(old["config"], new["config"]) if key not in _INERT and key != "contract")
    return [key for key in keys if setting(key, old["config"].get(key)) != setting(key, new["config"].get(key))]


def _config_edit(key: str, old: RawEntry, new: RawEntry) -> RebuildReason:
    reason = f"its {key} changed"
    if key != "materialized":
        return RebuildReason(reason, alters_rows=key not in _SUPERFICIAL)
    kinds = [entry["config"].get(key) for entry in (old, new)]
    return RebuildReason(reason, alters_rows=any(kind not in _STATELESS for kind in kinds), moves="ephemeral" in kinds)


def _is_moved(pair: Pair, old: RawEntry, new: RawEntry) -> bool:
    """Under another target every relation has another schema, which is no move."""
    if not pair.retargeted or pair.macros.naming or old.get("alias") != new.get("alias"):
        return True
    holders = ("config", "unrendered_config")
    return any(old[holder].get(key) != new[holder].get(key) for holder in holders for key in LOCATION_KEYS)


def _contract(entry: RawEntry) -> object:
    columns = [
        (name, mapping(column).get("data_type"), mapping(column).get("quote") or None, constraints_of(column))
        for name, column in entry["columns"].items()
    ]
    return is_contracted(entry), entry["contract"].get("alias_types") is not False, constraints_of(entry), columns


def _documentation(entry: RawEntry) -> object:
    columns = {name: mapping(column).get("description") or None for name, column in entry["columns"].items()}
    return entry.get("description") or None, columns


def _column_settings(entry: RawEntry) -> object:
    """Such as policy tags and masks, which an adapter applies as it builds."""
    settings = {
        name: mapping(column) | mapping(mapping(column).get("config")) for name, column in entry["columns"].items()
    }
    return pruned(
        {name: {key: each[key] for key in each.keys() - _PLAIN_COLUMN_KEYS} for name, each in settings.items()}
    )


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
