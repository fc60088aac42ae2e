"""The SQL of each known adapter is read, and on any other adapter nothing is proved."""

import pytest

from tests.support.projects import broken, changed, effects

ROW = "select 1 as id, 2 as amount"
KNOWN = [
    *("postgres", "alloydb", "greenplum", "timescaledb", "snowflake", "clickhouse"),
    *("athena", "bigquery", "databricks", "duckdb", "fabric", "fabricspark", "glue", "redshift", "spark"),
    *("sqlserver", "starburst", "synapse", "trino"),
]


@pytest.mark.parametrize("adapter", KNOWN)
def test_a_known_adapter_gets_proofs_and_breaks(adapter):
    before = {"p": ROW, "ids": "select id from @p", "amounts": "select amount from @p"}
    outcome = changed(before, {"p": "select 1 as id"}, adapter)
    assert (effects(outcome)["ids"], broken(outcome)) == ("none", [("amounts", "amount")])


@pytest.mark.parametrize("adapter", ["dremio", "exasol", "oracle", "unheard_of"])
def test_any_other_adapter_gets_neither(adapter):
    before = {"p": ROW, "ids": "select id from @p", "amounts": "select amount from @p"}
    outcome = changed(before, {"p": "select 1 as id"}, adapter)
    assert (effects(outcome)["ids"], broken(outcome), outcome.verdict) == ("unknown", [], "unproved")
