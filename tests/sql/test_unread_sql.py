"""SQL that cannot be read in full proves nothing, and the report says why."""

import logging

import pytest

from tests.support.sql_cases import Case, answer, cases

# The CTE s8 has 65,536 columns. With s9, the stars have made nearly the 500,000 that are allowed.
WIDE = "with s0 as (select 1 as x)" + "".join(f", s{at + 1} as (select *, *, *, * from s{at})" for at in range(8))
WIDE += ", s9 as (select *, *, *, *, *, * from s8)"


def unread(name, sql, says, on=""):
    return Case(name, f"<<select 1 as x|{sql}>>", "unknown; doubt: sql", on, says=says)


@cases(
    unread("two statements", "select 1 as x; select 2 as x", "not one query"),
    unread("a statement that is no query", "delete from t", "not one query"),
    unread("no query word", "call refresh()", "holds no query"),
    unread("a string that is not closed", "select 'a", "could not be parsed"),
    unread("a continued comment on Spark", "select 1 as x -- why\\\n, 2 as y", "backslash continues", "spark"),
    unread(
        "a continued comment on Databricks", "select 1 as x -- why\\\n, 2 as y", "backslash continues", "databricks"
    ),
    unread("an argument that is not listed", "select 1 as x into t", "INTO in SELECT"),
    unread(
        "a node that is not listed",
        "select 1 as x from t match_recognize (pattern (a))",
        "MATCH RECOGNIZE",
        "snowflake",
    ),
    unread("a function for each column of a star", "select * apply(sum) from t", "APPLY", "clickhouse"),
    unread("an operator on a star", "select * like 'a%' from t", "a pattern or an operator on *"),
    unread("an operator on a table's star", "select t.* ~ 'a' from t", "a pattern or an operator on *", "postgres"),
    unread("a replacement with no name", "select * replace (1) from t", "could not be parsed"),
    unread("an exclusion that is no column", "select * exclude (1) from t", "could not be parsed"),
    unread(
        "a join in parentheses under an alias", "select 1 as x from (a join b on true) t", "a form that is not known"
    ),
    unread(
        "stars that double the columns again and again",
        "with s0 as (select 1 as x)"
        + "".join(f", s{number + 1} as (select *, *, *, * from s{number})" for number in range(10))
        + " select 1 as x from s10",
        "too many columns",
    ),
    unread("parentheses past the limit", f"select {'(' * 500}1{')' * 500} as x", "its SQL"),
    unread("a sum past the limit", f"select {'1 + ' * 1500}1 as x", "nested too deeply"),
    unread("a text past the limit", "select 1 as x" + " /* why */" * 31_000, "too long"),
    unread(
        "branches that are past the limit together",
        "select {% if target.name %} 1 {% elif target.user %} 2 {% else %} 3 {% endif %}"
        + " as x /*"
        + "why " * 52_000
        + "*/",
        "too long",
    ),
    unread(
        "a function for each matching column", "select columns('a') apply(sum) from t", "it uses APPLY,", "clickhouse"
    ),
    unread("a CTE that holds a bare word", "with s as (t) select 1 as x from s", "a form that is not known"),
    unread("a wide table that is joined past the limit", f"{WIDE} select 1 as x from t, s8", "too many columns"),
    unread(
        "a wide table whose keys are merged past the limit",
        f"{WIDE} select 1 as x from s8 join t using (x)",
        "too many columns",
    ),
)
def test_an_edit_that_cannot_be_read_is_unchecked(case):
    assert answer(case) == case.expected


@cases(
    Case("a pipe inside a string", "select <<1|2>> as x, '|> ' as y", "columns ~x", on="bigquery"),
    Case("a backslash after a comment on DuckDB", "select <<1|2>> as x -- why\\\n, 2 as y", "columns ~x"),
    Case("a comment after the semicolon", "select <<1|2>> as x; -- why", "columns ~x"),
    Case("a star in a row's constructor", "select <<1|2>> as x, (p.*, 1) as y from @p p", "columns ~x", on="postgres"),
    Case("a lock", "select <<1|2>> as x from @p for update", "columns ~x", on="postgres"),
    Case("a query in parentheses is a table's name", "select <<1|2>> as x from (@p)", "columns ~x"),
    Case("a query option", "select <<1|2>> as x from @p option (maxdop 1)", "columns ~x", on="fabric"),
    Case("a table hint", "select <<1|2>> as x from @p with (nolock)", "columns ~x", on="fabric"),
)
def test_what_only_looks_unreadable_is_read(case):
    assert answer(case) == case.expected


def test_the_parser_quotes_no_sql_on_stderr(capsys):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.getLogger(), "handlers", [])  # As outside pytest, where Python then prints any warning.
        assert answer(Case("", "<<|explain>> select 'private' as x", "", "postgres")) == "unknown; doubt: sql"
    assert capsys.readouterr().err == ""
