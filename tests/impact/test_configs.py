"""A column that a config names may decide a table's rows, and the table may need it."""

import pytest

from tests.support.projects import (
    broken,
    cases,
    changed,
    doubts,
    effects,
    incremental,
    snapshot,
    table,
    unchecked,
    view,
)

ROW = "select 1 as id, 2 as amount"
ALL = "select * from @p"
LOST = {"p": "select 1 as id"}


def effect_below(model, column="amount", parent='select 1 as id, {} as "{}"'):
    """Return the effect on a reader of `id`, when another column that the model passes on changes."""
    before = {"p": parent.format(2, column), "m": model, "c": "select id from @m"}
    return effects(changed(before, {"p": parent.format(3, column)}))["c"]


DECIDES_KEPT_ROWS = [
    *("unique_key", "incremental_predicates", "predicates", "event_time", "partition_by", "partitioned_by"),
    *("clustered_by", "liquid_clustered_by", "bucketed_by"),
]


@pytest.mark.parametrize("key", DECIDES_KEPT_ROWS)
def test_a_key_decides_rows_only_where_old_rows_stay(key):
    assert effect_below(incremental(ALL, **{key: "amount"})) == "rows"
    assert effect_below(table(ALL, **{key: "amount"})) == "none"


@pytest.mark.parametrize("key", ["updated_at", "check_cols", "order_by"])
def test_a_key_that_decides_rows_in_any_table(key):
    assert effect_below(table(ALL, **{key: "amount"})) == "rows"


@pytest.mark.parametrize("key", ["sort", "dist", "sort_type", "grant_access_to"])
def test_a_key_that_decides_no_rows_even_where_old_ones_stay(key):
    assert effect_below(incremental(ALL, **{key: "amount"})) == "none"


@cases(
    ("model", "effect"),
    {
        "partitions that expire": (table(ALL, partition_by={"field": "amount"}, partition_expiration_days=7), "rows"),
        "an unknown config of a table": (table(ALL, ttl="AMOUNT + 1"), "rows"),
        "an unknown config of a view": (view(ALL, row_filter="amount > 1"), "rows"),
        "a list in a mapping": (table(ALL, policy={"on": ["amount"]}), "rows"),
        "the key of a mapping": (table(ALL, policy={"amount": 1}), "none"),
        "a description in a mapping": (table(ALL, policy={"description": "amount"}), "none"),
        "a label in a mapping": (table(ALL, policy={"label": "amount"}), "none"),
        "merge_update_columns": (incremental(ALL, merge_update_columns=["amount"]), "none"),
        "merge_exclude_columns": (incremental(ALL, merge_exclude_columns=["amount"]), "none"),
        "column_types": (table(ALL, column_types={"id": "amount"}), "none"),
        "a harmless pre-hook": (table(ALL, **{"pre-hook": [{"sql": "set a = amount"}]}), "none"),
        "a harmless post-hook": (table(ALL, **{"post-hook": [{"sql": "create index on t (amount)"}]}), "none"),
        "a header that queries nothing": (table(ALL, sql_header="set a = amount;"), "none"),
        "cluster_by": (incremental(ALL, cluster_by="amount"), "none"),
    },
)
def test_a_changed_column_that_is_named_by(model, effect):
    assert effect_below(model) == effect


@cases(
    ("config", "effect"),
    {
        "microbatch filters each parent": ({"incremental_strategy": "microbatch"}, "rows"),
        "a predicate may query a parent": ({"incremental_predicates": ["id in (select 1)"]}, "rows"),
        "a plain predicate reads only the model": ({"incremental_predicates": ["id > 1"]}, "none"),
        "a table is never batched": ({"incremental_strategy": "microbatch", "materialized": "table"}, "none"),
    },
)
def test_a_parents_column_that_the_query_leaves_out(config, effect):
    assert effect_below(incremental("select id from @p", **config)) == effect


def test_a_key_may_be_among_the_columns_that_only_the_warehouse_knows():
    old, new = (f"select 1 as id, {each}.* from @raw a, @raw b" for each in "ab")
    outcome = changed({"m": incremental(old, unique_key="k")}, {"m": incremental(new, unique_key="k")})
    assert effects(outcome) == {"m": "rows"}


def test_any_changed_column_of_a_snapshot_makes_new_rows():
    assert effect_below(snapshot(ALL)) != "none"
    assert effect_below(snapshot("select id from @p")) == "none"


# Each value holds a word that is also the name of a column.
NAMES_NO_COLUMN = {
    **dict.fromkeys(("database", "schema", "alias", "target_database", "target_schema"), ("amount", "amount")),
    **dict.fromkeys(("query_tag", "snowflake_warehouse", "group"), ("amount", "amount")),
    "access": ("protected", "protected"),
    "grants": ({"select": ["amount"]}, "amount"),
    "labels": ({"about": "amount"}, "amount"),
    "tags": (["amount"], "amount"),
    "materialized": ("table", "table"),
    "incremental_strategy": ("append", "append"),
    "on_schema_change": ("fail", "fail"),
    "on_configuration_change": ("apply", "apply"),
    "batch_size": ("day", "day"),
    "begin": ("2020-01-01", "2020"),
    "file_format": ("delta", "delta"),
    "table_type": ("hive", "hive"),
    "format": ("parquet", "parquet"),
    "packages": (["holidays"], "holidays"),
    "static_analysis": ("off", "off"),
    "strategy": ("check", "check"),
}


@pytest.mark.parametrize("key", NAMES_NO_COLUMN)
def test_a_config_that_only_shares_a_word_with_a_lost_column(key):
    value, column = NAMES_NO_COLUMN[key]
    before = {"p": f'select 1 as id, 2 as "{column}"', "m": table(ALL, **{key: value}), "c": "select id from @m"}
    outcome = changed(before, LOST)
    assert (effects(outcome)["c"], doubts(outcome)) == ("none", {})


@cases("edit", {"gone": LOST, "retyped": {"p": "select 1 as id, '2'::text as amount"}})
def test_any_other_config_is_in_doubt_when_a_column_that_it_names_is(edit):
    outcome = changed({"p": "select 1 as id, 2::int as amount", "m": table(ALL, zorder="Amount")}, edit)
    assert (doubts(outcome), "its zorder names amount" in unchecked(outcome)["m"]) == ({"m": "config"}, True)


@pytest.mark.parametrize(
    "key",
    [*DECIDES_KEPT_ROWS, "updated_at", "check_cols", "merge_update_columns", "sort", "dist", "order_by", "cluster_by"],
)
def test_on_an_adapter_with_no_rows_a_config_that_lists_a_missing_column_is_a_doubt(key):
    outcome = changed({}, {"sound": table(ROW, **{key: "ID"}), "slip": table(ROW, **{key: "tpyo"})}, "alloydb")
    assert doubts(outcome) == {"slip": "config"}
    assert f"its {key} names tpyo" in unchecked(outcome)["slip"]


@cases(
    ("config", "reason"),
    {
        "a partition's field": ({"partition_by": {"field": "tpyo", "data_type": "date"}}, "names tpyo"),
        "an index's columns": ({"indexes": [{"columns": ["id", "tpyo"]}]}, "names tpyo"),
        "the second of two in one text": ({"cluster_by": "id, tpyo"}, "names tpyo"),
        "an expression": ({"cluster_by": "coalesce(id, amount)"}, "a new expression"),
        "two known names in one text": ({"cluster_by": "id, amount"}, None),
        "quoted names": ({"cluster_by": ['"id"', "`amount`"]}, None),
        "the word all": ({"dist": "ALL"}, None),
        "the word even": ({"dist": "even"}, None),
        "the word auto": ({"dist": "auto"}, None),
    },
)
def test_a_new_config_that_lists(config, reason):
    found = changed({}, {"m": table(ROW, **config)}, "alloydb").impact.unchecked
    assert [(each.kind, reason in each.reason) for each in found] == ([("config", True)] if reason else [])


def test_a_name_that_the_config_already_listed_raises_no_doubt():
    old, new = (table(f"select {each} as id", cluster_by="lower(unseen)") for each in (1, 2))
    assert doubts(changed({"m": old}, {"m": new})) == {}


def test_a_snapshots_new_config_is_checked_too():
    assert broken(changed({}, {"s": snapshot(ROW, unique_key="tpyo")})) == [("s", "tpyo")]


@pytest.mark.parametrize(
    "strategy", [None, "default", "append", "merge", "delete+insert", "microbatch", "insert_overwrite"]
)
def test_a_strategy_of_dbts_own_raises_no_doubt(strategy):
    assert doubts(changed({}, {"m": incremental(ROW, incremental_strategy=strategy)}, "snowflake")) == {}


@cases(
    ("old", "new", "expected"),
    {
        "on a new model": (None, incremental(ROW, incremental_strategy="own"), {"m": "config"}),
        "that the adapter lacks": (None, incremental(ROW, incremental_strategy="insert_overwrite"), {"m": "config"}),
        "on a table, which does not run it": (None, table(ROW, incremental_strategy="own"), {}),
        "that the model already had": (
            incremental(ROW, incremental_strategy="own"),
            incremental(f"{ROW} -- why", incremental_strategy="own"),
            {},
        ),
    },
)
def test_an_unknown_strategy(old, new, expected):
    assert doubts(changed({"m": old}, {"m": new})) == expected


def test_a_snapshot_that_checks_all_columns_needs_none_of_that_name():
    assert broken(changed({"p": 'select 1 as id, 2 as "all"', "m": snapshot(ALL, check_cols="all")}, LOST)) == []


def test_a_key_that_jinja_may_still_give_is_no_break():
    old, new = (incremental(f"select 1 as id, {each}", unique_key="amount") for each in ("2 as amount", "{{ a.b() }}"))
    assert broken(changed({"m": old}, {"m": new})) == []


def test_a_commented_hive_table_is_not_in_doubt_for_its_partitions():
    old, new = (table(sql, partitioned_by=["amount"]) for sql in (ROW, f"{ROW} -- why"))
    assert doubts(changed({"m": old}, {"m": new}, "athena")) == {}
