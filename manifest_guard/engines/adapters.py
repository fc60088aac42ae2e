"""What differs between dbt's adapters, in one table.

To add a warehouse, add its record to `ADAPTERS`. Every default is the cautious one, so set only what the adapter's
source or documentation shows. How its SQL treats names is in `sql/dialects.py`, under the name given as `sql_dialect`.
What its runs do to an existing relation is in `kept_relations.py`, and which configs it reads in `column_configs.py`.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

CONSTRAINT_TYPES = ("check", "not_null", "unique", "primary_key", "foreign_key")
_DBTS_TYPE_LABELS = {"STRING": "TEXT"}


class Adapter(NamedTuple):
    """What is known of one adapter and its warehouse."""

    sql_dialect: str = ""
    """The key of its dialect in `sql/dialects.py`. Without one, its SQL is not read."""
    base_adapter: str = ""
    """The adapter whose macros it ships beside its own."""
    enforced_constraints: tuple[str, ...] | None = None
    """The constraint types that its `CONSTRAINT_SUPPORT` marks as enforced, or None if that is not known.

    From dbt 1.8 on an adapter's version does not follow dbt's, so this is taken from the newest.
    """
    enforced_constraints_in_1_7: tuple[str, ...] | None = None
    """The types that its release for dbt 1.7 marks so, where they are other ones."""
    relation_case: Literal["ignored", "ignored unless quoted", "exact"] = "exact"
    """Whether two relation names that differ only in case are the same relation."""
    quote_mark: str = '"'
    """What `adapter.quote` puts around a name."""
    quotes_by_default: bool = True
    """Whether it quotes relation names and a seed's columns when the project does not say."""
    keeps_seed_headers: bool = False
    """Whether, under dbt 1, a seed's quoted columns are named exactly as in its file, whatever characters they have."""
    appends_without_key: bool = False
    """Whether an incremental model with no `unique_key` only inserts. Elsewhere the table may replace rows."""
    default_strategies: tuple[str, str] = ("default", "default")
    """The strategy of an incremental model that names none: with a `unique_key`, and without."""
    type_labels: Mapping[str, str] | None = None
    """The `TYPE_LABELS` of its `Column` class, by which macros such as `dbt.type_string()` spell a type."""
    numeric_takes_size: bool = True
    """Whether `dbt.type_numeric()` writes a precision and a scale."""


ADAPTERS = {
    "alloydb": Adapter(sql_dialect="postgres"),
    "athena": Adapter(
        sql_dialect="trino",  # Athena runs queries on Trino.
        enforced_constraints=(),
        relation_case="ignored",
        type_labels={"STRING": "VARCHAR", "TEXT": "VARCHAR"},
        default_strategies=("insert_overwrite", "insert_overwrite"),
    ),
    "bigquery": Adapter(
        sql_dialect="bigquery",
        quote_mark="`",
        enforced_constraints=("not_null",),
        enforced_constraints_in_1_7=("not_null", "primary_key", "foreign_key"),
        appends_without_key=True,
        type_labels={"TEXT": "STRING", "FLOAT": "FLOAT64", "INTEGER": "INT64"},
        numeric_takes_size=False,
        default_strategies=("merge", "merge"),
    ),
    "clickhouse": Adapter(sql_dialect="clickhouse", enforced_constraints=("check",)),
    "databricks": Adapter(
        sql_dialect="databricks",
        quote_mark="`",
        base_adapter="spark",
        enforced_constraints=("not_null", "check"),
        enforced_constraints_in_1_7=(),
        relation_case="ignored",
        appends_without_key=True,
        default_strategies=("merge", "merge"),
    ),
    "dremio": Adapter(enforced_constraints=()),
    "duckdb": Adapter(
        sql_dialect="duckdb",
        keeps_seed_headers=True,
        enforced_constraints=CONSTRAINT_TYPES,
        relation_case="ignored",
        appends_without_key=True,
        type_labels=_DBTS_TYPE_LABELS,
        default_strategies=("delete+insert", "delete+insert"),
    ),
    "exasol": Adapter(enforced_constraints=("not_null", "primary_key", "foreign_key")),
    "fabric": Adapter(
        sql_dialect="tsql",
        enforced_constraints=("not_null", "unique", "primary_key", "foreign_key"),
        appends_without_key=True,
        default_strategies=("merge", "append"),
    ),
    "fabricspark": Adapter(sql_dialect="spark", quote_mark="`", enforced_constraints=()),
    "glue": Adapter(
        sql_dialect="spark", quote_mark="`", enforced_constraints=("not_null", "foreign_key")
    ),  # It keeps dbt's default.
    "greenplum": Adapter(sql_dialect="postgres"),
    "oracle": Adapter(enforced_constraints=CONSTRAINT_TYPES),
    "postgres": Adapter(
        sql_dialect="postgres",
        keeps_seed_headers=True,
        enforced_constraints=CONSTRAINT_TYPES,
        relation_case="ignored unless quoted",
        appends_without_key=True,
        type_labels=_DBTS_TYPE_LABELS,
        default_strategies=("delete+insert", "append"),
    ),
    "redshift": Adapter(
        sql_dialect="redshift",
        base_adapter="postgres",
        enforced_constraints=("not_null",),
        relation_case="ignored unless quoted",
        appends_without_key=True,
        type_labels=_DBTS_TYPE_LABELS,
        default_strategies=("delete+insert", "append"),
    ),
    "snowflake": Adapter(
        sql_dialect="snowflake",
        enforced_constraints=("not_null",),
        relation_case="ignored unless quoted",
        quotes_by_default=False,
        keeps_seed_headers=True,
        appends_without_key=True,
        type_labels=_DBTS_TYPE_LABELS,
        default_strategies=("merge", "merge"),
    ),
    "spark": Adapter(
        sql_dialect="spark",
        quote_mark="`",
        enforced_constraints=(),
        relation_case="ignored",
        appends_without_key=True,
        default_strategies=("append", "append"),
    ),
    "sqlserver": Adapter(
        sql_dialect="tsql",
        base_adapter="fabric",
        enforced_constraints=CONSTRAINT_TYPES,
        default_strategies=("merge", "append"),
    ),
    "starburst": Adapter(sql_dialect="trino"),
    "synapse": Adapter(sql_dialect="tsql", base_adapter="fabric", enforced_constraints=("not_null",)),
    "timescaledb": Adapter(sql_dialect="postgres", enforced_constraints=CONSTRAINT_TYPES),
    "trino": Adapter(
        sql_dialect="trino",
        enforced_constraints=("not_null",),
        relation_case="ignored",
        default_strategies=("append", "append"),
    ),
}
_UNKNOWN_ADAPTER = Adapter()


def adapter_named(adapter_type: object) -> Adapter:
    """Return the record for a manifest's `adapter_type`. One that is not in the table gets the cautious defaults."""
    if not isinstance(adapter_type, str):
        return _UNKNOWN_ADAPTER
    return ADAPTERS.get(adapter_type, _UNKNOWN_ADAPTER)


def list_adapter_lineage(adapter_type: str) -> list[str]:
    """Return the adapters whose macros a project has, in the order in which dbt's dispatch tries them."""
    base = adapter_named(adapter_type).base_adapter
    if base:
        return [adapter_type, base]
    return [adapter_type]
