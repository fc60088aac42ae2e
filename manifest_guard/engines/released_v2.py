"""Derive the schema of released v2 from that of 2.0.0a4, by a table of the fields that it loads differently.

The differences were read in dbt's source; no released build was run. After a change here, run
`python -m scripts.remake_schemas 2.0`, which writes `schemas/2.0.json`.

References are to the repository dbt-labs/dbt, under `crates/dbt-schemas/src/schemas/` unless they start with `dbt-`.
They hold at commit 43aa6e8a62 (just after beta.2), or at the later commit given.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import RELEASED_V2
from manifest_guard.engines.learning.schema_file import format_schema_file
from manifest_guard.engines.schemas import Schema, build_pattern_taking, expand_references, find_entry_schemas


class Retyping(NamedTuple):
    """A change in the values that some fields take."""

    kinds: str
    """The resource types that it touches, with spaces between. `typed` is all in which 2.0.0a4 types the key."""
    keys: str
    """The fields, with spaces between. Each is a dotted route from the entry, in which `*` is any key of a mapping."""
    schema: Schema
    """What released v2 takes there."""
    reference: str
    """The file and the type in dbt's source that say so."""


def _typed(types: str, **keywords: Any) -> Schema:
    """Return a schema that takes these JSON types, which have spaces between them."""
    return {"type": types.split(), **keywords}


def _one_of(words: str, types: str = "string null") -> Schema:
    """Return a schema that takes these JSON types, but among strings only the given words."""
    return _typed(types, pattern=build_pattern_taking(words.split()))


def _in_config(keys: str) -> str:
    """Return the keys with `config.` before each."""
    return " ".join(f"config.{key}" for key in keys.split())


_TEXT = _typed("string null")
_SWITCH = _typed("boolean null")
_MAP = _typed("object null")
_TEXTS = _typed("string array null", items=_typed("string"))
_POLICY_TAG = _typed("string object")
_ANALYSIS_MODES = "baseline off on strict unsafe False false FALSE True true TRUE"
_HOOK = {"sql": _TEXT, "transaction": _SWITCH, "index": _TEXT}
_INDEX = _typed(
    "object",
    required=["columns"],
    properties={"columns": _typed("array null", items=_typed("string")), "type": _TEXT, "unique": _SWITCH},
)
_NAMED_INDEX: Schema = {
    "required": ["definition", "name"],
    "properties": {"definition": _typed("string"), "name": _typed("string")},
}
_INDEX_ITEM = _typed("object", anyOf=[_INDEX, _NAMED_INDEX])
_DOCS = _typed("object null", properties={"node_color": _TEXT, "show": _typed("boolean")})
_TEST_STATE = {
    "compare_unrendered_code": _SWITCH,
    "evaluate_volatile_sql": _SWITCH,
    "require_fresh_data_from": _one_of("all any"),
}
_OVERLOAD = _typed("object", required=["defined_in"], properties={"defined_in": _typed("string")})
# The kinds of entry whose config has the keys of every warehouse.
_WAREHOUSE_KINDS = "model seed snapshot test source unit_test function"
_WAREHOUSE_TEXT_KEYS = "engine ttl source_type url format layout table update_field mv_on_schema_change"
_YAML_SWITCH = _one_of("true True TRUE false False FALSE yes Yes YES no No NO on On ON off Off OFF", "boolean string")
# dbt-adapter-core/src/lib.rs AdapterType, at 029c418602. Only `metadata` takes them in any case, or `postgresql`.
_ADAPTERS = """
athena bigquery clickhouse databricks datafusion dremio duckdb exasol fabric lakecompute oracle postgres redshift
salesforce snowflake spark starburst trino
"""
# The references that several rows share.
_NODES = "manifest/manifest_nodes.rs"
_COMMON = "project/configs/common.rs"
_ARGS = "dbt-common/src/io_args.rs"
_LATER_NODES = f"{_NODES}, at 166dbfb3a0"
_LATER_COMMON = f"{_COMMON} WarehouseSpecificNodeConfig, at 023bc89bd8"

# fmt: off
# The fields in which released v2 takes values that 2.0.0a4 refuses.
WIDENED_FIELDS = (
    Retyping("typed", "config.static_analysis", _one_of(_ANALYSIS_MODES), f"{_ARGS} StaticAnalysisKind"),
    Retyping("typed", "static_analysis", _one_of(_ANALYSIS_MODES, "string"), f"{_ARGS} StaticAnalysisKind"),
    Retyping("typed", "config.compute", _one_of("inline local remote service sidecar"), f"{_ARGS} ComputeArg"),
    Retyping("unit_test", "versions.include versions.exclude",
             _typed("number string array null", items=_typed("number string")), "common.rs IncludeExclude"),
    Retyping("model", "config.python_version", _typed("number string null"), f"{_NODES} ManifestModelConfig"),
    Retyping("model", "config.incremental_predicates", _TEXTS, f"{_NODES} ManifestModelConfig, at 491b269e84"),
    Retyping("source", "config.event_time", _typed("string array object null"), "serde.rs event_time_or_map_to_string"),
    Retyping("typed", "columns.*.policy_tags", _typed("array null", items=_POLICY_TAG), "dbt_column.rs DbtColumn"),
    Retyping("typed", "columns.*.config.policy_tags",
             _typed("string array object null", items=_POLICY_TAG), "dbt_column.rs ColumnConfig"),
    Retyping("typed", "config.partitions",
             _typed("string array object null", items=_typed("string object null")), "serde.rs PartitionsConfig"),
    Retyping("typed", "config.indexes",
             _typed("array object null", items=_INDEX_ITEM, additionalProperties=_INDEX_ITEM), "serde.rs IndexItem"),
    Retyping("typed", "config.dist", _TEXTS, _LATER_COMMON),
    Retyping("typed", "config.contract.enforced config.contract.alias_types contract.enforced contract.alias_types",
             _YAML_SWITCH, "common.rs DbtContract and serde.rs yaml_11_bool_default, at 029c418602"),
)
# The fields whose type released v2 checks, where 2.0.0a4 takes anything.
NEWLY_TYPED_FIELDS = (
    Retyping(_WAREHOUSE_KINDS, _in_config(_WAREHOUSE_TEXT_KEYS), _TEXT, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_WAREHOUSE_KINDS, _in_config("order_by zorder"), _TEXTS, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_WAREHOUSE_KINDS, _in_config("settings query_settings connection_overrides"),
             _MAP, f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_WAREHOUSE_KINDS, "config.fields", _typed("array null"), f"{_COMMON} WarehouseSpecificNodeConfig"),
    Retyping(_WAREHOUSE_KINDS, "config.refreshable", _typed("boolean object null"),
             "serde.rs RefreshableConfig, at 166dbfb3a0"),
    Retyping(_WAREHOUSE_KINDS, _in_config("query_tags definer sql_security"), _TEXT, _LATER_COMMON),
    Retyping(_WAREHOUSE_KINDS, "config.projections", _typed("array null"), _LATER_COMMON),
    Retyping(_WAREHOUSE_KINDS, _in_config("partition_by_config distribute_by_config primary_key_config"), _TEXTS,
             _LATER_COMMON),
    Retyping("model", _in_config("loaded_at_field loaded_at_query"), _TEXT, _LATER_NODES),
    Retyping("model seed", "config.adapter", _one_of(_ADAPTERS), _LATER_NODES),
    Retyping("model snapshot", "config.state.compare_unrendered_code",
             _SWITCH, "properties/model_properties.rs ModelState"),
    Retyping("test", "config.state",
             _typed("object null", properties=_TEST_STATE), "properties/model_properties.rs DataTestState"),
    Retyping("macro", "config", _typed("object null", properties={"docs": _DOCS, "meta": _MAP}),
             "macros.rs MacroConfig"),
    Retyping("macro", "supported_languages", _typed("array null", items=_typed("string")), f"{_NODES} ManifestMacro"),
    Retyping("function", "overloads", _typed("array null", items=_OVERLOAD), "nodes.rs AbsorbedOverload"),
    Retyping("function", _in_config("pre-hook post-hook pre_hook post_hook"),
             _typed("string array object null", items=_typed("string object null", properties=_HOOK), properties=_HOOK),
             "project/configs/function_config.rs FunctionConfig"),
)
# fmt: on


def build_released_schema(early: Schema) -> str:
    """Return the text of the schema file of engine `2.0`, given the schema of 2.0.0a4."""
    root = expand_references(early, early)
    node_kinds = find_entry_schemas(root)["nodes"]

    # A `check` node has the fields that all nodes share: manifest/manifest.rs DbtNode, at 0631259b9e.
    check: Schema = deepcopy(node_kinds["operation"]) | {"title": "check"}
    check["properties"]["resource_type"] = {"enum": ["check"]}
    root["properties"]["nodes"]["additionalProperties"]["anyOf"].append(check)

    # A snapshot's `state` is a model's: properties/model_properties.rs ModelState.
    model_state = node_kinds["model"]["properties"]["config"]["properties"]["state"]
    node_kinds["snapshot"]["properties"]["config"]["properties"]["state"] = deepcopy(model_state)

    adapter_type = root["properties"]["metadata"]["properties"]["adapter_type"]
    adapter_type["pattern"] = build_pattern_taking([*_ADAPTERS.split(), "postgresql"], any_case=True)

    for retyping in (*WIDENED_FIELDS, *NEWLY_TYPED_FIELDS):
        for route in retyping.keys.split():
            _retype_field(root, route, retyping)
    return format_schema_file(root, name=RELEASED_V2, dbt_version="2.0.0", line=RELEASED_V2)


def _retype_field(root: Schema, route: str, retyping: Retyping) -> None:
    """Give the field at a dotted route its new schema, in each kind of entry that the retyping touches."""
    *steps, key = route.split(".")
    for kinds in find_entry_schemas(root).values():
        for kind, entry_schema in kinds.items():
            holder = _follow_steps(entry_schema, steps)
            is_typed = key in holder.get("properties", ())
            if kind in retyping.kinds.split() or (retyping.kinds == "typed" and is_typed):
                holder["properties"][key] = retyping.schema


def _follow_steps(schema: Schema, steps: Sequence[str]) -> Schema:
    """Return the schema that the keys lead to, or an empty one if there is none."""
    for step in steps:
        if step == "*":
            schema = schema.get("additionalProperties", {})
        else:
            schema = schema.get("properties", {}).get(step, {})
    return schema
