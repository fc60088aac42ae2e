"""From a real writer, through `check`, `repair` and `fix`, to the real reader."""

from pathlib import Path

import pytest

from scripts.real_dbt import dbt, loads
from tests.support import mill_project as mill

pytestmark = pytest.mark.live


@pytest.mark.parametrize("writer", ["1.12", pytest.param("1.10", marks=pytest.mark.long)])
def test_a_refused_manifest_is_repaired_now_and_fixed_for_good(guard, writer):
    mill.install(parsed=False)
    here = Path.cwd()
    dbt(writer, here, "parse")
    assert not loads("2.0.0a4", "target/manifest.json")
    findings = guard("check", "--engine", "2.0.0a4", "--format", "json").json["manifests"][0]["findings"]
    assert {mill.place(finding) for finding in findings} == mill.marked_lines()

    assert guard("repair", "target", "--engine", "2.0.0a4", "-o", "repaired/manifest.json").code == 0
    assert loads("2.0.0a4", "repaired/manifest.json")

    assert guard("fix").code == 0
    dbt(writer, here, "parse")
    assert guard("check", "--engine", "2.0.0a4", "--strict").code == 0
    assert loads("2.0.0a4", "target/manifest.json")
