"""An item of a `from` clause may be a parent, a written table, a subquery, a function or a pivot."""

from tests.support.sql_cases import AMOUNT_CHANGES, AMOUNT_GOES, Case, answer, cases


@cases(
    Case("final merges rows by any column", "select id from @p final", "rows", on="clickhouse"),
    Case(
        "time travel reads it", "select id from @p at (offset => (select max(amount) from @p))", "rows", on="snowflake"
    ),
    Case("a hint names no column", "select /*+ broadcast(x) */ id from @p x", "none", on="spark"),
    Case("a parent answers to its table's name", "select p.amount from @p", "columns ~amount"),
    Case("an alias names it by position", "select b from @p t(a, b)", "columns ~b"),
    Case("an alias names another by position", "select a, c from @p t(a, b, c)", "none"),
    Case("an alias names every column", "select a, d from @p t(a, b, c, d)", "none"),
    Case("an alias stops before it", "select * from @p t(a)", "columns ~amount"),
    Case(
        "an alias counts past unknown columns",
        "select a from (select r.*, p.amount from @raw r, @p p) t(a)",
        "columns ~a",
    ),
    Case(
        "an alias leaves unknown columns after it",
        "select z from (select r.*, p.amount as z from @raw r, @p p) t(a)",
        "columns ~z",
    ),
    Case(
        "a lateral subquery passes it on",
        "select x from @p p, lateral (select p.amount as x) s",
        "columns ~x",
        on="postgres",
    ),
    Case(
        "a lateral subquery is filtered by it",
        "select x from @p p, lateral (select 1 as x where p.amount > 1) s",
        "rows",
        on="postgres",
    ),
    Case(
        "a lateral subquery reads another", "select s.x from @p p, lateral (select p.id as x) s", "none", on="postgres"
    ),
    Case(
        "cross apply passes it on",
        "select s.x from @p p cross apply (select p.amount as x) s",
        "columns ~x",
        on="fabric",
    ),
    Case("an unnest reads it", "select id from @p, unnest(amount) as x", "rows", on="bigquery"),
    Case("an unnest reads another", "select x from @p, unnest(note) as x", "none", on="bigquery"),
    Case("a path after an alias reads it", "select p.id from @p p, p.amount as x", "rows", on="redshift"),
    Case("a path from a bare column reads it", "select id from @p, amount.items as x", "rows", on="redshift"),
    Case(
        "a joined path after an alias reads it",
        "select p.id from @p p left join p.amount as x on true",
        "rows",
        on="redshift",
    ),
    Case("a path from another column", "select id from @p, note.items as x", "none", on="redshift"),
    Case(
        "a table function names a CTE that holds it",
        "with s as (select amount from @p) select x from summary(s)",
        "rows",
    ),
    Case(
        "a table function names that CTE in a string",
        "with s as (select amount from @p) select x from query_table('s')",
        "rows",
    ),
    Case(
        "a table function names another CTE",
        "with s as (select amount from @p), t as (select id from @p) select x from query_table('t')",
        "none",
    ),
    Case("a table function has the parent in a string", "select p.id from @p p, query_table('@p')", "rows"),
    Case("a written table has the parent's name", "select x from @p a, other.p b", "rows"),
    Case("a written table has another name", "select x from @p a, other.q b", "none"),
    *[
        Case(f"the catalog {table} describes the parent", f"select 1 as x from @p, {table}", "rows")
        for table in ("information_schema.columns", "pg_attribute", "svv_columns", "duckdb_columns")
    ],
    Case(
        "a variable names a table, which may be a CTE",
        "with s as (select amount from @p) select x from {{ env_var('t') }}",
        "unknown",
    ),
    Case(
        "a macro names a table, which may be a CTE",
        "with s as (select amount from @p) select x from {{ kit.table() }}",
        "unknown",
    ),
    Case("a variable names a path, which may be a column", "select 1 as x from @p, {{ env_var('t') }}", "unknown"),
    Case(
        "the target names a schema, which is no CTE",
        "with s as (select amount from @p) select x from {{ target.schema }}.q",
        "none",
    ),
    Case("Jinja stands where an alias would", "select id from @p {{ env_var('clause') }}", "unknown"),
    Case("Jinja names one of an alias's columns", "select a from @p t(a, {{ env_var('x') }})", "unknown"),
    Case("a pivot groups by it", "select id from @p pivot (count(*) for kind in ('a'))", "rows"),
    Case(
        "a pivot of a subquery leaves it out",
        "select id from (select id, kind from @p) pivot (count(*) for kind in ('a'))",
        "none",
    ),
    Case("a pivot statement groups by it", "select id from (pivot @p on kind using count(*))", "rows"),
    Case(
        "a pivot statement leaves it out",
        "with s as (select id, kind from @p) select id from (pivot s on kind using count(*))",
        "none",
    ),
    Case("a parent in parentheses has an alias", "select t.id, t.amount from (@p) t", "columns ~amount"),
    Case("a written table with no schema only has its name", "select p.id from @p p, amount", "none"),
    p=AMOUNT_CHANGES,
)
def test_a_table_may_read_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "the written table is another",
        "select 1 as x from other.<<a|b>>",
        "rows; doubt: name",
        says="it now reads other.b",
    ),
    Case("the written schema is another", "select 1 as x from <<one|two>>.a", "rows; doubt: name"),
    Case("the written table is in capitals", "select 1 as x from other.<<a|A>>", "none"),
    Case("the written table is in capitals on BigQuery", "select 1 as x from other.<<a|A>>", "rows", on="bigquery"),
    Case("a written table answers to its last name", "select <<|a.>>x from other.a", "none"),
    Case(
        "a schema from the target is left out of the doubt",
        "select 1 as x from {{ target.schema }}.<<a|b>>",
        "rows; doubt: name",
        says="it now reads b,",
    ),
    Case("dual needs no ref", "select 1 as x <<|from dual>>", "rows", on="snowflake"),
    Case("the catalog needs no ref", "select 1 as x <<|from information_schema.tables>>", "rows"),
    Case("a path needs no ref", "select p.id from @p p<<|, p.note as x>>", "rows", on="redshift"),
    Case("a sample is added", "select id from @p <<|tablesample (10 percent)>>", "rows"),
    Case(
        "a sample of a subquery is added", "select id from (select id from @p) s <<|tablesample (10 percent)>>", "rows"
    ),
    Case(
        "cross apply becomes outer apply",
        "select s.x from @p p <<cross|outer>> apply (select 1 as x where p.id > 1) s",
        "rows",
        on="fabric",
    ),
    Case(
        "a lateral view becomes outer",
        "select id from @p lateral view <<|outer>> explode(note) t as x",
        "rows",
        on="spark",
    ),
    Case("the columns of a list of values differ", "select <<a|b>> as x from (values (1, 2)) t(a, b)", "columns ~x"),
    Case(
        "the columns of a function differ",
        "select <<a|b>> as x from unnest([1], [2]) t(a, b)",
        "columns ~x",
        on="trino",
    ),
    Case("a list of values has no further column", "select <<a|c>> as x from (values (1, 2)) t(a, b)", "breaks c"),
    Case("a function may have a further column", "select <<a|c>> as x from pairs() t(a, b)", "columns ~x; doubt: name"),
    Case(
        "a function's columns are declared with types",
        "select <<a|b>> as x from json_to_record('{}') as t(a int, b int)",
        "columns ~x",
        on="postgres",
    ),
    Case("a function answers to its name", "select <<|pairs.>>a from pairs()", "none"),
    Case(
        "a function's argument may be a table in a schema",
        "select 1 as x from @p p, pairs(p.<<id|nope>>) t",
        "rows; doubt: name",
    ),
    Case(
        "an offset is not the element",
        "select <<x|n>> as y from @p, unnest(note) x with offset n",
        "columns ~y",
        on="bigquery",
    ),
    Case("an alias hides the table's own name", "select <<t|p>>.id from @p t", "breaks table"),
    Case("an alias hides the names that it replaces", "select <<a|id>> as x from @p t(a)", "breaks id"),
    Case(
        "an alias keeps the types",
        "select 1 as x<<|, sum(a) over () as s>> from (select 'x' as b) t(a)",
        "breaks type a",
    ),
    Case("a pivot takes another value", "select 1 as x from @p pivot (count(*) for kind in (<<'a'|'b'>>))", "rows"),
    Case("a pivot sums another column", "select 1 as x from @p pivot (sum(<<id|amount>>) for note in ('a'))", "rows"),
    Case(
        "a pivot statement takes another column",
        "select 1 as x from (pivot @p on <<kind|note>> using count(*))",
        "rows",
    ),
    Case("a pivot answers to its alias", "select <<|s.>>id from @p pivot (count(*) for kind in ('a')) s", "none"),
    Case("the written schema is in capitals", "select 1 as x from <<other|OTHER>>.a <<t|u>>", "none"),
    Case("the written database is in capitals", "select 1 as x from <<shop|SHOP>>.other.a <<t|u>>", "none"),
    Case("a pivot has another alias", "select 1 as x from @p pivot (count(*) for kind in ('a')) <<s|t>>", "none"),
)
def test_a_table_is_edited(case):
    assert answer(case) == case.expected


@cases(
    Case("an unnest needs it", "select id from @p, unnest(amount) as x", "breaks amount", on="bigquery"),
    Case("an explode needs it", "select id from @p lateral view explode(amount) t as x", "breaks amount", on="spark"),
    Case("a table function needs it", "select id from @p, lateral pairs(amount) t", "breaks amount", on="postgres"),
    Case(
        "a table function may mean a CTE of its name",
        "with amount as (select 1 as x) select id from @p, pairs(amount) t",
        "rows",
    ),
    Case(
        "an unnest cannot mean a CTE of its name",
        "with amount as (select 1 as x) select id from @p, unnest(amount) t",
        "breaks amount",
        on="bigquery",
    ),
    Case(
        "an explode cannot mean a CTE of its name",
        "with amount as (select 1 as x) select id from @p lateral view explode(amount) t as y",
        "breaks amount",
        on="spark",
    ),
    Case("an alias gives its name to another column", "select amount from @p t(id, amount)", "columns ~amount"),
    Case("a pivot aggregates it", "select id from @p pivot (sum(amount) for kind in ('a'))", "breaks amount"),
    Case("a pivot spreads it", "select id from @p pivot (count(*) for amount in (1))", "breaks amount"),
    Case("a pivot has it only as a value", "select 1 as x from @p pivot (count(*) for kind in (amount))", "rows"),
    Case("an unpivot gathers it", "select id from @p unpivot (v for n in (amount, note))", "breaks amount"),
    Case(
        "an unpivot only makes a column of its name",
        "select 1 as x from @p unpivot (v for amount in (kind, note))",
        "rows",
    ),
    p=AMOUNT_GOES,
)
def test_a_table_reads_a_lost_column(case):
    assert answer(case) == case.expected
