"""A fault is a break only when it is certain and new. Short of that it is a doubt, of a kind that has its remedy."""

import pytest

from tests.support.projects import (
    broken,
    cases,
    changed,
    contracted,
    doubts,
    effects,
    ephemeral,
    generic,
    having,
    impact_of,
    incremental,
    macro,
    node,
    python_model,
    said,
    snapshot,
    table,
    unchecked,
)

ROW = "select 1::int as id, 2::int as amount"
LOST = {"p": "select 1::int as id"}
WIDER = {"p": f"{ROW}, 3 as tax"}
TEXTUAL = {"p": "select 1::int as id, '2'::text as amount"}
IDS = "select id from @p"
MAYBE = "{{% if target.name == 'a' %}}{}{{% endif %}}"


@cases(
    ("sql", "kind"),
    {
        "a name in one branch may not resolve": (f"select id, {MAYBE.format('tpyo + ')} 1 as x from @p", "name"),
        "two columns have one name": (ephemeral("select id, amount, amount from @p"), "query"),
        "a union in one branch may differ": (f"{IDS} {MAYBE.format('union all select 1, 2')}", "query"),
        "it is not SQL": ("select frm from from", "sql"),
    },
)
def test_nothing_below_keeps_its_proof_when(sql, kind):
    outcome = changed({"p": ROW, "m": IDS, "c": "select id from @m"}, {"m": sql}, "snowflake")
    assert (doubts(outcome), effects(outcome)["c"] != "none") == ({"m": kind}, True)


@cases(
    ("sql", "kind"),
    {
        "a source may lack a name": ("select id, tpyo from @raw", "name"),
        "a function is not known": ("select id, tax(id) over () as x from @raw", "name"),
        "a type may not suit its use": ("select id, (select sum(b) from (select 'a' as b)) as n from @raw", "type"),
        "it ends with a semicolon": ("select id, 1 as x from @raw;", "query"),
    },
)
def test_a_reader_of_another_column_keeps_its_proof_when(sql, kind):
    outcome = changed({"m": "select id from @raw", "c": "select id from @m"}, {"m": sql}, "snowflake")
    assert (doubts(outcome), effects(outcome)["c"]) == ({"m": kind}, "none")


@cases(
    ("sql", "kind"),
    {
        "a table has no ref": ("select 1 as id from other", "name"),
        "a union cannot be counted": ("select 1 as id union all select * from @raw", "query"),
        "a name may be ambiguous": ("select id from @p, @raw", "name"),
        "a field cannot be traced": ("select amount.cents as id from @p", "name"),
        "Jinja is not understood": ("select {{ tools.unread() }} as id", "jinja"),
    },
)
def test_the_kind_of_doubt_when(sql, kind):
    assert doubts(changed({"p": ROW}, {"m": sql})) == {"m": kind}


@cases(
    ("reader", "edit", "kind", "reason"),
    {
        "a new column may clash with a source's": ("select tax from @p, @raw", WIDER, "name", "become ambiguous"),
        "a lost column may not be the source's": (
            "select (select 1 from @p join @raw on amount) as x",
            LOST,
            "name",
            "may be gone",
        ),
        "an operand has another type": ("select id, amount > 2 as x from @p", TEXTUAL, "type", "computes with"),
        "a star repeats a name": ("select * from @p, (select 1 as tax)", WIDER, "query", "two columns"),
    },
)
def test_a_likely_failure_makes_a_reader_unknown(reader, edit, kind, reason):
    outcome = changed({"p": ROW, "m": reader, "c": "select 1 as one from @m"}, edit)
    assert (doubts(outcome), effects(outcome)["m"], effects(outcome)["c"]) == ({"m": kind}, "unknown", "unknown")
    assert reason in unchecked(outcome)["m"]


@cases(
    "sql",
    {
        "a name that is not there": "select 7 as n, tpyo from @p",
        "a name in one branch": f"select 7 as n from @p {MAYBE.format('where tpyo')}",
        "a union of other widths": "select 7 as n from @p union all select 1, 2",
        "a union that cannot be counted": "select 7 as n from @p union all select * from @raw",
        "two columns of one name": "select 7 as n, id, id from @p",
        "a stray comma": "select 7 as n, coalesce(id, 0,) as id from @p",
        "a type that does not suit": "select 7 as n, sum(b) as total from (select 'a' as b)",
        "a table with no ref": "select 7 as n from other",
        "an unknown function": "select 7 as n, tax(amount) as tax from @p",
        "Jinja that is not understood": "select 7 as n from @p where {{ tools.unread() }}",
    },
)
def test_the_state_is_taken_to_run_with(sql):
    outcome = changed({"p": ROW, "m": sql}, {"m": sql.replace("7", "8")})
    assert (outcome.verdict, doubts(outcome)) == ("changes", {})


def test_a_doubt_that_a_star_passes_on_is_listed_once():
    outcome = changed({"p": ROW, "q": ROW, "c": "select p.* from @p as p, @q"}, {"p": f"{ROW}, 3 as amount"})
    assert doubts(outcome) == {"p": "query"}


def test_the_same_doubt_in_an_edited_reader_is_its_own():
    outcome = changed({"p": ROW, "c": IDS}, {"p": f"{ROW};", "c": "select id, amount from @p;"})
    assert doubts(outcome) == {"p": "query", "c": "query"}


def test_a_broken_model_is_not_also_unchecked():
    outcome = changed({"p": ROW, "m": incremental("select * from @p", unique_key="amount")}, LOST)
    assert (broken(outcome), doubts(outcome)) == ([("m", "amount")], {})


def test_dbt_never_runs_an_analysis():
    before = {"p": ROW, "a": node("select amount from @p", "analysis"), "b": node("select 1", "analysis")}
    outcome = changed(before, LOST | {"b": node("select frm from from", "analysis")})
    assert (broken(outcome), doubts(outcome), effects(outcome)["b"]) == ([], {}, "unknown")


def test_a_model_in_another_schema_is_unchecked_only_if_its_parents_columns_change():
    def in_ci(name, spec):
        return {name: having(spec, schema="ci", relation_name=f'"shop"."ci"."{name}"')}

    before = {"p": ROW, "q": ROW, "m": python_model("p", "q")}
    assert doubts(changed(before, in_ci("m", before["m"]) | LOST)) == {"m": "sql"}
    assert doubts(changed(before, in_ci("m", before["m"]) | {"p": ROW.replace("2", "3")})) == {}


@cases(
    ("witness", "is_confirmed"),
    {
        "a model that reads it": ("select B from @raw", True),
        "a snapshot that reads it": (snapshot("select id, b from @raw"), True),
        "a test of it": (node("select 1 from @raw where b is null", "test"), True),
        "an incremental branch that reads it": (
            incremental("select 1 as a from @raw {% if is_incremental() %}where b{% endif %}"),
            True,
        ),
        "a disabled model": (table("select b from @raw", enabled=False), False),
        "an analysis": (node("select b from @raw", "analysis"), False),
        "a Python model": (python_model("raw", code="select b from @raw"), False),
        "a model that cannot be parsed": ("select b from @raw |> limit 1", False),
        "a loop of unknown length": ("select 1 {% for n in var('a') %}, b{% endfor %} from @raw", False),
        "a model that may read it from another table": ("select b from @raw, other", False),
        "a model that only has the word": ("select 1 as b from @raw", False),
    },
)
def test_a_sources_column_is_confirmed_by(witness, is_confirmed):
    assert ("m" not in doubts(changed({"w": witness}, {"m": "select b from @raw"}))) == is_confirmed


@cases(
    ("edit", "is_confirmed"),
    {
        "stays as it is": ({}, True),
        "has other rows": ({"p": snapshot("select 1 as id where false")}, True),
        "has other columns": ({"p": snapshot("select 1 as id, 2 as more")}, False),
        "is in doubt": ({"p": snapshot("select 1 as id where false;")}, False),
        "is no longer understood": ({"p": snapshot("select 1 as id |> limit 1")}, False),
    },
)
def test_the_state_confirms_a_column_of_a_snapshot_that(edit, is_confirmed):
    outcome = changed({"p": snapshot("select 1 as id"), "w": "select b from @p"}, edit | {"m": "select b from @p"})
    assert ("m" not in doubts(outcome)) == is_confirmed


def test_a_column_that_either_of_two_tables_may_have_is_not_confirmed():
    outcome = changed(
        {"p": python_model(), "w": "select b from @raw", "v": "select b from @p"}, {"m": "select b from @raw, @p"}
    )
    assert doubts(outcome) == {"m": "name"}


@cases(
    ("parent", "words"),
    {
        "a seed": (node(kind="seed"), "the seed p,"),
        "a snapshot": (snapshot(ROW), "the snapshot p,"),
        "a Python model": (python_model(), "in p,"),
    },
)
def test_a_name_cannot_be_confirmed_in(parent, words):
    assert words in unchecked(changed({"p": parent}, {"m": "select tpyo from @p"}))["m"]


@cases(
    ("others", "is_known"),
    {
        "a model": ({"w": "select TAX (1) as a"}, True),
        "a snapshot": ({"w": snapshot("select tax(1) as id")}, True),
        "a macro": (macro("w", "tax(1)"), True),
        "an analysis, which never runs": ({"w": node("select tax(1)", "analysis")}, False),
        "a model that only has the word": ({"w": "select 1 as tax"}, False),
    },
)
def test_a_new_models_function_is_known_to_exist_from(others, is_known):
    assert doubts(changed(others, {"m": "select tax(1) as a"})) == ({} if is_known else {"m": "name"})


@cases(
    ("test", "is_unchecked"),
    {
        "a package's test of a known column": (generic("tools.odd", "p", "AMOUNT"), False),
        "a package's test with no column": (generic("tools.odd", "p", None, most=3, least="1"), False),
        "a package's test with a ref": (generic("tools.odd", "p", "id", to="ref('p')"), False),
        "a package's test with a source": (generic("tools.odd", "p", "id", to="source('a', 'b')"), False),
        "a package's test with an unknown argument": (generic("tools.odd", "p", "id", by=["amount", "tpyo"]), True),
        "a package's test with an unknown filter": (generic("tools.odd", "p", "id", where="tpyo > 1"), True),
        "the project's own test": (generic("odd", "p", "id"), True),
        "the project's own test, by its package's name": (generic("shop.odd", "p", "id"), True),
    },
)
def test_a_new_test_that_is_not_understood(test, is_unchecked):
    sql = "{% test odd(model, column_name) %}{{ kit.unread(model, kwargs) }}{% endtest %}"
    outcome = changed({"p": ROW, "tools.test_odd": sql, "test_odd": sql}, {"t": test})
    assert list(doubts(outcome)) == (["t"] if is_unchecked else [])


@cases(
    ("reader", "edit", "is_unchecked"),
    {
        "a model, if any column goes": ("select {{ tools.unread() }} as x from @p", LOST, True),
        "a model, if any column is retyped": ("select {{ tools.unread() }} as x from @p", TEXTUAL, True),
        "a model that names a new column": ("select {{ tools.unread('TAX') }} as x from @p", WIDER, True),
        "a model that does not name it": ("select {{ tools.unread('id') }} as x from @p", WIDER, False),
        "a model whose SQL alone names it": ("select {{ tools.unread() }} as x, 'tax' as y from @p", WIDER, False),
        "a test whose argument names it": (generic("tools.unread", "p", "id", other="amount"), LOST, True),
        "a test whose filter names it": (generic("tools.unread", "p", "id", where="amount > 1"), LOST, True),
        "a test of another column": (generic("tools.unread", "p", "id"), LOST, False),
        "a test that cannot be parsed, of it": (generic("garbled", "p", "id", other="amount"), LOST, True),
        "a test that cannot be parsed, of another": (generic("garbled", "p", "id"), LOST, False),
    },
)
def test_jinja_that_is_not_understood_in(reader, edit, is_unchecked):
    garbled = "{% test garbled(model, column_name) %}select 1 from {{ model }} |> limit 1{% endtest %}"
    assert list(doubts(changed({"p": ROW, "m": reader, "test_garbled": garbled}, edit))) == (
        ["m"] if is_unchecked else []
    )


def test_a_python_model_is_unchecked_if_one_of_its_parents_is_reshaped():
    outcome = changed({"p": ROW, "q": ROW, "m": python_model("p", "q")}, LOST | {"q": ROW.replace("2", "3")})
    assert (doubts(outcome), outcome.impact.not_understood) == ({"m": "sql"}, ["model.shop.m"])


def test_models_on_a_cycle_are_unchecked():
    outcome = changed({"a": "select 1 x from @b", "b": "select 1 x from @a"}, {"a": "select 2 x from @b"})
    assert doubts(outcome) == {"a": "sql", "b": "sql"}


@cases(
    ("adapter", "old", "new", "breaks"),
    {
        "a plain word": ("duckdb", IDS, "select tpyo from @p", True),
        "beside new Jinja, which may define it": ("duckdb", IDS, "select p.tpyo from @p p {{ a.b() }}", False),
        "on ClickHouse, where any alias may give it": ("clickhouse", IDS, "select tpyo from @p", False),
        "that differs only in case": ("snowflake", IDS, 'select "Amount" from @p', False),
        "that differs only in case, on Postgres": ("postgres", IDS, 'select "Amount" from @p', True),
        "in a new model": ("duckdb", None, "select tpyo from @p", True),
        "in its own CTE": ("duckdb", IDS, f"with a as ({IDS}) select amount from a", True),
    },
)
def test_an_edit_that_reads_a_name_that_was_never_there(adapter, old, new, breaks):
    outcome = changed({"p": ROW, "m": old}, {"m": new}, adapter)
    assert outcome.verdict == ("breaks" if breaks else "unproved")


@cases(
    ("old", "new", "parent", "message"),
    {
        "a misspelt column": (IDS, "select amuont from @p", "p", "p has no column amuont (did you mean amount?)"),
        "a column like no other": (IDS, "select zzz from @p", "p", "p has no column zzz\n"),
        "one that its CTE lacks": (IDS, "with a as (select 1 b) select zzz from a", "m", "its own query does not give"),
        "an ambiguous one": (IDS, "select id from @p, (select 1 as id)", "m", "id is ambiguous in m"),
        "a union of other widths": (IDS, f"{IDS} union all select 1, 2", "m", "the sides of a union in m"),
    },
)
def test_an_edited_model_is_told_of(old, new, parent, message):
    outcome = changed({"p": ROW, "m": old}, {"m": new})
    [found] = outcome.impact.broken
    assert (found.parent, impact_of(outcome, "m").reason[:9]) == (f"model.shop.{parent}", "will fail")
    assert message in "".join(said(outcome, "broken-column") + said(outcome, "broken-union"))


@cases(
    ("reader", "kind", "message"),
    {
        "an ambiguous name": ("select tax from @p, (select 1 as tax)", "ambiguous", "p gains tax"),
        "a wider union": ("select * from @p union all select 1, 2", "union", "a union with p"),
    },
)
def test_the_parent_that_gained_a_column_is_blamed_for(reader, kind, message):
    outcome = changed({"p": ROW, "m": reader}, WIDER)
    assert [(each.parent, each.kind, each.origin) for each in outcome.impact.broken] == [
        ("model.shop.p", kind, "model.shop.p")
    ]
    assert message in "".join(said(outcome, "broken-column") + said(outcome, "broken-union"))


def test_a_column_that_is_read_twice_is_one_break():
    assert broken(changed({"p": ROW, "m": "select amount from @p where amount > 0"}, LOST)) == [("m", "amount")]


@cases(
    ("new", "breaks"),
    {"lacks it": ("select 1 as id", True), "has it in another case": ('select 1 as "Amount"', False)},
)
def test_a_star_that_gives_way_to_a_list_that(new, breaks):
    outcome = changed({"p": "select * from @raw", "m": "select amount from @p"}, {"p": new}, "snowflake")
    assert outcome.verdict == ("breaks" if breaks else "unproved")


@cases(
    ("new", "renamed_to"),
    {
        "the same definition": ("select 2::int as total, 1::int as id, 3 as tax", "total"),
        "the only new column, in its place": ("select 1::int as id, 5 as total", "total"),
        "a similar name": ("select 5 as amounts, 1::int as id, 3 as tax", "amounts"),
        "a new column elsewhere is none": ("select 5 as total, 1::int as id", None),
        "one of two new columns is none": ("select 1::int as id, 5 as total, 3 as tax", None),
        "a name that another column was given is none": ("select 1::int as amounts", None),
    },
)
def test_the_likely_new_name_of_a_lost_column_is(new, renamed_to):
    outcome = changed({"p": ROW, "all": "select * from @p", "m": "select amount from @all"}, {"p": new})
    assert [(each.origin, each.renamed_to) for each in outcome.impact.broken] == [("model.shop.p", renamed_to)]


@pytest.mark.parametrize("materialized", ["table", "view", "incremental"])
def test_dbt_enforces_a_contract_on(materialized):
    old, new = (contracted(sql, materialized, id="int", amount="int") for sql in (ROW, LOST["p"]))
    assert broken(changed({"m": old}, {"m": new})) == [("m", "amount")]


@cases(
    ("old", "new"),
    {
        "dbt does not enforce it on a materialized view": (None, contracted(ROW, "materialized_view", id="int")),
        "the state did not meet it either": (contracted(ROW, id="int"), contracted(f"{ROW} where 1", id="int")),
        "a loop may give the column": (
            None,
            contracted("select 1::int as id {% for n in var('a') %}, 2 as b{% endfor %}", id="int"),
        ),
        "a star may give the column": (None, contracted("select * from @raw", id="int")),
        "Jinja may give the column": (None, contracted("select 1::int as id, {{ a.b() }}", id="int", amount="int")),
        "a literal is not cast": (None, contracted("select '1' as id", id="int")),
        "the declared type has no family": (None, contracted("select 1::int as id", id="variant")),
        "the cast has no family": (None, contracted("select '1'::json as id", id="text")),
    },
)
def test_a_contract_is_not_broken_where(old, new):
    assert broken(changed({"m": old}, {"m": new})) == []


def test_a_column_beside_a_star_must_still_be_declared():
    assert broken(changed({}, {"m": contracted("select *, 1 as more from @raw", id="int")})) == [("m", "more")]


def test_a_column_that_only_some_branches_give_must_be_declared_in_each():
    sql = f"select 1::int as id {MAYBE.format(', 2 as more')}"
    assert changed({}, {"m": contracted(sql, id="int")}).verdict in ("breaks", "unproved")


@pytest.mark.parametrize(("adapter", "verdict"), [("bigquery", "unproved"), ("duckdb", "breaks")])
def test_a_dotted_name_in_a_contract_is_a_field_only_on_bigquery(adapter, verdict):
    model = contracted("select struct(1 as b) as a", **{"a.b": "int64"})
    assert changed({}, {"m": model}, adapter).verdict == verdict


def test_a_fields_new_type_changes_its_column():
    old, new = (
        contracted("select struct(1 as b, 2 as c) as a", **{"a.b": each, "a.c": "int64"})
        for each in ("int64", "numeric")
    )
    assert effects(changed({"m": old, "c": "select a from @m"}, {"m": new}, "bigquery"))["c"] == "columns"


INTEGER = contracted("select 1::int as id", id="int")
CHECKED = [{"type": "check", "expression": "id > 0"}]


@cases(
    ("old", "new", "expected"),
    {
        "a new column's type is cast as declared": (None, INTEGER, {}),
        "a new column's type is not written": (
            None,
            contracted("select coalesce(null, null) as id", id="int"),
            {"m": "type"},
        ),
        "an old column's type was never written": (
            contracted("select coalesce(null, null) as id", id="int"),
            contracted("select nullif(null, null) as id", id="int"),
            {},
        ),
        "the cast and the declaration change together": (
            INTEGER,
            contracted("select 1::bigint as id", id="bigint"),
            {},
        ),
        "only the cast changes": (INTEGER, contracted("select 1::bigint as id", id="int"), {"m": "type"}),
        "it declares no column": (None, contracted("select 1 as id"), {"m": "config"}),
        "it never declared a column": (contracted("select 1 as id"), contracted("select 2 as id"), {}),
        "the model has a new check": (INTEGER, having(INTEGER, constraints=CHECKED), {"m": "config"}),
        "a column has a new check": (
            INTEGER,
            having(INTEGER, columns={"id": {"name": "id", "data_type": "int", "constraints": CHECKED}}),
            {"m": "config"},
        ),
        "a new constraint has no expression": (INTEGER, having(INTEGER, constraints=[{"type": "unique"}]), {}),
        "the check was there before": (
            having(INTEGER, constraints=CHECKED),
            having(contracted("select 2::int as id", id="int"), constraints=CHECKED),
            {},
        ),
        "a check with no contract is never made": (None, node("select 1 as id", constraints=CHECKED), {}),
    },
)
def test_a_contract_is_in_doubt_or_not_when(old, new, expected):
    assert doubts(changed({"m": old}, {"m": new})) == expected


@pytest.mark.parametrize(
    ("materialized", "effect"), [("table", "columns"), ("incremental", "columns"), ("view", "none")]
)
def test_a_declared_type_makes_a_tables_column_and_only_checks_a_views(materialized, effect):
    old, new = (contracted("select id from @raw", materialized, id=each) for each in ("int", "bigint"))
    assert effects(changed({"m": old, "c": "select id from @m"}, {"m": new}))["c"] == effect


def test_a_changed_value_passes_through_a_contract():
    before = {"p": ROW, "m": contracted("select * from @p", id="int", amount="int")}
    outcome = changed(before | {"c": "select amount from @m", "d": "select id from @m"}, {"p": ROW.replace("2", "3")})
    assert effects(outcome) == {"p": "columns", "m": "columns", "c": "columns", "d": "none"}


def test_the_likely_new_name_must_be_in_the_very_same_place():
    before = {"p": "select 1 as a, 2 as amount, 3 as b", "m": "select amount from @p"}
    assert changed(before, {"p": "select 1 as a, 3 as b, 5 as total"}).impact.broken[0].renamed_to is None


def test_a_test_that_cannot_be_parsed_is_unchecked_if_either_parent_loses_its_column():
    garbled = "{% test garbled(model, column_name) %}select 1 from {{ model }} |> limit 1{% endtest %}"
    before = {"p": ROW, "q": ROW, "test_garbled": garbled, "t": generic("garbled", "p", "amount", reads=["q"])}
    assert doubts(changed(before, LOST | {"q": ROW.replace("2", "3")})) == {"t": "sql"}


def test_the_name_of_a_tested_model_is_no_column():
    before = {"p": "select 1 as id, 2 as p", "t": generic("tools.unread", "p", "id")}
    assert doubts(changed(before, {"p": "select 1 as id"})) == {}


@cases(
    ("old", "edit"),
    {
        "a parent's lost column": ("select {{ a.b() }} as x from @p", LOST),
        "an alias that the edit takes away": (
            "select 1 as n, {{ a.b('n') }} as x",
            {"m": "select {{ a.b('n') }} as x"},
        ),
    },
)
def test_old_jinja_is_in_doubt_for(old, edit):
    assert doubts(changed({"p": ROW, "m": old}, edit)) == {"m": "jinja"}


def test_a_word_that_may_be_no_column_is_not_certainly_ambiguous():
    before = {"p": ROW, "m": "select user from @p, (select 1 as user) as q"}
    assert broken(changed(before, {"p": f"{ROW}, 3 as user"}, "postgres")) == []


def test_a_union_with_jinja_in_its_list_is_not_certainly_uneven():
    before = {"p": ROW, "m": "select * from @p union all select 1, {{ var('more') }}"}
    assert broken(changed(before, WIDER)) == []


@cases(
    "columns",
    {
        "by its quote setting": {"Amount": {"name": "Amount", "data_type": "int", "quote": True}},
        "in its name": {'"Amount"': {"name": '"Amount"', "data_type": "int"}},
    },
)
def test_a_contract_keeps_the_case_of_a_column_that_is_quoted(columns):
    old, new = (having(contracted(f'select {each}::int as "Amount"'), columns=columns) for each in (1, 2))
    outcome = changed({"m": old, "c": 'select "Amount" from @m'}, {"m": new}, "postgres")
    assert (impact_of(outcome, "c").changed, outcome.verdict) == (["Amount"], "changes")
    assert doubts(changed({}, {"m": new}, "postgres")) == {}


def test_a_contract_folds_the_case_of_a_bare_column():
    assert doubts(changed({}, {"m": contracted("select 1::int as amount", Amount="int")}, "postgres")) == {}


def test_a_column_that_breaks_its_contract_is_no_break_for_its_reader_too():
    outcome = changed({}, {"m": contracted(ROW, id="int"), "c": "select amount from @m"})
    assert broken(outcome) == [("m", "amount")]


@pytest.mark.parametrize("name", ['"a$b"', '"Order #"', '"active?"', "user", "rowid"])
def test_a_lost_column_whose_name_may_be_a_keyword_is_no_all_clear(name):
    outcome = changed(
        {"a": f"select 1 as id, 2 as {name}", "b": f"select {name} as x from @a"}, {"a": "select 1 as id"}
    )
    assert (outcome.verdict, doubts(outcome)) == ("unproved", {"b": "name"})
