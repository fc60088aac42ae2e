"""Breaks that depend on the warehouse or on a seed's file: repeated names, text in arithmetic, and seeds' headers."""

from tests.support.projects import (
    broken,
    cases,
    changed,
    doubts,
    ephemeral,
    hooked,
    node,
    said,
    snapshot,
    source,
    unchecked,
    write_project_files,
)

ROW = "select 1 as id, 2 as amount"
JOINED = "select * from @p cross join (select 1 as tax) t"
BY_TARGET = "select 1 as id {% if target.name == 'a' %}, 2 as tax {% endif %}"


@cases(
    ("adapter", "before", "after", "expected"),
    {
        "an edit repeats a name": ("postgres", {}, {"m": "select id, id from @p"}, ["id"]),
        "beside a source's star": ("bigquery", {}, {"m": "select *, 1 as a, 2 as a from @raw"}, ["a"]),
        "a parent gains a joined name": ("trino", {"m": JOINED}, {"p": f"{ROW}, 3 as tax"}, ["tax"]),
        "a reader is not blamed too": ("spark", {"c": "select * from @m"}, {"m": "select id, id from @p"}, ["id"]),
        "an ephemeral parent repeats it": (
            "postgres",
            {"m": "select * from @p"},
            {"p": ephemeral(f"{ROW}, 1 a, 2 a")},
            ["a"],
        ),
        "DuckDB renames the second": ("duckdb", {}, {"m": "select id, id from @p"}, []),
        "only a CTE repeats it": ("postgres", {}, {"m": "with c as (select id, id from @p) select 1 as a from c"}, []),
        "using merges it": ("postgres", {}, {"m": "select * from @p a join (select 1 as id) b using (id)"}, []),
        "Snowflake's using may too": ("snowflake", {}, {"m": "select a.id, b.id from @p a join @p b using (id)"}, []),
        "Fabric tells cases apart": ("fabric", {}, {"m": "select id, amount as ID from @p"}, []),
        "only a variant of the parent has it": ("postgres", {"p": BY_TARGET}, {"m": JOINED}, []),
        "the state had it": ("postgres", {"m": "select id, id from @p"}, {"m": "select id, id, 1 as a from @p"}, []),
    },
)
def test_two_columns_have_one_name(adapter, before, after, expected):
    outcome = changed({"p": ROW, "m": "select id from @p"} | before, after, adapter)
    assert broken(outcome) == [("m", name) for name in expected]


STARRED = "select *, amount * 2 as {} from @raw"


@cases(
    ("adapter", "make", "is_break"),
    {
        "a table on Snowflake": ("snowflake", node, True),
        "an ephemeral model whose reader named it": ("postgres", ephemeral, True),
        "a table on DuckDB, which takes two of one name": ("duckdb", node, False),
        "a snapshot, which keeps it": ("postgres", snapshot, False),
    },
)
def test_a_column_is_renamed_beside_a_sources_star(adapter, make, is_break):
    before = {"p": make(STARRED.format("gross")), "m": "select sum(gross) as n from @p"}
    outcome = changed(before, {"p": make(STARRED.format("total"))}, adapter)
    assert broken(outcome) == ([("m", "gross")] if is_break else [])


def test_the_rename_beside_a_sources_star_is_named():
    before = {"p": STARRED.format("gross"), "q": "select * from @p", "m": "select q.gross from @q q"}
    outcome = changed(before, {"p": STARRED.format("total")}, "bigquery")
    assert said(outcome, "broken-column")[0].startswith("p no longer has gross (renamed to total?)")


def test_a_source_has_the_column_that_a_star_replaced():
    before = {"p": "select * except (gross), 1 as gross from @raw", "m": "select gross from @p"}
    assert broken(changed(before, {"p": "select * from @raw"}, "bigquery")) == []


def retype(reader, adapter="duckdb", new="cast(1 as varchar)", make=node):
    before = {"p": make("select 1 as id, cast(1 as integer) as cost"), "m": f"select {reader} as x from @p"}
    return changed(before, {"p": make(f"select 1 as id, {new} as cost")}, adapter)


@cases(
    ("adapter", "reader", "is_break"),
    {
        "a sum": ("postgres", "sum(cost)", True),
        "an average of distinct values": ("trino", "avg(distinct cost)", True),
        "a product": ("bigquery", "id * (cost)", True),
        "a sum with a column of no known type": ("postgres", "cost + mine(id)", True),
        "a difference from a date": ("duckdb", "current_date - cost", True),
        "a rounding": ("duckdb", "round(cost, 2)", True),
        "a divisor in nullif": ("duckdb", "1 / nullif(cost, 0)", True),
        "a sum on T-SQL": ("fabric", "sum(cost)", True),
        "a product on T-SQL, which converts it": ("fabric", "cost * 2", False),
        "a sum on Snowflake, which converts it": ("snowflake", "sum(cost)", False),
        "a sum on Spark": ("spark", "sum(cost)", False),
        "a sum after a cast": ("postgres", "sum(cost::int)", False),
        "a key that is taken from JSON": ("postgres", "'{}'::jsonb - cost", False),
        "a comparison": ("postgres", "cost > 1", False),
    },
)
def test_a_column_that_became_text_is_computed_with(adapter, reader, is_break):
    assert broken(retype(reader, adapter)) == ([("m", "cost")] if is_break else [])


@cases(
    ("new", "is_break"),
    {
        "a string": ("'free'", True),
        "a choice of strings": ("case when true then 'a' else 'b' end", True),
        "a string that takes a number's type": ("coalesce('0', 1)", False),
        "a string beside an else that is a number": ("case when true then '1' else 2 end", False),
        "another number": ("cast(1 as numeric)", False),
    },
)
def test_what_makes_a_column_text(new, is_break):
    assert bool(broken(retype("sum(cost)", "postgres", new))) == is_break


def test_a_hook_may_alter_the_type():
    def make(sql):
        return hooked(sql, "alter table {{ this }} alter cost type int")

    assert broken(retype("sum(cost)", make=make)) == []


def test_both_types_are_named():
    message = "m computes with cost, which is varchar and was int, after a change to p"
    assert said(retype("sum(cost)", "postgres"), "broken-type")[0].startswith(message)
    assert unchecked(retype("sum(cost)", "snowflake"))["m"].endswith("changed from int to varchar")


def read_seed(header, column, adapter="duckdb", *, table="@stores", **config):
    """Edit a model to read this column of a seed that is the same, and return what is said of the model."""
    write_project_files({"seeds/stores.csv": f"{header}\r\n1,2\r\n"})
    nodes = {"stores": node(kind="seed", config=config), "m": f"select 1 as x from {table}"}
    nodes |= {"raw": source(relation_name='"shop"."main"."stores"'), "all_of_it": "select * from @raw"}
    outcome = changed(nodes, {"m": f"select {column} as x from {table}"}, adapter)
    return "break" if broken(outcome) else doubts(outcome).get("m", "sound")


@cases(
    ("header", "column", "adapter", "config", "expected"),
    {
        "a plain header has it": ("id,rate", "rate", "duckdb", {}, "sound"),
        "a plain header lacks it": ("id,rate", "nope", "duckdb", {}, "break"),
        "after a byte order mark": ("\ufeffid,rate", "id", "duckdb", {}, "sound"),
        "in quotes": ('"id","a, b"', '"a, b"', "duckdb", {}, "sound"),
        "beside a name with a space": ("id,Unit Price", "nope", "duckdb", {}, "break"),
        "beside one that an adapter may mend": ("id,Price (€)", "nope", "athena", {}, "break"),
        "as that adapter may mend it": ("id,Unit Price", "unit_price", "athena", {}, "name"),
        "as DuckDB does not mend it": ("id,Unit Price", "unit_price", "duckdb", {}, "break"),
        "in capitals that Postgres keeps": ("id,Rate", "rate", "postgres", {}, "break"),
        "in capitals that are not quoted": ("id,Rate", "rate", "postgres", {"quote_columns": False}, "sound"),
        "in lower case that Snowflake folds": ("id,rate", "rate", "snowflake", {}, "sound"),
        "in lower case that a session may ignore": ("id,rate", "rate", "snowflake", {"quote_columns": True}, "name"),
        "after a space that is not quoted": ("id, rate", "rate", "snowflake", {}, "sound"),
        "with quotes of its own": ('id,"""Unit Price"""', '"Unit Price"', "snowflake", {}, "sound"),
        "as dbt names a repeat": ("id,id", "id_2", "duckdb", {}, "name"),
        "as dbt names a blank": ("id,", "b", "duckdb", {}, "name"),
        "in a header of two lines": ('id,"a\nb",rate', "rate", "duckdb", {}, "name"),
    },
)
def test_an_edit_reads_a_column_of_a_seed(header, column, adapter, config, expected):
    assert read_seed(header, column, adapter, **config) == expected


@cases(
    ("table", "column", "expected"),
    {
        "it has the seed's columns": ("@raw", "rate", "sound"),
        "and no others": ("@raw", "nope", "break"),
        "also under a star": ("@all_of_it", "nope", "break"),
    },
)
def test_a_source_names_the_table_of_a_seed(table, column, expected):
    assert read_seed("id,rate", column, table=table) == expected


@cases(
    ("header", "adapter", "expected"),
    {
        "beside a name with a space": ("Unit Price,percent", "bigquery", ([("m", "rate")], {})),
        "to a name that may be mended back": ("id,rate ", "bigquery", ([], {"m": "name"})),
    },
)
def test_a_seeds_column_is_renamed(header, adapter, expected):
    write_project_files({"seeds/stores.csv": f"{header}\n"})
    old, new = (node(kind="seed", checksum={"name": "sha256", "checksum": word}) for word in ("old", "new"))
    outcome = changed({"stores": old, "m": "select rate from @stores"}, {"stores": new}, adapter)
    assert (broken(outcome), doubts(outcome)) == expected
