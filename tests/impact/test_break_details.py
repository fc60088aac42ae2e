"""Each break names the right column, the right parent and the right place, and they come in a fixed order."""

import pytest

from tests.support.projects import (
    broken,
    cases,
    changed,
    compiled,
    contracted,
    having,
    hooked,
    impact_of,
    incremental,
    macro,
    name_of,
    node,
    project,
    table,
    unit_test_of,
    write_project_files,
)
from tests.support.samples import write

ROW = "select 1 as id, 2 as amount"
LOST = {"p": "select 1 as id"}
WIDER = {"p": f"{ROW}, 3 as tax"}


def place(reader, edit=LOST, others=()):
    [found] = changed({"p": ROW, "m": reader, **dict(others)}, edit).impact.broken
    return found.source.line, found.source.column


def test_the_breaks_of_one_model_are_in_the_order_of_their_columns():
    before = {"p": f"{ROW}, 3 as tax", "m": "select tax, amount from @p"}
    assert [each.column for each in changed(before, LOST).impact.broken] == ["amount", "tax"]


@cases(
    ("sql", "expected"),
    {
        "on the nearer of two short lines": (
            "with a as (select\namount\nfrom @raw) select\namount,\nid from @p",
            (4, 1),
        ),
        "on a line that the one before only nearly equals": (
            "with a as (select 1 as n\n,amount\nfrom @raw) select\namount\nfrom @p",
            (4, 1),
        ),
        "on a line that the one before ends like": (
            "with a as (select\n amount,\n 1 as n from @raw) select id,\n amount\nfrom @p",
            (4, 2),
        ),
        "on an earlier line than a sound use": (
            "select amount\nfrom @p where id in (select 1 from (select 1 as amount) as o\nwhere amount)",
            (1, 8),
        ),
        "past another table's, in backticks": ("select a.`amount`, p.`amount` from @p as p, @raw as a", (1, 23)),
        "past an alias in quotes": ('with a as (select 1 as "amount") select amount from @p', (1, 41)),
    },
)
def test_a_lost_column_is_found(sql, expected):
    [found] = changed({"p": ROW, "m": sql}, LOST, "databricks" if "`" in sql else "duckdb").impact.broken
    assert (found.source.line, found.source.column) == expected


def test_an_uneven_union_is_found_at_its_keyword():
    assert place("select * from @p\nunion all select 1, 2", WIDER) == (2, 1)


def test_a_key_that_only_the_project_file_names_is_placed_at_the_top():
    assert place(incremental("select\n* from @p as x", unique_key="amount")) == (1, 1)


def test_a_key_is_found_where_the_config_call_names_it():
    sql = "{{ config(\n  unique_key='amount') }}\nselect * from @p"
    assert place(incremental(sql, unique_key="amount")) == (2, 15)


def test_a_word_is_not_looked_for_in_a_macro_that_only_a_hook_calls():
    recorded = {"nodes": ["model.shop.p"], "macros": ["macro.shop.aside", "macro.shop.held"]}
    reader = node("select {{ held() }} from @p", depends_on=recorded)
    assert place(reader, others=macro("aside", "amount") | macro("held", "amount")) == (1, 11)


def test_the_place_in_a_file_with_a_byte_order_mark_and_blank_lines_holds_the_word():
    write_project_files({"models/m.sql": "\ufeff\r\n\r\nselect\r\n  amount from {{ ref('p') }}"})
    [found] = changed({"p": ROW, "m": "select\n  amount from @p"}, LOST).impact.broken
    assert tuple(found.source[1:4]) == (4, 3, len("amount"))


@pytest.mark.parametrize("file", ["models/a.yml", "models/a.yaml"])
def test_a_unit_tests_break_is_found_in(file):
    write_project_files({file: "unit_tests:\n  - name: t\n    model: p\n    expect: {rows: [{amount: 1}]}\n"})
    test = having(unit_test_of("p", expect=[{"amount": 1}]), fqn=["shop", "p", "t"], original_file_path=file)
    [found] = changed({"p": ROW, "t": test}, LOST).impact.broken
    assert tuple(found.source[:3]) == (file, 4, 22)


def test_a_csv_header_with_a_stray_carriage_return_is_read():
    before = {"p": ROW, "t": unit_test_of("p", expect="id,\ramount\n1,2")}
    assert broken(changed(before, LOST)) == [("t", "amount")]


def test_a_key_that_is_an_expression_is_no_break_though_a_column_was_so_named():
    before = {
        "p": 'select 1 as id, 2 as "id + 1"',
        "m": incremental("select * from @p", unique_key="id + 1", full_refresh=True),
    }
    assert broken(changed(before, LOST)) == []


def test_a_key_that_old_jinja_may_give_is_no_break():
    old, new = (
        incremental(f"select 1 as id, {each} {{{{ a.b() }}}}", unique_key="amount") for each in ("2 amount,", "")
    )
    assert broken(changed({"m": old}, {"m": new})) == []


def test_a_header_that_may_declare_a_name_does_not_settle_an_ambiguous_one():
    reader = table("select tax from @p, (select 1 as tax)", sql_header="declare tax int;")
    assert broken(changed({"p": ROW, "m": reader}, WIDER)) == [("m", "tax")]


def test_a_header_that_may_declare_a_name_does_not_give_a_tables_column():
    reader = table("select p.amount from @p as p", sql_header="declare amount int;")
    assert broken(changed({"p": ROW, "m": reader}, LOST)) == [("m", "amount")]


def test_a_column_that_every_branch_gives_must_be_declared():
    sql = "select 1::int as id, 2 as more {% if target.name == 'a' %}where true{% endif %}"
    assert broken(changed({}, {"m": contracted(sql, id="int")})) == [("m", "more")]


def test_of_two_parents_the_one_that_gained_the_ambiguous_name_is_blamed():
    before = {"a": ROW, "p": ROW, "m": "select tax from @a, @p, (select 1 as tax)"}
    outcome = changed(before, WIDER | {"a": f"{ROW}, 4 as other"})
    assert [name_of(each.parent) for each in outcome.impact.broken] == ["p"]


@cases(
    ("reader", "reason"),
    {
        "an ambiguous name": ("select tax from @p, (select 1 as tax)", "tax is ambiguous"),
        "a union": ("select * from @p union all select 1, 2", "the sides of a union differ"),
        "a contract": (contracted("select * from @p", id="int", amount="int"), "tax does not meet its contract"),
    },
)
def test_the_reason_of_a_model_that_fails_by(reader, reason):
    impact = impact_of(changed({"p": ROW, "m": reader}, WIDER), "m")
    assert (impact.effect, impact.reason) == ("unknown", f"will fail: {reason}")


def with_consumer(before, after, readers, package=()):
    consumer = project(readers, name="finance")
    consumer["nodes"] |= project(dict(package))["nodes"]
    return changed(before, after, consumers=[write(consumer, "finance.json").absolute()])


def accessed(access, **config):
    return node(ROW, access=access, config={"access": access, **config})


def test_of_two_readers_of_a_private_model_only_the_one_outside_its_group_is_broken():
    readers = {"inside": table("select id from @p", group="a"), "outside": "select id from @p"}
    before = {"p": accessed("protected")}
    outcome = with_consumer(before, {"p": accessed("private", group="a")}, readers, before)
    assert broken(outcome) == [("outside", None)]


def test_a_packages_own_reader_in_the_group_does_not_admit_another_projects():
    before = {"p": accessed("protected"), "own": table("select id from @p", group="a")}
    outcome = with_consumer(before, {"p": accessed("private", group="a")}, {"theirs": "select id from @p"}, before)
    assert broken(outcome) == [("theirs", None)]


def test_a_stub_of_a_public_model_is_not_an_installed_package():
    stub = {"p": having(accessed("public"), raw_code="")}
    outcome = with_consumer({"p": accessed("public")}, {"p": accessed("protected")}, {"theirs": "from @p"}, stub)
    assert broken(outcome) == [("theirs", None)]


def test_a_ref_to_a_version_that_is_gone_is_found_by_the_models_name():
    refs = [{"name": "p", "package": "shop", "version": 1}]
    reader = node("select id\nfrom {{ ref('shop', 'p', v=1) }}", reads=["p.v1"], refs=refs)
    [found] = with_consumer({"p.v1": ROW}, {"p.v1": None}, {"theirs": reader}).impact.broken
    assert (found.kind, found.source.line, found.source.column) == ("parent", 2, 22)


def test_a_reader_with_no_list_of_refs_does_not_hide_one_that_follows_the_latest_version():
    readers = {
        "odd": node("select 1 as a", reads=["p.v1"], refs=None),
        "theirs": node("select 1 as a", reads=["p.v1"], refs=[{"name": "p", "package": "shop", "version": None}]),
    }
    assert broken(with_consumer({"p.v1": ROW}, {"p.v1": None, "p.v2": ROW}, readers)) == []


@cases(
    ("reader", "names"),
    {
        "an exposure": (node(kind="exposure", reads=["p"]), ["theirs"]),
        "not a test": (node("select amount from @p", "test"), []),
    },
)
def test_another_project_is_affected_through(reader, names):
    outcome = with_consumer({"p": ROW}, {"p": ROW.replace("2", "3")}, {"theirs": reader})
    assert [(each.name, each.type) for each in outcome.impact.affected] == [(name, "finance") for name in names]


def test_another_projects_reader_is_affected_only_through_the_parent_that_differs():
    outcome = with_consumer({"p": ROW, "q": ROW}, WIDER, {"theirs": "select p.* from @p as p, @q as q"})
    assert [each.through for each in outcome.impact.affected] == [["model.shop.p"]]


def test_a_hook_that_may_add_one_of_two_lost_columns_leaves_no_break_for_it():
    old, new = (hooked(sql, "call fill('amount')") for sql in (WIDER["p"], LOST["p"]))
    assert broken(changed({"p": old, "m": "select amount from @p"}, {"p": new})) == []


def test_a_new_column_may_clash_with_a_seeds():
    write_project_files({"seeds/stores.csv": "store,tax\n1,2\n"})
    before = {"p": ROW, "s": node(kind="seed"), "m": "select tax from @p, @s"}
    assert broken(changed(before, WIDER)) == [("m", "tax")]


def test_a_new_column_clashes_with_an_unchanged_parents_beside_a_third_that_is_reshaped():
    before = {"p": ROW, "q": "select 1 as tax", "r": "select 1 as a", "m": "select tax from @p, @q, @r"}
    assert broken(changed(before, WIDER | {"r": "select 1 as a, 2 as b"})) == [("m", "tax")]


def test_an_uneven_union_in_the_states_compiled_sql_is_a_break_whatever_a_var_gives():
    sql = "select * from @p {{ var('rest') }}"
    before = {"p": ROW, "m": compiled(sql, "select * from @p union all select 1, 2")}
    assert [each.kind for each in changed(before, WIDER | {"m": sql}).impact.broken] == ["union"]


@pytest.mark.parametrize(("column", "renamed_to"), [("old49", "new49"), ("old50", None)])
def test_a_new_name_is_guessed_for_the_first_fifty_lost_columns(column, renamed_to):
    old, new = ("select " + ", ".join(f"{n} as {word}{n}" for n in range(52)) for word in ("old", "new"))
    [found] = changed({"p": old, "m": f"select {column} from @p"}, {"p": new}).impact.broken
    assert found.renamed_to == renamed_to


def test_a_new_hook_that_only_grants_gives_no_lost_column_back():
    new = hooked(LOST["p"], "grant select on {{ this }} to a")
    assert broken(changed({"p": ROW, "m": "select amount from @p"}, {"p": new})) == [("m", "amount")]
