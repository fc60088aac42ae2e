"""`diff --base` with no state: what dbt is given to parse, and what becomes of the answer."""

import json
import os
import shutil
import time
from pathlib import Path

import jsonschema
import pytest

import manifest_guard
from tests.branch.shop import PROFILE, TAX, apply, ask_for, changed, commit, git, names, new_repository, rules
from tests.support.samples import ROOT

VAT = ("dbt_project.yml", "vat: 19", "vat: 21")
RENAME = ("models/stg_orders.sql", "10 as amount", "10 as total")
HELPER = [("dbt_project.yml", "name: helper\n"), ("macros/one.sql", "{% macro one() %}1 as one{% endmacro %}")]
OTHER_ONE = ("macros/one.sql", "1 as one", "2 as one")
USES_HELPER = ("models/helped.sql", "select {{ helper.one() }}")


def read_everything(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_one_command_says_what_the_branch_did(shop):
    commit(TAX)
    apply(VAT)
    run = shop.guard("diff", "--base", "main")
    commit_id = git("rev-parse", "--short=7", "main").strip()
    assert run.err == f"Parsing main at {commit_id} (once for each commit) and the working tree with dbt\n"
    heading, *lines = run.out.splitlines()
    assert heading.startswith(f"Changes against main at {commit_id} (dbt ")
    assert lines == [
        "  var vat     19 -> 21; read by prices  (1 downstream)",
        "  stg_orders  column tax added  (+1 -1, 2 downstream)",
        "",
        "To build: 4 nodes (3 models), which --format args selects.",
        "Changes, with no break: checked the columns read by 3 models and 1 test. --detail has the rest.",
    ]


def test_the_json_follows_its_schema(recorded_shop):
    apply(TAX, VAT)
    report = recorded_shop.diff()
    schema = json.loads((ROOT / "manifest_guard/report/output.schema.json").read_bytes())
    jsonschema.validate(report, schema)
    assert report["base"]["commit"] == git("rev-parse", "main").strip()
    assert (report["base"]["parsed"], report["deferred"], changed(report)) == (True, [], ["prices", "stg_orders"])


def test_a_break_fails_the_gate_at_its_line(shop):
    apply(RENAME)
    run = shop.guard("diff", "--base=main", "--fail-on=breaking")
    assert run.code == 1
    assert "--> models/marts/prices.sql:1:12" in run.out


def test_the_python_function_prints_nothing(recorded_shop, capsys):
    apply(RENAME)
    outcome = manifest_guard.diff(base="main", dbt=recorded_shop.program)
    assert (outcome.verdict, [change.in_branch for change in outcome.changes]) == ("breaks", [True])
    assert capsys.readouterr() == ("", "")


def test_untracked_staged_and_removed_files_are_in_the_branch(shop):
    apply(("models/staged.sql", "select 1 as id"))
    git("add", "-A")
    apply(("models/loose.sql", "select 1 as id"), ("models/granted.sql", None))
    assert changed(shop.diff()) == ["granted", "loose", "staged"]


def test_what_main_has_gained_since_is_not_a_change(shop):
    shop.deploy(("models/teammate.sql", "select 1 as id"))
    apply(TAX)
    report = shop.diff()
    assert (changed(report), report["base"]["behind"], report["left_behind"]) == (["stg_orders"], True, [])


def test_nothing_in_the_repository_is_written(shop):
    apply(("models/stashed.sql", "select 1 as id"))
    git("stash", "-u")
    apply(TAX)
    os.utime("models/promised.sql", (1, 1))  # With a new time, `git diff` would refresh the index.
    before = read_everything(shop.root)
    assert changed(shop.diff()) == ["stg_orders"]
    assert read_everything(shop.root) == before
    assert sorted(path.name for path in Path().iterdir()) == [
        "dbt_project.yml",
        "macros",
        "models",
        "profiles.yml",
        "tests",
    ]


@pytest.mark.parametrize("job", [(), ("--select=state:modified",), ("--exclude=report",), ("--skip-unaffected",)])
def test_the_plan_needs_no_state(shop, job):
    apply(TAX, VAT)
    plan = shop.diff(*job)["plan"]
    assert "prices" in names(plan["build"])
    assert not any("state:" in word for word in plan["args"])
    assert "state:" not in shop.guard("diff", "--base=main", "--format=selector", *job).out
    if shop.engine != "recorded":
        listed = shop.dbt("ls", *plan["args"], "--output=json", "--output-keys=unique_id").splitlines()
        assert sorted(json.loads(line)["unique_id"] for line in listed if line.startswith("{")) == plan["build"]


def test_a_job_that_needs_no_state_keeps_its_own_terms(recorded_shop):
    apply(TAX)
    assert recorded_shop.diff("--select=prices+")["plan"]["args"] == ["--select", "prices+"]


def test_both_sides_get_the_target_and_the_vars(shop):
    apply(VAT, ("models/granted.sql", None))
    report = shop.diff("--target=prod", "--vars={vat: 7, kind: view}")
    assert changed(report) == ["granted"]
    assert [each["relation"] for each in report["left_behind"]] == ['"shop"."prod"."granted"']


def test_both_sides_get_an_untracked_env_file(shop):
    apply((".env", "SHOP_SCHEMA=sandbox\n"), ("models/granted.sql", None))
    report = shop.diff()
    assert len(report["changes"]) == 1
    assert [each["relation"] for each in report["left_behind"]] == ['"shop"."sandbox"."granted"']


def test_the_base_gets_todays_profile(shop):
    git("add", "-f", "profiles.yml")
    shop.share()
    apply(("profiles.yml", PROFILE.replace("shop:", "store:")), ("dbt_project.yml", "profile: shop", "profile: store"))
    assert shop.diff()["verdict"] == "same"


def test_a_relative_folder_of_profiles_starts_from_the_working_folder(shop, monkeypatch):
    apply(("../ci/profiles.yml", PROFILE), ("profiles.yml", None), TAX)
    monkeypatch.chdir(shop.root)
    monkeypatch.setenv("DBT_PROFILES_DIR", "ci")
    assert changed(shop.diff("--project-dir=dbt")) == ["stg_orders"]


def test_a_fresh_manifest_is_not_parsed_again(shop):
    apply(TAX)
    shop.dbt("parse")
    assert (changed(shop.diff()), shop.take_calls()) == (["stg_orders"], ["parse"])


@pytest.mark.parametrize(
    ("edit", "expected"), [(TAX, "stg_orders"), (("models/granted.sql", None), "granted")], ids=["edit", "removal"]
)
def test_a_stale_manifest_is_left_alone_and_not_used(shop, edit, expected):
    shop.dbt("parse")
    written = Path("target/manifest.json").read_bytes()
    os.utime("target/manifest.json", ns=(Path("target/manifest.json").stat().st_mtime_ns - 10**7,) * 2)
    apply(edit)
    report = shop.diff()
    assert (changed(report), "manifest-stale" in rules(report)) == ([expected], False)
    assert Path("target/manifest.json").read_bytes() == written


def test_a_manifest_whose_vars_hid_my_edit_is_not_used(shop):
    apply(("dbt_project.yml", "kind: table", "kind: view"))
    shop.dbt("parse", "--vars", "{kind: table}")
    assert changed(shop.diff()) == ["by_var"]


def test_an_older_manifest_that_was_copied_in_later_is_not_used(shop):
    shop.dbt("parse")
    time.sleep(0.02)  # A file's time moves in steps.
    apply(TAX)
    Path("target/manifest.json").touch()
    assert changed(shop.diff()) == ["stg_orders"]


def test_a_folder_that_was_removed_whole_makes_the_manifest_stale(shop):
    shop.dbt("parse")
    time.sleep(0.02)
    shutil.rmtree("tests")
    assert changed(shop.diff()) == ["small"]


@pytest.mark.parametrize("options", [("--target", "prod"), ("--vars", "{kind: view}")], ids=["target", "vars"])
def test_a_manifest_from_other_settings_gives_no_false_change(shop, options):
    apply(TAX)
    shop.dbt("parse", *options)
    assert names(change["unique_id"] for change in shop.diff()["changes"]) == ["stg_orders"]


@pytest.mark.parametrize("content", ["{", '{"metadata": {"dbt_version": "1.9.0"}, "nodes": {}}'])
def test_a_damaged_manifest_or_another_dbts_is_not_used(recorded_shop, content):
    apply(TAX, ("target/manifest.json", content))
    assert changed(recorded_shop.diff()) == ["stg_orders"]


def test_a_manifest_that_is_named_is_taken_as_it_is(recorded_shop):
    apply(TAX)
    recorded_shop.dbt("parse", "--target-path", "prod")
    git("checkout", ".")
    assert (changed(recorded_shop.diff("prod")), recorded_shop.take_calls()) == (["stg_orders"], ["parse"])


def test_a_linked_worktree_from_inside_a_hook(shop, monkeypatch):
    linked = shop.root.parent / "linked"
    git("worktree", "add", "-q", "-b", "other", linked)
    monkeypatch.chdir(linked / "dbt")
    commit(("profiles.yml", PROFILE), TAX)
    worktrees = git("worktree", "list")
    monkeypatch.setenv("GIT_DIR", git("rev-parse", "--absolute-git-dir").strip())
    assert changed(shop.diff()) == ["stg_orders"]
    assert git("worktree", "list") == worktrees


def test_the_detached_merge_commit_of_a_pull_request(shop, monkeypatch):
    commit(TAX)
    shop.deploy(("models/teammate.sql", "select 1 as id"))
    git("clone", "-q", "-b", "mine", shop.root, shop.root.parent / "ci")
    monkeypatch.chdir(shop.root.parent / "ci/dbt")
    git("checkout", "-q", "--detach", "origin/main")
    git("merge", "-q", "--no-edit", "mine")
    apply(("profiles.yml", PROFILE))
    report = shop.diff()
    assert (changed(report), report["base"]["ref"], report["base"]["behind"]) == (["stg_orders"], "origin/main", False)


def test_a_project_at_the_top_of_its_repository(shop):
    shutil.rmtree(shop.root / ".git")
    new_repository(".", (".gitignore", "profiles.yml\n"))
    apply(TAX)
    assert changed(shop.diff()) == ["stg_orders"]


def test_the_base_is_written_as_a_checkout_would_be(shop):
    shop.share((".gitattributes", "*.sql text eol=crlf\ntests export-ignore\n"))
    shutil.rmtree("models")
    git("checkout", ".")
    assert b"\r\n" in Path("models/history.sql").read_bytes()
    report = shop.diff()
    assert (report["verdict"], report["changes"]) == ("same", [])


def test_a_linked_file_is_taken_from_the_base(shop):
    if shop.engine == "2.0.0a4":
        pytest.skip("v2 passes over a linked file")
    apply(("../common/linked.sql", "select 1 as id"))
    Path("models/linked.sql").symlink_to("../../common/linked.sql")
    shop.share()
    apply(("../common/linked.sql", "select 2 as id"))
    assert changed(shop.diff()) == ["linked"]


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_local_package_is_taken_from_the_base(shop, is_installed):
    apply(*HELPER, folder="../helper")
    shop.share(ask_for({"local": "../helper"}), USES_HELPER)
    if is_installed:
        shop.dbt("deps")
    apply(OTHER_ONE, folder="../helper")
    assert (changed(shop.diff()), shop.take_calls()) == (["helped"], ["parse", "parse"])
    assert Path("dbt_packages").exists() == is_installed


def test_a_local_package_outside_the_repository_is_the_same_on_both_sides(shop):
    apply(*HELPER, folder="../../helper")
    shop.share(ask_for({"local": "../../helper"}), USES_HELPER)
    assert shop.diff()["verdict"] == "same"
    apply(OTHER_ONE, folder="../../helper")
    assert shop.diff()["verdict"] == "same"


def test_a_local_package_with_an_absolute_path_is_not_written_to(shop):
    apply(*HELPER, ask_for(), folder="../helper")
    shop.share(ask_for({"local": str(shop.root / "helper")}), USES_HELPER)
    apply(("packages.yml", None), ("models/helped.sql", None))
    before = read_everything(shop.root)
    assert "helped" in changed(shop.diff())
    assert read_everything(shop.root) == before


def test_packages_that_use_each_other_are_parsed_as_in_the_project(shop):
    apply(*HELPER, ("models/lowest.sql", "select {{ one() }}"), folder="../helper")
    middle = ("models/middle.sql", "select {{ helper.one() }}, {{ var('level') }} as n from {{ ref('lowest') }}")
    apply(("dbt_project.yml", "name: middle\nvars: {level: 1}"), middle, folder="../middle")
    apply(ask_for({"local": "../helper"}), folder="../middle")
    configured = ("dbt_project.yml", "models:\n", "models:\n  middle: {+materialized: table}\n")
    reader = ("models/reader.sql", "select n from {{ ref('middle') }}")
    shop.share(ask_for({"local": "../middle"}, {"local": "../helper"}), configured, reader)
    shop.dbt("deps")
    shop.dbt("parse")
    report = shop.diff()
    assert (report["verdict"], report["changes"], shop.take_calls()) == ("same", [], ["parse"])
    apply(("../middle/dbt_project.yml", "level: 1", "level: 2"))
    assert changed(shop.diff()) == ["middle"]


def test_a_submodule_is_taken_at_the_commit_that_the_base_has(shop):
    upstream = shop.root.parent / "upstream"
    new_repository(upstream, *HELPER)
    git("submodule", "add", upstream, "helper", folder=shop.root)
    shop.share(ask_for({"local": "../helper"}), USES_HELPER)
    shop.dbt("deps")
    shop.deploy()
    commit(OTHER_ONE, folder="../helper")
    assert changed(shop.diff()) == ["helped"]
    shop.take_calls()
    assert changed(shop.diff_with_state()) == ["helped"]


@pytest.fixture
def package(shop):
    """A package in a repository of its own, with the tags v1 and v2. The project has v1 installed."""
    upstream = shop.root.parent / "helper"
    new_repository(upstream, *HELPER)
    git("tag", "v1", folder=upstream)
    commit(OTHER_ONE, folder=upstream)
    git("tag", "v2", folder=upstream)
    shop.share(ask_for({"git": f"file://{upstream}", "revision": "v1"}), USES_HELPER)
    shop.dbt("deps")
    return upstream


def upgrade(shop):
    apply(("packages.yml", '"v1"', '"v2"'))
    Path("package-lock.yml").unlink(missing_ok=True)
    shop.dbt("deps")


def test_the_installed_packages_serve_a_base_that_asks_for_the_same(shop, package):
    apply(TAX)
    assert (changed(shop.diff()), shop.take_calls()) == (["stg_orders"], ["parse", "parse"])


def test_packages_from_the_hub_are_not_fetched_again(shop, package):
    from_hub = {"package": "nobody/helper", "version": "1.0.0"}
    shop.share(ask_for(from_hub))
    apply(ask_for(from_hub | {"package": "nobody/other"}), folder="dbt_packages/helper")
    Path("package-lock.yml").unlink(missing_ok=True)
    apply(TAX)
    assert (changed(shop.diff()), shop.take_calls()) == (["stg_orders"], ["parse", "parse"])


def test_a_manifest_that_was_parsed_with_packages_serves(shop, package):
    apply(TAX)
    shop.dbt("parse")
    assert (changed(shop.diff()), shop.take_calls()) == (["stg_orders"], ["parse"])


def test_a_base_that_asks_for_others_gets_its_own(shop, package):
    upgrade(shop)
    installed = read_everything(Path("dbt_packages"))
    run = shop.guard("diff", "--base=main")
    assert "package helper  upgraded v1 -> v2: 1 macro changed; you call one in 1 model: helped" in run.out
    assert shop.take_calls() == ["deps", "parse", "parse"]
    assert read_everything(Path("dbt_packages")) == installed
    assert shop.diff()["base"]["packages"] == [{"name": "helper", "old": "v1", "new": "v2"}]


def test_an_upgrade_is_in_the_branch_and_a_teammates_is_not(shop, package):
    shop.deploy()
    upgrade(shop)
    assert changed(shop.diff_with_state()) == ["helped"]
    shop.share()
    assert changed(shop.diff_with_state(), in_branch=False) == ["helped"]


def test_an_upgrade_that_is_not_installed_is_no_all_clear(shop, package):
    apply(("packages.yml", '"v1"', '"v2"'))
    report = shop.diff()
    assert (report["verdict"], rules(report)) == ("unproved", {"base-limited"})


def test_packages_that_are_installed_elsewhere_are_not_touched(shop, package):
    elsewhere = shop.root.parent / "elsewhere"
    Path("dbt_packages").rename(elsewhere)
    shop.share(("dbt_project.yml", "profile: shop\n", f"profile: shop\npackages-install-path: {elsewhere}\n"))
    apply(("packages.yml", '"v1"', '"v2"'), TAX)
    apply(OTHER_ONE, folder=elsewhere / "helper")
    installed = read_everything(elsewhere)
    assert changed(shop.diff()) == ["helped", "stg_orders"]
    assert read_everything(elsewhere) == installed
