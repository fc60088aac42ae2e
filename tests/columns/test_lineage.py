"""Where a column comes from, and what it reaches."""

import json
from pathlib import Path

import pytest

from manifest_guard.sql.lineage import parsing
from tests.support.projects import SOURCE, cases, ephemeral, incremental, macro, node, python_model, snapshot, source

A = "select 1 as id, 2 as x, 3 as y, [4] as tags"
B = "select 1 as id, 5 as z, 6 as w"


@cases(
    "sql, origins",
    {
        "a name": ("select x as it from @a", "a.x"),
        "an expression": ("select case when y > 0 then x end as it from @a", "a.x a.y"),
        "a constant": ("select 1 as it from @a", ""),
        "a filter is no input": ("select x as it from @a where y > 0", "a.x"),
        "nor a join's key": ("select z as it from @a a left join @b b on a.id = b.id", "b.z"),
        "nor a group's key": ("select sum(x) as it from @a group by y", "a.x"),
        "count(*)": ("select count(*) as it from @a", ""),
        "CTEs and stars": ("with p as (select * from @a), q as (select x + 1 as it from p) select * from q", "a.x"),
        "an earlier alias": ("select x + y as total, total * 2 as it from @a", "a.x a.y"),
        "a column before an alias": ("select x as y, y as it from @a", "a.y"),
        "a window": ("select sum(x) over (partition by y) as it from @a", "a.x a.y"),
        "a named window": ("select sum(x) over w as it from @a window w as (order by y)", "a.x a.y"),
        "a union, by position": ("select x as it from @a union all select z as other from @b", "a.x b.z"),
        "a union, by name": ("select x as it, y from @a union all by name select w as y, z as it from @b", "a.x b.z"),
        "except": ("select x as it from @a except select z from @b", "a.x"),
        "using": ("select id as it from @a left join @b using (id)", "a.id"),
        "using in a full join": ("select id as it from @a full join @b using (id)", "a.id b.id"),
        "a subquery": ("select (select max(z) from @b b where b.id = a.id) as it from @a a", "a.id b.id b.z"),
        "exists": ("select exists (select * from @b where z > 0) as it from @a", "b.z"),
        "rename": ("select * rename (x as it) from @a", "a.x"),
        "replace": ("with p as (select x as it, y from @a) select * replace (y as it) from p", "a.y"),
        "a list of names": ("select it from (select x, y from @a) t (other, it)", "a.y"),
        "unnest": ("select it from @a, unnest(tags) t (it)", "a.tags"),
        "a field": ("select a.x.field as it from @a a", "a.x"),
        "a whole row": ("select to_json(b) as it from @b b", "b.id b.w b.z"),
        "a lambda": ("select list_transform(tags, t -> t + x) as it from @a", "a.tags a.x"),
        "unpivot": ("select it from @a unpivot (it for name in (x, y))", "a.x a.y"),
        "recursion": (
            "with recursive r as (select x as it, y as step from @a union all select step, step from r)"
            " select it from r",
            "a.x a.y",
        ),
        "both branches": ("select {% if env_var('E') %} x {% else %} y {% endif %} as it from @a", "a.x a.y"),
        "a source": ("select cents / 100 as it from @raw", "till.receipts.cents"),
        "a source under a star": ("with s as (select * from @raw) select cents as it from s", "till.receipts.cents"),
        "a unit of time": (
            "select datediff(day, first, last) as it from @raw",
            "till.receipts.first till.receipts.last",
        ),
    },
)
def test_the_columns_whose_values_go_into_one(ask, sql, origins):
    answer = ask({"a": A, "b": B, "m": sql}, "m.it")
    assert (answer.columns("from"), answer["untraced"]) == (origins.split(), [])


def test_the_way_up_goes_through_every_kind_of_node_nearest_first(ask):
    nodes = {
        "staged": "select * from @raw",
        "inlined": ephemeral("select id, cents / 100 as amount from @staged"),
        "history": snapshot("select * from @inlined"),
        "kept": incremental("select amount from @history"),
    }
    assert [(each["unique_id"], each["column"]) for each in ask(nodes, "kept.amount")["from"]] == [
        ("snapshot.shop.history", "amount"),
        ("model.shop.inlined", "amount"),
        ("model.shop.staged", "cents"),
        (SOURCE, "cents"),
    ]
    assert ask(None, "receipts.cents").columns("reaches") == [
        "history.-",
        "history.amount",
        "inlined.amount",
        "kept.-",
        "kept.amount",
        "staged.cents",
    ]


def test_a_source_on_a_models_table_is_that_model(ask):
    nodes = {"a": A, "raw": source(relation_name='"shop"."main"."a"'), "m": "select x as it from @raw"}
    assert ask(nodes, "m.it").columns("from") == ["a.x", "till.receipts.x"]
    assert ask(None, "a.x").nodes("read_by") == ["m"]


@cases(
    "sql, reached",
    {
        "values": ("select x as p, x + y as q, y from @a", "m.p m.q"),
        "nothing": ("select y from @a", ""),
        "a filter": ("select y from @a where x > 0", "m.-"),
        "both": ("select x from @a where x > 0", "m.- m.x"),
        "a join": ("select w from @a a join @b b on a.x = b.z", "m.-"),
        "a group by position": ("select x, count(*) as n from @a group by 1", "m.- m.x"),
        "group by all": ("select x + 1 as p, sum(y) as n from @a group by all", "m.- m.p"),
        "an aggregate beside the keys": ("select y, sum(x) as n from @a group by all", "m.n"),
        "distinct": ("select distinct * exclude (id, y, tags) from @a", "m.- m.x"),
        "qualify": ("select y from @a qualify row_number() over (order by x) = 1", "m.-"),
        "a subquery in a filter": ("select z from @b where z in (select y from @a where x > 0)", "m.-"),
        "a filter in a scalar subquery": ("select (select max(y) from @a where x > 0) as p, z from @b", "m.p"),
        "a CTE that is read": ("with p as (select y from @a where x > 0) select * from p", "m.-"),
        "a CTE that is not": ("with p as (select y from @a where x > 0) select z from @b", ""),
        "a unique key": (incremental("select x as p from @a", unique_key="p"), "m.- m.p"),
    },
)
def test_what_a_column_reaches(ask, sql, reached):
    assert ask({"a": A, "b": B, "m": sql}, "a.x").columns("reaches") == reached.split()


def test_rows_are_decided_all_the_way_down_to_the_exposures(ask):
    nodes = {
        "a": A,
        "filtered": "select y from @a where x > 0",
        "below": "select y from @filtered",
        "beside": "select y from @a",
        "reached": node(kind="exposure", reads=["below"]),
        "spared": node(kind="exposure", reads=["beside"]),
    }
    assert ask(nodes, "a.x").columns("reaches") == ["below.-", "filtered.-", "reached.-"]


@cases(
    "sql, reached",
    {
        "an alias with a column's name": ("select date as y, y as q from @near", "y"),
        "a function with its name": ("select date(y) as q from @near", ""),
        "a type with its name": ("select cast(y as date) as q, y::date as r from @near", ""),
        "a field with its name": ("select y.date as q from @near", ""),
        "a spelling": ("select near.date as StartDate from @near", "StartDate"),
    },
)
def test_far_down_a_word_is_not_mistaken_for_the_column(ask, sql, reached):
    answer = ask({"a": A, "near": "select x as date, y from @a", "far": sql}, "a.x")
    assert answer.columns("reaches") == [*(f"far.{name}" for name in reached.split()), "near.date"]


@cases(
    "model, reason",
    {
        "Python": (python_model("a"), "it is a Python model"),
        "a query": (
            "select {{ run_query('select 1')[0][0] }} as it from @a",
            "Jinja that was not understood goes into it",
        ),
        "two sources": ("select it from @raw, other.thing", "it is not certain what it takes from till.receipts"),
        "a whole source": ("select to_json(r) as it from @raw r", "any column of till.receipts may go into it"),
    },
)
def test_a_way_up_that_may_go_on_unseen_says_so(ask, model, reason):
    assert ask({"a": A, "m": model, "below": "select it from @m"}, "below.it").reasons("untraced") == {"m": reason}


def test_a_macro_is_seen_through(ask):
    nodes = {"a": A, **macro("double", "{{ name }} * 2", "name"), "m": "select {{ double('x') }} as it from @a"}
    assert ask(nodes, "m.it").columns("from") == ["a.x"]


def test_a_catalog_settles_which_source_has_a_name(ask):
    nodes = {"a": "select * from other.thing", "m": "select it from @raw, @a"}
    assert ask(nodes, "m.it")["untraced"]
    catalog = {"sources": {SOURCE: {"columns": {"it": {"index": 1, "type": "int"}}}}, "nodes": {}}
    Path("target/catalog.json").write_text(json.dumps(catalog))
    answer = ask(None, "m.it")
    assert (answer.columns("from"), answer["untraced"]) == (["till.receipts.it"], [])


@pytest.mark.parametrize(
    ("options", "origin"), [(["--target=prod"], "a.x"), (["--target=dev", "--vars=c: id"], "a.id")]
)
def test_the_target_and_the_vars_choose_the_sql(ask, options, origin):
    sql = "select {% if target.name == 'prod' %} x {% else %} {{ var('c') }} {% endif %} as it from @a"
    assert ask({"a": A, "m": sql}, "m.it", *options).columns("from") == [origin]


def test_names_are_as_people_write_them_on_snowflake(ask):
    nodes = {"a": 'select 1 as amount, 2 as "Mixed"', "m": 'select Amount + "Mixed" as total from @a'}
    assert ask(nodes, "m.TOTAL", adapter="snowflake").columns("from") == ["a.Mixed", "a.amount"]
    assert ask(None, "a.mixed").nodes("read_by") == ["m"]


def test_only_the_models_on_the_columns_way_are_parsed(ask, monkeypatch):
    nodes = {
        "a": A,
        "b": "select 1 as unrelated",
        "m": "select x as it, y from @a",
        "stops": "select y as stopped from @m",
        "beyond": "select stopped as beyond from @stops",
    }
    parsed, parse = [], parsing._parse_or_explain
    monkeypatch.setattr(parsing, "_parse_or_explain", lambda sql, dialect: (parsed.append(sql), parse(sql, dialect))[1])
    assert ask(nodes, "m.it")["can_drop"] == "yes"
    assert [word for word in ("as it", "unrelated", "beyond") if word in " ".join(parsed)] == ["as it"]


def test_a_cycle_ends(ask):
    answer = ask({"p": "select * from @q", "q": "select *, 1 as x from @p"}, "q.x")
    assert answer["can_drop"] == "unknown"
