"""A node counts as checked if the change reaches it and no doubt lies at or above it. Each doubt is listed once."""

import re

import pytest

from tests.support.projects import (
    ON_RUN_START,
    cases,
    changed,
    compared,
    compiled,
    contracted,
    doubts,
    effects,
    having,
    impact_of,
    incremental,
    node,
    on_run,
    project,
    python_model,
    snapshot,
    source,
    table,
    unchecked,
    unit_test_of,
    write_project_files,
    written,
)
from tests.support.samples import write

ROW = "select 1 as id, 2 as amount"
DEARER = {"p": ROW.replace("2", "3")}
LOST = {"p": "select 1 as id"}
IDS = "select id from @p"


def checked(guard, before, after):
    """Return what the verdict counts as checked. It does so only beside a doubt, so one is added."""
    written(before, after | {"odd": python_model()})
    said = re.search(r"Checked, with no break: (.*?)\.", " ".join(guard("diff", "target", "--state=prod").out.split()))
    return said and said[1]


@cases(
    ("below", "edit", "count"),
    {
        "a reader, and not what reads one that is the same": ({"a": IDS, "b": "select id from @a"}, DEARER, "2 models"),
        "a snapshot": ({"s": snapshot(IDS)}, DEARER, "1 model and 1 snapshot"),
        "a test": ({"t": node(IDS, "test")}, DEARER, "1 model and 1 test"),
        "no exposure": ({"e": node(kind="exposure", reads=["p"])}, DEARER, "1 model"),
        "nothing after a comment": ({"a": IDS}, {"p": f"{ROW} -- why"}, None),
        "a reworded model and its reader": ({"a": IDS}, {"p": f"select * from ({ROW}) as q"}, "2 models"),
        "nothing at or below a doubt": ({"a": python_model("p"), "b": "select 1 as n from @a"}, LOST, "1 model"),
        "a model that reads a var": ({"a": "select id from @p where {{ var('a') }} > 0"}, DEARER, "2 models"),
    },
)
def test_the_checked_nodes_hold(guard, below, edit, count):
    assert checked(guard, {"p": ROW, **below}, edit) == count


def test_a_user_of_what_an_edited_hook_creates_is_not_checked(guard):
    before = {ON_RUN_START: on_run("create macro tax(a) as 1"), "user": "select tax(1) as a", "p": ROW}
    assert checked(guard, before, DEARER | {ON_RUN_START: on_run("create macro tax(a) as 2")}) == "1 model"


def losing_a_constraint(old_sql, new_sql):
    old = having(contracted(old_sql, id="int"), constraints=[{"type": "unique", "columns": ["id"]}])
    return {"m": old}, {"m": contracted(new_sql, id="int")}


def test_a_lost_constraint_is_a_doubt_on_an_adapter_that_may_enforce_it():
    sql = "select 1::int as id"
    assert doubts(changed(*losing_a_constraint(sql, sql), "unheard_of")) == {"m": "config"}
    assert doubts(changed(*losing_a_constraint(sql, sql), "duckdb")) == {}


ROUTED = "select id from {% if target.name == 'prod' %}{{ ref('full') }}{% else %}{{ ref('sample') }}{% endif %}"


def rerouted(full, sql=ROUTED):
    """Production's `m` reads `full`, and this run's reads `sample`."""
    before = {"full": ROW, "sample": ROW, "m": node(sql, reads=["full"])}
    after = {"full": full and node(full), "sample": node(ROW), "m": node(sql, reads=["sample"])}
    in_ci = {
        name: spec and having(spec, schema="ci", relation_name=f'"shop"."ci"."{name}"') for name, spec in after.items()
    }
    return changed(before, in_ci)


@cases(
    "full",
    {
        "has its columns in another order": "select 2 as amount, 1 as id",
        "is no longer understood": "select frm from from",
        "gains a column beside other rows": f"{ROW}, 3 as tax where false",
        "loses a column beside other rows": "select 1 as id where false",
        "retypes a column beside other rows": "select 1 as id, 'a'::text as amount where false",
    },
)
def test_a_model_is_unchecked_if_a_parent_that_only_production_reads(full):
    outcome = rerouted(full)
    assert doubts(outcome)["m"] == "target"
    assert unchecked(outcome)["m"] == "only in production does it read full, which changed"


def test_a_model_that_reads_a_var_is_listed_once_more_for_another_doubt():
    outcome = rerouted(LOST["p"], "select id from {{ ref(target.name) }} where id > {{ var('a') }}")
    assert sorted(each.kind for each in outcome.impact.unchecked) == ["target", "var"]


def test_the_doubts_are_in_the_order_of_their_nodes():
    outcome = changed(
        {"a": ROW, "z": incremental(ROW)}, {"a": f"{ROW};", "z": incremental("select 1 as id, 'a' as amount")}
    )
    assert list(doubts(outcome).items()) == [("a", "query"), ("z", "production")]


def test_a_broken_reader_in_another_project_is_not_also_unchecked():
    consumer = write(project({"theirs": "select amount from @p"}, name="finance"), "finance.json").absolute()
    outcome = changed({"p": ROW}, LOST, consumers=[consumer])
    assert (outcome.verdict, doubts(outcome)) == ("breaks", {})


def test_the_same_doubt_about_sql_in_a_parent_and_its_reader_is_listed_for_both():
    before = {"p": ROW, "a": python_model("p"), "b": python_model("a", "p")}
    assert doubts(changed(before, LOST)) == {"a": "sql", "b": "sql"}


@cases(
    "spec",
    {"a disabled model": {"config": {"enabled": False}}, "an analysis": {"kind": "analysis"}},
)
def test_another_space_in_a_compiled_string_does_not_reach(spec):
    old, new = (compiled("select '{{ var('a') }}' as id", f"select '{each}' as id") | spec for each in ("a b", "a  b"))
    assert effects(changed({"m": old}, {"m": new})) == {}


def test_a_large_seed_that_lacks_a_column_is_called_edited():
    write_project_files({"seeds/stores.csv": "id,town\n1,Oslo\n"})
    large = node(kind="seed", checksum={"name": "path", "checksum": "seeds/stores.csv"})
    impact = impact_of(changed({"s": large, "c": "select city from @s"}, {}), "s")
    assert (impact.effect, impact.edited, impact.reason) == ("rows", True, "rows: its header changed")


def test_a_large_seed_whose_file_is_not_at_hand_is_taken_to_be_the_same():
    large = node(kind="seed", checksum={"name": "path", "checksum": "seeds/stores.csv"})
    assert effects(changed({"s": large, "c": "select city from @s"}, {})) == {}


@pytest.mark.parametrize("rows", [[{"id": 1}], "id\n1"], ids=["as YAML", "as CSV"])
def test_a_unit_test_of_a_model_that_is_not_there_names_no_column(rows):
    manifest = project({"t": unit_test_of("gone", expect=rows)})
    assert doubts(compared(project({}), manifest)) == {}


def test_a_model_is_unchecked_if_a_parent_that_only_production_reads_is_removed():
    assert doubts(rerouted(None, "select id from {{ ref(target.name) }}")) == {"m": "target"}


def test_a_doubt_that_a_star_passes_on_is_listed_once_beside_another_changed_parent():
    before = {"p": ROW, "q": ROW, "c": "select p.* from @p as p, @q"}
    assert doubts(changed(before, {"p": f"{ROW}, 3 as amount", "q": DEARER["p"]})) == {"p": "query"}


def test_a_source_that_names_another_table_is_unchecked_only_if_it_is_read():
    renamed = {"raw": source(identifier="bills", relation_name="shop.raw.bills")}
    assert doubts(changed({"p": ROW}, renamed)) == {}
    assert doubts(changed({"p": "select 1 as id from @raw"}, renamed)) == {"till.receipts": "config"}


def test_an_on_run_hook_that_only_has_other_line_endings_is_not_unchecked():
    old, new = (on_run(f"use a;{end}use b") for end in ("\n", "\r\n"))
    assert doubts(changed({ON_RUN_START: old}, {ON_RUN_START: new})) == {}


@cases(
    ("old", "new", "expected"),
    {"loses its column_types": ({"id": "text"}, {}, {"s": "type"}), "keeps them": ({"id": "text"}, {"id": "text"}, {})},
)
def test_a_described_seed_that(old, new, expected):
    before = {"s": node(kind="seed", config={"column_types": old}), "c": "select 1 as a from @s"}
    write_project_files({"seeds/stores.csv": "id\n1\n"})
    assert doubts(changed(before, {"s": node(kind="seed", config={"column_types": new}, description="A")})) == expected


def test_a_fixture_with_no_version_serves_a_versioned_parent_that_the_model_now_reads():
    test = unit_test_of("m", {"ref('p')": []})
    new = node("select 2 as id where false", reads=["p.v1"])
    assert "t" not in doubts(changed({"p.v1": ROW, "m": "select 1 as id", "t": test}, {"m": new}))


def test_an_edit_inside_a_listed_expression_is_a_new_expression():
    old, new = (table(ROW, cluster_by=f"coalesce(id, {each}, 0)") for each in ("id", "amount"))
    assert unchecked(changed({"m": old}, {"m": new})) == {
        "m": "its cluster_by has a new expression, which is not checked in full"
    }


def test_a_listed_name_in_capitals_is_read_whole():
    assert doubts(changed({}, {"m": table("select 1 as tax", cluster_by="TAX")})) == {}
