"""The gate: what breaks, where, for whom, and what an incremental model needs."""

from pathlib import Path

import pytest

from tests.support.projects import (
    broken,
    changed,
    configure,
    contracted,
    effects,
    generic,
    incremental,
    node,
    project,
    said,
    written,
)
from tests.support.samples import write

ORDERS = "select id, cents / 100 as order_total, kind from @raw"
RENAMED = {"orders": ORDERS.replace("order_total", "total")}
REVENUE = "-- order_total, by kind\nselect\n    kind,\n    sum(order_total) as order_total\nfrom @wide\ngroup by 1"
SHOP = {
    "orders": ORDERS,
    "wide": node("select * from @orders", config={"materialized": "ephemeral"}),
    "revenue": node(REVENUE, access="public", group="finance"),
    "kinds": "select distinct kind from @orders",
    "finance": node(kind="group", owner={"name": "Money team", "email": None}),
    "weekly": node(kind="exposure", reads=["revenue"], type="dashboard", owner={"name": "Finance", "email": None}),
    "menu": node(kind="exposure", reads=["kinds"]),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_break_names_its_line_its_likely_rename_and_whom_it_reaches(guard, newline):
    Path("models").mkdir()
    Path("dbt_project.yml").write_text("name: shop\n")
    on_disk = "\n\n" + REVENUE.replace("@wide", "{{ ref('wide') }}")
    Path("models/revenue.sql").write_bytes(on_disk.replace("\n", newline).encode())
    written(SHOP, RENAMED)
    run = guard("diff", "--state=prod", "--fail-on=breaking", "--format=json")
    [finding] = [each for each in run.json["findings"] if each["rule"] == "broken-column"]
    assert (run.code, finding["severity"]) == (1, "error")
    assert finding["message"] == "orders no longer has order_total (renamed to total?)"
    assert finding["source"] == {"file": "models/revenue.sql", "line": 6, "column": 9}
    assert "Reaches the dashboard weekly (owner: Finance), the public model revenue" in finding["help"]
    [item] = run.json["impact"]["broken"]
    assert (item["unique_id"], item["parent"], item["column"]) == (
        "model.shop.revenue",
        "model.shop.wide",
        "order_total",
    )
    affected = {(each["name"], each["owner"]) for each in run.json["impact"]["affected"]}
    assert affected == {("weekly", "Finance"), ("revenue", None), ("finance", "Money team")}
    assert guard("diff", "--state=prod").code == 0


@pytest.mark.parametrize(
    ("ignore", "ok"),
    [
        ({"rule": "breaking-change", "nodes": ["orders"]}, True),
        ({"rule": "breaking-change", "nodes": ["orders"], "message": "*: column order_total removed"}, True),
        ({"rule": "breaking-change", "nodes": ["orders"], "message": "*: column kind removed"}, False),
        ({"rule": "breaking-change", "nodes": ["kinds"]}, False),
        ({"rule": "broken-column", "nodes": ["revenue"]}, True),
    ],
)
def test_an_ignore_accepts_a_break(ignore, ok):
    assert changed(SHOP, RENAMED, fail_on="breaking", config_file=configure(**ignore, reason="agreed")).ok == ok


@pytest.mark.parametrize(
    ("fields", "ok"),
    [
        ({}, True),
        ({"access": "public"}, False),
        ({"access": "public", "deprecation_date": "2001-01-01T00:00:00+00:00"}, True),
    ],
)
def test_removing_a_public_model_fails_the_gate(fields, ok):
    before = {"orders": ORDERS, "old": node("select 1 a", **fields)}
    assert changed(before, {"old": None}, fail_on="breaking").ok == ok
    assert changed(before, {"old": None}).ok


@pytest.mark.parametrize(("header", "breaks"), [("\ufeffstore_id,City\r\n", False), ("store_id,town\n", True)])
def test_a_seed_that_loses_a_column(header, breaks):
    Path("dbt_project.yml").write_text("name: shop\n")
    Path("seeds").mkdir()
    Path("seeds/stores.csv").write_bytes(f"{header}1,Oslo".encode())
    before = {"stores": node(kind="seed"), "all": "select * from @stores", "cities": "select city from @all"}
    outcome = changed(before, {"stores": node(kind="seed", checksum={"name": "sha256", "checksum": "other"})})
    assert broken(outcome) == ([("cities", "city")] if breaks else [])
    assert not any(each.added or each.removed for each in outcome.impact.nodes.values())


def unit_test(given, expected, form="dict"):
    fixture = {"input": "ref('orders')", "rows": given, "format": form, "fixture": None}
    expect = {"rows": expected, "format": "dict", "fixture": None}
    return node(kind="unit_test", reads=["kinds"], model="kinds", given=[fixture], expect=expect)


@pytest.mark.parametrize(
    ("reader", "breaks"),
    [
        (generic("not_null", "orders", "order_total"), True),
        (generic("unique", "orders", "id"), False),
        (generic("unique", "orders", "id", where="order_total > 0"), True),
        (generic("accepted_values", "orders", "kind", values=["order_total"]), False),
        (generic("relationships", "kinds", "kind", to="ref('orders')", field="order_total", reads=["orders"]), True),
        (generic("accepted_values", "orders", "order_total", values=["a b"]), True),
        (generic("dbt_utils.expression_is_true", "orders", None, expression="order_total > id"), True),
        (generic("dbt_utils.expression_is_true", "orders", "id", expression="> 0"), False),
        (
            generic("dbt_utils.unique_combination_of_columns", "orders", None, combination_of_columns=["order_total"]),
            True,
        ),
        (generic("dbt_utils.at_least_one", "orders", "order_total"), True),
        (generic("positive", "orders", "order_total"), True),
        (node("select 1 from @orders where order_total < 0", "test"), True),
        (node("select * from @orders", "snapshot", config={"unique_key": "order_total"}), True),
        (node("select id from @orders", "snapshot", config={"unique_key": "id"}), False),
        (unit_test([{"id": 1, "order_total": 2}], []), True),
        (unit_test("id,order_total\r\n1,2", [], "csv"), True),
        (unit_test([{"kind": "a"}], [{"kind": "a"}]), False),
    ],
    ids=lambda each: str(each)[:40],
)
def test_tests_and_snapshots_read_columns(reader, breaks):
    macro = "{% test positive(model, column_name) %}select 1 from {{ model }} where {{ column_name }} <= 0{% endtest %}"
    before = {"orders": ORDERS, "kinds": SHOP["kinds"], "test_positive": macro, "reader": reader}
    assert broken(changed(before, RENAMED)) == ([("reader", "order_total")] if breaks else [])


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("select 1 as id", "name is declared, but the SQL does not give it"),
        ("select 1 as id, 'a' as name, 2 as more", "more is in the SQL, but not declared"),
        ("select cast(1 as text) as id, 'a' as name", "id is declared as number, but the SQL casts it to text"),
        ("select * from @raw", None),
        ("select 'b' as NAME, 2 as id", None),
    ],
)
def test_sql_that_no_longer_meets_its_contract(sql, problem):
    types = {"id": "int", "name": "varchar"}
    outcome = changed({"m": contracted("select 1 as id, 'a' as name", **types)}, {"m": contracted(sql, **types)})
    assert [problem in text for text in said(outcome, "broken-contract")] == ([True] if problem else [])


def test_a_column_that_comes_through_a_star_breaks_a_contract():
    before = {"p": "select 1 as id", "m": contracted("select * from @p", id="int")}
    assert broken(changed(before, {"p": "select 1 as id, 2 as more"})) == [("m", "more")]


def test_a_contracts_order_is_the_tables():
    before, after = (contracted("select 1 a, 2 b", **dict.fromkeys(names, "int")) for names in ("ab", "ba"))
    after["fields"]["contract"] = before["fields"]["contract"]  # dbt sorts the columns for its checksum
    assert changed({"m": before}, {"m": after}, skip_unaffected=True).plan.build == ["model.shop.m"]


def test_a_table_that_is_partitioned_by_a_lost_column():
    before = {"orders": ORDERS, "m": node("select * from @orders", config={"partition_by": {"field": "order_total"}})}
    assert broken(changed(before, RENAMED, "bigquery")) == [("m", "order_total")]


def test_a_list_of_values_that_loses_a_column():
    before = {"p": "select * from (values (1, 2)) t(id, x)", "c": "select x from @p"}
    assert broken(changed(before, {"p": "select * from (values (1)) t(id)"})) == [("c", "x")]


def test_a_declared_type_changes_the_column():
    before = {"m": contracted("select 1 as id", id="int"), "c": "select id from @m"}
    assert effects(changed(before, {"m": contracted("select 1 as id", id="bigint")})) == {
        "m": "columns",
        "c": "columns",
    }


@pytest.mark.parametrize("as_package", [False, True])
def test_another_projects_readers_break(as_package):
    before = {"orders": node(ORDERS, access="public"), "gone": node("select 1 a", access="public")}
    readers = {
        "all": "select * from @orders",
        "sums": "select sum(order_total) s from @all",
        "ids": "select id from @orders",
        "lost": "select a from @gone",
    }
    consumer = project(readers, name="finance")
    consumer["nodes"]["model.finance.all"]["compiled_code"] = 'select * from "shop"."main"."orders"'
    if as_package:
        consumer["nodes"] |= project(before)["nodes"]
    after = {"orders": node(RENAMED["orders"], access="public"), "gone": None}
    outcome = changed(before, after, consumers=[write(consumer, "finance.json").absolute()])
    assert broken(outcome) == [("lost", None), ("sums", "order_total")]
    assert "Read in the project finance: models/sums.sql:1" in said(outcome, "broken-column")[0]
    assert {each.name for each in outcome.impact.affected if each.kind == "consumer"} == {"all", "lost"}


FACTS = "select id, amount::int as amount from @raw"
FACTS += " {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
GAINS = FACTS.replace("id,", "id, tax,")
LOSES = FACTS.replace(", amount::int as amount", "")
RETYPES = FACTS.replace("::int", "::double")


@pytest.mark.parametrize(
    ("setting", "sql", "words", "refresh"),
    [
        ("ignore", GAINS, "tax added under on_schema_change: ignore: the table silently goes without it", True),
        ("append_new_columns", GAINS, "stays null in old rows", True),
        ("append_new_columns", LOSES, "it stays, null in new rows", True),
        ("sync_all_columns", LOSES, "dropped with its data", False),
        ("ignore", RETYPES, "silently keeps the old type", True),
        ("sync_all_columns", RETYPES, "altered in place", True),
        ("ignore", FACTS.replace("amount::", "(amount * 2)::"), "keep the old logic", True),
        (
            "ignore",
            "-- why\n" + FACTS.replace("select id", "SELECT\n  id").replace("where", "/* new */ where"),
            None,
            False,
        ),
    ],
)
def test_an_incremental_model_is_judged_by_its_sql(setting, sql, words, refresh):
    outcome = changed(*({"facts": incremental(each, on_schema_change=setting)} for each in (FACTS, sql)))
    assert [words in text for text in said(outcome, "full-refresh-needed")] == ([True] if words else [])
    assert (bool(outcome.plan.full_refresh), outcome.plan.build_twice) == (refresh, [])


def test_the_readers_that_fail_in_production_are_named(guard):
    before = {"facts": incremental(FACTS), "wide": "select * from @facts", "taxes": "select id from @wide"}
    watermark = GAINS.replace("max(id)", "max(tax)")
    outcome = changed(before, {"facts": incremental(watermark), "taxes": "select tax from @wide"})
    own, reader = said(outcome, "broken-until-refresh")
    assert ("reads the new column tax from its own table" in own, "which fails taxes" in reader) == (True, True)
    assert outcome.impact.fail_until_refresh == ["model.shop.facts", "model.shop.taxes"]
    asked = ("diff", "target", "--state=prod")
    assert guard(*asked, "--format=json").json["impact"]["fail_until_refresh"] == outcome.impact.fail_until_refresh
    assert "Breaks 2 models in production, until the refresh." in guard(*asked).out
    assert outcome.plan.build_twice == ["model.shop.facts"]


def test_a_column_that_comes_through_a_star_needs_a_refresh():
    outcome = changed({"p": "select 1 a", "facts": incremental("select * from @p")}, {"p": "select 1 a, 2 b"})
    assert "dbt run --full-refresh --select" in said(outcome, "full-refresh-needed")[0]


def test_a_renamed_parent_needs_no_refresh():
    before = {"p": "select 1 a", "facts": incremental("select a from @p")}
    outcome = changed(before, {"p": None, "q": "select 1 a", "facts": incremental("select a from @q")})
    assert (effects(outcome)["facts"], outcome.plan.full_refresh) == ("rows", [])


def test_a_model_that_is_no_longer_incremental_loses_its_history():
    outcome = changed({"facts": incremental(FACTS)}, {"facts": FACTS})
    [finding] = [each for each in outcome.findings if each.rule == "full-refresh-needed"]
    assert (finding.severity, "--full-refresh" in finding.help, outcome.plan.full_refresh) == ("warning", False, [])


def test_partition_defaults_that_only_one_writer_spells_out_are_no_change():
    short = {"field": "day"}
    long = short | {"time_ingestion_partitioning": False, "copy_partitions": False}
    outcome = changed(*({"facts": incremental(FACTS, partition_by=each)} for each in (short, long)), "bigquery")
    assert said(outcome, "full-refresh-needed") == []


@pytest.mark.parametrize("adapter", ["duckdb", "snowflake", "postgres", "bigquery"])
@pytest.mark.parametrize("read", ["session_id", "current_club", "system_name", "row_num", "filename", "p.level"])
def test_a_lost_column_that_only_looks_like_a_keyword_is_a_break(adapter, read):
    name = read.removeprefix("p.")
    before = {"p": f"select 1 as id, 2 as {name}", "reader": f"select {read} from @p as p"}
    assert broken(changed(before, {"p": "select 1 as id"}, adapter)) == [("reader", name)]


@pytest.mark.parametrize(
    ("reader", "left", "ignored"), [("first", ["second"], 1), ("orders", [], 1), ("kinds", None, 0)]
)
def test_an_ignore_of_one_reader_leaves_the_other_s_break(reader, left, ignored):
    before = SHOP | dict.fromkeys(("first", "second"), "select id from @orders")
    file = configure(rule="breaking-change", nodes=[reader])
    outcome = changed(before, {"orders": ORDERS.replace("id, ", "")}, fail_on="breaking", config_file=file)
    paths = [path for each in outcome.findings if each.rule == "broken-column" for path in each.paths]
    assert sorted(path[1].rpartition(".")[2] for path in paths) == (["first", "second"] if left is None else left)
    assert outcome.ignored == ignored


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no manifest at"), ('{"nodes": {"a": ', "cannot be read"), ('{"metadata": {}}', "has no `nodes`")],
)
def test_a_consumer_that_cannot_be_read_never_passes_the_gate(guard, content, cause):
    written(SHOP, RENAMED)
    if content:
        Path("finance.json").write_text(content)
    run = guard("diff", "--state=prod", "--consumer=finance.json")
    assert (run.code, cause in run.err, "finance.json" in run.err) == (2, True, True)


def test_only_one_manifest_comes_from_standard_input(guard):
    run = guard("diff", "-", "--state=prod", "--consumer=-")
    assert (run.code, "only one of the manifests" in run.err) == (2, True)
