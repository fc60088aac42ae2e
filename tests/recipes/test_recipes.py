"""The recipes of docs/ci.md, as pasted."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from scripts import real_dbt
from tests.recipes.runners import recipes, run_on_gitlab
from tests.support.checkout import breaking_pair, checkout, replace_in
from tests.support.platform_server import DEPLOY_JOB, Reply
from tests.support.samples import ROOT

[WORKFLOW], [PIPELINE] = recipes("GitHub Actions"), recipes("GitLab CI")
DEFER = ("--defer", "--state", "prod")


@pytest.fixture(params=["github", "gitlab"])
def pull_request(request, platform, tools, new_job):
    """Runs one service's recipe against production's manifest on the platform. Gives its success and its log."""
    platform.jobs[1234] = platform.jobs[DEPLOY_JOB]
    platform.runs[100]["job_definition_id"] = 1234

    def github():
        stores = {name: "secrets" if name.endswith("TOKEN") else "vars" for name in platform.variables}
        context = {f"{stores[name]}.{name}": value for name, value in platform.variables.items()}
        with pytest.MonkeyPatch.context() as patch:
            for name in platform.variables:
                patch.delenv(name)
            job = new_job(context=context).run(WORKFLOW["jobs"]["dbt"])
        if job.ok:
            assert "github/codeql-action/upload-sarif" in job.used
            assert "manifest-guard diff" in tools.comments[0] or not shutil.which("jq")
        return job.ok, job.log

    def gitlab():
        done = run_on_gitlab(PIPELINE["dbt"])
        if done.returncode == 0:
            assert all(Path(file).is_file() for file in PIPELINE["dbt"]["artifacts"]["reports"].values())
        return done.returncode == 0, done.stdout

    return github if request.param == "github" else gitlab


def read(file):
    return json.loads(Path(file).read_bytes())


def dbt_runs(tools):
    """What dbt was asked after `deps` and `parse`."""
    assert tools.calls("dbt")[:2] == [("dbt", "deps"), ("dbt", "parse")]
    return tools.calls("dbt")[2:]


def test_dbt_builds_the_plan(pull_request, tools, guard):
    checkout("changed", "dbt")
    ok, log = pull_request()
    assert ok, log
    assert "state-missing" not in log
    plan = guard("diff", "--project-dir=dbt", "--state=dbt/prod", "--format=json").json["plan"]
    assert plan["build"]
    assert dbt_runs(tools)[0] == ("dbt", "build", *DEFER, *plan["args"])


def test_an_empty_plan_starts_no_build(pull_request, tools):
    checkout("clean", "dbt")
    ok, log = pull_request()
    assert (ok, dbt_runs(tools)) == (True, []), log


def test_without_a_state_the_job_fails(pull_request, tools, platform):
    checkout("changed", "dbt")
    platform.artifacts.clear()
    ok, log = pull_request()
    assert (ok, dbt_runs(tools)) == (False, [])
    assert "wrote no manifest" in log


@pytest.mark.parametrize("workflow", [WORKFLOW, *recipes("A first gate")], ids=["with a state", "first"])
def test_a_workflow_sets_up_its_own_python_before_pip(workflow):
    _, python, install, *_ = workflow["jobs"]["dbt"]["steps"]
    assert (python["uses"].partition("@")[0], python["with"]) == ("actions/setup-python", {"python-version": "3.12"})
    assert install["run"].startswith("pip install")


def test_the_workflow_may_upload_and_comment():
    wanted = {"contents": "read", "pull-requests": "write", "security-events": "write", "actions": "read"}
    assert WORKFLOW["jobs"]["dbt"]["permissions"] == wanted


@pytest.mark.parametrize("config", recipes("pre-commit"), ids=["project", "manifest"])
def test_the_hooks_find_a_project_in_a_subfolder(config, tools, guard):
    ours = {hook["id"]: hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}
    checkout("broken", "dbt")
    *local, last = [hook for repository in config["repos"] for hook in repository["hooks"]]
    for hook in local:
        subprocess.run(shlex.split(hook["entry"]), check=True)
        assert tools.calls("dbt") == [("dbt", "parse")]
    run = guard(*shlex.split(ours[last["id"]]["entry"])[1:], *last.get("args", ()))
    assert run.code == 1
    assert "dbt/dbt_project.yml:11" in run.out


def test_a_breaking_change_stops_the_job_before_dbt_builds(pull_request, tools, platform):
    breaking_pair("a")
    checkout(folder="dbt", edit=lambda manifest: manifest.update(nodes=read("manifest.json")["nodes"]))
    platform.artifacts[100] = Reply(200, Path("prod/manifest.json").read_bytes())
    ok, log = pull_request()
    assert (ok, dbt_runs(tools)) == (False, [])
    assert "breaking-change" in log


@pytest.mark.live
@pytest.mark.long
def test_with_real_dbt(pull_request, tools, platform, monkeypatch):
    project = checkout(folder="dbt").absolute()
    shutil.rmtree("dbt/target")
    real_dbt.dbt("1.12", project, "build")
    platform.artifacts[100] = Reply(200, Path("dbt/target/manifest.json").read_bytes())
    shutil.rmtree("dbt/target")
    replace_in("dbt/profiles.yml", "target: prod", "target: ci")
    replace_in("dbt/models/marts/fct_sales.sql", "loaded_at > (", "loaded_at >= (")
    for name, value in real_dbt.OFFLINE.items():
        monkeypatch.setenv(name, value)
    program = shlex.quote(str(real_dbt.executable("1.12")))
    tools.add("dbt", f'{program} "$@" || exit\n[[ $1 != build ]] || cp target/run_results.json "$TOOLS"')

    ok, log = pull_request()
    assert ok, log
    built = {result["unique_id"] for result in read(tools.folder / "run_results.json")["results"]}
    assert {name for name in built if name.startswith("model.")} == {"model.shop.fct_sales"}
    if "manifest-guard diff" in "".join(tools.comments):
        assert [call[1] for call in dbt_runs(tools)] == ["build", "run"]
