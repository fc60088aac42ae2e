"""How released v2 loads a manifest differently from 2.0.0a4. Read in dbt's source; no released build was run.

References are to the repository dbt-labs/dbt, under `crates/dbt-schemas/src/schemas/` unless they start with `dbt-`.
They hold at commit 43aa6e8a62 (just after beta.2), or at the later commit given.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import RELEASED_V2
from manifest_guard.engines.learning.schema_file import schema_text
from manifest_guard.engines.loading.patterns import any_of, taken_by
from manifest_guard.engines.loading.schemas import Schema, entry_schemas, expanded


class Change(NamedTuple):
    kinds: str
    """The resource types that it touches. `typed` is those in which 2.0.0a4 types the key already."""
    keys: str
    """Each a dotted route from the entry; `*` is any key of a mapping."""
    schema: Schema
    reference: str


def _of(types: str, **keywords: Any) -> Schema:
    return {"type": types.split(), **keywords}


def _config(keys: str) -> str:
    return " ".join(f"config.{key}" for key in keys.split())


def _words(words: str, types: str = "string null") -> Schema:
    return _of(types, pattern=any_of(words.split()))


_TEXT, _SWITCH, _MAP = _of("string null"), _of("boolean null"), _of("object null")
_TEXTS = _of("string array null", items=_of("string"))
_TAG = _of("string object")
_MODES = "baseline off on strict unsafe False false FALSE True true TRUE"
_HOOK = {"sql": _TEXT, "transaction": _SWITCH, "index": _TEXT}
_INDEX = _of("object", required=["columns"], properties={"columns": _of("array null", items=_of("string"))})
_INDEX["properties"] |= {"type": _TEXT, "unique": _SWITCH}
_NAMED_INDEX: Schema = {
    "required": ["definition", "name"],
    "properties": {"definition": _of("string"), "name": _of("string")},
}
_INDEX_ITEM = _of("object", anyOf=[_INDEX, _NAMED_INDEX])
_DOCS = _of("object null", properties={"node_color": _TEXT, "show": _of("boolean")})
_TEST_STATE = {"compare_unrendered_code": _SWITCH, "evaluate_volatile_sql": _SWITCH}
_TEST_STATE |= {"require_fresh_data_from": _words("all any")}
_OVERLOAD = _of("object", required=["defined_in"], properties={"defined_in": _of("string")})
_ADAPTED = "model seed snapshot test source unit_test function"
_ADAPTER_TEXT = "engine ttl source_type url format layout table update_field mv_on_schema_change"
_NODES, _COMMON, _ARGS = "manifest/manifest_nodes.rs", "project/configs/common.rs", "dbt-common/src/io_args.rs"

# fmt: off
NOW_TAKEN = (
    Change("typed", "config.static_analysis", _words(_MODES), f"{_ARGS} StaticAnalysisKind"),
    Change("typed", "static_analysis", _words(_MODES, "string"), f"{_ARGS} StaticAnalysisKind"),
    Change("typed", "config.compute", _words("inline local remote service sidecar"), f"{_ARGS} ComputeArg"),
    Change("unit_test", "versions.include versions.exclude",
           _of("number string array null", items=_of("number string")), "common.rs IncludeExclude"),
    Change("model", "config.python_version", _of("number string null"), f"{_NODES} ManifestModelConfig"),
    Change("model", "config.incremental_predicates", _TEXTS, f"{_NODES} ManifestModelConfig, at 491b269e84"),
    Change("source", "config.event_time", _of("string array object null"), "serde.rs event_time_or_map_to_string"),
    Change("typed", "columns.*.policy_tags", _of("array null", items=_TAG), "dbt_column.rs DbtColumn"),
    Change("typed", "columns.*.config.policy_tags",
           _of("string array object null", items=_TAG), "dbt_column.rs ColumnConfig"),
    Change("typed", "config.partitions",
           _of("string array object null", items=_of("string object null")), "serde.rs PartitionsConfig"),
    Change("typed", "config.indexes",
           _of("array object null", items=_INDEX_ITEM, additionalProperties=_INDEX_ITEM), "serde.rs IndexItem"),
)
NOW_TYPED = (
    Change(_ADAPTED, _config(_ADAPTER_TEXT), _TEXT, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Change(_ADAPTED, _config("order_by zorder"), _TEXTS, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Change(_ADAPTED, _config("settings query_settings connection_overrides refreshable"),
           _MAP, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Change(_ADAPTED, "config.fields", _of("array null"), f"{_COMMON} WarehouseSpecificNodeConfig"),
    Change("model seed", "config.alt_compute", _words("alt default"), f"{_NODES} ManifestModelConfig"),
    Change("model snapshot", "config.state.compare_unrendered_code",
           _SWITCH, "properties/model_properties.rs ModelState"),
    Change("test", "config.state",
           _of("object null", properties=_TEST_STATE), "properties/model_properties.rs DataTestState"),
    Change("macro", "config", _of("object null", properties={"docs": _DOCS, "meta": _MAP}), "macros.rs MacroConfig"),
    Change("macro", "supported_languages", _of("array null", items=_of("string")), f"{_NODES} ManifestMacro"),
    Change("function", "overloads", _of("array null", items=_OVERLOAD), "nodes.rs AbsorbedOverload"),
    Change("function", _config("pre-hook post-hook pre_hook post_hook"),
           _of("string array object null", items=_of("string object null", properties=_HOOK), properties=_HOOK),
           "project/configs/function_config.rs FunctionConfig"),
)
# fmt: on
# dbt-adapter-core/src/lib.rs AdapterType; `lakecompute` at 988e88593e, in config_aliases.rs
_NEW_ADAPTERS, _GONE_ADAPTERS = {"alt", "lakecompute"}, {"fdcs"}


def released_schema_text(early: Schema) -> str:
    """The schema of engine `2.0`, from that of 2.0.0a4."""
    root = expanded(early, early)
    kinds = dict(entry_schemas(root)["nodes"])
    # A `check` node has the fields that all nodes share: manifest/manifest.rs DbtNode, at 0631259b9e.
    check: Schema = deepcopy(kinds["operation"]) | {"title": "check"}
    check["properties"]["resource_type"] = {"enum": ["check"]}
    root["properties"]["nodes"]["additionalProperties"]["anyOf"].append(check)
    # A snapshot's `state` is a model's: properties/model_properties.rs ModelState.
    model_config, snapshot_config = (kinds[kind]["properties"]["config"] for kind in ("model", "snapshot"))
    snapshot_config["properties"]["state"] = deepcopy(model_config["properties"]["state"])
    adapter = root["properties"]["metadata"]["properties"]["adapter_type"]
    adapter["pattern"] = any_of({*taken_by(adapter["pattern"])[0], *_NEW_ADAPTERS} - _GONE_ADAPTERS, any_case=True)
    for change in (*NOW_TAKEN, *NOW_TYPED):
        for properties, key in _places(root, change):
            properties[key] = change.schema
    return schema_text(root, name=RELEASED_V2, dbt_version="2.0.0", line=RELEASED_V2)


def _places(root: Schema, change: Change) -> Iterator[tuple[Schema, str]]:
    entries = [(kind, schema) for kinds in entry_schemas(root).values() for kind, schema in kinds.items()]
    for route in change.keys.split():
        *steps, key = route.split(".")
        for kind, schema in entries:
            for step in steps:
                schema = (
                    schema.get("additionalProperties", {})
                    if step == "*"
                    else schema.get("properties", {}).get(step, {})
                )
            if kind in change.kinds.split() or (change.kinds == "typed" and key in schema.get("properties", ())):
                yield schema["properties"], key
