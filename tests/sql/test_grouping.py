"""A column that is neither grouped nor aggregated is a break, unless anything may excuse it."""

from tests.support.projects import broken, changed, contracted, having, hooked, on_run, view
from tests.support.projects import cases as named_cases
from tests.support.sql_cases import AMOUNT_GOES, EXTRA_COMES, PARENT, Case, answer, cases

FAILING = {
    "a plain column": ("select id, note from @p group by id", "note"),
    "one beside a position": ("select id, count(*) as n, note from @p group by 1", "note"),
    "one beside an alias": ("select lower(kind) as k, note from @p group by k", "note"),
    "one beside an aggregate, with no group by": ("select note, count(*) as n from @p", "note"),
    "one inside an expression": ("select id, upper(note) || 'a' as x from @p group by id", "note"),
    "one beside an aggregate in an expression": ("select id, sum(amount) + amount as x from @p group by id", "amount"),
    "one that only an expression of it groups": ("select note from @p group by lower(note)", "note"),
    "one outside a rollup": ("select id, note from @p group by rollup (id, kind)", "note"),
    "one outside the grouping sets": ("select id, note from @p group by grouping sets ((id), ())", "note"),
    "one under a window": ("select id, sum(amount) over () as x from @p group by id", "amount"),
    "one that a window is ordered by": ("select id, rank() over (order by note) as x from @p group by id", "note"),
    "one in having": ("select id from @p group by id having amount > 1", "amount"),
    "one in order by": ("select id from @p group by id order by amount", "amount"),
    "the other table's": ("select o.id from @p p join @o o on p.id = o.id group by p.id", "id"),
    "a source's": ("select a, b from @raw group by a", "b"),
    "one under a star": ("select * from @o group by 1", "label"),
    "one in a CTE": ("with c as (select id, note from @p group by id) select id from c", "note"),
    "a subquery's own": ("select (select label from @o group by id) as x from @p", "label"),
}
SOUND = {
    "positions": "select id, lower(note) as n, count(*) as c from @p group by 1, 2",
    "an alias": "select lower(note) as n, count(*) as c from @p group by n",
    "an alias that reads another": "select lower(note) as a, upper(a) as b from @p group by b",
    "an earlier alias of an aggregate": "select id, sum(amount) as s, s + 1 as t from @p group by id",
    "a later alias that is a key": "select a as b, id as a from @p group by a",
    "group by all": "select id, note, count(*) as n from @p group by all",
    "a rollup and a cube": "select id, note, kind from @p group by id, rollup (note), cube (kind)",
    "grouping sets": "select id, note, grouping(id) as g from @p group by grouping sets ((id, note), ())",
    "an expression that is grouped whole": "select lower(note) || 'a' as x from @p group by lower(note)",
    "a cast that may change nothing": "select id from @p group by cast(id as int)",
    "a window over aggregates": "select id, sum(sum(amount)) over (order by id) as x from @p group by id",
    "a window with no grouping": "select note, sum(amount) filter (where id > 1) over () as x from @p",
    "an aggregate's filter and ordering": "select string_agg(note order by id) filter (where amount > 1) as x from @p",
    "an aggregate in a subquery": "select note, (select count(*) from @o) as n from @p",
    "an outer column": "select (select max(o.id) + amount from @o o group by label) as x from @p",
    "an outer query's aggregate": "select (select label from @o o where o.id = max(p.id)) as x from @p p",
    "an unknown function": "select id, mine(note) as x from @p group by id",
    "a spatial aggregate": "select id, st_union(note) as x from @p group by id",
    "Spark's any": "select id, any(note) as x from @p group by id",
    "Trino's auto": "select id, note from @p group by auto",
    "a chained aggregate": "select id, (amount + 1).sum() as x from @p group by id",
    "a keyword": "select id, current_user as x from @p group by id",
    "a name with and without its table": "select p.id, note from @p p group by id, p.note",
    "a key of using": "select p.id from @p p join @o o using (id) group by o.id",
    "a field of a grouped struct": "select note.city from @p group by note",
    "an alias in later clauses": "select sum(amount) as amount from @p group by id having amount > 1 order by amount",
    "positions among a source's columns": "select *, note, count(*) as n from @raw group by 1, 2",
    "a whole row": "select p.note from @p p group by p",
    "a key that Jinja writes": "select id, note from @p group by {{ package.keys() }}",
}


def find_breaks(sql, adapter="duckdb"):
    """Return the answer for a model that is edited to this, if it is a break, or else nothing."""
    found = answer(Case("", f"<<select 1 as x|{sql}>>", "", adapter, PARENT))
    return found if found.startswith("breaks") else ""


@named_cases(("sql", "column"), FAILING)
def test_an_ungrouped_column_is_a_break(sql, column):
    assert find_breaks(sql) == f"breaks grouping {column}"


@named_cases("sql", SOUND)
def test_a_column_may_need_no_grouping(sql):
    assert find_breaks(sql) == ""


@cases(
    Case("an aggregate in where", "select id from @p where <<id|sum(id)>> > 1", "breaks grouping", says="in WHERE"),
    Case("a window in where", "select id from @p where <<id|rank() over ()>> > 1", "breaks grouping"),
    Case("an aggregate in a subquery of where", "select id from @p where id > <<1|(select max(id) from @o)>>", "rows"),
    Case("a position counts to an aggregate", "select id, count(*) as n from @p group by 1<<|, 2>>", "breaks grouping"),
    Case("a key is an aggregate's alias", "select id, count(*) as n from @p group by 1<<|, n>>", "breaks grouping"),
    Case("a key is a column of that name", "select count(*) as note from @p group by id<<|, note>>", "rows"),
    Case(
        "a number in parentheses may be a constant",
        "select count(*) as n from @p group by (id, <<note|1>>)",
        "rows; doubt: query",
        on="spark",
    ),
    Case("group by counts too far", "select id from @p group by 1<<|, 2>>", "breaks position", says="ends at 1"),
    Case("order by counts too far", "select id from @p order by <<1|2>> desc", "breaks position"),
    Case("a source may have more columns", "select * from @raw order by <<1|9>>", "rows"),
    Case("a star loses the column that is counted to", "select * from @p order by 4", "breaks position", p=AMOUNT_GOES),
    Case("a star gains a column", "select * from @p group by 1, 2, 3, 4", "breaks grouping extra", p=EXTRA_COMES),
    Case("the state had the same fault", "select id, note from @p where id > <<1|2>> group by id", "rows"),
    Case(
        "only one branch has the fault",
        "select id from @p group by id<<| {% if target.name == 'a' %} having amount > 1 {% endif %}>>",
        "rows; doubt: query",
    ),
)
def test_a_select_counts_and_aggregates_where_it_can(case):
    assert answer(case) == case.expected


def test_the_fields_of_a_grouped_element_are_grouped():
    assert find_breaks("select item.city from @p, unnest(note) as item group by item", "bigquery") == ""


ROW = "select 1::int as id, 2::int as amount"
KEYED = having(contracted(ROW, id="int", amount="int"), constraints=[{"type": "primary_key", "columns": ["id"]}])
BY_ID = "select id, amount from @p group by id"


@named_cases(
    ("nodes", "sql", "breaks"),
    {
        "a table with no key": ({"p": ROW}, BY_ID, True),
        "a table with a primary key": ({"p": KEYED}, BY_ID, False),
        "a table whose hook may add one": (
            {"p": hooked(ROW, "alter table {{ this }} add primary key (id)")},
            BY_ID,
            False,
        ),
        "a table to which an on-run hook may add one": ({"p": ROW, "hook": on_run("{{ add_keys() }}")}, BY_ID, False),
        "a view": ({"p": view(ROW), "hook": on_run("{{ add_keys() }}")}, BY_ID, True),
        "a source": ({}, "select id, amount from @raw group by id", False),
        "a table by its written name": ({}, "select id, amount from shop.orders group by id", False),
        "a CTE over a table with a key": (
            {"p": KEYED},
            "with c as (select * from @p) select amount from c group by id",
            True,
        ),
        "no group by": ({"p": KEYED}, "select amount, count(*) as n from @p", True),
    },
)
def test_postgres_lets_a_primary_key_stand_for_its_table(nodes, sql, breaks):
    assert broken(changed(nodes, {"m": sql}, "postgres")) == ([("m", "amount")] if breaks else [])
