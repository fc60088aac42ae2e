"""The configs that name columns, in one table, with the adapters, materializations and strategies that use each.

A name that the node lacks is a break only under a row that fits. Where an adapter has rows for a key and none fits,
dbt does not read the key. Where it has none, nothing is known, and the name is unchecked.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from manifest_guard.engines.kept_relations import Condition, RunSetup
from manifest_guard.manifest.entry import text


class ColumnConfig(NamedTuple):
    """One row of the table. Each rests on the same source as the adapter's rows in `kept_relations.py`."""

    keys: tuple[str, ...]
    adapters: tuple[str, ...]
    materializations: tuple[str, ...]
    strategies: tuple[str, ...] = ()
    """The strategies that use it, or none if all do."""
    form: Literal["names", "expressions", "conditions"] = "names"
    """What dbt's statement takes in each item of its value."""
    is_for_later_runs: bool = False
    """Whether a run over an existing table needs the columns in that table. Otherwise they serve only to create it."""
    when: Condition | None = None


_WITH_DBTS_MERGE = ("bigquery", "fabric", "postgres", "redshift", "snowflake", "sqlserver", "trino")
_SPARKS = ("spark", "databricks")
_ADAPTERS = (*_WITH_DBTS_MERGE, *_SPARKS, "athena", "clickhouse", "duckdb")
_WITH_DELETE_INSERT = ("databricks", "duckdb", "fabric", "postgres", "redshift", "snowflake", "sqlserver", "trino")
# Their microbatch is a merge, if it has a key.
_MERGING_BATCHES = ("fabric", "postgres")
# Their microbatch first deletes the rows of the batch.
_DELETING_BATCHES = ("databricks", "duckdb", "redshift", "snowflake", "sqlserver", "trino")
_TABLES = ("table", "incremental", "snapshot")
_PREDICATES = ("incremental_predicates", "predicates")


def _has_key(setup: RunSetup) -> bool:
    return bool(setup.config.get("unique_key"))


def _matches_by_key(setup: RunSetup) -> bool:
    return not setup.config.get("merge_on_using_columns")


def _replaces_rows(setup: RunSetup) -> bool:
    return _has_key(setup) and not setup.config.get("inserts_only")


def _is_iceberg(setup: RunSetup) -> bool:
    return text(setup.config.get("table_type")).lower() == "iceberg"


def _is_merge_tree(setup: RunSetup) -> bool:
    return "MergeTree" in (text(setup.config.get("engine")) or "MergeTree")


def _later(
    keys: tuple[str, ...],
    adapters: tuple[str, ...],
    strategies: tuple[str, ...],
    form: Literal["names", "expressions", "conditions"] = "names",
    when: Condition | None = None,
) -> ColumnConfig:
    """Return the row of a config that only an incremental model's later runs read."""
    return ColumnConfig(keys, adapters, ("incremental",), strategies, form, is_for_later_runs=True, when=when)


# fmt: off
COLUMN_CONFIGS = (
    # How a later run matches and updates rows.
    _later(("unique_key",), (*_WITH_DBTS_MERGE, *_SPARKS, "athena"), ("merge",)),
    _later(("unique_key",), ("duckdb",), ("merge",), when=_matches_by_key),
    _later(("unique_key",), _WITH_DELETE_INSERT, ("delete+insert",), "expressions"),
    _later(("unique_key",), _MERGING_BATCHES, ("microbatch",)),
    _later(("unique_key",), ("athena",), ("microbatch",), when=_is_iceberg),
    _later(("unique_key",), ("clickhouse",), ("default", "legacy", "delete+insert", "microbatch"), "expressions",
           _replaces_rows),
    _later(("merge_on_using_columns",), ("duckdb",), ("merge",)),
    _later(("merge_update_columns",), _WITH_DBTS_MERGE, ("merge",), when=_has_key),
    _later(("merge_update_columns",), _MERGING_BATCHES, ("microbatch",), when=_has_key),
    _later(("merge_update_columns",), (*_SPARKS, "duckdb"), ("merge",),
           when=lambda setup: not setup.is_on("skip_matched_step") and not setup.config.get("merge_clauses")),
    _later(("overwrite_columns",), ("snowflake",), ("insert_overwrite",)),

    # Conditions of a later run.
    _later(_PREDICATES, (*_WITH_DBTS_MERGE, *_SPARKS, "duckdb", "athena"), ("merge",), "conditions",
           lambda setup: _has_key(setup) or setup.adapter != "snowflake"),
    _later(_PREDICATES, _WITH_DELETE_INSERT, ("delete+insert",), "conditions", _has_key),
    _later(_PREDICATES, (*_MERGING_BATCHES, *_DELETING_BATCHES), ("microbatch", "replace_where"), "conditions"),
    _later(_PREDICATES, ("athena",), ("microbatch",), "conditions", _is_iceberg),
    _later(_PREDICATES, ("clickhouse",), ("default", "delete+insert", "microbatch"), "conditions", _replaces_rows),
    _later(("matched_condition",), ("databricks",), ("merge",), "conditions",
           lambda setup: not setup.is_on("skip_matched_step")),
    _later(("not_matched_condition",), ("databricks",), ("merge",), "conditions",
           lambda setup: not setup.is_on("skip_not_matched_step")),
    _later(("not_matched_by_source_condition",), ("databricks",), ("merge",), "conditions",
           lambda setup: setup.config.get("not_matched_by_source_action")),
    _later(("delete_condition", "update_condition", "insert_condition"), ("athena",), ("merge", "microbatch"),
           "conditions", _is_iceberg),
    _later(("delete_condition",), ("fabric",), ("merge",), "conditions"),
    _later(("merge_update_condition", "merge_insert_condition"), ("duckdb",), ("merge",), "conditions",
           lambda setup: not setup.config.get("merge_clauses")),

    # A microbatch model's own `event_time`. dbt itself filters each parent by the parent's, on any adapter.
    _later(("event_time",), (*_DELETING_BATCHES, "clickhouse"), ("microbatch",), "expressions",
           lambda setup: setup.adapter != "clickhouse" or _replaces_rows(setup)),
    _later(("event_time",), ("fabric",), ("microbatch",), when=lambda setup: not _has_key(setup)),

    # Snapshots. Only the key is read from the table before dbt adds the new columns to it.
    ColumnConfig(("unique_key",), _ADAPTERS, ("snapshot",), ("timestamp", "check"), "expressions",
                 is_for_later_runs=True,  # dbt-clickhouse writes a list into the SQL as an array of strings.
                 when=lambda setup: setup.adapter != "clickhouse" or text(setup.config.get("unique_key"))),
    ColumnConfig(("updated_at",), _ADAPTERS, ("snapshot",), ("timestamp", "check"), "expressions"),
    ColumnConfig(("check_cols",), _ADAPTERS, ("snapshot",), ("check",), "expressions"),

    # How the warehouse lays a table out.
    ColumnConfig(("partition_by", "cluster_by"), ("bigquery",), (*_TABLES, "materialized_view")),
    ColumnConfig(("cluster_by",), ("snowflake",), (*_TABLES, "dynamic_table"), form="expressions"),
    ColumnConfig(("sort", "dist"), ("redshift",), (*_TABLES, "materialized_view")),
    ColumnConfig(("partition_by",), _SPARKS, (*_TABLES, "seed", "materialized_view", "streaming_table"),
                 form="expressions"),
    ColumnConfig(("clustered_by",), _SPARKS, (*_TABLES, "seed"), when=lambda setup: setup.config.get("buckets")),
    ColumnConfig(("liquid_clustered_by",), ("databricks",), (*_TABLES, "materialized_view", "streaming_table")),
    ColumnConfig(("order_by", "partition_by", "primary_key"), ("clickhouse",), (*_TABLES, "materialized_view"),
                 form="expressions", when=_is_merge_tree),
    ColumnConfig(("order_by", "partition_by"), ("clickhouse",), ("seed",), form="expressions", when=_is_merge_tree),
    ColumnConfig(("partitioned_by", "bucketed_by"), ("athena",), _TABLES, form="expressions"),
    ColumnConfig(("properties",), ("trino",), (*_TABLES, "seed", "materialized_view"), form="expressions"),
    ColumnConfig(("indexes",), ("postgres",), (*_TABLES, "seed", "materialized_view"), form="expressions"),
    ColumnConfig(("indexes",), ("duckdb",), (*_TABLES, "seed"), form="expressions",
                 when=lambda setup: not setup.lacks_code("duckdb__get_create_index_sql")),
)
# fmt: on

COLUMN_CONFIG_KEYS = tuple(dict.fromkeys(key for row in COLUMN_CONFIGS for key in row.keys))
"""Each config that names columns on some adapter."""
MERGE_ALIASES = ("dbt_internal_dest", "dbt_internal_target", "dbt_incremental_target", "target")
"""What a condition may call the existing table."""
QUERY_ALIASES = ("dbt_internal_source", "src")
"""What a condition may call the query."""


def find_column_config(setup: RunSetup, key: str) -> ColumnConfig | None:
    """Return the row by which dbt uses this config of a node, or None if no row fits."""
    for row in _list_rows(setup.adapter, key):
        if setup.materialized not in row.materializations:
            continue
        if row.strategies and setup.strategy not in row.strategies:
            continue
        if row.when is None or row.when(setup):
            return row
    return None


def has_rows_for(adapter: str, key: str) -> bool:
    """Return True if the table says where this adapter uses the config, and so where it does not."""
    return any(_list_rows(adapter, key))


def is_hive_table(setup: RunSetup) -> bool | None:
    """Return whether `partitioned_by` must name the query's last columns in order, or None if that is not known."""
    if setup.materialized not in ("table", "incremental") or setup.adapter not in ("athena", "trino"):
        return False
    if setup.adapter == "trino":  # Its Delta Lake connector has the same property, and takes any order.
        return None
    if table_type := text(setup.config.get("table_type")).lower():
        return table_type == "hive"
    return None if setup.config.get("catalog_name") else True


def _list_rows(adapter: str, key: str) -> Iterator[ColumnConfig]:
    return (row for row in COLUMN_CONFIGS if key in row.keys and adapter in row.adapters)
