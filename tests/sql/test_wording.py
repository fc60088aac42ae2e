"""The words of a query count beside its tree, and a warehouse may refuse a text that has the same result."""

import pytest

from tests.support.projects import impact_of
from tests.support.sql_cases import PARENT, Case, answer, cases, outcome_of

RESERVED = (
    "account analyse analyze at authorization both check connection contains current_thing do freeze groups"
    " hash increment"
    " issue leading lookup new no of off old open organization placing plan public proto system tag trailing"
    " user verbose"
    " whenever"
)


@cases(
    Case("in a column", "select cast(id as <<real|float>>) as a, note from @p", "columns ~a"),
    Case("in a column with no name in it", "select cast(null as <<real|float>>) as a, note from @p", "columns ~a"),
    Case(
        "in the column after a call with commas",
        "select coalesce(id, 1) as a, cast(id as <<real|float>>) as b from @p",
        "columns ~b",
    ),
    Case("in a later argument", "select coalesce(id, cast(null as <<real|float>>)) as a, note from @p", "columns ~a"),
    Case(
        "in a middle argument with no name in it",
        "select coalesce(id, cast(null as <<real|float>>), id) as a, note from @p",
        "columns ~a",
    ),
    Case("in an argument of left", "select left(cast(note as <<text|ntext>>), 1) as a, note from @p", "columns ~a"),
    Case(
        "after a subquery in a column",
        "select (select 1) + cast(id as <<real|float>>) as a, note from @p",
        "columns ~a",
    ),
    Case(
        "in a subquery's column",
        "select a, note from (select cast(id as <<real|float>>) as a, note from @p) s",
        "columns ~a",
    ),
    Case(
        "in a subquery that begins with a CTE",
        "select a, note from (with t as (select 1 as z) select cast(id as <<real|float>>) as a, note from @p) s",
        "columns ~a",
    ),
    Case(
        "after is distinct from",
        "select iif(id is distinct from cast(null as <<real|float>>), 1, 0) as a, note from @p",
        "columns ~a",
    ),
    Case(
        "after is distinct from, outside any call",
        "select id is distinct from null::<<real|float>> as a, note from @p",
        "columns ~a",
        on="postgres",
    ),
    Case(
        "in a list with commas",
        "select array[id, null::<<real|float>>] as a, note from @p",
        "columns ~a",
        on="postgres",
    ),
    Case(
        "in the last column before from",
        "select note, cast(id as <<real|float>>) as a from @p where id > 1",
        "columns ~a",
    ),
    Case(
        "in the last column before a union",
        "select cast(1 as <<real|float>>) as a union all select 2 as a",
        "columns ~a",
    ),
    Case(
        "in a star's replacement", "select * replace (null::<<real|float>> as id) from @p", "columns ~id", on="postgres"
    ),
    Case("in a filter", "select id from @p where cast(null as <<real|float>>) is null", "rows"),
    Case("in a join", "select label from @p join @o on cast(note as <<real|float>>) = 1", "rows"),
    Case(
        "in the case of a format",
        "select to_char(note::date, '<<mon|MON>>') as a, note from @p",
        "columns ~a",
        on="snowflake",
    ),
    Case(
        "in the case of a format that the parser rewrites",
        "select to_char(note, '<<yyyy|YYYY>>') as a, note from @p",
        "columns ~a",
        on="postgres",
    ),
    on="fabric",
)
def test_two_texts_have_one_tree(case):
    assert answer(case) == case.expected


@cases(
    Case("as before an alias", "select id + 1 <<as|>> a from @p", "none"),
    Case("as before a table's alias", "select id from @p <<as|>> t", "none"),
    Case("the two spellings of a cast", "select <<cast(id as int)|id::int>> as a from @p", "none"),
    Case("the two spellings of not equal", "select id from @p where id <<!=|<> >> 1", "none"),
    Case("the case of a keyword", "select id <<is not null|IS  NOT  NULL>> as a from @p", "none"),
    Case("a table before a column", "select <<|p.>>id + 1 as a from @p p", "none"),
    Case("all after select", "select <<|all>> id + 1 as a from @p", "none"),
    Case(
        "a constant moves into a subquery",
        "select coalesce(id, <<null|k>>) as a from (select id, null as k from @p) s",
        "none",
    ),
    Case("a true moves into a subquery", "select id or <<true|k>> as a from (select id, true as k from @p) s", "none"),
    Case(
        "a false moves into a subquery", "select id or <<false|k>> as a from (select id, false as k from @p) s", "none"
    ),
    Case(
        "a column moves before a distinct one",
        "select distinct <<id + 1 as a, note|note, id + 1 as a>> from @p",
        "columns",
    ),
    Case("a space after a string", "select coalesce(note, 'a'<<| >>) as a from @p <<t|u>>", "none"),
)
def test_optional_words_change_nothing(case):
    assert answer(case) == case.expected


@cases(
    Case("a semicolon at the end", "select id from @p<<|;>>", "none; doubt: query", says="ends with a semicolon"),
    *[
        Case(f"a comma before from on {each}", "select id<<|,>> from @p", "none; doubt: query", each)
        for each in ("redshift", "databricks")
    ],
    *[
        Case(f"a comma before from is a break on {each}", "select id<<|,>> from @p", "breaks syntax", each)
        for each in ("postgres", "trino", "spark", "fabric")
    ],
    *[
        Case(f"a comma before from is sound on {each}", "select id<<|,>> from @p", "none", each)
        for each in ("duckdb", "bigquery", "snowflake", "clickhouse")
    ],
    on="postgres",
)
def test_a_slip_that_the_parser_forgives_is_a_doubt(case):
    assert answer(case) == case.expected


def is_reworded(case):
    impact = impact_of(outcome_of({"p": PARENT, "m": case.sql}, case.on), "m")
    return f"{impact.effect}, reworded" if impact.reworded else impact.effect


@cases(
    Case("another name", "select <<a|b>>.id from @p <<a|b>>", "none"),
    Case("a quoted name", 'select <<id|"id">> from @p', "none"),
    Case("a qualifier", "select <<|p.>>id from @p p", "none"),
    Case("a quoted qualifier", 'select <<|"p".>>id from @p p', "none"),
    Case("the word as", "select id <<|as>> a from @p", "none"),
    Case("the word as before a quoted name", 'select id <<|as>> "a" from @p', "none"),
    Case("the word inner", "select a.id from @p a <<|inner>> join @p b on true", "none"),
    Case("the word outer", "select a.id from @p a left <<|outer>> join @p b on true", "none"),
    Case("the case and spacing of keywords", "select id from @p <<order by|ORDER   BY>> id", "none"),
    Case("a comment of Jinja's", "select id<<|{# why #}>> from @p", "none"),
    Case("a CTE loses its as", "with s <<as|>> (select id from @p) select id from s", "none, reworded", on="spark"),
    Case("another spelling of a cast", "select <<cast(id as int)|id::int>> as a from @p", "none, reworded"),
    Case("a name outside ASCII", "select id from @p as <<a|\u00e4>>", "none, reworded"),
    Case("a number runs into a word", "select 1<< |>>as a", "none, reworded"),
    Case("a form feed for a space", "select<< |\f>>id from @p", "none, reworded"),
    Case("two strings lose their line break", "select 'a'<<\n| >>'b' as x", "none, reworded"),
    Case("two strings keep their line break", "select 'a'\n<<|  >>'b' as x", "none"),
    Case("a string and its alias lose their line break", "select 'a'<<\n| >>as x", "none"),
    Case("two signs run together", "select id !=<< |>>-1 as x from @p", "none, reworded"),
    Case("a sign and a number run together", "select id<< + |+>>1 as x from @p", "none"),
    Case(
        "a function's case on ClickHouse",
        "select <<length|LENGTH>>(note) as x from @p",
        "none, reworded",
        on="clickhouse",
    ),
    Case("a function's case elsewhere", "select <<length|LENGTH>>(note) as x from @p", "none"),
    Case("an alias is another on ClickHouse", "select id from @p <<a|b>>", "none", on="clickhouse"),
    Case("a name's case on Fabric", "select <<id|ID>> as x from @p", "none, reworded", on="fabric"),
    Case("a keyword's case on Fabric", "<<select|SELECT>> id from @p", "none", on="fabric"),
)
def test_a_text_with_the_same_result_has_other_words(case):
    assert is_reworded(case) == case.expected


def test_an_alias_that_some_warehouse_reserves_is_a_rewording():
    models = {f"named_{word}": f"select 1 as x from @raw as <<t|{word}>>" for word in RESERVED.split()}
    impacts = outcome_of(models).impact.nodes
    assert [key for key, impact in impacts.items() if impact.effect == "none" and not impact.reworded] == []
    assert len(impacts) == len(models)


@pytest.mark.parametrize(
    ("sql", "is_layout"),
    [
        pytest.param("select id from @p <<order by|ORDER\n BY /* why */>> id", True, id="keywords in capitals"),
        pytest.param("select id<<|{# why #}>> from @p", True, id="a comment of Jinja's"),
        pytest.param("select <<id|ID>> as x from @p", True, id="a bare name in capitals"),
        pytest.param('select <<"id"|"ID">> as x from @p', False, id="a quoted name in capitals"),
        pytest.param("select id from @p <<a|b>>", False, id="another alias"),
        pytest.param("select 1 as x from (select <<'a', 'A'|'A', 'a'>>) s", False, id="a string in capitals"),
    ],
)
def test_the_reason_says_whether_only_the_layout_differs(sql, is_layout):
    impact = impact_of(outcome_of({"p": PARENT, "m": sql}), "m")
    assert (impact.effect, impact.reason) == ("none", "comments and layout only" if is_layout else "the same result")
