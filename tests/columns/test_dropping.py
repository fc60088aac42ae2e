"""Who reads a column, and whether it can be dropped. Each answer is laid beside that of `diff` for the real edit."""

import json
import os
import time
from pathlib import Path

import pytest

from tests.support.checkout import checkout
from tests.support.projects import (
    SOURCE,
    broken,
    cases,
    changed,
    contracted,
    ephemeral,
    function,
    generic,
    having,
    hooked,
    incremental,
    macro,
    node,
    project,
    python_model,
    semantic_model,
    snapshot,
    source,
    table,
    unit_test_of,
    write_project_files,
)
from tests.support.samples import write

A, WITHOUT_X = "select 1 as id, 2 as x, 3 as y", "select 1 as id, 3 as y"
LISTS = macro("listed", "{{ adapter.get_columns_in_relation(table) | map(attribute='name') | join(', ') }}", "table")
PADS = macro(
    "padded",
    "{{ 'x' if 'x' in adapter.get_columns_in_relation(table) | map(attribute='name') else 'null as x' }}",
    "table",
)
STAR = {"starred": "select * from @a"}


@cases(
    "others, readers",
    {
        "a select": ({"m": "select x from @a"}, "m"),
        "a filter": ({"m": "select y from @a where x > 0"}, "m"),
        "a CTE that leaves it out later": ({"m": "with p as (select x, y from @a) select y from p"}, "m"),
        "beside a source, which cannot have it too": ({"m": "select x from @a, @raw"}, "m"),
        "exclude": ({"m": "select * exclude (x) from @a"}, "m"),
        "through stars": ({**STAR, "p": ephemeral("select * from @starred"), "m": "select x from @p"}, "m"),
        "not past a name": ({"m": "select x from @a", "below": "select x from @m"}, "m"),
        "past a reader that passes it on": ({"m": "select * from @a where x > 0", "n": "select x from @m"}, "m n"),
        "through a macro that lists columns": (
            {**LISTS, "p": "select {{ listed(ref('a')) }} from @a", "m": "select x from @p"},
            "m",
        ),
        "through a macro that lists columns further up": (
            {
                **LISTS,
                "mid": "select id, 5 as x, y from @a",
                "p": "select {{ listed(adapter.get_relation(this.database, this.schema, 'a')) }} from @mid",
                "m": "select x from @p",
            },
            "m",
        ),
        "a snapshot": ({"s": snapshot("select id, x from @a")}, "s"),
        "a singular test": ({"t": node("select 1 from @a where x < 0", "test")}, "t"),
        "a test further down": ({**STAR, "t": generic("not_null", "starred", "x")}, "t"),
        "another column's test": ({"t": generic("not_null", "a", "y", where="x > 0")}, "t"),
        "a relationship": (
            {"b": "select 1 as k", "t": generic("relationships", "b", "k", reads=["a"], to="ref('a')", field="x")},
            "t",
        ),
        "a semantic model": ({"s": semantic_model("a", measures=["x"])}, "s"),
        "a unit test": ({"m": "select y from @a", "u": unit_test_of("m", {"ref('a')": [{"x": 1}]})}, "u"),
        "a union": ({"m": "select * from @a union all select 1, 2, 3"}, "m"),
        "a contract further down": ({"m": contracted("select * from @a", id="int", x="int", y="int")}, "m"),
        "a config further down": ({"m": incremental("select * from @a", unique_key="x")}, "m"),
        "only a later run": (
            {"m": incremental("select y from @a {% if is_incremental() %} where x > 0 {% endif %}")},
            "m",
        ),
    },
)
def test_a_column_that_is_read_cannot_be_dropped(ask, others, readers):
    answer = ask({"a": A, **others}, "a.x")
    assert (answer["can_drop"], answer.nodes("read_by")) == ("no", readers.split())
    assert {name for name, _ in broken(changed({"a": A, **others}, {"a": WITHOUT_X}))} == set(readers.split())


WATERMARK = " {% if is_incremental() %} where y > (select max(x) from {{ this }}) {% endif %}"


@cases(
    "make, reason",
    {
        "a contract": (lambda sql: contracted(sql, id="int", x="int", y="int"), "its contract declares the column"),
        "a key": (lambda sql: incremental(sql, unique_key="x"), "its unique_key reads the column"),
        "a hook": (lambda sql: hooked(sql, "create index i on {{ this }} (x)"), "its post-hook reads the column"),
        "a run that refuses": (
            lambda sql: incremental(sql, on_schema_change="fail"),
            "a breaks in production: column x removed",
        ),
        "a watermark": (
            lambda sql: incremental(f"select * from ({sql}) t" + WATERMARK, on_schema_change="sync_all_columns"),
            "its query reads the column",
        ),
    },
)
def test_the_node_itself_may_need_the_column(ask, make, reason):
    answer = ask({"a": make(A)}, "a.x")
    assert (answer["can_drop"], answer["read_by"]) == ("no", [])
    assert answer.reasons("breaks")["a"].startswith(reason)
    assert changed({"a": make(A)}, {"a": make(WITHOUT_X)}).verdict == "breaks"


def test_a_table_that_production_keeps_further_down_may_need_it(ask):
    nodes = {"a": A, "m": incremental("select * from @a", on_schema_change="fail")}
    answer = ask(nodes, "a.x")
    assert (answer["can_drop"], answer["read_by"], answer.nodes("breaks")) == ("no", [], ["m"])
    assert broken(changed(nodes, {"a": WITHOUT_X}))[0][0] == "m"


@cases(
    "sql, place",
    {
        "an alias": ("select y + 1 as p, p * 2 as q from @b", ""),
        "a later filter": ("with c as (select id, rank() over () as p from @b) select * from c where p = 1", ""),
        "a later column": ("with c as (select id, y + 1 as p from @b) select *, p * 2 as q from c", ""),
        "a position": ("select id, y as p, count(*) as n from @b group by 1, 2", " in the grouping"),
        "group by all": ("select id, y as p, count(*) as n from @b group by all", " in the grouping"),
        "distinct": ("select distinct id, y as p from @b", " in DISTINCT"),
        "a union": ("select id, y as p from @b union select 1, 2", " in a union"),
        "unnest": ("select id, unnest([1, 2]) as p from @b", " in an unnest"),
    },
)
def test_a_column_that_its_own_query_uses_cannot_just_be_deleted(ask, ask_all, sql, place):
    answer = ask({"b": A, "a": sql, "m": "select id from @a"} if "id" in sql else {"b": A, "a": sql}, "a.p")
    assert answer.reasons()["a"].startswith(f"its own query uses the column{place}, so")
    assert "p" not in ask_all(None)["a"]["unused"]


@cases(
    "sql",
    {
        "listed again": "with c as (select y + 1 as p, p * 2 as q from @b) select p, q from c",
        "grouped by the parent's name": "select y as p, count(*) as n from @b group by y",
        "an aggregate": "select id, sum(y) as p from @b group by 1",
        "union all": "select id, y as p from @b union all select 1, 2",
    },
)
def test_a_line_that_nothing_else_needs_can_be_deleted(ask, sql):
    assert ask({"b": A, "a": sql}, "a.p")["can_drop"] == "yes"


@pytest.mark.parametrize(
    ("adapter", "call"), [("duckdb", "'month', day"), ("snowflake", "month, day"), ("bigquery", "day, month")]
)
def test_a_column_with_the_name_of_a_unit_is_read_where_it_is_truncated(ask, adapter, call):
    nodes = {"a": "select 1 as id, 2 as day", "m": f"select date_trunc({call}) as k from @a"}
    assert ask(nodes, "a.day", adapter=adapter).nodes("read_by") == ["m"]


@cases(
    "others",
    {
        "nothing": {},
        "other columns": {"m": "select y from @a"},
        "a star": {**STAR, "m": "select y from @starred"},
        "a namesake": {"b": "select 1 as id, 2 as x", "m": "select b.x from @a a join @b b using (id)"},
        "a comment and a string": {"m": "select 'x' as y from @a -- x"},
        "a macro that lists columns": {**LISTS, "m": "select {{ listed(ref('a')) }} from @a"},
        "a label with its table's name": {"m": "select cast('@a' as text) as origin, y from @a"},
        "a test that may store whole rows": {
            "t": node("select {{ '*' if env_var('STORE') else 1 }} from @a where y < 0", "test")
        },
        "both sides of a union": {"m": "select * from @a union all select * from @a"},
        "another column's test": {"t": generic("not_null", "a", "y")},
        "an exposure that it does not get to": {"m": "select y from @a", "e": node(kind="exposure", reads=["m"])},
        "a run that drops it too": {"m": incremental("select * from @a", on_schema_change="sync_all_columns")},
    },
)
def test_a_column_that_nothing_reads_can_be_dropped(ask, others):
    answer = ask({"a": A, **others}, "a.x")
    assert (answer["can_drop"], answer["read_by"], answer["unchecked"]) == ("yes", [], [])
    assert changed({"a": A, **others}, {"a": WITHOUT_X}).verdict == "changes"


def test_its_own_tests_read_it_but_go_with_it(ask, guard):
    answer = ask({"a": A, "t": having(generic("not_null", "a", "x"), attached_node="model.shop.a")}, "a.x")
    assert (answer["can_drop"], answer.nodes("read_by")) == ("yes", ["t"])
    last_line = guard("inspect", "target", "a", "--column=x").out.splitlines()[-1]
    assert last_line == "Can be dropped: nothing in this project reads it. Remove its 1 test with it."


@cases(
    "others, doubted, reason",
    {
        "Python": ({"m": python_model("a")}, "m", "it is a Python model"),
        "Python past a star": ({**STAR, "m": python_model("starred")}, "m", "it is a Python model"),
        "SQL that does not parse": ({"m": "select y from @a connect oddly by"}, "m", "could not be parsed"),
        "a query in Jinja": ({"m": "select {{ run_query('q')[0][0] }} as z from @a"}, "m", "Jinja"),
        "an exposure": ({"e": node(kind="exposure", reads=["a"])}, "e", "it uses a"),
        "an exposure past a star": ({**STAR, "e": node(kind="exposure", reads=["starred"])}, "e", "it uses starred"),
        "a public model": ({"m": node("select * from @a", access="public")}, "m", "it is public"),
        "no ref": ({"m": "select 1 as z from main.a"}, "m", "with no ref"),
        "distinct": ({"m": "select y from (select distinct * from @a)"}, "m", "other rows"),
        "a query in a string": ({"m": "select run('select * from @a') as z from @a"}, "m", "other rows"),
        "a whole row": ({"m": "select md5(to_json(t)) as z from @a t"}, "m", "other values in z"),
        "null in its place": ({**PADS, "m": "select {{ padded(ref('a')) }} from @a"}, "m", "other values in x"),
        "an alias in its place": ({"m": "select y as x from @a where x > 0"}, "m", "other rows"),
        "one branch": ({"m": "select {% if env_var('E') %} x {% else %} y {% endif %} as z from @a"}, "m", "x may"),
        "a test that sums it": ({"t": node("select * from @a", "test", config={"fail_calc": "sum(x)"})}, "t", "rows"),
        "a function": ({"f": function("select max(x) from @a")}, "f", "its code is not read"),
        "a hook that copies": ({"m": hooked("select * from @a", "insert into log select * from {{ this }}")}, "m", "*"),
        "a snapshot": ({"s": snapshot("select * from @a")}, "s", "would keep the column"),
        "an analysis": ({"m": node("select x from @a", "analysis")}, "m", "x may not resolve"),
    },
)
def test_doubt_is_never_yes(ask, others, doubted, reason):
    answer = ask({"a": A, **others}, "a.x")
    assert (answer["can_drop"], answer.nodes("unchecked")) == ("unknown", [doubted])
    assert reason in answer.reasons()[doubted]
    assert changed({"a": A, **others}, {"a": WITHOUT_X}).verdict != "breaks"


def test_a_break_prevails_and_the_doubt_is_still_told(ask):
    answer = ask({"a": A, "m": "select x from @a", "p": python_model("a")}, "a.x")
    assert (answer["can_drop"], answer.nodes("read_by"), answer.nodes("unchecked")) == ("no", ["m"], ["p"])


def test_a_model_that_another_target_enables_may_read_it(ask):
    manifest = project({"a": A, "m": node("select x from @a", refs=[{"name": "a"}])})
    manifest["disabled"] = {"model.shop.m": [manifest["nodes"].pop("model.shop.m")]}
    write(manifest, "target/manifest.json")
    assert ask(None, "a.x").nodes("unchecked") == ["m"]
    assert ask(None, "a.y")["can_drop"] == "yes"


def test_a_snapshot_keeps_the_column_so_its_readers_are_no_certain_break(ask):
    answer = ask({"a": A, "s": snapshot("select * from @a"), "m": "select x from @s"}, "s.x")
    assert (answer["can_drop"], answer.nodes("read_by")) == ("unknown", ["m"])
    assert ask(None, "a.x").nodes("read_by") == ["m"]
    assert ask(None, "s.dbt_valid_to").reasons("breaks") == {"s": "dbt itself reads the column"}


def test_a_column_that_no_code_shows_must_be_confirmed(ask):
    nodes = {"a": "select * from @raw", "m": "select amount from @a"}
    assert [ask(nodes, column)["can_drop"] for column in ("a.amount", "receipts.amount")] == ["no", "no"]
    assert "nothing shows that it has a column amuont" in ask(None, "a.amuont").reasons()["a"]

    documented = source(columns={"note": {"name": "note"}})
    assert [ask(nodes | {"raw": documented}, column)["can_drop"] for column in ("a.note", "receipts.note")] == [
        "yes"
    ] * 2


def test_a_property_that_no_build_reads_may_name_the_column(ask):
    fresh = source(columns={"loaded_at": {}}, loaded_at_field="loaded_at::timestamp")
    assert ask({"raw": fresh}, "receipts.loaded_at").reasons() == {
        "till.receipts": "its loaded_at_field names loaded_at"
    }
    keyed = contracted("select y from @a", y="int")
    keyed["fields"]["constraints"] = [{"type": "foreign_key", "columns": ["y"], "to": "ref('a')", "to_columns": ["x"]}]
    assert ask({"a": A, "m": keyed}, "a.x").reasons() == {"m": "its foreign key names x"}


def test_a_catalog_confirms_a_name_and_never_refuses_one(ask):
    write(project({"a": "select * from @raw"}), "target/manifest.json")
    catalog = {"sources": {SOURCE: {"columns": {"amount": {"index": 1, "type": "int"}}}}, "nodes": {}}
    Path("target/catalog.json").write_text(json.dumps(catalog))
    assert ask(None, "a.amount")["can_drop"] == "yes"
    assert ask(None, "a.amuont").reasons() == {"a": "the catalog lists no column amuont; the nearest is amount"}


def test_a_python_models_own_column_has_readers_and_is_never_yes(ask):
    nodes = {"p": having(python_model(), columns={"x": {}, "y": {}}), "m": "select x from @p"}
    assert [ask(nodes, column)["can_drop"] for column in ("p.x", "p.y")] == ["no", "unknown"]


def test_an_adapter_whose_sql_is_not_known(ask):
    assert ask({"a": A}, "a.x", adapter="made_up").reasons() == {"a": "the SQL of this adapter is not known"}


@pytest.mark.parametrize(("adapter", "can_drop"), [("duckdb", "no"), ("bigquery", "yes")])
def test_a_seeds_column_goes_by_what_a_run_does_to_its_table(ask, adapter, can_drop):
    write_project_files({"seeds/s.csv": "id,x,y\n1,2,3\n"})
    nodes = {"s": node(kind="seed", original_file_path="seeds/s.csv"), "m": "select y from @s"}
    assert ask(nodes, "s.x", adapter=adapter)["can_drop"] == can_drop
    assert ask(None, "s.y").nodes("read_by") == ["m"]


def test_a_stale_manifest_proves_nothing(guard):
    checkout("clean")
    write(project({"a": A, "m": table("select y from @a")}), "target/manifest.json")
    later = time.time() + 100
    Path("models/new.sql").write_text("select x from {{ ref('a') }}")
    os.utime("models/new.sql", (later, later))
    assert guard("inspect", "a", "--column=x").out.endswith("the manifest is older than the project.\n")
    document = guard("inspect", "--columns", "--format=json").json
    assert (document["columns"]["model.shop.a"]["unused"], document["findings"][0]["rule"]) == ([], "manifest-stale")


def test_each_reader_has_the_line_that_names_the_column(ask):
    contract = "models:\n  - name: promised\n    columns:\n      - name: id\n      - name: x_1\n"
    write_project_files({"models/promised.yml": contract, "models/promised.sql": "select * from {{ ref('a') }}"})
    nodes = {
        "a": "select 1 as id,\n  2 as x_1",
        "plain": "-- x_1\nselect 1 as id\nfrom @a a\nwhere a.x_1 > 0",
        "looped": "select id\n{% for n in [1] %}\n  , x_{{ n }}\n{% endfor %} from @a",
        "united": "select x_1\nfrom (select 1 as x_1) t\nunion all\nselect x_1\nfrom @a",
        "varied": "select {{ 1 }} as id,\n  a.{{ 'x' ~ '_1' }} as it\nfrom @a a",
        "promised": having(
            contracted("select * from @a", id="int", x_1="int"), patch_path="shop://models/promised.yml"
        ),
    }
    answer = ask(nodes, "a.x_1")
    assert [tuple(each["source"].values()) for each in (answer, *answer["read_by"])] == [
        ("models/a.sql", 2, 8),
        ("models/looped.sql", 3, 5),
        ("models/plain.sql", 4, 9),
        ("models/promised.yml", 5, 15),
        ("models/united.sql", 4, 8),
        ("models/varied.sql", 2, 5),
    ]
