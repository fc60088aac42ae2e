"""A proof and a break rest only on SQL that the lineage models, and never on sqlglot's tree alone."""

import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.projects import broken, changed, effects, impact_of, unchecked, written

PARENT = "select 1 as id, 2 as amount, 'a' as note"
COUNTING = "select count(*) as n from @m"


def edited(old, new, adapter="duckdb", reader=COUNTING):
    """Return the outcome of editing the model `m`, which has the parent `p` and the reader `c`."""
    return changed({"p": PARENT, "m": old, "c": reader}, {"m": new}, adapter)


@pytest.mark.parametrize(
    ("adapter", "old", "new"),
    [
        ("fabric", "cast(amount as real)", "cast(amount as float)"),
        ("fabric", "cast(note as text)", "cast(note as ntext)"),
        ("fabric", "datepart(w, note)", "datepart(ww, note)"),
        ("postgres", "amount::real", "amount::float"),
        ("postgres", "null::real", "null::float"),
        ("postgres", "note not like any (array['a'])", "not note like any (array['a'])"),
        ("snowflake", "amount::number", "amount::decimal"),
        (
            "bigquery",
            "(select json_value(e.key) from unnest(note) e)",
            "(select json_value(e.Key) from unnest(note) e)",
        ),
        ("bigquery", "shop.p.note.key", "shop.p.note.Key"),
        ("trino", "cast(amount as real)", "cast(amount as {{ dbt.type_float() }})"),
        ("trino", "cast(amount as float)", "cast(amount as {{ dbt.type_float() }})"),
        ("databricks", "note::string", "note::{{ dbt.type_string() }}"),
        ("duckdb", "note::string", "note::{{ api.Column.translate_type('string') }}"),
        ("duckdb", "try_cast(note as int)", "{{ dbt.safe_cast('note', 'int') }}"),
    ],
)
def test_two_texts_with_one_tree_differ(adapter, old, new):
    outcome = edited(f"select id, {old} as x from @p", f"select id, {new} as x from @p", adapter, "select x from @m")
    assert (impact_of(outcome, "m").changed, effects(outcome)["c"], broken(outcome)) == (["x"], "columns", [])


def test_such_a_difference_shows_beside_another_edit():
    old = "select id, cast(amount as real) as x from @p"
    outcome = edited(old, old.replace("real) as x", "float) as x, note"), "fabric", "select x from @m")
    assert effects(outcome)["c"] == "columns"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("select id from @p union all select null::real", "select id from @p union all select null::float"),
        ("select id from @p group by id, rollup(id)", "select id from @p group by distinct id, rollup(id)"),
        ("(select 1 a union select 2) intersect select 2", "select 1 a union select 2 intersect select 2"),
    ],
)
def test_words_outside_any_named_column_count(old, new):
    assert effects(edited(old, new, "postgres"))["m"] == "rows"


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("select id from @p where id != 1", "SELECT id\nFROM @p -- why\nWHERE id != 1", "comments and layout only"),
        ("select 1 as a union all select 2 as a", "select 1 as a union all select 2 as b", "the same result"),
        ("select x.id from @p x", "select y.id from @p y", "the same result"),
        ("select id::text as a from @p", "select cast(id as text) as a from @p", "the same result"),
        ("select id from @p", "select {{ 'id' }} from @p", "the same result"),
    ],
)
def test_only_comments_and_layout_are_called_so(old, new, reason):
    impact = impact_of(edited(old, new), "m")
    assert (impact.effect, impact.reason) == ("none", reason)


@pytest.mark.parametrize(
    ("adapter", "sql", "construct"),
    [
        ("bigquery", "select id, amount / 2 as half from @p |> where half > 1", "pipe syntax"),
        ("databricks", "from @p |> limit 1 |> where id > 1", "pipe syntax"),
        ("duckdb", "select * similar to 'a.*' from @p union all select 1, 2", "a pattern"),
        ("duckdb", "select p.* like 'a%' from @p p union all select 1, 2", "a pattern"),
        ("snowflake", "select * ilike 'a%' from @p", "not modelled"),
        (
            "snowflake",
            "select n from @p match_recognize (measures count(*) as n pattern (a) define a as true)",
            "MATCH",
        ),
        ("clickhouse", "select * apply(sum) from @p", "not modelled"),
        ("postgres", "select id into other from @p", "INTO"),
    ],
)
def test_what_is_not_listed_is_unchecked(adapter, sql, construct):
    outcome = edited("select id from @p", sql, adapter)
    assert (outcome.verdict, effects(outcome), broken(outcome)) == ("unproved", {"m": "unknown", "c": "unknown"}, [])
    assert construct in unchecked(outcome)["m"]


@pytest.mark.parametrize(
    "sql",
    [
        "select " + "date(" * 28 + "1" + ")" * 28,
        "select 1 " + "limit (select 1 " * 28 + ")" * 28,
        "select " + "struct(" * 28 + "1" + ")" * 28,
    ],
    ids=["calls", "limits", "types"],
)
def test_the_parser_gives_up_where_each_level_of_nesting_doubles_its_work(sql):
    assert "nested too deeply" in unchecked(edited("select id from @p", sql))["m"]


@pytest.mark.parametrize(
    ("adapter", "step", "effect"),
    [
        ("bigquery", "|> distinct", "unknown"),
        ("bigquery", "where id > 0 |> distinct", "unknown"),
        ("fabric", "for json auto", "rows"),
    ],
)
def test_a_step_after_a_star_proves_nothing(adapter, step, effect):
    before = {"p": PARENT, "m": f"select * from @p {step}", "c": COUNTING}
    outcome = changed(before, {"p": PARENT.replace("2 as", "3 as")}, adapter)
    assert effects(outcome)["c"] == effect


@pytest.mark.parametrize(
    ("adapter", "call", "effect"),
    [
        ("duckdb", "each_of(note)", "rows"),
        ("duckdb", "array_rows(note)", "rows"),
        ("duckdb", "upper(note)", "columns"),
        ("postgres", "json_object_keys(note)", "rows"),
        ("postgres", "regexp_split_to_table(note, ',')", "rows"),
        ("postgres", "btrim(note)", "columns"),
        ("databricks", "stack(2, id, amount)", "rows"),
        ("spark", "each_of(note)", "rows"),
        ("clickhouse", "eachOf(note)", "rows"),
        ("snowflake", "each_of(note)", "columns"),
        ("bigquery", "tools.each_of(note)", "columns"),
    ],
)
def test_an_unknown_function_may_give_several_rows_where_the_warehouse_allows_it(adapter, call, effect):
    assert effects(edited("select id from @p", f"select id, {call} as x from @p", adapter))["m"] == effect


def test_an_unknown_function_hides_no_lost_column():
    outcome = edited(
        "select id, amount from @p", "select id, each_of(note) as x from @p", reader="select amount from @m"
    )
    assert broken(outcome) == [("c", "amount")]


@pytest.mark.parametrize(
    ("adapter", "sql"),
    [
        ("bigquery", "select id from @p where id > _dbt_max_partition"),
        ("duckdb", "select * rename (amount as offer) from @p order by offer"),
        ("duckdb", "select list_transform([id], lambda x: x + 1) as a from @p"),
        ("trino", "select a.* from @p a join @p b using (id) union all select 1, 'a'"),
        ("trino", "select id + 1 as next from @p order by next"),
        ("spark", "select id + 1 as next, next + 1 as later from @p"),
        ("snowflake", "select f.index, f.key from @p, table(flatten(note)) f"),
        ("bigquery", "select x, o from @p, unnest(note) x with offset o"),
        ("duckdb", "with recursive t(n) as (select 1 union all select n + 1 from t where n < 3) select n from t"),
        ("clickhouse", "select id from @p order by id with fill settings max_threads = 1"),
        ("snowflake", "select f.value::int as a from @p, lateral flatten(input => note) f"),
    ],
)
def test_sound_sql_is_checked_and_passes(adapter, sql):
    assert edited("select id from @p", sql, adapter).verdict == "changes"


@pytest.mark.parametrize(
    ("adapter", "sql"),
    [
        ("snowflake", "select p.amount from @m p, @p q where p.id = q.id(+)"),
        ("clickhouse", "select amount, count(*) as n from @m group by amount with totals"),
        ("postgres", "select amount from @m where id &< id"),
    ],
)
def test_a_lost_column_breaks_a_reader_with_rare_syntax(adapter, sql):
    assert broken(edited("select id, amount from @p", "select id from @p", adapter, sql)) == [("c", "amount")]


@pytest.mark.parametrize(
    ("adapter", "old", "new"),
    [
        ("duckdb", "id != -1", "id !=-1"),
        ("duckdb", "'a'\n'b'", "'a' 'b'"),
        ("clickhouse", "toStartOfMonth(note)", "tostartofmonth(note)"),
        ("fabric", "(select 1 from dbo.Orders)", "(select 1 from dbo.orders)"),
    ],
)
def test_spacing_and_case_that_a_warehouse_reads_are_more_than_layout(adapter, old, new):
    outcome = edited(f"select {old} as x from @p", f"select {new} as x from @p", adapter)
    assert outcome.verdict != "same"
    assert "layout" not in impact_of(outcome, "m").reason


def test_a_name_that_the_warehouse_makes_up_is_no_break():
    outcome = edited("select id from @p", "select id, count(*) from @p group by 1 order by count", "postgres")
    assert (outcome.verdict, broken(outcome)) == ("unproved", [])


@pytest.mark.parametrize(
    ("adapter", "clause"), [("spark", "where next > 1"), ("databricks", "where next > 1"), ("trino", "group by next")]
)
def test_an_alias_breaks_a_clause_that_cannot_read_it(adapter, clause):
    assert broken(edited("select id from @p", f"select id + 1 as next from @p {clause}", adapter)) == [("m", "next")]


@pytest.mark.parametrize(("adapter", "breaks"), [("clickhouse", [("c", "name")]), ("duckdb", [])])
def test_clickhouse_renames_a_joined_column_that_the_left_table_gains(adapter, breaks):
    joined = "select o.id, u.name from @p o join @u u on o.id = u.id"
    before = {"p": PARENT, "u": "select 1 as id, 'x' as name", "m": joined, "c": "select name from @m"}
    assert broken(changed(before, {"p": f"{PARENT}, 'y' as name"}, adapter)) == breaks


_TYPES = st.sampled_from(["real", "float", "text", "ntext", "int", "integer", "numeric", "decimal"])
_PLACES = st.sampled_from(
    [
        "select cast(id as {}) as a from @p",
        "select id from @p where cast(id as {}) = 1",
        "select id from @p union all select cast(null as {})",
        "select a from (select cast(id as {}) as a, note from @p) t",
        "select p.id from @p p join @p q on p.id = cast(q.id as {})",
        "select max(id) as a from @p group by cast(note as {})",
        "select case when exists (select 1 from @p) then cast(null as {}) end as a",
    ]
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(_PLACES, _TYPES, _TYPES, st.sampled_from([" ", "\n", " /* x */ "]))
def test_a_query_is_proved_the_same_exactly_if_its_words_are(tmp_path_factory, place, old, new, space):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("words"))
        outcome = edited(place.format(old), place.format(new).replace(" ", space) + " -- why", "fabric")
    assert (effects(outcome)["m"] == "none") == (old == new)


def test_the_command_line_passes_over_a_compiled_build_of_sqlglot(tmp_path):
    shutil.copytree(Path(sqlglot.__file__).parent, tmp_path / "sqlglot")
    (tmp_path / "sqlglot" / f"parser{EXTENSION_SUFFIXES[0]}").touch()  # Python prefers this, and would fail on it.
    written({"m": "select 1 as id"}, {"m": "select 2 as id"})
    command = [sys.executable, "-m", "manifest_guard", "diff", "target", "--state=prod", "--format=json"]
    run = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, check=True)
    assert json.loads(run.stdout)["verdict"] == "changes"
