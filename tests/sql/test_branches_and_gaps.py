"""A template's result holds for every branch that it may take, and for any SQL that its unread Jinja may write."""

from tests.support.projects import changed, impact_of, incremental
from tests.support.sql_cases import (
    AMOUNT_CHANGES,
    AMOUNT_GOES,
    PARENT,
    Case,
    answer,
    answer_in,
    cases,
    outcome_of,
    sides_of,
)


def either(first, second=""):
    return f"{{% if target.name == 'prod' %}} {first} {{% else %}} {second} {{% endif %}}"


def later(sql, first=""):
    return f"{{% if is_incremental() %}} {sql} {{% else %}} {first} {{% endif %}}"


def answer_as_incremental(case):
    before, after = (incremental(sql) for sql in sides_of(case.sql))
    parents = sides_of(case.p)
    outcome = changed({"p": parents[0], "m": before}, {"p": parents[1], "m": after})
    return answer_in(outcome, "m", case.says)


@cases(
    Case("the first branch filters by it", f"select id from @p {either('where amount > 1')}", "rows"),
    Case("the second branch filters by it", f"select id from @p {either('', 'where amount > 1')}", "rows"),
    Case("neither branch reads it", f"select id from @p {either('where id > 1', 'where id > 2')}", "none"),
    Case("one branch computes with it", f"select id, {either('note', 'amount')} as x from @p", "columns ~x"),
    Case("one branch passes it on", f"select id {either('', ', amount')} from @p", "columns ~amount"),
    Case("one branch passes another on", f"select id {either('', ', note')} from @p", "none"),
    Case("one branch has it with no name", f"select id, {either('id + 1', 'amount + 1')} from @p", "columns"),
    Case("one branch adds it with no name", f"select id {either('', ', amount + 1')} from @p", "unknown"),
    p=AMOUNT_CHANGES,
)
def test_a_branch_reads_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case("the branches swap", f"select id, {either('<<1|2>>', '<<2|1>>')} as x from @p", "columns ~x"),
    Case("the filters swap", f"select id from @p where {either('<<id|note>>', '<<note|id>>')}", "rows"),
    Case(
        "the condition is another",
        f"select id, {either('1', '2')} as x from @p".replace("'prod'", "<<'prod'|'test'>>"),
        "columns ~x",
    ),
    Case("a new condition may fail", f"select id <<|{either('')}>> from @p", "columns", says="could fail"),
    Case("a column moves to the other branch", f"select id {either('<<, note|>>', '<<|, note>>')} from @p", "unknown"),
    Case(
        "one branch has its columns in another order",
        f"select {either('<<id, note, kind|note, id, kind>>', 'id, note')} from @p",
        "unknown",
    ),
    Case(
        "a column of one branch moves",
        f"select {either('id, note', '<<id, kind, note|id, note, kind>>')} from @p",
        "unknown",
    ),
    Case(
        "both branches gain a last column",
        f"select id {either(', kind')}, note<<|, amount>> from @p",
        "columns +amount",
    ),
    Case(
        "a column comes with a new condition",
        f"select id<<|, {either('1', '2')} as x>> from @p",
        "columns +x",
    ),
    Case(
        "the branches agree on a new type",
        f"select {either('id::<<int|text>>', 'note::<<int|text>>')} as x from @p",
        "columns ~x",
        says="x retyped",
    ),
    Case(
        "the branches disagree on the type",
        f"select {either('id::<<int|text>>', 'note::<<int|date>>')} as x from @p",
        "columns ~x",
        says="x changed",
    ),
)
def test_a_branch_is_edited(case):
    assert answer(case) == case.expected


@cases(
    Case("both branches read it", f"select {either('amount', 'amount + 1')} as x from @p", "breaks amount"),
    Case("only the first reads it", f"select {either('amount', 'id')} as x from @p", "unknown; doubt: name"),
    Case("only the second reads it", f"select {either('id', 'amount')} as x from @p", "unknown; doubt: name"),
    Case(
        "a loop that may not run reads it",
        "select id {% for each in kit.items() %}, amount {% endfor %} from @p",
        "unknown; doubt: jinja",
    ),
    Case("a gap in a filter cannot bring it", "select amount from @p where id > 1 {{ kit.more() }}", "breaks amount"),
    Case("a gap among the tables may", "select amount from @p as p {{ kit.more() }}", "unknown; doubt: name"),
    Case("a gap among the columns cannot", "select p.amount as a {{ kit.more() }} from @p as p", "breaks amount"),
    p=AMOUNT_GOES,
)
def test_a_break_must_be_on_every_branch(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "one branch of the parent keeps it",
        "select amount from @p",
        "columns ~amount",
        p=f"select id {either('<<, amount|>>', ', amount')} from @raw",
    ),
    Case(
        "one branch of the parent excludes it",
        "select note from @p",
        "columns ~note; doubt: name",
        p=f"select * {either('<<|exclude (note)>>')} from @raw",
    ),
    Case(
        "the parent's branches lose it",
        "select amount from @p",
        "breaks amount",
        p=f"select {either('1', '2')} as id <<, amount|>> from @raw",
    ),
    Case(
        "one branch of the parent may have more names",
        "select <<id|city>> as x from @p",
        "unknown; doubt: name",
        p=f"select id, {either('1', 'unnest(a)')} as u from @raw",
    ),
    Case(
        "the parent's branches have no more names",
        "select <<id|city>> as x from @p",
        "breaks city",
        p=f"select id, {either('1', '2')} as u from @raw",
    ),
    Case(
        "the parent's loop may give any name",
        "select <<id|city>> as x from @p",
        "columns ~x; doubt: name",
        p="select id {% for each in kit.items() %}, 1 as a {% endfor %} from @raw",
    ),
)
def test_a_reader_of_a_model_with_branches(case):
    assert answer(case) == case.expected


@cases(
    Case("a later build filters by a changed column", f"select id from @p {later('where amount > 1')}", "rows"),
    Case("a first build filters by it", f"select id from @p {later('', 'where amount > 1')}", "rows"),
    Case(
        "a later build reads it back from the table",
        f"select id, amount from @p {later('where id > (select max(amount) from {{ this }})')}",
        "rows",
    ),
    Case(
        "a later build reads another column back",
        f"select id, amount from @p {later('where id > (select max(id) from {{ this }})')}",
        "columns ~amount",
    ),
    Case(
        "every build reads the table back",
        "select id, amount from @p where id not in (select id from {{ this }})",
        "rows",
    ),
    Case(
        "a later build reads the table in place of the parent",
        f"select id from @p where {later('exists (select 1 from <<@p|{{ this }}>>)', 'true')}",
        "rows",
        p=PARENT,
    ),
    Case(
        "the first and the later filter swap",
        f"select id from @p {later('<<where id|>>', '<<|where id>>')}",
        "rows",
        p=PARENT,
    ),
    Case(
        "only a later build reads a lost column",
        f"select id from @p {later('where amount > 1')}",
        "breaks amount",
        p=AMOUNT_GOES,
    ),
    Case(
        "only a first build reads a lost column",
        f"select id from @p {later('', 'where amount > 1')}",
        "breaks amount",
        p=AMOUNT_GOES,
    ),
    p=AMOUNT_CHANGES,
)
def test_an_incremental_model_has_two_queries(case):
    assert answer_as_incremental(case) == case.expected


@cases(
    Case("the parent is named only in a comment", "-- @p\nselect 1 as x", "unknown"),
    Case("the parent is named only in a Jinja comment", "{# @p #} select 1 as x", "unknown"),
    Case(
        "the parent is a table of the other branch",
        "select id from {% if target.name == 'prod' %} @p {% else %} @o {% endif %}",
        "none",
    ),
    Case("a macro in a comment may end that comment", "select id from @p -- {{ kit.more() }}", "unknown"),
    Case(
        "a macro writes the whole query",
        "{{ kit.all_of() }}; {# @p #}",
        "unknown",
        says="Jinja that was not understood",
    ),
    Case("a macro writes a clause", "select id from @p where id > 1 {{ kit.more() }}", "unknown"),
    Case("a variable writes a clause", "select id from @p where id > 1 {{ env_var('MORE') }}", "unknown"),
    Case(
        "the parent is named only in a comment, and loses a column",
        "-- @p\nselect 1 as x",
        "unknown; doubt: jinja",
        p=AMOUNT_GOES,
    ),
    Case(
        "a macro writes a clause, and the parent loses a column",
        "select id from @p where id > 1 {{ kit.more() }}",
        "unknown; doubt: jinja",
        p=AMOUNT_GOES,
    ),
    Case(
        "a variable is a column, and the parent loses one",
        "select id, {{ env_var('x') }} as x from @p",
        "columns ~x; doubt: jinja",
        p=AMOUNT_GOES,
    ),
    Case(
        "a macro writes an alias, and perhaps a clause after it",
        "select id from (select id, 1 as {{ kit.name() }} from @p) s",
        "unknown",
    ),
    p=AMOUNT_CHANGES,
)
def test_jinja_that_was_not_understood_may_read_a_changed_column(case):
    assert answer(case) == case.expected


@cases(
    Case(
        "a macro may read a CTE",
        "with s as (select <<id|label>> as a from @o) select {{ kit.value() }} as x from @p",
        "unknown",
    ),
    Case(
        "the target's name reads no CTE",
        "with s as (select <<id|label>> as a from @o) select {{ target.name }} as x from @p",
        "none",
    ),
    Case(
        "a macro may name a CTE as a table",
        "with s as (select <<id|label>> as a from @o) select 1 as x from {{ kit.table() }}",
        "unknown",
    ),
    Case(
        "a macro between quotes may read a column",
        "select '{{ kit.text() }}' as x from (select <<id|label>> as a from @o) s",
        "unknown",
    ),
    Case(
        "a macro may read an alias, and give several rows",
        "select <<1|2>> as a, {{ kit.value() }} as x from @p",
        "unknown",
    ),
    Case(
        "a macro cannot read an alias on Postgres",
        "select <<1|2>> as a, {{ kit.value() }} as x from @p",
        "columns ~a",
        on="postgres",
    ),
    Case(
        "a macro names a CTE that is gone",
        "with <<old_name|new_name>> as (select 1 as a) select {{ kit.value('old_name') }} as x",
        "none; doubt: jinja",
        says="old_name, which the edit takes away",
    ),
    Case(
        "a macro names a table's column that is gone",
        "select {{ kit.value('note') }} as x from <<@p|@o>>",
        "unknown; doubt: jinja",
        says="note, which the edit takes away",
    ),
    Case(
        "a macro names an alias that is gone",
        "select 1 as <<old_name|new_name>>, {{ kit.value('old_name') }} as x",
        "unknown; doubt: jinja",
        says="old_name, which the edit takes away",
    ),
    Case(
        "the words before a gap are edited",
        "select id, <<1|2>> as x from @p where true {{ kit.more() }}",
        "unknown",
        says="Jinja",
    ),
    Case(
        "the filter before a gap is edited",
        "select id from @p where id > <<1|2>> {{ kit.more() }}",
        "rows",
        says="the filter changed",
    ),
    Case(
        "a macro names an alias that becomes a table's column",
        "select 1 as <<note|y>>, {{ kit.value('note') }} as x from <<@o|@p>>",
        "unknown",
    ),
)
def test_jinja_that_was_not_understood_may_read_what_an_edit_changes(case):
    assert answer(case) == case.expected


def names_around(case):
    """Return the columns that the edit is found to add, which shows that the SQL around the gap was read."""
    outcome = outcome_of({"p": PARENT, "m": case.sql.replace("select ", "select <<|1 as fresh, >>", 1)}, case.on)
    impact = impact_of(outcome, "m")
    return f"{impact.effect}: {' '.join(impact.added) or impact.reason}"


@cases(
    *[
        Case(
            f"a gap after {operand}",
            f"select id from @p where true order by 1, {operand} {{{{ kit.more() }}}}",
            "unknown: fresh",
        )
        for operand in (
            "id",
            '"id"',
            "'a'",
            "1",
            "(id)",
            "null",
            "true",
            "false",
            "case when true then 1 end",
            "id desc",
            "id asc",
        )
    ],
    *[
        Case(f"a gap before {operand}", f"select id, {{{{ kit.more() }}}} {operand} as x from @p", "unknown: fresh")
        for operand in ("note", '"note"', "'a'", "1", "case when true then 1 end")
    ],
    Case("a gap begins the text", "{{ kit.more() }} select id from @p", "unknown: fresh"),
    Case("a gap begins a select list", "select id from (select {{ kit.more() }} id as id from @p) s", "unknown: fresh"),
    Case("a gap begins the CTEs", "with {{ kit.more() }} s as (from @p) select id from s", "unknown: fresh"),
    Case(
        "two gaps follow each other",
        "select id from @p where true {{ kit.more() }} {{ kit.other() }}",
        "unknown: fresh",
    ),
    Case(
        "two gaps come before an operand",
        "select id, {{ kit.more() }} {{ kit.other() }} note as x from @p",
        "unknown: fresh",
    ),
    Case("an operand is no gap", "select id from @p where id = {{ kit.one() }} {{ kit.more() }}", "unknown: fresh"),
    Case(
        "no gap explains the fault",
        "select id from @p where where = {{ kit.one() }}",
        "unknown: its SQL could not be parsed",
    ),
    Case(
        "a parenthesis follows a gap at once",
        "select id from (from @p where true {{ kit.more() }}) s",
        "unknown: fresh",
    ),
    Case(
        "a plain name is no gap", "select id, note text_of from @p t where t.id > 1 {{ kit.more() }}", "unknown: fresh"
    ),
    Case(
        "an operand follows a gap",
        "select id from @p where id in (1, {{ kit.more() }} {{ kit.one() }}) {{ kit.other() }}",
        "unknown: fresh",
    ),
)
def test_the_sql_around_a_gap_still_names_columns(case):
    assert names_around(case) == case.expected


@cases(
    Case(
        "in the select list",
        "select <<id|city>> as x from @p",
        "columns ~x; doubt: name",
        p="select id as id {{ kit.more() }} from @raw",
    ),
    Case(
        "after a subquery in the select list",
        "select <<id|city>> as x from @p",
        "columns ~x; doubt: name",
        p="select id, (select 1 from t) as a {{ kit.more() }} from @raw",
    ),
    Case(
        "but not in a filter",
        "select <<id|city>> as x from @p",
        "breaks city",
        p="select id from @raw where true {{ kit.more() }}",
    ),
    *[
        Case(
            f"but not after {clause}",
            "select <<id|city>> as x from @p",
            "breaks city",
            p=f"select 1 as id {clause} {{{{ kit.more() }}}}",
        )
        for clause in (
            "where true",
            "group by 1",
            "having true",
            "qualify true",
            "order by 1",
            "limit 1",
        )
    ],
    Case(
        "and one among the tables may join another",
        "select <<id|city>> as x from @p",
        "unknown; doubt: name",
        p="select 1 as id from @raw r {{ kit.more() }}",
    ),
    Case(
        "but not beyond a CTE, if the columns are listed after it",
        "select <<id|city>> as x from @p",
        "breaks city",
        p="with s as (select id as id {{ kit.more() }} from @raw) select id from s",
    ),
    Case(
        "and an alias with no as is no gap",
        "select <<1|a>> as x from @p",
        "columns ~x",
        p="select 1 a from @raw where true {{ kit.more() }}",
    ),
)
def test_a_gap_among_the_columns_may_give_any_name(case):
    assert answer(case) == case.expected
