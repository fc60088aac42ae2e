"""`adapter.quote` writes a name as the adapter's warehouse quotes it, so that it is read as a column."""

import pytest

from tests.support.projects import broken, changed


@pytest.mark.parametrize("adapter", ["bigquery", "spark", "databricks", "glue", "fabricspark", "postgres", "duckdb"])
def test_a_quoted_name_reads_its_column(adapter):
    nodes = {"p": "select 1 as id, 2 as amount", "m": "select {{ adapter.quote('amount') }} as x from @p"}
    assert broken(changed(nodes, {"p": "select 1 as id"}, adapter)) == [("m", "amount")]
