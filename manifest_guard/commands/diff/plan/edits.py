"""What was edited in a node apart from its query, and how far that can reach."""

from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.commands.diff.differences import constraints_of
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import Node
from manifest_guard.engines.comparison.checks import LOCATION_KEYS, differing_keys
from manifest_guard.engines.comparison.values import pruned, setting
from manifest_guard.manifest.entry import RawEntry, is_contracted, mapping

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


class Edit(NamedTuple):
    reason: str
    alters_rows: bool = False
    """Whether what its children read may differ, though its query does not."""
    moves: bool = False
    """Whether its children must now look for it elsewhere."""


def edits_of(pair: Pair, unique_id: str) -> list[Edit]:
    before, after = pair.state.nodes.get(unique_id), pair.local.nodes[unique_id]
    if before is None or not before.enabled:
        return [Edit("it is new", moves=True)]
    edits = list(_macro_edits(pair, after))
    if before is after:
        return edits
    old, new = pair.entries(unique_id)
    edits += [_config_edit(key, old, new) for key in _changed_settings(old, new)]
    if before.relation != after.relation and _is_moved(pair, old, new):
        edits.append(Edit("its name or schema changed", moves=True))
    if (is_contracted(old) or is_contracted(new)) and _contract(old) != _contract(new):
        edits.append(Edit("its contract changed", alters_rows=True))
    if any(mapping(new["config"].get("persist_docs")).values()) and _documentation(old) != _documentation(new):
        edits.append(Edit("its persisted documentation changed"))
    if _column_settings(old) != _column_settings(new):
        edits.append(Edit("the settings of a column changed"))
    if str(old.get("latest_version")) != str(new.get("latest_version")):
        edits.append(Edit("its latest version changed, for which dbt may keep a view"))
    return edits


def has_foreign_key(entry: RawEntry) -> bool:
    constraints = (each for holder in (entry, *entry["columns"].values()) for each in constraints_of(holder))
    return is_contracted(entry) and any(each.get("type") == "foreign_key" for each in constraints)


def _macro_edits(pair: Pair, node: Node) -> Iterator[Edit]:
    """Those that the impact does not speak of, since it reads the query and the project's own macros."""
    if pair.macros.beside_query(node):
        yield Edit("a macro of its hooks or materialization changed", alters_rows=True)
    if any(pair.macros.is_built_in(chain[-1]) for chain in pair.macros.seen(node)):
        yield Edit("it calls one of dbt's own macros, which changed", alters_rows=True)


def _changed_settings(old: RawEntry, new: RawEntry) -> list[str]:
    keys = (key for key in differing_keys(old["config"], new["config"]) if key not in _INERT and key != "contract")
    return [key for key in keys if setting(key, old["config"].get(key)) != setting(key, new["config"].get(key))]


def _config_edit(key: str, old: RawEntry, new: RawEntry) -> Edit:
    reason = f"its {key} changed"
    if key != "materialized":
        return Edit(reason, alters_rows=key not in _SUPERFICIAL)
    kinds = [entry["config"].get(key) for entry in (old, new)]
    return Edit(reason, alters_rows=any(kind not in _STATELESS for kind in kinds), moves="ephemeral" in kinds)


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
