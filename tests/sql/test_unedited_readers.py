"""What a change to a parent's columns does to a model that was not edited."""

from tests.support.sql_cases import (
    AMOUNT_CHANGES,
    AMOUNT_GOES,
    COLUMNS_SWAP,
    EXTRA_COMES,
    Case,
    answer,
    cases,
)


@cases(
    Case("it leaves the column out", "select id, note from @p", "none"),
    Case("it passes the column on", "select id, amount from @p", "columns ~amount"),
    Case("in capitals", "SELECT AMOUNT FROM @p", "columns ~amount"),
    Case("under another name", "select amount as x from @p", "columns ~x"),
    Case("in double quotes", 'select "amount" as x from @p', "columns ~x"),
    Case("in backticks", "select `amount` as x from @p", "columns ~x", on="bigquery"),
    Case("after its table's name", "select p.amount from @p", "columns ~amount"),
    Case("after its table's alias", "select t.amount from @p as t", "columns ~amount"),
    Case("after a quoted alias", 'select t.amount from @p "t"', "columns ~amount"),
    Case("as a struct with a field", "select amount.cents as x from @p", "columns ~x"),
    Case("another table has a column of its name", "select r.amount from @p p join @raw r on p.id = r.id", "none"),
    Case("another table's column of its name is a key", "select p.id from @p p join @raw r on p.id = r.amount", "none"),
    Case("under a star", "select * from @p", "columns ~amount"),
    Case("under its table's star", "select t.* from @o join @p t using (id)", "columns ~amount"),
    Case("under a star over a join", "select * from @p join @o using (id)", "columns ~amount"),
    Case("not under another table's star", "select o.* from @o o join @p using (id)", "none"),
    Case(
        "through two CTEs",
        "with s as (select * from @p), t as (select (amount) as x from s) select x as y from t",
        "columns ~y",
    ),
    Case(
        "a CTE leaves it out, and a distinct follows", "with s as (select id from @p) select distinct id from s", "none"
    ),
    Case("through an earlier alias", "select amount as a, a + 1 as b from @p", "columns ~a ~b"),
    Case("in arithmetic", "select id * amount - (id + 1) * 2 / 3 % 4 as x from @p", "columns ~x"),
    Case(
        "in comparisons",
        "select (amount >= 1 and (id != 2) or (note || 'a' < 'b') or not (id::int in (1))) as x from @p",
        "columns ~x",
    ),
    Case("in a case", "select case (id) when (1) then (amount) else (0) end as x from @p", "columns ~x"),
    Case("in a window", "select count(*) over (order by (amount)) as x from @p", "columns ~x"),
    Case("in casts with sizes", "select amount::decimal(9, 2)::numeric(9)::varchar(9) as x from @p", "columns ~x"),
    Case("beside is distinct from", "select id is distinct from amount as x from @p", "columns ~x"),
    Case("beside a from inside a call", "select extract(day from note) as d, amount from @p", "columns ~amount"),
    Case("before a trailing comma", "select amount, from @p", "columns ~amount"),
    Case("only a comment names it", "select id -- amount\n/* amount * / */ from @p", "none"),
    Case("only a string names it", "select id, 'amount -- ' as x from @p", "none"),
    Case("a name ends with a number", "select id as id_1, id_1 as x from @p", "none"),
    Case("the filter reads another", "select amount from @p where (id > 1)", "columns ~amount"),
    Case("the grouping reads another", "select id, kind, sum(amount) as s from @p group by id, kind", "columns ~s"),
    Case("the grouping counts to another", "select id, kind, sum(amount) as s from @p group by 1, 2", "columns ~s"),
    Case("a star is ordered by a name", "select * from @p order by id, note", "columns ~amount"),
    Case("a number in the filter is no position", "select amount from @p where id > 1 order by id", "columns ~amount"),
    Case(
        "a join's condition has a call with commas",
        "select amount from @p p join @o o on (coalesce(p.id, 0) = o.id)",
        "columns ~amount",
    ),
    *[
        Case(f"{clause} follows the table", f"select id from @p {clause}", "none")
        for clause in ("having true", "qualify true", "window w as (), v as ()", "limit 1")
    ],
    *[
        Case(f"a {kind} join follows the table", f"select note from @p {kind} join @o on true", "none")
        for kind in ("left", "right", "full", "inner")
    ],
    Case("a cross join follows the table", "select note from @p cross join @o", "none"),
    Case("a condition follows the table", "select note from @o join @p on (true)", "none"),
    Case("a new column is left out", "select id from @p", "none", p=EXTRA_COMES),
    Case(
        "a new column passes a star and is left out",
        "with s as (select * from @p) select id from s",
        "none",
        p=EXTRA_COMES,
    ),
    p=AMOUNT_CHANGES,
)
def test_a_plain_reader_passes_the_change_on_or_leaves_it_out(case):
    assert answer(case) == case.expected


@cases(
    Case("distinct compares the column", "select distinct id, amount from @p", "rows"),
    Case(
        "distinct in a CTE compares the column",
        "with s as (select distinct id, amount from @p) select id from s",
        "rows",
    ),
    Case("distinct compares an expression of it", "select distinct amount + 1 as x from @p", "rows"),
    Case("top may be followed by anything", "select top 1 id, amount from @p", "columns ~amount", on="fabric"),
    Case("as struct makes one value of the row", "select as struct id, amount from @p", "rows", on="bigquery"),
    Case("all may hide a star", "select all id, amount from @p", "columns ~amount"),
    Case("the filter reads it", "select id from @p where amount > 1", "rows"),
    Case("the filter reads it before another", "select id from @p p where p.amount > id", "rows"),
    Case("the filter reads its alias", "select amount as x from @p where x > 1", "rows"),
    Case(
        "the filter reads it from a CTE",
        "with s as (select amount as x from @p) select 1 as y from s where x > 1",
        "rows",
    ),
    Case("a join reads it", "select label from @o o join @p p on o.id = p.amount", "rows"),
    Case("using names it", "select p.id from @p p join @raw using (amount)", "rows"),
    Case("the grouping counts to it", "select id, amount from @p group by 1, 2", "rows"),
    Case("the ordering counts to it", "select amount, id from @p order by 1 limit 5", "rows"),
    Case(
        "the ordering counts to it after a grouping",
        "select id, sum(amount) as s from @p group by id order by 2 limit 5",
        "rows",
    ),
    Case("the ordering counts under a star", "select * from @p order by 2 limit 5", "rows"),
    Case(
        "the ordering counts past a star",
        "select o.*, amount from @o o join @p using (id) order by 3 limit 5",
        "rows",
    ),
    Case("the grouping takes all", "select id, amount from @p group by all", "rows"),
    Case("the ordering takes all", "select id, amount from @p order by all", "rows"),
    Case("a star is grouped", "select * from @p group by id", "rows"),
    Case("a union compares it", "select id, amount from @p union (from @o)", "rows"),
    Case("an except compares it", "select id, amount from @p where true except (from @o)", "rows"),
    Case("an intersect compares it", "select id, amount from @p where true intersect (from @o)", "rows"),
    Case("a union after a filter compares it", "select id, amount from @p where true union (from @o)", "rows"),
    Case("a natural join compares it", "select p.id from @p p join @o on true natural join @raw", "rows"),
    Case("a subquery may hold anything", "select id from @p where id in (select 1)", "none"),
    Case("a comma joins a table", "select label from @o o join @p p on true, @raw", "none"),
    Case("a comma follows the first table", "select label from @o, @p", "none"),
    Case("a written table is joined", "select id from @p join q using (id)", "none"),
    Case("a written table comes first", "select id from q join @p using (id)", "none"),
    Case("a CTE's name is a schema's", "with s as (select id from @p) select id from s.p", "rows"),
    Case("a CTE's name is a function's", "with s as (select id from @p) select id from s(1)", "none"),
    Case("an alias renames the columns", "select b from @p t(a, b)", "columns ~b"),
    Case("a CTE renames the columns", "with s(a, b) as (select id, amount from @p) select b from s", "columns ~b"),
    Case("a CTE has a quoted name", 'with "s" as (select amount from @p) select * from s', "columns ~amount"),
    Case(
        "a CTE is materialized",
        "with s as materialized (select amount from @p) select * from s",
        "columns ~amount",
    ),
    Case("a word follows the alias", "select id from @p t tablesample (10 percent)", "none"),
    Case("the query begins with from", "from @p select amount", "columns ~amount"),
    Case("a select has no table", "with s as (select 1 as x) select amount from @p", "columns ~amount"),
    Case("a star has a modifier", "select * replace (amount as id) from @p", "columns ~amount ~id"),
    Case(
        "a star has a modifier with no parentheses",
        "select * rename id as x from @p",
        "columns ~amount",
        on="snowflake",
    ),
    Case(
        "a count takes a distinct star with a modifier",
        "select count(distinct * exclude id) as x from @p",
        "columns ~x",
        on="snowflake",
    ),
    Case("the ordering ends with a star", "select id from @p order by *", "unknown"),
    Case("the ordering begins with a star", "select id from @p order by *, id", "unknown"),
    Case("a window is ordered by a star", "select rank() over (order by *) as x from @p", "unknown"),
    Case("a star spreads its fields", "select amount.* from @p", "unknown"),
    Case("a star follows a schema", "select main.p.* from @p", "unknown"),
    Case("a function takes a star", "select id, hash(*) as x from @p", "columns ~x", on="snowflake"),
    Case(
        "a function takes a star before a comma",
        "select id, hash(p.*, 1) as x from @p p",
        "columns ~x",
        on="snowflake",
    ),
    Case("a count takes distinct rows", "select count(distinct *) as x from @p", "columns ~x", on="spark"),
    Case(
        "a count takes a star with a modifier",
        "select count(* exclude id) as x from @p",
        "columns ~x",
        on="snowflake",
    ),
    Case("a table's name stands for its row", "select md5(t) as x from @p t", "columns ~x"),
    Case("a parent's own name stands for its row", "select md5(p) as x from @p", "columns ~x"),
    Case(
        "a CTE's name stands for its row",
        "with s as (select * from @p) select md5(s) as x from s",
        "columns ~x",
    ),
    Case(
        "a repeat of its name has a number",
        "with s as (select * from @raw r join @p p on true) select amount_1 from s",
        "columns ~amount_1",
    ),
    Case("an unknown function may give several rows", "select id, mine(amount) as x from @p", "rows"),
    Case("an expression has no name", "select id + amount from @p", "columns"),
    Case("an alias has no as", "select amount x from @p", "columns ~x"),
    Case("an alias is quoted", 'select amount as "x" from @p', "columns ~x"),
    Case("a field has no alias", "select amount.cents from @p", "columns ~cents"),
    Case(
        "an expression of it is dropped, and may fail",
        "with s as (select id, 1 / amount as x from @p) select id from s",
        "columns",
    ),
    Case("a sign is not known", "select #2 as x from @p", "columns ~x"),
    Case("a quoted name has a space", 'select id as "a b" from @p', "none"),
    Case("a name is outside ASCII", "select id as \u00e4 from @p", "none"),
    Case(
        "a backslash may hide a quote",
        "select 'a\\'' as a, amount, '\\'' as b from @p",
        "columns ~amount",
        on="snowflake",
    ),
    Case(
        "two slashes begin a comment",
        "select id // '\n, amount // '\nfrom @p",
        "columns ~amount",
        on="snowflake",
    ),
    Case("a comment is nested", "select id /* /* */ ' */, amount /* ' */ from @p", "columns ~amount"),
    Case("a quote is not closed", "select id, ' from @p", "unknown"),
    Case("a parenthesis is not closed", "with s as (select id from @p", "unknown"),
    Case("a pipe follows", "select id from @p where true |> limit 1", "unknown", on="bigquery"),
    Case("the parent is named only in a comment", "-- @p\nselect id from @o", "unknown"),
    Case(
        "the parent is named in a string too",
        "select id, checksum_of('@p') as x from @p",
        "columns ~x",
        on="snowflake",
    ),
    *[
        Case(f"{name} may take the row", f"select id, {name}(note) as x from @p", "none")
        for name in ("to_json", "to_jsonb", "row_to_json")
    ],
    p=AMOUNT_CHANGES,
)
def test_a_reader_that_does_more_with_the_column(case):
    assert answer(case) == case.expected


@cases(
    Case("a star passes them on", "select * from @p", "columns +extra"),
    Case(
        "a star over a join may repeat a name",
        "with s as (select * from @p join @o using (id)) select id from s",
        "none",
    ),
    Case("an alias has the new name", "select id as extra from @p", "none"),
    Case("the lost column is read", "select amount from @p", "breaks amount", p=AMOUNT_GOES),
    Case("the lost column is read in quotes", 'select "amount" as x from @p', "breaks amount", p=AMOUNT_GOES),
    Case(
        "the ordering counts among moved columns",
        "with s as (select * from @p order by 2 limit 1) select id from s",
        "rows",
        p=COLUMNS_SWAP,
    ),
    p=EXTRA_COMES,
)
def test_a_reader_of_a_parent_with_other_columns(case):
    assert answer(case) == case.expected
