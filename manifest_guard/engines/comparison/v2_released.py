"""What released dbt v2 compares differently from 2.0.0a4. Read in dbt's source, not run.

The references are to `crates/dbt-schemas/src/schemas/` in dbt-labs/dbt: P is `prev_state/mod.rs` and N is `nodes.rs`,
at commit 58413d69 (about 2.0.0) or 43aa6e8a (just after beta.2).
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison import v2
from manifest_guard.engines.comparison.checks import (
    BODY,
    CONFIGS,
    DESCRIPTIONS,
    MODIFIED,
    RELATION,
    TEST_KEYS,
    Check,
    ComparisonContext,
    FieldPath,
    StateComparison,
    fields,
)
from manifest_guard.engines.comparison.v2_configs import ConfigRule, keys, raw_gate, same_raw
from manifest_guard.engines.comparison.values import prune_empty
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, items, mapping, text

# `same_warehouse_config` in project/configs/common.rs
_LATER_WAREHOUSE_KEYS = keys("""
    zorder unique_tmp_table_suffix engine order_by ttl settings query_settings connection_overrides fields source_type
    url format layout lifetime range table update_field update_lag refreshable catchup mv_on_schema_change
    repopulate_from_mvs_on_full_refresh snowflake_interactive_warehouses
""")
# crates/dbt-adapter-core/src/config_aliases.rs, at commit 988e8859
_ALIASES = {
    "databricks": {"catalog": "database", "target_catalog": "target_database"},
    "bigquery": {
        "project": "database",
        "dataset": "schema",
        "target_project": "target_database",
        "target_dataset": "target_schema",
        "timeout_seconds": "job_execution_timeout_seconds",
    },
    "postgres": {"dbname": "database"},
    "redshift": {"dbname": "database"},
}


def comparison(engine: Engine, circumstances: ComparisonContext) -> StateComparison:
    adapter = circumstances.adapter
    parts = v2.early_parts(adapter)
    for name, rule in _config_rules(adapter).items():
        parts.setdefault(name, {})["configs"] = Check(CONFIGS, rule.find)
    for name in ("model", "seed", "snapshot"):  # N same_persisted_description
        parts[name]["descriptions"] = Check(DESCRIPTIONS, v2.persisted_text)
    parts["model"] |= {  # P check_modified_content, N same_ref_representation
        "body": Check(BODY, v2.normalised_body),
        "fqn": Check(MODIFIED, v2.loose_fqn),
        "access": Check(MODIFIED, fields("config.access", by=lambda access: access or "protected")),
        "version": Check(MODIFIED, fields("latest_version", by=str)),
        "deprecation": Check(MODIFIED, _deprecation_date),
    }
    parts["generic_test"] = parts["test"] | {"relation": Check(RELATION, _test_location)}  # N test_alias_config_equal
    parts["test"] = parts["generic_test"] | {"body": Check(BODY, v2.normalised_body)}  # N DbtTest::has_same_content
    parts["snapshot"]["body"] = Check(BODY, v2.normalised_body)  # whitespace control no longer counts: the changelog
    parts["source"]["freshness"] = Check(MODIFIED, fields("freshness", "loaded_at_field", by=prune_empty))
    parts["function"]["overloads"] = Check(MODIFIED, fields("overloads", by=prune_empty))
    parts["metric"]["fields"] = Check(MODIFIED, fields("type", "description", "label", by=prune_empty))
    semantic = ("model", "description", "entities", "dimensions", "measures", "config", "primary_entity")
    parts["semantic_model"]["fields"] = Check(MODIFIED, fields(*semantic, by=prune_empty))
    parts["check"] = {  # N DbtCheck
        "body": Check(BODY, fields("checksum")),
        "configs": Check(CONFIGS, fields("config", by=prune_empty)),
        "fields": Check(MODIFIED, fields("name", "fqn")),
    }
    aliases = _ALIASES.get(adapter)
    reread = partial(_rename_keys, aliases) if aliases else None
    return v2.comparison_of(parts)._replace(reread=reread, finds_sources_by_name=True)  # P previous_node_for


def _config_rules(adapter: str) -> dict[str, ConfigRule]:
    """P check_configs_modified: six kinds need a raw difference and a rendered one. None compares `static_analysis`."""
    early = v2.config_rules(adapter)
    added = {"snapshot": keys("meta state"), "function": keys("pre-hook post-hook")}
    gate = _lenient(raw_gate(skip=(*v2.UNGATED_KEYS, "static_analysis")))
    rules = {
        name: ConfigRule(
            (early[name].rendered | _LATER_WAREHOUSE_KEYS | added.get(name, set()))
            - keys("static_analysis tags group"),
            gate=gate,
            defaults=early[name].defaults,
        )
        for name in ("model", "seed", "snapshot", "function", "source")
    }
    return rules | {
        "test": ConfigRule(frozenset(TEST_KEYS), gate=raw_gate(only=TEST_KEYS)),
        "unit_test": ConfigRule(frozenset()),
        "analysis": ConfigRule(keys("enabled")),
        "metric": ConfigRule(keys("enabled group")),
    }


def _lenient(gate: Callable[[RawEntry, RawEntry], list[str]]) -> Callable[[RawEntry, RawEntry], list[str]]:
    """P unrendered_hook_value_eq and reconcile_meta_relocated_keys."""

    def lenient_gate(old: RawEntry, new: RawEntry) -> list[str]:
        if old == new:
            return []
        old, new = _with_sorted_hooks(old), _with_sorted_hooks(new)
        for top, nested in ((old, new), (new, old)):
            for key, value in mapping(nested.get("meta")).items():
                if key in top and same_raw(top[key], value) and not same_raw(top[key], nested.get(key)):
                    del top[key]
                    nested["meta"] = {other: kept for other, kept in nested["meta"].items() if other != key} or None
        return gate(old, new)

    return lenient_gate


def _with_sorted_hooks(raw: RawEntry) -> RawEntry:
    config = {key: value for key, value in raw.items() if key not in HOOK_KEYS}
    for spellings in HOOK_KEYS.items():
        hooks = (hook for key in spellings for hook in _hook_list(raw.get(key)))
        config[spellings[1]] = sorted(str(hook).replace("\r\n", "\n").rstrip() for hook in hooks)
    return config


def _hook_list(value: Any) -> list[Any]:
    if text(value).lstrip().startswith("["):  # a list in `config()`, kept as its source text
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(value.strip())
    return items(value)


def _deprecation_date(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """The same instant or the same wall time is equal."""
    before, after = (parse_time(entry.get("deprecation_date")) for entry in (old, new))
    if before != after and not (before and after and before.replace(tzinfo=after.tzinfo) == after):
        yield ("deprecation_date",)


def _test_location(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    generated = old.get("alias") == new.get("alias") and all(
        entry["unrendered_config"].get("alias") in (None, entry.get("alias")) for entry in (old, new)
    )
    return (path for path in v2.raw_location(old, new) if not (generated and path[-1] == "alias"))


def _rename_keys(aliases: dict[str, str], old: RawEntry, new: RawEntry) -> None:
    for raw in (old["unrendered_config"], new["unrendered_config"]):
        for alias in aliases.keys() & raw.keys():
            raw.setdefault(aliases[alias], raw.pop(alias))
