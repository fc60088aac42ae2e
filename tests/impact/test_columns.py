"""The effect of an edit on the edited model, and on one that reads it."""

import pytest

from tests.support.projects import broken, changed, effects, impact_of

PARENT = "select id, amount, note, kind from @raw"
OTHER = "select id, label from @raw"
CHANGED = PARENT.replace("amount", "amount * 2 as amount")
ADDED = PARENT.replace("kind", "kind, extra")
DROPPED = PARENT.replace("amount, ", "")


def under(edit, child, adapter="duckdb"):
    return changed({"p": PARENT, "o": OTHER, "c": child}, {"p": edit}, adapter)


@pytest.mark.parametrize(
    ("old", "new", "effect", "reason"),
    [
        ("select a from @raw", "SELECT\r\n  a -- why\r\nFROM @raw /* x */", "none", "comments and layout only"),
        ("with x as (select * from @raw) select t.a from x t", "select a from @raw", "none", "the same result"),
        (
            "select a from @raw r left join @raw s on r.a = s.a",
            "select a from @raw x left outer join @raw y on x.a = y.a",
            "none",
            "",
        ),
        ("select 1", "select 1 -- why", "none", "comments and layout only"),
        ("select 'a  b' as a", "select 'a b' as a", "columns", "column a changed"),
        ("select a from @raw -- x\nwhere a", "select a from @raw -- x where a", "rows", "the filter changed"),
        ("select a from @raw -- x\n{# y #} where a", "select a from @raw -- x\n{#- y #} where a", "rows", "filter"),
        ("select a, b from @raw", "select a as c, b from @raw", "columns", "a renamed to c"),
        ("select a, b from @raw", "select b, a from @raw", "columns", "columns reordered"),
        ("select a, b from @raw", "select a as b, b as a from @raw", "columns", "changed"),
        ("select a::int as a from @raw", "select a::text as a from @raw", "columns", "column a retyped"),
        ("select a as b from @raw", "select a as B from @raw", "columns", "column B changed"),
        ("select * from @raw", "select * exclude (a) from @raw", "columns", "column a removed"),
        ("select * from @raw", "select * replace (a + 1 as a) from @raw", "columns", "column a changed"),
        ("select * from @raw", "select a from @raw", "unknown", "only the warehouse knows"),
        ("select r.a from @raw r, @raw s", "select s.a from @raw r, @raw s", "columns", "column a changed"),
        ("select distinct a from @raw", "select distinct a, b from @raw", "rows", "DISTINCT"),
        (
            "select a, sum(c) s from @raw group by all",
            "select a, b, sum(c) s from @raw group by all",
            "rows",
            "grouping",
        ),
        (
            "select a, sum(c) s from @raw group by 1",
            "select a, sum(c) s, max(b) m from @raw group by 1",
            "columns",
            "m added",
        ),
        (
            "select a, sum(c) s from @raw group by 1",
            "select b, a, sum(c) s from @raw group by 1, 2",
            "rows",
            "grouping",
        ),
        ("select 1 a from @raw", "select 1 a, count(*) n from @raw", "rows", "grouping"),
        ("select a from @raw", "select a, unnest(b) u from @raw", "rows", "several rows"),
        ("select random() a, a as b", "select random() a, random() b", "columns", "changed"),
        (
            "select n from (select sum(a) over () n, b from @raw) where b",
            "select sum(a) over () n from @raw where b",
            "columns",
            "n changed",
        ),
        (
            "select s.b as c from @raw r left join (select a, coalesce(b, 0) b from @raw) s on r.a = s.a",
            "select coalesce(s.b, 0) c from @raw r left join (select a, b from @raw) s on r.a = s.a",
            "columns",
            "c changed",
        ),
        (
            "with x as (select a from @raw) select a from x",
            "with x as (select a, b from @raw) select a from x",
            "columns",
            "could fail",
        ),
        ("select 1 a union all select 2", "select 1 a union select 2", "rows", "union"),
        ("select a from @raw", "select a frm from from", "unknown", "could not be parsed"),
        ("select 1 a", f"select {'(' * 3000}1{')' * 3000} a", "unknown", "its SQL"),
        ("select 1 a", f"select {'1 + ' * 100_000}1 a", "unknown", "too long"),
        ("{# one #}", "{# two #}", "unknown", "no query"),
    ],
    ids=lambda each: each[:40],
)
def test_the_edited_model(old, new, effect, reason):
    impact = impact_of(changed({"m": old}, {"m": new}), "m")
    assert (impact.effect, impact.edited) == (effect, True)
    assert reason in impact.reason


@pytest.mark.parametrize(
    ("child", "effect"),
    [
        ("select id, note from @p", "none"),
        ("with x as (select * from @p) select id from x", "none"),
        ("select * exclude (amount) from @p", "none"),
        ("select label, p.note from @o join @p using (id)", "none"),
        ("select id from @o where exists (select * from @p where p.id = o.id)", "none"),
        ("select * from @p", "columns"),
        ("select id, amount + 1 as a, a * 2 as b from @p", "columns"),
        ("select rank() over (order by amount) r from @p", "columns"),
        ("select id, (select max(amount) from @p where p.id = o.id) m from @o", "columns"),
        ("select id, label from @o union all select id, amount from @p", "columns"),
        ("select md5(p::text) h from @p", "columns"),
        ("select id, amount.round(1) r from @p", "rows"),
        ("select coalesce(amount -> 'a', '') r from @p", "columns"),
        ("select id, date_trunc(amount, note) d from @p", "columns"),
        ("select id, (select sum(amount) from main.p) s from @p", "columns"),
        ("select id from (select id, amount from @p union all select 1, 2)", "columns"),
        ("select #2 as second from @p", "columns"),
        ("select id from @p where amount > 1", "rows"),
        ("select id from @p order by amount limit 1", "rows"),
        ("select id from @p qualify rank() over w = 1 window w as (order by amount)", "rows"),
        ("select count(*) n from @p group by amount", "rows"),
        ("select label from @o join @p on o.id = amount", "rows"),
        ("select id from (select distinct * from @p)", "rows"),
        ("select id from (select id, amount from @p union select 1, 2)", "rows"),
        ("select id from @o where id in (select amount from @p)", "rows"),
        ("select id from @p, unnest(amount) t(x)", "rows"),
        ("select id from @p pivot (sum(amount) for kind in ('a'))", "rows"),
        ("select min(columns('a.*')) from @p", "rows"),
        ("with recursive r as (select id, amount from @p union all select amount, id from r) select id from r", "rows"),
        ("-- depends_on: @p\nselect 1 as one", "unknown"),
    ],
)
def test_a_reader_of_a_changed_column(child, effect):
    outcome = under(CHANGED, child)
    assert (effects(outcome)["c"], broken(outcome)) == (effect, [])


@pytest.mark.parametrize(
    ("child", "effect", "breaks"),
    [
        ("select id from @p", "none", []),
        ("select p.* from @p", "columns", []),
        ("select id + 1 as extra, extra * 2 as twice from @p", "columns", []),
        ("select id from (select distinct * from @p)", "rows", []),
        ("select id from @p natural join (select 1 id, 2 extra)", "rows", []),
        ("select extra from @p, (select 1 extra)", "unknown", [("c", "extra")]),
        ("select extra from @p, @raw", "unknown", []),
        ("select * from @p, (select 1 extra)", "unknown", []),
        ("select * from @p union all select 1, 2, 3, 4", "unknown", [("c", None)]),
        ("select * from @p union all by name select 1 id", "columns", []),
        ("select * from @p union all select * from @raw", "rows", []),
    ],
)
def test_a_reader_of_a_model_that_gains_a_column(child, effect, breaks):
    outcome = under(ADDED, child)
    assert (effects(outcome)["c"], broken(outcome)) == (effect, breaks)


@pytest.mark.parametrize(
    ("adapter", "child"),
    [
        ("duckdb", "select * exclude (amount) from @p"),
        ("duckdb", "select amount.cents from @p"),
        ("duckdb", "select sum(amount) as amount from @p"),
        ("duckdb", "select 1 x from @p join (select 1 amount) using (amount)"),
        ("duckdb", "select amount, label from @p join @o using (id)"),
        ("postgres", "select id from @o where exists (select 1 from @p where p.amount > o.id)"),
        ("postgres", "select 1 as amount, amount + 1 as more from @p"),
        ("snowflake", 'select "AMOUNT":a.b::int as x from @p'),
        ("snowflake", "select f.value from @p, lateral flatten(input => amount) f"),
        ("bigquery", "select * except (AMOUNT) from @p"),
        ("bigquery", "select x from @p, unnest(p.amount) x"),
        ("databricks", "select `amount` from @p"),
        ("spark", "select x from @p lateral view explode(amount) t as x"),
        ("redshift", "select dateadd(day, 1, amount) d from @p"),
        ("trino", "select x from @p cross join unnest(amount) as t(x)"),
        ("athena", "select count(*) filter (where amount > 0) n from @p"),
        ("clickhouse", "select sumIf(amount, id > 1) s from @p"),
        ("clickhouse", "select e from @p array join amount as e"),
        ("clickhouse", "with amount + 1 as more select more from @p final"),
        ("postgres", "select e.value from @p cross join lateral jsonb_array_elements(p.amount) e"),
        ("postgres", "select g from @p, generate_series(1, amount) g"),
        ("snowflake", "select * from @p pivot (sum(amount) for kind in ('a'))"),
        ("snowflake", "select * from @p unpivot (w for n in (amount, id))"),
        ("trino", "select transform(note, e -> e + amount) x from @p"),
        ("sqlserver", "select s.value from @p cross apply string_split(p.amount, ',') s"),
        ("sqlserver", "select top 3 x = [Amount] from @p"),
    ],
)
def test_a_reader_of_a_lost_column_breaks(adapter, child):
    assert [(name, column.lower()) for name, column in broken(under(DROPPED, child, adapter))] == [("c", "amount")]


@pytest.mark.parametrize(
    ("adapter", "child"),
    [
        ("duckdb", "select 1 as amount, amount + 1 as more from @p"),
        ("snowflake", "select amount from @p join @raw using (id)"),
        ("duckdb", "select 1 x from (select 1 amount) where exists (select 1 from @p where amount > 0)"),
        ("duckdb", "select amount.id from @p as amount"),
        ("duckdb", "select note.amount from @p"),
        ("duckdb", "select [amount + 1 for amount in note] x from @p"),
        ("duckdb", "select list_transform(note, amount -> amount + 1) x from @p"),
        ("duckdb", "select {'amount': 1} x, struct_pack(amount := 1) y from @p"),
        ("postgres", "select id as amount from @p order by amount"),
        ("snowflake", "select id as amount from @p where amount > 1"),
        ("bigquery", "select 1 x from @p, unnest(note) group by amount"),
        ("clickhouse", "select amount + 1 as more, id as amount from @p"),
        ("clickhouse", "select * except (amount) from @p"),
        ("duckdb", "with unused as (select amount from @p) select id from @p"),
        ("duckdb", "select * rename (amount as total) from @p"),
        ("duckdb", "select {{ package.columns() }}, amount + 1 as more from @p"),
        ("duckdb", "select missing_before from @p"),
    ],
)
def test_a_name_that_can_mean_something_else_is_no_break(adapter, child):
    assert broken(under(DROPPED, child, adapter)) == []


@pytest.mark.parametrize(
    ("adapter", "expression", "breaks"),
    [
        ("duckdb", "amuont + 1", True),
        ("postgres", "p.labl", True),
        ("duckdb", "rowid", False),
        ("postgres", "current_schema || user", False),
        ("bigquery", "_TABLE_SUFFIX", False),
        ("bigquery", "date_trunc(note, week(monday))", False),
        ("snowflake", "metadata$filename", False),
        ("snowflake", "my_function(fortnight, id)", False),
        ("snowflake", "orders_sequence.nextval", False),
        ("snowflake", '"amount"', False),
        ("redshift", "sysdate", False),
    ],
)
def test_an_edit_that_reads_what_was_never_there(adapter, expression, breaks):
    before = {"p": PARENT, "c": "select id from @p"}
    assert bool(broken(changed(before, {"c": f"select id, {expression} as x from @p"}, adapter))) == breaks


@pytest.mark.parametrize(
    ("adapter", "spelled", "breaks"),
    [
        ("snowflake", '"amount"', True),
        ("snowflake", '"AMOUNT"', False),
        ("postgres", '"Amount"', True),
        ("duckdb", '"Amount"', False),
        ("clickhouse", "Amount", True),
    ],
)
def test_case_follows_the_dialect(adapter, spelled, breaks):
    outcome = under(PARENT.replace("amount", f"amount as {spelled}"), "select amount from @p", adapter)
    assert bool(broken(outcome)) == breaks


@pytest.mark.parametrize(
    ("adapter", "old", "new"),
    [
        ("databricks", "date_format(d, 'YYYY')", "date_format(d, 'yyyy')"),
        ("bigquery", "format_date('%e', d)", "format_date('%-d', d)"),
        ("snowflake", "nth_value(a, 2) from last over (order by d)", "nth_value(a, 2) over (order by d)"),
        ("bigquery", "tools.Half(a)", "tools.half(a)"),
        ("clickhouse", "(with 1 as one select one)", "(with 2 as one select one)"),
        ("redshift", r"a ~ '\d'", "a ~ 'd'"),
        ("postgres", "(a || d) + 1", "a || d + 1"),
    ],
)
def test_what_the_parser_takes_for_the_same_may_differ(adapter, old, new):
    outcome = changed({"m": f"select {old} as x from @raw"}, {"m": f"select {new} as x from @raw"}, adapter)
    assert effects(outcome)["m"] != "none"


@pytest.mark.parametrize(
    ("sql", "reworded"),
    [
        ("WITH b AS (SELECT t.a FROM @raw AS t) -- why\nSELECT b.a FROM b", False),
        ("with x as (select a from @raw) select a from x;", True),
        ("with x as (select a, from @raw) select a from x", True),
        ("\ufeffwith x as (select a from @raw r) select a from x", True),
        ("with user as (select a from @raw) select a from user", True),
        ("with x as (select\N{NO-BREAK SPACE}a from @raw) select a from x", True),
    ],
)
def test_a_slip_that_the_parser_forgives_leaves_the_model_to_be_built(sql, reworded):
    before = {"m": "with x as (select a from @raw r) select a from x", "c": "select * from @m"}
    outcome = changed(before, {"m": sql}, "redshift")
    assert (effects(outcome), impact_of(outcome, "m").reworded) == ({"m": "none", "c": "none"}, reworded)


def test_a_rename_that_every_reader_follows_changes_nothing_below():
    before = {"p": PARENT, "c": "select amount as due from @p", "d": "select * from @c"}
    after = {"p": PARENT.replace("amount", "amount as total"), "c": "select total as due from @p"}
    outcome = changed(before, after, skip_unaffected=True)
    assert effects(outcome) == {"p": "columns", "c": "none", "d": "none"}
    assert outcome.plan.build == ["model.shop.c", "model.shop.p"]


def test_what_computes_with_a_retyped_column_may_fail_and_block_its_readers():
    before = {"p": PARENT, "c": "select id, amount * 2 as x from @p", "d": "select id from @c"}
    outcome = changed(before, {"p": PARENT.replace("amount", "amount::text as amount")})
    assert effects(outcome) == {"p": "columns", "c": "unknown", "d": "unknown"}


@pytest.mark.parametrize("instead", ["{{ package.more() }} as z", "unnest(parts) as z"])
def test_a_column_that_may_have_moved_into_other_code_is_not_lost(instead):
    assert broken(under(PARENT.replace("amount", instead), "select amount from @p")) == []


def test_an_unnested_value_hides_a_column_of_its_name():
    child = "select extra from @p, unnest(note) as extra"
    assert broken(under(ADDED, child, "bigquery")) == []


def test_an_adapter_with_no_known_dialect_is_not_understood():
    outcome = under(DROPPED, "select amount from @p", "teradata")
    assert (effects(outcome), broken(outcome)) == ({"p": "unknown", "c": "unknown"}, [])
