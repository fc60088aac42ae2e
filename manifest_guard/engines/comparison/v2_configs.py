"""How dbt v2 compares configs (`check_configs_modified`, and each node's `has_same_config`)."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from manifest_guard.engines.comparison.checks import FieldPath, find_differing_keys
from manifest_guard.engines.comparison.values import normalise_config_value, prune_empty
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, at, hooks, items, mapping


def keys(names: str) -> frozenset[str]:
    return frozenset(names.split())


WAREHOUSE_KEYS = keys("""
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
_STRING_OR_LIST = keys("merge_update_columns merge_exclude_columns packages imports check_cols")
# A source's config is compared through these fields of its entry.
_SOURCE_FIELDS = keys("freshness quoting loaded_at_field loaded_at_query")


class ConfigRule(NamedTuple):
    """Which differences in one kind's config count."""

    rendered: frozenset[str]
    """The keys whose rendered values are compared."""
    excused: frozenset[str] = frozenset()
    """Those of them that pass when their raw values are set and equal."""
    gate: Callable[[RawEntry, RawEntry], list[str]] | None = None
    """Gives the raw keys that differ. When there is none, nothing is compared."""
    defaults: Mapping[str, Any] = {}

    def find(self, old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
        raw_old, raw_new = old["unrendered_config"], new["unrendered_config"]
        if self.gate and not self.gate(raw_old, raw_new):
            return
        is_source = new.get("resource_type") == "source"
        for key in sorted({*find_differing_keys(old["config"], new["config"]), *(_SOURCE_FIELDS if is_source else ())}):
            path = (key,) if is_source and key in _SOURCE_FIELDS else ("config", key)
            differs = key in self.rendered and self._value(old, path) != self._value(new, path)
            if differs and not self._is_excused(key, raw_old, raw_new) and not _same_plain_hooks(key, old, new):
                yield path

    def _value(self, entry: RawEntry, path: FieldPath) -> Any:
        key, value = path[-1], at(entry, path)
        if key in _STRING_OR_LIST or (key == "tags" and entry.get("resource_type") == "function"):
            return items(value)
        if key == "column_types" and entry.get("resource_type") == "seed":
            return {name.lower(): str(data_type).lower() for name, data_type in mapping(value).items()}
        if key == "persist_docs" and entry.get("resource_type") != "model":
            return [bool(mapping(value).get(part)) for part in ("relation", "columns")]
        if key == "quoting" and key in self.defaults:
            return {part: at(prune_empty(value), [part]) in (None, usual) for part, usual in self.defaults[key].items()}
        value = normalise_config_value(key, value)
        return self.defaults.get(key) if value is None else value

    def _is_excused(self, key: str, old: RawEntry, new: RawEntry) -> bool:
        if key not in self.excused:
            return False
        if key in WAREHOUSE_KEYS:
            return all(same_raw(old.get(other), new.get(other)) for other in WAREHOUSE_KEYS)
        return (key in old or key in new) and same_raw(old.get(key), new.get(key))


def _same_plain_hooks(key: str, old: RawEntry, new: RawEntry) -> bool:
    """Local hooks that were typed as strings are compared by their SQL alone."""
    if key not in HOOK_KEYS.values():
        return False
    typed = (value for name, value in new["unrendered_config"].items() if HOOK_KEYS.get(name, name) == key)
    before, after = (hooks(entry["config"].get(key)) for entry in (old, new))
    is_plain = all(in_transaction for _, in_transaction in after) and not any("transaction" in str(v) for v in typed)
    return is_plain and [sql for sql, _ in before] == [sql for sql, _ in after]


def same_raw(old: Any, new: Any) -> bool:
    if isinstance(old, str) and isinstance(new, str):
        return old.removesuffix("\n").removesuffix("\r") == new.removesuffix("\n").removesuffix("\r")
    return bool(old == new or (old is None and new in ([], {})) or (new is None and old in ([], {})))


def raw_gate(
    *, skip: Collection[str] = (), only: Collection[str] | None = None
) -> Callable[[RawEntry, RawEntry], list[str]]:
    def gate(old: RawEntry, new: RawEntry) -> list[str]:
        if old == new:
            return []
        old, new = ({HOOK_KEYS.get(key, key): raw[key] for key in sorted(raw)} for raw in (old, new))
        relevant = (key for key in find_differing_keys(old, new) if key not in skip and (only is None or key in only))
        return [key for key in relevant if not same_raw(old.get(key), new.get(key))]

    return gate
