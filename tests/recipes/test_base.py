"""The Action, the recipes and the hook, on the shallow clones that CI services make."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.branch.conftest import open_shop
from tests.branch.shop import PROFILE, TAX, apply, changed, commit, git, rules
from tests.recipes.runners import bash, recipes
from tests.support.samples import ROOT

PULL_REQUEST = {"github.event.pull_request.base.ref": "main"}
RENAME = ("models/stg_orders.sql", "10 as amount", "10 as total")


@pytest.fixture
def shop(tools, tmp_path, guard, monkeypatch):
    return open_shop("recorded", tmp_path, guard, monkeypatch)


def check_out(shop, monkeypatch, *edits, behind_by=1):
    """Check out only the last commit of a branch with these edits. Production's manifest is in dbt/prod."""
    commit(*edits)
    shop.deploy(("models/teammate.sql", "select 1 as id"))
    parent = git("rev-parse", "main").strip()
    filler = "commit refs/heads/main\ncommitter t <t@example.invalid> 1 +0000\ndata 0\n"
    script = f"{filler}from {parent}\n" + filler * behind_by
    subprocess.run(["git", "fast-import", "--quiet"], input=script, text=True, check=True)
    clone = shop.root.parent / "clone"
    git("clone", "-q", "--depth=1", "-b", "mine", f"file://{shop.root}", clone)
    shutil.copytree("prod", clone / "dbt/prod")
    monkeypatch.chdir(clone / "dbt")
    apply(("profiles.yml", PROFILE))
    shop.dbt("parse")
    monkeypatch.chdir(clone)


def run_action(new_job, context=PULL_REQUEST, **inputs):
    job = new_job(context=context)
    job.action({"command": "diff", "project-dir": "dbt", "args": "--report json=report.json", **inputs})
    return job, json.loads(Path("report.json").read_bytes()) if job.ok else None


def test_the_action_fetches_the_base_of_a_pull_request(shop, new_job, monkeypatch):
    check_out(shop, monkeypatch, TAX)
    job, report = run_action(new_job, state="dbt/prod")
    assert (changed(report), changed(report, in_branch=False)) == (["stg_orders"], ["teammate"]), job.log
    assert shop.take_calls() == []


def test_it_finds_a_base_that_is_far_back(shop, new_job, monkeypatch):
    script = "commit refs/heads/mine\ncommitter t <t@example.invalid> 1 +0000\ndata 0\n"
    script = f"{script}from {git('rev-parse', 'HEAD')}" + script * 150
    subprocess.run(["git", "fast-import", "--quiet"], input=script, text=True, check=True)
    check_out(shop, monkeypatch, TAX, behind_by=150)
    assert changed(run_action(new_job, state="dbt/prod")[1]) == ["stg_orders"]


def test_a_whole_clone_stays_whole(shop, new_job, monkeypatch):
    check_out(shop, monkeypatch, TAX)
    git("fetch", "--unshallow")
    assert changed(run_action(new_job, state="dbt/prod")[1]) == ["stg_orders"]
    assert git("rev-parse", "--is-shallow-repository") == "false\n"


@pytest.mark.parametrize("trouble", ["no access", "no repository"])
def test_a_base_that_cannot_be_had_fails_only_a_run_with_no_state(shop, new_job, monkeypatch, trouble):
    check_out(shop, monkeypatch, TAX)
    shutil.rmtree(shop.root / ".git" if trouble == "no access" else ".git")
    job, report = run_action(new_job, state="dbt/prod")
    assert job.ok, job.log
    assert "base-limited" in rules(report)
    assert not run_action(new_job)[0].ok
    assert not run_action(new_job, state="dbt/prod", base="main")[0].ok


@pytest.mark.parametrize(("context", "inputs"), [({}, {}), (PULL_REQUEST, {"base": "none"})], ids=["push", "none"])
def test_no_base_outside_a_pull_request_or_if_turned_off(shop, new_job, monkeypatch, context, inputs):
    check_out(shop, monkeypatch, TAX)
    assert run_action(new_job, context, state="dbt/prod", **inputs)[1]["base"] is None


def test_a_base_is_never_an_option_of_gits(shop, new_job, monkeypatch):
    check_out(shop, monkeypatch, TAX)
    job, _ = run_action(new_job, base="--upload-pack=touch written")
    assert (job.ok, list(shop.root.parent.rglob("written"))) == (False, [])


@pytest.mark.parametrize(("edit", "passes"), [(TAX, True), (RENAME, False)], ids=["sound", "breaking"])
def test_the_first_gate_needs_no_manifest(shop, new_job, monkeypatch, edit, passes):
    check_out(shop, monkeypatch, edit)
    shutil.rmtree("dbt/target")
    apply(("dbt/packages.yml", '{"packages": []}'))
    [workflow] = recipes("A first gate")
    job = new_job(context=PULL_REQUEST).run(workflow["jobs"]["dbt"])
    assert (job.ok, "Changes against origin/main at" in job.log) == (passes, True), job.log
    assert "secrets" not in str(workflow)


def test_the_gitlab_recipe_fetches_its_base(shop, monkeypatch):
    check_out(shop, monkeypatch, TAX)
    job = recipes("GitLab CI")[0]["dbt"]
    lines = [line for line in job["script"] if "base" in line]
    done = bash("\n".join(lines), {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}, "dbt")
    assert (done.returncode, "not in your branch: 1 change" in done.stdout) == (0, True), done.stdout


@pytest.mark.parametrize(("edit", "is_pushed"), [(TAX, True), (RENAME, False)], ids=["sound", "breaking"])
def test_the_hooks_stop_a_push_that_breaks(shop, monkeypatch, edit, is_pushed):
    monkeypatch.chdir(shop.root)
    git("clone", "-q", "--bare", ".", "../remote")
    git("remote", "add", "origin", "../remote")
    git("fetch", "-q", "origin")
    commit(edit, folder="dbt")
    hook = re.search(r"```sh\n(#!/bin/sh.*?)```", (ROOT / "docs/ci.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    apply((".git/hooks/pre-push", hook))
    Path(".git/hooks/pre-push").chmod(0o755)
    assert (subprocess.run(["git", "push", "origin", "mine"], capture_output=True).returncode == 0) == is_pushed

    [used] = recipes("Before a push")[0]["repos"][0]["hooks"]
    [ours] = (
        hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()) if hook["id"] == used["id"]
    )
    assert (shop.guard(*shlex.split(ours["entry"])[1:], *used["args"]).code == 0) == is_pushed
