"""The steps of action.yml, run by bash."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.recipes.runners import ACTION
from tests.support.checkout import checkout, edit_later
from tests.support.samples import ORDERS, ROOT, SAMPLES, edited

needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="the stand-in for gh needs jq")
WRITE_REPORTS = (
    'for option; do [[ $option != --report=* ]] || cp "$TOOLS/${option##*.}" "${option#*=*=}"; done 2>/dev/null\n'
)


@pytest.fixture
def reports(tools):
    """In place of the tool, a script that writes the given reports, by their suffix, and exits."""

    def give(code=0, **texts):
        for suffix, text in texts.items():
            (tools.folder / suffix).write_text(text)
        tools.add("manifest-guard", f"{WRITE_REPORTS}exit {code}")

    return give


def test_check_gets_its_inputs(new_job):
    checkout("broken", "my $(dbt)")
    job = new_job()
    job.action({"project-dir": "my $(dbt)", "engines": "1.10, 2.0\n", "sarif-file": "guard.sarif"})
    assert not job.ok
    assert job.log.startswith("::error title=manifest-guard (config-type),file=my $(dbt)/dbt_project.yml,line=11,")
    assert "error[config-type]" in job.log
    assert "1.10 loads, 2.0 refuses" in (job.temp / "summary.md").read_text()
    assert "config-type" in Path("guard.sarif").read_text()


def test_no_shell_reads_an_input(new_job, tools, reports):
    reports()
    Path("a").touch()
    inputs = {"manifest": "-m `x`", "state": "s3://b/$(x)", "strict": True, "fail-on": "a b", "args": "-s *\n$(x);"}
    new_job().action(inputs)
    [call] = tools.calls("manifest-guard")
    assert call[4:] == ("--strict", "-s", "*", "$(x);", "--state=s3://b/$(x)", "--fail-on=a b", "--", "-m `x`")


def test_args_are_split_as_a_shell_splits_them(new_job, tools, reports):
    reports()
    new_job().action({"command": "fetch", "state": "s", "args": """-o "my $HOME" \\\n 'a\nb' '' c\\ d#e"""})
    assert tools.calls("manifest-guard") == [(".", "fetch", "-o", "my $HOME", "a\nb", "", "c d#e", "--", "s")]


def test_a_quoted_selection_builds_what_changed(new_job):
    edited("clean", (ORDERS, "raw_code", "select 1"), path="manifest.json")
    inputs = {"command": "diff", "manifest": "manifest.json", "state": SAMPLES / "clean"}
    outputs = new_job().action(inputs | {"args": '--no-impact --select "state:modified+"'})
    assert (outputs["build"], outputs["args"]) == ("true", "--select\nstate:modified+")


@pytest.mark.parametrize("command", ["check", "diff", "fetch"])
def test_an_unclosed_quote_fails_the_step(new_job, tools, reports, command):
    reports()
    job = new_job()
    outputs = job.action({"command": command, "args": '--select "state:modified+'})
    assert (job.ok, tools.calls("manifest-guard")) == (False, [])
    assert "::error title=manifest-guard::The input args cannot be split into words: no closing quotation" in job.log
    if command == "diff":
        assert (outputs["build"], outputs["full-refresh-args"]) == ("true", "--select\npackage:nothing-to-build")


@pytest.mark.parametrize("state", ["dbt/prod", "prod"])
def test_a_state_that_loads_is_not_called_missing(new_job, state):
    checkout(folder="dbt")
    shutil.copytree("dbt/target", "dbt/prod")
    job = new_job()
    job.action({"project-dir": "dbt", "state": state, "strict": True})
    assert job.ok, job.log
    assert "dbt/prod" in job.log


def test_it_installs_once_for_each_set_of_extras(new_job, tools, reports):
    reports()
    job = new_job()
    for extras in ("s3, gcs", "", "s3,gcs", "azure", "s3,gcs"):
        job.action({"extras": extras})
    calls = [call for call in tools.calls("python") if call[1] == "-m"]
    assert [call[2] for call in calls] == ["venv", "pip", "pip"]
    assert [call[-1] for call in calls[1:]] == [f"{ROOT}[s3,gcs]", f"{ROOT}[azure]"]


def test_a_failed_install_is_tried_again(new_job, tools, reports):
    reports()
    python = tools.folder / "python"
    sound = python.read_text()
    python.write_text(sound.replace('"-m pip") ;;', '"-m pip") exit 1 ;;'))
    job = new_job()
    job.action({})
    assert not job.ok
    python.write_text(sound)
    job.action({})
    assert job.ok
    assert [call[2] for call in tools.calls("python")].count("pip") == 2


def test_a_name_cannot_set_another_output(new_job, reports):
    name = "model.shop.a\nEOF\nbuild=false\nbuild<<x"
    reports(json=json.dumps({"plan": {"build": [name], "full_refresh": [name]}}), txt="--select\na b\n")
    outputs = new_job().action({"command": "diff"})
    assert (outputs["build"], outputs["args"], outputs["full-refresh"]) == ("true", "--select\na b", name)


def test_the_refreshes_are_outputs(new_job, reports):
    seed = ["seed", "--full-refresh", "--select", "a b"]
    plan = {"seed_refresh": ["seed.shop.a"], "seed_refresh_args": seed[2:], "refresh_commands": [seed, ["build"]]}
    reports(json=json.dumps({"plan": plan}))
    outputs = new_job().action({"command": "diff"})
    assert (outputs["seed-refresh"], outputs["seed-refresh-args"]) == ("seed.shop.a", "--select\na b")
    assert outputs["refresh-commands"] == "dbt seed --full-refresh --select 'a b'\ndbt build"


@pytest.mark.parametrize("texts", [{}, {"json": '{"plan": null}'}], ids=["no report", "no plan"])
def test_a_failure_is_never_nothing_to_build(new_job, reports, texts):
    reports(2, **texts)
    job = new_job()
    outputs = job.action({"command": "diff"})
    assert (outputs["build"], outputs["full-refresh-args"]) == ("true", "--select\npackage:nothing-to-build")
    assert not job.ok


@needs_jq
def test_each_job_keeps_one_comment_of_its_own(new_job, tools, reports):
    tools.comments = [("github-actions[bot]", "Coverage: 90%")]
    reports(md="first")
    new_job().action({"comment": True})
    mark = tools.comments[1].partition("\n")[0]
    tools.comments = [("someone", f"{mark} quoted"), *[("github-actions[bot]", body) for body in tools.comments]]
    reports(1, md="second")
    new_job(name="other").action({"comment": True})
    new_job().action({"comment": True, "project-dir": "other"})
    new_job().action({"comment": True})
    assert tools.comments[:3] == [f"{mark} quoted", "Coverage: 90%", f"{mark}\n\nsecond"]
    assert len(tools.comments) == 5


@needs_jq
@pytest.mark.parametrize("code", [0, 1])
def test_on_a_fork_the_comment_does_not_decide_the_job(new_job, tools, reports, code):
    reports(code, md="report")
    (tools.folder / "read-only").touch()
    job = new_job()
    job.action({"comment": True})
    assert job.ok == (code == 0)
    assert "::warning title=manifest-guard::No comment was posted" in job.log


def test_no_comment_unless_asked_for_on_a_pull_request(new_job, tools, reports):
    reports(md="report")
    new_job().action({})
    new_job(context={"github.event.pull_request.number": ""}).action({"comment": True})
    assert not tools.calls("gh")


@needs_jq
def test_the_page_of_a_failed_gate_is_uploaded_and_linked(new_job, tools):
    inputs = {"manifest": SAMPLES / "renamed", "state": SAMPLES / "clean", "fail-on": "breaking"}
    job = new_job()
    for number in (1, 2):
        url = job.action({"command": "diff", "comment": True, "page": True, **inputs})["page-url"]
        assert not job.ok
        assert url.endswith(f"/artifacts/{number}")
        [comment] = tools.comments
        _, heading, _, link, finding, *_ = comment.split("\n\n")
        assert heading.startswith("### 🔴 Breaks")
        assert link.startswith(f"**[Open the page]({url})**")
        assert "no longer has" in finding
        assert link in (job.temp / "summary.md").read_text(encoding="utf-8")
    assert ["fct_refunds" in page and "<html" in page for page in job.artifacts.values()] == [True, True]


def test_the_page_needs_no_comment(new_job, tools, reports):
    reports(html="page")
    job = new_job()
    url = job.action({"command": "diff", "page": True})["page-url"]
    assert (job.ok, list(job.artifacts.values()), tools.calls("gh")) == (True, ["page"], [])
    assert f"({url})" in (job.temp / "summary.md").read_text()


@pytest.mark.parametrize("inputs", [{"command": "diff"}, {"command": "check", "page": True}])
def test_no_page_unless_asked_of_diff(new_job, reports, inputs):
    reports(html="page")
    job = new_job()
    assert (job.action(inputs)["page-url"], job.artifacts, job.ok) == ("", {}, True)


@needs_jq
def test_a_failed_upload_costs_only_the_link(new_job, tools, reports):
    reports(html="page", md="report")
    job = new_job()
    job.can_upload = False
    assert job.action({"command": "diff", "comment": True, "page": True})["page-url"] == ""
    assert job.ok
    assert "::warning title=manifest-guard::The page could not be uploaded" in job.log
    assert tools.comments[0].endswith("-->\n\nreport")


def test_the_docs_name_every_input_and_output():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/ci.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert {*ACTION["inputs"], *ACTION["outputs"]} <= set(re.findall("`(.*?)`", " ".join(rows)))


def test_a_stale_manifest_gives_the_job_its_own_selection(new_job):
    checkout(folder="dbt")
    shutil.copytree("dbt/target", "prod")
    edit_later("dbt/models/marts/fct_sales.sql")
    outputs = new_job().action({"command": "diff", "project-dir": "dbt", "state": "prod", "args": "--exclude tag:slow"})
    assert (outputs["build"], outputs["verdict"]) == ("true", "unproved")
    assert outputs["args"].split("\n") == ["--select", "state:modified+", "--exclude", "tag:slow"]
