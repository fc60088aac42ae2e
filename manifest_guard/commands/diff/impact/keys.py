"""The plain column names in a config by which dbt matches rows, or the warehouse lays them out."""

from manifest_guard.commands.diff.impact.code import ModelCode
from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.comparison.values import on_schema_change
from manifest_guard.manifest.entry import mapping, strings


def key_columns(code: ModelCode) -> list[str]:
    """Those without which a run fails."""
    config, materialized = code.entry["config"], code.node.materialized
    held = []
    if code.node.type == "snapshot":
        checked = config.get("check_cols") if config.get("strategy") == "check" else None
        held += [config.get("unique_key"), config.get("updated_at"), checked]
    elif _strategy(code) in ("merge", "delete+insert") and not outlasting_keys(code):
        held.append(config.get("unique_key"))
    if materialized in ("table", "incremental"):
        for key in adapter_named(code.project.adapter).layout_configs:
            held.append(mapping(config.get(key)).get("field") if key == "partition_by" else config.get(key))
    return list(dict.fromkeys(name for each in held for name in strings(each) if name.isidentifier() and name != "all"))


def outlasting_keys(code: ModelCode) -> list[str]:
    """A unique_key that the table keeps when the query loses it. dbt's `delete` then matches each row with itself."""
    config = code.entry["config"]
    if _strategy(code) == "delete+insert" and on_schema_change(config) == "append_new_columns":
        return list(strings(config.get("unique_key")))
    return []


def _strategy(code: ModelCode) -> object:
    if code.node.materialized != "incremental":
        return None
    return code.entry["config"].get("incremental_strategy") or adapter_named(code.project.adapter).keyed_strategy
