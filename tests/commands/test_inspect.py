from pathlib import Path

import pytest

from tests.support.checkout import checkout
from tests.support.samples import ORDERS, REFUNDS, SALES, SAMPLES, STORES, edited

BROKEN = SAMPLES / "broken"


def test_the_overview(guard):
    run = guard("inspect", BROKEN, "--format=json")
    report = run.json
    assert (run.code, report["project"], report["adapter"], report["schema_version"]) == (0, "shop", "duckdb", "v12")
    assert (report["dbt_version"], report["loads"]) == ("1.10.23", {"1.10": True, "2.0": False})
    assert (report["counts"]["model"], report["packages"]["dbt"]) == (5, {"macro": 7})
    assert max(report["section_bytes"], key=report["section_bytes"].get) == "nodes"
    assert "█" in guard("inspect", BROKEN).out


def test_a_node_shows_its_types_beside_what_was_typed(guard):
    checkout("broken")
    [node] = guard("inspect", "target", "fct_sales", "--format=json").json["nodes"]
    assert (node["relation"], node["parents"]) == ('"shop"."analytics"."fct_sales"', [ORDERS])
    assert (node["children"], len(node["tests"])) == (["exposure.shop.weekly_report"], 3)
    assert node["config"]["static_analysis"] == {
        "value": False,
        "type": "boolean",
        "typed": "off",
        "source": {"file": "dbt_project.yml", "line": 11, "column": 25},
        "refused_by": ["2.0"],
    }
    assert "  └─ stg_orders\n     └─ seed orders" in guard("inspect", "fct_sales").out


def test_a_test_that_dbt_disabled_in_place_is_not_listed(guard):
    [before] = guard("inspect", SAMPLES / "clean", SALES, "--format=json").json["nodes"]
    first, *others = before["tests"]
    path = edited("clean", (first, "config.enabled", False))
    [after] = guard("inspect", path, SALES, "--format=json").json["nodes"]
    assert after["tests"] == others


@pytest.mark.parametrize(("name", "found"), [(SALES, [SALES]), ("fct_sales", [SALES]), ("fct_?????", [SALES])])
def test_ways_to_name_a_node(guard, name, found):
    assert [node["unique_id"] for node in guard("inspect", BROKEN, name, "--format=json").json["nodes"]] == found


def test_a_near_miss_gets_suggestions(guard):
    run = guard("inspect", BROKEN, "fct_slaes")
    assert (run.code, run.out) == (2, "")
    assert "fct_sales" in run.err


def test_values_that_look_alike_stand_apart(guard):
    values = {SALES: False, REFUNDS: "False", STORES: "off", ORDERS: 0}
    path = edited("clean", *((key, "config.static_analysis", value) for key, value in values.items()))
    rows = guard("inspect", path, "--config=static_analysis", "--engine=2.0.0a4", "--format=json").json["values"]
    assert {row["unique_ids"][0]: (row["type"], row["refused_by"]) for row in rows if row["value"] is not None} == {
        SALES: ("boolean", ["2.0.0a4"]),
        REFUNDS: ("string", ["2.0.0a4"]),
        STORES: ("string", []),
        ORDERS: ("number", ["2.0.0a4"]),
    }


def test_a_corrupt_file_is_a_finding(guard):
    Path("manifest.json").write_bytes((BROKEN / "manifest.json").read_bytes()[:5000])
    run = guard("inspect", "manifest.json")
    assert run.code == 1
    assert "error[file-corrupt]" in run.out


def config_keys(run):
    section = run.out.partition("\nConfig")[2].partition("\nColumns")[0]
    return {line.split()[0] for line in section.splitlines()[1:]}


def test_default_configs_are_shown_only_on_request(guard):
    # The manifest does not say that the project set `access`, but that is not its default.
    path = edited("clean", (ORDERS, "config.access", "private"), (ORDERS, "unrendered_config.enabled", True))
    brief, whole = guard("inspect", path, "stg_orders"), guard("inspect", path, "stg_orders", "--detail")
    assert config_keys(brief) == {"materialized", "access", "enabled"}
    assert config_keys(whole) == guard("inspect", path, "stg_orders", "--format=json").json["nodes"][0]["config"].keys()
    assert f"(--detail adds {len(config_keys(whole)) - 3} defaults)" in brief.out
