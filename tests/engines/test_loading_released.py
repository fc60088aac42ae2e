"""Released v2 was read, not run: each verdict here names the source in dbt-labs/dbt that gives it.

Paths are under `crates/dbt-schemas/src/schemas/` unless they start with `dbt-`. The verdicts of 2.0.0a4 were run.
"""

from typing import Any, NamedTuple

import pytest

from manifest_guard.engines.catalogue import EARLY_V2, RELEASED_V2
from manifest_guard.engines.released_v2 import NEWLY_TYPED_FIELDS, WIDENED_FIELDS, build_released_schema
from manifest_guard.engines.schemas import SHIPPED, read_schema
from tests.engines.test_loading import SOURCE, TEST, UNIT_TEST, list_findings, name_refusers
from tests.support.samples import ORDERS, SALES, STORES, edited, sample, write

FUNCTION, MACRO, SNAPSHOT = "function.shop.doubled", "macro.shop.cents", "snapshot.shop.store_history"
ONLY_RELEASED, ONLY_EARLY, BOTH, NEITHER = (EARLY_V2,), (RELEASED_V2,), (), (EARLY_V2, RELEASED_V2)
"""Named for who loads the value; each holds who refuses it."""

CASES = {
    "dbt-common/src/io_args.rs at 43aa6e8a62": [
        (SALES, "config.static_analysis", "TRUE", ONLY_RELEASED),
        ("analysis.shop.receipt_count", "static_analysis", "False", ONLY_RELEASED),
        (SALES, "config.compute", "local", ONLY_RELEASED),
    ],
    "common.rs IncludeExclude at 43aa6e8a62": [(UNIT_TEST, "versions.include", [1], ONLY_RELEASED)],
    "serde.rs at 43aa6e8a62": [
        (SOURCE, "config.event_time", {"column": "day"}, ONLY_RELEASED),
        (SALES, "config.partitions", "day", ONLY_RELEASED),
        (SALES, "config.indexes", [{"name": "i", "definition": "id TYPE minmax"}], ONLY_RELEASED),
    ],
    "dbt_column.rs at 43aa6e8a62": [
        (STORES, "columns.city.policy_tags", [{"name": "pii"}], ONLY_RELEASED),
        (STORES, "columns.city.config.policy_tags", "pii", ONLY_RELEASED),
    ],
    "properties/model_properties.rs at 43aa6e8a62": [
        (SALES, "config.state.compare_unrendered_code", "yes", ONLY_EARLY),
        (TEST, "config.state", {"require_fresh_data_from": "some"}, ONLY_EARLY),
        (SNAPSHOT, "config.state", "on", ONLY_EARLY),
    ],
    "manifest/manifest_nodes.rs ManifestMacro at 43aa6e8a62": [
        (MACRO, "config", {"meta": []}, ONLY_EARLY),
        (MACRO, "supported_languages", "sql", ONLY_EARLY),
    ],
    "nodes.rs AbsorbedOverload at 43aa6e8a62": [(FUNCTION, "overloads", [{}], ONLY_EARLY)],
    "project/configs/function_config.rs at 43aa6e8a62": [(FUNCTION, "config.pre-hook", 7, ONLY_EARLY)],
    "manifest/manifest_nodes.rs ManifestModelConfig at 491b269e84": [
        (SALES, "config.python_version", 3.11, ONLY_RELEASED),
        (SALES, "config.incremental_predicates", "id > 0", ONLY_RELEASED),
    ],
    "manifest/manifest_nodes.rs ManifestModelConfig at 166dbfb3a0": [
        (SALES, "config.alt_compute", "spark", BOTH),
        (SALES, "config.loaded_at_field", ["day"], ONLY_EARLY),
        (SALES, "config.loaded_at_query", 7, ONLY_EARLY),
        (SALES, "config.adapter", "sqlserver", ONLY_EARLY),
        (SALES, "config.adapter", "lakecompute", BOTH),
    ],
    "project/configs/common.rs WarehouseSpecificNodeConfig at 023bc89bd8": [
        (SALES, "config.dist", ["id", "day"], ONLY_RELEASED),
        (SALES, "config.dist", False, NEITHER),
        (SALES, "config.engine", 7, ONLY_EARLY),
        (SOURCE, "config.order_by", [7], ONLY_EARLY),
        (TEST, "config.settings", "fast", ONLY_EARLY),
        (UNIT_TEST, "config.fields", "id", ONLY_EARLY),
        (SALES, "config.query_tags", {"team": "a"}, ONLY_EARLY),
        (SALES, "config.projections", {"name": "p"}, ONLY_EARLY),
        (SALES, "config.projections", [{"name": "p"}], BOTH),
        (SALES, "config.definer", 7, ONLY_EARLY),
        (SNAPSHOT, "config.partition_by_config", {"field": "day"}, ONLY_EARLY),
    ],
    "serde.rs RefreshableConfig at 166dbfb3a0": [
        (SALES, "config.refreshable", False, BOTH),
        (SALES, "config.refreshable", "hourly", ONLY_EARLY),
    ],
    "common.rs DbtContract and serde.rs yaml_11_bool_default at 029c418602": [
        (STORES, "config.contract.enforced", "yes", ONLY_RELEASED),
        (STORES, "contract.alias_types", "OFF", ONLY_RELEASED),
        (STORES, "config.contract.enforced", "y", NEITHER),
    ],
    "dbt-adapter-core/src/lib.rs AdapterType at 029c418602": [
        ("metadata", "adapter_type", "LakeCompute", ONLY_RELEASED),
        ("metadata", "adapter_type", "alt", NEITHER),
        ("metadata", "adapter_type", "fdcs", ONLY_EARLY),
    ],
    "manifest/manifest.rs DbtNode at 0631259b9e": [(TEST, "resource_type", "check", ONLY_RELEASED)],
}


class Row(NamedTuple):
    """One edit to a manifest, the engines that then refuse it, and the source that says so."""

    owner: str
    field: str
    value: Any
    refusers: tuple
    source: str


ROWS = [Row(*case, source) for source, cases in CASES.items() for case in cases]


def with_row(row):
    """Write the clean sample with a function added and the row's edit made, and return its path."""
    function = sample("clean")["nodes"][ORDERS] | {"resource_type": "function", "returns": {"data_type": "int"}}
    functions = {FUNCTION: function | {"unique_id": FUNCTION, "config": {}}}
    return edited("clean", ("functions", "", functions), row[:3])


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row.field}={row.value}")
def test_verdict(guard, row):
    assert name_refusers(guard, with_row(row), NEITHER) == " ".join(row.refusers), row.source


def test_the_node_of_an_inline_query_is_not_blamed_on_an_edit(guard):
    """As in public manifests of 2.0.5 to 2.0.12. Cosmos refuses the id, in cosmos/dbt/graph.py."""
    manifest, key = sample("v2"), "model..inline"
    node = manifest["nodes"][ORDERS] | {"unique_id": key, "name": "inline", "package_name": "", "relation_name": None}
    manifest["nodes"][key] = node | {"config": {"materialized": "inline"}, "depends_on": {"nodes": [], "macros": []}}
    manifest["parent_map"][key] = manifest["child_map"][key] = []
    assert list_findings(guard, write(manifest), "--engine=1.12", "--engine=2.0") == []
    findings = list_findings(guard, write(manifest), "--engine=cosmos")
    [finding] = [finding for finding in findings if finding["severity"] == "error"]
    assert finding["help"].startswith("dbt v2 leaves this node after an inline query")


def test_each_difference_has_a_case():
    tried = {row.field.replace("city", "*") for row in ROWS}
    retypings = (*WIDENED_FIELDS, *NEWLY_TYPED_FIELDS)
    assert [retyping.keys for retyping in retypings if tried.isdisjoint(retyping.keys.split())] == []


def test_released_v2_is_derived_from_the_early_build():
    assert build_released_schema(read_schema(SHIPPED / "2.0.0a4.json")) == (SHIPPED / "2.0.json").read_text()
