"""Each adapter's SQL has its own rules for names, and a proof or a break follows them."""

import pytest

from tests.support.sql_cases import AMOUNT_CHANGES, AMOUNT_GOES, EXTRA_COMES, Case, answer, cases

ADAPTERS = (
    "snowflake",
    "bigquery",
    "databricks",
    "spark",
    "redshift",
    "postgres",
    "duckdb",
    "trino",
    "clickhouse",
    "fabric",
)


def on_each(rule, sql, *, holds_on, then, otherwise, p="", among=ADAPTERS):
    """Return one case for each adapter. `holds_on` names those for which the rule holds."""
    return [
        Case(f"{rule} on {adapter}", sql, then, adapter, p)
        if adapter in holds_on.split()
        else Case(f"not so that {rule} on {adapter}", sql, otherwise, adapter, p)
        for adapter in among
    ]


@cases(
    *on_each(
        "the select list reads an alias",
        "select id as a<<|, a as b>> from @p",
        holds_on="snowflake databricks spark redshift duckdb clickhouse",
        then="columns +b",
        otherwise="breaks a",
    ),
    *on_each(
        "where reads an alias",
        "select id as a from @p where <<id|a>> > 1",
        holds_on="snowflake redshift duckdb clickhouse",
        then="none",
        otherwise="breaks a",
    ),
    *on_each(
        "group by reads an alias",
        "select id as a from @p group by <<id|a>>",
        holds_on="snowflake bigquery databricks spark redshift postgres duckdb clickhouse",
        then="none",
        otherwise="breaks a",
    ),
    *on_each(
        "having reads an alias",
        "select sum(id) as a from @p having <<sum(id)|a>> > 1",
        holds_on="snowflake bigquery databricks spark redshift duckdb clickhouse",
        then="rows",
        otherwise="breaks a",
    ),
    *on_each(
        "a join reads an alias",
        "select amount as a from @p join @o on <<amount|a>> = 1",
        holds_on="snowflake redshift clickhouse",
        then="rows; doubt: name",
        otherwise="breaks a",
    ),
    *on_each(
        "the select list reads a later alias",
        "select <<id|a>> as b, id as a from @p",
        holds_on="snowflake redshift clickhouse",
        then="rows; doubt: name",
        otherwise="breaks a",
    ),
    *on_each(
        "order by computes with an alias",
        "select id as a from @p order by <<id|a>> + 1",
        holds_on=" ".join(adapter for adapter in ADAPTERS if adapter != "postgres"),
        then="none",
        otherwise="breaks a",
    ),
    Case(
        "an alias may stand alone in a rollup", "select id as a from @p group by rollup (<<id|a>>)", "none", "postgres"
    ),
    Case(
        "the reason names the clause",
        "select id as a from @p where <<id|a>> > 1",
        "breaks a",
        on="spark",
        says="reads the alias a in WHERE",
    ),
    Case(
        "a source may have a column of the alias's name",
        "select id as a from @raw where <<id|a>> > 1",
        "rows; doubt: name",
        on="spark",
    ),
    *on_each(
        "an alias hides a column",
        "select <<1|2>> as note, note as x from @p",
        holds_on="clickhouse",
        then="columns ~note ~x",
        otherwise="columns ~note",
    ),
    Case("order by reads an alias even on Trino", "select id as a from @p order by <<id|a>>", "none", on="trino"),
    Case(
        "a later alias hides a column on ClickHouse",
        "select note as x, <<1|2>> as note from @p",
        "rows",
        on="clickhouse",
    ),
)
def test_each_adapter_reads_aliases_in_its_own_clauses(case):
    assert answer(case) == case.expected


@cases(
    *on_each(
        "using puts its key first",
        "select <<*|id, note, label>> from (select note, id from @p) s join @o using (id)",
        holds_on="snowflake databricks spark redshift postgres trino",
        then="none",
        otherwise="columns",
        among=("snowflake", "databricks", "spark", "redshift", "postgres", "duckdb", "trino", "clickhouse"),
    ),
    *on_each(
        "using takes its key from a table's star",
        "select id from (select o.* from @o o join @p p <<on o.id = p.id|using (id)>>) s",
        holds_on="trino",
        then="breaks id",
        otherwise="rows",
        among=[adapter for adapter in ADAPTERS if adapter != "fabric"],
    ),
    *on_each(
        "a subquery reads the tables before it",
        "select x from @p, (select <<1|note>> as x from @o) s",
        holds_on="duckdb",
        then="columns ~x",
        otherwise="breaks note",
        among=[each for each in ADAPTERS if each != "clickhouse"],
    ),
    *on_each(
        "a shared name takes its table's",
        "select s.extra from @p p cross join (select 1 as extra) s",
        holds_on="clickhouse",
        then="columns +s.extra -extra",
        otherwise="none",
        p=EXTRA_COMES,
    ),
    Case(
        "using leaves its key in place on DuckDB",
        "select <<*|note, id, label>> from (select note, id from @p) s join @o using (id)",
        "none",
    ),
    Case(
        "a key among unknown columns is in the star once on DuckDB",
        "select <<id|s.id>> from (select * from @raw a join @o using (id)) s",
        "none",
    ),
    Case(
        "a bare star keeps the key on Trino",
        "select <<label|id>> as x from (select * from @o join @p using (id)) s",
        "columns ~x",
        on="trino",
    ),
    Case(
        "a qualified key is a doubt on Trino",
        "select <<id|o.id>> from @o o join @p p using (id)",
        "columns ~id; doubt: query",
        on="trino",
        says="o.id may not resolve after USING",
    ),
    Case(
        "a qualified column that is no key is none on Trino",
        "select <<id|o.label>> as x from @o o join @p p using (id)",
        "columns ~x",
        on="trino",
    ),
    Case(
        "a third table keeps the key on Trino",
        "select <<id|c.id>> as x from @o o join @p p using (id) join @o c on true",
        "columns ~x",
        on="trino",
    ),
    Case(
        "a third table's star keeps the key on Trino",
        "select <<label|id>> as x from (select c.* from @o o join @p p using (id) join @o c on true) s",
        "unknown; doubt: name",
        on="trino",
    ),
    Case(
        "three tables with no using have exact stars on Trino",
        "select <<label|nope>> as x from (select c.* from @o o, @p p, @o c) s",
        "breaks nope",
        on="trino",
    ),
    Case(
        "three tables have exact stars elsewhere",
        "select <<label|nope>> as x from (select c.* from @o o join @p p using (id) join @o c on true) s",
        "breaks nope",
    ),
    Case(
        "the left table keeps a shared name on ClickHouse",
        "select extra from (select s.extra from (select 1 as extra) s cross join @p p) t",
        "none",
        on="clickhouse",
        p=EXTRA_COMES,
    ),
    Case(
        "a key of using keeps its name on ClickHouse",
        "select <<1|id>> as x from (select p.id from @o o join @p p using (id)) t",
        "columns ~x",
        on="clickhouse",
    ),
    Case(
        "a shared name among three tables is not known on ClickHouse",
        "select s.extra from (select 1 as extra) s, @p p, @o o",
        "columns -extra",
        on="clickhouse",
        p=EXTRA_COMES,
    ),
    Case(
        "a struct's field keeps its name on ClickHouse",
        "select extra from (select note.extra from @p p cross join @o o) t",
        "none",
        on="clickhouse",
        p=EXTRA_COMES,
    ),
)
def test_each_adapter_has_its_own_joins(case):
    assert answer(case) == case.expected


@cases(
    *on_each(
        "a CTE that nothing reads must be sound",
        "with s as (select amount from @p) select id from @p",
        holds_on="redshift postgres spark databricks",
        then="breaks amount",
        otherwise="columns",
        p=AMOUNT_GOES,
    ),
    *on_each(
        "any function may give several rows",
        "select id, mine(<<note|kind>>) as x from @p",
        holds_on="databricks spark postgres duckdb clickhouse",
        then="rows",
        otherwise="columns ~x",
    ),
    *on_each(
        "a cast keeps its column's name",
        "select (id)::int <<|as id>> from @p",
        holds_on="redshift postgres",
        then="none",
        otherwise="columns +id",
        among=("snowflake", "redshift", "postgres", "duckdb"),
    ),
)
def test_each_adapter_runs_a_query_in_its_own_way(case):
    assert answer(case) == case.expected


@cases(
    *on_each(
        "a table keeps an alias's capitals",
        "select id as <<a|A>> from @p",
        holds_on="bigquery databricks spark duckdb fabric",
        then="columns ~A",
        otherwise="none",
        among=[each for each in ADAPTERS if each != "clickhouse"],
    ),
    *on_each(
        "a bare name is matched by its case",
        "select <<id|ID>> as x from @p",
        holds_on="clickhouse",
        then="unknown; doubt: name",
        otherwise="none",
    ),
    Case(
        "a quoted name in capitals is missing on Postgres", 'select <<id|"ID">> as x from @p', "breaks ID", "postgres"
    ),
    *on_each(
        "a quoted name in capitals is another",
        'select <<id|"ID">> as x from @p',
        holds_on="clickhouse",
        then="unknown; doubt: name",
        otherwise="none",
        among=("snowflake", "redshift", "duckdb", "trino", "clickhouse", "fabric"),
    ),
    *on_each(
        "a quoted name in small letters is another",
        'select <<id|"id">> as x from @p',
        holds_on="snowflake",
        then="unknown; doubt: name",
        otherwise="none",
        among=("snowflake", "postgres", "clickhouse"),
    ),
    Case(
        "a quoted alias keeps its capitals on Postgres",
        'select id as <<a|"A">> from @p',
        "columns +A -a",
        on="postgres",
    ),
    Case(
        "a quoted name is shown as it is on Snowflake",
        'select id<<|, 1 as "Big", 2 as small>> from @p',
        "columns +Big +small",
        on="snowflake",
    ),
    Case("a column keeps its parent's spelling on DuckDB", "select <<id|ID>> from @p", "none"),
    Case("a column takes the query's spelling on BigQuery", "select <<id|ID>> from @p", "columns ~ID", on="bigquery"),
)
def test_each_adapter_folds_names_in_its_own_way(case):
    assert answer(case) == case.expected


@pytest.mark.parametrize(
    ("adapters", "own_syntax", "expected"),
    [
        ("snowflake", "note:a::int", "none"),
        ("bigquery", "r'''a''' || `note`", "none"),
        ("databricks", "note:a::int || `note`", "none"),
        ("spark glue fabricspark", "mine(`amount`)", "rows"),
        ("postgres alloydb greenplum timescaledb", "mine(amount) ~ 'a'", "rows"),
        ("trino athena starburst", 'mine("amount")', "columns ~x"),
        ("sqlserver fabric synapse", "[amount]", "columns ~x"),
        ("teradata", "note", "unknown"),
    ],
    ids=lambda each: each if each.replace(" ", "").isalpha() else "",
)
def test_each_adapter_is_read_in_its_familys_sql(adapters, own_syntax, expected):
    sql = f"select id, {own_syntax} as x from @p"
    found = {each: answer(Case("", sql, "", each, AMOUNT_CHANGES)) for each in adapters.split()}
    assert found == dict.fromkeys(adapters.split(), expected)
