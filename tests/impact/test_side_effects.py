"""Hooks, headers, materializations and overrides can give columns and names that no query shows."""

import pytest

from manifest_guard import diff
from tests.support.projects import broken, changed, effects, incremental, node, project, said, unchecked
from tests.support.samples import write

PARENT = "select 1 as id, 2 as amount"
STAMPING = (
    "{{% macro {}(relation, sql) %}}create table {{{{ relation }}}} as select *, 1 as stamp from t{{% endmacro %}}"
)
DBT = {
    "dbt.create_table_as": "{% macro create_table_as() %}{{ adapter.dispatch('create_table_as') }}{% endmacro %}",
    "dbt.create_view_as": "{% macro create_view_as() %}{% endmacro %}",
    "dbt.generate_schema_name": "{% macro generate_schema_name() %}{% endmacro %}",
    "dbt.date_spine": "{% macro date_spine() %}{{ default__date_spine() }}{% endmacro %}",
}
MACROS = {
    "granting": "{% macro granting(role) %}grant select on {{ this }} to {{ role }};{% endmacro %}",
    "stamping": "{% macro stamping() %}{% do run_query('alter table ' ~ this ~ ' add stamp int') %}{% endmacro %}",
}


def hooked(sql, hook, key="post-hook", **config):
    return node(sql, config={key: [{"sql": hook, "transaction": True, "index": None}], **config})


def reading_stamp(parent, macros=()):
    before = {**DBT, **MACROS, **dict(macros), "p": parent, "c": "select id from @p"}
    return changed(before, {"c": "select id, stamp from @p"})


@pytest.mark.parametrize(
    ("hook", "keeps_columns"),
    [
        ("grant select on {{ this }} to x; analyze {{ this }}", True),
        ("{{ granting('x') }}", True),
        ("create index if not exists i on {{ this }} (id)", True),
        ("alter table {{ this }} add primary key (id)", True),
        ("insert into audit.runs values ('; drop')", True),
        ("delete from {{ this }} where id < 0", True),
        ("{% if execute %}{% call statement() %}copy {{ this }} to 'a.csv'{% endcall %}{% endif %}", True),
        ("create or replace row access policy p on {{ this }} filter using (id = 1)", True),
        ("alter table {{ this }} add stamp int", False),
        ("{% do adapter.alter_table_add_columns(this, []) %}", False),
        ("alter table {{ this }} add primary key (id), add column stamp int", False),
        ("execute immediate 'a' || 'b'", False),
        ("grant select on {{ this }} to x; alter table {{ this }} add stamp int", False),
        ("create or replace table {{ this }} as select *, 1 as stamp from {{ this }}", False),
        ("call decorate('{{ this }}')", False),
        ("{{ stamping() }}", False),
        ("{{ var('hook') }}", False),
    ],
)
def test_a_column_may_come_from_a_hook(hook, keeps_columns):
    outcome = reading_stamp(hooked(PARENT, hook))
    assert (outcome.verdict, broken(outcome)) == (("breaks", [("c", "stamp")]) if keeps_columns else ("unproved", []))


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("create_table_as", "unproved"),
        ("duckdb__create_table_as", "unproved"),
        ("default__create_table_as", "unproved"),
        ("materialization_table_default", "unproved"),
        ("postgres__create_table_as", "breaks"),
        ("duckdb__create_view_as", "breaks"),
        ("generate_schema_name", "breaks"),
        ("tools.duckdb__create_table_as", "breaks"),
    ],
)
def test_a_column_may_come_from_an_override_that_builds_the_table(name, verdict):
    macros = {
        name: STAMPING.format(name.rpartition(".")[2]),
        "dbt.default__date_spine": "{% macro x() %}{% endmacro %}",
    }
    assert reading_stamp(node(PARENT, config={"materialized": "table"}), macros).verdict == verdict


@pytest.mark.parametrize(
    ("hook", "breaks"),
    [
        ("call vacuum_it()", True),
        ("delete from {{ this }} where id < 0", True),
        ("alter table {{ this }} add x", False),
    ],
)
def test_a_lost_column_is_a_break_unless_the_hook_may_give_it(hook, breaks):
    before = {"p": hooked(PARENT, hook), "c": "select amount from @p"}
    outcome = changed(before, {"p": hooked("select 1 as id", hook)})
    assert outcome.verdict == ("breaks" if breaks else "unproved")


@pytest.mark.parametrize(
    ("config", "verdict"),
    [
        ({"pre-hook": [{"sql": "declare or replace variable cutoff int"}]}, "unproved"),
        ({"pre-hook": [{"sql": "{{ declaring() }}"}]}, "unproved"),
        ({"sql_header": "{{ declaring() }}"}, "unproved"),
        ({"pre-hook": [{"sql": "set time zone 'UTC'"}]}, "breaks"),
        ({}, "breaks"),
    ],
)
def test_a_name_may_be_a_variable_that_is_declared_first(config, verdict):
    macro = "{% macro declaring() %}declare {{ 'cut' ~ 'off' }} int{% endmacro %}"
    before = {"declaring": macro, "p": PARENT, "c": node("select id from @p", config=config)}
    after = {"c": node("select id from @p where amount > cutoff", config=config)}
    assert changed(before, after, "databricks").verdict == verdict


@pytest.mark.parametrize(
    "key",
    ["matched_condition", "not_matched_by_source_action", "delete_condition", "liquid_clustered_by", "unheard_of"],
)
def test_a_column_that_any_config_names_may_decide_the_rows(key):
    before = {"p": PARENT, "m": incremental("select * from @p", **{key: "s.amount"}), "c": "select id from @m"}
    assert effects(changed(before, {"p": PARENT.replace("2", "3")}, "databricks"))["c"] == "rows"
    before["m"] = incremental("select * from @p", **{key: "s.id"})
    assert effects(changed(before, {"p": PARENT.replace("2", "3")}, "databricks"))["c"] == "none"


def test_a_new_hook_may_give_a_lost_column_back():
    hook = "create or replace table {{ this }} as select * from {{ this }} join other using (id)"
    outcome = changed({"p": PARENT, "c": "select amount from @p"}, {"p": hooked("select 1 as id", hook)})
    assert outcome.verdict == "unproved"


@pytest.mark.parametrize("hook", ["{{ indexing() }}", "insert into audit select amount from {{ ref('p') }}"])
def test_a_hook_that_names_a_lost_column_is_unchecked(hook):
    macro = "{% macro indexing() %}create index on {{ this.name }} (amount){% endmacro %}"
    before = {"indexing": macro, "p": PARENT, "c": hooked("select * from @p", hook)}
    assert "names amount" in unchecked(changed(before, {"p": "select 1 as id"}))["c"]


@pytest.mark.parametrize(
    ("hook", "verdict"),
    [
        ("create index on {{ this }} (amuont)", "breaks"),
        ("create index on {{ this }} (amount)", "unproved"),
        ("analyze {{ this }}", "changes"),
    ],
)
def test_a_new_hook_is_unchecked_if_it_names_columns(hook, verdict):
    assert changed({"p": PARENT}, {"p": hooked(PARENT, hook)}).verdict == verdict


@pytest.mark.parametrize(
    ("hook", "verdict"),
    [("delete from {{ this }} where id = {{ var('k') }}", "unproved"), ("grant all on x to {{ var('k') }}", "same")],
)
def test_a_var_counts_in_a_hook_that_may_change_the_table(hook, verdict):
    assert changed({"p": hooked(PARENT, hook)}, {}).verdict == verdict


def test_another_dispatch_order_is_a_change():
    macros = {
        "tools.pick": "{% macro pick() %}{{ adapter.dispatch('pick', 'tools')() }}{% endmacro %}",
        "tools.default__pick": "{% macro default__pick() %}1{% endmacro %}",
        "default__pick": "{% macro default__pick() %}2{% endmacro %}",
    }
    for path, package in (("prod/manifest.json", "shop"), ("target/manifest.json", "tools")):
        manifest = project(macros | {"p": "select {{ tools.pick() }} as id"})
        manifest["macros"]["macro.tools.pick"]["depends_on"] = {"macros": [f"macro.{package}.default__pick"]}
        write(manifest, path)
    outcome = diff("target", state="prod", skip_unaffected=True)
    assert (outcome.verdict, outcome.plan.build) == ("unproved", ["model.shop.p"])
    assert [each.kind for each in outcome.impact.unchecked] == ["jinja"]


@pytest.mark.parametrize("impact", [True, False])
def test_a_new_hook_is_no_change_to_an_incremental_models_sql(impact):
    model = hooked(PARENT, "{{ stamping() }}", materialized="incremental")
    model["fields"]["depends_on"] = {"nodes": [], "macros": ["macro.shop.stamping"]}
    outcome = changed({"m": incremental(PARENT)}, {"m": model, "stamping": MACROS["stamping"]}, impact=impact)
    assert (said(outcome, "full-refresh-needed"), outcome.plan.full_refresh, outcome.verdict) == ([], [], "unproved")


@pytest.mark.parametrize(("package", "skipped"), [("calendars.", ["model.shop.c", "model.shop.p"]), ("", [])])
def test_only_a_macro_that_dbt_calls_turns_skipping_off(package, skipped):
    dbt = {"dbt.date_spine": DBT["dbt.date_spine"], "dbt.default__date_spine": "{% macro x() %}{% endmacro %}"}
    key, macro = f"{package}duckdb__date_spine", "{% macro duckdb__date_spine() %}select 1{% endmacro %}"
    before = {**dbt, key: macro, "p": PARENT, "c": "select id from @p"}
    outcome = changed(before, {key: macro.replace("1", "2"), "p": f"{PARENT} -- why"}, skip_unaffected=True)
    assert (outcome.plan.skipped, outcome.verdict) == (skipped, "same" if skipped else "unproved")
