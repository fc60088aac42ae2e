"""A name that nothing gives is a break wherever the query, or the state's query, shows that nothing else can."""

from tests.support.projects import broken, changed, hooked, node, table
from tests.support.projects import cases as named_cases
from tests.support.sql_cases import AMOUNT_GOES, PARENT, Case, answer, cases

TYPO = "<<note|nope>>"


def breaks(case):
    """Return the answer for a case if it is a break, or else nothing."""
    found = answer(case)
    return found if found.startswith("breaks") else ""


@cases(
    Case("of a known function", f"select substring({TYPO}, 1, 2) as x from @p", "breaks nope"),
    Case("of a function of dates", f"select dateadd(day, 1, {TYPO}) as x from @p", "breaks nope", "snowflake"),
    Case("of a window function", f"select lag({TYPO}) over (order by id) as x from @p", "breaks nope"),
    Case("of an aggregate's ordering", f"select array_agg(id order by {TYPO}) as x from @p", "breaks nope"),
    Case("of a function known by name", f"select btrim({TYPO}) as x from @p", "breaks nope", "postgres"),
    Case("that is indexed", f"select {TYPO}[1] as x from @p", "breaks nope"),
    Case("of a path into JSON", f"select {TYPO}:a.b::int as x from @p", "breaks nope", "snowflake"),
    Case("of a struct", f"select struct({TYPO} as a) as x from @p", "breaks nope", "bigquery"),
    Case("of an unnest", f"select id from @p, unnest({TYPO}) as t(a)", "breaks nope"),
    Case("of a flatten", f"select id from @p, lateral flatten(input => {TYPO})", "breaks nope", "snowflake"),
    Case("in a lambda", f"select list_transform(kind, a -> a + {TYPO}) as x from @p", "breaks nope"),
    Case("that is computed, of an unknown function", "select mine(1<<| + nope>>) as x from @p", "breaks nope"),
    Case("of an unknown function that took a column there", f"select mine({TYPO}) as x from @p", "breaks nope"),
    Case("called date", "select date_trunc('day', <<note|date>>) as x from @p", "breaks date"),
    Case("called month, where no unit can stand", "select trim(<<note|month>>) as x from @p", "breaks month"),
    Case("of an unknown function that took none there", "select mine(<<1|nope>>) as x from @p", ""),
    Case("that is a date part", "select date_part(<<day|month>>, note) as x from @p", "", "redshift"),
    Case("that is a rare date part", "select date_bucket(<<day|iso_week>>, 1, note) as x from @p", "", "fabric"),
    Case("that names a parameter", "select mine(<<1|nope = 1>>) as x from @p", ""),
    Case("that is an option's value", "select mine(<<1|mode => nope>>) as x from @p", "", "snowflake"),
    Case("that a lambda defines in another case", "select list_transform(kind, A -> <<1|a>>) as x from @p", ""),
    Case("that a lambda in parentheses defines", "select list_transform(kind, <<1|(a -> a + 1)>>) as x from @p", ""),
    Case("that is a whole row", "select to_json(<<note|t>>) as x from @p t", ""),
)
def test_a_missing_argument(case):
    assert breaks(case) == case.expected


@cases(
    Case("an alias is renamed in from", "select a.id from @p <<a|b>>", "breaks table", says="no table called a"),
    Case("a qualifier is misspelt", "select 1 as x from @p a join @o b on a.id = <<b|bb>>.id", "breaks table"),
    Case("a table gets an alias", "with c as (select id from @p) select c.id from c<<| as d>>", "breaks table"),
    Case("a source's alias is renamed", "select a.id from @raw <<a|b>>", "breaks table"),
    Case("a column has the old alias's name", "select kind.id from @p a, @o <<kind|b>>", "breaks table"),
    Case("an alias makes way for a struct", "select <<kind.id|kind.code>> from @p a, @o <<kind|b>>", ""),
    Case("over a source, where no dot reads a field", "select <<a|b>>.id from @raw a", "breaks table", "postgres"),
    Case("a subquery's table is read outside it", "select <<s|a>>.id from (select id from @p a) s", "breaks table"),
    Case("a source may have such a struct", "select <<a|b>>.id from @raw a", ""),
    Case("a struct may replace a joined table", "select b.id from @raw a<< join @o b on true|>>", ""),
    Case("a column has the name", "select <<a|note>>.id from @p a", ""),
    Case("it is a sequence", "select <<id|ids.nextval>> as x from @p", "", "snowflake"),
    Case("it is Spark's variable", "select <<id|session.cutoff>> as x from @p", "", "spark"),
    Case("it starts with a schema", "select <<id|shop.ids.last>> as x from @p", "", "snowflake"),
    Case("a later table has the name", "select 1 as x from @p a join @o b on <<b|c>>.id = 1 join @o c on true", ""),
    Case("a table has no name", "select <<id|unnamed_subquery.id>> as x from (select id from @p)", ""),
    Case("a function has the name", "select <<1|generate_series.a>> as x from generate_series(1, 2)", "", "postgres"),
    Case(
        "a name is in two tables after using",
        "select <<1|a>> as x from (select 1 id, 1 a) s join (select 1 id, 1 a) t using (id)",
        "",
        "snowflake",
    ),
    Case("ClickHouse has columns with a dot", "select a.id from @p <<a|b>>", "", "clickhouse"),
    Case("a parent loses the struct", "select amount.cents from @p", "breaks amount", p=AMOUNT_GOES),
)
def test_a_qualifier_names_no_table(case):
    assert breaks(case) == case.expected


@cases(
    Case("it is renamed where it is defined", "with <<c|d>> as (select id from @p) select id from c", "breaks table"),
    Case("it is deleted", "<<with c as (select id from @p) |>>select id from c", "breaks table"),
    Case("its reader misspells it", "with sums as (select id from @p) select id from <<sums|summs>>", "breaks table"),
    Case("its reader extends it", "with c as (select id from @p) select id from <<c|c_renamed>>", "breaks table"),
    Case("BigQuery has no bare tables", "select id from <<@raw|orders>>", "breaks table", "bigquery"),
    Case("dbt defines an ephemeral model's", "select id from <<@raw|__dbt__cte__orders>>", "", "bigquery"),
    Case("its reader turns to another table", "with c as (select id from @p) select id from <<c|legacy>>", ""),
    Case("its reader turns to a schema", "with c as (select id from @p) select id from <<c|shop.c>>", ""),
    Case("it was named after a model in reach", "with <<p|d>> as (select id from @p) select id from p", ""),
    Case("it was named after a written table", "<<with c as (select id from shop.c) |>>select id from c", ""),
)
def test_a_cte_is_missing(case):
    assert breaks(case) == case.expected


def test_a_model_in_a_schema_of_its_own_is_out_of_reach():
    parent = table(PARENT, schema="staging")
    parent["fields"]["relation_name"] = '"shop"."main_staging"."p"'
    old, new = (f"with {name} as (select id from @p) select id from p" for name in ("p", "d"))
    assert broken(changed({"p": parent, "m": old}, {"m": new})) == [("m", None)]


def test_a_parent_whose_table_is_not_known_may_have_any_name():
    parent = node(PARENT, relation_name=None)
    assert broken(changed({"p": parent}, {"m": "select p.id from @p"}, "snowflake")) == []


def test_a_hook_may_make_the_table_that_was_a_cte():
    new = hooked("select id from c", "create temp table c as select 1 as id", "pre-hook")
    assert broken(changed({"m": "with c as (select 1 as id) select id from c"}, {"m": new})) == []


@named_cases(
    ("adapter", "old", "new", "is_break"),
    {
        "a count": ("duckdb", "1 as total, count(*)", "1 as other, count(*)", True),
        "a sum that loses its alias": ("postgres", "sum(total) as total", "sum(total)", True),
        "a cast that loses its alias, and may keep the name": ("spark", "total::int as total", "total::int", False),
        "a case that may be named after its else": (
            "postgres",
            "1 as total",
            "case when a then 1 else total end",
            False,
        ),
        "a call of that name": ("postgres", "1 as total", "total(a)", False),
        "Jinja": ("snowflake", "1 as total", "{{ package.column() }} + 1", False),
    },
)
def test_a_column_is_lost_beside_one_with_no_name(adapter, old, new, is_break):
    before = {"p": f"select {old} from @raw", "m": "select total from @p"}
    outcome = changed(before, {"p": f"select {new} from @raw"}, adapter)
    assert broken(outcome) == ([("m", "total")] if is_break else [])


@cases(
    Case("DuckDB's unnest", f"select {TYPO} from @p, unnest(kind) as t(a)", "breaks nope"),
    Case("Trino's", f"select {TYPO} from @p cross join unnest(kind) as t(a)", "breaks nope", "trino"),
    Case("a lateral view", f"select {TYPO} from @p lateral view explode(kind) t as a", "breaks nope", "spark"),
    Case("a flatten", f"select {TYPO} from @p, table(flatten(kind)) f", "breaks nope", "snowflake"),
    Case("an unnest of texts", f"select {TYPO} from @p, unnest(split(kind)) as a", "breaks nope", "bigquery"),
    Case("a function of JSON", f"select {TYPO} from @p, jsonb_each(kind) e", "breaks nope", "postgres"),
    Case(
        "an unnest in a select list",
        f"select {TYPO} from (select note, unnest(kind) as a from @p) s",
        "breaks nope",
        "postgres",
    ),
    Case(
        "an unnest of JSON values",
        f"select {TYPO} from (select note, unnest(json_transform(kind, '[\"JSON\"]')) as a from @p) s",
        "breaks nope",
    ),
    Case("a flatten gives a value", "select <<note|value>> from @p, table(flatten(kind)) f", "", "snowflake"),
    Case("a function gives its alias", "select <<note|e>> from @p, generate_series(1, 2) e", "", "postgres"),
    Case("BigQuery's unnest may give fields", f"select {TYPO} from @p, unnest(kind) as a", "", "bigquery"),
    Case("so may Trino's with no names", f"select {TYPO} from @p cross join unnest(kind)", "", "trino"),
    Case("an unnest's alias hid a source's column", "select tags from @raw, unnest(a) <<tags|tag>>", "", "bigquery"),
    Case("an unknown function may give anything", f"select {TYPO} from @p, mine(kind) as t(a)", ""),
    Case(
        "a lost column was no field",
        "select amount from @p, unnest(kind) as a",
        "breaks amount",
        "bigquery",
        AMOUNT_GOES,
    ),
    Case(
        "but may be one of another array",
        "select amount from @p, unnest(<<kind|note>>) as a",
        "",
        "bigquery",
        AMOUNT_GOES,
    ),
)
def test_a_name_is_missing_beside_a_table_function(case):
    assert breaks(case) == case.expected


PIVOTED = "from @p pivot (sum(id) as n for kind in ('a', 'b' as c))"
UNPIVOTED = "from @p unpivot (v for k in (id, kind))"


@cases(
    Case("a pivot passes on a lost column", f"select amount {PIVOTED}", "breaks amount", p=AMOUNT_GOES),
    Case("an unpivot does", f"select amount {UNPIVOTED}", "breaks amount", p=AMOUNT_GOES),
    Case("a pivot uses a column up", f"select <<note|kind>> {PIVOTED}", "breaks kind"),
    Case("an unpivot does so", f"select <<note|kind>> {UNPIVOTED}", "breaks kind"),
    Case("a pivot names columns after its values", f"select note<<|, a_n, n_a, c_n>> {PIVOTED}", ""),
    Case("or after their text", f"select note<<|, \"'a'\">> {PIVOTED}", "", "snowflake"),
    Case("an unpivot names its own", f"select note<<|, v, k>> {UNPIVOTED}", ""),
    Case("the data gives the values", f"select {TYPO} from @p pivot (sum(id) for kind in (any))", "", "snowflake"),
    Case("a source's columns pass through", f"select {TYPO} from @raw pivot (sum(id) for kind in ('a'))", ""),
)
def test_a_name_is_missing_after_a_pivot(case):
    assert breaks(case) == case.expected
