"""A set operation matches its sides by position or by name, and all but `union all` compare whole rows."""

from tests.support.sql_cases import AMOUNT_CHANGES, AMOUNT_GOES, COLUMNS_SWAP, EXTRA_COMES, Case, answer, cases


@cases(
    Case(
        "union all passes it on from the left",
        "select id, amount from @p union all select id, label from @o",
        "columns ~amount",
    ),
    Case(
        "union all passes it on from the right, by position",
        "select id, label from @o union all select amount, id from @p",
        "columns ~id",
    ),
    Case(
        "union all passes it on from the middle",
        "select 1 as a, 2 as b union all select id, amount from @p union all select 3, 4",
        "columns ~b",
    ),
    Case(
        "union all by name passes it on by name",
        "select 1 as amount, 2 as id union all by name select id, amount from @p",
        "columns ~amount",
    ),
    Case(
        "union all by name keeps a column that only the right has",
        "select 1 as id union all by name select id, amount from @p",
        "columns ~amount",
    ),
    Case(
        "union all by name keeps a column that only the left has",
        "select id, amount from @p union all by name select 1 as id",
        "columns ~amount",
    ),
    Case(
        "union compares it", "select id, amount from @p union select id, label from @o", "rows", says="a union depends"
    ),
    Case("except all compares it", "select id, label from @o except all select id, amount from @p", "rows"),
    Case("intersect all compares it", "select id, label from @o intersect all select id, amount from @p", "rows"),
    Case("union compares it under no name", "select 1 union select amount from @p", "rows"),
    Case(
        "union all passes it on under no name",
        "select 1 union all select amount from @p",
        "columns",
        says="a column with no name",
    ),
    Case("union compares other columns", "select id, note from @p union select id, label from @o", "none"),
    Case(
        "a star over another parent is counted",
        "select * from @o union all select id, amount from @p",
        "columns ~label",
    ),
    Case("the left side is filtered by it", "select id from @p where amount > 1 union all select id from @o", "rows"),
    Case("the right side is filtered by it", "select id from @o union all select id from @p where amount > 1", "rows"),
    Case(
        "the left side has unknown columns",
        "select id from (select * from @raw union all select id, amount from @p) s",
        "rows",
    ),
    Case(
        "the right side has unknown columns",
        "select id from (select id, amount from @p union all select * from @raw) s",
        "rows",
    ),
    Case(
        "by name, the left side has unknown columns",
        "select * from @raw union all by name select amount from @p",
        "rows",
    ),
    Case(
        "by name, the right side has unknown columns",
        "select amount from @p union all by name select * from @raw",
        "rows",
    ),
    Case(
        "the union is ordered by position",
        "select id, amount from @p union all select 1, 2 order by 2 limit 1",
        "rows",
        says="the ordering depends",
    ),
    Case("a query in parentheses is ordered by position", "(select id, amount from @p) order by 2 limit 1", "rows"),
    Case("a query in parentheses has no clause", "(select id, amount from @p)", "columns ~amount"),
    Case(
        "a side has its own CTE",
        "with s as (select id, amount from @p) select * from s union all select 1, 2",
        "columns ~amount",
    ),
    Case(
        "a side is a list of values",
        "select id, amount from @p union all values (1, 2)",
        "columns ~amount",
        on="postgres",
    ),
    Case(
        "the sides are matched on named columns",
        "select id, amount from @p inner union all by name select 1 as amount",
        "rows",
        on="bigquery",
    ),
    Case(
        "the sides are matched as the left has them",
        "select id, amount from @p left union all by name select 1 as amount",
        "rows",
        on="bigquery",
    ),
    Case(
        "the sides are matched on a list",
        "select id, amount from @p union all by name on (amount) select 1 as amount",
        "rows",
        on="bigquery",
    ),
    Case(
        "a CTE before a union is no ordering",
        "with s as (select id from @p) select * from (select id, amount from @p) t union all select id, 2 from s",
        "columns ~amount",
    ),
    Case(
        "the alias of a side's parentheses is no ordering",
        "select s.id, s.amount from ((select id, amount from @p) t) s",
        "columns ~amount",
    ),
    p=AMOUNT_CHANGES,
)
def test_a_side_holds_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "union all becomes union", "select id from @p union <<all|>> select id from @o", "rows", says="a union changed"
    ),
    Case("except all becomes except", "select id from @p except <<all|>> select id from @o", "rows"),
    Case("except becomes intersect", "select id from @p <<except|intersect>> select id from @o", "rows"),
    Case("the sides of an except swap", "select id from <<@p|@o>> except select id from <<@o|@p>>", "rows"),
    Case(
        "the right side's columns swap",
        "select id, note from @p union all select <<id, label|label, id>> from @o",
        "columns ~id ~note",
    ),
    Case(
        "the right side's columns swap under by name",
        "select id, note from @p union all by name select <<id, note|note, id>> from @p",
        "none",
    ),
    Case("values swap between the sides", "select <<1|2>> as a from @p union all select <<2|1>> from @o", "columns ~a"),
    Case(
        "the left side's name is another", "select id as <<a|b>> from @p union all select id from @o", "columns +b -a"
    ),
    Case("the right side's name is another", "select id from @p union all select id as <<a|b>> from @o", "none"),
    Case(
        "a union gains a limit",
        "select id from @p union all select id from @o <<|limit 1>>",
        "rows",
        says="the ordering changed",
    ),
    Case(
        "a union has another limit",
        "select id from @p union all select id from @o limit <<1|2>>",
        "rows",
        says="the ordering changed",
    ),
    Case(
        "an ordering reads a column of the union",
        "select id, note from @p union all select 1, 'a' order by <<id|note>> limit 1",
        "rows",
        says="the ordering changed",
    ),
    Case("intersect binds before union", "<<(|>>select 1 as a union select 2<<)|>> intersect select 2", "rows"),
    Case("intersect binds before except", "<<(|>>select 1 as a except select 2<<)|>> intersect select 3", "rows"),
    Case("unions bind from the left", "<<(|>>select 1 as a union select 2<<)|>> union all select 2", "none"),
    Case("intersects bind from the left", "<<(|>>select 1 as a intersect select 2<<)|>> intersect select 2", "none"),
    Case(
        "the first of three operators is another", "select 1 as a <<union|except>> select 2 union all select 3", "rows"
    ),
    Case(
        "the listed columns are others",
        "select 1 as x from (select id, note from @p union all by name on (<<id|note>>) select id, note from @p) s",
        "rows; doubt: name",
        on="bigquery",
    ),
    Case(
        "a pair that nothing reads is new, and may not fit",
        "select id from (select id<<|, note>> from @p union all select id<<|, label>> from @o) s",
        "columns",
        says="could fail",
    ),
)
def test_a_set_operation_is_edited(case):
    assert answer(case) == case.expected


@cases(
    Case("the left side gains a column", "select * from @p union all select 1, 2, 3, 4", "breaks union", p=EXTRA_COMES),
    Case(
        "the right side gains a column",
        "select 1 a, 2 b, 3 c, 4 d union all select * from @p",
        "breaks union",
        p=EXTRA_COMES,
    ),
    Case("both sides gain a column", "select * from @p union all select * from @p", "columns +extra", p=EXTRA_COMES),
    Case(
        "by name the widths may differ",
        "select 1 as id union all by name select * from @p",
        "columns +extra",
        p=EXTRA_COMES,
    ),
    Case(
        "the right side's columns swap under a star",
        "select 1 a, 2 b, 3 c, 4 d union all select * from @p",
        "columns ~b ~c",
        p=COLUMNS_SWAP,
    ),
    Case(
        "a column with no name counts as one",
        "select id from @p union all select id<<|, id + 1>> from @o",
        "breaks union",
    ),
    Case(
        "an unnest may be several columns on the left",
        "select unnest(note) as u from @p union all select id<<|, label>> from @o",
        "rows; doubt: query",
        says="could not be counted",
    ),
    Case(
        "an unnest may be several columns on the right",
        "select id<<|, label>> from @o union all select unnest(note) from @p",
        "rows; doubt: query",
        says="could not be counted",
    ),
    Case(
        "a side with unknown columns cannot be counted",
        "select * from @raw union all select id<<|, label>> from @o",
        "rows; doubt: query",
        says="could not be counted",
    ),
    Case(
        "sides with the same unknown columns are alike",
        "select *<<|, 1 as x>> from @raw union all select *<<|, 1 + 1>> from @raw",
        "rows",
    ),
    Case(
        "one of two such sides leaves a column out",
        "select * from @raw union all select * <<|exclude (id)>> from @raw where id",
        "rows; doubt: query",
    ),
    Case(
        "by name nothing needs counting", "select * from @raw union all by name select id<<|, label>> from @o", "rows"
    ),
    Case(
        "by name the right side may give any name",
        "select <<id|city>> as x from (select id from @o union all by name select * from @raw) s",
        "columns ~x; doubt: name",
    ),
    Case(
        "by position the right side gives no name",
        "select <<id|label>> as x from (select id from @p union all select label from @o) s",
        "breaks label",
    ),
    Case(
        "by position unknown columns on the right give no name",
        "select <<id|city>> as x from (select id from @o union all select * from @raw) s",
        "breaks city",
    ),
    Case(
        "by name a lost column of the right side is missed",
        "select amount from (select 1 as id union all by name select * from @p) s",
        "breaks amount",
        p=AMOUNT_GOES,
    ),
    Case(
        "by name the other side still gives a lost column",
        "select amount from (select label as amount from @o union all by name select * from @p) s",
        "unknown; doubt: type",
        p=AMOUNT_GOES,
    ),
    Case(
        "by name one side may have more names",
        "select <<id|city>> as x from (select id from @o union all by name select unnest(note) as u from @p) s",
        "unknown; doubt: name",
    ),
)
def test_the_widths_of_the_sides(case):
    assert answer(case) == case.expected


@cases(
    Case("text meets a number", "select 1 as a union all select <<2|'x'>> as a", "unknown; doubt: type"),
    Case(
        "a new pair has text and a number",
        "select 1 as a<<|, 1 as b>> union all select 2 as a<<|, 'x' as b>>",
        "columns +b; doubt: type",
        says="the type of b may not suit",
    ),
    Case(
        "a new pair has a type on one side only",
        "select 1 as a<<|, 1 as b>> union all select 2<<|, id>> from @p",
        "columns +b",
    ),
    Case(
        "both sides have one new type",
        "select 1::<<int|bigint>> as a union all select 2::<<int|bigint>> as a",
        "columns ~a",
        says="a retyped",
    ),
    Case(
        "only the left side has a new type of the family",
        "select 1::<<int|smallint>> as a union all select 2::bigint as a",
        "columns ~a",
        says="a changed",
    ),
    Case(
        "sides of one family give that family",
        "select 1 as x<<|, sum(a) over () as s>> from (select 'a'::text as a union all select 'b' as a) t",
        "breaks type a",
    ),
    Case(
        "a side with no type leaves the union with none",
        "select 1 as x<<|, sum(a) over () as s>> from (select 'a' as a union all select id from @p) t",
        "columns +s",
    ),
    Case(
        "a union of no known type is not retyped",
        "select <<1|a>> as x from (select id as a from @p union all select 2 as a) s",
        "columns ~x",
        says="x changed",
    ),
    Case("text with no alias meets a number", "select 1 as a union all select <<2|'x'>>", "unknown; doubt: type"),
    Case(
        "a new pair has text with no alias",
        "select 1 a<<|, 1 b>> union all select 2<<|, 'x'>>",
        "columns +b; doubt: type",
    ),
    Case("a number with no alias meets a number", "select 1 as a union all select <<2|3>>", "columns ~a"),
)
def test_the_types_of_the_sides(case):
    assert answer(case) == case.expected
