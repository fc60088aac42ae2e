"""A word is a break only if it can be nothing but a column, and every column in reach is known."""

import pytest

from tests.support.projects import broken
from tests.support.sql_cases import (
    AMOUNT_CHANGES,
    AMOUNT_GOES,
    EXTRA_COMES,
    OTHER,
    PARENT,
    Case,
    answer,
    answer_in,
    cases,
    outcome_of,
)

KEYWORDS = (
    "current_date current_time current_timestamp current_timezone current_time_zone current_datetime current_user"
    " current_user_id current_role current_schema current_catalog current_database current_path current_namespace"
    " current_aws_account current_session_arn user session_user system_user localtime localtimestamp sysdate"
    " systimestamp nan inf infinity level connect_by_isleaf"
)
HIDDEN_COLUMNS = (
    "rowid ctid oid tableoid xmin xmax cmin cmax grouping__id input__file__name insertxid deletexid row_to_json to_json"
    " to_jsonb _change_type _commit_version _commit_timestamp _rescued_data _partitiontime _table_suffix _file_name"
    " _metadata _part _shard_num _dbt_max_partition metadata$filename"
)
DATE_PARTS = (
    "year isoyear quarter month week weekiso day days hour minute second sec millisecond microseconds nanosecond decade"
    " century millennium dayofweek day_of_year yearofweek weekday monday tuesday wednesday thursday friday saturday"
    " sunday epoch epoch_second timezone_hour date time dow doy isodow yy yr qq qtr mm mon wk w ww woy dd dw dy hh hr"
    " mi min n ss ms us ns mcs"
)
# Each is a place where only a column can stand.
PLAIN_PLACES = {
    "alone": "select {} from @p",
    "in parentheses": "select ({}) as x from @p",
    "in a cast": "select cast({} as int) as x from @p",
    "in a case": "select case when id = 1 then {} end as x from @p",
    "in coalesce and nullif": "select coalesce(nullif({}, 0), 1) as x from @p",
    "after not and a minus": "select not -{} as x from @p",
    "before in": "select {} in (1) as x from @p",
    "before between": "select {} between 1 and 2 as x from @p",
    "before is": "select {} is null as x from @p",
    "before like": "select {} like 'a' as x from @p",
    "before ilike": "select {} ilike 'a' as x from @p",
    "in arithmetic": "select {} * 2 / 3 % 4 + 5 - 6 as x from @p",
    "in a concatenation": "select concat({} || 'a', 'b') as x from @p",
    "under and and or": "select {} and true or false as x from @p",
    "in comparisons": "select ((((({} = 1) <> true) > true) >= true) < true) <= true as x from @p",
    **{f"in {name}": f"select {name}({{}}) as x from @p" for name in ("sum", "avg", "min", "max")},
    "in a count of distinct values": "select count(distinct {}) as x from @p",
    "in functions of numbers": "select round(abs(floor(ceil({})))) as x from @p",
    "in functions of text": "select length(lower(upper({}))) as x from @p",
    "in greatest and least": "select greatest(least({}, 1), 2) as x from @p",
    "in a window's ordering": "select rank() over (order by {}) as x from @p",
    "in where": "select id from @p where {}",
    "in group by": "select 1 as x from @p group by {}",
    "in having": "select id from @p group by id having {}",
    "in qualify": "select id from @p qualify {}",
    "in a join": "select label from @o join @p on {}",
    "in an aggregate's filter": "select count(*) filter (where {}) as x from @p",
    "in a star's exclusions": "select * exclude ({}) from @p",
}


@cases(
    *[Case(place, sql.format("<<note|nope>>"), "breaks nope") for place, sql in PLAIN_PLACES.items()],
    Case(
        "as an argument of an unknown function, where it may be a keyword",
        "select id, mine(note<<|, nope>>) as x from @p",
        "unknown; doubt: name",
        on="snowflake",
        says="nope may not resolve",
    ),
    Case(
        "there, but after its table", "select id, mine(p.<<note|nope>>) as x from @p p", "breaks nope", on="snowflake"
    ),
    Case("before a dot, where it may be a schema", "select <<note|nope.nextval>> as x from @p", "unknown; doubt: name"),
    Case("in a select with no table", "select <<1|nope>> as x", "unknown; doubt: name"),
    Case(
        "beside a table with unknown columns",
        "select <<note|nope>> as x from @p, @raw",
        "columns ~x; doubt: name",
        says="nope could not be confirmed in the source",
    ),
    Case(
        "after its table, beside one with unknown columns", "select p.<<note|nope>> as x from @p p, @raw", "breaks nope"
    ),
    Case(
        "beside a table that may have more columns",
        "select <<note|nope>> as x from @p, (select unnest([{'a': 1}]) as u) s",
        "unknown; doubt: name",
    ),
    Case(
        "in a subquery, where the outer table has unknown columns",
        "select (select <<note|nope>> from @p) as x from @raw",
        "columns ~x; doubt: name",
        says="could not be confirmed in the source",
    ),
    Case(
        "in a subquery, where the inner table has unknown columns",
        "select (select <<note|nope>> from @raw) as x from @p",
        "columns ~x; doubt: name",
        says="could not be confirmed in the source",
    ),
    Case(
        "in a subquery, where all columns are known",
        "select (select <<note|nope>> from @p) as x from @o",
        "breaks nope",
    ),
    Case(
        "in an ordering, where it may be a name that the warehouse makes up",
        "select id + 1 from @p order by <<id|nope>>",
        "rows; doubt: name",
    ),
    Case("in a filter, where it cannot be such a name", "select id + 1 from @p where <<id|nope>>", "breaks nope"),
    Case("in an ordering, where every output is named", "select id from @p order by <<id|nope>>", "breaks nope"),
    Case("a date part outside a call is a column", "select <<id|month>> + 1 as x from @p", "breaks month"),
    Case("a date part alone is a column", "select <<id|month>> from @p", "breaks month"),
    Case(
        "a date part after a table is a column",
        "select id, mine(p.<<id|month>>) as x from @p p",
        "breaks month",
        on="snowflake",
    ),
    Case("a keyword after a table is a column", "select p.<<id|sysdate>> as x from @p p", "breaks sysdate"),
    Case(
        "a word that only begins with a keyword is a column", "select <<id|user_name>> as x from @p", "breaks user_name"
    ),
    Case(
        "a word that only begins with a hidden column is a column", "select <<id|oid_of>> as x from @p", "breaks oid_of"
    ),
    Case(
        "a hidden column after a table is no break", "select p.<<id|ctid>> as x from @p p", "columns ~x", on="postgres"
    ),
    Case(
        "a hidden column of a source is no doubt", "select r.<<id|ctid>> as x from @raw r", "columns ~x", on="postgres"
    ),
    Case(
        "a keyword beside a source is no doubt", "select <<id|sysdate>> as x from @raw r", "columns ~x", on="redshift"
    ),
    Case(
        "a column of a source is a doubt",
        "select r.<<id|city>> as x from @raw r",
        "columns ~x; doubt: name",
        says="city could not be confirmed in the source",
    ),
    Case("a comprehension's variable is no column", "select <<note|[e + 1 for e in note]>> as x from @p", "columns ~x"),
    Case(
        "a word under connect by may be no column",
        "select 1 as x from @p connect by prior id = <<kind|nope>>",
        "rows",
        on="snowflake",
    ),
    *[
        Case(f"a table function gives {name}", f"select <<1|{name} || f.{name}>> as x from pairs() f", "columns ~x")
        for name in ("value", "key", "index", "path", "seq", "this", "ordinal", "type")
    ],
    Case(
        "a table function may not give another name",
        "select <<1|f.city>> as x from pairs() f",
        "columns ~x; doubt: name",
        says="could not be traced",
    ),
    Case(
        "a table function may not give another bare name",
        "select <<1|city>> as x from pairs() f",
        "columns ~x; doubt: name",
    ),
    Case(
        "a source need not have what a table function gives",
        "select <<1|value>> as x from @raw r",
        "columns ~x; doubt: name",
    ),
    Case(
        "a source need not have it after its alias", "select <<1|r.value>> as x from @raw r", "columns ~x; doubt: name"
    ),
    Case(
        "a known name may be in a source too",
        "select <<1|note>> as x from @p, @raw",
        "columns ~x; doubt: name",
        says="note may be ambiguous",
    ),
    Case("that is no doubt in an ordering", "select 1 as x from @p, @raw order by <<1|note>>", "rows"),
    Case("that is no doubt beside a table function", "select <<1|note>> as x from @p, pairs()", "columns ~x"),
    Case("that is no doubt for an outer name", "select (select <<1|note>> from @raw) as x from @p", "columns ~x"),
)
def test_an_edit_reads_a_name_that_was_never_there(case):
    assert answer(case) == case.expected


@cases(
    *[
        Case(f"{word} on {adapter}", f"select <<id|{word}>> as x from @p", expected, on=adapter)
        for word, home in (
            ("level", "snowflake"),
            ("level", "redshift"),
            ("rowid", "duckdb"),
            ("_dbt_max_partition", "bigquery"),
            ("_PARTITIONTIME", "bigquery"),
            ("_partitiondate", "bigquery"),
            ("_table_suffix", "bigquery"),
        )
        for adapter, expected in (
            (home, "columns ~x"),
            ("trino" if home == "redshift" else "postgres", "columns ~x; doubt: query"),
        )
    ],
    Case("level may be a source's column", "select <<id|level>> as x from @raw", "columns ~x", on="postgres"),
    Case(
        "level may be a known column", "select <<2|level>> as x from (select 1 as level) s", "columns ~x", on="postgres"
    ),
)
def test_a_keyword_needs_a_column_on_other_warehouses(case):
    assert answer(case) == case.expected


@pytest.mark.parametrize(
    ("words", "place"),
    [(KEYWORDS, "{}"), (HIDDEN_COLUMNS, "p.{}"), (DATE_PARTS, "mine({})")],
    ids=["values that need no parentheses", "columns that no table declares", "date parts inside a call"],
)
def test_a_word_that_needs_no_column_is_no_missing_name(words, place):
    reads = " || ".join(place.format(word) for word in words.split())
    outcome = outcome_of({"p": PARENT, "m": f"select id, mine(1) || <<id|{reads}>> as x from @p p"}, "snowflake")
    assert (broken(outcome), [each for each in outcome.impact.unchecked if each.kind == "name"]) == ([], [])


@cases(
    Case("nothing else has the name", "select amount from @p", "breaks amount"),
    Case("an earlier alias has it", "select id as amount, amount + 1 as x from @p", "columns ~x"),
    Case("a later alias has it", "select amount as x, note as amount from @p", "rows; doubt: name", "snowflake"),
    Case("its own alias does not count", "select amount + 1 as amount from @p", "breaks amount"),
    Case("a table has it", "select amount as x from @p, @o amount", "columns ~x"),
    Case("an outer table has it", "select (select amount from @p) as x from (select null as amount) s", "columns ~x"),
    Case(
        "an outer table has it, but the name is qualified",
        "select (select p.amount from @p p) as x from (select 1 as amount) s",
        "breaks amount",
    ),
    Case(
        "Jinja may define an alias of the name",
        "select id as {{ target.name }}, amount as x from @p",
        "columns ~x; doubt: name",
    ),
    Case(
        "but not where aliases cannot be read",
        "select id as {{ target.name }}, amount as x from @p",
        "breaks amount",
        on="postgres",
    ),
    Case(
        "a struct with the table's name has it as a field",
        "select p.amount from @p p, (select 1 as p) s",
        "columns ~amount",
    ),
    Case("a source cannot have it, or it was ambiguous", "select amount from @p, @raw", "breaks amount"),
    Case(
        "a source may have it where the first table wins",
        "select amount from @p, @raw",
        "unknown; doubt: name",
        on="clickhouse",
        says="amount may be gone",
    ),
    Case(
        "or after Snowflake's using", "select amount from @p join @raw using (id)", "unknown; doubt: name", "snowflake"
    ),
    p=AMOUNT_GOES,
)
def test_a_name_may_mean_something_other_than_the_lost_column(case):
    assert answer(case) == case.expected


@cases(
    Case("by another table", "select extra from @p, (select 1 as extra) s", "breaks ambiguous extra"),
    Case(
        "by another table, in a filter",
        "select id from @p, (select 1 as extra) s where extra > 1",
        "breaks ambiguous extra",
    ),
    Case("by another table, but the name is qualified", "select s.extra from @p, (select 1 as extra) s", "none"),
    Case(
        "by another table, where the word may be a keyword",
        "select id, mine(extra) as x from @p, (select 1 as extra) s",
        "unknown; doubt: name",
        on="snowflake",
    ),
    Case(
        "by another table and an alias",
        "select id as extra, extra + 1 as x from @p, (select null as extra) s",
        "columns ~x",
    ),
    Case(
        "by another table and an alias that cannot be read",
        "select 1 as extra, extra + 1 as x from @p, (select 1 as extra) s",
        "breaks ambiguous extra",
        on="postgres",
    ),
    Case(
        "by another table, in an ordering that may mean the output",
        "select s.extra from @p, (select 1 as extra) s order by extra",
        "rows",
    ),
    Case(
        "by another table, in a join that may not see both",
        "select label from @p, (select null as extra) s join @o on extra = 1",
        "rows",
        on="postgres",
    ),
    Case(
        "by another table, where ClickHouse takes the left one",
        "select extra from @p, (select 1 as extra) s",
        "columns ~extra",
        on="clickhouse",
    ),
    Case("by a source", "select extra from @p, @raw", "unknown; doubt: name", says="may have become ambiguous"),
    Case(
        "by an outer table, which the new column hides",
        "select (select max(extra) from @p) as x from (select null as extra) s",
        "columns ~x",
    ),
    Case(
        "by an inner table, which hides the new column",
        "select (select extra from (select 1 as extra) s) as x from @p",
        "none",
    ),
    Case("by an alias that the select list reads", "select id as extra, extra + 1 as x from @p", "columns ~x"),
    Case("by an alias that a grouping reads", "select count(*) as n, 1 as extra from @p group by extra", "rows"),
    Case("by an alias that nothing reads", "select id as extra from @p", "none"),
    Case("by a table whose row is read", "select to_json(extra) as x from @p, @o extra", "columns ~x"),
    p=EXTRA_COMES,
)
def test_a_parent_gains_a_name_that_is_taken(case):
    assert answer(case) == case.expected


@cases(
    Case("the select list reads the column", "select <<1|2>> as note, note as x from @p", "columns ~note"),
    Case("the filter reads the column", "select <<1|2>> as note from @p where note > 1", "columns ~note"),
    Case("the ordering may read the alias", "select <<1|2>> as note from @p order by note limit 1", "rows"),
    Case(
        "the ordering may read the column",
        "select 1 as amount from @p order by amount limit 1",
        "rows",
        p=AMOUNT_CHANGES,
    ),
    Case(
        "the select list may read the alias, if the columns are unknown",
        "select <<1|2>> as note, note as x from @raw",
        "columns ~note ~x",
    ),
    Case(
        "a later alias is not read, if a source may have the column",
        "select note as x, <<1|2>> as note from @raw",
        "columns ~note",
    ),
    Case(
        "a join may read a later alias, though a source may have the column",
        "select <<1|2>> as k from @raw a join @raw b on k = 1",
        "rows",
        on="snowflake",
    ),
)
def test_an_alias_has_the_name_of_a_column(case):
    assert answer(case) == case.expected


@pytest.mark.parametrize(
    ("witness", "is_confirmed"),
    [
        pytest.param("select city from @raw", True, id="a bare name with one table"),
        pytest.param("select r.city from @raw r, other.t", True, id="a name after its table"),
        pytest.param("select city from @raw, other.t", False, id="a bare name that another table may have"),
        pytest.param("select s.city from (select * from @raw, other.t) s", False, id="a name under a star of two"),
        pytest.param("select 1 as city, city as x from @raw", False, id="a name that may be an alias"),
        pytest.param("select 1 as x from @raw, (select 1 as city) s where city", False, id="another table's name"),
    ],
)
def test_a_query_of_the_state_proves_that_a_source_has_a_column(witness, is_confirmed):
    outcome = outcome_of({"witness": witness, "m": "select <<1|city>> as x from @raw"})
    assert answer_in(outcome, "m") == ("columns ~x" if is_confirmed else "columns ~x; doubt: name")


@pytest.mark.parametrize(
    ("sql", "parent"),
    [
        pytest.param("select amount from @o join @p using (id)", AMOUNT_GOES, id="a lost column"),
        pytest.param("select amount from (select * from @o join @p using (id)) s", AMOUNT_GOES, id="under a star"),
        pytest.param("select extra from (select 1 as extra) s, @p, @o", EXTRA_COMES, id="an ambiguous name"),
        pytest.param("select * from @p union all select 1, 2, 3, 4", EXTRA_COMES, id="the left side of a union"),
        pytest.param("select 1, 2, 3, 4 union all select * from @p", EXTRA_COMES, id="the right side of a union"),
    ],
)
def test_a_break_names_the_parent_that_changed(sql, parent):
    [found] = outcome_of({"p": parent, "o": OTHER, "m": sql}).impact.broken
    assert (found.parent, found.origin) == ("model.shop.p", "model.shop.p")


@pytest.mark.parametrize(
    ("sql", "place"),
    [
        pytest.param("select 1 as amount from\n@o union all\nselect amount from @p\n", (3, 8), id="after an alias"),
        pytest.param("select r.amount, p.amount as x from @raw r, @p p", (1, 20), id="after another table's"),
        pytest.param(
            "select amount from @raw\nunion all\nselect amount\nfrom @p", (3, 8), id="on the second of two lines"
        ),
        pytest.param(
            "select\n  amount + 1\nfrom @raw\nunion all select\n  amount\nfrom @p", (5, 3), id="alone on its line"
        ),
        pytest.param(
            "select\n  amount\nfrom @raw\nunion all select\n  amount + 1\nfrom @p",
            (5, 3),
            id="with the rest of its line",
        ),
        pytest.param(
            "select id,\namount\nfrom @raw union all select id\n,amount\nfrom @p", (4, 2), id="after a leading comma"
        ),
    ],
)
def test_a_break_points_to_the_word_that_fails(sql, place):
    [found] = outcome_of({"p": AMOUNT_GOES, "o": OTHER, "m": sql}).impact.broken
    assert (found.source.line, found.source.column) == place


@cases(
    Case(
        "a pivot's input gains a name",
        "select a from @p pivot (count(*) for kind in ('a'))",
        "rows; doubt: name",
        p=EXTRA_COMES,
    ),
    Case(
        "a pivot's input keeps its names",
        "select a from @p pivot (count(*) for kind in ('a'))",
        "rows",
        p=AMOUNT_CHANGES,
    ),
    Case(
        "a pivot's values are others",
        "select a from @raw pivot (count(*) for kind in (<<'a'|'b'>>))",
        "rows; doubt: name",
    ),
    Case(
        "a pivot's source is another",
        "select a from (select * from <<@raw|@p>>) pivot (count(*) for kind in ('a'))",
        "rows; doubt: name",
        p="select * from other.t",
    ),
    Case(
        "a pivot statement's values are others",
        "select a from (pivot @p on <<kind|note>> using count(*))",
        "rows; doubt: name",
    ),
    Case(
        "a natural join's side loses a name",
        "select s.amount from (select * from @p natural join @raw) s",
        "rows; doubt: name",
        p=AMOUNT_GOES,
    ),
    Case(
        "the rest of a partly named table loses a name",
        "select amount from (select p.*, r.* from @p p, @raw r) t(a)",
        "columns ~amount; doubt: name",
        p=AMOUNT_GOES,
    ),
)
def test_unknown_columns_that_a_query_makes_are_assumed_anew_when_their_inputs_change(case):
    assert answer(case) == case.expected


OPEN_AMOUNT_CHANGES = "select *, <<1|2>> as amount from @raw"


@cases(
    Case("a function in the place of a column", "select p.row_to_json as x from @p p", "columns ~x"),
    Case("also to_jsonb", "select p.to_jsonb as x from @p p", "columns ~x"),
    Case("beside unknown columns", "select p.to_json as x from @p p", "columns ~x", p=OPEN_AMOUNT_CHANGES),
    Case("a pattern for columns", "select struct(`a.*`) as x from @p", "columns ~x", on="spark"),
    Case("but a row's address", "select p.ctid as x from @p p", "none"),
    on="postgres",
    p=AMOUNT_CHANGES,
)
def test_a_name_that_may_stand_for_the_whole_row(case):
    assert answer(case) == case.expected


@cases(
    Case("by a bare name", "select id from (select id<<|, city>> from @raw r) s", "columns; doubt: name"),
    Case("after its table", "select id from (select r.id<<|, r.city>> from @raw r) s", "columns; doubt: name"),
)
def test_an_unknown_column_that_reaches_no_output_may_still_be_missing(case):
    assert answer(case) == case.expected


@cases(
    Case("rownum is a name like any other", "select id from @p where <<id|rownum>> = 1", "breaks rownum"),
    Case("a time zone can be a column", "select now() at time zone <<note|nope>> as x from @p", "breaks nope"),
    *[
        Case(f"{word} on {adapter}", f"select <<id|{word}>> as x from @p", "columns ~x; doubt: query", on=adapter)
        for word, adapter in [("sysdate", "duckdb"), ("xmin", "snowflake"), ("nan", "postgres")]
    ],
)
def test_a_word_that_needs_a_column_on_this_warehouse_is_never_passed(case):
    assert answer(case) == case.expected
