"""A node that reads a var is unchecked, unless the two manifests show the value or it can change no table."""

import pytest

from tests.support.projects import (
    ON_RUN_END,
    ON_RUN_START,
    cases,
    changed,
    compared,
    compiled,
    doubts,
    effects,
    ephemeral,
    generic,
    having,
    hooked,
    macro,
    node,
    on_run,
    planned,
    project,
    python_model,
    snapshot,
    table,
)

ROW = "select 1 as id"
RATED = "select {{ var('rate') }} as id"
LISTED = """select {% for column in adapter.get_columns_in_relation(this) if column.name not in var('hidden') %}
{{ column.name }}{{ ',' if not loop.last }}{% else %}*{% endfor %}"""
PRUNING = "delete from {{ this }} where id = {{ var('id') }}"
MACROS = {
    **macro("rate", "{{ var('rate') }}"),
    **macro("wrapped", "{{ rate() }}"),
    **macro("varied", "varchar"),
    **macro("dbt.own", "{{ var('a') }}"),
}


def in_a_branch(sql):
    return compiled(f"{RATED} {{% if is_incremental() %}}{sql}{{% endif %}}", ROW, materialized="incremental")


@cases(
    ("reader", "is_unchecked"),
    {
        "a model": (RATED, True),
        "a snapshot": (snapshot(RATED), True),
        "a statement": ("{% if var('on') %}select 1 as id{% endif %}", True),
        "a macro": ("select {{ rate() }} as id", True),
        "a macro two calls away": ("select {{ wrapped() }} as id", True),
        "one of two macros": ("select {{ rate() }}::{{ varied() }} as id", True),
        "a pre-hook": (hooked(ROW, PRUNING, "pre-hook"), True),
        "a post-hook": (hooked(ROW, PRUNING), True),
        "a Python model's hook": (python_model(**{"post-hook": [{"sql": PRUNING}]}), True),
        "a compiled model's hook": (compiled(ROW, ROW, **{"post-hook": [{"sql": PRUNING}]}), True),
        "a compiled model's header": (compiled(RATED, ROW, sql_header="set timezone = '{{ var('zone') }}';"), True),
        "a branch that the compile left out": (in_a_branch("where id > {{ var('id') }}"), True),
        "a compiled model whose branch has none": (in_a_branch("where id > 0"), False),
        "a hook that only grants": (hooked(ROW, "grant select on {{ this }} to {{ var('role') }}"), False),
        "a hook with no var, beside a compiled one": (
            compiled(RATED, ROW, **{"post-hook": [{"sql": "call a()"}]}),
            False,
        ),
        "a Python model's own code": (python_model(code="def model(dbt, session): return '{{ var(1) }}'"), False),
        "a disabled model": (table(RATED, enabled=False), False),
        "an analysis": (node(RATED, "analysis"), False),
        "a test, which builds nothing": (node(RATED, "test"), False),
        "one of dbt's macros": ("select {{ own() }} as id", False),
        "a macro that only holds the letters": ("select 1::{{ varied() }} as id", False),
        "a macro that only the config calls": ("{{ config(tags=rate()) }} select 1 as id", False),
    },
)
def test_a_var_in(reader, is_unchecked):
    assert doubts(changed({"v": reader, **MACROS}, {})) == ({"v": "var"} if is_unchecked else {})


@cases(
    ("old", "new", "is_unchecked"),
    {
        "both sides": (compiled(RATED, ROW), compiled(RATED, ROW), False),
        "both sides, with no table to use it on": (compiled(LISTED, "select *"), compiled(LISTED, "select *"), True),
        "only the state": (compiled(RATED, ROW), RATED, True),
        "only the local manifest": (RATED, compiled(RATED, ROW), True),
        "the only side that has the model": (None, compiled(RATED, ROW), False),
    },
)
def test_a_var_that_is_compiled_in(old, new, is_unchecked):
    assert doubts(changed({"v": old}, {"v": new})) == ({"v": "var"} if is_unchecked else {})


@cases(
    ("key", "hook", "is_unchecked"),
    {
        "at the start, for a setting": (ON_RUN_START, "set timezone = '{{ var('zone') }}'", True),
        "at the start, for a grant": (ON_RUN_START, "grant usage on a to {{ var('role') }}", False),
        "at the start, with no var": (ON_RUN_START, "set timezone = 'UTC' -- var(1)", False),
        "at the end, when all is built": (ON_RUN_END, "set timezone = '{{ var('zone') }}'", False),
    },
)
def test_a_var_in_an_on_run_hook(key, hook, is_unchecked):
    assert doubts(changed({"p": ROW, key: on_run(hook)}, {})) == ({key: "var"} if is_unchecked else {})


@pytest.mark.parametrize(("call", "expected"), [("rate()", {"v": "var"}), ("varied()", {})])
def test_v2_may_not_record_the_call_of_a_macro_that_reads_a_var(call, expected):
    manifest = project(
        {"v": having(node(f"select {{{{ {call} }}}} as id"), depends_on={"nodes": [], "macros": []}), **MACROS}
    )
    manifest["metadata"]["dbt_version"] = "2.0.0a4"
    assert doubts(compared(manifest, manifest)) == expected


COMMENTED = {"p": f"{ROW} -- why"}


@cases(
    ("nodes", "effect"),
    {
        "reads one": ({"m": "select id + {{ var('rate') }} as id from @p"}, "unknown"),
        "inlines a model that does": ({"e": ephemeral(RATED), "m": "select e.id from @e, @p"}, "unknown"),
        "only reads the table of one that does": ({"e": RATED, "m": "select e.id from @e, @p"}, "none"),
        "calls what a hook makes of one": (
            {ON_RUN_START: on_run("create macro tax(a) as a * {{ var('rate') }}"), "m": "select tax(id) as id from @p"},
            "unknown",
        ),
    },
)
def test_a_selected_model_and_all_below_it_lose_their_proof_if_it(nodes, effect):
    outcome = changed({"p": ROW, "below": "select id from @m", **nodes}, COMMENTED)
    assert effects(outcome) == {"p": "none", "m": effect, "below": effect}


def test_a_var_may_change_the_rows_of_a_model_whose_columns_changed():
    outcome = changed({"p": ROW, "m": "select id from @p where {{ var('a') }} > 0"}, {"p": "select 2 as id"})
    assert effects(outcome)["m"] in ("rows", "unknown")


@pytest.mark.parametrize(("value", "is_built"), [("{{ var('kind') }}", True), ("a", False)])
def test_a_selected_test_is_not_skipped_if_an_argument_reads_a_var(value, is_built):
    before = {"p": ROW, "t": generic("accepted_values", "p", "id", values=[value])}
    assert ("t" in planned(changed(before, COMMENTED, skip_unaffected=True))) == is_built


def test_a_reader_that_only_moves_with_the_target_is_not_proved_the_same():
    nodes = {"v": RATED, "below": "select id from @v", "apart": ROW}
    state, local = project(nodes), project(nodes)
    for entry in local["nodes"].values():
        entry |= {"schema": "ci", "relation_name": f"db.ci.{entry['name']}"}
    outcome = compared(state, local)
    assert effects(outcome) == {"apart": "none"}
    assert doubts(outcome) == {"v": "var"}
    assert not planned(outcome)
