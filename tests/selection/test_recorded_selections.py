"""A job's selection and plan, against what `dbt ls` printed. tests/differential/selectors_check.py records it."""

import json
import lzma
import os
from functools import cache
from pathlib import Path

import pytest

from manifest_guard import GuardError, diff
from manifest_guard.plan.job import job_arguments
from tests.differential.selectors_check import run_cases
from tests.support.hazards import RECORDED
from tests.support.samples import REFUNDS, STORES, edited, write

ENGINES = ("1.7", "1.12", "2.0.0a4")
NOTHING = ["--select", "package:nothing-to-build"]


@cache
def recording(engine):
    return json.loads(lzma.decompress((RECORDED / f"selections-{engine}.json.xz").read_bytes()))


def set_up(engine, **files):
    recorded = recording(engine)
    for name, text in (recorded["files"] | {f"{name}.yml": text for name, text in files.items()}).items():
        Path(name).write_bytes(text.encode())
        os.utime(name, (0, 0))
    Path("models/marts").mkdir(parents=True, exist_ok=True)
    write(recorded["local"], "local.json")
    write(recorded["state"], "state/manifest.json")


def run(**job):
    return diff("local.json", state="state", impact=False, **job)


def answers(engine):
    ids = recording(engine)["ids"]
    return {tuple(words): found and [ids[at] for at in found] for words, found in recording(engine)["answers"]}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_selection_is_what_dbt_listed(engine):
    set_up(engine)
    listed, plans = answers(engine), 0
    for job in recording(engine)["jobs"]:
        theirs = listed[tuple(job_arguments(**job).words())]
        if theirs is None:
            with pytest.raises(GuardError):
                run(**job)
            continue
        outcome = run(**job)
        assert outcome.selection == theirs, job
        if tuple(outcome.plan.args) in listed:
            assert outcome.plan.build == listed[tuple(outcome.plan.args)], job
            plans += outcome.plan.build != theirs
    assert plans, "record again: no plan that differs from its job is among the answers"


@pytest.mark.parametrize("selectors", [None, "selectors: [{name: s3, definition: '{{ env_var(\"TERM\") }}'}]"])
def test_the_manifests_selectors_stand_in_for_a_file_that_is_missing_or_holds_jinja(selectors):
    set_up("1.12")
    names = [f"s{number}" for number in range(2, 6)]
    from_file = [run(selector=name).selection for name in names]
    Path("selectors.yml").unlink()
    if selectors:
        set_up("1.12", selectors=selectors)
    assert [run(selector=name).selection for name in names] == from_file
    assert any(from_file)


def test_a_selectors_file_saved_on_windows_is_read():
    set_up("1.12", selectors="\ufeffselectors:\r\n  - name: one\r\n    definition: history\r\n")
    assert run(selector="one").selection == ["snapshot.shop.history"]


@pytest.mark.parametrize(("engine", "reads_flags"), [("1.12", True), ("2.0.0a4", False)])
def test_the_mode_comes_from_the_option_the_variable_or_the_project(engine, reads_flags, monkeypatch):
    def has_tests(**job):
        return any(key.startswith("test.") for key in run(select=["rates"], **job).selection)

    set_up(engine, dbt_project="{name: shop, flags: {indirect_selection: empty}}")
    assert has_tests() is not reads_flags
    monkeypatch.setenv("DBT_INDIRECT_SELECTION", "eager")
    assert has_tests()
    assert not has_tests(indirect_selection="empty")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--select", "result:error+"], "result: needs run_results.json"),
        (["--exclude", "source_status:fresher"], "source_status: needs sources.json"),
        (["--select", "tags:nightly"], "no such method"),
        (["--select", "state:changed"], "modified.body"),
        (["--select", "@days+"], "@"),
        (["--selector", "nope"], "no selector named 'nope'"),
        (["--selector", "loop"], "refers to itself"),
        (["--selector", "anchored"], "refers to itself"),
    ],
)
def test_what_cannot_be_answered_is_refused_and_left_to_dbt(guard, arguments, cause):
    selectors = "selectors: [{name: loop, definition: 'selector:loop'}, {name: anchored, definition: &a {union: [*a]}}]"
    set_up("1.12", selectors=selectors)
    done = guard("diff", "local.json", "--state=state", "--format=args", *arguments)
    assert done.code == 2
    assert cause in " ".join(done.err.split())
    assert done.out.splitlines()[-2:] == arguments


def test_an_empty_plan_selects_nothing_and_refreshes_nothing(guard):
    set_up("1.12")
    options = ("diff", "local.json", "--state=state", "--select=tag:none")
    assert guard(*options, "--format=args").out.splitlines() == NOTHING
    write(recording("1.12")["state"], "local.json")
    plan = run().plan
    assert (plan.build, plan.args, plan.full_refresh, plan.full_refresh_args) == ([], NOTHING, [], NOTHING)


def test_v1_ignores_an_exclusion_beside_a_selector():
    set_up("1.12")
    outcome = run(selector="all", exclude=["days"])
    assert "model.shop.days" in outcome.selection
    assert "selection-ignored" in [finding.rule for finding in outcome.findings]


@pytest.mark.parametrize(("engine", "kinds"), [("1.12", {"model"}), ("2.0.0a4", {"model", "test"})])
def test_only_v2_puts_a_test_in_its_models_group(engine, kinds):
    set_up(engine)
    assert {key.partition(".")[0] for key in run(select="group:finance", indirect_selection="empty").selection} == kinds


def test_a_stale_manifest_gives_no_plan(guard):
    set_up("1.12")
    write(recording("1.12")["local"], "target/manifest.json")
    Path("models/later.sql").write_text("select 1")
    os.utime("models/later.sql", (2**32, 2**32))
    done = guard("diff", "--state=state", "--skip-unaffected", "--exclude=days", "--format=args")
    assert done.out.split() == ["--select", "state:modified+", "--exclude", "days"]
    assert "manifest-stale" in done.err
    assert diff(state="state").plan is None


def test_there_is_no_plan_where_dbt_would_stop():
    versioned = [(STORES, "version", 1)]
    broken = [(STORES, "columns.area", {"name": "area", "data_type": "text"}), (STORES, "contract.checksum", "old")]
    edited("clean", *versioned, *broken, path="state/manifest.json")
    edited("clean", *versioned, path="local.json")
    assert (run().selection, run().plan) == (None, None)
    assert STORES in run(select="file:dim_stores.sql").plan.build


def test_there_is_no_plan_if_a_missed_node_cannot_be_named():
    edited("clean", (REFUNDS, "compiled_code", "select 1"), (REFUNDS, "fqn", []), path="state/manifest.json")
    edited("clean", (REFUNDS, "compiled_code", "select 2"), (REFUNDS, "fqn", []), path="local.json")
    outcome = run()
    assert outcome.plan is None
    assert "plan-limited" in [finding.rule for finding in outcome.findings]


def test_a_released_v2_keeps_a_childless_node_under_at():
    set_up("2.0.0a4")
    assert run(select=["@history"]).selection == []
    assert "snapshot.shop.history" in run(select=["@history"], engine="2.0").selection


@pytest.mark.live
def test_fresh_cases_agree_with_v2():
    assert run_cases("2.0.0a4", [100], job_count=15, set_count=5)["wrong"] == 0


@pytest.mark.live
@pytest.mark.long
@pytest.mark.parametrize("engine", ["1.7", "1.8", "1.9", "1.10", "1.11", "1.12"])
def test_fresh_cases_agree_with_v1(engine):
    assert run_cases(engine, [100], job_count=50, set_count=10)["wrong"] == 0
