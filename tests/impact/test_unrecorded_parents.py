"""A plan holds what a change reaches by ways that `depends_on` does not record."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifest_guard import diff
from manifest_guard.impact.unrecorded import WrittenNames
from manifest_guard.manifest.entry import name_of
from tests.support.projects import SOURCE, broken, changed, node, project, unchecked
from tests.support.samples import write

ORDERS = "select 1 as id, 100 as amount"
DEARER = {"orders": ORDERS.replace("100", "120")}


def built(outcome):
    return sorted(name_of(key) for key in outcome.plan.build if key.startswith("model."))


@pytest.mark.parametrize(
    ("sql", "is_reader"),
    [
        ("select amount from main.orders", True),
        ('select amount from "shop"."main"."ORDERS"', True),
        ("select amount from (select 1) a, main.orders", True),
        ("select amount from {{ target.schema }}.orders", True),
        ("select amount from orders", True),
        ("with orders as (select * from orders) select amount from orders", True),
        ("select amount from {{ written() }}", True),
        ("select amount from {{ api.Relation.create(schema='main', identifier='orders') }}", True),
        ("select amount from other o, /* why */ orders", True),
        ("select amount from shop..orders", True),
        ("{% set name = 'main.orders' %}select amount from {{ name }}", True),
        ("{% for name in ['orders'] %}select amount from main.{{ name }}{% endfor %}", True),
        ("select extract(year from orders) as a, 1 is distinct from orders as b", False),
        ("with orders as (select 1 as amount) select amount from orders", False),
        ("select amount from raw.orders", False),
        ("select amount from domain.orders", False),
        ("select 'from orders' as a -- as in main.orders", False),
    ],
)
@pytest.mark.parametrize("skip", [True, False])
def test_a_table_that_is_read_by_its_written_name_is_a_parent(sql, is_reader, skip):
    macro = "{% macro written() %}main.orders{% endmacro %}"
    before = {"written": macro, "orders": ORDERS, "reader": sql, "below": "select * from @reader"}
    outcome = changed(before, DEARER, skip_unaffected=skip)
    assert (built(outcome), outcome.verdict) == (["below", "orders", "reader"] if is_reader else ["orders"], "changes")


def test_two_models_that_read_each_other_are_both_built():
    before = {"first": "select 1 as a from main.orders", "orders": f"{ORDERS} from @first"}
    assert built(changed(before, {"orders": f"{DEARER['orders']} from @first"})) == ["first", "orders"]


@pytest.mark.parametrize("edit", ["select 1 as id", None, node(ORDERS, config={"materialized": "ephemeral"})])
def test_such_a_reader_is_unchecked_when_the_table_loses_a_column_or_goes(edit):
    outcome = changed({"orders": ORDERS, "reader": "select amount from main.orders"}, {"orders": edit})
    assert (list(unchecked(outcome)), "reader" in built(outcome)) == (["reader"], True)


def through_a_source(orders, reader):
    for path, sql in (("prod/manifest.json", ORDERS), ("target/manifest.json", orders)):
        manifest = project({"orders": sql, "reader": reader})
        manifest["sources"] = {SOURCE: manifest["sources"][SOURCE] | {"relation_name": "SHOP.main.Orders"}}
        write(manifest, path)
    return diff("target", state="prod", skip_unaffected=True)


@pytest.mark.parametrize(("column", "models"), [("amount", ["orders", "reader"]), ("id", ["orders"])])
def test_a_source_that_names_a_models_table_passes_its_changes_on(column, models):
    outcome = through_a_source(DEARER["orders"], f"select {column} from @raw")
    assert (built(outcome), outcome.verdict) == (models, "changes")


def test_a_column_that_is_lost_under_such_a_source_breaks_its_reader():
    assert broken(through_a_source("select 1 as id", "select amount from @raw")) == [("reader", "amount")]


@pytest.mark.parametrize("impact", [True, False])
def test_a_model_that_inlines_an_edited_ephemeral_model_has_changed(impact):
    def ephemeral(sql):
        return node(sql, config={"materialized": "ephemeral"})

    before = {"a": ephemeral(ORDERS), "b": ephemeral("select * from @a"), "c": "select * from @b", "d": "from @c"}
    outcome = changed(before, {"a": ephemeral(DEARER["orders"])}, select=["state:modified"], impact=impact)
    assert built(outcome) == ["a", "b", "c"]


def with_hook(path, hook, macro):
    nodes = {"making": macro, "prices": "select with_tax(50) as gross", "other": "select upper('a') as a"}
    manifest = project(nodes | {"hook": hook, "below": "select * from @prices"})
    operation = manifest["nodes"].pop("model.shop.hook")
    key = "operation.shop.shop-on-run-start-0"
    config = operation["config"] | {"materialized": "view"}
    manifest["nodes"][key] = operation | {"unique_id": key, "resource_type": "operation", "config": config}
    write(manifest, path)


@pytest.mark.parametrize(
    ("hook", "macro"),
    [
        ("create or replace macro with_tax(net) as net * 1.1", ""),
        ("insert into main.with_tax values (1.1)", ""),
        ("{{ making() }}", "create function if not exists {{ target.schema }}.With_Tax(net) as net * 1.1"),
        ("{{ making('with_tax') }}", "create or replace temp function {{ name }}(net) as net * 1.1"),
    ],
)
def test_a_model_that_calls_what_an_edited_hook_creates_is_built(hook, macro):
    macro = f"{{% macro making(name) %}}{macro}{{% endmacro %}}"
    with_hook("prod/manifest.json", hook, macro)
    with_hook("target/manifest.json", hook.replace("1.1", "1.2"), macro.replace("1.1", "1.2"))
    outcome = diff("target", state="prod", skip_unaffected=True)
    assert (built(outcome), list(unchecked(outcome))) == (["below", "prices"], ["shop-on-run-start-0"])


def test_a_source_that_is_read_from_elsewhere_has_changed():
    for path, location in (("prod/manifest.json", "a.csv"), ("target/manifest.json", "b.csv")):
        manifest = project({"reader": "select amount from @raw"})
        manifest["sources"] = {SOURCE: manifest["sources"][SOURCE] | {"meta": {"external_location": location}}}
        write(manifest, path)
    assert built(diff("target", state="prod", skip_unaffected=True)) == ["reader"]


_WORDS = st.sampled_from(["from", "join", "orders", "main", ".", ",", "(", ")", "'", "--", "\n", "{{", "}}", "as", " "])


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(_WORDS, max_size=30))
def test_a_written_name_is_found_before_any_text(words):
    side = SimpleNamespace(nodes={"model.shop.orders": SimpleNamespace(type="model", relation="shop.main.orders")})
    assert WrittenNames([side]).find_tables_in_query("select 1 from main.orders " + "".join(words)) == {
        "model.shop.orders"
    }
