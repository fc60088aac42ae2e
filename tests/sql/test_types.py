"""A column has a type only where its SQL writes one. A type that changes, or does not suit its use, is a doubt."""

import pytest

from tests.support.projects import changed, contracted, impact_of
from tests.support.sql_cases import Case, answer, answer_in, cases, outcome_of

AMOUNT_BECOMES_TEXT = "select id, amount::<<int|text>> as amount from @raw"
TEXT = "select id, note::text as note from @raw"
TYPED = "select id, n::int as n, t::text as t from @raw"
EXPRESSIONS = {
    "text": "'a'; t; (t); min(t); max(t); any_value(t); nullif(t, ''); max(t) over (); max(t) filter (where true);"
    " any_value(t) ignore nulls; coalesce(t, id); lower(t); upper(t); trim(t); id || id; concat(id, id);"
    " concat_ws(',', id, id); to_char(id); md5(id); listagg(id); lpad(id, 2); printf('%d', id); tostring(id);"
    " case when id then null when id then t end; iff(id, t, null); id::varchar(3); id::{{ dbt.type_string() }}",
    "number": "1; n; sum(n); avg(n); round(n); abs(n); -n; floor(n); ceil(n); n + 1; n - 1; n * 2; n / 2; n %"
    " 2; count(*);"
    " length(id); datediff(day, id, id); row_number() over (); rank() over (); extract(day from id); id::decimal(9, 2)",
    "boolean": "true; id = 1; id and id; id or id; not id; id::boolean",
    "time": "current_date; current_timestamp; to_timestamp(id, 'YYYY'); id::date",
    "nested": "[1]; {'a': 1}; array_agg(id); split(id, ',')",
    "none": "id; id + 1; t + 1; mine(t); case when id then t when id then n end; id::variant; id::my_type",
}


def retyped(old, expressions):
    """Return the expressions that differ in type from `old`."""
    columns = ", ".join(f"<<{old}|{each}>> as c{number}" for number, each in enumerate(expressions))
    readers = {f"r{number}": f"select c{number} from @m" for number in range(len(expressions))}
    outcome = outcome_of({"p": TYPED, "m": f"select {columns} from @p"} | readers, "snowflake")
    return [each for number, each in enumerate(expressions) if "retyped" in impact_of(outcome, f"r{number}").reason]


@pytest.mark.parametrize("family", EXPRESSIONS)
def test_an_expression_has_the_family_that_its_text_gives(family):
    expressions = [each.strip() for each in EXPRESSIONS[family].split(";")]
    samples = {"text": "'z'", "number": "0", "boolean": "false", "time": "current_date()", "nested": "[0]"}
    own = samples.pop(family, "id * 3")
    assert retyped(own, expressions) == []
    assert retyped(next(iter(samples.values())), expressions) == ([] if family == "none" else expressions)


@cases(
    Case("to another of its family", "select id::<<int|bigint>> as x from @p", "columns ~x", says="x retyped"),
    Case("to another size", "select id::decimal(9, <<2|3>>) as x from @p", "columns ~x", says="x retyped"),
    Case(
        "to another type of the warehouse's users",
        "select id::<<mood|colour>> as x from @p",
        "columns ~x",
        on="postgres",
        says="x retyped",
    ),
    Case(
        "to another of dbt's",
        "select id::{{ dbt.<<type_int|type_bigint>>() }} as x from @p",
        "columns ~x",
        says="x retyped",
    ),
    Case(
        "under a function that keeps the type",
        "select max(id::<<int|bigint>>) as x from @p",
        "columns ~x",
        says="x retyped",
    ),
    Case(
        "under a function that keeps only the family",
        "select sum(id::<<smallint|int>>) as x from @p",
        "columns ~x",
        says="x changed",
    ),
    Case("behind an alias", "select id::<<int|text>> as a, a as x from @p", "columns ~a ~x", says="a, x retyped"),
    Case(
        "in a star's replacement",
        "select * replace (id::<<int|text>> as id) from (select id from @p) s",
        "columns ~id",
        says="id retyped",
    ),
    Case("a list becomes a cast to a list", "select <<[1]|note::int[]>> as x from @p", "columns ~x", says="x changed"),
    Case(
        "a number becomes a call of no known type", "select <<1|sqrt(id)>> as x from @p", "columns ~x", says="x changed"
    ),
    Case(
        "a number becomes an object's number",
        "select <<1|id::oid>> as x from @p",
        "columns ~x",
        on="postgres",
        says="x changed",
    ),
    Case(
        "a number comes from a list of values",
        "select <<1|a>> as x from (values (2)) t(a)",
        "columns ~x",
        says="x changed",
    ),
)
def test_a_declared_type_is_edited(case):
    assert answer(case) == case.expected


@cases(
    Case("passes it on", "select amount from @p", "columns ~amount"),
    Case("passes it on under another name", "select amount as x from @p", "columns ~x"),
    Case("computes with it", "select amount + 1 as x from @p", "breaks type amount", says="it computes with amount"),
    Case("compares it", "select id from @p where amount > 1", "rows; doubt: type"),
    Case("counts it", "select count(amount) as x from @p", "columns ~x"),
    Case("counts its distinct values", "select count(distinct amount) as x from @p", "columns ~x"),
    Case("groups by it", "select 1 as x from @p group by amount", "rows"),
    Case("orders by it", "select id from @p order by amount", "rows"),
    Case("partitions by it", "select count(*) over (partition by amount) as x from @p", "columns ~x"),
    Case("asks whether it is null", "select amount is null as x from @p", "columns ~x"),
    Case("asks whether it is true", "select amount is true as x from @p", "unknown; doubt: type"),
    Case("takes it from a subquery", "select 1 + (select amount from @p) as x", "unknown; doubt: type"),
    Case("computes with it inside a subquery", "select (select amount + 1) as x from @p", "breaks type amount"),
    Case("computes with it after its table", "select p.amount + 1 as x from @p p", "breaks type amount"),
    Case("joins on it alone", "select label from @p join @o on amount", "rows; doubt: type"),
    p=AMOUNT_BECOMES_TEXT,
)
def test_a_reader_of_a_retyped_column(case):
    assert answer(case) == case.expected


@pytest.mark.parametrize(
    ("old", "new", "is_doubted"),
    [
        ("int", "bigint", False),
        ("int", "int128", False),
        ("int", "decimal(9, 2)", True),
        ("int", "double", True),
        ("decimal(9, 2)", "decimal(12, 2)", False),
        ("decimal", "bignumeric", False),
        ("decimal", "double", True),
        ("float", "double", False),
        ("timestamp(3)", "timestamp", False),
        ("float(24)", "double", False),
        ("int(11)", "bigint", False),
        ("date", "timestamp", True),
        ("timestamp", "timestamptz", False),
        ("char(3)", "text", False),
        ("boolean", "int", True),
    ],
)
def test_a_function_may_refuse_another_kind_of_type(old, new, is_doubted):
    models = {"p": f"select id::<<{old}|{new}>> as x from @raw", "m": "select coalesce(x, null) as x from @p"}
    assert answer_in(outcome_of(models, "snowflake"), "m") == ("unknown; doubt: type" if is_doubted else "columns ~x")


@pytest.mark.parametrize("edit", ["<<1|2::bigint>>", "<<1::bigint|2>>"], ids=["gains a type", "loses its type"])
def test_a_number_of_no_written_type_suits_what_takes_a_number(edit):
    assert answer(Case("", "select x + 1 as x from @p", "", "duckdb", f"select {edit} as x")) == "columns ~x"


@pytest.mark.parametrize(
    ("family", "names"),
    [
        ("text", "char, nchar, varchar(3), nvarchar, character varying, text, string, bpchar"),
        ("number", "int, integer, tinyint, smallint, bigint, hugeint, uint8, numeric(9), bignumeric, number, float8"),
        ("number", "decimal, real, double, double precision"),
        ("boolean", "bool, boolean"),
        ("time", "date, datetime, datetime2, timestamp, timestamp with time zone, TIMESTAMP_NTZ"),
    ],
)
def test_a_declared_type_belongs_to_a_family(family, names):
    other, types = "date" if family == "text" else "text", {f"c{at}": each for at, each in enumerate(names.split(", "))}
    before, after = ("select " + ", ".join(f"null{cast} as {name}" for name in types) for cast in ("", f"::{other}"))
    outcome = changed({"m": contracted(before, **types)}, {"m": contracted(after, **types)})
    assert [each.problem.partition(",")[0] for each in outcome.impact.broken] == [f"is declared as {family}"] * len(
        types
    )


@cases(
    *[
        Case(
            use,
            f"select 1 as a<<|, {use} as x>> from @p group by note",
            "columns +x; doubt: type",
            on="snowflake",
            says="the type of note may not suit its use: it is text, where a number is needed",
        )
        for use in ("sum(note)", "avg(note)", "note - 1", "note * 2", "note / 2")
    ],
    Case("a plus may join texts", "select id<<|, note + 'a' as x>> from @p", "columns +x", on="fabric"),
    Case("a column with no type may be a number", "select id<<|, id * 2 as x>> from @p", "columns +x"),
    p=TEXT,
)
def test_text_is_newly_used_as_a_number(case):
    assert answer(case) == case.expected
