"""What released dbt v2 compares differently from 2.0.0a4. This was read in dbt's source, and not run.

The references are to `crates/dbt-schemas/src/schemas/` in dbt-labs/dbt, at commit 58413d69 (about 2.0.0) or 43aa6e8a
(just after beta.2).
"""

import ast
from collections.abc import Iterator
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
    compare_fields,
)
from manifest_guard.engines.comparison.v2_configs import ConfigRule, RawGate, are_same_raw, build_raw_gate, key_set
from manifest_guard.engines.comparison.values import prune_empty
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, items, mapping, text

# The warehouse configs that 2.0.0a4 did not compare: `same_warehouse_config` in project/configs/common.rs.
_LATER_WAREHOUSE_KEYS = key_set("""
    zorder unique_tmp_table_suffix engine order_by ttl settings query_settings connection_overrides fields source_type
    url format layout lifetime range table update_field update_lag refreshable catchup mv_on_schema_change
    repopulate_from_mvs_on_full_refresh snowflake_interactive_warehouses
""")
# For each adapter, the other names of configs, with the name that each stands for:
# crates/dbt-adapter-core/src/config_aliases.rs, at commit 988e8859.
_CONFIG_ALIASES = {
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


def build_comparison(engine: Engine, context: ComparisonContext) -> StateComparison:
    """Return the rules by which released v2 compares."""
    comparison = v2.assemble_comparison(_build_released_checks(context.adapter))
    if aliases := _CONFIG_ALIASES.get(context.adapter):
        comparison = comparison._replace(reread=partial(_rename_config_aliases, aliases))
    return comparison._replace(finds_sources_by_name=True)  # prev_state/mod.rs previous_node_for


def _build_released_checks(adapter: str) -> v2.NamedChecks:
    """Return the checks of 2.0.0a4, with those that released v2 adds or replaces."""
    checks = v2.build_early_checks(adapter)
    body = Check(BODY, v2.compare_code)
    for kind, rule in _build_config_rules(adapter).items():
        checks[kind]["configs"] = Check(CONFIGS, rule.find)

    # nodes.rs same_persisted_description
    for kind in ("model", "seed", "snapshot"):
        checks[kind]["descriptions"] = Check(DESCRIPTIONS, v2.compare_persisted_descriptions)

    # prev_state/mod.rs check_modified_content, and nodes.rs same_ref_representation
    checks["model"] |= {
        "body": body,
        "fqn": Check(MODIFIED, v2.compare_fqn_loosely),
        "access": Check(MODIFIED, compare_fields("config.access", by=lambda access: access or "protected")),
        "version": Check(MODIFIED, compare_fields("latest_version", by=str)),
        "deprecation": Check(MODIFIED, _compare_deprecation_dates),
    }

    # nodes.rs test_alias_config_equal
    checks["generic_test"] = checks["test"] | {"relation": Check(RELATION, _compare_test_location)}
    # nodes.rs DbtTest::has_same_content
    checks["test"] = checks["generic_test"] | {"body": body}

    # The changelog says that whitespace control does not count in a snapshot.
    checks["snapshot"]["body"] = body

    checks["source"]["freshness"] = Check(MODIFIED, compare_fields("freshness", "loaded_at_field", by=prune_empty))
    checks["function"]["overloads"] = Check(MODIFIED, compare_fields("overloads", by=prune_empty))
    checks["metric"]["fields"] = Check(MODIFIED, compare_fields("type", "description", "label", by=prune_empty))
    semantic_fields = ("model", "description", "entities", "dimensions", "measures", "config", "primary_entity")
    checks["semantic_model"]["fields"] = Check(MODIFIED, compare_fields(*semantic_fields, by=prune_empty))

    # nodes.rs DbtCheck
    checks["check"] = {
        "body": Check(BODY, compare_fields("checksum")),
        "configs": Check(CONFIGS, compare_fields("config", by=prune_empty)),
        "fields": Check(MODIFIED, compare_fields("name", "fqn")),
    }
    return checks


def _build_config_rules(adapter: str) -> dict[str, ConfigRule]:
    """Return the config rules that differ from those of 2.0.0a4: prev_state/mod.rs check_configs_modified.

    Six kinds need both a raw difference and a rendered one. No kind compares `static_analysis`.
    """
    early_rules = v2.build_early_config_rules(adapter)
    added_keys = {"snapshot": key_set("meta state"), "function": key_set("pre-hook post-hook")}
    dropped_keys = key_set("static_analysis tags group")
    gate = _make_lenient(build_raw_gate(skip=(*v2.UNGATED_KEYS, "static_analysis")))
    rules = {}
    for kind in ("model", "seed", "snapshot", "function", "source"):
        keys = early_rules[kind].rendered | _LATER_WAREHOUSE_KEYS | added_keys.get(kind, set())
        rules[kind] = ConfigRule(keys - dropped_keys, gate=gate, defaults=early_rules[kind].defaults)
    return rules | {
        "test": ConfigRule(frozenset(TEST_KEYS), gate=build_raw_gate(only=TEST_KEYS)),
        "unit_test": ConfigRule(frozenset()),
        "analysis": ConfigRule(key_set("enabled")),
        "metric": ConfigRule(key_set("enabled group")),
    }


def _make_lenient(gate: RawGate) -> RawGate:
    """Return a gate like the given one that ignores the order of hooks, and keys that only moved to or from `meta`."""

    def lenient_gate(raw_old: RawEntry, raw_new: RawEntry) -> list[str]:
        if raw_old == raw_new:
            return []
        old, new = _normalise_hooks(raw_old), _normalise_hooks(raw_new)
        _drop_keys_moved_to_meta(old, new)
        _drop_keys_moved_to_meta(new, old)
        return gate(old, new)

    return lenient_gate


def _drop_keys_moved_to_meta(flat: RawEntry, nested: RawEntry) -> None:
    """Remove from both raw configs each key that `flat` has at its top and `nested` has in `meta`, with one value.

    A key stays if `nested` has that value at its top too. See prev_state/mod.rs reconcile_meta_relocated_keys.
    """
    for key, value in mapping(nested.get("meta")).items():
        if key in flat and are_same_raw(flat[key], value) and not are_same_raw(flat[key], nested.get(key)):
            del flat[key]
            # `meta` is replaced and not altered, since the entry shares it.
            nested["meta"] = {other: kept for other, kept in nested["meta"].items() if other != key} or None


def _normalise_hooks(raw: RawEntry) -> RawEntry:
    """Return a copy of a raw config in which `pre-hook` and `post-hook` are sorted lists of text.

    See prev_state/mod.rs unrendered_hook_value_eq.
    """
    config = {key: value for key, value in raw.items() if key not in HOOK_KEYS}
    for underscored, hyphenated in HOOK_KEYS.items():
        hooks = _list_hooks(raw.get(underscored)) + _list_hooks(raw.get(hyphenated))
        config[hyphenated] = sorted(str(hook).replace("\r\n", "\n").rstrip() for hook in hooks)
    return config


def _list_hooks(value: Any) -> list[Any]:
    """Return the hooks in a raw value. A list typed in `config()` is stored as its source text, and is parsed."""
    if text(value).lstrip().startswith("["):
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(value.strip())
    return items(value)


def _compare_deprecation_dates(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield `deprecation_date` unless the two are the same instant, or the same clock time in different zones."""
    before, after = parse_time(old.get("deprecation_date")), parse_time(new.get("deprecation_date"))
    if before == after:
        return
    if before and after and before.replace(tzinfo=after.tzinfo) == after:
        return
    yield ("deprecation_date",)


def _compare_test_location(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Compare a test's raw location, but pass over a raw alias that only repeats the alias which both entries have."""
    alias = new.get("alias")
    raw_aliases = (old["unrendered_config"].get("alias"), new["unrendered_config"].get("alias"))
    is_generated = old.get("alias") == alias and all(raw_alias in (None, alias) for raw_alias in raw_aliases)
    for path in v2.compare_raw_location(old, new):
        if not (is_generated and path[-1] == "alias"):
            yield path


def _rename_config_aliases(aliases: dict[str, str], old: RawEntry, new: RawEntry) -> None:
    """Rename each alias in both raw configs, in place. Where the proper name is set too, that value wins."""
    for raw in (old["unrendered_config"], new["unrendered_config"]):
        for alias in aliases.keys() & raw.keys():
            raw.setdefault(aliases[alias], raw.pop(alias))
