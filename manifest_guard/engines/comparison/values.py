"""The forms in which values are compared."""

from typing import Any

from manifest_guard.manifest.entry import (
    HOOK_KEYS,
    ON_SCHEMA_CHANGE,
    RawEntry,
    hooks,
    items,
    mapping,
    strings,
    text,
)

PLACEHOLDER = "--placeholder--"
"""What previews of v2 wrote as `raw_code`."""

# What dbt takes for a config key that is not set, where that is not nothing.
_CONFIG_DEFAULTS = {
    "enabled": True,
    "lookback": 1,
    "on_schema_change": "ignore",
    "access": "protected",
    "docs": {"show": True},
}
# v2 writes these out, where v1 leaves them to the BigQuery adapter.
_PARTITION_DEFAULTS = {
    "data_type": "date",
    "granularity": "day",
    "time_ingestion_partitioning": False,
    "copy_partitions": False,
}


def squeeze_spaces(value: object) -> str:
    """Text with each run of whitespace as one space."""
    return " ".join(text(value).split())


def without_nulls(value: Any) -> Any:
    """A record as an engine loads it: a null field is an absent one. `meta` is the user's own, and stays whole."""
    if isinstance(value, dict):
        return {key: item if key == "meta" else without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def prune_empty(value: Any) -> Any:
    """A value without its null and empty parts; None if nothing is left."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := prune_empty(item)) is not None} or None
    if isinstance(value, list):
        return [prune_empty(item) for item in value] or None
    return None if value == "" else value


def normalise_config_value(key: str, value: Any) -> Any:
    """A rendered config value in one form for all writers. None for the default."""
    if key in HOOK_KEYS.values():
        return hooks(value) or None
    if key == "meta":
        return value or None
    if key == "tags":
        return sorted(set(strings(value))) or None
    if key == "grants":
        return {privilege: items(roles) for privilege, roles in mapping(value).items()} or None
    if key == "severity":
        return text(value).lower()
    if key == "partition_by" and isinstance(value, dict):
        value = {part: item for part, item in value.items() if item != _PARTITION_DEFAULTS.get(part)}
    value = prune_empty(value)
    return None if value == _CONFIG_DEFAULTS.get(key) else value


def on_schema_change(config: RawEntry) -> str:
    """The setting that takes effect: dbt treats a value that it does not know as `ignore`."""
    return next((known for known in ON_SCHEMA_CHANGE if known == config.get("on_schema_change")), "ignore")


def constraints_of(holder: object) -> list[Any]:
    """The constraints of a model or a column, in one form for all writers."""
    constraints = mapping(holder).get("constraints")
    usual = {"warn_unenforced": True, "warn_unsupported": True}
    return [usual | (prune_empty(mapping(each)) or {}) for each in constraints] if isinstance(constraints, list) else []
