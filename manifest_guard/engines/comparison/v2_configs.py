"""How dbt v2 compares configs (`check_configs_modified`, and each node's `has_same_config`).

v2 compares rendered values, of a fixed list of keys for each kind. The raw config, `unrendered_config`, can only let a
difference pass: all of them through a gate, or one key at a time.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from manifest_guard.engines.comparison.checks import FieldPath, find_differing_keys
from manifest_guard.engines.comparison.values import normalise_config_value, prune_empty
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, at, hooks, items, mapping

RawGate = Callable[[RawEntry, RawEntry], list[str]]
"""A function that is given the state's raw config and the local one, and returns the keys that differ."""


def key_set(names: str) -> frozenset[str]:
    """Return the set of config keys in a text that has white space between them."""
    return frozenset(names.split())


# The configs that are specific to a warehouse. v2 compares them as one group.
WAREHOUSE_KEYS = key_set("""
    partition_by cluster_by adapter_properties hours_to_expiration job_execution_timeout_seconds reservation labels
    labels_from_meta kms_key_name require_partition_filter partition_expiration_days grant_access_to partitions
    enable_refresh refresh_interval_minutes max_staleness file_format catalog_name location_root tblproperties
    include_full_name_in_path liquid_clustered_by auto_liquid_cluster clustered_by buckets catalog databricks_tags
    compression databricks_compute target_alias source_alias matched_condition not_matched_condition
    not_matched_by_source_condition not_matched_by_source_action merge_with_schema_evolution skip_matched_step
    skip_not_matched_step schedule table_tag row_access_policy external_volume base_location_root base_location_subpath
    target_lag snowflake_initialization_warehouse refresh_warehouse immutable_where refresh_mode initialize scheduler
    tmp_relation_type query_tag automatic_clustering copy_grants copy_tags secure transient iceberg_version
    auto_refresh backup bind dist sort sort_type as_columnstore table_type indexes primary_key category
""")
# In these configs, a string is equal to the list of that one string.
_STRING_OR_LIST = key_set("merge_update_columns merge_exclude_columns packages imports check_cols")
# A source's config is compared through these fields of its entry.
_SOURCE_FIELDS = key_set("freshness quoting loaded_at_field loaded_at_query")


class ConfigRule(NamedTuple):
    """The rule that says which differences count in the config of one kind of resource."""

    rendered: frozenset[str]
    """The keys whose rendered values are compared."""
    excused: frozenset[str] = frozenset()
    """Those of them that pass when their raw values are set and equal."""
    gate: RawGate | None = None
    """If this is given and finds no raw key that differs, nothing is compared."""
    defaults: Mapping[str, Any] = {}
    """The value that v2 takes for a key that is not set."""

    def find(self, old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
        """Yield each config that v2 finds to differ between the state's entry and the local one."""
        raw_old, raw_new = old["unrendered_config"], new["unrendered_config"]
        if self.gate and not self.gate(raw_old, raw_new):
            return
        is_source = new.get("resource_type") == "source"
        keys = set(find_differing_keys(old["config"], new["config"]))
        if is_source:
            keys |= _SOURCE_FIELDS
        for key in sorted(keys & self.rendered):
            path: FieldPath = ("config", key)
            if is_source and key in _SOURCE_FIELDS:
                path = (key,)
            differs = self._read_value(old, path) != self._read_value(new, path)
            if differs and not self._is_excused(key, raw_old, raw_new) and not _are_same_plain_hooks(key, old, new):
                yield path

    def _read_value(self, entry: RawEntry, path: FieldPath) -> Any:
        """Return the rendered config at `path`, in the form in which v2 compares it."""
        key = path[-1]
        value = at(entry, path)
        if key in _STRING_OR_LIST or (key == "tags" and entry.get("resource_type") == "function"):
            return items(value)
        if key == "column_types" and entry.get("resource_type") == "seed":
            return {name.lower(): str(data_type).lower() for name, data_type in mapping(value).items()}
        if key == "persist_docs" and entry.get("resource_type") != "model":
            return [bool(mapping(value).get(part)) for part in ("relation", "columns")]
        if key == "quoting" and key in self.defaults:
            # All that counts of each part is whether it has its default.
            quoting = mapping(prune_empty(value))
            return {part: quoting.get(part) in (None, default) for part, default in self.defaults[key].items()}
        value = normalise_config_value(key, value)
        return self.defaults.get(key) if value is None else value

    def _is_excused(self, key: str, raw_old: RawEntry, raw_new: RawEntry) -> bool:
        """Return True if equal raw values let a rendered difference pass. Warehouse keys pass only all together."""
        if key not in self.excused:
            return False
        if key in WAREHOUSE_KEYS:
            return all(are_same_raw(raw_old.get(other), raw_new.get(other)) for other in WAREHOUSE_KEYS)
        return (key in raw_old or key in raw_new) and are_same_raw(raw_old.get(key), raw_new.get(key))


def build_raw_gate(*, skip: Collection[str] = (), only: Collection[str] | None = None) -> RawGate:
    """Return a gate that looks at every raw key but `skip`, or just at `only`."""

    def gate(raw_old: RawEntry, raw_new: RawEntry) -> list[str]:
        if raw_old == raw_new:
            return []
        old, new = _respell_hook_keys(raw_old), _respell_hook_keys(raw_new)
        relevant = (key for key in find_differing_keys(old, new) if key not in skip and (only is None or key in only))
        return [key for key in relevant if not are_same_raw(old.get(key), new.get(key))]

    return gate


def are_same_raw(old: Any, new: Any) -> bool:
    """Return True if two raw values are equal for v2. A final line break is ignored, and null equals `[]` and `{}`."""
    if isinstance(old, str) and isinstance(new, str):
        return old.removesuffix("\n").removesuffix("\r") == new.removesuffix("\n").removesuffix("\r")
    if old is None:
        return new in (None, [], {})
    if new is None:
        return old in ([], {})
    return bool(old == new)


def _respell_hook_keys(raw: RawEntry) -> RawEntry:
    """Return a raw config with `pre-hook` for `pre_hook`, and so on. If it has both, the underscore wins."""
    return {HOOK_KEYS.get(key, key): raw[key] for key in sorted(raw)}


def _are_same_plain_hooks(key: str, old: RawEntry, new: RawEntry) -> bool:
    """Return True if the key is a hook that was typed as plain strings locally, and its SQL is the same as before.

    v2 compares such hooks by their SQL alone.
    """
    if key not in HOOK_KEYS.values():
        return False
    old_hooks, new_hooks = hooks(old["config"].get(key)), hooks(new["config"].get(key))
    if not all(in_transaction for _, in_transaction in new_hooks):
        return False
    raw_values = (value for name, value in new["unrendered_config"].items() if HOOK_KEYS.get(name, name) == key)
    if any("transaction" in str(value) for value in raw_values):
        return False
    return [sql for sql, _ in old_hooks] == [sql for sql, _ in new_hooks]
