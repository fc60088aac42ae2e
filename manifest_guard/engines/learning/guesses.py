"""The keys, words and objects that every engine is asked about, beside those that it reports itself.

v2 describes its project files but not its manifest, so its key names and required fields are listed here.
"""

from typing import Any

from manifest_guard.engines.schemas import schema_url

# Each of these is tried as a key of every object.
KEYS = """
+grants _event_status _pre_injected_sql access adapter_properties adapter_type additional_libs agg agg_params
agg_time_dimension alias alias_types alt_compute arguments as_columnstore attached_node auto_liquid_cluster
auto_refresh automatic_clustering backup base_location_root base_location_subpath base_measure base_metric
base_property batch_id batch_size begin bind block_contents buckets build_after build_path cache calculation catalog
catalog_name catchup category change_tracking check_cols checksum child_map classifiers cluster_by cluster_id
clustered_by col column_mask column_name column_types columns compare_unrendered_code compiled compiled_body
compiled_code compiled_path compression compute concurrent_batches config connection_overrides constant_properties
constraints content contract conversion_measure conversion_metric conversion_property conversion_type_params
copy_grants copy_partitions copy_tags count create_metric create_notebook created_at cron cumulative_type_params
custom_granularities data_retention_time_in_days data_space data_type database databricks_compute databricks_tags
dataproc_cluster_name dataset dbt_is_deleted dbt_scd_id dbt_schema_version dbt_updated_at dbt_valid_from
dbt_valid_to dbt_valid_to_current dbt_version default_value defaults defined_in definition delimiter denominator
depends_on deprecated_config deprecation_date description dimension dimension_type dimensions disabled dist
doc_blocks docs email enable_list_inference enable_refresh enabled end end_line_number enforced engine entities
entity entity_type entry_point env env_vars error_after error_if evaluate_volatile_sql event_time exclude
execute_hooks_on_any_reuse execute_hooks_on_reuse expect export_as exports exposures expr expression external
external_access_integrations external_location external_volume extra_ctes extra_ctes_injected fail_calc field fields
file file_format file_key_name file_slice filename fill_nulls_with filter fixture format formatter fqn freshness
full_refresh function function_kind functions generated_at generated_sql_file given grain_to_date grant_access_to
grants granularity group group_by group_map groups hard_deletes hours_to_expiration http_path iceberg_version
identifier immutable_where imports include include_full_name_in_path incremental_apply_config_changes
incremental_predicates incremental_strategy index index_url indexes initialize input input_measures
intermediate_format interval invalidate_hard_deletes invocation_id invocation_started_at is_end is_partition
is_private is_start jar_file_uri job_cluster_config job_execution_timeout_seconds join_to_timespine kms_key_name
kwargs label labels labels_from_meta lag_tolerance language latest_version latest_version_pointer layout lifetime
limit line liquid_clustered_by loaded_at_field loaded_at_query loader location location_root lookback macro_sql
macros matched_condition materialized maturity max_data_extension_time_in_days max_staleness measure measures
merge_exclude_columns merge_update_columns merge_with_schema_evolution meta metadata metric
metric_aggregation_params metric_type metrics model mv_on_schema_change name namespace node_color node_relation
nodes nodes_with_ref_location non_additive_dimension not_matched_by_source_action not_matched_by_source_condition
not_matched_condition notebook_template_id numerator offset_to_grain offset_window on_configuration_change on_error
on_schema_change order_by original_file_path overloads overrides owner package package_name packages parent_map
partition_by partition_expiration_days partitions patch_path path percentile period period_agg persist_docs
policy_tags post-hook post_hook pre-hook pre_clone pre_hook predicates primary_entity primary_key project project_id
project_name python_job_config python_version query_params query_settings query_tag quote quote_args quote_columns
quoting quoting_ignore_case range raw_body raw_code refresh_interval_minutes refresh_mode refresh_warehouse
refreshable refs relation relation_name repo_file_path repopulate_from_mvs_on_full_refresh require_fresh_data_from
require_partition_filter reservation resource_tags resource_type returns role root_path row_access_policy row_format
rows runtime_version saved_queries schedule scheduler schema schema_name schema_origin schema_refresh_interval
secrets secure selectors semantic_model semantic_models send_anonymous_usage_stats settings severity show
skip_matched_step skip_not_matched_step snapshot_meta_column_names snowflake snowflake_ignore_case
snowflake_initialization_warehouse snowflake_warehouse sort sort_type source_alias source_description source_name
source_type sources sql sql_header standard_granularity_column start start_line_number state static_analysis
static_analysis_off_reason storage_serialization_policy storage_uri store_failures store_failures_as strategy
submission_method supported_languages sync table table_format table_tag table_type tags target_alias target_database
target_file_size target_lag target_schema tbl_properties tblproperties test_metadata tested_node_unique_id
this_input_node_unique_id time_granularity time_ingestion_partitioning time_spine time_zone_value timeout
tmp_relation_type to to_columns transaction transient ttl type type_params unique unique_id unique_key
unique_tmp_table_suffix unit_tests unlogged unrendered_config unrendered_database unrendered_schema update_field
update_lag updated_at updates_on url use_anonymous_sproc use_approximate_percentile use_discrete_percentile
use_safer_relation_operations use_uniform user_folder_for_python user_id using_columns validity_params vars version
versions view_update_via_alter volatility warn_after warn_if warn_unenforced warn_unsupported where where_filters
where_sql_template window window_choice window_groupings zorder
""".split()  # noqa: SIM905

_ADAPTERS = """
alt athena bigquery clickhouse databricks datafusion doris dremio duckdb exasol fabric fabricspark fdcs glue hive
impala lakecompute materialize mysql oracle postgres postgresql redshift risingwave salesforce singlestore snowflake
spark sqlite sqlserver starburst starrocks synapse teradata trino vertica
"""
_COLUMN_ROLES = ["categorical", "time", "foreign", "natural", "primary", "unique"]
# For a key, the strings to try if it does not take them all.
WORDS = {
    "adapter_type": _ADAPTERS.split(),
    "dbt_schema_version": [schema_url(number) for number in range(1, 21)],
    "dimension": _COLUMN_ROLES,
    "entity": _COLUMN_ROLES,
    "schema_refresh_interval": ["never", "NEVER"],
    "supported_languages": ["javascript"],
    "type": _COLUMN_ROLES,
}

_NAMED = {"name": "n"}
_LOCATION = {"line": 1, "col": 1, "index": 1, "file": "f"}
_WINDOW = {"count": 1, "granularity": "day"}
_FILTER = {"where_filters": [{"where_sql_template": "t"}]}
_SLICE = {"filename": "f", "content": "c", "start_line_number": 1, "end_line_number": 1}
_PERIOD = {"count": 1, "period": "day"}
# The keys whose objects need only a name.
_KEYS_OF_NAMED_OBJECTS = """
arguments base_measure base_metric columns conversion_measure conversion_metric custom_granularities denominator
input_measures measure metric metrics numerator refs test_metadata
"""
# For a key, the objects and lists to try at that key or among its items, where an empty one does not load.
EXAMPLES: dict[str, list[Any]] = {key: [_NAMED] for key in _KEYS_OF_NAMED_OBJECTS.split()} | {
    "column_mask": [{"function": "f"}],
    "config": [{"enabled": True}, {"export_as": "table"}],
    "constant_properties": [{"base_property": "b", "conversion_property": "c"}],
    "constraints": [{"type": "check"}],
    "conversion_type_params": [{"entity": "e"}, {"entity": "e", "base_measure": _NAMED, "conversion_measure": _NAMED}],
    "cumulative_type_params": [{"period_agg": "first"}],
    "dimension": [{"type": "time"}],
    "dimensions": [_NAMED | {"type": "time"}],
    "entities": [_NAMED | {"type": "primary"}],
    "entity": [{"type": "primary"}],
    "exports": [_NAMED | {"config": {"export_as": "table"}, "unrendered_config": {}}],
    "filter": [_FILTER],
    "functions": [_NAMED, ["p", "n"]],
    "given": [{"input": "i"}],
    "indexes": [{"columns": ["c"]}],
    "location": [_LOCATION],
    "measures": [_NAMED | {"agg": "sum"}],
    "metadata": [{"repo_file_path": "f", "file_slice": _SLICE}],
    "metric_aggregation_params": [{"semantic_model": "s", "agg": "sum"}],
    "node_relation": [{"alias": "a", "schema_name": "s"}],
    "nodes_with_ref_location": [["n", _LOCATION]],
    "non_additive_dimension": [_NAMED | {"window_choice": "min", "window_groupings": []}],
    "offset_window": [_WINDOW],
    "overloads": [{"defined_in": "f"}],
    "partition_by": [{"field": "f"}],
    "partitions": [_NAMED | {"data_type": "t"}],
    "post-hook": [{"sql": "s"}],
    "pre-hook": [{"sql": "s"}],
    "selectors": [_NAMED],
    "time_spine": [{"standard_granularity_column": "c"}],
    "where": [_FILTER],
    "window": [_WINDOW],
}
# For a key, an object with the keys that its other keys are judged by. It is tried even where an empty object loads.
PAIRED_KEYS: dict[str, dict[str, Any]] = {"build_after": _PERIOD, "config": {"store_failures_as": "table"}}

# The fields that several kinds of entry require.
_FILE = _NAMED | {"package_name": "p", "path": "f", "original_file_path": "f", "unique_id": "u"}
_GRAPH = _FILE | {"fqn": ["p", "n"]}
_CHECKSUM = {"checksum": {"name": "none", "checksum": ""}}
_RELATION = _GRAPH | {"database": "d", "schema": "s"}
_NODE = _RELATION | _CHECKSUM | {"alias": "a"}
_DESCRIBED = _GRAPH | {"description": ""}
_FIELDS: dict[str, dict[str, Any]] = {
    "model": _NODE,
    "seed": _NODE,
    "snapshot": _NODE | {"config": {}},
    "test": _NODE,
    "analysis": _NODE,
    "operation": _NODE,
    "sql_operation": _NODE,
    "sql operation": _NODE,
    "rpc": _NODE,
    "check": _NODE,
    "fixture": _NODE,
    "function": _NODE | {"returns": {"data_type": "t"}, "config": {}},
    "source": _RELATION
    | {"source_name": "s", "source_description": "", "loader": "", "identifier": "i", "unrendered_config": {}},
    "macro": _FILE | {"macro_sql": "", "description": ""},
    "doc": _FILE | {"block_contents": ""},
    "exposure": _GRAPH | {"type": "ml", "owner": {}},
    "metric": _DESCRIBED | {"label": "l", "type": "simple", "type_params": {}},
    "group": _FILE | {"owner": {}},
    "semantic_model": _GRAPH | {"model": "m", "node_relation": None},
    "saved_query": _GRAPH | {"query_params": {"metrics": [], "group_by": [], "where": None}, "exports": []},
    "unit_test": _RELATION | _CHECKSUM | {"model": "m", "given": [], "expect": {}},
}
ENTRIES = {kind: fields | {"resource_type": kind} for kind, fields in _FIELDS.items()}
"""The smallest entry of each kind that the known engines load."""

_SECTIONS = """
nodes sources macros docs exposures metrics groups selectors disabled parent_map child_map group_map saved_queries
semantic_models unit_tests functions
"""


def build_empty_manifest(url: str, dbt_version: str) -> dict[str, Any]:
    """Return a manifest with every section and no entries. `url` is its `dbt_schema_version`."""
    metadata = {
        "dbt_schema_version": url,
        "dbt_version": dbt_version,
        "generated_at": "2024-01-31T10:20:30Z",
        "env": {},
        "adapter_type": "duckdb",
    }
    return {"metadata": metadata} | {section: {} for section in _SECTIONS.split()}
