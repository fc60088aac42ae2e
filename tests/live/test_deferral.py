"""Deferral, as real engines do it or silently skip it."""

import shutil
from pathlib import Path

import pytest

from manifest_guard.engines.catalogue import EARLY_V2
from scripts.real_dbt import dbt
from tests.support.checkout import replace_in, report
from tests.support.samples import PROJECT

pytestmark = pytest.mark.live
COMPILE = ["compile", "--target=ci", "--select=fct_refunds"]


@pytest.fixture
def project():
    shutil.copytree(PROJECT, ".", dirs_exist_ok=True)
    replace_in("dbt_project.yml", ": off", ": 'off'")
    Path("models/marts/unit_tests.yml").unlink()  # compiling one needs a warehouse
    return Path.cwd()


def test_v2_passes_a_state_that_does_not_exist(guard, project):
    assert dbt(EARLY_V2, project, *COMPILE, "--defer", "--state=state_does_not_exist").returncode == 0
    code, findings = report(guard, "--state=state_does_not_exist")
    assert (code, findings[0][0]) == (1, "state-missing")


@pytest.mark.parametrize(("engine", "deferring"), [("1.12", ["--defer"]), (EARLY_V2, ["--defer", "--favor-state"])])
def test_the_proof_tells_deferral_from_its_absence(guard, project, engine, deferring):
    dbt(engine, project, "parse", "--target-path=prod")
    rules = []
    for options in ([*deferring, "--state=prod"], []):
        dbt(engine, project, *COMPILE, *options)
        rules.append([rule for rule, _, _ in report(guard, "--state=prod")[1]])
    assert rules == [["deferral-confirmed"], ["deferral-not-applied"]]
