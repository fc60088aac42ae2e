"""A name in a template means the macro that dbt would call, on this adapter and in this package."""

import pytest

from tests.support.projects import cases, changed, compared, effects, macro, planned, project, unchecked

ROW = "select 1 as id, 2 as amount"
DEARER = {"p": ROW.replace("2", "3")}
DISPATCHER = macro("tools.pick", "{{ return(adapter.dispatch('pick', 'tools')()) }}")


def effect_of_reading(macros, call="tools.pick()", adapter="duckdb"):
    """Return `columns` if the call gives the changed column `amount`, and `none` if it gives `id`."""
    return effects(changed({"p": ROW, "m": f"select {{{{ {call} }}}} as x from @p", **macros}, DEARER, adapter))["m"]


@cases(
    ("chosen", "passed_over"),
    {
        "the project to the package": ("default__pick", "tools.default__pick"),
        "the project's default to the package's adapter": ("default__pick", "tools.duckdb__pick"),
        "the adapter to the default, in the package": ("tools.duckdb__pick", "tools.default__pick"),
        "the adapter to the default, in the project": ("duckdb__pick", "default__pick"),
        "the default to another adapter": ("tools.default__pick", "postgres__pick"),
    },
)
def test_dispatch_prefers(chosen, passed_over):
    assert effect_of_reading(DISPATCHER | macro(passed_over, "id") | macro(chosen, "amount")) == "columns"
    assert effect_of_reading(DISPATCHER | macro(chosen, "id") | macro(passed_over, "amount")) == "none"


@pytest.mark.parametrize(
    ("adapter", "base"),
    [("redshift", "postgres"), ("databricks", "spark"), ("sqlserver", "fabric"), ("synapse", "fabric")],
)
def test_dispatch_tries_an_adapter_then_the_one_beneath_it_then_the_default(adapter, base):
    macros = DISPATCHER | macro("tools.default__pick", "id") | macro(f"tools.{base}__pick", "amount")
    assert effect_of_reading(macros, adapter=adapter) == "columns"
    assert effect_of_reading(macros | macro(f"tools.{adapter}__pick", "id"), adapter=adapter) == "none"


def test_a_third_packages_implementation_may_come_first_in_the_search_order():
    macros = DISPATCHER | macro("tools.default__pick", "id") | macro("shim.duckdb__pick", "amount")
    assert effect_of_reading(macros) == "unknown"


@cases(
    ("call", "effect"),
    {"a bare name is the project's": ("pick()", "none"), "a package's is its own": ("tools.pick()", "columns")},
)
def test_of_two_macros_with_one_name(call, effect):
    assert effect_of_reading(macro("tools.pick", "amount") | macro("pick", "id"), call) == effect


@cases(
    ("macros", "effect"),
    {
        "with no override it is dbt's default": ({}, "none"),
        "the adapter's own comes before that": (macro("dbt_duckdb.duckdb__hash", "amount", "field"), "columns"),
        "the project's override is read": (macro("duckdb__hash", "amount", "field"), "columns"),
        "a package's override may be chosen": (macro("tools.duckdb__hash", "id", "field"), "unknown"),
    },
)
def test_one_of_dbts_cross_database_macros(macros, effect):
    of_dbt = macro("dbt.hash", "{{ adapter.dispatch('hash', 'dbt')(field) }}", "field")
    of_dbt |= macro("dbt.default__hash", "md5({{ field }})", "field")
    assert effect_of_reading(of_dbt | macros, "dbt.hash('id')") == effect


@cases(
    ("call", "edited"),
    {
        "a macro that it calls": ("{{ inner() }}", "inner"),
        "a macro two calls away": ("{{ middle() }}", "inner"),
        "one of another name that it dispatches to": ("{{ adapter.dispatch('routed')() }}", "default__routed"),
        "one that it dispatches to by keyword": ("{{ adapter.dispatch(macro_name='routed')() }}", "default__routed"),
        "one that it passes as a value": ("{{ apply(inner) }}", "inner"),
        "the macro that it dispatches to": ("{{ adapter.dispatch('outer')() }}", "default__outer"),
    },
)
def test_a_macro_that_is_not_understood_differs_with(call, edited):
    macros = macro("outer", f"{{{{ 1 + [] }}}}{call}") | macro("middle", "{{ inner() }}")
    macros |= macro("inner", "1") | macro("default__outer", "1") | macro("default__routed", "1")
    assert effects(changed({"m": "select {{ outer() }} as x", **macros}, macro(edited, "2"))) == {"m": "unknown"}


def test_an_edited_macro_that_no_run_reaches_changes_nothing():
    nodes = {"m": "select 1 as id {% if false %}{{ hidden() }}{% endif %}", **macro("hidden", "a")}
    outcome = changed(nodes, macro("hidden", "b"))
    assert (effects(outcome), unchecked(outcome)) == ({"m": "none"}, {})


def test_another_dispatch_order_reaches_only_the_callers_and_all_below():
    nodes = DISPATCHER | macro("tools.default__pick", "1") | macro("default__pick", "2") | macro("other", "3")
    nodes |= {"m": "select {{ tools.pick() }} + {{ other() }} as id", "below": "select id from @m"}
    sides = [project(nodes | {"apart": "select {{ other() }} as id"}) for _ in range(2)]
    for manifest, package in zip(sides, ("shop", "tools"), strict=True):
        manifest["macros"]["macro.tools.pick"]["depends_on"] = {"macros": [f"macro.{package}.default__pick"]}
    outcome = compared(*sides, skip_unaffected=True)
    assert (effects(outcome), planned(outcome)) == ({"m": "unknown", "below": "unknown"}, {"m", "below"})
    assert [(each.unique_id, each.kind) for each in outcome.impact.unchecked] == [("model.shop.m", "jinja")]


def test_a_macro_that_is_not_understood_differs_with_one_whose_call_only_the_manifest_records():
    nodes = {"m": "select {{ outer() }} as x", **macro("outer", "{{ 1 + [] }}{{ context[a]() }}")}
    sides = [project(nodes | macro("inner", body)) for body in "12"]
    for manifest in sides:
        manifest["macros"]["macro.shop.outer"]["depends_on"] = {"macros": ["macro.shop.inner"]}
    assert effects(compared(*sides)) == {"m": "unknown"}


@cases("call", {"directly": "dbt_utils.generate_series(env_var('N'))", "through the project's macro": "days()"})
def test_an_edit_to_a_macro_that_has_a_stand_in_is_not_hidden_by_it(call):
    nodes = macro("days", "{{ dbt_utils.generate_series(env_var('N')) }}") | {"m": f"{{{{ {call} }}}}"}
    outcome = changed(nodes, macro("dbt_utils.generate_series", "select 0 as generated_number", "count"))
    assert effects(outcome) == {"m": "unknown"}


def test_a_new_macro_that_gives_the_same_text_changes_nothing():
    outcome = changed({"m": "select 1 as id"}, {"m": "select {{ one() }} as id", **macro("one", "1")})
    assert (effects(outcome), unchecked(outcome)) == ({"m": "none"}, {})


@cases(
    ("chosen", "passed_over"),
    {
        "the model's package to the project": ("tools.default__pick", "shop.default__pick"),
        "the project's adapter to the package's default": ("shop.duckdb__pick", "tools.default__pick"),
    },
)
def test_dispatch_with_no_namespace_prefers(chosen, passed_over):
    def effect(macros):
        nodes = {"p": ROW, "m": "select {{ adapter.dispatch('pick')() }} as x from @p", **macros}
        sides = [project(nodes | edit, name="tools") for edit in ({}, DEARER)]
        for manifest in sides:
            manifest["metadata"]["project_name"] = "shop"
        return effects(compared(*sides))["m"]

    assert effect(macro(passed_over, "id") | macro(chosen, "amount")) == "columns"
    assert effect(macro(chosen, "id") | macro(passed_over, "amount")) == "none"


@cases(
    ("call", "edit", "is_broken"),
    {
        "that the edit removes": ("cents()", {"cents": None}, True),
        "that the edit removes from under another": ("outer()", {"cents": None}, True),
        "that its package lacks": ("cents()", {"m": "select {{ tools.tpyo() }} as id"}, True),
        "that only one branch calls": ("cents() if env_var('A') else 1", {"cents": None}, False),
        "whose bare name may be one of dbt's functions": ("cents()", {"m": "select {{ novel() }} as id"}, False),
        "that the state lacked too": ("tools.tpyo()", {"m": "select {{ tools.tpyo() }} as other"}, False),
    },
)
def test_the_call_of_a_macro(call, edit, is_broken):
    macros = macro("cents", "1") | macro("outer", "{{ cents() }}") | macro("tools.other", "1")
    outcome = changed({"m": f"select {{{{ {call} }}}} as id", **macros}, edit)
    assert [each.kind for each in outcome.impact.broken] == (["macro"] if is_broken else [])
