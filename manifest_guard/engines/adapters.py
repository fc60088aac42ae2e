"""The constraints that each adapter enforces, from its `CONSTRAINT_SUPPORT`. Only losing one of these is a break."""

from manifest_guard.engines.catalogue import Engine

_EVERY_TYPE = ("check", "not_null", "unique", "primary_key", "foreign_key")
_ENFORCED = {
    **dict.fromkeys(("duckdb", "postgres", "timescaledb", "oracle", "sqlserver"), _EVERY_TYPE),
    **dict.fromkeys(("snowflake", "bigquery", "redshift", "trino", "synapse"), ("not_null",)),
    **dict.fromkeys(("spark", "fabricspark", "athena", "dremio"), ()),
    "clickhouse": ("check",),
    "databricks": ("not_null", "check"),
    "exasol": ("not_null", "primary_key", "foreign_key"),
    "fabric": ("not_null", "unique", "primary_key", "foreign_key"),
    "glue": ("not_null", "foreign_key"),  # it keeps dbt's default
}
# From 1.8 on an adapter's version does not follow dbt's, so the newest is assumed.
_DECLARED_IN_1_7 = {"bigquery": ("not_null", "primary_key", "foreign_key"), "databricks": ()}


def enforced_types(adapter: str) -> tuple[str, ...]:
    """No type for an adapter that is not known, as nothing shows that it enforces any."""
    return _ENFORCED.get(adapter, ())


def declared_types(adapter: str, engine: Engine) -> tuple[str, ...]:
    """Those that the adapter of this engine tells dbt that it enforces."""
    if engine.line == "1.7" and adapter in _DECLARED_IN_1_7:
        return _DECLARED_IN_1_7[adapter]
    return enforced_types(adapter)


def doubtful_types(adapter: str) -> tuple[str, ...]:
    """Those of which we cannot say whether the adapter enforces them."""
    return () if adapter in _ENFORCED else _EVERY_TYPE
