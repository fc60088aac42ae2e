"""An expression is the same only if it is written the same way over the same columns."""

from tests.support.sql_cases import AMOUNT_CHANGES, Case, answer, cases

# sqlglot has a node for some of these, and knows the others only by name.
UNNESTING = (
    "unnest unlist explode explode_outer posexplode variant_explode inline_outer stack json_tuple parse_url_tuple"
    " arrayJoin generate_subscripts split_to_table strtok_split_to_table json_array_elements jsonb_array_elements_text"
    " jsonb_each json_object_keys jsonb_to_recordset json_populate_recordset jsonb_path_query regexp_matches untuple"
)
SCALAR = (
    "age btrim cardinality date_part make_time octet_length to_ascii to_hex to_json to_jsonb json_build_array"
    " jsonb_build_object jsonb_typeof jsonb_array_length array_dims array_upper array_positions array_to_json st_area"
    " regexp_match hash printf strip_accents list_value list_distinct abs lower md5 round coalesce"
)


@cases(
    Case("as the right operand", "select id + amount as x from @p", "columns ~x"),
    Case("as a later argument", "select coalesce(id, note, amount) as x from @p", "columns ~x"),
    Case(
        "as an argument of an unknown function",
        "select id, mine(note, amount) as x from @p",
        "columns ~x",
        on="snowflake",
    ),
    Case("in the last branch of a case", "select case when id = 1 then 1 else amount end as x from @p", "columns ~x"),
    Case("in a window's partition", "select count(*) over (partition by amount) as x from @p", "columns ~x"),
    Case("in an aggregate's filter", "select count(*) filter (where amount > 1) as x from @p", "columns ~x"),
    Case("not in a count of rows", "select count(*) as x from @p", "none"),
    Case("in a count of distinct rows", "select count(distinct *) as x from @p", "columns ~x", on="spark"),
    Case("in a count of one table's whole rows", "select count(p.*) as x from @p p", "columns ~x", on="snowflake"),
    Case("in a hash of the whole row", "select id, hash(*) as x from @p", "columns ~x", on="snowflake"),
    Case("in a table's row, by the table's name", "select to_json(t) as x from @p t", "columns ~x"),
    Case("not in another table's row", "select to_json(t) as x from @o t, @p p", "none"),
    Case("by its position after a hash", "select #2 as x from @p", "columns ~x"),
    Case("by its position after a dollar", "select $2 as x from @p", "columns ~x", on="snowflake"),
    Case("by its position after a table", "select p.$2 as x from @p p", "columns ~x", on="snowflake"),
    Case("by a name in a string", "select id, identifier('amount') as x from @p", "columns ~x", on="snowflake"),
    *[
        Case(f"through {name}, which may take any", f"select id, {name}('a') as x from @p", "rows", on="trino")
        for name in ("identifier", "columns", "get_column", "getcolumn", "unpack")
    ],
    Case("as a field's struct", "select amount.cents as x from @p", "columns ~x"),
    Case("as a field's struct, after its table", "select p.amount.cents as x from @p p", "columns ~x"),
    Case("as a field's struct that has a table's name", "select amount.cents as x from @p, @raw amount", "columns ~x"),
    Case("after a schema and a table", "select main.p.amount as x from @p", "columns ~x"),
    Case("after a database, a schema and a table", "select shop.main.p.amount as x from @p", "columns ~x"),
    Case("not after a schema and a table", "select main.p.id as x from @p", "none"),
    Case("before a chained call", "select amount.abs() as x from @p", "rows"),
    Case("before a chained call, after its table", "select p.amount.abs() as x from @p p", "rows"),
    Case("in what looks like a lambda", "select coalesce(amount -> 'a', '') as x from @p", "columns ~x"),
    Case("in a lambda's body", "select list_transform(note, e -> e + amount) as x from @p", "columns ~x"),
    Case("not in a lambda's body", "select list_transform(note, e -> e + id) as x from @p", "none"),
    Case("as what looks like a date part", "select date_trunc(amount, note) as x from @p", "columns ~x"),
    Case(
        "as an alias that looks like a date part",
        "select amount as grain, date_trunc(grain, note) as x from @p",
        "columns ~grain ~x",
    ),
    Case(
        "not as a date part where aliases cannot be read",
        "select amount as day, date_trunc(note, day) as x from @p",
        "columns ~day",
        on="bigquery",
    ),
    Case("not as a string that spells its name", "select 'amount' as x from @p", "none"),
    Case("not as a type that has its name", "select cast(id as amount) as x from @p", "none", on="postgres"),
    Case("in a subquery's column", "select (select max(amount) from @p) as x from @o", "columns ~x"),
    Case("in a subquery's filter", "select (select 1 from @p where amount > 1) as x from @o", "columns ~x"),
    Case(
        "in a subquery, from the query around it",
        "select (select max(label) from @o where label = amount) as x from @p",
        "columns ~x",
    ),
    Case("in a subquery, from two queries out", "select (select (select amount) from @o) as x from @p", "columns ~x"),
    Case("in a subquery, through an outer alias", "select amount as a, (select a) as x from @p", "columns ~a ~x"),
    Case(
        "in a subquery whose table may lack the name",
        "select (select max(amount) from @raw) as x from @p",
        "columns ~x",
    ),
    Case(
        "not in a subquery whose table has the name",
        "select (select amount from (select 1 as amount) s) as x from @p",
        "none",
    ),
    Case("not in the select list of exists", "select exists (select amount from @p) as x from @o", "none"),
    Case("in the filter of exists", "select exists (select 1 from @p where amount > 1) as x from @o", "columns ~x"),
    Case("through a variable", "select id, {{ env_var('x') }} as x from @p", "columns ~x"),
    Case("through a variable that is part of a name", "select id, total_{{ env_var('x') }} as x from @p", "columns ~x"),
    Case("through the target's name", "select id, {{ target.name }} as x from @p", "columns ~x"),
    Case("through the target's name before a dot", "select {{ target.name }}.id as x from @p", "columns ~x"),
    Case("not through a variable between quotes", "select id, '{{ env_var('x') }}' as x from @p", "none"),
    Case("through a macro between quotes", "select id, '{{ kit.text() }}' as x from @p", "unknown"),
    Case("through a macro, which may change the rows", "select id, {{ kit.value() }} as x from @p", "unknown"),
    Case(
        "through a parent's name between quotes",
        "select id, checksum_of('@p') as x from @p",
        "columns ~x",
        on="snowflake",
    ),
    Case(
        "not through another parent's name between quotes",
        "select p.id, checksum_of('@o') as x from @p p, @o o",
        "none",
        on="snowflake",
    ),
    Case(
        "as an alias inside an expression",
        "select (amount as a) + 1 as x, a as y from @p",
        "unknown",
        on="clickhouse",
        says="alias inside an expression",
    ),
    Case("not as a field that a struct names", "select struct(id as amount) as x from @p", "none", on="bigquery"),
    Case("as one of two columns of one name", "select a from (select id as a, amount as a from @p) s", "columns ~a"),
    Case(
        "as one of two columns of one name, after a table",
        "select s.a from (select id as a, amount as a from @p) s",
        "columns ~a",
    ),
    Case(
        "under DuckDB's name for a repeat",
        "select amount_1 from (select r.*, p.amount from @raw r, @p p) s",
        "columns ~amount_1",
    ),
    Case(
        "not under a name that only looks like a repeat",
        "select other_1 from (select r.*, p.amount from @raw r, @p p) s",
        "none",
    ),
    Case(
        "under the name for a repeat among two sets of unknown columns",
        "select id_1 from (select * from @raw a, other.t, @p) s",
        "columns ~id_1",
    ),
    Case(
        "not under a name that only begins with its own",
        "select amount_due from (select r.*, p.amount from @raw r, @p p) s",
        "none",
    ),
    Case("not under a keyword", "select sysdate as x from @p", "none", on="snowflake"),
    Case(
        "before a chained call, after an outer table that has a column's name",
        "select (select note.amount.abs() from (select 1 as amount) s) as x from @p note",
        "columns ~x",
    ),
    Case("through a variable after a table", "select id, p.{{ env_var('x') }} as x from @p p", "columns ~x"),
    p=AMOUNT_CHANGES,
)
def test_an_expression_reads_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case("the operands swap", "select <<id - amount|amount - id>> as x from @p", "columns ~x"),
    Case("a number becomes a string", "select <<1|'1'>> as x", "columns ~x"),
    Case("a string changes its case", "select <<'a'|'A'>> as x", "columns ~x"),
    Case("true becomes false", "select <<true|false>> as x", "columns ~x"),
    Case("null becomes a column", "select <<null|id>> as x from @p", "columns ~x"),
    Case("a field is another", "select note.<<a|b>> as x from @p", "columns ~x; doubt: name"),
    Case("a field after a table is another", "select p.note.<<a|b>> as x from @p p", "columns ~x; doubt: name"),
    Case("a field's case is another", "select note.<<a|A>> as x from @p", "columns ~x", on="bigquery"),
    Case("a field is quoted", 'select note.<<A|"A">> as x from @p', "columns ~x", on="snowflake"),
    Case(
        "a field after a schema and a table changes its case", "select main.p.note.<<a|A>> as x from @p", "columns ~x"
    ),
    Case("a subquery's column has another name", "select (select id as <<a|b>> from @p limit 1) as x", "columns ~x"),
    Case("a function is in capitals", "select id, <<mine|MINE>>(id) as x from @p", "none", on="snowflake"),
    Case(
        "a function is in capitals on ClickHouse", "select id, <<mine|MINE>>(id) as x from @p", "rows", on="clickhouse"
    ),
    Case(
        "a function after a dataset is in capitals",
        "select id, tools.<<mine|MINE>>(id) as x from @p",
        "columns ~x",
        on="bigquery",
    ),
    Case(
        "a quoted function is in capitals",
        'select id, <<"mine"|"MINE">>(id) as x from @p',
        "columns ~x",
        on="snowflake",
    ),
    Case("parentheses regroup a sum", "select <<(id + amount) * 2|id + amount * 2>> as x from @p", "columns ~x"),
    Case("parentheses between operators count", "select <<(id % 2) ^ 2|id % 2 ^ 2>> as x from @p", "columns ~x"),
    Case(
        "parentheses around a variable count",
        "select <<({{ env_var('x') }})|{{ env_var('x') }}>> * 2 as x from @p",
        "columns ~x; doubt: env_var",
    ),
    Case("parentheses around a column add nothing", "select <<(id)|id>> * 2 as x from @p", "none"),
    Case("parentheses around an argument add nothing", "select abs(<<(id + 1)|id + 1>>) as x from @p", "none"),
    Case(
        "a struct names its field after a column",
        "select struct(<<a|b>>) as x from (select id as a, id as b from @p) s",
        "columns ~x",
        on="bigquery",
    ),
    Case(
        "an unknown function may name a field after a column",
        "select a, mine(<<a|b>>) as x from (select id as a, id as b from @p) s",
        "columns ~x",
        on="snowflake",
    ),
    Case(
        "an XML forest names its element after a column",
        "select xmlforest(<<a|b>>) as x from (select id as a, id as b from @p) s",
        "rows",
        on="postgres",
    ),
    Case(
        "a known function takes only a column's value",
        "select abs(<<a|b>>) as x from (select id as a, id as b from @p) s",
        "none",
    ),
    Case(
        "a macro of dbt's takes only a column's value",
        "select {{ dbt.hash(<<'a'|'b'>>) }} as x from (select id as a, id as b from @p) s",
        "none",
    ),
    Case(
        "a subquery reads the outer copy of its table",
        "select (select max(<<a|b>>.id) from @p a) as x from @p b",
        "columns ~x",
    ),
    Case(
        "a subquery reads the outer copy by a bare name",
        "select (select max(<<a|b>>) from (select id as a from @p) s) as x from (select id as b from @p) t",
        "columns ~x",
    ),
    Case(
        "a subquery reads a copy further out",
        "select (select (select <<a|b>>.id) from @p a limit 1) as x from @p b",
        "columns ~x",
    ),
    Case(
        "a subquery's unknown columns lose one",
        "select (select * <<|exclude (id)>> from @raw where id) as x",
        "columns ~x",
    ),
    Case(
        "a name that nothing gives is another",
        "select <<sysdate|systimestamp>> as x from @p",
        "columns ~x",
        on="snowflake",
    ),
    *[
        Case(
            f"two calls of {call} give two values",
            f"select id, {call} as a, <<a|{call}>> as b from @p",
            "columns ~b",
            on="snowflake",
        )
        for call in ("random()", "uuid_string()", "newid()", "nextval('s')", "seq4()")
    ],
    Case("two calls of a steady function give one value", "select abs(id) as a, <<a|abs(id)>> as b from @p", "none"),
    Case(
        "a random value is drawn before a join or after it",
        "select <<s.r|random()>> as r from (select <<random()|1>> as r) s cross join @p",
        "columns ~r",
    ),
    Case(
        "a field of a value in parentheses is quoted",
        'select (note).<<A|"A">> as x from @p',
        "columns ~x",
        on="postgres",
    ),
    Case("a field is another, inside one with a table's name", "select note.p.<<a|b>> as x from @p p", "columns ~x"),
    Case("a schema before a table is in capitals", "select <<main|MAIN>>.p.id as x from @p", "none"),
    Case(
        "a column that dbt_utils lists inside a call is another",
        "select hash({{ dbt_utils.star(ref('p')) }}) as x from (select * replace (<<1|2>> as id) from @p) s",
        "rows",
        p="select * from @raw",
    ),
    Case(
        "a column with no name has another comment",
        "select id + 1 /* <<why|how>> */, id + <<1|2>> as x from @p",
        "columns ~x",
    ),
)
def test_an_expression_is_edited(case):
    assert answer(case) == case.expected


@cases(
    *[
        Case(f"{name} may give several rows", f"select id<<|, {name}(note, 1) as x>> from @p", "rows", on="trino")
        for name in UNNESTING.split()
    ],
    Case(
        "generate_series may give several rows",
        "select id<<|, generate_series(1, 2) as x>> from @p",
        "rows",
        on="redshift",
    ),
    *[
        Case(f"{name} gives one value", f"select id<<|, {name}(note) as x>> from @p", "columns +x", on="spark")
        for name in SCALAR.split()
    ],
    *[
        Case(
            f"{name} is not among the functions that give one value",
            f"select id<<|, {name}(note) as x>> from @p",
            "rows; doubt: name",
            on="postgres",
        )
        for name in ("st_dumppoints", "st_subdivide", "st_hexagongrid", "ages")
    ],
    *[
        Case(
            f"dbt.{name} aggregates",
            f"select 1 as y<<|, {{{{ dbt.{name}('note') }}}} as x>> from @p",
            "rows",
            says="the grouping",
        )
        for name in ("listagg", "any_value", "bool_or")
    ],
    Case("dbt.hash gives one value", "select 1 as y<<|, {{ dbt.hash('note') }} as x>> from @p", "columns +x"),
    Case(
        "a case gives one value",
        "select 1 as y<<|, case when id > 1 and id < 3 then id::text end as x>> from @p",
        "columns +x",
    ),
    Case(
        "an unknown function is a doubt",
        "select id<<|, Mine(id) as x>> from @p",
        "columns +x; doubt: name",
        on="snowflake",
        says="it now calls mine",
    ),
    Case(
        "unnest after its schema may give several rows",
        "select id<<|, pg_catalog.unnest(note) as x>> from @p",
        "rows",
        on="postgres",
    ),
    Case(
        "a rare function that the parser knows is no doubt",
        "select id<<|, sinh(id) as x>> from @p",
        "columns +x",
        on="snowflake",
    ),
    Case("an explode names its two columns", "select id<<|, posexplode(note) as (a, b)>> from @p", "rows", on="spark"),
)
def test_a_call_is_added_to_the_select_list(case):
    assert answer(case) == case.expected
