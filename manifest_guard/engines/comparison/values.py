"""Bring values into the forms in which they are compared, so that two spellings of one meaning are equal."""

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
_CONSTRAINT_DEFAULTS = {"warn_unenforced": True, "warn_unsupported": True}


def squeeze_spaces(value: object) -> str:
    """Return text stripped, with each run of whitespace as one space. Any other value gives an empty string."""
    return " ".join(text(value).split())


def drop_nulls(value: Any) -> Any:
    """Return a value without its null fields, at any depth, since an engine loads a null field as an absent one.

    `meta` is the user's own, and stays whole.
    """
    if isinstance(value, dict):
        return {key: item if key == "meta" else drop_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [drop_nulls(item) for item in value]
    return value


def prune_empty(value: Any) -> Any:
    """Return a value without its null and empty fields, or None if nothing is left. Such list items become None."""
    if isinstance(value, dict):
        kept = {}
        for key, item in value.items():
            pruned = prune_empty(item)
            if pruned is not None:
                kept[key] = pruned
        return kept or None
    if isinstance(value, list):
        return [prune_empty(item) for item in value] or None
    return None if value == "" else value


def normalise_config_value(key: str, value: Any) -> Any:
    """Return a rendered config value in one form, whichever dbt wrote it. Return None for the default."""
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


def read_on_schema_change(config: RawEntry) -> str:
    """Return the `on_schema_change` that takes effect. dbt treats a value that it does not know as `ignore`."""
    setting = text(config.get("on_schema_change"))
    return setting if setting in ON_SCHEMA_CHANGE else "ignore"


def constraints_of(holder: object) -> list[Any]:
    """Return the constraints of a model or a column in one form, whichever dbt wrote them."""
    constraints = mapping(holder).get("constraints")
    if not isinstance(constraints, list):
        return []
    return [_CONSTRAINT_DEFAULTS | (prune_empty(mapping(constraint)) or {}) for constraint in constraints]
