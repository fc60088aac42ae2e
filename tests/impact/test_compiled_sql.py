"""Compiled SQL stands for a template only where one run's text shows all that the next run will do."""

import pytest

from tests.support.projects import (
    broken,
    cases,
    changed,
    compiled,
    doubts,
    effects,
    ephemeral,
    generic,
    having,
    impact_of,
    macro,
    moved,
    node,
    unchecked,
)

ROW = "select 1 as id, 2 as amount"
DEARER = {"p": ROW.replace("2", "3")}
LOST = {"p": "select 1 as id"}
OPAQUE = "select {{ kit.columns() }} from @p"
IDS = "select id from @p"


def effect_with(expression, others=(), **config):
    """Return the effect of a changed column on a model of which only the compiled SQL shows that it is not read."""
    model = compiled(f"{{% set found = {expression} %}}{OPAQUE}", IDS, **config)
    return effects(changed({"p": ROW, "m": model, **dict(others)}, DEARER))["m"]


@pytest.mark.parametrize(
    "expression",
    [
        *("run_query('a')", "statement('a')", "load_result('a')", "load_relation(this)", "load_cached_relation(this)"),
        *("get_columns_in_relation(this)", "graph.nodes", "adapter.get_relation('a')", "asks()", "wraps()"),
    ],
)
def test_compiled_sql_that_came_from_the_warehouse_or_the_graph_is_out_of_date(expression):
    assert effect_with(expression, macro("asks", "{{ run_query('a') }}") | macro("wraps", "{{ asks() }}")) == "unknown"


@pytest.mark.parametrize(
    "expression", ["1", "adapter.dispatch('a')", "adapter.quote('a')", "adapter.type()", "paragraphs", "dbt.hash('a')"]
)
def test_any_other_compiled_sql_is_trusted(expression):
    assert effect_with(expression, macro("dbt.hash", "{{ run_query('a') }}")) == "none"


def test_a_query_in_a_hook_does_not_date_the_compiled_sql():
    model = compiled("{{ config(meta={'hook': 'run_query(1)'}) }}" + OPAQUE, IDS)
    assert effects(changed({"p": ROW, "m": model}, DEARER))["m"] == "none"


@pytest.mark.parametrize(
    "expression",
    ["is_incremental()", "run_started_at", "invocation_id", "modules.datetime.date", "this.schema", "target.name"],
)
def test_an_incremental_models_compiled_sql_shows_only_one_of_its_runs(expression):
    assert effect_with(expression, materialized="incremental") == "unknown"


@pytest.mark.parametrize("expression", ["1", "target.type"])
def test_it_shows_them_all_if_nothing_varies_by_run(expression):
    assert effect_with(expression, materialized="incremental") == "none"


@cases(
    ("expression", "effect"),
    {
        "the time of the run": ("run_started_at", "none"),
        "the id of the run": ("invocation_id", "none"),
        "today": ("modules.datetime.date.today()", "none"),
        "its own schema": ("this.schema", "none"),
        "the target": ("target.name", "none"),
        "a var": ("var('a')", "columns"),
        "an env_var": ("env_var('A')", "columns"),
    },
)
def test_a_commented_model_whose_compiled_sql_differs_by(expression, effect):
    sql = f"select '{{{{ {expression} }}}}' as a"
    old, new = compiled(sql, "select 'x' as a"), compiled(f"{sql} -- why", "select 'y' as a -- why")
    assert effects(changed({"m": old}, {"m": new})) == {"m": effect}


BRANCH = " {% if is_incremental() %}where id > 0{% endif %}"
RATED = "select {{ var('rate') }} as id"
SWITCHED = "select {% if var('on') %}1{% else %}2{% endif %} as id"


@cases(
    ("templates", "texts", "reason"),
    {
        "a var has another value": ((RATED, RATED), ("select 1 as id", "select 2 as id"), "a variable"),
        "a var picks another branch": ((SWITCHED, SWITCHED), ("select 1 as id", "select 2 as id"), "a variable"),
        "the new text fits no reading": ((RATED, RATED), ("select 1 as id", "select 1 as other"), "compiled SQL"),
        "the old text fits no reading": ((RATED, RATED), ("select 1 as other", "select 1 as id"), "compiled SQL"),
        "an exact template is not edited": ((ROW, ROW), (ROW, "select 1 as id"), "compiled SQL"),
        "an edited template has a var": ((RATED, f"{RATED}, 1 as b"), ("select 1 a", "select 2 a"), "compiled SQL"),
        "an edited template had a var": ((RATED, ROW), ("select 1 a", "select 2 a"), "compiled SQL"),
        "an edited template gains a condition": ((LOST["p"], SWITCHED), ("select 1 a", "select 2 a"), "compiled SQL"),
        "an exact template is edited": ((ROW, DEARER["p"]), ("select 1 a", "select 2 a"), None),
        "only the branch was taken": ((RATED, RATED), ("select 1 as id", "select 1 as id where id > 0"), None),
    },
)
def test_an_incremental_models_template_hides_a_difference_when(templates, texts, reason):
    old, new = (
        compiled(sql + BRANCH, text, materialized="incremental") for sql, text in zip(templates, texts, strict=True)
    )
    outcome = changed({"m": old}, {"m": new})
    found = [(each.kind, reason in each.reason) for each in outcome.impact.unchecked]
    assert found == ([("jinja", True)] if reason else [])
    if reason:
        assert (effects(outcome), outcome.plan.full_refresh) == ({"m": "unknown"}, ["model.shop.m"])


def test_a_table_that_varies_by_run_falls_back_on_its_compiled_sql():
    sql = "select {{ var('rate') }} as id, '{{ target.type }}{{ target.name }}' as b"
    old, new = (compiled(sql, f"select {each} as id, 'a' as b") for each in (1, 2))
    assert impact_of(changed({"m": old}, {"m": new}), "m").changed == ["id"]


def test_compiled_sql_serves_where_the_template_cannot_be_read():
    model = compiled("{% include 'a' %}{{ target.name }}{% if %} @p", IDS)
    assert effects(changed({"p": ROW, "m": model}, DEARER))["m"] == "none"


@cases(
    ("old", "new", "effect"),
    {
        "the state's serves for both": (compiled(OPAQUE, IDS), node(OPAQUE), "none"),
        "the local one serves for both": (node(OPAQUE), compiled(OPAQUE, IDS), "none"),
        "it does not once the template is edited": (compiled(OPAQUE, IDS), node(f"{OPAQUE} -- why"), "unknown"),
    },
)
def test_where_only_one_side_is_compiled(old, new, effect):
    assert effects(changed({"p": ROW, "m": old}, DEARER | {"m": new}))["m"] == effect


@cases(
    ("template", "breaks"),
    {
        "a var may have been renamed with it": ("select {{ var('column') }} as x from @p", False),
        "the template names it": ("select AMOUNT + {{ var('rate') }} as x from @p", True),
        "a macro names it": ("select {{ column() }} + {{ var('rate') }} as x from @p", True),
    },
)
def test_a_lost_column_in_the_states_compiled_sql_is_a_break_only_if_written(template, breaks):
    before = {"p": ROW, "m": compiled(template, "select amount as x from @p"), **macro("column", "amount")}
    assert bool(broken(changed(before, LOST | {"m": template}))) == breaks


def test_a_lost_column_in_both_sides_compiled_sql_is_a_break():
    model = compiled("select {{ var('column') }} as x from @p", "select amount as x from @p")
    assert broken(changed({"p": ROW, "m": model}, LOST)) == [("m", "amount")]


def test_a_deferred_compile_names_a_parent_as_the_state_does():
    model = compiled(OPAQUE, "select amount from @p")
    in_ci = node(LOST["p"], schema="ci", relation_name='"shop"."ci"."p"')
    assert broken(changed({"p": ROW, "m": model}, {"p": in_ci})) == [("m", "amount")]


def test_a_parent_that_moved_compiles_to_the_same_query():
    before = {"p": ROW, "m": compiled("select {{ var('a') }} from @p", IDS)}
    after = {"p": moved(ROW, "other"), "m": compiled("select {{ var('a') }} from @p", "select id from @other")}
    assert effects(changed(before, after))["m"] == "none"


@pytest.mark.parametrize("other", ["shop.main.p2", "shop.main.p$", "a.shop.main.p"])
def test_a_longer_name_is_not_the_parents(other):
    model = compiled(OPAQUE, f"select b.amount from shop.main.p as a, {other} as b")
    old, new = (node(sql, relation_name="shop.main.p") for sql in (ROW, DEARER["p"]))
    assert effects(changed({"p": old, "m": model}, {"p": new}))["m"] == "none"


def inlining(parent, query, start="with"):
    cte = f"__dbt__cte__p as (\r\n{parent}\r\n)"
    spec = compiled(OPAQUE, f"{start} {cte}{query}")
    return having(spec, extra_ctes=[{"id": "model.shop.p", "sql": f" {cte}"}], extra_ctes_injected=True)


@cases(
    ("start", "query"),
    {
        "alone": ("with", " select {} from __dbt__cte__p"),
        "before the model's own CTEs": ("WITH", ", own as (select {} from __dbt__cte__p) select * from own"),
        "in a recursive query": ("with recursive", ", own as (select {} from __dbt__cte__p) select * from own"),
    },
)
def test_an_inlined_ephemeral_model_is_read_as_a_parent(start, query):
    def outcome(column, parent):
        before = {"p": ephemeral(ROW), "m": inlining(ROW, query.format(column), start)}
        return changed(before, {"p": ephemeral(parent), "m": inlining(parent, query.format(column), start)})

    assert impact_of(outcome("id", DEARER["p"]), "m").effect == "none"
    [found] = outcome("amount", LOST["p"]).impact.broken
    assert (found.parent, found.origin) == ("model.shop.p", "model.shop.p")


def test_a_built_in_tests_compiled_sql_is_each_writers_own():
    old, new = (having(generic("unique", "p", "id"), compiled=True, compiled_code=f"select {each}") for each in (1, 2))
    assert effects(changed({"p": ROW, "t": old}, DEARER | {"t": new}))["t"] == "none"


ENVIRONMENT = "select '{{ env_var('A') }}' as a"


@cases(
    ("old", "new", "expected"),
    {
        "parsed and edited": (ENVIRONMENT, f"{ENVIRONMENT}, 1 as b", {"m": "env_var"}),
        "parsed and new": (None, ENVIRONMENT, {"m": "env_var"}),
        "through a macro": (None, "select '{{ setting() }}' as a", {"m": "env_var"}),
        "compiled and new": (None, compiled(ENVIRONMENT, "select 'x' as a"), {}),
        "compiled on both sides": (
            compiled(ENVIRONMENT, "select 'x' as a"),
            compiled(f"{ENVIRONMENT}, 1 as b", "select 'x' as a, 1 as b"),
            {},
        ),
        "compiled only now": (
            ENVIRONMENT,
            compiled(f"{ENVIRONMENT}, 1 as b", "select 'x' as a, 1 as b"),
            {"m": "env_var"},
        ),
        "only in its config": (None, "{{ config(tags=env_var('A')) }} select 1 as a", {}),
        "with only a new description": (ENVIRONMENT, node(ENVIRONMENT, description="New."), {}),
    },
)
def test_a_model_that_reads_an_env_var(old, new, expected):
    assert doubts(changed({"m": old, **macro("setting", "{{ env_var('A') }}")}, {"m": new})) == expected


def test_a_likelier_fault_is_named_before_an_env_var():
    assert "two columns" in unchecked(changed({}, {"m": f"{ENVIRONMENT}, 1 as a"}))["m"]


def test_a_recorded_call_of_one_of_dbts_macros_does_not_date_the_compiled_sql():
    macros = macro("dbt.asks", "{{ run_query('a') }}") | macro("wraps", "{{ asks() }}")
    assert effect_with("wraps()", macros) == "none"


def test_words_outside_jinja_do_not_date_it():
    model = compiled(f"{OPAQUE} -- the graph of a statement", IDS)
    assert effects(changed({"p": ROW, "m": model}, DEARER))["m"] == "none"


def test_a_versioned_ephemeral_model_is_inlined_under_a_name_with_no_dot():
    cte = f"__dbt__cte__p_v1 as ({ROW})"
    spec = compiled("select {{ var('a') }}", f"with {cte} select amount from __dbt__cte__p_v1") | {"reads": ["p.v1"]}
    before = {"p.v1": ephemeral(ROW), "m": having(spec, extra_ctes=[{"id": "model.shop.p.v1", "sql": cte}])}
    assert effects(changed(before, {"p.v1": ephemeral(DEARER["p"])}))["m"] != "none"


def test_a_model_that_only_one_side_has_compiled_is_not_reached():
    assert effects(changed({"a": compiled(ROW, ROW), "b": ROW}, {"a": ROW, "b": compiled(ROW, ROW)})) == {}


def test_an_unchanged_incremental_models_columns_come_from_its_template():
    sql = "select 1 as id {% if is_incremental() %}, 2 as later{% endif %}"
    model = compiled(sql, "select 1 as id", materialized="incremental")
    assert broken(changed({"p": model, "all": "select * from @p"}, {"m": "select later from @all"})) == []


def test_a_new_incremental_models_branch_is_checked_though_the_compile_left_it_out():
    sql = IDS + " {% if is_incremental() %}where tpyo > {{ var('a') | int }}{% endif %}"
    assert changed({"p": ROW}, {"m": compiled(sql, IDS, materialized="incremental")}).verdict in ("breaks", "unproved")


def test_a_new_incremental_model_is_read_as_written():
    model = compiled(f"{OPAQUE} {{{{ '' if is_incremental() }}}}", IDS, materialized="incremental")
    assert doubts(changed({"p": ROW}, {"m": model})) == {"m": "jinja"}


UNREADABLE = "select id from @p |> limit 1"


@cases(
    ("old", "new"),
    {
        "both sides' compiled SQL": (compiled(IDS, UNREADABLE), compiled(IDS, UNREADABLE)),
        "one side's, beside a var": (
            compiled(IDS + " where id > {{ var('a') }}", UNREADABLE),
            node(IDS + " where id > {{ var('a') }}"),
        ),
        "the template": (compiled(UNREADABLE, IDS), node(UNREADABLE)),
    },
)
def test_the_other_form_serves_for_a_lost_column_where_the_parser_refuses(old, new):
    outcome = changed({"p": ROW, "m": old}, {"p": "select 2 as amount", "m": new})
    assert broken(outcome) == [("m", "id")]


@pytest.mark.parametrize("is_gained", [True, False])
def test_the_template_is_compared_if_either_side_reads_the_time_of_the_run(is_gained):
    plain = compiled("select 1 as id", "select 1 as id")
    timed = compiled("{% set at = run_started_at %}select 1 as id", "select 2 as id")
    old, new = (plain, timed) if is_gained else (timed, plain)
    assert effects(changed({"m": old}, {"m": new})) == {"m": "none"}


def test_compiled_sql_is_out_of_date_if_only_the_new_template_asks_the_warehouse():
    new = compiled("{% set found = run_query('a') %}select {{ found[0] }} from @p", IDS)
    assert effects(changed({"p": ROW, "m": compiled(IDS, IDS)}, {"m": new}))["m"] != "none"


def test_one_sides_compiled_sql_shows_what_an_unknown_macro_gives():
    sql = "select {{ tools.columns() }} from @p"
    assert effects(changed({"p": ROW, "m": compiled(sql, IDS)}, DEARER | {"m": sql}))["m"] == "none"
