"""How dbt 2.0.0a4 compares a node with the state (`prev_state/mod.rs` and `nodes.rs` in the crate `dbt-schemas`).

Each check has a name, so that `v2_released.py` can replace some and keep the rest.
"""

import hashlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.comparison.checks import (
    BODY,
    CONFIGS,
    CONTRACT,
    DESCRIPTIONS,
    MACROS,
    MODIFIED,
    NEW,
    RELATION,
    Check,
    ComparisonContext,
    FieldPath,
    ResourceChecks,
    StateComparison,
    always_differs,
    compare_fields,
)
from manifest_guard.engines.comparison.v2_configs import WAREHOUSE_KEYS, ConfigRule, build_raw_gate, key_set
from manifest_guard.engines.comparison.values import (
    PLACEHOLDER,
    drop_nulls,
    normalise_config_value,
    prune_empty,
    squeeze_spaces,
)
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, at, items, mapping, text

NamedChecks = dict[str, dict[str, Check]]
"""The checks of each kind of resource, by kind and then by a name of ours."""

# The raw keys whose difference does not open the gate to a model's configs.
UNGATED_KEYS = (*LOCATION_KEYS, "tags", "group")
# The selectors that match when the state lacks the entry: for most kinds, and for those that v2 never calls new.
_EVERY_SELECTOR = frozenset((NEW, MODIFIED, BODY, CONFIGS, RELATION, DESCRIPTIONS, MACROS, CONTRACT))
_NEVER_NEW = _EVERY_SELECTOR - {NEW, MACROS}
# In a description, v2 takes a curly quote for a straight one.
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")

# The rendered configs that are compared, for the kinds that have many.
_RELATION_KEYS = WAREHOUSE_KEYS | key_set("enabled materialized grants pre-hook post-hook persist_docs")
_MODEL_KEYS = _RELATION_KEYS | key_set("""
    meta incremental_strategy batch_size lookback begin column_types full_refresh unique_key on_schema_change
    on_configuration_change on_error packages imports python_version docs concurrent_batches merge_update_columns
    merge_exclude_columns access table_format freshness state latest_version_pointer sql_header location predicates
""")
_SEED_KEYS = _RELATION_KEYS | key_set("column_types docs quote_columns event_time full_refresh meta")
_SNAPSHOT_KEYS = _RELATION_KEYS | key_set("""
    alias strategy unique_key check_cols updated_at dbt_valid_to_current snapshot_meta_column_names hard_deletes
    target_database target_schema event_time quoting static_analysis group quote_columns invalidate_hard_deletes
""")
_FUNCTION_KEYS = WAREHOUSE_KEYS | key_set("""
    enabled alias schema tags meta group docs grants quoting on_configuration_change static_analysis type
    volatility access packages snowflake
""")
_SOURCE_KEYS = WAREHOUSE_KEYS | key_set("""
    enabled event_time freshness quoting loaded_at_field loaded_at_query static_analysis
""")
_EXCUSED_KEYS = WAREHOUSE_KEYS | {"grants"}


def build_comparison(engine: Engine, context: ComparisonContext) -> StateComparison:
    """Return the rules by which 2.0.0a4 compares."""
    return assemble_comparison(build_early_checks(context.adapter))


def assemble_comparison(named_checks: NamedChecks) -> StateComparison:
    """Return the comparison that makes these checks, with the rules that every build of v2 shares."""
    kinds = {kind: ResourceChecks(tuple(checks.values()), _EVERY_SELECTOR) for kind, checks in named_checks.items()}
    for kind in ("exposure", "semantic_model", "metric"):
        kinds[kind] = kinds[kind]._replace(if_missing=_NEVER_NEW)
    kinds["saved_query"] = kinds["saved_query"]._replace(if_missing=_NEVER_NEW - {RELATION})
    if not named_checks["metric"]:  # 2.0.0a4 does not look a metric up in the state.
        kinds["metric"] = kinds["metric"].as_always_missing()
    for kind in ("snapshot", "semantic_model"):
        kinds[kind] = kinds[kind]._replace(trusts_text=False)
    kinds.setdefault("generic_test", kinds["test"])
    return StateComparison(kinds, follows_macros=False, pairs_renamed_tests=True, aborts_on=("unenforcing",))


def build_early_checks(adapter: str) -> NamedChecks:
    """Return the checks that 2.0.0a4 makes. The caller may alter the result."""
    body = Check(BODY, compare_code)
    body_outside_modified = Check(BODY, _compare_checksums, in_modified=False)
    fqn = Check(MODIFIED, compare_fields("fqn"))
    loose_fqn = Check(MODIFIED, compare_fqn_loosely)
    relation = Check(RELATION, compare_raw_location)
    descriptions = Check(DESCRIPTIONS, _compare_persisted_docs)
    named_checks = {
        "model": {
            "relation": relation,
            "descriptions": descriptions,
            "body": Check(BODY, _compare_model_body),
            "contract": Check(CONTRACT, compare_fields("config.contract.enforced", by=bool)),
        },
        "seed": {
            "relation": relation,
            "descriptions": descriptions,
            "body": Check(BODY, _compare_checksums),
            "fqn": loose_fqn,
            "alias": Check(MODIFIED, compare_fields("config.alias")),
        },
        "snapshot": {
            "relation": relation,
            "descriptions": descriptions,
            "body": Check(BODY, _compare_snapshot_body),
            "fqn": loose_fqn,
            "alias": Check(MODIFIED, _compare_snapshot_alias),
        },
        "test": {"relation": relation, "body": body_outside_modified, "fqn": fqn},
        "unit_test": {"body": body_outside_modified, "fqn": fqn},
        "function": {"relation": relation, "body": body},
        "analysis": {"relation": relation, "body": body},
        "source": {
            "relation": Check(RELATION, _compare_source_location),
            "fields": Check(MODIFIED, compare_fields("fqn", "loader")),
            "table": Check(MODIFIED, compare_fields("relation_name", by=lambda name: text(name).rpartition(".")[2])),
        },
        "exposure": {
            "fields": Check(MODIFIED, compare_fields("fqn", "owner", "maturity", "url", "label", by=drop_nulls)),
        },
        "saved_query": {
            "fields": Check(MODIFIED, compare_fields("fqn", "query_params.group_by", by=prune_empty)),
            "exact": Check(MODIFIED, compare_fields("description", "label", "query_params.where")),
            "tags": Check(MODIFIED, compare_fields("config.tags", by=partial(normalise_config_value, "tags"))),
            "exports": Check(MODIFIED, compare_fields("exports", by=_normalise_exports)),
        },
        "semantic_model": {"fields": Check(MODIFIED, always_differs)},
        "metric": {},
    }
    for kind, rule in build_early_config_rules(adapter).items():
        named_checks[kind]["configs"] = Check(CONFIGS, rule.find)
    return named_checks


def build_early_config_rules(adapter: str) -> dict[str, ConfigRule]:
    """Return the rule by which 2.0.0a4 compares the config of each kind. The adapter decides the default quoting."""
    is_quoted = adapter_named(adapter).quotes_by_default
    quoting = {"database": is_quoted, "schema": is_quoted, "identifier": is_quoted, "snowflake_ignore_case": False}
    defaults = {"static_analysis": "baseline", "quoting": quoting}
    return {
        "model": ConfigRule(
            _MODEL_KEYS,
            excused=_EXCUSED_KEYS,
            gate=build_raw_gate(skip=UNGATED_KEYS),
            defaults={"materialized": "view", "on_configuration_change": "apply"},
        ),
        "seed": ConfigRule(
            _SEED_KEYS,
            excused=_EXCUSED_KEYS | key_set("column_types quote_columns meta"),
            defaults={"materialized": "seed"},
        ),
        "snapshot": ConfigRule(
            _SNAPSHOT_KEYS,
            excused=_EXCUSED_KEYS | key_set("alias dbt_valid_to_current target_database target_schema"),
            defaults=defaults,
        ),
        "test": ConfigRule(
            key_set("enabled alias tags meta group quoting"), excused=key_set("tags meta"), defaults=defaults
        ),
        "unit_test": ConfigRule(
            WAREHOUSE_KEYS | key_set("enabled static_analysis"), excused=_EXCUSED_KEYS, defaults=defaults
        ),
        "function": ConfigRule(_FUNCTION_KEYS, excused=_EXCUSED_KEYS),
        "analysis": ConfigRule(key_set("enabled static_analysis"), defaults=defaults),
        "source": ConfigRule(
            _SOURCE_KEYS, excused=_EXCUSED_KEYS, gate=build_raw_gate(skip=(*LOCATION_KEYS, "tags")), defaults=defaults
        ),
        "exposure": ConfigRule(key_set("enabled")),
        "saved_query": ConfigRule(key_set("cache enabled export_as schema group")),
    }


# A node's body.


def compare_code(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield `raw_code` if it differs in more than white space. If a preview wrote no code, compare the checksums."""
    if PLACEHOLDER in (old["raw_code"], new["raw_code"]):
        yield from _compare_checksums(old, new)
    elif old["raw_code"] != new["raw_code"] and squeeze_spaces(old["raw_code"]) != squeeze_spaces(new["raw_code"]):
        yield ("raw_code",)


def _compare_model_body(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Compare a Python model by its checksum, and any other by its code."""
    if new.get("language") == "python":
        yield from _compare_checksums(old, new)
    else:
        yield from compare_code(old, new)


def _compare_snapshot_body(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield `raw_code` if the local checksum is not that of the state's code.

    v2 makes the state's checksum again from its code, but the local one covers the snapshot's whole file.
    """
    v1_wrote_local = "nodes_with_ref_location" not in new["depends_on"]
    if v1_wrote_local:  # Its checksum is not the one that v2 would have.
        yield from compare_code(old, new)
        return
    state_checksum = hashlib.sha256(squeeze_spaces(old["raw_code"]).encode()).hexdigest()
    has_two_in_one_file = "endsnapshot" in old["raw_code"]
    if state_checksum != at(new, ("checksum", "checksum")) or has_two_in_one_file:
        yield ("raw_code",)


def _normalise_checksum(checksum: object) -> str:
    """Return the digest in a `checksum` field, which is either the digest or a mapping that holds it."""
    if isinstance(checksum, dict):
        return text(checksum.get("checksum"))
    return text(checksum)


_compare_checksums = compare_fields("checksum", by=_normalise_checksum)


# Where a node is, in the warehouse and in the project.

compare_raw_location = compare_fields(*(f"unrendered_config.{key}" for key in LOCATION_KEYS), by=text)
"""The finder for a node's database, schema and alias as they were typed."""


def _compare_source_location(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Compare a source's location as it was typed if both entries record that, and otherwise as it was rendered."""
    raw_fields = ("unrendered_database", "unrendered_schema")
    if all(old.get(field) is not None and new.get(field) is not None for field in raw_fields):
        yield from compare_fields(*raw_fields, "unrendered_config.alias")(old, new)
    elif any(key in old["unrendered_config"] and key in new["unrendered_config"] for key in LOCATION_KEYS):
        yield from compare_raw_location(old, new)
    else:
        yield from compare_fields("database", "schema", "identifier")(old, new)


def _compare_snapshot_alias(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield a snapshot's rendered alias if it differs, but only if its raw location differs too."""
    if any(compare_raw_location(old, new)):
        yield from compare_fields("config.alias")(old, new)


def compare_fqn_loosely(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield `fqn` if it differs, unless one fqn is the start of the other."""
    if any(before != after for before, after in zip(items(old.get("fqn")), items(new.get("fqn")), strict=False)):
        yield ("fqn",)


# Descriptions.


def _compare_persisted_docs(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield the switches of `persist_docs` that differ, and then the persisted descriptions that do."""
    yield from _compare_persist_switches(old, new)
    yield from compare_persisted_descriptions(old, new)


def compare_persisted_descriptions(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """Yield the descriptions that differ, among those that the local `persist_docs` writes to the warehouse."""
    persisted = mapping(new["config"].get("persist_docs"))
    if persisted.get("relation"):
        yield from _compare_description(old, new)
    if not persisted.get("columns"):
        return
    before, after = _read_column_descriptions(old), _read_column_descriptions(new)
    if _are_same_descriptions(before, after):
        return
    for name in before | after:
        if name not in before or name not in after:
            yield "columns", name
        elif before[name] != after[name]:
            yield "columns", name, "description"


def _read_column_descriptions(entry: RawEntry) -> dict[str, str]:
    """Return each column's description by name, with single spaces and straight quotes."""
    return {
        name: squeeze_spaces(at(column, ["description"])).translate(_STRAIGHT_QUOTES)
        for name, column in entry["columns"].items()
    }


def _are_same_descriptions(old: dict[str, str], new: dict[str, str]) -> bool:
    """Return True if v2 finds the descriptions of two sets of columns equal. The columns' names play no part.

    Each description of the longer list must be empty or be in the shorter. Unless the shorter has only empty ones, it
    must also get as many matches as it has items. If the lists are equally long, the local one counts as the shorter.
    """
    shorter, longer = sorted((list(new.values()), list(old.values())), key=len)
    known = set(shorter)
    if not set(longer) <= known | {""}:
        return False
    matches = sum(description in known for description in longer)
    return matches >= len(shorter) or not any(shorter)


def _normalise_description(description: object) -> str:
    """Return a node's own description with straight quotes and no white space at all."""
    return "".join(text(description).translate(_STRAIGHT_QUOTES).split())


_compare_description = compare_fields("description", by=_normalise_description)
_compare_persist_switches = compare_fields("config.persist_docs.relation", "config.persist_docs.columns", by=bool)


def _normalise_exports(value: object) -> list[Any]:
    """Return the name and the raw config of each export of a saved query."""
    return [[at(export, ["name"]), prune_empty(at(export, ["unrendered_config"]))] for export in items(value)]
