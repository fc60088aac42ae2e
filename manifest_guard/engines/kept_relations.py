"""What a normal run does to a relation that production already has, in one table.

CI builds every relation from nothing. In production, an incremental model, a materialized view, a seed or a snapshot
meets what the old code made. Each row of `KEPT_RELATIONS` says what then happens when the query gains, loses, retypes
or reorders a column, or changes its logic. A combination with no row is unchecked, so add one only for what the
adapter's source shows. `docs/production.md` has the versions that were read, and says which rows were also run.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.manifest.entry import ON_SCHEMA_CHANGE, mapping, text
from manifest_guard.manifest.macros import Macro

REBUILT_MATERIALIZATIONS = ("table", "view", "ephemeral", "external")
"""Each run makes these anew, so production gets what CI got."""

BINDING_ADAPTERS = ("postgres", "redshift")
"""Their views hold on to the tables and columns that they read."""

Handling = Literal["applies", "ignores", "fails", "misplaces", "unknown"]
"""What a run does with one kind of change. With `misplaces`, it writes values into the wrong columns."""


class NormalRun(NamedTuple):
    """What a run without `--full-refresh` does with each kind of change to the query."""

    gains: Handling
    loses: Handling
    retypes: Handling
    reorders: Handling
    logic: Handling
    """It is `ignores` if the old rows stay as they were written, or the old query stays."""
    only_counts: bool = False
    """Whether a gain and a loss fail only by the number of columns, so that one makes up for the other."""


class RunSetup(NamedTuple):
    """All that decides which statements dbt runs for a node."""

    adapter: str
    config: Mapping[str, Any]
    macros: Mapping[str, Macro]
    """The manifest's macros. No manifest gives the adapter's version, but these show what it does."""

    @property
    def materialized(self) -> str:
        """The materialization, which for a seed or a snapshot is that word."""
        return text(self.config.get("materialized"))

    @property
    def strategy(self) -> str:
        """The strategy of an incremental model or a snapshot, or the adapter's default. Other nodes have none."""
        if self.materialized == "snapshot":
            return text(self.config.get("strategy"))
        if self.materialized != "incremental":
            return ""
        strategy = text(self.config.get("incremental_strategy"))
        if strategy and strategy != "default":
            return strategy.replace("delete_insert", "delete+insert")  # ClickHouse takes both spellings.
        with_key, without_key = adapter_named(self.adapter).default_strategies
        return with_key if self.config.get("unique_key") else without_key

    def is_on(self, key: str) -> bool:
        """Return True if a config is true, also as text."""
        return str(self.config.get(key)).lower() == "true"

    def lacks_code(self, macro: str, word: str = "") -> bool:
        """Return True if the adapter is a release that lacks this macro, or in which the macro lacks this word."""
        prefix = f"macro.dbt_{self.adapter}."
        if found := self.macros.get(prefix + macro):
            return word not in found.sql
        return f"{prefix}{self.adapter}__create_table_as" in self.macros


Condition = Callable[[RunSetup], object]
"""Gives a true value for the setups to which a row applies."""
RunsBySetting = Mapping[str, NormalRun]
"""A run for each value of `on_schema_change`, or under a stored query for each of `on_configuration_change`."""


class KeptRelation(NamedTuple):
    """One row of the table."""

    adapters: tuple[str, ...]
    materialized: str
    strategies: tuple[str, ...]
    """The strategies to which it applies. It is empty for a materialization that has none."""
    runs: RunsBySetting
    source: str
    """Where the adapter's source shows it, under its `macros/`. `dbt:` stands for dbt-adapters' own macros."""
    when: Condition | None = None
    remedy: str = ""
    """A sentence on the config that avoids a failure, if `on_schema_change` does not."""
    stores_query: bool = False
    """Whether the warehouse keeps the query itself, as for a materialized view."""
    watched_configs: tuple[str, ...] = ()
    """Under a stored query: the configs whose change `on_configuration_change` acts on."""
    replacing_configs: tuple[str, ...] = ()
    """Those of them whose change makes dbt replace the relation, and so apply the new query too."""
    is_remade_with_parent: bool = False
    """Whether a parent's rebuild drops it, after which dbt makes it anew in the same run."""


def _for_any_setting(run: NormalRun) -> RunsBySetting:
    return dict.fromkeys((*ON_SCHEMA_CHANGE, "apply", "continue"), run)


def _except(runs: RunsBySetting, *settings: str, **handlings: Any) -> RunsBySetting:
    """Return the runs with other handlings under these settings, or under all if none is named."""
    return {
        setting: run._replace(**handlings) if setting in settings or not settings else run
        for setting, run in runs.items()
    }


_APPEND, _SYNC = "append_new_columns", "sync_all_columns"
_REMADE = NormalRun("applies", "applies", "applies", "applies", "applies")
_FROZEN = NormalRun("ignores", "ignores", "ignores", "ignores", "ignores")
_REFUSED = NormalRun("fails", "fails", "fails", "fails", "fails")

# dbt's own way. It inserts by name: the table's columns under `ignore`, and otherwise the query's.
_BY_NAME = {
    "ignore": NormalRun("ignores", "fails", "ignores", "ignores", "ignores"),
    "fail": NormalRun("fails", "fails", "fails", "ignores", "ignores"),
    _APPEND: NormalRun("applies", "ignores", "ignores", "ignores", "ignores"),
    _SYNC: NormalRun("applies", "applies", "applies", "ignores", "ignores"),
}
# Only the columns that the query and the table share are written.
_SHARED_COLUMNS = _except(_BY_NAME, "ignore", loses="ignores")
# The table's columns are read from the query under every setting.
_TABLES_COLUMNS = _except(_BY_NAME, _APPEND, loses="fails")
_POSITIONAL = NormalRun("fails", "fails", "ignores", "misplaces", "ignores", only_counts=True)
_BY_POSITION = {**_except(_TABLES_COLUMNS, reorders="misplaces"), "ignore": _POSITIONAL}
_SPARK = _except(_TABLES_COLUMNS, _SYNC, loses="fails")
_CLICKHOUSE = _except(_TABLES_COLUMNS, _APPEND, retypes="fails")
# The statement depends on the cluster's runtime, which no manifest shows.
_BY_RUNTIME = _except(_except(_BY_NAME, "ignore", gains="unknown"), "ignore", _APPEND, loses="unknown")

_KEYED = ("append", "merge", "delete+insert", "microbatch")
_SNAPSHOT_STRATEGIES = ("timestamp", "check")
_SNAPSHOT = NormalRun("applies", "ignores", "ignores", "ignores", "ignores")
_EMPTIED_SEED = NormalRun("fails", "ignores", "ignores", "ignores", "applies")
_REMAKE_SEED = "Set full_refresh: true on the seed, so that each run makes its table anew."
_KEEP_ORDER = "Keep the columns in the table's order."
_DBTS_INCREMENTAL = "dbt: materializations/models/incremental/"
_DBTS_VIEW = "dbt: materializations/models/materialized_view.sql"
_INCREMENTAL = "materializations/incremental/"


def _has(key: str) -> Condition:
    return lambda setup: setup.config.get(key)


def _only_inserts(setup: RunSetup) -> bool:
    """Return True if dbt-clickhouse inserts the query as it is, and does not read `on_schema_change`."""
    has_key = bool(setup.config.get("unique_key"))
    return bool(setup.config.get("inserts_only")) or (not has_key and setup.strategy != "insert_overwrite")


def _is_contracted(setup: RunSetup) -> bool:
    return bool(mapping(setup.config.get("contract")).get("enforced"))


def _lists_tables_columns(setup: RunSetup) -> bool:
    """Return True if dbt-duckdb's merge updates each of the table's columns, and not those that the query gives."""
    is_explicit = setup.config.get("merge_exclude_columns") or setup.config.get("merge_update_set_expressions")
    return bool(is_explicit) and not setup.config.get("merge_update_columns")


def _stored_query(adapter: str, materialized: str, source: str, **facts: Any) -> KeptRelation:
    """Return the row of a relation whose query a normal run leaves as it is."""
    return KeptRelation((adapter,), materialized, (), _for_any_setting(_FROZEN), source, stores_query=True, **facts)


# The first row that fits counts. Its fields are the adapters, the materialization, the strategies, the runs and the
# source.
# fmt: off
KEPT_RELATIONS = (
    # Incremental models.
    KeptRelation(("postgres", "redshift", "snowflake", "sqlserver"), "incremental", _KEYED, _BY_NAME,
                 _DBTS_INCREMENTAL),
    KeptRelation(("trino", "fabric"), "incremental", _KEYED, _except(_BY_NAME, _SYNC, loses="unknown"),
                 "materializations/incremental.sql; whether a column can be dropped is up to the connector"),
    KeptRelation(("athena",), "incremental", ("append", "insert_overwrite", "merge", "microbatch"), _BY_NAME,
                 "materializations/models/incremental/helpers.sql and merge.sql"),
    KeptRelation(("bigquery",), "incremental", ("merge", "insert_overwrite", "microbatch"), _BY_NAME,
                 "materializations/incremental_strategy/",
                 when=lambda setup: not mapping(setup.config.get("partition_by")).get("copy_partitions")),

    KeptRelation(("duckdb",), "incremental", ("append", "delete+insert", "microbatch"), _BY_NAME,
                 "materializations/incremental.sql"),
    KeptRelation(("duckdb",), "incremental", ("merge",), _SHARED_COLUMNS,
                 "materializations/incremental_strategy/merge.sql",
                 when=lambda setup: not setup.config.get("merge_clauses")),

    KeptRelation(("snowflake",), "incremental", ("insert_overwrite",), _except(_SHARED_COLUMNS, logic="applies"),
                 _INCREMENTAL + "insert_overwrite.sql", when=_has("overwrite_columns")),
    KeptRelation(("snowflake",), "incremental", ("insert_overwrite",), _except(_BY_POSITION, logic="applies"),
                 _INCREMENTAL + "insert_overwrite.sql",
                 remedy="Keep the columns in the table's order, or list the table's columns in overwrite_columns."),

    KeptRelation(("spark",), "incremental", ("insert_overwrite",), _except(_SPARK, logic="applies"),
                 _INCREMENTAL + "strategies.sql; adapters.sql",
                 when=lambda setup: not setup.config.get("partition_by")),
    KeptRelation(("spark",), "incremental", ("append", "insert_overwrite", "merge", "microbatch"), _SPARK,
                 _INCREMENTAL + "strategies.sql; adapters.sql"),

    KeptRelation(("databricks",), "incremental", ("append",), _SHARED_COLUMNS, _INCREMENTAL + "strategies.sql"),
    KeptRelation(("databricks",), "incremental", ("merge",),
                 _except(_BY_NAME, "ignore", gains="applies", loses="unknown"), _INCREMENTAL + "strategies.sql",
                 when=lambda setup: setup.is_on("merge_with_schema_evolution")),
    KeptRelation(("databricks",), "incremental", ("merge",), _BY_NAME, _INCREMENTAL + "strategies.sql"),
    KeptRelation(("databricks",), "incremental", ("delete+insert",), _TABLES_COLUMNS, _INCREMENTAL + "strategies.sql"),
    KeptRelation(("databricks",), "incremental", ("insert_overwrite",), _BY_RUNTIME, _INCREMENTAL + "strategies.sql"),
    KeptRelation(("databricks",), "incremental", ("replace_where", "microbatch"),
                 _except(_BY_RUNTIME, reorders="unknown"),
                 _INCREMENTAL + "strategies.sql; by position before runtime 18"),

    KeptRelation(("clickhouse",), "incremental", (*_KEYED, "insert_overwrite", "legacy", "default"),
                 _for_any_setting(_BY_NAME["ignore"]), _INCREMENTAL + "incremental.sql; materializations/table.sql",
                 when=lambda setup: _only_inserts(setup) and _is_contracted(setup)),
    KeptRelation(("clickhouse",), "incremental", (*_KEYED, "insert_overwrite", "legacy", "default"),
                 _for_any_setting(_POSITIONAL), _INCREMENTAL + "incremental.sql; materializations/table.sql",
                 when=_only_inserts, remedy=_KEEP_ORDER),
    KeptRelation(("clickhouse",), "incremental", ("append",), _CLICKHOUSE, _INCREMENTAL + "incremental.sql",
                 when=_is_contracted),
    KeptRelation(("clickhouse",), "incremental", ("append",), _except(_BY_POSITION, _APPEND, retypes="fails"),
                 _INCREMENTAL + "incremental.sql", remedy=_KEEP_ORDER),
    KeptRelation(("clickhouse",), "incremental", ("delete+insert", "microbatch"), _CLICKHOUSE,
                 _INCREMENTAL + "incremental.sql"),
    KeptRelation(("clickhouse",), "incremental", ("insert_overwrite",),
                 _except(_CLICKHOUSE, "ignore", gains="fails", retypes="fails"), _INCREMENTAL + "incremental.sql"),
    # `legacy` copies the old rows into a table of the new shape. The default is that or not, by the profile.
    KeptRelation(("clickhouse",), "incremental", ("legacy",),
                 _except(_except(_CLICKHOUSE, _SYNC, loses="fails"), "ignore", gains="unknown", retypes="applies"),
                 _INCREMENTAL + "incremental.sql"),
    KeptRelation(("clickhouse",), "incremental", ("default",),
                 _except(_except(_CLICKHOUSE, _SYNC, loses="unknown"), "ignore", gains="unknown", retypes="unknown"),
                 _INCREMENTAL + "incremental.sql"),

    # Stored queries.
    _stored_query("postgres", "materialized_view", _DBTS_VIEW, watched_configs=("indexes",),
                  is_remade_with_parent=True),
    _stored_query("redshift", "materialized_view", _DBTS_VIEW + "; relations/materialized_view/alter.sql",
                  watched_configs=("auto_refresh", "dist", "sort"), replacing_configs=("dist", "sort")),
    _stored_query("bigquery", "materialized_view", _DBTS_VIEW + "; relations/materialized_view/alter.sql",
                  watched_configs=("enable_refresh", "refresh_interval_minutes", "partition_by", "cluster_by"),
                  replacing_configs=("partition_by", "cluster_by")),
    _stored_query("trino", "materialized_view", _DBTS_VIEW + "; materializations/materialized_view.sql"),
    _stored_query("snowflake", "dynamic_table", "materializations/dynamic_table.sql",
                  watched_configs=("target_lag", "snowflake_warehouse", "cluster_by", "refresh_mode", "transient"),
                  replacing_configs=("refresh_mode", "transient")),
    KeptRelation(("databricks",), "materialized_view", (), {"apply": _REMADE, "continue": _FROZEN, "fail": _REFUSED},
                 "materializations/materialized_view.sql; relations/materialized_view/alter.sql", stores_query=True,
                 watched_configs=("partition_by", "liquid_clustered_by", "schedule", "tblproperties")),
    KeptRelation(("databricks",), "streaming_table", (),
                 {"apply": NormalRun("unknown", "unknown", "unknown", "unknown", "ignores"),
                  "continue": _FROZEN, "fail": _REFUSED},
                 "materializations/streaming_table.sql; relations/streaming_table/alter.sql", stores_query=True,
                 watched_configs=("partition_by", "liquid_clustered_by", "schedule", "tblproperties"),
                 replacing_configs=("partition_by",)),
    # The new query takes the old one's place, and gives only the rows that come later.
    KeptRelation(("clickhouse",), "materialized_view", (),
                 _for_any_setting(NormalRun("unknown", "unknown", "unknown", "ignores", "ignores")),
                 "materializations/materialized_view.sql"),

    # Seeds.
    KeptRelation(("duckdb",), "seed", (), _for_any_setting(_POSITIONAL._replace(logic="applies")), "seed.sql",
                 when=lambda setup: setup.config.get("fast") is not False, remedy=_REMAKE_SEED),
    KeptRelation(("duckdb", "postgres", "redshift", "snowflake", "clickhouse", "fabric", "sqlserver"), "seed", (),
                 _for_any_setting(_EMPTIED_SEED), "dbt: materializations/seeds/helpers.sql", remedy=_REMAKE_SEED),
    KeptRelation(("bigquery", "spark", "databricks", "trino", "athena"), "seed", (), _for_any_setting(_REMADE),
                 "each one's reset_csv_table"),

    # Snapshots.
    KeptRelation(("duckdb", "postgres", "redshift", "snowflake", "bigquery", "databricks", "trino", "fabric",
                  "sqlserver"), "snapshot", _SNAPSHOT_STRATEGIES, _for_any_setting(_SNAPSHOT),
                 "dbt: materializations/snapshots/snapshot.sql"),
    KeptRelation(("spark",), "snapshot", _SNAPSHOT_STRATEGIES, _for_any_setting(_SNAPSHOT._replace(loses="fails")),
                 "materializations/snapshot.sql"),
    KeptRelation(("athena",), "snapshot", _SNAPSHOT_STRATEGIES, _for_any_setting(_SNAPSHOT),
                 "materializations/snapshots/snapshot.sql",
                 when=lambda setup: setup.config.get("table_type") == "iceberg"),
    # These two copy the table in each run, and take along only the query's columns.
    KeptRelation(("athena", "clickhouse"), "snapshot", _SNAPSHOT_STRATEGIES,
                 _for_any_setting(_SNAPSHOT._replace(loses="unknown")), "materializations/snapshot.sql"),
)
# fmt: on


def find_kept_relation(setup: RunSetup) -> KeptRelation | None:
    """Return the row for a node, or None if the table has none."""
    materialized, strategy = setup.materialized, setup.strategy
    for row in KEPT_RELATIONS:
        if setup.adapter not in row.adapters or row.materialized != materialized:
            continue
        if row.strategies and strategy not in row.strategies:
            continue
        if row.when is None or row.when(setup):
            return _adjust_to_setup(row, setup)
    return None


def is_known_strategy(setup: RunSetup) -> bool:
    """Return True if the adapter has this incremental strategy, or if it has no rows and dbt has."""
    rows = [row for row in KEPT_RELATIONS if setup.adapter in row.adapters and row.materialized == "incremental"]
    if not rows:
        return setup.strategy in (*_KEYED, "insert_overwrite", "default")
    return any(setup.strategy in row.strategies for row in rows)


def _adjust_to_setup(row: KeptRelation, setup: RunSetup) -> KeptRelation:
    """Return the row with the exceptions that cut across an adapter's strategies or releases."""
    if setup.adapter == "duckdb" and setup.strategy == "merge":
        if _lists_tables_columns(setup):
            row = row._replace(runs=_except(row.runs, "ignore", loses="fails"))
        # Before 1.12, `insert by name` is given a column that the table lacks.
        if setup.lacks_code("duckdb__get_merge_sql", "shared_columns"):
            row = row._replace(runs=_except(row.runs, "ignore", gains="fails"))
    if setup.adapter == "databricks" and setup.materialized == "incremental":
        row = row._replace(runs=_except(row.runs, _SYNC, loses=_find_delta_drop(setup)))
    return row


def _find_delta_drop(setup: RunSetup) -> Handling:
    """Return what comes of dropping a column on Databricks. Delta refuses that without column mapping."""
    config = setup.config
    if mapping(config.get("tblproperties")).get("delta.columnMapping.mode") in ("name", "id"):
        return "applies"
    is_plain_delta = config.get("file_format") in (None, "delta") and config.get("table_format") in (None, "default")
    # A catalog, another property or a hook may turn the mapping on.
    other_settings = str([config.get(key) for key in ("tblproperties", "pre-hook", "post-hook")]).lower()
    may_map = config.get("catalog_name") or "columnmapping" in other_settings or "iceberg" in other_settings
    return "fails" if is_plain_delta and not may_map else "unknown"


def survives_parents_rebuild(adapter: str, config: Mapping[str, Any]) -> bool:
    """Return True if a view with this config is still there once a table that it reads has been replaced.

    Postgres drops it with the table, and so does Redshift, unless the view has no schema binding (`adapters.sql`).
    """
    if adapter == "redshift":
        return config.get("bind") is False and config.get("materialized") == "view"
    return adapter in ("athena", "bigquery", "clickhouse", "databricks", "duckdb", "snowflake", "spark", "trino")


def refuses_insert(adapter: str, column_family: str, value_family: str) -> bool:
    """Return True if the warehouse never inserts a value of one family of types into a column of another.

    Elsewhere that depends on the values.
    """
    if not column_family or not value_family or column_family == value_family:
        return False
    if adapter == "postgres":
        return column_family != "text"
    return adapter in ("athena", "bigquery", "trino")
