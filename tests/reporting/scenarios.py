"""Pull requests to the sample shop. `python -m tests.reporting` writes their reports to expected/, to be read.

A scenario edits two copies of the shop, `state` and `local`. It may return more options for `diff`, as one string.
"""

from tests.reporting.shop import BOARD, NOT_NULL, STG_STORES, UNIQUE
from tests.support.samples import ORDERS, REFUNDS, SALES, STORES

SCENARIOS = {}
LONG_HOOK = "grant select on all tables in schema analytics to role {} with grant option"


def scenario(*formats):
    """Register a scenario, whose expected file holds the text report and then one for each of `formats`."""

    def register(function):
        SCENARIOS[function.__name__] = function, ("text", *formats)
        return function

    return register


@scenario("markdown", "mermaid")
def nothing(state, local):
    pass


@scenario("markdown", "mermaid", "detail")
def the_worst_news_first(state, local):
    local.edit(ORDERS, "as amount", "as total")
    local.configure(SALES, unique_key="store_id")
    local.edit(STG_STORES, "select", "-- Every store.\nselect")
    local.set(STORES, description="Stores.")
    local.remove(UNIQUE)
    local.test("unique", REFUNDS, "order_id")
    local.model("stg_tills")
    return "--fail-on breaking"


@scenario("markdown")
def an_incremental_model(state, local):
    local.edit(SALES, "loaded_at\nfrom", "loaded_at, 0 as tax\nfrom")
    local.edit(SALES, "loaded_at >", "loaded_at >=")


@scenario()
def a_locked_incremental_model(state, local):
    state.configure(SALES, full_refresh=False)
    local.configure(SALES, full_refresh=False, unique_key="store_id")


@scenario("markdown")
def new_logic_in_an_incremental_model(state, local):
    local.edit(SALES, "not refunded", "not refunded and amount > 0")


@scenario("mermaid")
def a_renamed_model(state, local):
    state.test("unique", ORDERS, "order_id")
    local.replace("stg_orders", "stg_purchases")
    local.test("unique", "model.shop.stg_purchases", "order_id")


@scenario()
def a_model_renamed_and_edited(state, local):
    sql = "select a, b, c, d, e, f, g, h, i, j from one_table"
    state.model("before", sql)
    local.model("after", f"{sql} limit 1")
    state.model("dropped", "select a, b, c from two")
    local.model("unrelated", "select x, y, z from three")


@scenario()
def a_reader_vouches_for_a_rename(state, local):
    for shop, name, tail in ((state, "before", "e, f from t"), (local, "after", "e, x, y from t")):
        key = shop.model(name, f"select a, b, c, d, {tail}")
        shop.model("reader", f"select a from {{{{ ref('{name}') }}}}", [key])
        shop.model(f"lone_{name}", f"select m, n, o, p, {tail}")


@scenario()
def many_renames(state, local):
    for number in range(4):
        state.model(f"old_{number}", f"select {number} as id")
        local.model(f"new_{number}", f"select {number} as id")


@scenario()
def moved_models(state, local):
    for key in (REFUNDS, STORES):
        local.set(key, fqn__1="finance")


@scenario("markdown", "detail")
def a_test_with_other_arguments(state, local):
    state.test("accepted_values", STORES, "city", values=["Oslo", "Bergen", "Tromso", "Bodo"], quote=True)
    local.test("accepted_values", STORES, "city", values=["Oslo", "Bergen", "Tromso", "Bodo", "Alta"], quote=True)
    state.test("expect_column_values_to_be_between_limits", SALES, "amount", low=1, high=5)
    local.test("expect_column_values_to_be_between_limits", SALES, "amount", low=2, high=6)


@scenario()
def a_test_follows_its_renamed_column(state, local):
    state.test("not_null", REFUNDS, "amount")
    local.edit(REFUNDS, "amount", "amount as refund")
    local.test("not_null", REFUNDS, "refund")


@scenario("mermaid")
def models_come_and_go_with_their_tests(state, local):
    state.test("unique", state.model("gone", "select 2 as x"), "x")
    for name in ("one", "two"):
        local.test("unique", local.model(name, f"select 1 as {name}"), name)
    local.remove(UNIQUE, NOT_NULL)


@scenario("markdown")
def a_package_that_is_not_called(state, local):
    for name in ("star", "pivot"):
        state.macro("utils", name, "1")
        local.macro("utils", name, "2")
    local.macro("utils", "unpivot", "3")
    state.macro("utils", "legacy", "4")
    local.macro("fresh", "hello", "5")
    state.macro("dropped", "goodbye", "6")


@scenario("mermaid")
def a_package_that_is_called(state, local):
    for shop, body in ((state, "1"), (local, "2")):
        star, _ = shop.macro("utils", "star", body), shop.macro("utils", "pivot", body)
        shop.model("wide", "select {{ utils.star() }} as id", macros=[star])
        shop.model("audit", f"select {body} as id", package="utils")


@scenario()
def a_package_that_the_project_configures(state, local):
    state.model("audit", package="utils")
    local.model("audit", package="utils", materialized="table")


@scenario("detail")
def one_macro_in_many_models(state, local):
    for shop, body in ((state, "1"), (local, "2")):
        outer = shop.macro("shop", "outer", "{{ inner() }}", [shop.macro("shop", "inner", body)])
        shop.macro("shop", "unused", body)
        for number in range(4):
            shop.model(f"report_{number}", "select {{ outer() }} as id", macros=[outer])


@scenario("markdown", "values")
def values_are_cut_where_they_differ(state, local):
    state.configure(REFUNDS, sql_header=LONG_HOOK.format("analyst"))
    local.configure(REFUNDS, sql_header=LONG_HOOK.format("auditor"))
    state.configure(STG_STORES, cluster_by=["store_id", "city", "region", "country"])
    local.configure(STG_STORES, cluster_by=["store_id", "town", "region", "country"])
    local.configure(ORDERS, materialized="table")
    local.configure(STORES, materialized="view")
    local.edit(ORDERS, "refunded,", "refunded, 'secret' as note,")


@scenario()
def only_documentation(state, local):
    local.set(REFUNDS, description="Refunds.")
    local.set(SALES, columns__amount__description="In crowns.")


@scenario()
def the_yaml_of_one_model(state, local):
    local.set(SALES, columns__tax={"name": "tax"}, columns__amount__description="In crowns.")
    del local.nodes[SALES]["columns"]["order_id"]


@scenario("markdown", "mermaid", "detail")
def a_change_that_dbt_misses(state, local):
    for shop, days in ((state, 7), (local, 30)):
        key = shop.model("recent", "select {{ var('days') }} as days")
        shop.set(key, compiled=True, compiled_code=f"select {days} as days")
        shop.model("summary", "select days from {{ ref('recent') }}", [key])


@scenario("markdown")
def another_target(state, local):
    for node in local.nodes.values():
        node["database"] = "ci"
        node["relation_name"] = node["relation_name"] and node["relation_name"].replace('"shop"', '"ci"')


@scenario("markdown", "mermaid")
def line_endings(state, local):
    for key in (SALES, ORDERS):
        local.edit(key, "\n", "\r\n")


@scenario("detail")
def sql_that_is_not_understood(state, local):
    for shop, body in ((state, "1"), (local, "2")):
        shop.set(shop.model("script", f"def model(dbt, session): return {body}"), language="python")
        shop.model("tuned", "select {{ var('days') }} as days")
    local.edit(REFUNDS, "where refunded", "where refunded and amount > 0")


@scenario()
def without_impact(state, local):
    local.edit(ORDERS, "as amount", "as total")
    return "--no-impact"


@scenario()
def a_new_column_that_nothing_reads(state, local):
    local.edit(STG_STORES, "city", "city, 1 as floors")


@scenario("detail")
def what_skipping_saved(state, local):
    local.edit(STG_STORES, "city", "city, 1 as floors")
    return "--skip-unaffected"


@scenario()
def the_job_s_own_selection(state, local):
    local.edit(REFUNDS, "where refunded", "where not refunded")
    local.edit(STG_STORES, "city", "upper(city) as city")
    return "--select state:modified+ --exclude dim_stores+ resource_type:unit_test"


@scenario()
def a_job_that_selects_nothing(state, local):
    local.edit(REFUNDS, "where refunded", "where not refunded")
    return "--select tag:nightly"


@scenario()
def a_parent_that_cannot_be_deferred(state, local):
    state.configure(STG_STORES, materialized="ephemeral")
    state.set(STG_STORES, relation_name=None)
    state.nodes[STG_STORES]["unrendered_config"] = local.nodes[STG_STORES]["unrendered_config"]
    local.edit(STORES, "city", "upper(city) as city")


@scenario()
def a_broken_contract(state, local):
    local.edit(STORES, ", city", "")
    del local.nodes[STORES]["columns"]["city"]
    local.set(STORES, contract__checksum="another")


@scenario()
def a_public_model_removed(state, local):
    state.set(state.model("shared"), access="public")
    return "--fail-on breaking"


@scenario("markdown", "mermaid")
def many_exposures(state, local):
    for shop in (state, local):
        exposures = shop.manifest["exposures"]
        for number in range(7):
            key, owner = f"exposure.shop.board_{number}", {"name": "Sales" if number < 2 else None, "email": None}
            exposures[key] = exposures[BOARD] | {"unique_id": key, "name": f"board_{number}", "owner": owner}
    local.edit(STG_STORES, "city", "upper(city) as city")


@scenario("markdown", "mermaid")
def more_than_fits(state, local):
    for number in range(30):
        state.model(f"part_{number:02}", f"select 1 as id, 2 as old_{number}")
        key = local.model(f"part_{number:02}", "select 1 as id")
        if number < 10:
            for shop in (state, local):
                shop.model(f"user_{number}", f"select old_{number} from {{{{ ref('part_{number:02}') }}}}", [key])
    local.edit(SALES, "\n", "\r\n")


@scenario()
def a_named_test_on_another_column(state, local):
    for shop, column in ((state, "amount"), (local, "store_id")):
        key = shop.test("not_null", SALES, column)
        shop.set(key, name="is_filled")


@scenario()
def renames_that_the_code_does_not_show(state, local):
    local.replace("seed.shop.stores", "seed.shop.shops")
    local.set("seed.shop.shops", name="shops", relation_name="shops")
    state.model("aliased", "select 1 as a")
    local.set(local.model("titled", "select 2 as b"), relation_name='"shop"."analytics"."aliased"')
    state.set(state.model("borrowed", "select 3 as c"), relation_name="here")
    local.model("borrowed", "select 4 as d", package="utils")
    for shop in (state, local):
        shop.macro("utils", "star", "1")
    return "--no-impact"


@scenario()
def many_fields_and_many_values(state, local):
    for number in range(4):
        state.model(f"report_{number}", cluster_by="id")
        local.model(f"report_{number}", cluster_by=f"key_{number}")
    local.configure(REFUNDS, a=1, b=2, c=3, d=4, e=5)
    for shop, body in ((state, "1"), (local, "2")):
        shop.model("busy", macros=[shop.macro("shop", name, body) for name in ("one", "two", "three")])
    local.set(SALES, columns__amount__meta={"unit": "crowns"})
    return "--no-impact"


@scenario()
def a_macro_that_gives_the_same(state, local):
    for shop, body in ((state, "1"), (local, " 1 ")):
        shop.model("report", "select {{ one() }} as id", macros=[shop.macro("shop", "one", body)])
    state.macro("shop", "dropped", "1")
    local.macro("shop", "fresh", "1")
    local.code(STG_STORES, local.nodes[STG_STORES]["raw_code"] + " -- All.")
    local.configure(REFUNDS, materialized="view")


@scenario()
def a_large_upgrade(state, local):
    for shop, body in ((state, "1"), (local, "2")):
        for number in range(3):
            shop.model(f"own_{number}", macros=[shop.macro("utils", f"tool_{number}", body)])
            shop.model(f"its_{number}", f"select {body} as id", package="utils")
        shop.model("audit", macros=[shop.macro("audits", "log", body)], package="audits")
    for number in range(3):
        state.model(f"a_model_with_a_rather_long_name_{number}", f"select {number} as old")
