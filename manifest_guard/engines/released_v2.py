"""How released v2 loads a manifest differently from 2.0.0a4. Read in dbt's source; no released build was run.

References are to the repository dbt-labs/dbt, under `crates/dbt-schemas/src/schemas/` unless they start with `dbt-`.
They hold at commit 43aa6e8a62 (just after beta.2), or at the later commit given.
"""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import RELEASED_V2
from manifest_guard.engines.learning.schema_file import schema_text
from manifest_guard.engines.loading.schemas import Schema, any_of, entry_schemas, expand_references


class Retyping(NamedTuple):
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
_YAML_SWITCH = _words(
    " ".join(f"{word} {word.title()} {word.upper()}" for word in ("true", "false", "yes", "no", "on", "off")),
    "boolean string",
)
# dbt-adapter-core/src/lib.rs AdapterType, at 029c418602. Only `metadata` takes them in any case, or `postgresql`.
_ADAPTERS = """
athena bigquery clickhouse databricks datafusion dremio duckdb exasol fabric lakecompute oracle postgres redshift
salesforce snowflake spark starburst trino
"""
_NODES, _COMMON, _ARGS = "manifest/manifest_nodes.rs", "project/configs/common.rs", "dbt-common/src/io_args.rs"
_LATER_NODES, _LATER_COMMON = f"{_NODES}, at 166dbfb3a0", f"{_COMMON} WarehouseSpecificNodeConfig, at 023bc89bd8"

# fmt: off
NOW_TAKEN = (
    Retyping("typed", "config.static_analysis", _words(_MODES), f"{_ARGS} StaticAnalysisKind"),
    Retyping("typed", "static_analysis", _words(_MODES, "string"), f"{_ARGS} StaticAnalysisKind"),
    Retyping("typed", "config.compute", _words("inline local remote service sidecar"), f"{_ARGS} ComputeArg"),
    Retyping("unit_test", "versions.include versions.exclude",
           _of("number string array null", items=_of("number string")), "common.rs IncludeExclude"),
    Retyping("model", "config.python_version", _of("number string null"), f"{_NODES} ManifestModelConfig"),
    Retyping("model", "config.incremental_predicates", _TEXTS, f"{_NODES} ManifestModelConfig, at 491b269e84"),
    Retyping("source", "config.event_time", _of("string array object null"), "serde.rs event_time_or_map_to_string"),
    Retyping("typed", "columns.*.policy_tags", _of("array null", items=_TAG), "dbt_column.rs DbtColumn"),
    Retyping("typed", "columns.*.config.policy_tags",
           _of("string array object null", items=_TAG), "dbt_column.rs ColumnConfig"),
    Retyping("typed", "config.partitions",
           _of("string array object null", items=_of("string object null")), "serde.rs PartitionsConfig"),
    Retyping("typed", "config.indexes",
           _of("array object null", items=_INDEX_ITEM, additionalProperties=_INDEX_ITEM), "serde.rs IndexItem"),
    Retyping("typed", "config.dist", _TEXTS, _LATER_COMMON),
    Retyping("typed", "config.contract.enforced config.contract.alias_types contract.enforced contract.alias_types",
           _YAML_SWITCH, "common.rs DbtContract and serde.rs yaml_11_bool_default, at 029c418602"),
)
NOW_TYPED = (
    Retyping(_ADAPTED, _config(_ADAPTER_TEXT), _TEXT, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_ADAPTED, _config("order_by zorder"), _TEXTS, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_ADAPTED, _config("settings query_settings connection_overrides"),
           _MAP, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_ADAPTED, "config.fields", _of("array null"), f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_ADAPTED, "config.refreshable", _of("boolean object null"), "serde.rs RefreshableConfig, at 166dbfb3a0"),
    Retyping(_ADAPTED, _config("query_tags definer sql_security"), _TEXT, _LATER_COMMON),
    Retyping(_ADAPTED, "config.projections", _of("array null"), _LATER_COMMON),
    Retyping(_ADAPTED, _config("partition_by_config distribute_by_config primary_key_config"), _TEXTS, _LATER_COMMON),
    Retyping("model", _config("loaded_at_field loaded_at_query"), _TEXT, _LATER_NODES),
    Retyping("model seed", "config.adapter", _words(_ADAPTERS), _LATER_NODES),
    Retyping("model snapshot", "config.state.compare_unrendered_code",
           _SWITCH, "properties/model_properties.rs ModelState"),
    Retyping("test", "config.state",
           _of("object null", properties=_TEST_STATE), "properties/model_properties.rs DataTestState"),
    Retyping("macro", "config", _of("object null", properties={"docs": _DOCS, "meta": _MAP}), "macros.rs MacroConfig"),
    Retyping("macro", "supported_languages", _of("array null", items=_of("string")), f"{_NODES} ManifestMacro"),
    Retyping("function", "overloads", _of("array null", items=_OVERLOAD), "nodes.rs AbsorbedOverload"),
    Retyping("function", _config("pre-hook post-hook pre_hook post_hook"),
           _of("string array object null", items=_of("string object null", properties=_HOOK), properties=_HOOK),
           "project/configs/function_config.rs FunctionConfig"),
)
# fmt: on


def released_schema_text(early: Schema) -> str:
    """The schema of engine `2.0`, from that of 2.0.0a4."""
    root = expand_references(early, early)
    kinds = dict(entry_schemas(root)["nodes"])
    # A `check` node has the fields that all nodes share: manifest/manifest.rs DbtNode, at 0631259b9e.
    check: Schema = deepcopy(kinds["operation"]) | {"title": "check"}
    check["properties"]["resource_type"] = {"enum": ["check"]}
    root["properties"]["nodes"]["additionalProperties"]["anyOf"].append(check)
    # A snapshot's `state` is a model's: properties/model_properties.rs ModelState.
    model_config, snapshot_config = (kinds[kind]["properties"]["config"] for kind in ("model", "snapshot"))
    snapshot_config["properties"]["state"] = deepcopy(model_config["properties"]["state"])
    adapter = root["properties"]["metadata"]["properties"]["adapter_type"]
    adapter["pattern"] = any_of([*_ADAPTERS.split(), "postgresql"], any_case=True)
    for change in (*NOW_TAKEN, *NOW_TYPED):
        for properties, key in _places(root, change):
            properties[key] = change.schema
    return schema_text(root, name=RELEASED_V2, dbt_version="2.0.0", line=RELEASED_V2)


def _places(root: Schema, change: Retyping) -> Iterator[tuple[Schema, str]]:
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
