"""`inspect --columns`, and the columns that `inspect NODE` lists."""

import json
import os
import threading
from pathlib import Path

import pytest

from manifest_guard import forking
from manifest_guard.manifest import index
from manifest_guard.report import progress
from tests.page.test_file import Parsed
from tests.support.projects import (
    SOURCE,
    cases,
    generic,
    having,
    hooked,
    incremental,
    macro,
    node,
    project,
    python_model,
    snapshot,
    source,
    write_project_files,
    written,
)
from tests.support.samples import write

A = "select 1 as id, 2 as x, 3 as y"
QUERIES = macro("queried", "{% for row in run_query('q') %} {{ row[0] }}, {% endfor %}")


def test_unused_columns_are_those_of_a_model_with_children(ask_all):
    nodes = {
        "a": "select 1 as id, 2 as passed, 3 as read_below, 4 as tested, 5 as named, 6 as in_key, 7 as idle",
        "starred": incremental(
            "select * exclude (idle) from @a", unique_key="in_key", on_schema_change="sync_all_columns"
        ),
        "leaf": "with p as (select id, read_below, named from @starred) select id, read_below from p",
        "t": having(generic("not_null", "a", "tested"), attached_node="model.shop.a"),
    }
    listed = ask_all(nodes)
    assert {name: each["unused"] for name, each in listed.items()} == {
        "a": ["passed", "tested"],
        "starred": ["passed", "tested"],
        "leaf": [],
    }
    assert listed["leaf"] | {"unused": None} == {
        **{
            "known": True,
            "names": ["id", "read_below"],
            "missing": [],
            "unused": None,
            "reason": None,
            "untraced": None,
        }
    }


def test_a_doubt_about_one_column_leaves_the_others_unused(ask_all):
    nodes = {"a": hooked(A, "grant select (x) on {{ this }} to clerks"), "m": "select id from @a"}
    assert ask_all(nodes)["a"]["unused"] == ["y"]


def test_the_test_of_one_unused_column_may_need_another(ask_all):
    test = having(generic("not_null", "a", "x", where="y > 0"), attached_node="model.shop.a")
    assert ask_all({"a": A, "m": "select id from @a", "t": test})["a"]["unused"] == ["x"]


def test_a_selection_still_counts_the_readers_outside_it(ask_all):
    listed = ask_all({"a": A, "m": "select x from @a"}, "--select", "a")
    assert {name: each["unused"] for name, each in listed.items()} == {"a": ["id", "y"]}


@cases(
    "model, reason, culprit",
    {
        "a source": (
            "select * from @raw",
            "it selects * from the source till.receipts, which no catalog lists",
            SOURCE,
        ),
        "a macro": (
            "select {{ queried() }} id from @a",
            "Jinja that was not understood gives some of its columns",
            "macro.shop.queried",
        ),
        "a macro that lists a source": (
            "select {% for c in adapter.get_columns_in_relation(source('till', 'receipts')) %}"
            " {{ c.name }}, {% endfor %} 1 as id from @raw",
            "Jinja that was not understood gives some of its columns",
            SOURCE,
        ),
        "Python": (python_model("a"), "it is a Python model", "model.shop.m"),
        "no alias": (
            "select x + 1 from @a",
            "one of its columns has no alias, so the warehouse names it",
            "model.shop.m",
        ),
        "no ref": (
            "select * from other.thing",
            "it selects * from other.thing, which is no ref or source",
            "model.shop.m",
        ),
        "a hook": (
            hooked(A, "alter table {{ this }} add column z int"),
            "a hook or its materialization may add columns",
            "model.shop.m",
        ),
    },
)
def test_what_hides_columns_is_blamed_all_the_way_down(guard, model, reason, culprit):
    nodes = {"a": A, **QUERIES, "m": model, "starred": "select * from @m", "named": "select id from @m"}
    write(project(nodes), "target/manifest.json")
    document = guard("inspect", "target", "--columns", "--format=json").json
    assert [
        (each["known"], each["reason"]) for each in map(document["columns"].get, ("model.shop.m", "model.shop.starred"))
    ] == [
        (False, reason),
        (False, "it selects * from m, whose columns are not all known"),
    ]
    coverage = document["coverage"]
    assert (coverage["models"], coverage["known"]) == (4, 2)
    assert coverage["hidden_by"] == [{"unique_id": culprit, "models": ["model.shop.m", "model.shop.starred"]}]


def test_a_catalog_shows_what_a_source_hid(ask_all, guard):
    assert not ask_all({"a": "select * from @raw", "m": "select x from @a"})["a"]["known"]
    report = guard("inspect", "target", "--columns").out
    assert "  1 model  source till.receipts  its columns are not known" in report
    assert "Of 2 models, all the columns are known for 1 (50%), and all the inputs are traced for 2 (100%)." in report
    columns = {name: {"index": position, "type": "int"} for position, name in enumerate("xy")}
    Path("catalog.json").write_text(json.dumps({"sources": {SOURCE: {"columns": columns}}, "nodes": {}}))
    listed = ask_all(None, "--catalog=catalog.json")["a"]
    assert (listed["known"], listed["names"], listed["unused"]) == (True, ["x", "y"], ["y"])


def write_catalog(*names):
    columns = {name: {"index": position, "type": "int"} for position, name in enumerate(names)}
    write({"sources": {SOURCE: {"columns": columns}}, "nodes": {}}, "target/catalog.json")


def test_a_model_that_builds_the_table_of_its_own_source_has_the_catalog_s_columns(ask_all):
    write_catalog("x", "y")
    listed = ask_all({"raw": source(relation_name='"shop"."main"."a"'), "a": "select * from @raw"})["a"]
    assert (listed["known"], listed["names"]) == (True, ["x", "y"])


@cases(
    ("content", "cause"),
    {
        "left empty by a failed download": ("", "is not JSON in UTF-8"),
        "the manifest under another name": ('{"sources": {}, "macros": {}}', "is not a catalog"),
    },
)
def test_a_catalog_that_was_found_and_is_of_no_use_is_named(ask_all, content, cause):
    write_project_files({"target/catalog.json": content})
    assert f"catalog.json {cause}" in ask_all({"a": "select * from @raw"})["a"]["reason"]


@cases(
    ("content", "names", "cause"),
    {
        "semicolons": ("id;city\n1;Oslo\n", [], "another delimiter"),
        "a comma at the end of each line": ("id,city,\n1,Oslo,\n", ["id", "city"], "a blank or an unusual name"),
        "too many columns": (",".join(f"c{number}" for number in range(20_001)), [], "could not be read"),
        "too long a line": (",".join(f"c{number:0999}" for number in range(2_000)), [], "could not be read"),
    },
)
def test_a_seed_whose_header_hides_columns_says_why(ask_all, content, names, cause):
    write_project_files({"seeds/stores.csv": content})
    listed = ask_all({"stores": node(kind="seed")})["stores"]
    assert (listed["known"], listed["names"]) == (False, names)
    assert cause in listed["reason"]


@cases("model", {"a damaged type": node(A, resource_type="modle"), "no from": "select * union select 1 from @raw"})
def test_a_model_is_never_known_to_have_no_columns(ask_all, model):
    assert not ask_all({"a": model})["a"]["known"]


def test_columns_that_differ_only_by_their_quotes_are_told_apart(guard):
    write_catalog("id")
    nodes = {"a": 'select 1 as id, 2 as "id"', "m": "select id from @a", "n": "select id from @raw"}
    write(project(nodes, "snowflake"), "target/manifest.json")
    listed = guard("inspect", "--columns", "--format=json").json["columns"]["model.shop.a"]
    assert (listed["names"], listed["unused"]) == (["id", '"id"'], ['"id"'])
    assert guard("inspect", "a", '--column="id"', "--format=json").json["column"]["can_drop"] == "yes"

    data = Parsed(guard("inspect", "--format=html").out).data
    [columns] = [each["columns"] for each in data["nodes"] if each["id"] == SOURCE]
    assert [data["texts"][column[0]] for column in columns] == ['"id"', "receipt_id", "id"]


def test_each_branch_and_a_snapshots_own_columns_are_known(ask_all):
    listed = ask_all(
        {"a": "select 1 as id {% if env_var('E') %}, 2 as x {% endif %}", "s": snapshot("select id from @a")}
    )
    assert (listed["a"]["known"], listed["a"]["names"]) == (True, ["id", "x"])
    assert listed["s"]["names"] == ["id", "dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to"]


def test_a_node_marks_what_yaml_documents_in_vain(guard):
    documented = {name: {"name": name} for name in ("ID", "gone", "x.field")}
    nodes = {"a": node(A, columns=documented), "open": node("select * from @raw", columns=documented)}
    write(project(nodes), "target/manifest.json")
    [shown] = guard("inspect", "target", "a", "--format=json").json["nodes"]
    assert (shown["columns"]["names"], shown["columns"]["missing"]) == (["id", "x", "y"], ["gone"])
    assert "  y\n  gone  documented in YAML, but the SQL does not give it\n" in guard("inspect", "target", "a").out
    assert "  gone        only YAML says so\n" in guard("inspect", "target", "open").out


def chain(count):
    nodes = {"m0": A, **macro("one", "1")}
    for number in range(1, count):
        nodes[f"m{number}"] = f"select id, x + {{{{ one() }}}} as x, {number} as y from @m{number // 3}"
    return nodes


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux forks")
@pytest.mark.parametrize("helper_dies", [False, True])
@pytest.mark.parametrize("question", [["--columns"], ["m0", "--column=x"]])
def test_a_second_process_gives_the_same_answer(guard, monkeypatch, question, helper_dies):
    write(project(chain(30)), "target/manifest.json")
    alone = guard("inspect", "target", *question, "--format=json")
    fork, forked = os.fork, []
    monkeypatch.setattr(os, "fork", lambda: forked.append(1) or fork())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    monkeypatch.setattr(forking, "SECONDS_BEFORE_FORK", 0)
    monkeypatch.setattr("manifest_guard.columns.question.NODES_WORTH_A_FORK", 0)
    monkeypatch.setattr(index, "_SPOOL_IN_MEMORY", 1)
    if helper_dies:
        monkeypatch.setattr(forking.SharedWork, "_serve", lambda *_: None)
    allowed = forking.may_fork.set(True)
    try:
        assert guard("inspect", "target", *question, "--format=json") == alone
    finally:
        forking.may_fork.reset(allowed)
    assert forked


def test_a_long_run_shows_its_progress_beside_the_json(guard, monkeypatch):
    write(project(chain(4)), "target/manifest.json")
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    run = guard("inspect", "target", "--columns", "--format=json")
    assert len(run.json["columns"]) == 4
    assert "manifest-guard: reading SQL: 4 of 4\n" in run.err


def test_a_long_chain_of_stars_needs_no_recursion(ask_all, ask):
    nodes = {"m0": A} | {f"m{number}": f"select * from @m{number - 1}" for number in range(1, 1100)}
    assert ask(nodes | {"last": "select x from @m1099"}, "m0.x").nodes("read_by") == ["last"]
    assert ask_all(None, "--select=m1099")["m1099"]["unused"] == ["id", "y"]


@pytest.mark.parametrize("format", ["text", "json", "html"])
def test_the_address_of_a_file_is_never_shown(guard, format):
    nodes = {"u": "select * from 'https://files.invalid/a.csv?token=hidden'", "m": "select new from @u"}
    written({"a": A}, nodes)
    for words in (["inspect", "target", "--columns"], ["diff", "target", "--state=prod"]):
        shown = guard(*words, f"--format={format}").out
        assert "a file" in shown
        assert "token" not in shown
