"""Tests of how `check`, `flags` and `compat` find and read the state."""

from pathlib import Path

import pytest

from tests.support.checkout import checkout, report
from tests.support.samples import SAMPLES, edited, sample, write


def test_a_mistyped_state_names_the_absolute_path_and_the_near_miss(guard):
    checkout()
    write(sample("clean"), "prod-state/manifest.json")
    run = guard("check", "--state=prod_state")
    assert run.code == 1
    assert f"no manifest.json in {Path.cwd() / 'prod_state'}" in run.out
    assert "Did you mean prod-state? It holds shop, dbt 1.12.8" in run.out


def test_the_state_must_be_a_folder(guard):
    checkout()
    write(sample("clean"), "prod/manifest.json")
    assert report(guard, "--state=prod") == (0, [])
    assert report(guard, "--state=prod/manifest.json")[1][0][:2] == ("state-missing", "error")


@pytest.mark.parametrize(("defer", "code", "severity"), [("false", 0, "warning"), ("true", 1, "error")])
def test_a_state_from_the_environment_is_needed_only_to_defer(guard, monkeypatch, defer, code, severity):
    checkout()
    monkeypatch.setenv("DBT_STATE", "prod")
    monkeypatch.setenv("DBT_DEFER", defer)
    exit_code, findings = report(guard)
    assert (exit_code, [finding[:2] for finding in findings]) == (code, [("state-missing", severity)])


def test_a_configured_job_needs_no_arguments(guard, monkeypatch):
    checkout()
    write(sample("changed"), "built/manifest.json")
    monkeypatch.setenv("DBT_TARGET_PATH", "built")
    monkeypatch.setenv("DBT_STATE", "target")
    manifests = guard("check", "--format=json").json["manifests"]
    assert [manifest["role"] for manifest in manifests] == ["local", "state"]
    assert len(guard("diff", "--format=json").json["changes"]) == 2


@pytest.mark.parametrize(
    ("local", "state", "readable"),
    [
        ("clean", "old", True),
        ("old", "clean", False),
        ("v2", "broken", False),
        ("v2", "clean", True),
        ("clean", "v2", True),
        ("old", "v2", False),
    ],
)
def test_whether_the_local_writer_reads_the_state(guard, local, state, readable):
    _, findings = report(guard, SAMPLES / local, "--state", SAMPLES / state)
    assert (("state-incompatible", "error") not in [finding[:2] for finding in findings]) == readable


@pytest.mark.parametrize(
    ("engine", "state", "origin", "defers"),
    [
        ("1.10", "old", "DBT_STATE", False),
        ("1.12", "new", "DBT_ENGINE_STATE", False),
        ("2.0.0a4", "old", "DBT_STATE", True),
        ("2.0", "new", "DBT_ENGINE_STATE", True),
    ],
)
def test_which_variable_wins(guard, monkeypatch, engine, state, origin, defers):
    for name, value in {"DBT_STATE": "old", "DBT_ENGINE_STATE": "new", "DBT_DEFER": "false"}.items():
        monkeypatch.setenv(name, value)
    flags = guard("flags", "--engine", engine, "--format=json").json["flags"]
    assert (flags["state"]["value"], flags["state"]["origin"]) == (str(Path.cwd() / state), origin)
    assert flags["defer"]["value"] == defers


@pytest.mark.parametrize("options", [[], ["--indirect-selection=cautious"]])
def test_a_bad_variable_stops_v1_even_when_an_option_overrides_it(guard, monkeypatch, options):
    monkeypatch.setenv("DBT_INDIRECT_SELECTION", "sometimes")
    run = guard("flags", "--engine=1.11", "--", "build", *options)
    assert (run.code, run.out.count('DBT_INDIRECT_SELECTION sets indirect_selection to "sometimes"')) == (1, 1)


@pytest.mark.parametrize(("before", "code"), [([], 1), (["--no-favor-state"], 0)])
def test_v2_skips_a_bad_variable_only_if_its_option_stands_on_both_sides(guard, monkeypatch, before, code):
    monkeypatch.setenv("DBT_NO_FAVOR_STATE", "maybe")
    assert guard("flags", "--engine=2.0.0a4", "--", *before, "parse", "--no-favor-state").code == code


def test_flags_says_what_was_overridden(guard, monkeypatch):
    monkeypatch.setenv("DBT_STATE", "old")
    assert "--state, over DBT_STATE=old" in guard("flags", "--engine=1.12", "--", "build", "--state", "new").out


def run_compat(guard, **samples):
    """Run `compat` with one sample for each environment, from the highest environment to the lowest."""
    return guard("compat", *(f"{name}={SAMPLES / sample}" for name, sample in samples.items()))


def test_a_rollout_starts_at_the_lowest_environment(guard):
    run = run_compat(guard, prod="clean", staging="clean", dev="clean")
    assert run.code == 0
    environments = (f"{name}={SAMPLES / 'clean'}" for name in ("prod", "staging", "dev"))
    order = guard("compat", *environments, "--format=json").json["order"]
    assert [environment["name"] for environment in order] == ["dev", "staging", "prod"]


def test_a_failing_cell_gives_its_cause(guard):
    run = run_compat(guard, prod="broken", dev="v2")
    assert run.code == 1
    assert "REFUSES: static_analysis is the boolean false" in run.out


def test_only_lower_environments_read_upper_ones(guard):
    assert run_compat(guard, prod="old", dev="clean").code == 0
    assert run_compat(guard, prod="clean", dev="old").code == 1


def test_a_preview_s_schema_label_stops_v1(guard):
    label = ("metadata", "dbt_schema_version", "https://schemas.getdbt.com/dbt/manifest/v20.json")
    staging = edited("v2", label, ("metadata", "dbt_version", "2.0.0-preview.92"))
    run = guard("compat", f"prod={SAMPLES / 'clean'}", f"staging={staging}", f"dev={SAMPLES / 'clean'}")
    assert run.code == 1
    assert "dev cannot read what staging writes" in run.out
    assert "staging (moved too early)" in run.out
