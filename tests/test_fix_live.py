"""From a real writer, through `check`, `repair` and `fix`, to the real reader."""

import shutil
from pathlib import Path

import pytest

from tests import mill_project as mill
from tests.real_dbt import dbt

pytestmark = pytest.mark.live


def v2_loads(state):
    """Whether the real 2.0.0a4 reads that state, and so selects a model that the state lacks."""
    probe = state.parent / "probe"
    (probe / "models").mkdir(parents=True, exist_ok=True)
    (probe / "models/canary.sql").write_text("select 1")
    (probe / "dbt_project.yml").write_text("name: probe\nprofile: mill\n")
    shutil.copy(mill.PROJECT / "profiles.yml", probe)
    return "canary" in dbt("2.0.0a4", probe, "ls", "--state", state, "-s", "state:modified", check=False).stdout


@pytest.mark.parametrize("writer", ["1.12", pytest.param("1.10", marks=pytest.mark.long)])
def test_a_refused_manifest_is_repaired_now_and_fixed_for_good(guard, writer):
    mill.install(parsed=False)
    here = Path.cwd()
    dbt(writer, here, "parse")
    assert not v2_loads(here / "target")
    findings = guard("check", "--engine", "2.0.0a4", "--format", "json").json["manifests"][0]["findings"]
    assert {mill.place(finding) for finding in findings} == mill.marked_lines()

    assert guard("repair", "target", "--engine", "2.0.0a4", "-o", "repaired/manifest.json").code == 0
    assert v2_loads(here / "repaired")

    assert guard("fix").code == 0
    dbt(writer, here, "parse")
    assert guard("check", "--engine", "2.0.0a4", "--strict").code == 0
    assert v2_loads(here / "target")
