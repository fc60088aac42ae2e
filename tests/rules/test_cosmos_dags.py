"""A team's own Cosmos DAGs: their tasks, what they leave undone, and what a change does to them."""

import json
import lzma
from functools import cache
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import manifest_guard
from manifest_guard.cosmos.nodes import CosmosManifest
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.cosmos.selecting import NodeFinder
from manifest_guard.cosmos.tasks import Dag
from tests.branch.shop import git
from tests.differential import cosmos
from tests.support.checkout import checkout, configure, replace_in
from tests.support.samples import ORDERS, REFUNDS, ROOT, SALES, STORES, edited, sample, write

RECORDED = json.loads(lzma.decompress(cosmos.RECORDING.read_bytes()))
SCHEMA = json.loads((ROOT / "manifest_guard/report/output.schema.json").read_text(encoding="utf-8"))
SINGULAR, UNIT = "test.shop.no_negative_sales", "unit_test.shop.fct_refunds.keeps_only_refunds"
EVERYTHING = {"name": "all", "test-behavior": "after_all"}


def describe(*tables):
    configure(cosmos.as_toml(tables))


def check(guard, *tables, edits=()):
    describe(*tables)
    report = guard("check", edited("clean", *edits), "--engine=cosmos", "--format=json").json
    jsonschema.validate(report, SCHEMA)
    return report["manifests"][0]


def found(report, rule):
    """The severity and the nodes of each finding of a rule."""
    findings = [finding for finding in report["findings"] if finding["rule"] == rule]
    return [(finding["severity"], sorted(path[1] for path in finding["paths"])) for finding in findings]


def words(report, rule):
    return "\n".join(f"{each['message']}\n{each['help']}" for each in report["findings"] if each["rule"] == rule)


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["manifest"]["metadata"]["dbt_version"])
def test_tasks_edges_and_warnings_fit_the_dags_of_the_real_cosmos(case):
    assert sum(bool(answer and answer["edges"]) for answer in case["answers"]) > 10
    assert list(cosmos.find_faults(case, Path())) == []
    assert list(cosmos.find_false_warnings(case, Path(), 25)) == []


def test_a_wrong_edge_would_be_noticed():
    case = json.loads(json.dumps(RECORDED[0]))
    for answer in filter(None, case["answers"]):
        answer["edges"] = answer["edges"] and answer["edges"][1:]
    assert len(list(cosmos.find_faults(case, Path()))) > 20


def test_with_no_table_only_the_default_dag_is_judged(guard):
    report = guard("check", edited("clean"), "--engine=cosmos", "--format=json").json["manifests"][0]
    assert "dags" not in report
    assert [finding["rule"] for finding in report["findings"]] == ["cosmos-drops-test"]


def test_tables_add_cosmos_to_the_default_engines_but_not_to_named_ones(guard):
    describe({"name": "daily", "select": ["group:finance"]})
    by_default = guard("check", edited("clean"), "--format=json")
    assert (by_default.code, by_default.json["manifests"][0]["loads"]) == (
        1,
        {"1.12": True, "2.0": True, "cosmos": False},
    )
    for format in ("text", "markdown"):
        named = guard("check", "manifest.json", "--engine=1.12", "--format", format)
        assert (named.code, "DAGs were not checked" in named.out) == (0, True)


def test_dags_that_cover_the_project_give_no_finding(guard):
    describe({"name": "a", "select": ["orders+"], "test-behavior": "build"}, {"name": "b", "select": ["stores+"]})
    lines = guard("check", edited("clean"), "--engine=cosmos").out.splitlines()
    assert lines[-3:] == ["  DAG a  4 tasks", "  DAG b  4 tasks", "No findings."]


@pytest.mark.parametrize(
    ("item", "nodes", "advice"),
    [
        ("path:models/*/fct_*", [REFUNDS, SALES], "no wildcards"),
        ("fct_*", [REFUNDS, SALES], "no wildcards"),
        ("fct_sales fct_refunds", [REFUNDS, SALES], "at spaces"),
        ("fqn:fct_sales", [SALES], "whole fqn"),
        ("shop.marts", [STORES, REFUNDS, SALES], "path:FOLDER"),
        ("fct_sales,marts", [STORES, REFUNDS], "unites terms of one kind"),
        ("group:finance+", [SALES], "does not know this method"),
    ],
)
def test_an_item_that_cosmos_reads_otherwise_is_named_with_its_nodes(guard, item, nodes, advice):
    report = check(guard, {"name": "daily", "select": [item]})
    assert found(report, "cosmos-selection-differs") == [("warning", nodes)]
    assert all(part in words(report, "cosmos-selection-differs") for part in ("DAG daily", item, advice))


def test_a_misread_item_is_a_note_while_another_makes_up_for_it(guard):
    report = check(guard, {"select": ["fct_*", "path:models/marts"]})
    assert found(report, "cosmos-selection-differs") == [("note", [REFUNDS, SALES])]


def test_an_exclusion_does_not_pass_through_an_unselected_node(guard):
    report = check(guard, {"select": ["path:models/marts"], "exclude": ["stg_orders+"]})
    assert found(report, "cosmos-selection-differs") == [("warning", [REFUNDS, SALES])]
    assert "keeps nodes that dbt excludes" in words(report, "cosmos-selection-differs")


def test_a_test_that_only_its_own_tag_selects_is_missed(guard):
    report = check(guard, {"select": ["tag:slow"]}, edits=[(SINGULAR, "tags", ["slow"])])
    assert found(report, "cosmos-selection-differs") == [("warning", [SINGULAR])]


def test_a_path_that_cosmos_excludes_only_sometimes_is_a_warning(guard):
    edits = [(SINGULAR, "original_file_path", "models/schema.yml")]
    report = check(guard, {"select": ["orders+"], "exclude": ["path:models/marts/fct_sales.sql"]}, edits=edits)
    assert found(report, "cosmos-selection-differs") == [("warning", [SALES])]


def test_a_term_that_dbt_lacks_is_fine_until_cosmos_passes_it_on(guard):
    table = {"select": ["exclude_resource_type:seed"]}
    assert found(check(guard, table), "cosmos-selection-differs") == []
    assert "cannot use it" in words(check(guard, table | {"test-behavior": "after_all"}), "cosmos-selection-differs")


@pytest.mark.parametrize(
    ("table", "severity"),
    [({"select": ["tag:dialy"]}, "warning"), ({"select": ["state:new+"]}, "warning"), ({"exclude": ["tag:x"]}, "note")],
)
def test_an_item_that_matches_nothing(guard, table, severity):
    assert found(check(guard, table), "cosmos-selection-unmatched") == [(severity, [])]


def test_a_lost_order_names_all_that_is_between(guard):
    edits = [(STORES, "depends_on.nodes", [REFUNDS]), ("parent_map", "", {})]
    report = check(guard, {"name": "ends", "select": ["orders", "dim_stores"]}, edits=edits)
    assert found(report, "cosmos-order-lost") == [("warning", [STORES])]
    assert "dim_stores does not wait for orders" in words(report, "cosmos-order-lost")
    assert "between: fct_refunds, stg_orders." in words(report, "cosmos-order-lost")


def test_an_order_that_another_way_keeps_is_not_lost(guard):
    edits = [(SALES, "depends_on.nodes", [ORDERS, "seed.shop.orders"])]
    assert found(check(guard, {"select": ["orders", "fct_sales"]}, edits=edits), "cosmos-order-lost") == []


def test_an_ephemeral_model_needs_no_dag_and_an_ignore_takes_a_file(guard):
    table = {"exclude": ["fct_refunds", "dim_stores"]}
    report = check(guard, table, edits=[(REFUNDS, "config.materialized", "ephemeral")])
    assert found(report, "cosmos-unscheduled") == [("warning", [STORES])]
    configure(cosmos.as_toml([table]) + '[[ignore]]\nrule = "cosmos-unscheduled"\nnodes = ["models/marts/*"]')
    assert "cosmos-unscheduled" not in guard("check", "manifest.json").out


def test_a_config_with_no_value_is_refused_even_if_nothing_is_selected(guard):
    assert check(guard, {"select": ["tag:absent"], "exclude": ["config.materialized+"]})["loads"] == {"cosmos": False}


def test_a_refused_selection_is_one_finding(guard):
    report = check(
        guard, {"name": "x", "select": ["group:finance"]}, {"exclude": ["fct_sales"], "test-behavior": "build"}
    )
    assert [finding["rule"] for finding in report["findings"]] == ["cosmos-bad-selection"]
    assert report["dags"][0] == {"name": "x", "loads": False, "tasks": None, "edges": None}


@pytest.mark.parametrize(
    ("table", "tests", "reason"),
    [
        ({}, [UNIT], "its model has no data test"),
        ({"select": ["fct_refunds"], "test-behavior": "none"}, [UNIT], "test_behavior NONE"),
        ({"exclude": ["no_negative_sales"], "test-behavior": "build"}, [SINGULAR], "`exclude`"),
    ],
)
def test_a_test_that_no_dag_runs_is_found_until_one_does(guard, table, tests, reason):
    report = check(guard, table)
    assert found(report, "cosmos-drops-test") == [("warning", tests)]
    assert reason in words(report, "cosmos-drops-test")
    assert found(check(guard, table, EVERYTHING), "cosmos-drops-test") == []


def test_a_fault_of_a_node_names_only_the_dags_that_have_it(guard):
    tables = [{"name": name, "select": [item]} for name, item in (("a", "orders+"), ("b", "stores+"), ("c", "marts"))]
    report = check(guard, *tables, edits=[(SALES, "config.meta.cosmos", "x")])
    assert [dag["loads"] for dag in report["dags"]] == [False, True, False]
    assert found(report, "cosmos-bad-meta") == [("error", [SALES])]
    assert "The DAGs a, c fail to import." in words(report, "cosmos-bad-meta")


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"["])
def test_no_dag_imports_from_a_file_that_is_not_plain_json(guard, start):
    describe({"name": "a"})
    Path("manifest.json").write_bytes(start + json.dumps(sample("clean")).encode())
    [report] = guard("check", "manifest.json", "--engine=cosmos", "--format=json").json["manifests"]
    assert (report["loads"], report["dags"][0]["loads"]) == ({"cosmos": False}, False)


def test_the_warnings_can_go_into_a_baseline(guard):
    checkout()
    describe({"select": ["orders", "fct_*", "fct_sales"]})
    assert guard("check", "--strict").code == 1
    guard("check", "--write-baseline")
    assert guard("check", "--strict").code == 0


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('[cosmos]\nname = "a"', "two brackets"),
        ('[[cosmos]]\ntest_behavior = "none"', "Did you mean 'test-behavior'?"),
        ('[[cosmos]]\ntest-behavior = "after-all"', "Did you mean 'after_all'?"),
        ('[[cosmos]]\nshould-detach-multiple-parents-tests = "True"', "true or false"),
        ("[[cosmos]]\ngroup_nodes_by_folder = true", "is not modelled"),
        ('[[cosmos]]\nload_method = "dbt_ls"', "LoadMode.DBT_MANIFEST"),
        ('base = "main"', "Give --base"),
        ("[[cosmos]]\nstrict = true", "belongs above"),
        ('[[cosmos]]\nname = "a"\n[[cosmos]]\nname = "a"', "entry 2: an earlier DAG has the name 'a' too"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(guard, text, error):
    configure(text)
    run = guard("check", edited("clean"))
    assert (run.code, error in run.err) == (2, True), run.err


def test_a_table_may_be_written_as_the_python_is(guard):
    report = check(guard, {"select": "fct_sales", "exclude": [], "test-behavior": "TestBehavior.AFTER_ALL"})
    assert report["dags"] == [
        {
            "name": "dag-1",
            "loads": True,
            "tasks": ["fct_sales_run", "shop_test"],
            "edges": [["fct_sales_run", "shop_test"]],
        }
    ]


@pytest.mark.parametrize("format", ["text", "markdown", "github"])
def test_a_dag_s_name_stays_text(guard, format):
    describe({"name": "<b>\x1b[31m\n::error::x", "select": ["tag:none"]})
    out = guard("check", edited("clean"), "--format", format).out
    assert "has no task" in out
    assert "\x1b" not in out and "\n::error" not in out
    assert format != "markdown" or "<b>" not in out


ITEMS = st.lists(
    st.sampled_from(
        [
            *"+@,:./* 1\n",
            "tag:",
            "path:",
            "config.",
            "meta",
            "fqn:",
            "package:",
            "source:",
            "orders",
            "models",
            "9" * 30,
        ]
    ),
    max_size=6,
).map("".join)


@cache
def index_sample():
    manifest = CosmosManifest("shop", "dbt_packages")
    for unique_id, entry in sample("clean")["nodes"].items():
        manifest.add_entry("nodes", unique_id, entry)
    return NodeFinder(manifest)


@settings(max_examples=300)
@given(select=st.lists(ITEMS, max_size=2), exclude=st.lists(ITEMS, max_size=2))
def test_any_text_gives_a_refusal_or_a_part_of_the_whole_dag(select, exclude):
    whole = Dag(index_sample(), RenderConfig())
    dag = Dag(index_sample(), RenderConfig("a", tuple(select), tuple(exclude)))
    assert set(dag.list_tasks()) <= set(whole.list_tasks())
    assert set(dag.list_edges()) <= set(whole.list_edges())
    assert not (dag.refusal and dag.list_tasks())


def diff(guard, *edits, arguments=()):
    """Compare with a state in which the DAG `daily` has fct_sales, and `rest` has all but that."""
    tagged = (SALES, "tags", ["daily"])
    describe({"name": "daily", "select": ["tag:daily"]}, {"name": "rest", "exclude": ["fct_sales", "tag:daily"]})
    edited("clean", tagged, path="prod/manifest.json")
    return guard("diff", edited("clean", tagged, *edits), "--state=prod", *arguments)


def test_diff_says_which_dags_gain_and_lose_tasks(guard):
    edit = (REFUNDS, "tags", ["daily"])
    report = diff(guard, edit, arguments=["--format=json"]).json
    jsonschema.validate(report, SCHEMA)
    assert report["dags"] == [
        {"name": "daily", "loaded": True, "loads": True, "added": ["fct_refunds_run"], "removed": []},
        {"name": "rest", "loaded": True, "loads": True, "added": [], "removed": ["fct_refunds_run"]},
    ]
    assert (report["verdict"], report["findings"]) == ("changes", [])
    assert "Cosmos DAGs:\n  daily  gains 1 task (fct_refunds_run)\n  rest   loses 1 task" in diff(guard, edit).out
    assert "- `daily`: gains 1 task (`fct_refunds_run`)" in diff(guard, edit, arguments=["--format=markdown"]).out


def test_diff_is_quiet_about_dags_that_stay(guard):
    assert "DAG" not in diff(guard).out
    assert manifest_guard.diff("manifest.json", state="prod").verdict == "same"


def test_diff_warns_of_a_model_that_drops_out_of_every_dag(guard):
    report = diff(guard, (SALES, "tags", ["dialy"]), arguments=["--format=json"]).json
    assert found(report, "cosmos-unscheduled") == [("warning", [SALES])]
    assert found(report, "cosmos-empty-dag") == [("warning", [])]


def test_diff_gives_only_the_warnings_that_are_new(guard):
    report = diff(guard, (SINGULAR, "depends_on.nodes", []), arguments=["--format=json"]).json
    assert found(report, "cosmos-drops-test") == [("warning", [SINGULAR])]  # The unit test did not run before either.
    assert report["verdict"] != "same"


def test_with_a_base_diff_sees_an_edit_to_the_tables(guard):
    checkout()
    write(sample("clean"), "prod/manifest.json")
    describe({"name": "a", "select": ["orders+"]}, {"name": "b", "select": ["stores+"]})
    git("init", "-q", "-b", "main")
    git("add", "-A")
    git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "-m", "Start")
    describe({"name": "a", "select": ["ordres+"]}, {"name": "c", "select": ["stores+"]})
    report = guard("diff", "--state=prod", "--base=main", "--format=json").json
    counts = {dag["name"]: (len(dag["added"]), len(dag["removed"])) for dag in report["dags"]}
    assert (counts, report["verdict"]) == ({"a": (0, 5), "b": (0, 4), "c": (4, 0)}, "changes")
    assert found(report, "cosmos-empty-dag") == [("warning", [])]


def test_a_long_report_still_names_the_nodes_of_a_lone_warning(guard):
    describe({"select": ["orders", "fct_sales"]}, *({"select": [f"tag:t{number}"]} for number in range(5)))
    out = guard("check", edited("clean")).out
    assert "fct_sales does not wait for orders" in out
    assert "cosmos-empty-dag  " in out


def test_a_dag_that_stops_importing_is_a_break(guard):
    edit = (SALES, "config.meta.cosmos.operator_kwargs.pool_slots", "2")
    run = diff(guard, edit, arguments=["--fail-on=breaking"])
    assert (run.code, run.out.splitlines()[-1].partition(".")[0]) == (1, "Breaks 1 DAG")
    assert "error[broken-dag]: the DAG daily no longer imports: operator_kwargs.pool_slots" in run.out

    write(json.loads(Path("manifest.json").read_bytes()), "prod/manifest.json")
    assert guard("diff", "manifest.json", "--state=prod", "--fail-on=breaking").code == 0


def test_a_package_s_path_follows_the_project_s_install_path(guard):
    def add_package(manifest):
        manifest["nodes"]["model.kit.tool"] = manifest["nodes"][ORDERS] | {"package_name": "kit", "relation_name": "x"}

    checkout(edit=add_package)
    replace_in("dbt_project.yml", "profile: shop", "profile: shop\npackages-install-path: vendor")
    describe({"select": ["path:vendor/kit"]})
    assert manifest_guard.check(engines=["cosmos"]).manifests[0].dags[0].tasks == ["tool_run"]
