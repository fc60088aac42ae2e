"""What `diff --base` says when it cannot do its job."""

import shutil
from pathlib import Path

import pytest

from tests.branch.shop import PROFILE, TAX, apply, ask_for, changed, commit, git, rules

BAD_REF = ("models/broken.sql", "select * from {{ ref('nowhere') }}")


def refusal(shop, *options):
    run = shop.guard("diff", *(options or ["--base=main"]))
    assert (run.code, run.out) == (2, "")
    return run.err


def keep_on_path(monkeypatch, folder, *programs):
    for program in programs:
        (folder / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(folder))


def test_no_git(recorded_shop, monkeypatch):
    keep_on_path(monkeypatch, recorded_shop.program.parent)
    assert "--base needs git" in refusal(recorded_shop)


def test_no_repository(recorded_shop):
    shutil.rmtree(recorded_shop.root / ".git")
    assert "is in no git repository. Run diff in a clone, or use --state alone." in refusal(recorded_shop)


def test_no_project(recorded_shop, monkeypatch):
    (recorded_shop.root.parent / "a/b").mkdir(parents=True)
    monkeypatch.chdir(recorded_shop.root.parent / "a/b")
    assert "add --project-dir" in refusal(recorded_shop)


@pytest.mark.parametrize("ref", ["mian", "", "main..mine", "main:dbt", "^main", "--all", "--output=written", "-h"])
def test_an_unknown_ref_is_never_an_option(recorded_shop, ref):
    assert f"git knows no branch, tag or commit {ref!r}. Fetch it" in refusal(recorded_shop, f"--base={ref}")
    assert not list(recorded_shop.root.rglob("written*"))


def test_an_unknown_ref_in_a_clone_names_the_default_branch(recorded_shop, monkeypatch):
    git("clone", "-q", recorded_shop.root, recorded_shop.root.parent / "clone")
    monkeypatch.chdir(recorded_shop.root.parent / "clone/dbt")
    assert "--base origin/mine" in refusal(recorded_shop, "--base=master")


def test_a_shallow_clone(recorded_shop, monkeypatch):
    commit(TAX)
    clone = recorded_shop.root.parent / "clone"
    git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{recorded_shop.root}", clone)
    monkeypatch.chdir(clone / "dbt")
    assert "too shallow to show where it left origin/main. Run `git fetch --unshallow`" in refusal(recorded_shop)
    git("fetch", "--unshallow")
    apply(("profiles.yml", PROFILE))
    assert changed(recorded_shop.diff()) == ["stg_orders"]


def test_no_common_history(recorded_shop):
    git("checkout", "-q", "--orphan", "alone")
    commit(TAX)
    assert "HEAD has no history in common with main" in refusal(recorded_shop)


def test_no_dbt(recorded_shop, monkeypatch, tmp_path):
    assert "--dbt ./nothing is not a program" in refusal(recorded_shop, "--base=main", "--dbt=./nothing")
    keep_on_path(monkeypatch, tmp_path, "git")
    assert "none is on PATH. Name it with --dbt PATH, or add --state DIR." in refusal(recorded_shop)


def test_a_dbt_that_writes_no_manifest(recorded_shop):
    recorded_shop.start_dbt_with("exit 0")
    assert "It exited with 0." in refusal(recorded_shop)


def test_a_project_that_the_base_does_not_have(recorded_shop):
    shutil.copytree(".", "../second")
    assert "has no second/dbt_project.yml yet" in refusal(recorded_shop, "--base=main", "--project-dir=../second")


def test_a_base_that_dbt_cannot_parse(shop):
    shop.share(BAD_REF)
    apply(("models/broken.sql", None))
    first_line, said = refusal(shop).split("\n", 2)[1:]
    assert first_line.startswith("manifest-guard: dbt cannot parse main at ")
    assert "'nowhere'" in said and "models/broken.sql" in said
    assert "x1b" not in said and "manifest-guard-" not in said


def test_a_working_tree_that_dbt_cannot_parse_keeps_the_base(shop):
    apply(BAD_REF)
    assert "dbt cannot parse the working tree" in refusal(shop)
    apply(("models/broken.sql", None))
    shop.take_calls()
    assert (shop.diff()["verdict"], shop.take_calls()) == ("same", ["parse"])


def test_packages_that_cannot_be_installed(shop):
    shop.share(ask_for({"git": f"file://{shop.root}/absent", "revision": "v1"}))
    apply(("packages.yml", None))
    assert "dbt cannot install the packages of main at " in refusal(shop)


def test_what_dbt_says_holds_no_secret_and_no_command_for_a_runner(recorded_shop, monkeypatch):
    apply(("profiles.yml", f"{PROFILE}    other: {{password: 'two words', token: plain-word}}\n    pass: in a line\n"))
    apply(("profiles.yml", "  target: dev", f"  private_key: |\n    {'MIIE' * 16}\n  target: dev"))
    monkeypatch.setenv("WAREHOUSE_TOKEN", "from-shell")
    recorded_shop.start_dbt_with('cat profiles.yml; echo "::error::$WAREHOUSE_TOKEN https://u:in-url@host/"; exit 2')
    said = refusal(recorded_shop)
    assert "schema: prod" in said
    assert [
        word for word in ("words", "plain", "a line", "from-shell", "in-url", "::error", "MIIE") if word in said
    ] == []


def test_dbt_is_told_not_to_call_home(recorded_shop, monkeypatch):
    monkeypatch.delenv("DO_NOT_TRACK")
    monkeypatch.setenv("DBT_SEND_ANONYMOUS_USAGE_STATS", "true")
    recorded_shop.start_dbt_with('echo "$DO_NOT_TRACK $DBT_SEND_ANONYMOUS_USAGE_STATS"; exit 2')
    assert refusal(recorded_shop).endswith("  1 false\n")


@pytest.mark.parametrize("has_manifest", [True, False])
def test_with_neither_a_state_nor_a_base_both_are_suggested(recorded_shop, has_manifest):
    if has_manifest:
        recorded_shop.dbt("parse")
    said = refusal(recorded_shop, "--format=text")
    assert "--base main" in said and "--state DIR" in said


@pytest.mark.parametrize(("state", "is_ref"), [("main", True), ("mine", True), ("prod", False)])
def test_a_state_that_is_a_ref(recorded_shop, state, is_ref):
    recorded_shop.dbt("parse")
    run = recorded_shop.guard("diff", f"--state={state}")
    assert (run.code, f"use --base {state}." in run.out) == (1, is_ref)


def test_an_optional_base_is_a_note_only_with_a_state(recorded_shop):
    recorded_shop.deploy()
    apply(TAX)
    report = recorded_shop.diff_with_state("--base=absent", "--optional-base", "--strict")
    assert (report["ok"], rules(report), report["base"]) == (True, {"base-limited"}, None)
    assert [change["in_branch"] for change in report["changes"]] == [None]
    assert "git knows no branch" in refusal(recorded_shop, "--base=absent", "--optional-base")
    assert "git knows no branch" in refusal(recorded_shop, "--base=absent", "--state=prod")


def test_a_failure_gives_dbt_a_selection_that_it_will_refuse(recorded_shop):
    run = recorded_shop.guard("diff", "--base=absent", "--format=args")
    assert (run.code, run.out) == (2, "--select\nstate:modified+\n")


def test_a_base_is_no_key_of_the_configuration(recorded_shop):
    Path("manifest-guard.toml").write_text('base = "main"')
    assert "base is no key of the configuration" in refusal(recorded_shop)
