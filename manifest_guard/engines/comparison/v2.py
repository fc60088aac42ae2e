"""How dbt 2.0.0a4 compares a node with the state (`prev_state/mod.rs` and `nodes.rs` in the crate `dbt-schemas`)."""

import hashlib
from collections.abc import Iterator, Mapping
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
    always,
    fields,
)
from manifest_guard.engines.comparison.v2_configs import WAREHOUSE_KEYS, ConfigRule, keys, raw_gate
from manifest_guard.engines.comparison.values import (
    PLACEHOLDER,
    normalise_config_value,
    prune_empty,
    squeeze_spaces,
    without_nulls,
)
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RawEntry, at, items, mapping, text

_NEVER_NEW = frozenset((MODIFIED, BODY, CONFIGS, RELATION, DESCRIPTIONS, CONTRACT))
EVERY_SELECTOR = _NEVER_NEW | {NEW, MACROS}
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_BUILT = keys("enabled materialized grants pre-hook post-hook persist_docs") | WAREHOUSE_KEYS
UNGATED_KEYS = (*LOCATION_KEYS, "tags", "group")

Parts = Mapping[str, Mapping[str, Check]]


def comparison(engine: Engine, circumstances: ComparisonContext) -> StateComparison:
    return comparison_of(early_parts(circumstances.adapter))


def config_rules(adapter: str) -> dict[str, ConfigRule]:
    quoted = adapter_named(adapter).quotes_by_default
    quoting = {"database": quoted, "schema": quoted, "identifier": quoted, "snowflake_ignore_case": False}
    usual = {"static_analysis": "baseline", "quoting": quoting}
    model = keys("""
        meta incremental_strategy batch_size lookback begin column_types full_refresh unique_key on_schema_change
        on_configuration_change on_error packages imports python_version docs concurrent_batches merge_update_columns
        merge_exclude_columns access table_format freshness state latest_version_pointer sql_header location predicates
    """)
    snapshot = keys("""
        alias strategy unique_key check_cols updated_at dbt_valid_to_current snapshot_meta_column_names hard_deletes
        target_database target_schema event_time quoting static_analysis group quote_columns invalidate_hard_deletes
    """)
    function = keys("""
        enabled alias schema tags meta group docs grants quoting on_configuration_change static_analysis type
        volatility access packages snowflake
    """)
    excused = WAREHOUSE_KEYS | {"grants"}
    return {
        "model": ConfigRule(
            _BUILT | model,
            excused,
            raw_gate(skip=UNGATED_KEYS),
            {"materialized": "view", "on_configuration_change": "apply"},
        ),
        "seed": ConfigRule(
            _BUILT | keys("column_types docs quote_columns event_time full_refresh meta"),
            excused | keys("column_types quote_columns meta"),
            defaults={"materialized": "seed"},
        ),
        "snapshot": ConfigRule(
            _BUILT | snapshot,
            excused | keys("alias dbt_valid_to_current target_database target_schema"),
            defaults=usual,
        ),
        "test": ConfigRule(keys("enabled alias tags meta group quoting"), keys("tags meta"), defaults=usual),
        "unit_test": ConfigRule(keys("enabled static_analysis") | WAREHOUSE_KEYS, excused, defaults=usual),
        "function": ConfigRule(function | WAREHOUSE_KEYS, excused),
        "analysis": ConfigRule(keys("enabled static_analysis"), defaults=usual),
        "source": ConfigRule(
            keys("enabled event_time freshness quoting loaded_at_field loaded_at_query static_analysis")
            | WAREHOUSE_KEYS,
            excused,
            raw_gate(skip=(*LOCATION_KEYS, "tags")),
            usual,
        ),
        "exposure": ConfigRule(keys("enabled")),
        "saved_query": ConfigRule(keys("cache enabled export_as schema group")),
    }


def normalised_body(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    if PLACEHOLDER in (old["raw_code"], new["raw_code"]):
        yield from _checksum(old, new)
    elif old["raw_code"] != new["raw_code"] and squeeze_spaces(old["raw_code"]) != squeeze_spaces(new["raw_code"]):
        yield ("raw_code",)


def _model_body(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    yield from (_checksum if new.get("language") == "python" else normalised_body)(old, new)


def _snapshot_body(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """The state's checksum is made again from its code, but the local one covers the snapshot's whole file."""
    remade = hashlib.sha256(squeeze_spaces(old["raw_code"]).encode()).hexdigest()
    if "nodes_with_ref_location" not in new["depends_on"]:  # v1 wrote the local entry, with a checksum of its own
        yield from normalised_body(old, new)
    elif remade != at(new, ("checksum", "checksum")) or "endsnapshot" in old["raw_code"]:  # two in one file
        yield ("raw_code",)


_checksum = fields("checksum", by=lambda value: text(value.get("checksum") if isinstance(value, dict) else value))
raw_location = fields(*(f"unrendered_config.{key}" for key in LOCATION_KEYS), by=text)


def _source_location(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    raw = ("unrendered_database", "unrendered_schema")
    if all(entry.get(key) is not None for entry in (old, new) for key in raw):
        yield from fields(*raw, "unrendered_config.alias")(old, new)
    elif any(key in old["unrendered_config"] and key in new["unrendered_config"] for key in LOCATION_KEYS):
        yield from raw_location(old, new)
    else:
        yield from fields("database", "schema", "identifier")(old, new)


def persisted_text(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    persisted = mapping(new["config"].get("persist_docs"))
    if persisted.get("relation"):
        yield from _description(old, new)
    if persisted.get("columns") and not _same_descriptions(*map(_column_descriptions, (old, new))):
        before, after = _column_descriptions(old), _column_descriptions(new)
        for name in before | after:
            if before.get(name) != after.get(name):
                yield ("columns", name, "description") if name in before and name in after else ("columns", name)


_description = fields("description", by=lambda value: "".join(text(value).translate(_STRAIGHT_QUOTES).split()))


def _column_descriptions(entry: RawEntry) -> dict[str, str]:
    described = entry["columns"].items()
    return {name: squeeze_spaces(at(column, ["description"])).translate(_STRAIGHT_QUOTES) for name, column in described}


def _same_descriptions(old: dict[str, str], new: dict[str, str]) -> bool:
    """Names play no part: each text of the longer list must be in the shorter, and enough of them must be."""
    shorter, longer = sorted((list(new.values()), list(old.values())), key=len)
    known = set(shorter)
    found = sum(description in known for description in longer)
    return set(longer) <= known | {""} and (found >= len(shorter) or not any(shorter))


def _persisted_descriptions(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    yield from _persist_docs(old, new)
    yield from persisted_text(old, new)


_persist_docs = fields("config.persist_docs.relation", "config.persist_docs.columns", by=bool)


def loose_fqn(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    """One fqn may be the start of the other."""
    if any(before != after for before, after in zip(items(old.get("fqn")), items(new.get("fqn")), strict=False)):
        yield ("fqn",)


def _snapshot_alias(old: RawEntry, new: RawEntry) -> Iterator[FieldPath]:
    if any(raw_location(old, new)):
        yield from fields("config.alias")(old, new)


def early_parts(adapter: str) -> dict[str, dict[str, Check]]:
    """The checks of each kind, named so that a later build can replace some."""
    body, fqn = Check(BODY, normalised_body), Check(MODIFIED, fields("fqn"))
    relation = {"relation": Check(RELATION, raw_location)}
    built = relation | {"descriptions": Check(DESCRIPTIONS, _persisted_descriptions)}
    unseen_body = Check(BODY, _checksum, in_modified=False)
    parts = {
        "model": built
        | {"body": Check(BODY, _model_body), "contract": Check(CONTRACT, fields("config.contract.enforced", by=bool))},
        "seed": built
        | {
            "body": Check(BODY, _checksum),
            "fqn": Check(MODIFIED, loose_fqn),
            "alias": Check(MODIFIED, fields("config.alias")),
        },
        "snapshot": built
        | {
            "body": Check(BODY, _snapshot_body),
            "fqn": Check(MODIFIED, loose_fqn),
            "alias": Check(MODIFIED, _snapshot_alias),
        },
        "test": relation | {"body": unseen_body, "fqn": fqn},
        "unit_test": {"body": unseen_body, "fqn": fqn},
        "function": relation | {"body": body},
        "analysis": relation | {"body": body},
        "source": {
            "relation": Check(RELATION, _source_location),
            "fields": Check(MODIFIED, fields("fqn", "loader")),
            "table": Check(MODIFIED, fields("relation_name", by=lambda name: text(name).rpartition(".")[2])),
        },
        "exposure": {"fields": Check(MODIFIED, fields("fqn", "owner", "maturity", "url", "label", by=without_nulls))},
        "saved_query": {
            "fields": Check(MODIFIED, fields("fqn", "query_params.group_by", by=prune_empty)),
            "exact": Check(MODIFIED, fields("description", "label", "query_params.where")),
            "tags": Check(MODIFIED, fields("config.tags", by=lambda tags: normalise_config_value("tags", tags))),
            "exports": Check(MODIFIED, fields("exports", by=_exports)),
        },
        "semantic_model": {"fields": Check(MODIFIED, always)},
        "metric": {},
    }
    for name, rule in config_rules(adapter).items():
        parts[name]["configs"] = Check(CONFIGS, rule.find)
    return parts


def _exports(value: object) -> list[Any]:
    return [[at(export, ["name"]), prune_empty(at(export, ["unrendered_config"]))] for export in items(value)]


def comparison_of(parts: Parts) -> StateComparison:
    kinds = {name: ResourceChecks(tuple(checks.values()), EVERY_SELECTOR) for name, checks in parts.items()}
    for name in ("exposure", "semantic_model", "metric"):
        kinds[name] = kinds[name]._replace(if_missing=_NEVER_NEW)
    kinds["saved_query"] = kinds["saved_query"]._replace(if_missing=_NEVER_NEW - {RELATION})
    if not parts["metric"]:
        kinds["metric"] = kinds["metric"].never_found()
    for name in ("snapshot", "semantic_model"):
        kinds[name] = kinds[name]._replace(trusts_text=False)
    kinds.setdefault("generic_test", kinds["test"])
    return StateComparison(
        kinds,
        follows_macros=False,
        pairs_renamed_tests=True,
        aborts_on=("unenforcing",),
    )
