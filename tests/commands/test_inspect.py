from pathlib import Path

import pytest

from tests.support.checkout import checkout
from tests.support.projects import cases, hooked, macro, name_of, node, project
from tests.support.samples import ORDERS, REFUNDS, SALES, SAMPLES, STORES, edited, sample, write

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
    [shown] = guard("inspect", "target", "fct_sales", "--format=json").json["nodes"]
    assert (shown["relation"], shown["parents"]) == ('"shop"."analytics"."fct_sales"', [ORDERS])
    assert (shown["children"], len(shown["tests"])) == (["exposure.shop.weekly_report"], 3)
    assert shown["config"]["static_analysis"] == {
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
    assert [each["unique_id"] for each in guard("inspect", BROKEN, name, "--format=json").json["nodes"]] == found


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


def test_one_column_as_people_read_it(guard):
    checkout("clean")
    assert guard("inspect", "stg_orders", "--column", "refunded").out.splitlines() == [
        "stg_orders.refunded   models/staging/stg_orders.sql:1",
        "  From       seed orders.refunded",
        "  Read by    fct_refunds                                models/marts/fct_refunds.sql:1   in a filter",
        "             fct_sales                                  models/marts/fct_sales.sql:5     in a filter",
        "             unit test fct_refunds.keeps_only_refunds   models/marts/unit_tests.yml:7",
        "  Reaches    the rows of 2 models and the dashboard weekly_report (Finance)",
        "Cannot be dropped: 2 models and 1 unit test read it.",
    ]


@cases(
    "arguments, message",
    {
        "a misspelt column": ("stg_orders --column amuont", "stg_orders has no column amuont. Did you mean amount?"),
        "another column": ("stg_orders --column zzz", "It has order_id, store_id, amount, refunded, loaded_at."),
        "a misspelt node": ("stg_order --column amount", "Did you mean stg_orders"),
        "a misspelt selection": ("--select stg_order+", "Did you mean stg_orders"),
        "a misspelt macro": ("cnets", "Did you mean cents"),
        "a column after a dot": ("stg_orders.amount", "write `stg_orders --column amount`"),
        "no node": ("--column amount", "--column needs a node"),
        "many nodes": ("fct_* --column amount", "2 match: model.shop.fct_refunds, model.shop.fct_sales"),
        "no table": ("weekly_report --column amount", "needs a model, a seed, a snapshot or a source"),
        "two questions": ("stg_orders --column amount --columns", "Give only one of them"),
        "a wildcard that selects nothing": ("--select *_orders_*", "against names alone, leave out --select."),
        "a state": ("--select state:modified", "state: needs two manifests"),
    },
)
def test_a_question_that_cannot_be_answered(guard, arguments, message):
    checkout("clean")
    run = guard("inspect", *arguments.split())
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_a_name_means_the_latest_version_and_no_source(guard):
    nodes = {f"receipts.v{v}": node(f"select 1 as in_{v}", version=v, latest_version=2) for v in (1, 2, 3)}
    write(project(nodes), "target/manifest.json")
    answer = guard("inspect", "target", "receipts", "--column=in_2", "--format=json").json["column"]
    assert answer["unique_id"] == "model.shop.receipts.v2"


@cases(
    "arguments, names",
    {
        "as dbt does": ("--select stg_stores+", "dim_stores stg_stores store_history weekly_report"),
        "several": ("-s dim_stores stg_orders", "dim_stores stg_orders"),
        "less some": ("--select resource_type:model --exclude path:models/marts", "stg_orders stg_stores"),
        "only less some": ("--exclude +weekly_report stg_orders+ +dim_stores", "store_history till.receipts"),
        "within a glob": ("stg_* --select +dim_stores", "stg_stores"),
        "nothing": ("--select tag:none", ""),
    },
)
def test_a_selection_gives_nodes(guard, arguments, names):
    nodes = guard("inspect", SAMPLES / "clean", *arguments.split(), "--format=json").json["nodes"]
    assert sorted(name_of(each["unique_id"]) for each in nodes) == names.split()


def test_several_configs_give_a_row_for_each_node(guard):
    words = ["inspect", BROKEN, "--select=fct_sales dim_stores", "--config=unique_key", "--config=static_analysis"]
    assert guard(*words, "--config=uniqe_key").out.splitlines() == [
        "  node        unique_key  static_analysis      uniqe_key",
        "  dim_stores  null        false (2.0 refuses)  (not set)",
        '  fct_sales   "order_id"  false (2.0 refuses)  (not set)',
        "  and 3 tests with none of these",
        "Nothing has the config uniqe_key. Did you mean unique_key?",
    ]
    assert guard(*words, "--format=json").json["nodes"][1]["config"] == {
        "unique_key": {"value": "order_id", "type": "string", "refused_by": []},
        "static_analysis": {"value": False, "type": "boolean", "refused_by": ["2.0"]},
    }


def test_one_config_is_counted_within_a_selection(guard):
    values = guard("inspect", BROKEN, "--select=staging", "--config=materialized", "--format=json").json["values"]
    assert [(value["value"], value["count"]) for value in values] == [("view", 2)]


@pytest.mark.parametrize("records_calls", [True, False])
def test_a_macro_has_its_callers(guard, records_calls):
    nodes = {
        **macro("inner", "{{ one() }}"),
        **macro("one", "1"),
        **macro("outer", "{{ inner() }}"),
        **macro("idle"),
        "direct": "select {{ inner() }} as a",
        "hooked": hooked("select 1 as a", "{{ outer() }}"),
        "apart": "select 1 as inner",
    }
    manifest = project(nodes)
    for entry in () if records_calls else (*manifest["nodes"].values(), *manifest["macros"].values()):
        entry["depends_on"] = entry["depends_on"] | {"macros": []}
    write(manifest, "target/manifest.json")
    [shown] = guard("inspect", "target", "shop.inner", "--format=json").json["macros"]
    assert (shown["calls"], shown["called_by_dbt"]) == (["macro.shop.one"], False)
    assert {each["unique_id"]: each["through"] for each in shown["callers"]} == {
        "macro.shop.outer": None,
        "model.shop.direct": None,
        "model.shop.hooked": "macro.shop.outer",
    }
    assert "No enabled node calls it." in guard("inspect", "target", "idle").out


def test_the_overview_weighs_each_kind_and_package(guard):
    manifest = sample("clean")
    write(manifest, "before/manifest.json")
    manifest["macros"]["macro.big.one"] = manifest["macros"]["macro.shop.cents"] | {"macro_sql": "x" * 100_000}
    write(manifest, "after/manifest.json")
    before, after = (guard("inspect", folder, "--format=json").json for folder in ("before", "after"))
    assert after["package_bytes"]["big"] == pytest.approx(100_000, rel=0.05)
    assert after["kind_bytes"]["macro"] - before["kind_bytes"]["macro"] == pytest.approx(100_000, rel=0.05)
    assert after["kind_bytes"]["test"] == before["kind_bytes"]["test"] > 0
    assert "Space by package\n  big " in guard("inspect", "after").out
