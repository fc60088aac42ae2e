"""`--skip-unaffected` keeps a model whose query gives the same result, if anything else about its build may differ."""

import pytest

from tests.support.projects import (
    ON_RUN_END,
    ON_RUN_START,
    cases,
    changed,
    compiled,
    contracted,
    ephemeral,
    function,
    generic,
    having,
    hooked,
    incremental,
    kept,
    macro,
    moved,
    node,
    on_run,
    planned,
    python_model,
    said,
    snapshot,
    table,
    unit_test_of,
    view,
)

TOP = "select 1 as id, 2 as amount"
DEARER = {"top": TOP.replace("2", "3")}
COMMENTED = {"top": f"{TOP} -- why"}
IDS = "select id from @top"


def skipping(nodes, edit, adapter="duckdb", **options):
    return changed({"top": TOP, **nodes}, edit, adapter, skip_unaffected=True, **options)


def test_a_model_that_reads_no_changed_column_is_skipped_with_all_below_it():
    outcome = skipping({"m": IDS, "below": "select id from @m", "reader": "select amount from @top"}, DEARER)
    assert (planned(outcome), outcome.plan.skipped) == ({"top", "reader"}, ["model.shop.below", "model.shop.m"])
    assert kept(outcome) == {}


@pytest.mark.parametrize("adapter", ["duckdb", "snowflake", "bigquery", "databricks", "spark", "trino", "athena"])
def test_a_view_that_finds_its_table_by_name_is_skipped(adapter):
    assert planned(skipping({"v": view(IDS)}, DEARER, adapter)) == {"top"}


@pytest.mark.parametrize("adapter", ["postgres", "redshift", "alloydb", "greenplum", "timescaledb"])
def test_a_view_that_is_dropped_with_its_table_is_kept(adapter):
    outcome = skipping({"v": view(IDS)}, DEARER, adapter)
    assert planned(outcome) == {"top", "v"}
    assert "may drop when top is rebuilt" in kept(outcome)["v"]


@cases(
    ("between", "built"),
    {
        "behind an ephemeral model it is dropped": (ephemeral(IDS), {"top", "v"}),
        "behind another view it is dropped": (view(IDS), {"top", "between", "v"}),
        "behind a skipped table it stays": (table(IDS), {"top"}),
    },
)
def test_a_postgres_view_further_from_the_rebuilt_table(between, built):
    assert planned(skipping({"between": between, "v": view("select id from @between")}, DEARER, "postgres")) == built


def test_a_postgres_view_is_dropped_with_a_table_that_is_only_kept():
    nodes = {"m": hooked(IDS, "insert into audit values (1)"), "v": view("select id from @m")}
    assert planned(skipping(nodes, COMMENTED, "postgres")) == {"m", "v"}


@cases(
    ("old", "new"),
    {
        "it has another alias": (TOP, moved(TOP, "other")),
        "it has another schema": (
            TOP,
            node(TOP, config={"schema": "other"}, schema="other", relation_name='"shop"."other"."top"'),
        ),
        "it becomes ephemeral": (TOP, ephemeral(TOP)),
        "it stops being ephemeral": (ephemeral(TOP), TOP),
    },
)
def test_only_the_views_on_a_moved_model_are_kept(old, new):
    readers = {"v": view(IDS), "t": IDS, "e": ephemeral(IDS), "behind": view("select id from @e")}
    outcome = skipping({"top": old, **readers, "second": view("select id from @v")}, {"top": new})
    assert planned(outcome) - {"e", "t"} == {"top", "v", "behind"}
    assert "top in its old place" in kept(outcome)["behind"]


def test_a_table_that_becomes_a_view_stays_where_its_readers_find_it():
    assert planned(skipping({"v": view(IDS)}, {"top": view(TOP)})) == {"top"}


def in_ci(spec, name):
    return having(spec, schema="ci", relation_name=f'"shop"."ci"."{spec["fields"].get("alias", name)}"')


@cases(
    ("top", "built"),
    {
        "the target's schema is no move": (node(COMMENTED["top"]), set()),
        "an alias is a move": (moved(TOP, "other"), {"top", "v"}),
        "a custom schema is a move": (table(TOP, schema="other"), {"top", "v"}),
        "a custom database is a move": (table(TOP, database="other"), {"top", "v"}),
        "a schema that only the written config shows is a move": (
            node(TOP, unrendered_config={"schema": "{{ 'other' }}"}),
            {"top", "v"},
        ),
    },
)
def test_under_another_target(top, built):
    assert planned(skipping({"v": view(IDS)}, {"top": in_ci(top, "top"), "v": in_ci(view(IDS), "v")})) == built


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("tags", ["daily"]),
        ("docs", {"show": False, "node_color": None}),
        ("group", "finance"),
        ("access", "public"),
        ("static_analysis", "unsafe"),
        ("freshness", {"build_after": {"count": 1, "period": "day", "updates_on": "any"}}),
        ("contract", {"enforced": False, "alias_types": False}),
        ("schema", "analytics"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_config_that_reaches_no_warehouse_builds_nothing(key, value):
    assert planned(skipping({"m": IDS}, {"top": table(COMMENTED["top"], **{key: value})})) == set()


APPLIED_BY_A_BUILD = {
    "grants": {"select": ["reader"]},
    "persist_docs": {"relation": True},
    "indexes": [{"columns": ["id"]}],
    "cluster_by": "id",
    "sort": "id",
    "sort_type": "interleaved",
    "dist": "id",
    "labels": {"team": "money"},
    "query_tag": "money",
    "snowflake_warehouse": "large",
    "copy_grants": True,
    "transient": False,
    "unlogged": True,
    "bind": False,
    "secure": True,
    "grant_access_to": [{"project": "a", "dataset": "b"}],
    "on_configuration_change": "fail",
    "meta": {"masked": True},
}


@pytest.mark.parametrize("key", APPLIED_BY_A_BUILD)
def test_a_config_that_only_a_build_applies_keeps_the_model_alone(key):
    outcome = skipping({"m": view(IDS)}, {"top": table(COMMENTED["top"], **{key: APPLIED_BY_A_BUILD[key]})})
    assert (planned(outcome), kept(outcome)) == ({"top"}, {"top": f"its {key} changed"})


@cases(
    ("old", "new"),
    {
        "full_refresh drops its history": (incremental(TOP), incremental(TOP, full_refresh=True)),
        "on_schema_change may drop columns": (incremental(TOP), incremental(TOP, on_schema_change="sync_all_columns")),
        "concurrent_batches may reorder its batches": (incremental(TOP), incremental(TOP, concurrent_batches=True)),
        "a snapshot starts again in another schema": (snapshot(TOP), snapshot(TOP, target_schema="other")),
        "a snapshot starts again in another database": (snapshot(TOP), snapshot(TOP, target_database="other")),
        "it becomes a materialized view": (TOP, table(TOP, materialized="materialized_view")),
        "it was a materialized view": (table(TOP, materialized="materialized_view"), TOP),
    },
)
def test_a_config_that_may_alter_the_rows_keeps_all_below(old, new):
    outcome = skipping({"top": old, "m": IDS, "below": "select id from @m"}, {"top": new})
    assert planned(outcome) == {"top", "m", "below"}
    assert "it is below top (its " in kept(outcome)["below"]


def contracted_view(column=(), **fields):
    spec = contracted(TOP, "view", id="int", amount="int")
    columns = spec["fields"]["columns"]
    return having(spec, columns=columns | {"id": columns["id"] | dict(column)}, **fields)


@cases(
    ("old", "new"),
    {
        "it is newly enforced": (view(TOP), contracted_view()),
        "it is no longer enforced": (contracted_view(), view(TOP)),
        "a column has another type": (contracted_view(), contracted_view({"data_type": "bigint"})),
        "a column is quoted": (contracted_view(), contracted_view({"quote": True})),
        "a column has a constraint": (contracted_view(), contracted_view({"constraints": [{"type": "not_null"}]})),
        "the model has a constraint": (
            contracted_view(),
            contracted_view(constraints=[{"type": "unique", "columns": ["id"]}]),
        ),
        "its types are no longer aliased": (
            contracted_view(),
            contracted_view(contract={"enforced": True, "alias_types": False, "checksum": "other"}),
        ),
    },
)
def test_an_edited_contract_keeps_all_below(old, new):
    outcome = skipping({"top": old, "m": IDS}, {"top": new | {"sql": COMMENTED["top"]}})
    assert kept(outcome) == {"top": "its contract changed", "m": "it is below top (its contract changed)"}


def test_a_quote_that_is_spelled_out_as_false_is_no_edit_to_a_contract():
    edited = contracted_view({"quote": False}) | {"sql": COMMENTED["top"]}
    assert planned(skipping({"top": contracted_view()}, {"top": edited})) == set()


def documented(persisted, description="", **column):
    columns = {"id": {"name": "id", **column}}
    return node(TOP, config={"persist_docs": persisted}, description=description, columns=columns)


@cases(
    ("persisted", "edit", "built"),
    {
        "the model's, persisted": ({"relation": True, "columns": False}, {"description": "New."}, {"top"}),
        "the model's, with persisting turned off": ({"relation": False}, {"description": "New."}, set()),
        "the model's, not persisted": ({}, {"description": "New."}, set()),
        "a column's, persisted": ({"columns": True}, {"columns": {"id": {"name": "id", "description": "A"}}}, {"top"}),
        "an empty one, persisted": ({"columns": True}, {"columns": {"id": {"name": "id", "description": ""}}}, set()),
    },
)
def test_an_edited_description(persisted, edit, built):
    edited = having(documented(persisted), **edit) | {"sql": COMMENTED["top"]}
    assert planned(skipping({"top": documented(persisted), "m": IDS}, {"top": edited})) == built


@cases(
    ("column", "built"),
    {
        "policy_tags is applied": ({"policy_tags": ["secret"]}, {"top"}),
        "meta may be applied": ({"meta": {"masked": True}}, {"top"}),
        "a mask in its config is applied": ({"config": {"column_mask": "hide"}}, {"top"}),
        "description is not": ({"description": "New."}, set()),
        "doc_blocks is not": ({"doc_blocks": ["doc.shop.id"]}, set()),
        "data_type without a contract is not": ({"data_type": "int"}, set()),
        "constraints without a contract is not": ({"constraints": [{"type": "not_null"}]}, set()),
        "quote is not": ({"quote": True}, set()),
        "tags is not": ({"tags": ["key"], "config": {"tags": ["key"]}}, set()),
        "granularity is not": ({"granularity": "day"}, set()),
    },
)
def test_a_setting_of_a_column(column, built):
    edited = documented({}, **column) | {"sql": COMMENTED["top"]}
    assert planned(skipping({"m": IDS}, {"top": edited})) == built


def test_another_latest_version_keeps_the_model_alone():
    outcome = skipping({"top": node(TOP, latest_version=1), "m": IDS}, {"top": node(TOP, latest_version=2)})
    assert (planned(outcome), "latest version" in kept(outcome)["top"]) == ({"top"}, True)


FOREIGN_KEY = [{"type": "foreign_key", "columns": ["id"], "expression": "other (id)"}]
KEYED = contracted(IDS, id="int")


@cases(
    ("model", "built"),
    {
        "on the model": (having(KEYED, constraints=[{"type": "unique"}, *FOREIGN_KEY]), {"top", "m"}),
        "on a column": (
            having(KEYED, columns={"id": {"name": "id", "data_type": "int", "constraints": FOREIGN_KEY}}),
            {"top", "m"},
        ),
        "without a contract it is never made": (node(IDS, constraints=FOREIGN_KEY), {"top"}),
        "a primary key refers to nothing": (having(KEYED, constraints=[{"type": "primary_key"}]), {"top"}),
    },
)
def test_a_foreign_key_is_dropped_with_the_table_that_it_refers_to(model, built):
    assert planned(skipping({"m": model, "below": "select id from @m"}, DEARER, "postgres")) == built


@cases(
    ("nodes", "edit", "built"),
    {
        "other words may be refused": ({}, {"top": f"select * from ({TOP}) as q"}, {"top"}),
        "a comment cannot be": ({}, COMMENTED, set()),
        "the readers of a reworded ephemeral model hold its words": (
            {"top": ephemeral(TOP), "e": ephemeral(IDS), "inlining": "select id from @e"},
            {"top": ephemeral(f"select * from ({TOP}) as q")},
            {"top", "m", "e", "inlining"},
        ),
        "so do those of one with a changed column that they do not read": (
            {"top": ephemeral(TOP)},
            {"top": ephemeral(DEARER["top"])},
            {"top", "m"},
        ),
        "those of a commented one have nothing new": (
            {"top": ephemeral(TOP)},
            {"top": ephemeral(COMMENTED["top"])},
            set(),
        ),
    },
)
def test_new_words(nodes, edit, built):
    assert planned(skipping({"m": IDS, "below": "select id from @m", **nodes}, edit)) == built


def test_an_unchecked_model_is_kept_for_its_doubt():
    indexed = hooked(IDS, "create index on {{ this }} (amount)")
    outcome = skipping({"m": table(IDS, sort="id"), "n": indexed}, {"top": "select 1 as id"})
    assert (planned(outcome), "names amount" in kept(outcome)["n"]) == ({"top", "n"}, True)


@cases(
    ("middle", "end", "built"),
    {
        "a table between two that are built": (IDS, "select m.id, amount from @m, @top", {"top", "m", "end"}),
        "a view between them": (view(IDS), "select m.id, amount from @m, @top", {"top", "m", "end"}),
        "an ephemeral model has no old data": (ephemeral(IDS), "select m.id, amount from @m, @top", {"top", "end"}),
        "a table with nothing built below it": (IDS, "select amount from @top", {"top", "end"}),
    },
)
def test_a_deferred_model_would_mix_old_data_with_new(middle, end, built):
    assert planned(skipping({"m": middle, "end": end}, DEARER)) == built


def test_a_model_that_the_job_selects_for_itself_puts_nothing_between():
    nodes = {"first": TOP, "top": f"{TOP} from @first", "end": "select id from @top"}
    edit = {"top": f"{TOP} from @first -- why", "end": "select id + 1 as id from @top"}
    assert planned(skipping(nodes, edit, select=["state:modified+", "first"])) == {"first", "end"}


@cases(
    ("test", "built"),
    {
        "on a built model it runs": (generic("unique", "top", "id"), {"top", "t"}),
        "on a skipped model it is skipped": (generic("unique", "m", "id"), {"top"}),
        "with one built parent of two it runs": (node("select 1 from @m join @top using (id)", "test"), {"top", "t"}),
        "a unit test runs with its model if an input changed": (unit_test_of("m"), {"top", "m", "t"}),
        "a unit test further down is skipped": (unit_test_of("below"), {"top"}),
    },
)
def test_an_unchanged_test(test, built):
    assert planned(skipping({"m": IDS, "below": "select id from @m", "t": test}, DEARER)) == built


def test_a_unit_test_runs_if_an_input_changed_behind_an_ephemeral_model():
    nodes = {"e": ephemeral(IDS), "m": "select id from @e", "t": unit_test_of("m")}
    assert planned(skipping(nodes, DEARER)) == {"top", "m", "t"}


def test_a_test_runs_on_a_changed_model_that_the_job_leaves_out():
    outcome = skipping({"t": generic("unique", "top", "id")}, DEARER, exclude=["top"], indirect_selection="empty")
    assert planned(outcome) == {"t"}


@cases(
    ("old", "new", "built"),
    {
        "a data test runs alone": (node(IDS, "test"), node(f"{IDS} -- why", "test"), {"t"}),
        "a unit test brings its model": (unit_test_of("top"), unit_test_of("top", expect=[{"id": 1}]), {"t", "top"}),
    },
)
def test_an_edited_test_on_a_skipped_model(old, new, built):
    assert planned(skipping({"t": old}, COMMENTED | {"t": new})) == built


@cases(
    "reader",
    {
        "a snapshot": snapshot(IDS),
        "a Python model": python_model("top"),
        "a function": function("(select max(id) from @top)"),
    },
)
def test_only_a_sql_model_is_ever_skipped(reader):
    assert planned(skipping({"m": reader, "below": "select id from @m"}, COMMENTED)) == {"m"}


def test_a_seed_with_a_new_description_is_loaded_again_and_its_readers_are_not():
    old, new = (node(kind="seed", config={"persist_docs": {"relation": True}}, description=each) for each in "ab")
    assert planned(skipping({"top": old, "m": IDS}, {"top": new})) == {"top"}


def test_a_model_that_was_disabled_is_new():
    assert planned(skipping({"m": table(IDS, enabled=False)}, {"m": IDS})) == {"m"}


DBT = macro("dbt.create_table_as") | macro("dbt.test_unique")


@cases(
    ("before", "after", "cause"),
    {
        "an on-run-start hook is edited": (
            {ON_RUN_START: on_run("set threads = 1")},
            {ON_RUN_START: on_run("set threads = 2")},
            "hook changed",
        ),
        "an on-run-end hook is added": ({}, {ON_RUN_END: on_run("call tidy()")}, "hook changed"),
        "an on-run-start hook is removed": ({ON_RUN_START: on_run("use a")}, {ON_RUN_START: None}, "hook changed"),
        "an override is edited": (macro("create_table_as", "a"), macro("create_table_as", "b"), "dbt itself calls"),
        "an override is added": ({}, macro("duckdb__create_table_as"), "dbt itself calls"),
        "an override is removed": (macro("create_table_as"), {"create_table_as": None}, "dbt itself calls"),
    },
)
def test_nothing_is_skipped_when(before, after, cause):
    outcome = skipping({**DBT, "m": IDS, **before}, DEARER | after)
    assert (planned(outcome) >= {"top", "m"}, outcome.plan.skipped) == (True, [])
    assert cause in said(outcome, "plan-limited")[0]


@cases(
    ("before", "after"),
    {
        "an on-run hook stays as it was": ({ON_RUN_START: on_run("set threads = 1")}, {}),
        "an override of a generic test is edited": (macro("test_unique", "a"), macro("test_unique", "b")),
        "a macro that nothing calls is edited": (macro("unused", "a"), macro("unused", "b")),
    },
)
def test_skipping_goes_on_when(before, after):
    assert planned(skipping({**DBT, "m": IDS, **before}, DEARER | after)) == {"top"}


def test_a_changed_macro_of_dbts_own_keeps_its_caller_and_all_below():
    nodes = {"top": "select {{ dbt.hash('1') }} as id", "m": IDS, **macro("dbt.hash", "md5")}
    outcome = skipping(nodes, macro("dbt.hash", "sha1"))
    assert planned(outcome) == {"top", "m"}
    assert "dbt's own macros" in kept(outcome)["m"]


def test_an_edited_macro_of_a_harmless_hook_keeps_the_model():
    nodes = {"top": hooked(TOP, "{{ granting() }}"), **macro("granting", "grant select on {{ this }} to a")}
    outcome = skipping(nodes, macro("granting", "grant select on {{ this }} to b"))
    assert kept(outcome) == {"top": "a macro of its hooks or materialization changed"}


def test_the_same_latest_version_is_no_edit():
    assert (
        planned(skipping({"top": node(TOP, latest_version=2)}, {"top": node(COMMENTED["top"], latest_version="2")}))
        == set()
    )


def test_an_edited_naming_macro_moves_a_model_under_another_target_too():
    def in_ci_database(spec, name):
        return having(spec, database="ci", schema="other", relation_name=f'"ci"."other"."{name}"')

    before = {"v": view(IDS), **macro("generate_schema_name", "a")}
    after = {"top": in_ci_database(node(TOP), "top"), "v": in_ci_database(view(IDS), "v")}
    assert kept(skipping(before, after | macro("generate_schema_name", "b"))) == dict.fromkeys(
        ("top", "v"), "its name or schema changed"
    )


@cases(
    ("old", "new"),
    {
        "dbt selects it, for its line endings": (
            node("select 1\nfrom @top", "test"),
            node("select 1\r\nfrom @top", "test"),
        ),
        "dbt misses it, for its rendered severity": tuple(
            node(IDS, "test", config={"severity": each}, unrendered_config={"severity": "{{ var('a') }}"})
            for each in ("warn", "error")
        ),
    },
)
def test_a_test_on_a_skipped_model_runs_if(old, new):
    assert planned(skipping({"t": old}, COMMENTED | {"t": new})) == {"t"}


def test_hidden_work_is_doubted_below_a_model_whose_var_changed_a_column():
    hook = {"post-hook": [{"sql": "insert into audit values (1)"}]}
    old, new = (compiled("select 1 as id, {{ var('a') }} as b", f"select 1 as id, {b} as b", **hook) for b in (1, 2))
    assert planned(skipping({"top": old, "m": IDS}, {"top": new})) == {"top", "m"}
