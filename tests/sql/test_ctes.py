"""A CTE stands for its query. A fault in it counts only where the warehouse looks at it."""

from tests.support.sql_cases import AMOUNT_CHANGES, AMOUNT_GOES, Case, answer, cases

RECURSION = "r as (select id as a, amount as b from @p union all select b, a from {name} where a < 9) select a from r"


@cases(
    Case(
        "and passes it on",
        "with s as (select id, amount from @p), t as (select * from s) select * from t",
        "columns ~amount",
    ),
    Case("and nothing reads it", "with s as (select id, amount from @p) select id from s", "none"),
    Case(
        "and its list names it by position",
        "with s(a, b) as (select id, amount from @p) select a, b from s",
        "columns ~b",
    ),
    Case("and its list stops before it", "with s(a) as (select id, amount from @p) select * from s", "columns ~amount"),
    Case(
        "and an inner CTE hides it",
        "with s as (select amount from @p) select * from (with s as (select 1 as amount) select * from s) t",
        "none",
    ),
    Case(
        "and an inner CTE of its name reads it",
        "with s as (select amount from @p) select * from (with s as (select * from s) select * from s) t",
        "columns ~amount",
    ),
    Case(
        "and an inner union of its name reads it",
        "with s as (select amount from @p) select * from (with s as (select * from s union all select 1) select *"
        " from s) t",
        "rows",
    ),
    Case(
        "and an inner CTE does not outlive its query",
        "with s as (select amount from @p) select s.amount from (with s as (select 1 as x) select * from s) t, s",
        "columns ~amount",
    ),
    Case(
        "and a table with a schema is not the CTE",
        "with s as (select amount from @p) select amount from other.s",
        "none",
    ),
    Case("and inside itself its name is a table's", "with s as (select * from s) select id from @p", "none"),
    Case(
        "and a union reads a table of its name in a schema",
        "with s as (select id, amount from @p union all select 1, 2 from other.s) select id, amount from s",
        "columns ~amount",
    ),
    *[
        Case("and recursion moves it to another column", "with recursive " + RECURSION.format(name="r"), "rows"),
        Case("and recursion needs no keyword", "with " + RECURSION.format(name="r"), "rows", on="snowflake"),
        Case("and recursion spells the name otherwise", "with recursive " + RECURSION.format(name="R"), "rows"),
    ],
    Case(
        "and the keyword alone is no recursion",
        "with recursive s as (select id, amount from @p union all select 1, 2) select * from s",
        "columns ~amount",
    ),
    Case(
        "and a later CTE is read first",
        "with s as (select * from t), t as (select amount from @p) select * from s",
        "unknown",
        says="before defining it",
    ),
    Case(
        "and its name is defined twice",
        "with s as (select id from @p), s as (select amount from @p) select * from s",
        "unknown",
        says="defines a CTE twice",
    ),
    Case(
        "and Jinja names it",
        "with {{ env_var('x') }} as (select amount from @p) select * from s",
        "unknown",
        says="not a named query",
    ),
    Case(
        "and it is a scalar for a whole union",
        "with amount as x select x from @p union all select 1",
        "unknown",
        on="clickhouse",
        says="not a named query",
    ),
    Case(
        "and a macro writes the query of the next",
        "with s as (select amount from @p), t as ({{ kit.all_of('s') }}) select id from t",
        "unknown",
    ),
    p=AMOUNT_CHANGES,
)
def test_a_cte_holds_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case("it is renamed", "with <<s|t>> as (select id from @p) select id from <<s|t>>", "none"),
    Case(
        "it becomes a subquery",
        "<<with s as (select id from @p) select id from s|select id from (select id from @p) s>>",
        "none",
    ),
    Case(
        "its list of names is reordered",
        "with s(<<a, b|b, a>>) as (select id, note from @p) select a from s",
        "columns ~a",
    ),
    Case("its list hides the old name", "with s<<|(a)>> as (select id from @p) select id from s", "breaks id"),
    Case(
        "a recursion stops elsewhere",
        "with recursive r(n) as (select 1 union all select n + 1 from r where n < <<3|4>>) select 1 as x from r",
        "rows",
    ),
    Case(
        "a recursion hides an outer CTE of its name",
        "with r as (select <<id|note>> as a from @p) select a from (with recursive r as (select 1 as a"
        " union all select a + 1 from r) select a from r) t",
        "none",
    ),
    Case(
        "a recursion takes another step",
        "with recursive r(n) as (select 1 union all select n + <<1|2>> from r where n < 9) select 1 as x from r",
        "rows",
    ),
    Case(
        "a recursion looks for cycles in another column",
        "with recursive r(a, b) as (select 1, 2 union all select b, a from r) cycle <<a|b>> set seen using path"
        " select a from r",
        "rows",
        on="postgres",
    ),
    Case(
        "a recursion is searched by another column",
        "with recursive r(a, b) as (select 1, 2 union all select b, a"
        " from r) search depth first by <<a|b>> set place select a from r",
        "rows",
        on="postgres",
    ),
    Case(
        "a recursion has another key",
        "with recursive r(a, b) using key (<<a|b>>) as (select 1, 2 union select b, a from r) select a from r",
        "rows",
    ),
    Case(
        "a recursion may give a column that its list lacks",
        "with recursive r(a) as (select 1 union all select a from r) search depth first by a set place"
        " select <<a|place>> as x from r",
        "unknown; doubt: name",
        on="postgres",
    ),
)
def test_a_cte_is_edited(case):
    assert answer(case) == case.expected


@cases(
    Case("and is read", "with s as (select id, amount from @p) select id from s", "breaks amount"),
    Case(
        "and is read through another",
        "with s as (select id, amount from @p), t as (select id from s) select id from t",
        "breaks amount",
    ),
    Case(
        "and is read only by one that nothing reads",
        "with s as (select id, amount from @p), t as (select id from s) select id from @p",
        "columns",
    ),
    Case(
        "and a sound one after it is read",
        "with s as (select amount from @p), t as (select id from @p) select id from t",
        "columns",
    ),
    Case(
        "and a subquery after the fault has a CTE of its own",
        "select amount, (with s as (select 1 as x) select x from s) as y from @p",
        "breaks amount",
    ),
    p=AMOUNT_GOES,
)
def test_a_cte_reads_a_lost_column(case):
    assert answer(case) == case.expected
