"""Each clause of a select either decides the rows by what it reads, or leaves them as they are."""

from tests.support.sql_cases import AMOUNT_CHANGES, EXTRA_COMES, Case, answer, cases


@cases(
    Case("where", "select id from @p where amount > 1", "rows", says="the filter depends"),
    Case("where reads another", "select id from @p where note > 1", "none"),
    Case("where, through an alias", "select amount + 1 as x from @p where x > 1", "rows"),
    Case("prewhere", "select id from @p prewhere amount > 1", "rows", on="clickhouse"),
    Case("having", "select id from @p group by id having sum(amount) > 1", "rows", says="the filter depends"),
    Case("having reads another", "select id, sum(amount) as s from @p group by id having count(*) > 1", "columns ~s"),
    Case("having, through an alias", "select id, sum(amount) as s from @p group by id having s > 1", "rows"),
    Case("qualify", "select id from @p qualify rank() over (order by amount) = 1", "rows", says="the filter depends"),
    Case("qualify reads another", "select amount from @p qualify rank() over (order by id) = 1", "columns ~amount"),
    Case(
        "qualify, through a named window",
        "select id from @p window w as (order by amount) qualify rank() over w = 1",
        "rows",
    ),
    Case("order by", "select id from @p order by amount limit 1", "rows", says="the ordering depends"),
    Case("order by reads another", "select amount from @p order by id limit 1", "columns ~amount"),
    Case(
        "order by, through a named window",
        "select id from @p window w as (order by amount) order by rank() over w limit 1",
        "rows",
    ),
    Case(
        "a window column, through a named window",
        "select id, rank() over w as r from @p window w as (order by amount)",
        "columns ~r",
    ),
    Case("a named window reads another", "select id, rank() over w as r from @p window w as (order by id)", "none"),
    Case("limit", "select id from @o limit (select max(amount) from @p)", "rows", says="the limit depends"),
    Case("offset", "select id from @o offset (select max(amount) from @p)", "rows", says="the query changed"),
    Case("limit by", "select id from @p limit 1 by amount", "rows", on="clickhouse"),
    Case("sort by", "select id from @p sort by amount limit 1", "rows", on="spark"),
    Case("distinct", "select distinct id, amount from @p", "rows", says="DISTINCT depends"),
    Case("distinct over a star", "select distinct * from @p", "rows"),
    Case("distinct over other columns", "select distinct id, note from @p", "none"),
    Case("distinct on", "select distinct on (amount) id from @p", "rows", says="DISTINCT depends"),
    Case("distinct on another", "select distinct on (id) id, amount from @p", "columns ~amount"),
    Case("distinct over Jinja", "select distinct {{ env_var('x') }} as x from @p", "unknown", says="Jinja"),
    Case(
        "distinct over Jinja and a column",
        "select distinct id, {{ env_var('x') }} as x from @p",
        "unknown",
        says="Jinja",
    ),
    Case("where holds Jinja", "select id from @p where {{ env_var('x') }}", "unknown", says="Jinja"),
    Case("where reads an alias of Jinja", "select {{ env_var('x') }} as x from @p where x", "unknown", says="Jinja"),
    Case("an unnest", "select id, unnest(amount) as x from @p", "rows", says="may give several rows"),
    Case("an unnest of another", "select amount, unnest(note) as x from @p", "columns ~amount"),
    Case(
        "an alias that a join reads before it is defined",
        "select amount as x from @p join @o on label = x",
        "rows",
        "snowflake",
    ),
    Case(
        "an alias that the select list reads before it is defined",
        "select x + 1 as y, amount as x from @p",
        "rows",
        on="clickhouse",
    ),
    Case("a scalar CTE", "with amount + 1 as x select id, x as y from @p", "columns ~y", on="clickhouse"),
    Case("a scalar CTE reads another", "with id + 1 as x select x as y from @p", "none", on="clickhouse"),
    Case(
        "a scalar CTE that nothing reads may still fail",
        "with amount + 1 as x select id from @p",
        "columns",
        on="clickhouse",
    ),
    Case(
        "a scalar CTE that gives several rows",
        "with arrayJoin(amount) as x select x as y from @p",
        "rows",
        on="clickhouse",
        says="may give several rows",
    ),
    Case(
        "a scalar CTE that a join reads",
        "with amount as x select label from @p join @o on label = x",
        "rows",
        on="clickhouse",
    ),
    Case(
        "a scalar CTE that a subquery reads",
        "with amount as x select (select x) as y from @p",
        "unknown",
        on="clickhouse",
        says="scalar CTEs",
    ),
    Case(
        "a scalar CTE that has its name",
        "with amount + 1 as amount select id, amount from @p",
        "columns ~amount",
        on="clickhouse",
    ),
    Case("a hint only names it", "select /*+ repartition(3, amount) */ id from @p", "none", on="spark"),
    Case(
        "Jinja in a column that nothing reads may still fail",
        "select id from (select id, {{ env_var('x') }} as x from @p) s",
        "columns",
        says="could fail",
    ),
    p=AMOUNT_CHANGES,
)
def test_a_clause_reads_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "group by its position", "select amount, count(*) as n from @p group by 1", "rows", says="the grouping depends"
    ),
    Case("group by the position before it", "select id, sum(amount) as s from @p group by 1", "columns ~s"),
    Case("group by the position after it", "select sum(amount) as s, id from @p group by 2", "columns ~s"),
    Case("order by its position, the first", "select amount, id from @p order by 1 limit 1", "rows"),
    Case("order by its position, the last", "select id, amount from @p order by 2 desc limit 1", "rows"),
    Case("order by another position", "select id, amount from @p order by 1 desc limit 1", "columns ~amount"),
    Case("order by its position under a star", "select * from @p order by 2 limit 1", "rows"),
    Case("order by another position under a star", "select * from @p order by 3 limit 1", "columns ~amount"),
    Case("order by its position in parentheses", "select id, amount from @p order by (2) limit 1", "rows"),
    Case(
        "order by a position after unknown columns",
        "select r.*, p.amount, 1 as one from @raw r, @p p order by 3 limit 1",
        "rows",
    ),
    Case(
        "order by a position that unknown columns begin at",
        "select r.*, p.amount from @raw r, @p p order by 1 limit 1",
        "rows",
    ),
    Case(
        "order by a position before unknown columns",
        "select p.amount, p.id, r.* from @raw r, @p p order by 2 limit 1",
        "columns ~amount",
    ),
    Case(
        "order by positions on both sides of unknown columns",
        "select p.id, r.*, 1 as one, p.amount from @raw r, @p p order by 1, 3 limit 1",
        "rows",
    ),
    Case(
        "order by a name beside unknown columns",
        "select r.*, p.amount from @raw r, @p p order by p.id limit 1",
        "columns ~amount",
    ),
    Case(
        "order by a position after a column with no name",
        "select id + 1, id, amount from @p order by 2 limit 1",
        "columns ~amount",
    ),
    Case(
        "order by a number inside an expression", "select id, amount from @p order by id + 2 limit 1", "columns ~amount"
    ),
    Case("order by a text", "select id, amount from @p order by 'a' limit 1", "columns ~amount"),
    Case("order by all", "select id, amount from @p order by all limit 1", "rows"),
    Case(
        "order by a hash and a position",
        "select label, (select max(amount) from @p) as x from @o order by #2 limit 1",
        "rows",
    ),
    Case(
        "order by Jinja",
        "select label, (select max(amount) from @p) as x from @o order by {{ env_var('x') }} limit 1",
        "unknown",
    ),
    Case("order by the position of Jinja", "select {{ env_var('x') }} as x from @p order by 1 limit 1", "unknown"),
    Case("distinct on its position", "select distinct on (2) id, amount from @p", "rows"),
    Case("distinct on another position", "select distinct on (1) id, amount from @p", "columns ~amount"),
    *[
        Case(f"another position in {keys}", f"select id, sum(amount) as s from @p group by {keys}", "columns ~s")
        for keys in ("rollup (1)", "cube (1)", "grouping sets ((1), ())")
    ],
    p=AMOUNT_CHANGES,
)
def test_a_key_is_a_position_in_the_select_list(case):
    assert answer(case) == case.expected


@cases(
    Case("an aggregate makes one row", "select 1 as x<<|, count(*) as n>> from @p", "rows", says="the grouping"),
    Case("a second aggregate keeps that row", "select count(*) as n<<|, sum(id) as s>> from @p", "columns +s"),
    Case("an aggregate over a window groups nothing", "select id<<|, sum(amount) over () as s>> from @p", "columns +s"),
    Case(
        "a filtered aggregate over a window groups nothing",
        "select id<<|, sum(amount) filter (where id > 1) over () as s>> from @p",
        "columns +s",
    ),
    Case(
        "an aggregate that ignores nulls over a window groups nothing",
        "select id<<|, first_value(amount) ignore nulls over () as s>> from @p",
        "columns +s",
        on="snowflake",
    ),
    Case(
        "an aggregate that respects nulls over a window groups nothing",
        "select id<<|, first_value(amount) respect nulls over () as s>> from @p",
        "columns +s",
        on="snowflake",
    ),
    Case(
        "an ordered aggregate over a window groups nothing",
        "select id<<|, listagg(note) within group (order by id) over () as s>> from @p",
        "columns +s",
        on="snowflake",
    ),
    Case(
        "an aggregate inside a window's ordering groups",
        "select 1 as x<<|, rank() over (order by sum(id)) as r>> from @p",
        "rows",
    ),
    Case(
        "an aggregate inside a window's filter groups",
        "select 1 as x<<|, count(*) filter (where sum(id) > 1) over () as r>> from @p",
        "rows",
    ),
    Case(
        "a filter clause makes an unknown function an aggregate",
        "select 1 as x<<|, mine(id) filter (where id > 1) as s>> from @p",
        "rows; doubt: name",
        says="the grouping",
    ),
    Case(
        "within group makes an unknown function an aggregate",
        "select 1 as x<<|, mine(1) within group (order by id) as s>> from @p",
        "rows; doubt: name",
        says="the grouping",
    ),
    Case(
        "a subquery with no table aggregates the query around it",
        "select 1 as x<<|, (select sum(id)) as s>> from @p",
        "rows",
    ),
    Case(
        "a subquery with a table aggregates only that",
        "select 1 as x<<|, (select sum(id) from @o) as s>> from @p",
        "columns +s",
    ),
    Case("a subquery with no table and no aggregate", "select 1 as x<<|, (select id) as s>> from @p", "columns +s"),
    Case(
        "an unknown function may be an aggregate",
        "select 1 as x<<|, mine(id) as s>> from @p",
        "rows; doubt: name",
        on="snowflake",
        says="may aggregate",
    ),
    Case(
        "an unknown function beside a bare column is none",
        "select id<<|, mine(id) as s>> from @p",
        "columns +s; doubt: name",
        on="snowflake",
    ),
    Case(
        "an unknown function beside a star is none",
        "select *<<|, mine(id) as s>> from @p",
        "columns +s; doubt: name",
        on="snowflake",
    ),
    Case("the key is another", "select count(*) as n from @p group by <<id|kind>>", "rows"),
    Case("the position now holds another column", "select <<id|kind>> as k from @p group by 1", "rows"),
    Case(
        "group by all gains a key",
        "select id<<|, kind>>, count(*) as n from @p group by all",
        "rows",
        says="the grouping",
    ),
    Case(
        "group by all gains an aggregate",
        "select id, count(*) as n<<|, sum(amount) as s>> from @p group by all",
        "columns +s",
    ),
    Case(
        "group by all gains an aggregate beside an old key",
        "select id, count(*) as n<<|, id + sum(amount) as s>> from @p group by all",
        "columns +s",
    ),
    Case(
        "group by all has its keys in another order",
        "select <<id, kind|kind, id>>, count(*) as n from @p group by all",
        "columns",
    ),
    Case(
        "group by all gains a key beside an aggregate",
        "select count(*) as n<<|, id + sum(amount) as s>> from @p group by all",
        "rows",
    ),
    Case(
        "group by all gains a key in front of an aggregate's result",
        "select count(*) as n<<|, sum(amount) + id as s>> from @p group by all",
        "rows",
    ),
    Case(
        "group by all has another expression of a key",
        "select id % <<2|3>> as k, count(*) as n from @p group by all",
        "rows",
    ),
    Case(
        "group by all gains an expression of an aggregate's alias",
        "select id, sum(amount) as s<<|, s + 1 as t>> from @p group by all",
        "columns +t",
    ),
    Case(
        "group by all has a key under a star", "select *, count(*) as n from @p group by all", "rows", p=AMOUNT_CHANGES
    ),
    Case("an expression of a key is grouped", "select id<<|, id + 1 as x>> from @p group by id", "columns +x"),
    Case(
        "an expression of a key's position is grouped", "select id<<|, id + 1 as x>> from @p group by 1", "columns +x"
    ),
    Case(
        "an expression of a key's alias is grouped",
        "select id + 1 as k<<|, k + 1 as x>> from @p group by 1",
        "columns +x",
    ),
    Case(
        "an alias of a key's expression is grouped",
        "select id + 1 as k<<|, k + 1 as x>> from @p group by id",
        "columns +x",
    ),
    Case(
        "a column after an aggregate is not aggregated",
        "select count(*) as n<<|, sum(amount) + id as x>> from @p",
        "breaks grouping id",
    ),
    Case("a star over keys is grouped", "select *<<|, count(*) as n>> from @o group by 1, 2", "columns +n"),
    Case(
        "an aggregate is not the same over other groups",
        "select <<(select sum(id) from @p)|sum(id)>> as s from @p group by kind",
        "columns ~s",
    ),
    Case(
        "a key is not the same after a rollup",
        "select <<k|coalesce(k, 0)>> as k from (select <<coalesce(id, 0)|id>> as k from @p group by rollup (id)) s",
        "columns ~k",
    ),
    Case(
        "an aggregate's alias hides its column on ClickHouse",
        "select id, sum(amount) as amount<<|, amount + 1 as x>> from @p group by id",
        "columns +x",
        on="clickhouse",
    ),
)
def test_grouping(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "a column is neither grouped nor aggregated",
        "select id<<|, note>> from @p group by id",
        "rows; doubt: query",
        on="clickhouse",
        says="note may be neither grouped nor aggregated",
    ),
    Case(
        "a star brings a column that is not grouped",
        "select * from @p group by 1, 2, 3, 4",
        "rows; doubt: query",
        p=EXTRA_COMES,
        on="clickhouse",
        says="extra may be neither",
    ),
    Case(
        "an alias hides a column that is not grouped",
        "select count(*) as n<<|, note as x>> from @p",
        "rows; doubt: query",
        on="clickhouse",
        says="x may be neither",
    ),
    Case(
        "an unknown function may aggregate its column",
        "select id, mine(<<note|kind>>) as x from @p group by id",
        "rows",
        on="snowflake",
    ),
    Case("a keyword needs no grouping", "select id<<|, current_role as x>> from @p group by id", "rows", on="duckdb"),
    Case(
        "Jinja may aggregate its column",
        "select id, {{ env_var('x') }} + <<note|kind>> as x from @p group by id",
        "rows; doubt: env_var",
    ),
    Case(
        "where reads an aggregate",
        "select id from @p where <<id|sum(id)>> > 1",
        "rows; doubt: query",
        on="clickhouse",
        says="WHERE reads an aggregate",
    ),
    Case(
        "where reads a window", "select id from @p where <<id|rank() over ()>> > 1", "rows; doubt: query", "clickhouse"
    ),
    Case(
        "where reads the alias of an aggregate", "select sum(id) as s from @p where <<id|s>> > 1", "rows; doubt: query"
    ),
    Case(
        "where reads the alias of a window",
        "select rank() over () as r from @p where <<id|r>> > 1",
        "rows; doubt: query",
    ),
    Case(
        "a position is past the end",
        "select id from @p order by <<1|2>>",
        "rows; doubt: query",
        on="clickhouse",
        says="a position that its select list does not have",
    ),
    Case("a position is zero", "select id from @p order by <<1|0>>", "rows; doubt: query"),
    Case("a position may be among unknown columns", "select * from @raw order by <<1|9>>", "rows"),
    Case(
        "a key is an aggregate",
        "select id, count(*) as n from @p group by 1<<|, 2>>",
        "rows; doubt: query",
        on="clickhouse",
        says="groups by an aggregate",
    ),
    Case("an ordering may be an aggregate", "select id, count(*) as n from @p group by 1 order by <<1|2>>", "rows"),
    Case(
        "a position after unknown columns may be no aggregate",
        "select *, count(*) as n from @raw group by 1<<|, 2>>",
        "rows",
    ),
)
def test_a_slip_in_a_select_that_is_not_certain_is_a_doubt(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "a window sees only the rows that the filter leaves",
        "select <<n|count(*) over ()>> as n from (select id<<, count(*) over () as n|>> from @p) s where id > 1",
        "columns ~n",
    ),
    Case(
        "a plain expression is the same on either side of a filter",
        "select <<n|id + 1>> as n from (select id<<, id + 1 as n|>> from @p) s where id > 1",
        "none",
    ),
    Case(
        "a window sees the rows that qualify drops",
        "<<select id, count(*) over () as n from @p qualify id > 1|select id, count(*) over () as n"
        " from (select id from @p qualify id > 1) s>>",
        "columns ~n",
    ),
    Case("distinct is added", "select <<|distinct>> id from @p", "rows", says="DISTINCT changed"),
    Case("distinct has its columns in another order", "select distinct <<id, note|note, id>> from @p", "columns"),
    Case("distinct has a column under another name", "select distinct id as <<a|b>> from @p", "columns +b -a"),
    Case(
        "distinct loses one of the unknown columns",
        "select 1 as x from (select distinct * <<|exclude (id)>> from @raw where id) s",
        "rows",
    ),
    Case("the limit is another", "select id from @p limit <<1|2>>", "rows", says="the limit changed"),
    Case(
        "the direction is another",
        "select id from @p order by id <<|desc>> limit 1",
        "rows",
        says="the ordering changed",
    ),
    Case(
        "a filter moves past a limit",
        "<<select id from (select id from @p limit 1) s where id > 1|select id from (select id from @p"
        " where id > 1) s limit 1>>",
        "rows",
    ),
    Case("a setting is another", "select id from @p settings final = <<0|1>>", "rows", on="clickhouse"),
    Case(
        "an expression that nothing reads is new",
        "select id from (select id<<|, 1 / id as x>> from @p) s",
        "columns",
        says="could fail",
    ),
    Case("an expression that nothing reads is gone", "select id from (select id<<, 1 / id as x|>> from @p) s", "none"),
    Case("a known column that nothing reads is new", "select id from (select id<<|, note>> from @p) s", "none"),
    Case(
        "a source's column that nothing reads is new",
        "select id from (select id<<|, city>> from @raw) s",
        "columns; doubt: name",
    ),
    Case("the same, after its table", "select id from (select id<<|, r.city>> from @raw r) s", "columns; doubt: name"),
    Case(
        "Jinja that nothing reads is new",
        "select id from (select id<<|, {{ env_var('x') }} as x>> from @p) s",
        "columns; doubt: env_var",
    ),
    Case("a column with no name is edited", "select id + <<1|2>> from @p", "columns", says="a column with no name"),
    Case("a column with no name takes its name from its text", "select <<p.id|id>> + 1 from @p p", "columns"),
    Case("a column with no name gains a comment", "select id + 1 <<|/* why */>> from @p", "none"),
    Case("a column in parentheses keeps its name", "select <<id|(id)>> from @p", "none"),
    Case("a struct's fields may be several columns", "select (<<note|kind>>).* from @p", "unknown", on="postgres"),
    Case("Jinja writes an alias", "select <<id|note>> as {{ env_var('x') }} from @p", "unknown; doubt: env_var"),
    Case("a macro after as may be any clause", "select id as {{ kit.more() }} from @p", "unknown", p=AMOUNT_CHANGES),
    Case("a variable after as reads no column", "select id as {{ env_var('x') }} from @p", "none", p=AMOUNT_CHANGES),
    Case(
        "Jinja may define the alias that a filter reads",
        "select amount as {{ env_var('x') }} from @p where x > 1",
        "rows",
        p=AMOUNT_CHANGES,
    ),
)
def test_the_outputs_of_a_select(case):
    assert answer(case) == case.expected


@cases(
    Case("select as struct", "select as struct id, amount from @p", "rows", on="bigquery"),
    Case("for json", "select id, amount from @p for json path", "rows", on="fabric"),
    Case("connect by", "select id from @p start with id = 1 connect by prior id = amount", "rows", on="snowflake"),
    Case("a trailing exclude", "select id, amount, note exclude (note) from @p", "rows", on="redshift"),
    p=AMOUNT_CHANGES,
)
def test_a_select_that_reshapes_its_result_reads_every_column(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "the fields of an unnested struct",
        "select <<1|city>> as x from (select unnest(note) as u from @p) s",
        "unknown; doubt: name",
    ),
    Case(
        "the second of two columns of one name",
        "select <<1|id_1>> as x from (select id, id from @p) s",
        "unknown; doubt: name",
    ),
    Case(
        "those under a star",
        "select <<1|city>> as x from (select * from (select unnest(note) as u from @p) t) s",
        "unknown; doubt: name",
    ),
    Case(
        "those under a star over two tables",
        "select <<1|city>> as x from (select * from @o, (select unnest([{'a': 1}]) as u) t) s",
        "unknown; doubt: name",
    ),
    Case(
        "those under one of two stars",
        "select <<1|city>> as x from (select o.*, t.* from @o o, (select unnest([{'a': 1}]) as u) t) s",
        "unknown; doubt: name",
    ),
    Case(
        "but a plain select has no more",
        "select <<1|city>> as x from (select * from (select note as u from @p) t) s",
        "breaks city",
    ),
)
def test_a_select_may_have_more_names_than_it_shows(case):
    assert answer(case) == case.expected


@cases(
    Case("another setting", "select id from @p settings <<join_use_nulls|final>> = 1", "rows", on="clickhouse"),
    Case("a hint names another column", "select /*+ repartition(3, <<id|note>>) */ id from @p", "rows", on="spark"),
    Case("a hint names a table, which is no column", "select <<|/*+ broadcast(t) */>> id from @p", "rows", on="spark"),
)
def test_settings_and_hints_count_as_they_are_written(case):
    assert answer(case) == case.expected
