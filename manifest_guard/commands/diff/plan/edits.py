"""What was edited in a node apart from its query, and how far that can reach."""

from typing import NamedTuple

from manifest_guard.commands.diff.differences import constraints_of
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.engines.comparison.checks import LOCATION_KEYS, differing_keys
from manifest_guard.engines.comparison.values import setting
from manifest_guard.manifest.entry import RawEntry, is_contracted, mapping

# These reach no warehouse.
_INERT = frozenset(("tags", "meta", "docs", "group", "access", "static_analysis", "freshness", *LOCATION_KEYS))
# These must be applied to the relation, and leave its columns and rows as they are.
_SUPERFICIAL = frozenset(
    (
        *("grants", "persist_docs", "indexes", "cluster_by", "sort", "sort_type", "dist", "labels", "query_tag"),
        *("snowflake_warehouse", "copy_grants", "transient", "unlogged", "bind", "on_configuration_change"),
    )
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
    if before is after:
        return []
    old, new = pair.state.entry(unique_id), pair.local.entry(unique_id)
    edits = [_config_edit(key, old, new) for key in _changed_settings(old, new)]
    if before.relation != after.relation and _is_moved(pair, old, new):
        edits.append(Edit("its name or schema changed", moves=True))
    if (is_contracted(old) or is_contracted(new)) and _contract(old) != _contract(new):
        edits.append(Edit("its contract changed", alters_rows=True))
    if any(mapping(new["config"].get("persist_docs")).values()) and _documentation(old) != _documentation(new):
        edits.append(Edit("its persisted documentation changed"))
    return edits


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
    """BigQuery stores a column's policy tags along with its description."""
    columns = {
        name: [mapping(column).get(key) or None for key in ("description", "policy_tags")]
        for name, column in entry["columns"].items()
    }
    return entry.get("description") or None, columns
