"""Names in the comment link to their lines on the CI host, and to nothing that the host does not have."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.branch.shop import git
from tests.support.checkout import checkout, replace_in
from tests.support.projects import commit_all, project
from tests.support.samples import REFUNDS, SAMPLES, sample, write

GITHUB = {"GITHUB_SERVER_URL": "https://github.invalid", "GITHUB_REPOSITORY": "team/shop"}
OTHER_COMMIT = "a" * 40
BROKEN_FILE = "my dbt (1)/models/marts/fct_refunds.sql"
IN_URL = "my%20dbt%20%281%29/models"


def head():
    return git("rev-parse", "HEAD").strip()


@pytest.fixture
def comment(guard, monkeypatch):
    """The sample's rename, committed in a subfolder. Call it with the job's variables for the comment."""
    folder = checkout("renamed", "my dbt (1)")
    replace_in(folder / "models/staging/stg_orders.sql", "as amount", "as total")
    replace_in(folder / "models/staging/stg_orders.sql", "select", "\n\nselect")
    commit_all()

    def run(*options, manifest=SAMPLES / "renamed", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        asked = ("--state", SAMPLES / "clean", "--project-dir", folder, "--format=markdown")
        return guard("diff", manifest, *asked, *options).out

    return run


def links(text):
    return dict(re.findall(r"\[`([^`]*)`]\(([^)]*)\)", text))


def test_on_github_each_name_links_to_its_line(comment):
    text = comment(**GITHUB, GITHUB_SHA=head())
    files = f"https://github.invalid/team/shop/blob/{head()}/{IN_URL}"
    assert f"- [`fct_sales`]({files}/marts/fct_sales.sql#L3): reads" in text
    assert links(text)["stg_orders"] == f"{files}/staging/stg_orders.sql#L3"
    assert links(text)[f"{BROKEN_FILE}:1"] == f"{files}/marts/fct_refunds.sql#L1"
    file, _, line = links(text)["weekly_report"].removeprefix(f"{files}/").partition("#L")
    assert "name: weekly_report" in Path("my dbt (1)/models", file).read_text().splitlines()[int(line) - 1]


def test_on_gitlab_too(comment):
    text = comment(CI_PROJECT_URL="https://git.invalid:8443/a/b/shop/", CI_COMMIT_SHA=head())
    assert f"(https://git.invalid:8443/a/b/shop/-/blob/{head()}/{IN_URL}/marts/fct_sales.sql#L3)" in text


def test_with_no_host_the_place_is_code(comment):
    text = comment()
    assert f"- `fct_refunds` at `{BROKEN_FILE}:1`: reads" in text
    assert "](" not in text


def test_the_commit_is_the_one_that_is_checked_out(comment):
    Path("event.json").write_text(json.dumps({"pull_request": {"head": {"sha": head()}}}))
    text = comment(**GITHUB, GITHUB_SHA=OTHER_COMMIT, GITHUB_EVENT_PATH="event.json")
    assert f"/blob/{head()}/" in text
    assert OTHER_COMMIT not in text


@pytest.mark.parametrize(
    ("origin", "is_pushed", "is_linked"),
    [("team/shop", True, True), ("team/shop", False, False), ("team/dbt", True, False)],
)
def test_another_commit_must_have_come_from_this_repository(comment, origin, is_pushed, is_linked):
    git("remote", "add", "origin", f"git@github.invalid:{origin}.git")
    if is_pushed:
        git("update-ref", "refs/remotes/origin/topic", "HEAD")
    assert ("](" in comment(**GITHUB, GITHUB_SHA=OTHER_COMMIT)) == is_linked


def test_with_no_git_the_job_says_which_commit_it_is(comment):
    shutil.rmtree(".git")
    text = comment(**GITHUB, GITHUB_SHA=OTHER_COMMIT, GITHUB_WORKSPACE=Path.cwd())
    assert f"/blob/{OTHER_COMMIT}/{IN_URL}/marts/fct_sales.sql#L3)" in text
    assert "](" not in comment(GITHUB_SHA="main) [x](y")


@pytest.mark.parametrize(
    ("url", "is_linked"),
    [
        ("https://ci:hunter2@git.invalid/shop", True),
        ("https://git.invalid/shop?token=hunter2#hunter2", True),
        ("https://hunter2:12/34@git.invalid/shop", False),
        ("https://hunter2#x@git.invalid/shop", False),
        ("https://[hunter2/shop", False),
        ("javascript://git.invalid/hunter2", False),
    ],
)
def test_no_credentials_get_into_a_link(comment, url, is_linked):
    for variables in ({"CI_PROJECT_URL": url}, GITHUB | {"GITHUB_SERVER_URL": url}):
        text = comment(**variables, CI_COMMIT_SHA=head(), GITHUB_SHA=head())
        assert "hunter2" not in text
        assert ("](https://git.invalid/shop/" in text, "](" in text) == (is_linked, is_linked)


def test_a_file_that_is_not_committed_is_not_linked(comment):
    Path(".gitignore").write_text("fct_refunds.sql\n")
    git("rm", "--cached", BROKEN_FILE)
    commit_all()
    text = comment(**GITHUB, GITHUB_SHA=head())
    assert "fct_sales" in links(text)
    assert [url for url in links(text).values() if "fct_refunds" in url] == []


@pytest.mark.parametrize("path", ["../../outside.sql", "/etc/hostname", "models/\0.sql"])
def test_a_path_that_leaves_the_repository_is_not_linked(comment, path):
    manifest = sample("renamed")
    manifest["nodes"][REFUNDS]["original_file_path"] = path
    shutil.rmtree(".git")
    text = comment(manifest=write(manifest), **GITHUB, GITHUB_SHA=OTHER_COMMIT, GITHUB_WORKSPACE=Path.cwd())
    assert ("fct_sales" in links(text), "fct_refunds" in links(text)) == (True, False)


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_node_of_a_package_or_another_project_is_not_linked_to_our_file(comment, is_installed):
    theirs = project({"theirs": "select amount from @stg_orders"}, name="finance")
    theirs["nodes"]["model.finance.theirs"]["original_file_path"] = "models/marts/dim_stores.sql"
    manifest, options = sample("renamed"), ["--consumer", write(theirs, "finance.json")]
    if is_installed:
        manifest["nodes"] |= theirs["nodes"]
        options = []
    text = comment(*options, manifest=write(manifest), **GITHUB, GITHUB_SHA=head())
    assert re.search("- `theirs`.* at `.*models/marts/dim_stores.sql:1`", text)
    assert [url for url in links(text).values() if "dim_stores" in url] == []
