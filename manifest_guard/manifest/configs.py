"""What each config of a node affects, in one table.

To teach `diff` a config, add its row to `CONFIGS`. A key that has no row may do anything: a change to it is unchecked,
and any word in its value may be a column that decides which rows the table keeps.
"""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

LOCATION_KEYS = ("database", "schema", "alias")
"""The fields of an entry that say where its relation is. Each is a config too."""
PLACING_KEYS = ("database", "schema", "target_database", "target_schema")
"""The configs that choose a relation's database and schema. Older snapshots use the last two."""

Reach = Literal["dbt", "relation", "later runs", "rows", "anything"]
"""How far a change to a config can reach, from the least to the most.

- `dbt`: nothing is applied to the relation. The config is for dbt alone, or is compared elsewhere, as a name is.
- `relation`: it must be applied to the relation, and leaves its columns and rows as they are.
- `later runs`: a first build gives the same columns and rows, but a run over production's table may not.
- `rows`: the columns stay the same, and the rows may differ.
- `anything`: it is not known to stop anywhere.
"""


class ConfigTraits(NamedTuple):
    """What one config is known to do. The defaults are those of a config of which nothing is known."""

    reach: Reach = "anything"
    may_name_columns: bool = True
    """Whether its value may name columns. Those that are known to are in `engines/column_configs.py`."""
    picks_rows: Literal["never", "in a kept table", "always"] = "always"
    """When the columns that it names decide which rows the table has. A kept table outlives a run, or expires rows."""
    shapes_old_rows: bool = False
    """Whether an incremental model needs a full refresh when it changes, since old rows stay as they were written."""
    is_cosmetic: bool = False
    """Whether a run that skips the change leaves no table, test or query out of date."""

    @property
    def leaves_result(self) -> bool:
        """Whether a first build gives the same columns and rows when only this config has changed."""
        return self.reach in ("dbt", "relation", "later runs")


def _naming_no_column(reach: Reach) -> ConfigTraits:
    return ConfigTraits(reach, may_name_columns=False, picks_rows="never")


_LABEL = ConfigTraits("dbt", may_name_columns=False, picks_rows="never", is_cosmetic=True)
_DESCRIPTION = _LABEL._replace(reach="relation")
_TABLE_SETTING = ConfigTraits("relation", picks_rows="never")
_CODE = ConfigTraits("anything", picks_rows="never")  # Hooks and headers are judged apart, in `sql/side_effects.py`.

CONFIGS = {
    # Which rows an incremental model or a snapshot keeps.
    "materialized": _naming_no_column("rows"),
    "unique_key": ConfigTraits("rows", picks_rows="in a kept table", shapes_old_rows=True),
    "incremental_strategy": ConfigTraits("rows", may_name_columns=False, picks_rows="never", shapes_old_rows=True),
    "incremental_predicates": ConfigTraits("rows", picks_rows="in a kept table"),
    "predicates": ConfigTraits("anything", picks_rows="in a kept table"),
    "merge_update_columns": ConfigTraits("rows", picks_rows="never"),
    "merge_exclude_columns": ConfigTraits("rows", picks_rows="never"),
    "strategy": _naming_no_column("anything"),
    "updated_at": ConfigTraits("anything", picks_rows="always"),
    "check_cols": ConfigTraits("anything", picks_rows="always"),
    # How the warehouse lays a table out.
    "partition_by": ConfigTraits("rows", picks_rows="in a kept table", shapes_old_rows=True),
    "partitioned_by": ConfigTraits("anything", picks_rows="in a kept table", shapes_old_rows=True),
    "cluster_by": _TABLE_SETTING._replace(shapes_old_rows=True),
    "clustered_by": ConfigTraits("anything", picks_rows="in a kept table"),
    "liquid_clustered_by": ConfigTraits("anything", picks_rows="in a kept table"),
    "bucketed_by": ConfigTraits("anything", picks_rows="in a kept table"),
    "order_by": ConfigTraits("anything", picks_rows="always"),  # ClickHouse merges the rows that share this key.
    "sort": _TABLE_SETTING,
    "dist": _TABLE_SETTING,
    "indexes": _TABLE_SETTING,
    "file_format": _naming_no_column("anything"),
    "table_type": _naming_no_column("anything"),
    "format": _naming_no_column("anything"),
    # Microbatch.
    "event_time": ConfigTraits("rows", picks_rows="in a kept table", shapes_old_rows=True),
    "batch_size": ConfigTraits("rows", may_name_columns=False, picks_rows="never", shapes_old_rows=True),
    "begin": ConfigTraits("rows", may_name_columns=False, picks_rows="never", shapes_old_rows=True),
    "lookback": ConfigTraits("rows"),
    "concurrent_batches": ConfigTraits("later runs", picks_rows="never"),
    # What a run does when the relation is there already.
    "on_schema_change": _naming_no_column("later runs"),
    "on_configuration_change": _naming_no_column("relation"),
    "full_refresh": ConfigTraits("later runs", picks_rows="never"),
    # Where the relation is. A snapshot that moves starts its history again.
    "database": _naming_no_column("dbt"),
    "schema": _naming_no_column("dbt"),
    "alias": _naming_no_column("dbt"),
    "target_database": _naming_no_column("later runs"),
    "target_schema": _naming_no_column("later runs"),
    # Settings of the relation.
    "grants": _naming_no_column("relation"),
    "labels": _naming_no_column("relation"),
    "query_tag": _naming_no_column("relation"),
    "snowflake_warehouse": _naming_no_column("relation"),
    "bind": _TABLE_SETTING,
    "copy_grants": _TABLE_SETTING,
    "grant_access_to": _TABLE_SETTING,
    "latest_version": _TABLE_SETTING,
    "persist_docs": _TABLE_SETTING,
    "secure": _TABLE_SETTING,
    "sort_type": _TABLE_SETTING,
    "transient": _TABLE_SETTING,
    "unlogged": _TABLE_SETTING,
    # Code that runs around the query.
    "pre-hook": _CODE,
    "post-hook": _CODE,
    "sql_header": _CODE,
    "packages": _naming_no_column("anything"),
    # Seeds.
    "column_types": ConfigTraits("rows", picks_rows="never"),
    # For dbt itself. A contract is compared by its columns, and a node that is switched on is a new one.
    "access": _naming_no_column("dbt"),
    "contract": ConfigTraits("dbt", picks_rows="never"),
    "enabled": ConfigTraits("dbt", picks_rows="never"),
    "freshness": ConfigTraits("dbt", picks_rows="never"),
    "docs": _LABEL,
    "group": _LABEL,
    "static_analysis": _LABEL,
    "tags": _LABEL,
    # Descriptions, most of which are fields of the entry. Some adapters and hooks turn `meta` into labels or masks.
    "columns": _DESCRIPTION,
    "description": _DESCRIPTION,
    "fqn": _DESCRIPTION,
    "label": _DESCRIPTION,
    "loader": _DESCRIPTION,
    "maturity": _DESCRIPTION,
    "meta": _DESCRIPTION,
    "owner": _DESCRIPTION,
    "source_description": _DESCRIPTION,
    "url": _DESCRIPTION,
}
_UNKNOWN_CONFIG = ConfigTraits()


def config_traits(key: str) -> ConfigTraits:
    """Return what a config, or a field of that name, is known to do."""
    return CONFIGS.get(key, _UNKNOWN_CONFIG)


def words_deciding_rows(config: Mapping[str, object]) -> set[str]:
    """Return the words of each config by which the warehouse may merge, replace, expire or hide rows."""
    is_kept = config.get("materialized") == "incremental" or config.get("partition_expiration_days")
    values = []
    for key, value in config.items():
        if value is None:
            continue
        picks_rows = config_traits(key).picks_rows
        if picks_rows == "always" or (picks_rows == "in a kept table" and is_kept):
            values.append(value)
    return words_in(values)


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
