"""Each way to name a table or a function with no `ref` carries a change to its reader, and a mere word does not."""

import pytest

from tests.support.projects import (
    ON_RUN_START,
    broken,
    cases,
    changed,
    doubts,
    effects,
    ephemeral,
    hooked,
    impact_of,
    macro,
    moved,
    node,
    on_run,
    planned,
    python_model,
    snapshot,
    source,
    table,
    unchecked,
)

ORDERS = "select 1 as id, 100 as amount"
DEARER = {"orders": ORDERS.replace("100", "120")}
LOST = {"orders": "select 1 as id"}
READER = "select amount from main.orders"


def is_reached(reader, others=()):
    outcome = changed({"orders": ORDERS, "reader": reader, **dict(others)}, DEARER, skip_unaffected=True)
    assert ("reader" in planned(outcome)) == (effects(outcome).get("reader") == "unknown")
    return "reader" in planned(outcome)


@cases(
    ("reader", "expected"),
    {
        "backticks": ("select 1 from `main`.`orders`", True),
        "brackets": ("select 1 from [main].[orders]", True),
        "a schema that Jinja begins": ("select 1 from {{ target.schema }}_marts.orders", True),
        "a join": ("select 1 from a join orders on true", True),
        "from only": ("select 1 from only orders", True),
        "a list with aliases": ('select 1 from a as x, b y, "orders"', True),
        "get_relation": ("select 1 from {{ adapter.get_relation(a, b, 'orders') }}", True),
        "incorporate": ("select 1 from {{ this.incorporate(path={'identifier': 'orders'}) }}", True),
        "replace_path": ("select 1 from {{ this.replace_path(identifier='orders') }}", True),
        "a name after a string that holds dashes": ("select '--' as a from main.orders", True),
        "a snapshot": (snapshot(READER), True),
        "a singular test": (node(READER, "test"), True),
        "a Python model": (python_model(code="session.table('main.orders')"), True),
        "a hook": (hooked("select 1 as id", "delete from {{ this }} using main.orders"), True),
        "a header": (table("select 1 as id", sql_header="set a = (select 1 from main.orders);"), True),
        "not a disabled model": (table(READER, enabled=False), False),
        "not an analysis": (node(READER, "analysis"), False),
        "not a longer name": ("select 1 from main.orders_old, main.orders.more", False),
        "not a Jinja comment": ("select 1 {# from main.orders #}", False),
        "not a block comment": ("select 1 /* from\norders */", False),
        "not a bare name in Jinja": ("{% from orders import a %}select 1", False),
        "not a substring or a trim": ("select substring(a from orders), trim(both from orders)", False),
        "not a recursive CTE": ("with recursive orders as (select 1 from orders) select 1 from orders", False),
        "not a CTE with columns": ("with orders (a) as not materialized (select (1)) select 1 from orders", False),
        "not Jinja after another schema": ("select 'orders' from raw.{{ name }}", False),
        "not a full name in another schema": ("select 1 from shop.raw.orders", False),
    },
)
def test_a_table_is_read_by(reader, expected):
    assert is_reached(reader) == expected


@cases(
    ("macros", "expected"),
    {
        "two calls away": (macro("outer", "{{ inner() }}") | macro("inner", "main.orders"), True),
        "as a relation": (macro("outer", "{{ api.Relation.create(identifier='orders') }}"), True),
        "not by a bare name, which is its caller's CTE": (macro("outer", "(select 1 from orders)"), False),
        "not in a package of tools": (macro("tools.outer", "main.orders"), False),
    },
)
def test_a_macro_names_a_table(macros, expected):
    assert is_reached("select 1 from {{ outer() }}", macros) == expected


def test_a_change_goes_on_through_a_second_written_name():
    assert is_reached("select 1 from main.middle", {"first": READER, "middle": "select * from @first"})


def test_a_table_that_stays_the_same_reaches_no_such_reader():
    assert planned(changed({"orders": ORDERS, "reader": READER}, {"orders": f"{ORDERS} -- why"})) == {"orders"}


def test_a_reader_that_also_has_the_ref_is_followed_by_its_sql():
    reader = "select b.amount from @orders as a, main.orders as b"
    assert effects(changed({"orders": ORDERS, "reader": reader}, DEARER))["reader"] in ("columns", "rows")


def test_a_model_that_names_its_own_table_is_not_its_own_reader():
    old, new = (f"select {each} as id from main.orders" for each in (1, 2))
    assert effects(changed({"orders": old}, {"orders": new})) == {"orders": "columns"}


@cases(
    ("old", "new", "expected"),
    {
        "moves": (ORDERS, moved(ORDERS, "other"), {"reader": "name"}),
        "is disabled": (ORDERS, table(ORDERS, enabled=False), {"reader": "name"}),
        "gains a column": (ORDERS, f"{ORDERS}, 1 as tax", {"reader": "name"}),
        "has other values": (ORDERS, DEARER["orders"], {}),
        "is built for the first time": (ephemeral(ORDERS), ORDERS, {}),
    },
)
def test_such_a_reader_is_in_doubt_or_not_when_the_table(old, new, expected):
    assert doubts(changed({"orders": old, "reader": READER}, {"orders": new})) == expected


def test_a_commented_reader_is_not_called_edited_for_what_it_reads():
    impact = impact_of(changed({"orders": ORDERS, "reader": READER}, DEARER | {"reader": f"{READER} -- why"}), "reader")
    assert (impact.effect, impact.edited) == ("unknown", False)


def test_a_reader_with_a_changed_column_loses_the_proof_of_its_rows():
    outcome = changed(
        {"orders": ORDERS, "reader": READER}, DEARER | {"reader": READER.replace("amount", "amount, 1 a")}
    )
    impact = impact_of(outcome, "reader")
    assert (impact.effect, impact.added, impact.edited) == ("unknown", ["a"], True)


NAMING_ORDERS = source(relation_name="shop.main.orders")


@cases(
    ("new", "kinds"),
    {
        "is removed": (None, {"till.receipts": "name"}),
        "moves": (moved(ORDERS, "other"), {"till.receipts": "name"}),
        "is not understood": ("select frm from from", {"orders": "sql"}),
        "calls a new function": ("select 1 as id, tax(1) as amount", {"orders": "name"}),
    },
)
def test_a_source_passes_it_on_when_the_model_whose_table_it_names(new, kinds):
    before = {"orders": ORDERS, "raw": NAMING_ORDERS, "reader": "select amount from @raw"}
    outcome = changed(before, {"orders": new}, skip_unaffected=True)
    assert (doubts(outcome), "reader" in planned(outcome)) == (kinds, True)


def test_such_a_source_that_nothing_reads_is_left_out():
    outcome = changed({"orders": ORDERS, "raw": NAMING_ORDERS}, {"orders": None})
    assert (effects(outcome), doubts(outcome)) == ({}, {})


def test_a_model_that_reads_its_own_table_through_a_source_is_no_cycle():
    old, new = (f"select {each} as id from @raw" for each in (1, 2))
    outcome = changed({"orders": old, "raw": NAMING_ORDERS}, {"orders": new})
    assert (broken(outcome), doubts(outcome)) == ([], {})


def users_after(old, new, others=()):
    nodes = {"user": "select rates(1) as a", "below": "select * from @user", "other": "select 1 as a", **dict(others)}
    outcome = changed(nodes | {ON_RUN_START: old and on_run(old)}, {ON_RUN_START: new and on_run(new)})
    assert all(effects(outcome)[name] in ("rows", "unknown") for name in planned(outcome))
    return planned(outcome) - {ON_RUN_START}


@pytest.mark.parametrize(
    "statement",
    [
        *(f"create {what} rates" for what in ("function", "macro", "procedure", "aggregate", "view", "table")),
        *("CREATE OR REPLACE TABLE FUNCTION `a-b`.Rates", 'create table if not exists "main"."rates"'),
        *("insert into rates", "merge into rates", "delete from rates", "update rates"),
        *("alter table rates", "truncate table rates"),
    ],
)
def test_an_edited_on_run_hook_reaches_the_users_of_what_it_makes(statement):
    assert users_after(f"{statement} (1)", f"{statement} (2)") == {"user", "below"}


@cases(
    ("old", "new", "users"),
    {
        "added": (None, "create view rates", {"user", "below"}),
        "removed": ("create view rates", None, {"user", "below"}),
        "given another name to make": ("create view rates", "create view prices", {"user", "below"}),
        "only reading it": ("select 1 from rates", "select 2 from rates", set()),
    },
)
def test_the_users_of_an_on_run_hook_that_is(old, new, users):
    assert users_after(old, new) == users


def test_a_macro_and_a_source_are_users_too():
    others = {"user": "select {{ rate() }} as a", **macro("rate", "rates(1)"), "other": "select a from @raw"}
    others["raw"] = source(relation_name="shop.main.rates")
    assert users_after("create view rates (1)", "create view rates (2)", others) >= {"user", "below", "other"}


def test_a_hook_that_reads_a_changed_table_reaches_its_own_users():
    hook = {ON_RUN_START: on_run(f"create table rates as {READER}")}
    assert is_reached("select 1 as a from rates", hook)


@cases(
    ("new", "risk"),
    {
        "goes": (None, "dbt no longer builds it there"),
        "narrows": (LOST["orders"], "the columns of that table may change"),
    },
)
def test_such_a_reader_is_told_the_risk_when_the_table(new, risk):
    outcome = changed({"orders": ORDERS, "reader": READER}, {"orders": new})
    assert unchecked(outcome) == {"reader": f"it reads the table of orders with no ref, and {risk}"}


def test_a_versioned_model_reads_by_a_written_name_too():
    assert effects(changed({"orders": ORDERS, "reader.v1": READER}, DEARER))["reader.v1"] == "unknown"


def test_a_hook_that_reads_a_changed_table_has_no_rows_to_differ():
    assert effects(changed({"orders": ORDERS, ON_RUN_START: on_run(READER)}, DEARER)) == {"orders": "columns"}


def test_a_reader_whose_columns_follow_another_parent_is_not_called_edited():
    before = {"orders": ORDERS, "p": ORDERS, "reader": "select p.amount from @p as p, main.orders as o"}
    impact = impact_of(changed(before, DEARER | {"p": DEARER["orders"]}), "reader")
    assert (impact.effect, impact.edited) == ("unknown", False)


def test_a_cycle_below_such_a_reader_is_walked_once():
    below = {"a": "select 1 as n from @reader, @b", "b": "select 1 as n from @a"}
    assert effects(changed({"orders": ORDERS, "reader": READER, **below}, DEARER))["b"] == "unknown"


def test_the_reason_of_a_hooks_user_names_the_hook():
    before = {ON_RUN_START: on_run("create view rates (1)"), "user": "select 1 as a from rates"}
    outcome = changed(before, {ON_RUN_START: on_run("create view rates (2)")})
    assert impact_of(outcome, "user").reason == "reads what an edited on-run hook creates"
