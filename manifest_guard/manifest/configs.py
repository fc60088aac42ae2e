"""What each config is known to do to a node's table. A key that is in no list here is taken to do anything."""

import re
from collections.abc import Mapping

# Changes to these alter no table, test or query.
COSMETIC = frozenset(
    (
        *("description", "source_description", "label", "meta", "tags", "docs", "group", "columns", "fqn"),
        *("owner", "maturity", "url", "loader", "static_analysis"),
    )
)

# With these changed, a relation still holds the same columns and rows.
LEAVES_RESULT = COSMETIC | {
    *("database", "schema", "alias", "target_database", "target_schema", "enabled", "access", "contract", "freshness"),
    *("grants", "copy_grants", "grant_access_to", "persist_docs", "labels", "query_tag", "snowflake_warehouse"),
    *("indexes", "cluster_by", "sort", "sort_type", "dist", "transient", "unlogged", "secure", "bind"),
    *("on_schema_change", "on_configuration_change", "full_refresh", "concurrent_batches", "latest_version"),
}
# With these changed, it has the same columns.
CHOOSES_ROWS = {
    *("materialized", "unique_key", "incremental_strategy", "incremental_predicates", "merge_update_columns"),
    *("merge_exclude_columns", "partition_by", "event_time", "begin", "batch_size", "lookback", "column_types"),
}
# These hold columns, or expressions on them.
COLUMN_LISTS = (
    *("incremental_predicates", "predicates"),
    *("unique_key", "updated_at", "check_cols", "event_time", "merge_update_columns", "sort", "dist", "order_by"),
    *("cluster_by", "clustered_by", "liquid_clustered_by", "partition_by", "partitioned_by", "bucketed_by", "indexes"),
)
# These describe a table, place it or pick from fixed words. Any other config may name a column.
NAMES_NO_COLUMN = COSMETIC | {
    *("database", "schema", "alias", "target_database", "target_schema", "access", "grants", "labels", "query_tag"),
    *("materialized", "incremental_strategy", "on_schema_change", "on_configuration_change", "batch_size", "begin"),
    *("snowflake_warehouse", "file_format", "table_type", "format", "packages", "static_analysis", "strategy"),
}
# The columns that these name decide no rows. Hooks and headers are judged apart, as code.
_DECIDES_NO_ROWS = (
    LEAVES_RESULT
    | NAMES_NO_COLUMN
    | {"pre-hook", "post-hook", "sql_header", "merge_update_columns", "merge_exclude_columns", "column_types"}
)
# These decide rows only where old rows stay from run to run, or expire.
_DECIDES_KEPT_ROWS = {
    *("unique_key", "incremental_predicates", "predicates", "event_time"),
    *("partition_by", "partitioned_by", "clustered_by", "liquid_clustered_by", "bucketed_by"),
}


def words_deciding_rows(config: Mapping[str, object]) -> set[str]:
    """Return the words of each config by which the warehouse may merge, replace, expire or hide rows."""
    keeps_rows = config.get("materialized") == "incremental" or config.get("partition_expiration_days")
    keys = (key for key in config.keys() - _DECIDES_NO_ROWS if keeps_rows or key not in _DECIDES_KEPT_ROWS)
    return words_in([config[key] for key in keys])


def words_in(value: object) -> set[str]:
    """Return the words, in lower case, of the texts in a value. The keys of its mappings are left out."""
    found: set[str] = set()
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            found.update(re.findall(r"\w+", part.lower()))
        elif isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            pending += (held for key, held in part.items() if key not in ("description", "label"))
    return found
