"""Checking and fixing the project's own files, with or without a manifest."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

import manifest_guard
from tests.support.checkout import checkout, configure, replace_in
from tests.support.samples import ROOT, sample, write

LINE = {"file": "dbt_project.yml", "line": 11, "column": 25}


def with_unquoted_off(manifest=None, folder="."):
    """The sample project, edited after its manifest was written."""
    project = checkout(manifest or "clean", folder)
    replace_in(project / "dbt_project.yml", "'off'", "off")
    if not manifest:
        (project / "target/manifest.json").unlink()
    return project


def written_by(version):
    manifest = sample("clean")
    manifest["metadata"]["dbt_version"] = version
    return manifest


def type_findings(run):
    return [each for item in run.json["manifests"] for each in item["findings"] if each["rule"] == "config-type"]


def check(guard, *arguments):
    run = guard("check", *arguments, "--format=json")
    return run.code, [(each["severity"], each["source"], each["count"]) for each in type_findings(run)]


def test_the_hook_stops_the_commit_and_fix_corrects_it_in_a_subfolder(guard):
    project = with_unquoted_off(folder="analytics/dbt")
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8"))
    [hook] = [shlex.split(each["entry"])[1:] for each in hooks if each["id"] == "manifest-guard-project"]
    run = guard(*hook)
    assert run.code == 1
    assert "dbt 1.10 will write static_analysis as the boolean false, which dbt v2 refuses (dbt1150)" in run.out
    assert "--> analytics/dbt/dbt_project.yml:11:25" in run.out
    assert "`manifest-guard fix --project-dir analytics/dbt` corrects it" in run.out
    assert guard("fix").code == 0
    assert "+static_analysis: 'off'" in (project / "dbt_project.yml").read_text(encoding="utf-8")
    assert guard(*hook).code == 0


def test_a_pull_request_parsed_by_v2_is_stopped_when_production_is_on_v1(guard):
    with_unquoted_off("v2")
    engines = ("--engine=1.10", "--engine=2.0")
    run = guard("check", *engines, "--format=json")
    [finding] = type_findings(run)
    assert (run.code, finding["source"], finding["count"], finding["engines"]) == (1, LINE, 3, ["2.0"])
    assert run.json["manifests"][0]["loads"]["2.0"]
    assert "`manifest-guard fix --engine 1.10 --engine 2.0` corrects" in guard("check", *engines).out
    assert guard("fix", *engines).code == 0
    assert check(guard, *engines)[1] == []


def test_project_only_has_one_item_in_the_usual_shape(guard):
    with_unquoted_off()
    [item] = guard("check", "--project-only", "--format=json").json["manifests"]
    assert (item["path"], item["role"], item["dbt_version"]) == ("dbt_project.yml", "project", None)
    assert item["loads"] == {"1.10": True, "2.0": False}
    assert ["nodes", "model.shop.fct_sales", "config", "static_analysis"] in item["findings"][0]["paths"]
    assert not manifest_guard.check(project_only=True).ok


@pytest.mark.parametrize(
    ("writer", "engines", "state", "severity"),
    [
        ("2.0.0", "", None, "warning"),
        ("2.0.0", "2.0", None, "warning"),
        ("2.0.0", "", "1.10.23", "error"),
        ("2.0.0", "1.10 2.0", None, "error"),
        ("2.0.0", "1.10 1.12 2.0", None, "error"),
        ("2.0.0", "1.10", None, None),
        ("2.0.0", "1.11 2.0", None, None),
        ("2.0.0", "1.11.8 2.0", None, "error"),
        ("1.10.23", "", None, "error"),
        ("1.10.23", "2.0", None, "error"),
        ("1.11.8", "", None, "error"),
        ("1.11.9", "", None, None),
        ("1.12.8", "", None, "warning"),
        ("1.12.8", "2.0", None, None),
        ("1.12.8", "2.0.0a4", None, "error"),
        ("1.12.8", "", "1.10.23", "error"),
    ],
)
def test_severity_follows_who_writes_and_who_reads(guard, writer, engines, state, severity):
    with_unquoted_off()
    write(written_by(writer), "target/manifest.json")
    options = [f"--engine={name}" for name in engines.split()]
    options += ["--state", write(written_by(state), "prod/manifest.json").parent] if state else []
    assert check(guard, *options)[1] == ([(severity, LINE, 3)] if severity else [])


def test_a_fault_that_the_manifest_shows_too_is_one_finding(guard):
    checkout("broken")
    run = guard("check", "--format=json")
    [finding] = type_findings(run)
    assert finding["message"].startswith("static_analysis is the boolean false")
    assert not run.json["manifests"][0]["loads"]["2.0"]


def test_the_worse_of_the_two_findings_stands(guard):
    checkout("broken-1.12")
    assert check(guard) == (0, [("warning", LINE, 3)])
    assert check(guard, "--state", write(written_by("1.10.23"), "prod/manifest.json").parent) == (
        1,
        [("error", LINE, 3)],
    )


def test_any_other_manifest_is_judged_on_its_own(guard):
    with_unquoted_off()
    assert check(guard, write(written_by("1.10.23"), "prod/manifest.json")) == (0, [])


def test_a_project_on_an_adapter_that_v2_lacks_does_not_fail_by_default(guard):
    with_unquoted_off()
    manifest = written_by("1.10.23")
    manifest["metadata"]["adapter_type"] = "sqlserver"
    write(manifest, "target/manifest.json")
    assert check(guard) == (0, [("warning", LINE, 3)])
    manifest["nodes"]["model.shop.fct_sales"]["config"]["target_lag"] = 5
    path = write(manifest, "prod/manifest.json")
    assert (guard("check", path).code, guard("check", path, "--engine=2.0").code) == (0, 1)


@pytest.mark.parametrize(
    ("required", "severity"),
    [("'>=1.7.0'", "error"), ("['>=1.11.0', '<2.0.0']", None), ("'>=1.12.0'", "warning"), ("'>=2.0.0'", None)],
)
def test_the_assumed_writer_is_one_that_the_project_allows(guard, required, severity):
    with_unquoted_off()
    with Path("dbt_project.yml").open("a", encoding="utf-8") as file:
        file.write(f"require-dbt-version: {required}\n")
    assert check(guard, "--project-only")[1] == ([(severity, LINE, 3)] if severity else [])


def test_plain_fix_corrects_what_the_hook_stops_at_whoever_wrote_the_manifest(guard):
    with_unquoted_off()
    write(written_by("1.11.16"), "target/manifest.json")
    assert "Corrected 1 line" in guard("fix").out
    assert check(guard, "--project-only") == (0, [])


def test_a_line_that_reaches_only_nodes_that_jinja_may_disable_is_a_warning(guard):
    checkout()
    Path("models/maybe.sql").write_text("{{ config(enabled=var('on'), target_lag=5) }}", encoding="utf-8")
    run = guard("check", "--project-only", "--format=json")
    assert (run.code, [each["severity"] for each in type_findings(run)]) == (0, ["warning"])


def test_the_configuration_applies(guard):
    with_unquoted_off()
    configure('[[ignore]]\nrule = "config-type"\nnodes = ["fct_*"]\n')
    assert check(guard, "--project-only") == (1, [("error", LINE, 1)])
    configure('engines = ["1.10"]\n')
    run = guard("check", "--project-only")
    assert (run.code, "no v2 engine is named" in run.out) == (0, True)


def test_every_project_below_is_checked_but_no_installed_one(guard):
    for folder in ("a", "b/c", "b/c/dbt_packages/other/tests", "node_modules/x", ".hidden"):
        with_unquoted_off(folder=folder)
    items = guard("check", "--project-only", "--format=json").json["manifests"]
    assert [item["path"] for item in items] == ["a/dbt_project.yml", "b/c/dbt_project.yml"]
    assert guard("fix").code == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(["target"], "cannot go with MANIFEST"), (["--state=prod", "--write-baseline"], "--state or --write-baseline")],
)
def test_project_only_refuses_what_needs_a_manifest(guard, arguments, said):
    checkout()
    run = guard("check", "--project-only", *arguments)
    assert (run.code, said in run.err) == (2, True)


def test_project_only_gives_no_verdict_without_a_readable_project(guard):
    assert "no dbt_project.yml in, above or below" in guard("check", "--project-only").err
    Path("dbt_project.yml").write_text("name: shop\nmodels: [\n", encoding="utf-8")
    run = guard("check", "--project-only")
    assert (run.code, "dbt_project.yml:3 is not valid YAML" in run.err) == (2, True)


def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_checked(guard):
    with_unquoted_off()
    Path("models/latin.yml").write_bytes(b"# caf\xe9\n")
    findings = guard("check", "--project-only", "--format=json").json["manifests"][0]["findings"]
    assert [(each["rule"], each["severity"]) for each in findings] == [
        ("config-type", "error"),
        ("project-unreadable", "warning"),
    ]
    assert "models/latin.yml is not UTF-8" in findings[1]["message"]


@pytest.mark.parametrize("format", ["markdown", "sarif", "junit", "github", "gitlab"])
def test_every_format_has_the_line_and_no_free_text_value(guard, format):
    checkout(folder="dbt")
    Path("dbt/models/a.sql").write_text("\n{{ config(lookback='hunter2') }}", encoding="utf-8")
    run = guard("check", "--project-only", f"--format={format}")
    assert run.code == 1
    assert "dbt/models/a.sql" in run.out.replace("\\", "")
    assert "hunter2" not in run.out


def test_fix_leaves_a_read_only_file_alone(guard):
    with_unquoted_off()
    Path("dbt_project.yml").chmod(0o444)
    run = guard("fix")
    assert (run.code, "dbt_project.yml is read-only" in run.out) == (1, True)
    assert "+static_analysis: off" in Path("dbt_project.yml").read_text(encoding="utf-8")


def test_after_fixing_from_production_the_next_step_is_production(guard):
    with_unquoted_off()
    write(sample("broken"), "prod/manifest.json")
    for run in (guard("check", "prod"), guard("fix", "prod"), guard("fix", "prod"), guard("check", "prod")):
        assert "dbt parse" not in run.out
        assert "job" in run.out


def test_a_baseline_accepts_a_predicted_warning(guard):
    with_unquoted_off("v2")
    assert guard("check", "--write-baseline").code == 0
    accepted = json.loads(Path("manifest-guard-baseline.json").read_text(encoding="utf-8"))["accepted"]["shop"]
    assert "config-type" in {entry["rule"] for entry in accepted}
    assert check(guard) == (0, [])
    assert check(guard, "--project-only")[0] == 1  # an error is never accepted


def project_only_findings(guard, properties):
    Path("models").mkdir(exist_ok=True)
    Path("dbt_project.yml").write_text("name: shop\n", encoding="utf-8")
    Path("models/a.sql").write_text("select 1", encoding="utf-8")
    Path("models/a.yml").write_text(properties, encoding="utf-8")
    findings = guard("check", "--project-only", "--format=json").json["manifests"][0]["findings"]
    return [(finding["rule"], finding["severity"]) for finding in findings]


def test_a_mixed_list_of_partitions_is_predicted(guard):
    properties = "models: [{name: a, config: {partitions: [%s, {name: b}]}}]"
    assert project_only_findings(guard, properties % "day") == [("config-type", "error")]
    assert project_only_findings(guard, properties % "{name: day}") == []


def test_a_suspect_value_in_an_overriding_source_is_not_passed_in_silence(guard):
    properties = "sources: [{name: raw, overrides: other, config: {event_time: %s}, tables: [{name: t}]}]"
    assert project_only_findings(guard, properties % "no") == [("project-unreadable", "warning")]
    assert project_only_findings(guard, properties % "day") == []
