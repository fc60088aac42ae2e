"""A plain reader of a changed column is answered from its words alone, and any other is left to the parser.

Each case says which of the two happens, since the first keeps `diff` fast and only the second may see a change of rows.
"""

from uuid import uuid4

import pytest
import sqlglot

from tests.support.sql_cases import (
    AMOUNT_CHANGES,
    AMOUNT_GOES,
    COLUMNS_SWAP,
    EXTRA_COMES,
    Case,
    answer_as_written,
    cases,
)

PLAIN_CALLS = (
    "abs avg cast ceil coalesce concat count date date_trunc floor greatest if iff ifnull lag lead least length"
    " lower max"
    " min nullif nvl rank replace round row_number sum trim upper"
)
BEYOND = "natural lateral unnest apply semi anti pivot unpivot match_recognize connect columns identifier for minus"


@pytest.fixture
def read(monkeypatch):
    """Return a case's answer, with `parsed` before it if sqlglot saw the reader's SQL."""
    seen, tokenize = [], sqlglot.Dialect.tokenize

    def watched(dialect, sql, **options):
        seen.append(sql)
        return tokenize(dialect, sql, **options)

    def run(case):
        mark = uuid4().hex  # so that no earlier parse of the same text is reused
        found = answer_as_written(case._replace(sql=f"/* {mark} */ {case.sql}"))
        return f"parsed: {found}" if any(mark in sql for sql in seen) else found

    monkeypatch.setattr(sqlglot.Dialect, "tokenize", watched)
    return run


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
    *[
        Case(
            "each plain call",
            "select " + " + ".join(f"{name}(amount)" for name in PLAIN_CALLS.split()) + " as x from @p",
            "columns ~x",
        )
    ],
    Case("a new column is left out", "select id from @p", "none", p=EXTRA_COMES),
    Case(
        "a new column passes a star and is left out",
        "with s as (select * from @p) select id from s",
        "none",
        p=EXTRA_COMES,
    ),
    p=AMOUNT_CHANGES,
)
def test_a_plain_reader_needs_no_parser(read, case):
    assert read(case) == case.expected


@cases(
    Case("distinct compares the column", "select distinct id, amount from @p", "parsed: rows"),
    Case(
        "distinct in a CTE compares the column",
        "with s as (select distinct id, amount from @p) select id from s",
        "parsed: rows",
    ),
    Case("distinct compares an expression of it", "select distinct amount + 1 as x from @p", "parsed: rows"),
    Case("top may be followed by anything", "select top 1 id, amount from @p", "parsed: columns ~amount", on="fabric"),
    Case("as struct makes one value of the row", "select as struct id, amount from @p", "parsed: rows", on="bigquery"),
    Case("all may hide a star", "select all id, amount from @p", "parsed: columns ~amount"),
    Case("the filter reads it", "select id from @p where amount > 1", "parsed: rows"),
    Case("the filter reads it before another", "select id from @p p where p.amount > id", "parsed: rows"),
    Case("the filter reads its alias", "select amount as x from @p where x > 1", "parsed: rows"),
    Case(
        "the filter reads it from a CTE",
        "with s as (select amount as x from @p) select 1 as y from s where x > 1",
        "parsed: rows",
    ),
    Case("a join reads it", "select label from @o o join @p p on o.id = p.amount", "parsed: rows"),
    Case("using names it", "select p.id from @p p join @raw using (amount)", "parsed: rows"),
    Case("the grouping counts to it", "select id, amount from @p group by 1, 2", "parsed: rows"),
    Case("the ordering counts to it", "select amount, id from @p order by 1 limit 5", "parsed: rows"),
    Case(
        "the ordering counts to it after a grouping",
        "select id, sum(amount) as s from @p group by id order by 2 limit 5",
        "parsed: rows",
    ),
    Case("the ordering counts under a star", "select * from @p order by 2 limit 5", "parsed: rows"),
    Case(
        "the ordering counts past a star",
        "select o.*, amount from @o o join @p using (id) order by 3 limit 5",
        "parsed: rows",
    ),
    Case("the grouping takes all", "select id, amount from @p group by all", "parsed: rows"),
    Case("the ordering takes all", "select id, amount from @p order by all", "parsed: rows"),
    Case("a star is grouped", "select * from @p group by id", "parsed: rows"),
    Case("a union compares it", "select id, amount from @p union (from @o)", "parsed: rows"),
    Case("an except compares it", "select id, amount from @p where true except (from @o)", "parsed: rows"),
    Case("an intersect compares it", "select id, amount from @p where true intersect (from @o)", "parsed: rows"),
    Case("a union after a filter compares it", "select id, amount from @p where true union (from @o)", "parsed: rows"),
    Case("a natural join compares it", "select p.id from @p p join @o on true natural join @raw", "parsed: rows"),
    Case("a subquery may hold anything", "select id from @p where id in (select 1)", "parsed: none"),
    Case("a comma joins a table", "select label from @o o join @p p on true, @raw", "parsed: none"),
    Case("a comma follows the first table", "select label from @o, @p", "parsed: none"),
    Case("a written table is joined", "select id from @p join q using (id)", "parsed: none"),
    Case("a written table comes first", "select id from q join @p using (id)", "parsed: none"),
    Case("a CTE's name is a schema's", "with s as (select id from @p) select id from s.p", "parsed: rows"),
    Case("a CTE's name is a function's", "with s as (select id from @p) select id from s(1)", "parsed: none"),
    Case("an alias renames the columns", "select b from @p t(a, b)", "parsed: columns ~b"),
    Case(
        "a CTE renames the columns", "with s(a, b) as (select id, amount from @p) select b from s", "parsed: columns ~b"
    ),
    Case("a CTE has a quoted name", 'with "s" as (select amount from @p) select * from s', "parsed: columns ~amount"),
    Case(
        "a CTE is materialized",
        "with s as materialized (select amount from @p) select * from s",
        "parsed: columns ~amount",
    ),
    Case("a word follows the alias", "select id from @p t tablesample (10 percent)", "parsed: none"),
    Case("the query begins with from", "from @p select amount", "parsed: columns ~amount"),
    Case("a select has no table", "with s as (select 1 as x) select amount from @p", "parsed: columns ~amount"),
    Case("a star has a modifier", "select * replace (amount as id) from @p", "parsed: columns ~amount ~id"),
    Case(
        "a star has a modifier with no parentheses",
        "select * rename id as x from @p",
        "parsed: columns ~amount",
        on="snowflake",
    ),
    Case(
        "a count takes a distinct star with a modifier",
        "select count(distinct * exclude id) as x from @p",
        "parsed: columns ~x",
        on="snowflake",
    ),
    Case("the ordering ends with a star", "select id from @p order by *", "parsed: unknown"),
    Case("the ordering begins with a star", "select id from @p order by *, id", "parsed: unknown"),
    Case("a window is ordered by a star", "select rank() over (order by *) as x from @p", "parsed: unknown"),
    Case("a star spreads its fields", "select amount.* from @p", "parsed: unknown"),
    Case("a star follows a schema", "select main.p.* from @p", "parsed: unknown"),
    Case("a function takes a star", "select id, hash(*) as x from @p", "parsed: columns ~x", on="snowflake"),
    Case(
        "a function takes a star before a comma",
        "select id, hash(p.*, 1) as x from @p p",
        "parsed: columns ~x",
        on="snowflake",
    ),
    Case("a count takes distinct rows", "select count(distinct *) as x from @p", "parsed: columns ~x", on="spark"),
    Case(
        "a count takes a star with a modifier",
        "select count(* exclude id) as x from @p",
        "parsed: columns ~x",
        on="snowflake",
    ),
    Case("a table's name stands for its row", "select md5(t) as x from @p t", "parsed: columns ~x"),
    Case("a parent's own name stands for its row", "select md5(p) as x from @p", "parsed: columns ~x"),
    Case(
        "a CTE's name stands for its row",
        "with s as (select * from @p) select md5(s) as x from s",
        "parsed: columns ~x",
    ),
    Case(
        "a repeat of its name has a number",
        "with s as (select * from @raw r join @p p on true) select amount_1 from s",
        "parsed: columns ~amount_1",
    ),
    Case("an unknown function may give several rows", "select id, mine(amount) as x from @p", "parsed: rows"),
    Case("an expression has no name", "select id + amount from @p", "parsed: columns"),
    Case("an alias has no as", "select amount x from @p", "parsed: columns ~x"),
    Case("an alias is quoted", 'select amount as "x" from @p', "parsed: columns ~x"),
    Case("a field has no alias", "select amount.cents from @p", "parsed: columns ~cents"),
    Case(
        "an expression of it is dropped, and may fail",
        "with s as (select id, 1 / amount as x from @p) select id from s",
        "parsed: columns",
    ),
    Case("a sign is not known", "select #2 as x from @p", "parsed: columns ~x"),
    Case("a quoted name has a space", 'select id as "a b" from @p', "parsed: none"),
    Case("a name is outside ASCII", "select id as \u00e4 from @p", "parsed: none"),
    Case(
        "a backslash may hide a quote",
        "select 'a\\'' as a, amount, '\\'' as b from @p",
        "parsed: columns ~amount",
        on="snowflake",
    ),
    Case(
        "two slashes begin a comment",
        "select id // '\n, amount // '\nfrom @p",
        "parsed: columns ~amount",
        on="snowflake",
    ),
    Case("a comment is nested", "select id /* /* */ ' */, amount /* ' */ from @p", "parsed: columns ~amount"),
    Case("a quote is not closed", "select id, ' from @p", "parsed: unknown"),
    Case("a parenthesis is not closed", "with s as (select id from @p", "parsed: unknown"),
    Case("a pipe follows", "select id from @p where true |> limit 1", "parsed: unknown", on="bigquery"),
    Case("the parent is named only in a comment", "-- @p\nselect id from @o", "parsed: unknown"),
    Case(
        "the parent is named in a string too",
        "select id, checksum_of('@p') as x from @p",
        "parsed: columns ~x",
        on="snowflake",
    ),
    *[
        Case(f"{name} may take the row", f"select id, {name}(note) as x from @p", "parsed: none")
        for name in ("to_json", "to_jsonb", "row_to_json")
    ],
    p=AMOUNT_CHANGES,
)
def test_a_reader_whose_rows_may_differ_is_parsed(read, case):
    assert read(case) == case.expected


@cases(
    Case("a star passes them on", "select * from @p", "parsed: columns +extra"),
    Case(
        "a star over a join may repeat a name",
        "with s as (select * from @p join @o using (id)) select id from s",
        "parsed: none",
    ),
    Case("an alias has the new name", "select id as extra from @p", "parsed: none"),
    Case("the lost column is read", "select amount from @p", "parsed: breaks amount", p=AMOUNT_GOES),
    Case("the lost column is read in quotes", 'select "amount" as x from @p', "parsed: breaks amount", p=AMOUNT_GOES),
    Case(
        "the ordering counts among moved columns",
        "with s as (select * from @p order by 2 limit 1) select id from s",
        "parsed: rows",
        p=COLUMNS_SWAP,
    ),
    p=EXTRA_COMES,
)
def test_a_reader_of_other_columns_is_parsed(read, case):
    assert read(case) == case.expected


@pytest.mark.parametrize("word", BEYOND.split())
def test_a_word_that_may_read_any_column_calls_for_the_parser(read, word):
    assert read(Case("", f"select id from @p where {word}", "", "duckdb", AMOUNT_CHANGES)).startswith("parsed: ")
