"""A slip of typing that no warehouse accepts is a break. Any other text that does not parse is only unchecked."""

import pytest

from tests.support.projects import broken, changed, node
from tests.support.sql_cases import PARENT, Case, answer, cases, outcome_of


@cases(
    Case("a bracket is lost", "select coalesce(id, 0<<)|>> as x from @p", "breaks syntax", says="never closed"),
    Case("a cast loses its own", "select cast(id as int<<)|>>, note from @p", "breaks syntax", says="never closed"),
    Case("a bracket is added", "select id<<|)>> as x from @p", "breaks syntax", says="not open"),
    Case("an end is lost", "select case when id then 1 <<end|>> as x from @p", "breaks syntax", says="no END"),
    Case("one of two is lost", "select (case when id then case when id then 1 end <<end|>>) from @p", "breaks syntax"),
    Case(
        "a comma between CTEs is lost",
        "with a as (from @p)<<,|>> b as (from a) select id from b",
        "breaks syntax",
        says="lacks a comma before b",
    ),
    Case("one between columns is lost", "select id as a<<,|>>\n note as b from @p", "breaks syntax"),
    Case("one between keys is lost", "select id from @p group by id<<,|>> note", "breaks syntax", says="before note"),
    Case("and in a window", "select rank() over (partition by p.id<<,|>> p.note) as x from @p p", "breaks syntax"),
    Case("a key's words are no keys", "select id from @p <<|novel a b>> order by id nulls last", "unknown; doubt: sql"),
    Case("by is lost", "select id from @p group <<by |>>id", "breaks syntax", says="lacks BY after GROUP"),
    Case("also before all", "select id from @p group <<by |>>all", "breaks syntax"),
    Case("a window's by is lost", "select rank() over (partition <<by |>>id) as x from @p", "breaks syntax"),
    Case("a table is named order", "select id from @p, order o <<|novel a b>>", "unknown; doubt: sql"),
    Case("a comma is doubled", "select id,<<|,>> note from @p", "breaks syntax", says="two commas"),
    Case("only in a later variant", "select id from @p {% if env_var('A') %}<<|)>>{% endif %}", "unknown; doubt: sql"),
    Case("unknown text may close it", "select <<|(>>id {{ env_var('A') }} from @p", "unknown; doubt: sql"),
    Case("text in a string cannot", "select <<|(>>'{{ env_var('A') }}' from @p", "breaks syntax"),
    Case("a word after an alias may be a keyword", "select id as a <<|novel b>> from @p", "unknown; doubt: sql"),
    Case("syntax that is not known", "select id from @p <<|novel clause (a, b) here>>", "unknown; doubt: sql"),
    Case("a column is named case", "select p.case, 1 as case from @p p <<|novel when b>>", "unknown; doubt: sql"),
    Case("the state seems to have it too", "select (id as <<x|y>> from @p", "unknown; doubt: sql"),
)
def test_a_slip(case):
    assert answer(case) == case.expected


@cases(
    Case("then is lost", "select case when id = 1 <<then|>> 2 end as x from @p", "breaks syntax", says="no THEN"),
    Case("an alias is lost", "select id as <<a|>>, note from @p", "breaks syntax", says="straight after AS"),
    Case("the first column is lost", "select <<id|>>, note from @p", "breaks syntax", says="straight after SELECT"),
    Case("an argument is lost", "select coalesce(<<id|>>, 0) as x from @p", "breaks syntax", says="start of a bracket"),
    Case("a last condition is lost", "select id from @p where id and <<note|>>", "breaks syntax", says="after AND"),
    Case("the first is lost", "select id from @p p where <<id|>> and note", "breaks syntax", says="after WHERE"),
    Case("a CTE loses as", "with a <<as|>> (select id from @p) select id from a", "breaks syntax", says="lacks AS"),
    Case("which Spark takes", "with a <<as|>> (select id from @p) select id from a", "none", on="spark"),
    Case("a comma ends the CTEs", "with a as (select 1)<<|,>> select id from @p", "breaks syntax", on="postgres"),
    Case("which DuckDB takes", "with a as (select 1)<<|,>> select id from @p", "unknown; doubt: sql", on="duckdb"),
    Case("and is a function", "select id from @p p <<|where and(id, id)>>", "rows", on="clickhouse"),
    Case("fields are named as keywords", "select id<<|, p.as, p.when>> from @raw p", "columns +as +when; doubt: name"),
)
def test_a_slip_that_sqlglot_may_forgive(case):
    assert answer(case) == case.expected


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select cast(id as int<<|,>>) as x from @p", "a comma too many"),
        ("select id from @p where note in ('a'<<,|>> 'b')", "two strings"),
        ("select id from @p where id between 1 <<and|>> 7", "two numbers"),
        ("with a as (select <<*|>> from @p) select 1 as x from a", "no column"),
    ],
)
def test_a_slip_that_some_warehouse_takes_is_a_doubt(sql, reason):
    impact = outcome_of({"p": PARENT, "m": sql}, "duckdb").impact
    assert not impact.broken
    assert any(reason in doubt.reason for doubt in impact.unchecked)


def test_a_new_models_slip_is_found_at_its_line():
    [found] = changed({}, {"m": "select\n  1 as a\n  b as c\nfrom t"}).impact.broken
    assert (found.kind, found.source.line) == ("syntax", 3)


def test_an_analysis_never_runs():
    assert broken(changed({}, {"m": node("select (1", "analysis")})) == []


@cases(
    *[
        Case(call, f"select {call} as x from @p", "breaks type made")
        for call in (
            "date_trunc('day', made)",
            "date_part('year', made)",
            "extract(year from made)",
            "date_diff('day', made, made)",
        )
    ],
    Case("as the unit", "select date_part(made, current_date) as x from @p", "unknown; doubt: type"),
    Case(
        "where text is converted", "select date_trunc('day', made) as x from @p", "unknown; doubt: type", on="snowflake"
    ),
    p="select cast(id as <<date|text>>) as made from @raw",
)
def test_a_date_becomes_text(case):
    assert answer(case) == case.expected
