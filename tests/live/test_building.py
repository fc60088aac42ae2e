"""Impact and the plan beside what real dbt builds and deploys on DuckDB.

The long runs are tests/differential/building.py and deploying.py.
"""

import pytest

from tests.differential import deploying
from tests.differential.building import compare, deploy, new_job

pytestmark = pytest.mark.live


def test_generated_edits(tmp_path):
    faults, tallies, _ = compare(new_job("duckdb", tmp_path, seed=0, graphs=10, rounds=1), 1, tmp_path)
    assert not faults
    built = tallies["built"]
    assert 0 < built["changed"] <= built["planned"] < built["selected"] + built["unselected"]
    assert built["var_planned"] > 0


def test_deploying_over_the_old_tables(tmp_path):
    faults, tally = deploying.compare(deploying.new_job("duckdb", tmp_path, seed=0, graphs=8, rounds=1), 1, tmp_path)
    assert not faults
    assert tally["passing CI breaks"] > 0
    assert tally["sound"] > tally["sound unproved"]
    assert tally["compared"] > 0


@pytest.mark.long
def test_deploying_just_the_plan(tmp_path):
    job = new_job("duckdb", tmp_path, seed=0, graphs=10, rounds=2)
    checked, faults = deploy(job, 1, compare(job, 1, tmp_path)[2])
    assert not faults
    assert checked >= 10
