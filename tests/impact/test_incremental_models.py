"""An incremental model is refreshed, or built twice, only when its edit does not reach production by a plain run."""

import pytest

from tests.support.projects import (
    cases,
    changed,
    compiled,
    contracted,
    doubts,
    generic,
    incremental,
    macro,
    name_of,
    node,
    python_model,
    said,
    snapshot,
    table,
    view,
)

ROW = "select 1::int as id, 2::int as amount"
GAINS, LOSES = f"{ROW}, 3 as tax", "select 1::int as id"
RETYPES = "select 1::int as id, 2::double as amount"
BRANCH = " {% if is_incremental() %}where id > 0{% endif %}"
BOTH_WAYS = pytest.mark.parametrize("impact", [True, False], ids=["with impact", "without impact"])


def needs(outcome):
    lists = {"refresh": outcome.plan.full_refresh, "twice": outcome.plan.build_twice}
    return {need for need, models in lists.items() if "model.shop.m" in models}


@BOTH_WAYS
@cases(
    ("old", "new", "expected"),
    {
        "its query changes": (incremental(ROW), incremental(ROW.replace("2", "3")), {"refresh"}),
        "a string in it changes in spacing": (
            incremental("select 'a b' a"),
            incremental("select 'a  b' a"),
            {"refresh"},
        ),
        "it gains comments": (incremental(ROW + BRANCH), incremental(f"/* a */ {ROW} -- b\n{BRANCH}"), set()),
        "its config call changes": (incremental(ROW), incremental("{{ config (tags='a') }}" + ROW), set()),
        "its branch changes": (incremental(ROW + BRANCH), incremental(ROW + BRANCH.replace("0", "1")), {"twice"}),
        "it is new, with a branch": (None, incremental(ROW + BRANCH), {"twice"}),
        "it is new, with none": (None, incremental(ROW), set()),
        "it was a table": (ROW, incremental(ROW), {"refresh"}),
        "it was a table, with a branch": (ROW + BRANCH, incremental(ROW + BRANCH), {"refresh", "twice"}),
        "it was a view, which dbt replaces": (view(ROW), incremental(ROW), set()),
        "it becomes a table": (incremental(ROW + BRANCH), ROW + BRANCH.replace("0", "1"), set()),
        "it is a table with a branch": (ROW + BRANCH, LOSES + BRANCH.replace("0", "1"), set()),
        "it is always refreshed": (
            incremental(ROW, full_refresh=True),
            incremental(LOSES + BRANCH, full_refresh=True),
            set(),
        ),
        "it is disabled": (incremental(ROW), incremental(LOSES + BRANCH, enabled=False), set()),
        "its key becomes a list of one": (
            incremental(ROW, unique_key="id"),
            incremental(ROW, unique_key=["id"]),
            set(),
        ),
        "its Python changes in a comment's place": (
            python_model(code="a = 1 -- 2", materialized="incremental"),
            python_model(code="a = 1 -- 3", materialized="incremental"),
            {"refresh"},
        ),
        "its Python changes in line endings": (
            python_model(code="a = 1\nb = 2", materialized="incremental"),
            python_model(code="a = 1\r\nb = 2", materialized="incremental", tags=["a"]),
            set(),
        ),
        "its Python changes in line endings beside a config": (
            python_model(code="a = 1\nb = 2", materialized="incremental"),
            python_model(code="a = 1\r\nb = 2", materialized="incremental", on_schema_change="fail"),
            set(),
        ),
        "a var compiles otherwise beside a tag": (
            compiled("select {{ var('a') }} as id", "select 1 as id", materialized="incremental"),
            compiled("select {{ var('a') }} as id", "select 2 as id", materialized="incremental", tags=["a"]),
            {"refresh"},
        ),
        "a var compiles otherwise": (
            compiled("select {{ var('a') }} as id", "select 1 as id", materialized="incremental"),
            compiled("select {{ var('a') }} as id", "select 2 as id", materialized="incremental"),
            {"refresh"},
        ),
        "its Jinja is respaced": (incremental("select {{ 1 }} as id"), incremental("select {{1}} as id"), set()),
        "its Jinja changes": (incremental("select {{ 1 }} as id"), incremental("select {{ 2 }} as id"), {"refresh"}),
        "it is removed": (incremental(ROW), None, set()),
    },
)
def test_what_a_model_needs_when(old, new, expected, impact):
    assert needs(changed({"m": old}, {"m": new}, impact=impact)) == expected


@BOTH_WAYS
def test_an_edited_macro_counts_where_it_is_called(impact):
    before = {"m": incremental("select {{ limit() }} as id"), **macro("limit", "1")}
    assert needs(changed(before, macro("limit", "2"), impact=impact)) == {"refresh"}
    before["m"] = incremental(ROW + BRANCH.replace("0", "{{ limit() }}"))
    assert "twice" in needs(changed(before, macro("limit", "2"), impact=impact))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("unique_key", "id"), ("incremental_strategy", "append"), ("partition_by", "id"), ("partitioned_by", "id")),
        *(("cluster_by", "id"), ("event_time", "id"), ("batch_size", "day"), ("begin", "2020-01-01")),
    ],
)
def test_a_config_that_shaped_the_old_rows_needs_a_refresh(key, value):
    outcome = changed({"m": incremental(ROW)}, {"m": incremental(ROW, **{key: value})})
    assert (needs(outcome), said(outcome, "full-refresh-needed")[0].startswith(f"{key} changed")) == ({"refresh"}, True)


FILTERED = "select id from @p {% if is_incremental() %}where amount > 0{% endif %}"


@cases(
    ("model", "edit", "expected"),
    {
        "logic above it changes": ("select * from @p", {"p": ROW.replace("2", "3")}, set()),
        "its branch reads a changed column": (FILTERED, {"p": ROW.replace("2", "3")}, {"twice"}),
        "the rows above it change": (FILTERED, {"p": f"{GAINS} where false"}, set()),
        "it follows a rename above it": (
            "select amount from @p",
            {"p": ROW.replace("amount", "total"), "m": incremental("select total as amount from @p")},
            set(),
        ),
        "it is commented beside a change above it": (
            "select amount from @p",
            {"p": ROW.replace("2", "3"), "m": incremental("select amount from @p -- why")},
            set(),
        ),
        "its branch is only reworded": (FILTERED, {"m": incremental(FILTERED.replace("where", "WHERE"))}, set()),
        "it gains a branch": ("select id from @p", {"m": incremental(FILTERED)}, {"twice"}),
        "it gains a filter": ("select id from @p", {"m": incremental("select id from @p where id > 0")}, {"refresh"}),
        "its star is another table's": (
            "select a.* from @raw a, @raw b",
            {"m": incremental("select b.* from @raw a, @raw b")},
            {"refresh"},
        ),
        "a macro gives it a branch": (None, {"m": incremental("select id from @p {{ recent() }}")}, {"twice"}),
    },
)
def test_what_the_sql_shows_when(model, edit, expected):
    assert needs(changed({"p": ROW, "m": model and incremental(model), **macro("recent", BRANCH)}, edit)) == expected


@pytest.mark.parametrize(
    ("change", "setting", "words", "may_fail"),
    [
        ("added", "ignore", "silently goes without it", False),
        ("added", "append_new_columns", "null in old rows", False),
        ("added", "sync_all_columns", "null in old rows", False),
        ("removed", "append_new_columns", "null in new rows", False),
        ("removed", "sync_all_columns", "dropped with its data", False),
        ("retyped", "ignore", "keeps the old type", True),
        ("retyped", "append_new_columns", "keeps the old type", True),
        ("retyped", "sync_all_columns", "altered in place", True),
    ],
)
def test_what_production_does_with_a_column(change, setting, words, may_fail):
    sql = {"added": GAINS, "removed": LOSES, "retyped": RETYPES}[change]
    outcome = changed(*({"m": incremental(each, on_schema_change=setting)} for each in (ROW, sql)))
    [finding] = [each for each in outcome.findings if each.rule == "full-refresh-needed"]
    assert (f" {change} under" in finding.message, words in finding.message, finding.severity) == (
        True,
        True,
        "warning",
    )
    assert doubts(outcome) == ({"m": "production"} if may_fail else {})


def test_other_logic_needs_a_refresh_though_a_dropped_column_does_not():
    outcome = changed(
        *({"m": incremental(each, on_schema_change="sync_all_columns")} for each in (ROW, "select 5::int as id"))
    )
    assert [each.severity for each in outcome.findings if each.rule == "full-refresh-needed"] == ["warning", "note"]
    assert needs(outcome) == {"refresh"}


@cases(
    ("types", "words"),
    {
        "added": ({"id": "int", "amount": "int", "tax": "int"}, ["column tax added"]),
        "removed": ({"id": "int"}, ["column amount removed"]),
        "retyped": ({"id": "text", "amount": "text"}, ["columns id, amount retyped"]),
        "only respelled": ({"ID": "INT", "amount": "int"}, []),
        "left with no type": ({"id": None, "amount": "int"}, []),
    },
)
def test_without_impact_a_contract_shows_a_column_that_is(types, words):
    old, new = (contracted(ROW, "incremental", **each) for each in ({"id": "int", "amount": "int"}, types))
    found = said(changed({"m": old}, {"m": new}, impact=False), "full-refresh-needed")
    assert [each.partition(" under")[0] for each in found] == words


@cases(
    ("setting", "readers", "failing"),
    {
        "a model that reads it": ("ignore", {"r": "select tax from @m"}, ["r"]),
        "a snapshot that reads it": ("ignore", {"r": snapshot("select id, tax from @m")}, ["r"]),
        "a test of it": ("ignore", {"r": generic("not_null", "m", "tax")}, ["r"]),
        "one behind two stars": (
            "ignore",
            {"a": "select * from @m", "b": "select * from @a", "r": "select tax from @b"},
            ["r"],
        ),
        "not an analysis": ("ignore", {"r": node("select tax from @m", "analysis")}, []),
        "not a Python model": ("ignore", {"r": python_model("m", code="select tax from @m")}, []),
        "one beside a model that cannot be parsed": (
            "ignore",
            {"a": "select id from @m |> limit 1", "r": "select tax from @m"},
            ["r"],
        ),
        "not one below the first to fail": (
            "ignore",
            {"r": "select * from @m where tax > 0", "s": "select tax from @r"},
            ["r"],
        ),
        "not one that lacks another column": ("ignore", {"r": "select tpyo from @m"}, []),
        "not one that reads another column": ("ignore", {"r": "select id from @m"}, []),
        "not one with its own column of that name": (
            "ignore",
            {"a": "select 1 as tax from @m", "r": "select tax from @a"},
            [],
        ),
        "none where the run adds the column": ("append_new_columns", {"r": table("select tax from @m")}, []),
        "one behind a star and beside it": (
            "ignore",
            {"a": "select * from @m", "b": "select * from @m", "r": "select a.tax from @a as a, @b"},
            ["r"],
        ),
    },
)
def test_what_fails_in_production_until_the_new_column_is_there(setting, readers, failing):
    old, new = (incremental(each, on_schema_change=setting) for each in (ROW, GAINS))
    outcome = changed({"m": old}, {"m": new, **readers})
    assert [name_of(key) for key in outcome.impact.fail_until_refresh] == failing
    assert (doubts(outcome).get("m"), len(said(outcome, "broken-until-refresh"))) == (None, len(failing))


@cases(
    ("condition", "fails"),
    {
        "by its table's name": ("id > (select max(t.tax) from {{ this }} as t)", True),
        "bare, where it would be the outer query's": ("id > (select max(tax) from {{ this }})", True),
        "not from its own table": ("tax > (select max(id) from {{ this }})", False),
    },
)
def test_a_model_fails_on_its_own_new_column_if_it_reads_it(condition, fails):
    new = f"select * from ({GAINS}) as q {{% if is_incremental() %}}where {condition}{{% endif %}}"
    outcome = changed(*({"m": incremental(each, on_schema_change="append_new_columns")} for each in (ROW, new)))
    assert outcome.impact.fail_until_refresh == (["model.shop.m"] if fails else [])


def test_an_unedited_model_is_told_why_it_is_built_twice():
    outcome = changed({"p": ROW, "m": incremental(FILTERED)}, {"p": ROW.replace("2", "3")})
    assert said(outcome, "incremental-branch-untested")[0].startswith(
        "a changed column is read inside is_incremental()"
    )


def test_a_config_that_shaped_no_old_row_needs_no_refresh():
    config = {"lookback": 3, "merge_update_columns": ["id"], "sort": "id", "on_schema_change": "fail", "secure": True}
    assert needs(changed({"m": incremental(ROW)}, {"m": incremental(ROW, **config)})) == set()


@cases(
    ("old", "new", "words"),
    {
        "is new": (None, ROW + BRANCH, "a new model has code inside is_incremental()"),
        "was a table": (ROW + BRANCH, ROW + BRANCH, "code inside is_incremental() changed"),
        "sets another value for its branch": (
            incremental("{% set n = 0 %}" + ROW + BRANCH.replace("0", "{{ n }}")),
            "{% set n = 1 %}" + ROW + BRANCH.replace("0", "{{ n }}"),
            "code inside is_incremental() changed",
        ),
    },
)
def test_why_a_model_is_built_twice_that(old, new, words):
    [text] = said(changed({"m": old}, {"m": incremental(new)}), "incremental-branch-untested")
    assert text.startswith(words)


def test_six_of_the_readers_that_fail_in_production_are_named():
    readers = {f"r{n}": "select tax from @m" for n in range(9)}
    [text] = said(changed({"m": incremental(ROW)}, {"m": incremental(GAINS), **readers}), "broken-until-refresh")
    assert "which fails r0, r1, r2, r3, r4, r5 and 3 more" in text


def test_the_help_begins_with_the_remedy_where_no_reader_fails():
    [text] = said(changed({"m": incremental(ROW)}, {"m": incremental(GAINS)}), "full-refresh-needed")
    assert text.partition("\n")[2].startswith("To rebuild it in production:")


@cases(
    ("before", "after"),
    {
        "a new parent with other code": ({}, {"p": None, "q": GAINS}),
        "a copy of a parent that stays": ({}, {"q": ROW}),
        "a model that was already there": ({"q": ROW}, {"p": None, "q": table(ROW, unique_key="id")}),
    },
)
def test_it_is_no_rename_and_needs_a_refresh_if_a_model_turns_to(before, after):
    before = before | {"p": ROW, "m": incremental("select id from @p")}
    assert needs(changed(before, after | {"m": incremental("select id from @q")})) == {"refresh"}
