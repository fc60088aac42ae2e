"""A `*` passes on the columns of its tables, less those that it excludes, replaces or renames."""

from tests.support.sql_cases import AMOUNT_CHANGES, AMOUNT_GOES, COLUMNS_SWAP, EXTRA_COMES, Case, answer, cases

CONSTANTS = "(select 1 as id, 2 as amount, 3 as note, 4 as kind) s"


def listing(arguments="", tables="@p"):
    return f"select {{{{ dbt_utils.star(ref('p'){arguments}) }}}} from {tables}"


@cases(
    Case("passes it on", "select * from @p", "columns ~amount"),
    Case("of its table passes it on", "select p.* from @o o, @p p", "columns ~amount"),
    Case("of another table leaves it out", "select o.* from @o o, @p p", "none"),
    Case("excludes it", "select * exclude (amount) from @p", "none"),
    Case("excludes another", "select * exclude (note) from @p", "columns ~amount"),
    Case("replaces it", "select * replace (1 as amount) from @p", "none"),
    Case("replaces another with it", "select * replace (amount as note) from @p", "columns ~amount ~note"),
    Case("renames it", "select * rename (amount as total) from @p", "columns ~total"),
    Case(
        "replaces and renames it",
        "select * replace (1 as amount) rename (amount as total) from @p",
        "none",
        on="snowflake",
    ),
    Case("renames it for the ordering", "select * rename (amount as total) from @p order by total limit 1", "rows"),
    Case("replaces another with an unnest of it", "select * replace (unnest(amount) as note) from @p", "rows"),
    Case(
        "replaces one of the unknown columns with it",
        "select r.* replace (p.amount as x) from @raw r, @p p",
        "columns ~x",
    ),
    Case("spreads its fields", "select amount.* from @p", "unknown"),
    Case("spreads the fields of another", "select note.* from @p", "none"),
    Case("has a schema before its table", "select main.p.* from @p", "unknown"),
    Case("has Jinja for its table", "select {{ env_var('t') }}.* from @p", "unknown"),
    Case(
        "has Jinja for what it excludes",
        "select * exclude (amount, {{ env_var('x') }}) from @p",
        "unknown",
        says="Jinja chooses the columns",
    ),
    Case(
        "has Jinja for what it replaces",
        "select * replace (1 as {{ env_var('x') }}) from @p",
        "unknown",
        says="Jinja chooses the columns",
    ),
    Case(
        "has Jinja for what it renames",
        "select * rename (id as {{ env_var('x') }}) from @p",
        "unknown",
        says="Jinja chooses the columns",
    ),
    Case(
        "excludes its name from another table only",
        "select * exclude (s.amount) from @p p, (select 1 as amount) s",
        "unknown",
        says="qualified name",
    ),
    *[
        Case(
            "of dbt_utils names a parent that is no table of the query", "{# @p #}" + listing(tables=CONSTANTS), "none"
        ),
        Case(
            "of dbt_utils reads another table under an alias",
            listing(", relation_alias='s'", f"{CONSTANTS}, @p"),
            "none",
        ),
    ],
    *[
        Case("of dbt_utils lists it", listing(), "columns ~amount"),
        Case("of dbt_utils excepts it", listing(", except=['AMOUNT']"), "none"),
        Case("of dbt_utils excepts another", listing(", except=['note']"), "columns ~amount"),
        Case(
            "of dbt_utils reads a filtered copy",
            listing(", except=['amount']", "(select * from @p where amount > 1) s"),
            "rows",
        ),
        Case(
            "of dbt_utils reads the table under an alias",
            listing(", relation_alias='p'", "@o o, @p p"),
            "columns ~amount",
        ),
        Case(
            "of dbt_utils finds the names among two tables", listing(tables="(select 1 as z) s, @p"), "columns ~amount"
        ),
    ],
    p=AMOUNT_CHANGES,
)
def test_a_star_over_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case("gains one", "select * from @p", "columns +extra", p=EXTRA_COMES),
    Case("loses one", "select * from @p", "columns -amount", p=AMOUNT_GOES),
    Case("has them in another order", "select * from @p", "columns", p=COLUMNS_SWAP, says="reordered"),
    Case("excludes one that is gone", "select * exclude (amount) from @p", "breaks amount", p=AMOUNT_GOES),
    Case("replaces one that is gone", "select * replace (1 as amount) from @p", "breaks amount", p=AMOUNT_GOES),
    Case(
        "renames one that is gone",
        "select * rename (amount as total) from @p",
        "breaks amount",
        p=AMOUNT_GOES,
        on="snowflake",
    ),
    Case(
        "renames one that is gone, which DuckDB passes over",
        "select * rename (amount as total, note as text) from @p",
        "columns -total",
        p=AMOUNT_GOES,
    ),
    Case(
        "excepts one that is gone, which ClickHouse passes over",
        "select * except (amount) from @p",
        "none",
        p=AMOUNT_GOES,
        on="clickhouse",
    ),
    Case("is written out", "select <<*|id, amount, note, kind>> from @p", "none"),
    Case(
        "with a new name is written out in place",
        "select <<* rename (amount as total)|id, amount as total, note, kind>> from @p",
        "none",
    ),
    Case(
        "hides an excluded one from its reader",
        "select note from (select * <<|exclude (note)>> from @p) s",
        "breaks note",
    ),
    Case(
        "hides an excluded unknown one from its reader",
        "select note from (select * <<|exclude (note)>> from @raw) s",
        "breaks note",
    ),
    Case(
        "hides a renamed unknown one from its reader",
        "select note from (select * <<|rename (note as x)>> from @raw) s",
        "breaks note",
    ),
    Case(
        "hides an unknown one through a second star",
        "select note from (select * exclude (id) from (select * <<|exclude (note)>> from @raw) t) s",
        "breaks note",
    ),
    Case(
        "renames an unknown one, which keeps its values",
        "select <<note|x>> as y from (select * <<|rename (note as x)>> from @raw) s",
        "none",
    ),
    *[
        Case(
            "of dbt_utils may find the unknown ones in any table",
            listing(tables="@p, (select <<id|label>> as z from @o) s"),
            "unknown",
            p="select * from @raw",
        ),
        Case(
            "of dbt_utils finds the unknown ones only under its alias",
            listing(", relation_alias='a'", "other.t a, @p, (select <<id|label>> as z from @o) s"),
            "none",
            p="select * from @raw",
        ),
    ],
    *[
        Case(
            "of dbt_utils names one that its table lacks",
            listing(tables="(select id, amount, note, kind from @p) s"),
            "unknown; doubt: name",
            p=EXTRA_COMES,
        ),
        Case(
            "of dbt_utils names one that two tables have",
            listing(tables="@p, (select 1 as extra) s"),
            "breaks ambiguous extra",
            p=EXTRA_COMES,
        ),
        Case(
            "of dbt_utils excepts an unknown one",
            f"select note from ({listing(', except=[<<|NOTE>>]')}) s".replace("NOTE", "'note'"),
            "breaks note",
            p="select * from @raw",
        ),
        Case(
            "of dbt_utils is only a stand-in, which proves nothing of a written one",
            f"<<select * from @p|{listing()}>>",
            "unknown",
            p="select * from @raw",
        ),
        Case(
            "of dbt_utils reads the unknown ones from a changed copy",
            listing(tables="(select * replace (<<1|2>> as id) from @p) s"),
            "unknown",
            p="select * from @raw",
        ),
    ],
    Case(
        "of a struct after its table may give any name",
        "select <<1|city>> as x from (select p.note.* from @p p) s",
        "columns ~x; doubt: name",
    ),
    Case(
        "needs no column for the schema before its table",
        "select 1 as x from (select <<p|main.p>>.* from @p p) s",
        "none",
    ),
    Case(
        "leaves the key of a join in its place among the unknown ones",
        "select <<id, * exclude (id)|*>> from @raw a join @o b using (id)",
        "columns",
        says="reordered",
    ),
    Case(
        "leaves a replaced one in its place among the unknown ones",
        "select <<id, * exclude (id)|*>> from (select * replace (1 as id) from @raw) s",
        "columns",
        says="reordered",
    ),
)
def test_a_star_over_other_columns(case):
    assert answer(case) == case.expected
