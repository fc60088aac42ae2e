"""A join decides the rows by its kind and its keys, and an outer join can turn a column's values into nulls."""

from tests.support.sql_cases import AMOUNT_CHANGES, AMOUNT_GOES, Case, answer, cases


def default_moved_past(join):
    """The default fills the left side's nulls before the join in the old query, and after it in the new one."""
    left = "(select id, <<coalesce(amount, 0)|amount>> as x from @p) l"
    return f"select <<l.x|coalesce(l.x, 0)>> as x from {left} {join}"


@cases(
    Case("a full join can null its left side", default_moved_past("full join @o o on l.id = o.id"), "columns ~x"),
    Case("a right join can null its left side", default_moved_past("right join @o o on l.id = o.id"), "columns ~x"),
    Case("a positional join can null its left side", default_moved_past("positional join @o o"), "columns ~x"),
    Case("a left join cannot null its left side", default_moved_past("left join @o o on l.id = o.id"), "none"),
    Case("an inner join cannot null its left side", default_moved_past("join @o o on l.id = o.id"), "none"),
)
def test_the_left_side_of_a_join(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "a left join can null its right side",
        "select <<r.x|coalesce(r.x, 0)>> as x from @o o left join (select id, <<coalesce(amount, 0)|amount>> as x"
        " from @p) r on r.id = o.id",
        "columns ~x",
    ),
    Case(
        "a full join can null a constant",
        "select <<l.x|1>> as x from (select id, 1 as x from @p) l full join @o o on l.id = o.id",
        "columns ~x",
    ),
    Case(
        "the sides of a self-join are two tables",
        "select <<a|b>>.note from @p a join @p b on a.id = b.amount",
        "columns ~note",
    ),
    Case(
        "the sides of a full self-join are two tables",
        "select <<a|b>>.note from @p a full join @p b on a.id = b.amount",
        "columns ~note",
    ),
    Case(
        "two later copies of a table are two tables",
        "select <<b|c>>.note from @o a cross join @p b cross join @p c",
        "columns ~note",
    ),
    Case(
        "a star gives the nullable columns of a full join",
        "select <<*|l.amount, r.label>> from (select amount from @p) l full join (select label from @o) r on true",
        "none",
    ),
    Case(
        "the key of using is nullable after a full join",
        "select id from <<@p a join @o b using (id)|(select id from @p a join @o b using (id)) s>>"
        " full join (select 1 as z) c on true",
        "none",
    ),
    Case(
        "the unknown columns of a self-join are two sets", "select <<a|b>>.* from @raw a cross join @raw b", "unknown"
    ),
)
def test_the_sides_of_a_join_keep_their_roles(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "inner becomes left", "select label from @o o <<|left>> join @p p on o.id = p.id", "rows", says="a join changed"
    ),
    Case("right becomes full", "select label from @o o <<right|full>> join @p p on o.id = p.id", "rows"),
    Case("semi becomes anti", "select label from @o o <<semi|anti>> join @p p on o.id = p.id", "rows"),
    Case("a join becomes asof", "select label from @o o <<|asof>> join @p p on o.id >= p.id", "rows"),
    Case("the word inner adds nothing", "select label from @o o <<|inner>> join @p p on o.id = p.id", "none"),
    Case("the word outer adds nothing", "select label from @o o left <<|outer>> join @p p on o.id = p.id", "none"),
    Case("the condition reads another column", "select label from @o o join @p p on o.id = p.<<id|amount>>", "rows"),
    Case("the key of using is another", "select a.note from @p a join @p b using (<<id|kind>>)", "rows"),
    Case("using gains a key", "select a.note from @p a join @p b using (id<<|, kind>>)", "rows"),
    Case("the joined table is another", "select 1 as x from @o cross join <<@p|@o>> b", "rows"),
    Case("a table that nothing reads is joined", "select label from @o<<|, @p>>", "rows"),
    Case("a select with no table gains one", "select 1 as x <<|from @p>>", "rows"),
    Case(
        "the first table of three is another", "select 1 as x from <<@p|@o>> a cross join @p b cross join @o c", "rows"
    ),
    Case("a lateral view is added", "select id from @p <<|lateral view explode(note) t as x>>", "rows", on="spark"),
    Case(
        "an array join becomes left",
        "select id from @p <<|left>> array join note as n",
        "rows",
        on="clickhouse",
        says="a join changed",
    ),
    Case(
        "an array join takes another array", "select id from @p array join <<note|kind>> as n", "rows", on="clickhouse"
    ),
    Case(
        "an array join with no alias replaces its column",
        "select note from @p array join note <<as n|>>",
        "rows",
        on="clickhouse",
    ),
    Case(
        "two joined arrays give two columns",
        "select <<n|k>> as x from @p array join note as n, kind as k",
        "columns ~x",
        on="clickhouse",
    ),
    Case("a list of values is edited", "select a from (values (<<1|2>>)) t(a)", "rows", says="a VALUES list changed"),
)
def test_the_kind_of_a_join_decides_the_rows(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "in its condition",
        "select label from @o o join @p p on o.id = p.amount",
        "rows",
        says="a join depends on what changed",
    ),
    Case("not in its condition", "select label from @o o join @p p on o.id = p.id", "none"),
    Case("as the left key of using", "select note from @p join (select 1 as amount) s using (amount)", "rows"),
    Case("as the right key of using", "select note from (select 1 as amount) s join @p using (amount)", "rows"),
    Case(
        "as the second key of using",
        "select note from @p join (select 1 as id, 1 as amount) s using (id, amount)",
        "rows",
    ),
    Case("not as a key of using", "select note from @p join @o using (id)", "none"),
    Case("as a shared name of a natural join", "select note from @p natural join (select 1 as amount) s", "rows"),
    Case("not as a shared name of a natural join", "select note from @p natural join @o", "none"),
    Case(
        "as a quoted shared name of a natural join",
        'select note from (select amount as "Big", note from @p) s natural join (select 1 as "Big") t',
        "rows",
        on="postgres",
    ),
    Case("in a natural join with unknown columns on the right", "select p.note from @p p natural join @raw", "rows"),
    Case("in a natural join with unknown columns on the left", "select p.note from @raw natural join @p p", "rows"),
    Case(
        "in a match condition",
        "select label from @o o asof join @p p match_condition (o.id >= p.amount)",
        "rows",
        on="snowflake",
    ),
    Case(
        "not in a match condition",
        "select label from @o o asof join @p p match_condition (o.id >= p.id)",
        "none",
        on="snowflake",
    ),
    Case(
        "in a nested join on the left", "select label from (@o o join @p p on o.id = p.amount) cross join @raw", "rows"
    ),
    Case(
        "in a nested join on the right",
        "select b.label from @o a join (@o b join @p p on b.id = p.amount) on a.id = b.id",
        "rows",
    ),
    Case(
        "not in a nested join on the right",
        "select p.amount from @o a join (@o b join @p p on b.id = p.id) on a.id = b.id",
        "columns ~amount",
    ),
    Case(
        "in a nested join that begins with a subquery",
        "select s.id from ((select id from @o) s join @p p on s.id = p.amount)",
        "rows",
    ),
    Case(
        "not in a nested join that begins with a subquery",
        "select p.note from ((select id from @o) s join @p p on s.id = p.id)",
        "none",
    ),
    Case(
        "in a join nested without parentheses",
        "select b.label from @o a join @o b join @p p on b.id = p.amount on a.id = b.id",
        "rows",
        on="postgres",
    ),
    Case(
        "not in a join nested without parentheses",
        "select p.note from @o a join @o b join @p p on b.id = p.id on a.id = b.id",
        "none",
        on="postgres",
    ),
    Case("in the condition of a semi join", "select label from @o o semi join @p p on o.id = p.amount", "rows"),
    Case(
        "on the far side of a semi join, which a star leaves out",
        "select * from @o o semi join @p p on o.id = p.id",
        "none",
    ),
    Case(
        "on the far side of an anti join, which a star leaves out",
        "select * from @o o anti join @p p using (id)",
        "none",
    ),
    Case("on the near side of a semi join", "select amount from @p p semi join @o o on o.id = p.id", "columns ~amount"),
    Case("on the right side, under a star", "select * from @o join @p using (id)", "columns ~amount"),
    Case("on the left side, under a star", "select * from @p join @o using (id)", "columns ~amount"),
    Case("as the array of an array join", "select id from @p array join amount as a", "rows", on="clickhouse"),
    Case(
        "as the second array of an array join",
        "select id from @p array join note as n, amount as a",
        "rows",
        on="clickhouse",
    ),
    Case("not in an array join", "select n from @p array join note as n", "none", on="clickhouse"),
    Case("in a lateral view", "select id from @p lateral view explode(amount) t as x", "rows", on="spark"),
    Case("not in a lateral view", "select x from @p lateral view explode(note) t as x", "none", on="spark"),
    Case(
        "through Jinja in its condition",
        "select label from @o o join @p p on {{ env_var('keys') }}",
        "unknown",
        says="Jinja",
    ),
    Case(
        "only as a column, inside a subquery with no alias",
        "select amount from (select p.amount from @p p join @o o on p.id = o.id)",
        "columns ~amount",
    ),
    Case(
        "only as a column, inside two levels of parentheses",
        "select p.amount from ((@p p join @o a on true) join @o b on true)",
        "columns ~amount",
    ),
    Case(
        "only as a column of a lateral subquery",
        "select s.id, s.amount from @o o, lateral (select id, amount from @p) s",
        "columns ~amount",
    ),
    p=AMOUNT_CHANGES,
)
def test_a_join_reads_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case("a star has the key once", "select <<*|id, label, amount, note, kind>> from @o join @p using (id)", "none"),
    Case(
        "a star has the key of a natural join once",
        "select <<*|id, label, amount, note, kind>> from @o natural join @p",
        "none",
    ),
    Case(
        "the key of a full join is not its left side's",
        "select <<id|o.id>> from @o o full join @p p using (id)",
        "columns ~id",
    ),
    Case(
        "the key of a full join is not its right side's",
        "select <<id|p.id>> from @o o full join @p p using (id)",
        "columns ~id",
    ),
    Case("the key is not ambiguous", "select label<<|, id>> from @o join @p using (id)", "columns +id"),
    Case(
        "the key of a nested join is not ambiguous",
        "select label<<|, id>> from (select 1 as z) s cross join (@o join @p using (id))",
        "columns +id",
    ),
    Case(
        "a shared name is not ambiguous in a natural join with unknown columns",
        "select label<<|, id>> from @o natural join (select 1 as id, * from @raw) s",
        "columns +id",
    ),
    Case(
        "a shared name that is no key is ambiguous",
        "select label<<|, id>> from @o o join @p p on o.id = p.id",
        "breaks ambiguous id",
    ),
    Case("the key keeps the left side's spelling", "select * from @o join @p using (<<id|ID>>)", "none"),
    Case(
        "a key among unknown columns can be read",
        "select <<1 as x|id>> from @raw a join @raw b using (id)",
        "columns +id -x",
    ),
    Case(
        "a semi join leaves the key where it was",
        "select <<*|note, id>> from (select note, id from @p) s left semi join @o using (id)",
        "none",
        on="spark",
    ),
    Case(
        "an anti join leaves the key where it was",
        "select <<*|note, id>> from (select note, id from @p) s left anti join @o using (id)",
        "none",
        on="spark",
    ),
    Case(
        "a side that may have more names may have the key",
        "select 1 as x from @o cross join (select unnest([{'a': 1}]) as u) s join @p using (<<id|note>>)",
        "rows; doubt: name",
    ),
    Case(
        "a semi join hides the columns of its far side",
        "select id<<|, note>> from @o o semi join @p p on o.id = p.id",
        "breaks note",
    ),
    Case(
        "an anti join hides the columns of its far side",
        "select id<<|, note>> from @o o anti join @p p on o.id = p.id",
        "breaks note",
    ),
    Case(
        "the left side loses the key",
        "select note from @p join (select 1 as amount) s using (amount)",
        "breaks amount",
        p=AMOUNT_GOES,
    ),
    Case(
        "the right side loses the key",
        "select note from (select 1 as amount) s join @p using (amount)",
        "breaks amount",
        p=AMOUNT_GOES,
    ),
    Case(
        "a natural join only loses a key",
        "select note from @p natural join (select 1 as amount) s",
        "rows",
        p=AMOUNT_GOES,
    ),
    Case(
        "the key has another type",
        "select label from @o join @p using (id)",
        "rows; doubt: type",
        p="select 1::<<int|text>> as id",
    ),
    *[
        Case(
            f"unknown columns on the {side} stay beside the key",
            f"select <<1|city>> as x from (select * from {tables} using (id)) s",
            "columns ~x; doubt: name",
            says="city could not be confirmed in the source",
        )
        for side, tables in (("left", "@raw a join @o b"), ("right", "@o a join @raw b"))
    ],
    Case(
        "the unknown columns of neither side have the key again",
        "select id from (select * <<|rename (id as k)>> from @raw a join @raw b using (id)) s",
        "breaks id",
    ),
    Case(
        "a natural join finds a quoted key",
        """select <<1|"k">> as x from (select 1 as "k") a natural join (select 2 as "k") b""",
        "columns ~x",
        on="snowflake",
    ),
    Case("a table's star keeps the key", "select <<o.*|o.id, o.label>> from @o o join @p p using (id)", "none"),
    Case(
        "a bare star keeps the key on Trino",
        "select <<*|id, label, amount, note, kind>> from @o join @p using (id)",
        "none",
        on="trino",
    ),
)
def test_the_keys_of_using_are_one_column(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "a right semi join",
        "select note from @o o right semi join @p p on o.id = p.id",
        "unknown",
        on="clickhouse",
        says="right semi join",
    ),
    Case(
        "an expression in using",
        "select note from @o join @p using (lower(id))",
        "unknown",
        on="clickhouse",
        says="an expression in USING",
    ),
    Case(
        "Jinja for the keys of using",
        "select note from @o join @p using ({{ env_var('key') }})",
        "unknown",
        says="Jinja writes the keys",
    ),
    *[Case("hundreds of joins", "select p.id from @p p" + ", t" * 310, "unknown", says="too many joins")],
    Case(
        "a pivot of a whole join",
        "select 1 as x from @o o join @p p on o.id = p.id pivot (count(*) for kind in ('a'))",
        "unknown",
        says="PIVOTS in JOIN",
    ),
    p=AMOUNT_CHANGES,
)
def test_a_join_that_is_not_modelled_proves_nothing(case):
    assert answer(case) == case.expected
