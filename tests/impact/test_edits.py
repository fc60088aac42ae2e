"""An edit outside a query leaves the effect `none` only where a list vouches for it."""

import pytest

from tests.support.projects import (
    ON_RUN_START,
    cases,
    changed,
    compiled,
    contracted,
    doubts,
    effects,
    ephemeral,
    function,
    generic,
    having,
    hooked,
    impact_of,
    incremental,
    macro,
    moved,
    node,
    on_run,
    python_model,
    semantic_model,
    snapshot,
    source,
    table,
    unchecked,
    unit_test_of,
    view,
)

ROW = "select 1 as id, 2 as amount"


def edited(old, new, others=(), adapter="duckdb"):
    return changed({"p": old, "c": "select id from @p", **dict(others)}, {"p": new}, adapter)


def both(effect):
    return {"p": effect, "c": effect}


LEAVES_THE_RESULT = {
    "database": "other",
    "schema": "other",
    "alias": "other",
    "target_database": "other",
    "target_schema": "other",
    "access": "public",
    "contract": {"enforced": False, "alias_types": False},
    "freshness": {"build_after": {"count": 1, "period": "day", "updates_on": "any"}},
    "grants": {"select": ["reader"]},
    "copy_grants": True,
    "grant_access_to": [{"project": "a", "dataset": "b"}],
    "persist_docs": {"relation": True},
    "labels": {"team": "money"},
    "query_tag": "money",
    "snowflake_warehouse": "large",
    "indexes": [{"columns": ["id"]}],
    "cluster_by": "id",
    "sort": "id",
    "sort_type": "interleaved",
    "dist": "id",
    "transient": False,
    "unlogged": True,
    "secure": True,
    "bind": False,
    "on_schema_change": "fail",
    "on_configuration_change": "fail",
    "full_refresh": False,
    "concurrent_batches": True,
    "latest_version": 2,
    "tags": ["daily"],
    "meta": {"owner": "money"},
}
CHOOSES_ROWS = {
    "unique_key": "id",
    "incremental_strategy": "append",
    "incremental_predicates": ["id"],
    "merge_update_columns": ["id"],
    "merge_exclude_columns": ["id"],
    "partition_by": "id",
    "event_time": "id",
    "begin": "2020-01-01",
    "batch_size": "day",
    "lookback": 3,
    "column_types": {"id": "int"},
}
MAY_DO_ANYTHING = {
    "sql_header": "set timezone = 'UTC';",
    "quoting": {"identifier": False},
    "engine": "ReplacingMergeTree",
    **dict.fromkeys(("order_by", "predicates", "updated_at", "check_cols", "partitioned_by"), "id"),
    **dict.fromkeys(("clustered_by", "liquid_clustered_by", "bucketed_by"), "id"),
    "strategy": "timestamp",
    "file_format": "delta",
    "table_type": "iceberg",
    "format": "orc",
    "packages": ["holidays"],
    "partition_expiration_days": 7,
    "row_access_policy": "hide on (id)",
    "location": "elsewhere.parquet",
}


@pytest.mark.parametrize("key", LEAVES_THE_RESULT)
def test_a_config_that_leaves_the_columns_and_rows(key):
    outcome = edited(ROW, table(ROW, **{key: LEAVES_THE_RESULT[key]}))
    assert (effects(outcome), doubts(outcome)) == (both("none"), {})


@pytest.mark.parametrize("key", CHOOSES_ROWS)
def test_a_config_that_chooses_the_rows(key):
    outcome = edited(incremental(ROW), incremental(ROW, **{key: CHOOSES_ROWS[key]}))
    assert (effects(outcome), doubts(outcome)) == (both("rows"), {})
    assert impact_of(outcome, "p").reason == f"rows: {key} changed"


@pytest.mark.parametrize("key", MAY_DO_ANYTHING)
def test_a_config_that_no_list_vouches_for(key):
    outcome = edited(ROW, table(ROW, **{key: MAY_DO_ANYTHING[key]}))
    assert (effects(outcome), doubts(outcome)) == (both("unknown"), {"p": "config"})


@pytest.mark.parametrize("materialized", ["view", "ephemeral", "materialized_view", "dynamic_table", "external"])
def test_a_table_may_become_another_relation_that_holds_only_its_query(materialized):
    assert effects(edited(ROW, table(ROW, materialized=materialized))) == both("none")


PRUNING = "delete from {{ this }} where id < 0"
ANALYZING = "analyze {{ this }}"


def with_hooks(before, after):
    return table(ROW, **{"pre-hook": [{"sql": before}], "post-hook": [{"sql": after}]})


@cases(
    ("old", "new", "effect"),
    {
        "a table becomes incremental": (ROW, incremental(ROW), "rows"),
        "an incremental model becomes a table": (incremental(ROW), ROW, "rows"),
        "a table gets a custom materialization": (ROW, table(ROW, materialized="own"), "unknown"),
        "a table loses a custom materialization": (table(ROW, materialized="own"), ROW, "unknown"),
        "a key changes beside an unknown config": (ROW, table(ROW, unique_key="id", unheard_of=1), "unknown"),
        "a key changes beside a harmless config": (ROW, table(ROW, unique_key="id", secure=True), "rows"),
        "a key changes under a hook": (hooked(ROW, PRUNING), hooked(ROW, PRUNING, unique_key="id"), "unknown"),
        "a snapshot has another strategy": (snapshot(ROW), snapshot(ROW, strategy="timestamp"), "unknown"),
        "a harmless post-hook is added": (ROW, hooked(ROW, ANALYZING), "none"),
        "a harmless post-hook is removed": (hooked(ROW, ANALYZING), ROW, "none"),
        "a post-hook that deletes is added": (ROW, hooked(ROW, PRUNING), "unknown"),
        "a post-hook that deletes is removed": (hooked(ROW, PRUNING), ROW, "unknown"),
        "a pre-hook is edited": (
            hooked(ROW, "set timezone = 'UTC'", "pre-hook"),
            hooked(ROW, "set timezone = 'CET'", "pre-hook"),
            "unknown",
        ),
        "a pre-hook is added": (ROW, hooked(ROW, "set timezone = 'UTC'", "pre-hook"), "unknown"),
        "a pre-hook is removed": (hooked(ROW, "set timezone = 'UTC'", "pre-hook"), ROW, "unknown"),
        "a post-hook is edited beside a pre-hook": (
            with_hooks("use a", ANALYZING),
            with_hooks("use a", "vacuum"),
            "none",
        ),
    },
)
def test_the_effect_when(old, new, effect):
    assert effects(edited(old, new)) == both(effect)


def test_an_edit_to_a_config_and_to_a_column_has_the_stronger_effect_and_both_reasons():
    outcome = edited(incremental(ROW), incremental(ROW.replace("2", "3"), unique_key="id"))
    assert effects(outcome) == both("rows")
    reason = impact_of(outcome, "p").reason
    assert (reason.startswith("rows: unique_key changed"), reason.endswith("column amount changed")) == (True, True)


def test_a_config_that_chooses_rows_does_not_weaken_sql_that_is_not_understood():
    assert effects(edited(incremental(ROW), incremental("select frm from from", unique_key="id"))) == both("unknown")


GRANTS = "grant select on {{ this }} to a", "grant select on {{ this }} to b"


@cases(
    ("model", "name", "bodies", "effect"),
    {
        "a post-hook that only grants": (hooked(ROW, "{{ own() }}"), "own", GRANTS, "none"),
        "a post-hook that begins to delete": (hooked(ROW, "{{ own() }}"), "own", (GRANTS[0], PRUNING), "unknown"),
        "a post-hook that stops deleting": (hooked(ROW, "{{ own() }}"), "own", (PRUNING, GRANTS[0]), "unknown"),
        "a pre-hook": (hooked(ROW, "{{ own() }}", "pre-hook"), "own", ("set a = 1", "set a = 2"), "unknown"),
        "a materialization": (table(ROW, materialized="own"), "materialization_own_default", "ab", "unknown"),
        "a strategy": (incremental(ROW, incremental_strategy="own"), "get_incremental_own_sql", "ab", "unknown"),
    },
)
def test_an_edited_macro_of(model, name, bodies, effect):
    before = {"p": model, "c": "select id from @p", **macro(name, bodies[0])}
    assert effects(changed(before, macro(name, bodies[1]))) == both(effect)


@cases(
    ("caller", "name", "key"),
    {
        "an on-run hook": (on_run("{{ own() }}"), "own", ON_RUN_START),
        "a function": (function("{{ own() }}"), "own", "f"),
        "a test, through its materialization": (node(ROW, "test"), "materialization_test_default", "t"),
    },
)
def test_an_edited_macro_may_do_anything_to(caller, name, key):
    assert effects(changed({key: caller, **macro(name, "1")}, macro(name, "2"))) == {key: "unknown"}


def test_an_edited_function_may_do_anything_to_its_callers():
    outcome = changed({"f": function("1"), "c": node(ROW, reads=["f"])}, {"f": function("2")})
    assert effects(outcome) == {"f": "unknown", "c": "unknown"}


RECEIPTS = {"identifier": "receipts", "relation_name": "shop.raw.receipts"}
CAPITALS = {"identifier": "RECEIPTS", "relation_name": "shop.raw.RECEIPTS"}


@cases(
    ("old", "new", "effect"),
    {
        "identifier": ({}, {"identifier": "bills", "relation_name": '"shop"."raw"."bills"'}, "unknown"),
        "schema": ({}, {"schema": "b", "unrendered_schema": "b", "relation_name": '"shop"."b"."receipts"'}, "unknown"),
        "external table": ({}, {"external": {"location": "elsewhere"}}, "unknown"),
        "external_location in its meta": ({}, {"meta": {"external_location": "b.csv"}}, "unknown"),
        "external_location in its config": (
            {},
            {"config": {"meta": {"external_location": "b.csv"}}, "loaded_at_field": "at"},
            "unknown",
        ),
        "external_location for the whole source": (
            {"source_meta": {"external_location": "a.csv"}},
            {"source_meta": {"external_location": "b.csv"}, "loaded_at_field": "at"},
            "unknown",
        ),
        "event_time": ({}, {"config": {"event_time": "at"}}, "unknown"),
        "description": ({}, {"description": "Receipts."}, "none"),
        "other meta": ({}, {"meta": {"owner": "money"}}, "none"),
        "loaded_at_field": ({}, {"loaded_at_field": "at"}, "none"),
    },
)
def test_a_source_with_another(old, new, effect):
    assert effects(changed({"raw": source(**old), "c": "select id from @raw"}, {"raw": source(**new)}))["c"] == effect


@cases(
    ("adapter", "new", "effect"),
    {
        "Snowflake folds it": ("snowflake", CAPITALS, "none"),
        "Postgres folds it": ("postgres", CAPITALS, "none"),
        "BigQuery does not": ("bigquery", CAPITALS, "unknown"),
        "ClickHouse does not": ("clickhouse", CAPITALS, "unknown"),
        "an unknown adapter may not": ("teradata", CAPITALS, "unknown"),
        "quotes keep it": ("postgres", CAPITALS | {"relation_name": 'shop.raw."RECEIPTS"'}, "unknown"),
        "more than the case differs": ("postgres", {"identifier": "B", "relation_name": "shop.raw.B"}, "unknown"),
    },
)
def test_a_source_whose_name_changes_in_case(adapter, new, effect):
    outcome = changed({"raw": source(**RECEIPTS), "c": "select id from @raw"}, {"raw": source(**new)}, adapter)
    assert effects(outcome)["till.receipts"] == effect


def test_a_quoted_source_whose_name_changes_in_case_is_another_table():
    new = source(identifier="RECEIPTS", relation_name='"shop"."raw"."RECEIPTS"')
    assert effects(changed({"c": "select id from @raw"}, {"raw": new}, "postgres"))["c"] == "unknown"


UNIQUE = generic("unique", "p", "id")


def accepting(*values, **options):
    return generic("accepted_values", "p", "id", values=list(values), **options)


@cases(
    ("old", "new", "effect"),
    {
        "a test's arguments": (accepting(1), accepting(1, 2) | {"config": {"tags": ["daily"]}}, "rows"),
        "a test's where": (accepting(1), accepting(1, where="id > 0"), "rows"),
        "a test's macro name": (UNIQUE, generic("not_null", "p", "id"), "rows"),
        "a test's severity": (UNIQUE, UNIQUE | {"config": {"severity": "warn"}}, "rows"),
        "a test's tags": (UNIQUE, UNIQUE | {"config": {"tags": ["daily"]}}, "none"),
        "a unit test's rows": (unit_test_of("p"), unit_test_of("p", expect=[{"id": 1}]), "rows"),
        "a unit test's description": (unit_test_of("p"), having(unit_test_of("p"), description="New."), "none"),
        "a measure": (semantic_model("p", measures=["id"]), semantic_model("p", measures=["amount"]), "rows"),
    },
)
def test_an_edit_to(old, new, effect):
    assert effects(changed({"p": ROW, "t": old}, {"t": new})) == {"t": effect}


def test_a_test_whose_model_argument_is_only_spelled_otherwise_is_the_same():
    new = generic("unique", "p", "id") | {"config": {"tags": ["daily"]}}
    new["fields"]["test_metadata"]["kwargs"]["model"] = '{{ get_where_subquery(ref("p")) }}'
    assert effects(changed({"p": ROW, "t": UNIQUE}, {"t": new})) == {"t": "none"}


@cases(
    "new",
    {
        "alias": moved(ROW, "other"),
        "schema": node(ROW, config={"schema": "b"}, schema="b", relation_name='"shop"."b"."p"'),
        "database": node(ROW, config={"database": "b"}, database="b", relation_name='"b"."main"."p"'),
    },
)
def test_a_reader_that_writes_a_relations_name_differs_with_its(new):
    outcome = edited(ROW, new, {"naming": "select '@p' as id"})
    assert (effects(outcome), doubts(outcome)) == ({"p": "none", "c": "none", "naming": "unknown"}, {})


@cases(
    ("reader", "effect"),
    {
        "its name": ("select 1 as {{ ref('p').name }} from @p", "unknown"),
        "its identifier": ("select 1 as {{ ref('p') .identifier }} from @p", "unknown"),
        "its table": ("select 1 as {{ ref('p').table }} from @p", "unknown"),
        "Jinja that is not understood": ("select {{ tools.columns() }} from @p", "unknown"),
        "Jinja that cannot be read": ("select 1 from @p {% if %}", "unknown"),
        "only another string": ("select 'a' as a, 'b' as b from @p where 'c' > 'd'", "none"),
    },
)
def test_a_reader_of_a_moved_relation_that_holds(reader, effect):
    assert effects(edited(ROW, moved(ROW, "other"), {"c": reader}))["c"] == effect


@pytest.mark.parametrize("sql", ["select '{{ this }}' as id", "select '{{ this.name }}' as id"])
def test_a_moved_model_that_writes_its_own_name_differs(sql):
    assert effects(edited(sql, moved(sql, "other"))) == both("unknown")


def test_a_move_does_not_hide_the_doubt_about_an_unknown_config():
    sql = "select '{{ this }}' as id"
    assert doubts(edited(sql, moved(sql, "other", unheard_of=1))) == {"p": "config"}


def test_another_targets_schema_is_no_move():
    new = node(f"{ROW} -- why", schema="ci", relation_name='"shop"."ci"."p"')
    assert effects(edited(ROW, new, {"c": "select '@p' as id"})) == both("none")


@cases(
    ("expression", "edit"),
    {
        "description": ("model.description", {"description": "New."}),
        "columns": ("model['columns'] | length", {"columns": {"id": {"name": "id"}}}),
        "meta": ("model.meta.a", {"meta": {"a": 1}, "config": {"meta": {"a": 1}}}),
        "config": ("config.get('labels', {}).a", {"config": {"labels": {"a": "b"}}}),
        "fqn": ("model.fqn[1]", {"fqn": ["shop", "marts", "p"]}),
        "description, through a macro": ("described()", {"description": "New."}),
    },
)
def test_a_template_that_reads_its_own_entry_differs_with_its(expression, edit):
    sql = f"select '{{{{ {expression} }}}}' as id"
    assert effects(edited(sql, node(sql, **edit), macro("described", "{{ model.description }}"))) == both("columns")


def test_a_template_that_reads_its_own_entry_is_the_same_while_the_entry_is():
    sql = "select '{{ model.description }}' as id"
    assert effects(edited(sql, f"{sql} -- why")) == both("none")


def test_the_same_text_over_another_parent_is_compared():
    old, new = (node("select id from {{ ref(var('name')) }}", reads=[each]) for each in "ab")
    assert effects(edited(old, new, {"a": ROW, "b": "select 5 as id"}))["p"] != "none"


def test_a_python_model_differs_with_its_code_and_not_with_its_description():
    old = python_model()
    assert effects(edited(old, python_model(code="def model(dbt, session): return 1"))) == both("unknown")
    assert effects(edited(old, having(old, description="New."))) == both("none")


@cases(
    ("old", "new", "reason"),
    {
        "a comment": (ROW, f"{ROW} -- why", "comments and layout only"),
        "a comment and a config": (ROW, view(f"{ROW} -- why"), "the same result"),
        "other Jinja": ("{% set a = 1 %}" + ROW, "{% set a = 2 %}" + ROW, "the same result"),
        "other spaces in Jinja": ("{% set a = 1 %}" + ROW, "{%set a=1%}" + ROW, "comments and layout only"),
        "another name for a CTE": (
            f"with a as ({ROW}) select * from a",
            f"with b as ({ROW}) select * from b",
            "the same result",
        ),
    },
)
def test_the_reason_for_none_after(old, new, reason):
    impact = impact_of(edited(old, new), "p")
    assert (impact.effect, impact.reason, impact.reworded, impact.edited) == ("none", reason, False, True)


@cases(
    ("old", "new", "reworded"),
    {
        "gained, it goes to the warehouse": (ROW, f"\ufeff{ROW}", True),
        "lost, nothing new does": (f"\ufeff{ROW}", ROW, False),
        "kept, nothing new does": (f"\ufeff{ROW}", f"\ufeff{ROW} -- why", False),
    },
)
def test_a_byte_order_mark(old, new, reworded):
    assert impact_of(edited(old, new), "p").reworded == reworded


def test_a_contract_whose_order_changes_unseen_by_dbt_reorders_the_table():
    old, new = (contracted(ROW, **dict.fromkeys(names, "int")) for names in (["id", "amount"], ["amount", "id"]))
    outcome = edited(old, having(new, contract=old["fields"]["contract"]))
    assert (effects(outcome), impact_of(outcome, "p").reason) == ({"p": "columns", "c": "none"}, "columns reordered")


def test_a_space_in_a_snapshots_compiled_string_is_seen():
    old, new = (compiled("select '{{ var('a') }}' as id", f"select '{each}' as id") for each in ("a b", "a  b"))
    assert effects(edited(*(each | {"kind": "snapshot"} for each in (old, new))))["p"] != "none"


def test_an_ephemeral_model_runs_no_hook():
    hook = {"post-hook": [{"sql": PRUNING}]}
    outcome = edited(ephemeral(ROW, **hook), ephemeral(ROW.replace("2", "3"), **hook))
    assert (effects(outcome), unchecked(outcome)) == ({"p": "columns", "c": "none"}, {})
