"""A config or a simple hook that names a missing column is a break, where the adapter uses it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.projects import (
    broken,
    cases,
    changed,
    doubts,
    hooked,
    incremental,
    macro,
    node,
    said,
    snapshot,
    table,
    view,
    write_project_files,
)

ROW = "select 1 as id, 2 as amount"
ALL = "select * from @p"
LOST = {"p": "select 1 as id"}
BATCHES = {"incremental_strategy": "microbatch"}


def later(**config):
    """Return an incremental model whose own run takes a lost column, so that only its config can fail."""
    return incremental(ALL, on_schema_change="append_new_columns", **config)


def merging(**config):
    return later(incremental_strategy="merge", unique_key="id", **config)


def answer(outcome):
    if found := [each for each in outcome.impact.broken if each.kind != "refresh"]:
        assert [each.unique_id.rpartition(".")[2] for each in found] == ["m"]
        return "breaks"
    return "unchecked" if doubts(outcome).get("m") == "config" else "fine"


@cases(
    ("adapter", "model", "expected"),
    {
        "the key of the default merge": ("snowflake", later(unique_key="amount"), "breaks"),
        "the key of the default delete": ("postgres", later(unique_key=["id", "amount"]), "breaks"),
        "one of two keys in one text": ("redshift", later(unique_key="id, amount"), "breaks"),
        "part of a key's expression": ("duckdb", later(unique_key="id || amount"), "breaks"),
        "an unknown function's argument": ("duckdb", later(unique_key="mine(amount)"), "unchecked"),
        "the key of an append": ("duckdb", later(unique_key="amount", incremental_strategy="append"), "fine"),
        "the key of Spark's default": ("spark", later(unique_key="amount"), "fine"),
        "the key of Trino's default": ("trino", later(unique_key="amount"), "fine"),
        "the key of Fabric's default": ("fabric", later(unique_key="amount"), "breaks"),
        "the key of a table": ("duckdb", table(ALL, unique_key="amount"), "fine"),
        "a key that ClickHouse ignores": ("clickhouse", later(unique_key="amount", inserts_only=True), "fine"),
        "the key of a custom strategy": ("duckdb", later(unique_key="amount", incremental_strategy="own"), "unchecked"),
        "an updated column": ("bigquery", merging(merge_update_columns=["amount"]), "breaks"),
        "one that Athena passes over": ("athena", merging(merge_update_columns=["amount"]), "unchecked"),
        "one that no merge updates": ("postgres", later(unique_key="id", merge_update_columns=["amount"]), "fine"),
        "in a predicate": ("snowflake", merging(incremental_predicates=["DBT_INTERNAL_DEST.amount > 0"]), "breaks"),
        "in a predicate's string": ("snowflake", merging(predicates=["DBT_INTERNAL_DEST.id > 'amount'"]), "unchecked"),
        "in a predicate's subquery": ("snowflake", merging(predicates=["1 in (select amount from a.b)"]), "unchecked"),
        "in a merge condition": ("databricks", merging(matched_condition="s.amount > 0", source_alias="s"), "breaks"),
        "in Athena's": ("athena", merging(table_type="iceberg", delete_condition="src.amount = 0"), "breaks"),
        "the batches' own time": ("snowflake", later(event_time="amount", **BATCHES), "breaks"),
        "a time that nothing filters by": ("snowflake", table(ALL, event_time="amount"), "fine"),
        "a snapshot's key": ("duckdb", snapshot(ALL, unique_key="amount"), "breaks"),
        "a snapshot's updated_at": ("duckdb", snapshot(ALL, strategy="timestamp", updated_at="amount"), "breaks"),
        "a column that a snapshot checks": ("duckdb", snapshot(ALL, check_cols=["amount"]), "breaks"),
        "one that it does not": (
            "duckdb",
            snapshot(ALL, strategy="timestamp", updated_at="id", check_cols=["amount"]),
            "fine",
        ),
        "a BigQuery cluster": ("bigquery", table(ALL, cluster_by=["amount"]), "breaks"),
        "a BigQuery partition": ("bigquery", table(ALL, partition_by={"field": "amount"}), "breaks"),
        "a Snowflake cluster": ("snowflake", table(ALL, cluster_by="to_date(amount)"), "breaks"),
        "a view's cluster": ("snowflake", view(ALL, cluster_by="amount"), "fine"),
        "a cluster on DuckDB": ("duckdb", table(ALL, cluster_by="amount"), "unchecked"),
        "a Redshift sort key": ("redshift", table(ALL, sort=["id", "amount"]), "breaks"),
        "a Redshift dist key": ("redshift", table(ALL, dist="amount"), "breaks"),
        "a liquid cluster": ("databricks", table(ALL, liquid_clustered_by="amount"), "breaks"),
        "a Spark bucket": ("spark", table(ALL, clustered_by="amount", buckets=4), "breaks"),
        "one with no count": ("spark", table(ALL, clustered_by="amount"), "fine"),
        "a ClickHouse order": ("clickhouse", table(ALL, order_by="(id, amount)"), "breaks"),
        "one of an engine with none": ("clickhouse", table(ALL, order_by="amount", engine="Log"), "fine"),
        "a Trino partition": ("trino", table(ALL, properties={"partitioning": "ARRAY['day(amount)']"}), "breaks"),
        "an index": ("postgres", table(ALL, indexes=[{"columns": ["amount desc"]}]), "breaks"),
    },
)
def test_a_lost_column_that_was(adapter, model, expected):
    assert answer(changed({"p": ROW, "m": model}, LOST, adapter)) == expected


@cases(
    ("sql", "key", "expected"),
    {
        "no column": (ROW, "amuont", "breaks"),
        "a column in another case": (ROW, "AMOUNT", "fine"),
        "what a source may have": ("select * from @raw", "amuont", "unchecked"),
        "what Jinja may give": ("select 1 as id, {{ a.b() }}", "amuont", "unchecked"),
    },
)
def test_a_new_key_that_names(sql, key, expected):
    assert (
        answer(changed({"m": incremental(sql, unique_key="id")}, {"m": incremental(sql, unique_key=key)})) == expected
    )


def test_no_refresh_is_advised_for_a_key_that_fails_after_one_too():
    outcome = changed({"m": incremental(ROW, unique_key="id")}, {"m": incremental(ROW, unique_key="amuont")})
    assert said(outcome, "broken-column")[0].startswith("m has no column amuont (did you mean amount?)")
    assert outcome.plan.full_refresh == []


def test_a_name_that_the_state_lacked_too_is_no_break():
    old, new = (incremental(sql, unique_key="unseen") for sql in (ROW, ROW.replace("2", "3")))
    assert broken(changed({"m": old}, {"m": new})) == []


def test_a_key_counts_once_a_strategy_begins_to_use_it():
    old, new = (incremental(ROW, unique_key="tpyo", incremental_strategy=each) for each in ("append", "merge"))
    assert broken(changed({"m": old}, {"m": new})) == [("m", "tpyo")]


def test_a_keyword_is_no_column():
    assert broken(changed({}, {"m": snapshot(ROW, updated_at="current_timestamp", check_cols="all")})) == []


def test_a_break_points_at_the_line_that_sets_the_config():
    project_file = "name: shop\nmodels:\n  shop:\n    m:\n      +sort: [id,\n        amount]\n"
    write_project_files({"models/m.sql": "select * from {{ ref('p') }}", "dbt_project.yml": project_file})
    [found] = changed({"p": ROW, "m": table(ALL, sort=["id", "amount"])}, LOST, "redshift").impact.broken
    assert found.source[:3] == ("dbt_project.yml", 6, 9)


@cases(
    ("sql", "config", "expected"),
    {
        "reads it": ("select id from @p", BATCHES, "breaks"),
        "reads it with no filter": ("select id from {{ ref('p').render() }}", BATCHES, "unchecked"),
        "is not batched": ("select id from @p", {}, "fine"),
    },
)
def test_a_parent_loses_its_event_time_under_a_model_that(sql, config, expected):
    model = node(sql, reads=["p"], config={"materialized": "incremental", "event_time": "id", **config})
    before = {"p": table(ROW, event_time="amount"), "m": model}
    assert answer(changed(before, {"p": table(LOST["p"], event_time="amount")}, "snowflake")) == expected


def test_a_parents_new_event_time_must_be_a_column():
    before = {"p": ROW, "m": incremental("select id from @p", event_time="id", **BATCHES)}
    assert broken(changed(before, {"p": table(ROW, event_time="tpyo")}, "snowflake")) == [("m", "tpyo")]


SIMPLE_HOOKS = [
    "create unique index if not exists by_amount on {{ this }} using btree (id, amount desc)",
    "create index on {{ this }} (id) where amount > 0",
    "alter table {{ this }} add constraint pk primary key (amount)",
    "alter table {{ this }} alter column amount set not null",
    "comment on column {{ this }}.amount is 'a; b'",
    "delete from {{ this }} where amount is null",
    "update {{ this }} set id = 1, amount = 0 where id > 1",
    "grant select (amount) on {{ this }} to reporter",
]


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        *((hook, "breaks") for hook in SIMPLE_HOOKS),
        ("{{ indexing('amount') }}", "breaks"),
        ("{% if env_var('A') == 'a' %}{{ indexing('amount') }}{% endif %}", "unchecked"),
        ("alter table {{ this }} add column amount int; create index on {{ this }} (amount)", "unchecked"),
        ("create index on other (amount)", "unchecked"),
        ("create index amount on {{ this }} (id)", "unchecked"),
        ("create index on {{ this }} (id)", "fine"),
    ],
)
def test_a_lost_column_and_the_post_hook(hook, expected):
    indexing = macro("indexing", "create index on {{ this }} ({{ name }})", "name")
    assert answer(changed({"p": ROW, "m": hooked(ALL, hook), **indexing}, LOST, "postgres")) == expected


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from(SIMPLE_HOOKS), st.sampled_from([" ", "\n", " /* a */ ", " -- b\n"]), st.booleans())
def test_a_hook_is_read_whatever_its_layout_and_case(hook, gap, is_upper):
    parts = [(part.upper() if is_upper else part).replace(" ", gap) for part in hook.split("{{ this }}")]
    outcome = changed({"p": ROW, "m": hooked(ALL, "{{ this }}".join(parts) + ";")}, LOST, "postgres")
    assert [column.lower() for _, column in broken(outcome)] == ["amount"]


@cases(
    ("adapter", "sql", "config", "expected"),
    {
        "first": ("athena", ROW, {"partitioned_by": ["id"]}, "breaks"),
        "last": ("athena", ROW, {"partitioned_by": ["AMOUNT"]}, "fine"),
        "last in another order": ("athena", ROW, {"partitioned_by": ["amount", "id"]}, "breaks"),
        "first in Iceberg": ("athena", ROW, {"partitioned_by": ["id"], "table_type": "iceberg"}, "fine"),
        "first in some catalog": ("athena", ROW, {"partitioned_by": ["id"], "catalog_name": "a"}, "unchecked"),
        "first on Trino": ("trino", ROW, {"properties": {"partitioned_by": "ARRAY['id']"}}, "unchecked"),
        "last after a star": ("athena", "select *, 1 as id from @raw", {"partitioned_by": ["id"]}, "fine"),
        "before a star": ("athena", "select 1 as id, * from @raw", {"partitioned_by": ["id"]}, "unchecked"),
    },
)
def test_a_hive_tables_partition_column_that_comes(adapter, sql, config, expected):
    assert answer(changed({}, {"m": table(sql, **config)}, adapter)) == expected
