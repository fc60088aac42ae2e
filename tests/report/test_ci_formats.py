import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from manifest_guard.report.escaping import escape_for_log, escape_for_terminal, escape_markdown
from manifest_guard.report.json_output import render_json
from tests.support.checkout import TYPO, breaking_pair, checkout, parsed, replace_in, with_typo
from tests.support.samples import SALES, SAMPLES, sample, write

HOSTILE = "\x1b[31m\n::error::x\r##[error]y [red]<b>&[a](b) @team %0A {0} | `c`\x9b\u202e"
GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def from_sarif(text):
    [run] = json.loads(text)["runs"]
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        place = result["locations"][0]["physicalLocation"]
        yield result["ruleId"], unquote(place["artifactLocation"]["uri"]), place["region"]["startLine"]


def from_gitlab(text):
    for issue in json.loads(text):
        yield issue["check_name"], issue["location"]["path"], issue["location"]["lines"]["begin"]


def from_github(text):
    for line in text.splitlines():
        _, command, _ = line.split("::", 2)
        properties = dict(pair.split("=", 1) for pair in command.split(" ", 1)[1].split(","))
        yield properties["title"].split("(")[1][:-1], unquote(properties["file"]), int(properties["line"])


def from_junit(text):
    for case in ElementTree.fromstring(text).iterfind(".//testcase[@name]"):
        for outcome in case:
            file, line = re.match(r"(.*?):(\d+): ", outcome.text).groups()
            yield case.get("name").split()[0], file, int(line)


READERS = {"sarif": from_sarif, "gitlab": from_gitlab, "github": from_github, "junit": from_junit}


@pytest.fixture(params=READERS)
def places(request, guard):
    """Run a command in one CI format, and read back the rule, file and line of each finding."""
    return lambda *arguments: list(READERS[request.param](guard(*arguments, f"--format={request.param}").out))


def test_a_finding_lands_on_its_line_in_the_repository(places, monkeypatch):
    project = checkout("broken", "data, 100%: café/dbt")
    expected = [("config-type", "data, 100%: café/dbt/dbt_project.yml", 11)]
    assert places("check", "--project-dir", project) == expected
    monkeypatch.chdir(project)
    assert places("check") == expected


def test_the_project_alone_is_annotated_as_itself(places, guard):
    checkout("broken", "dbt")
    assert places("check", "--project-only") == [("config-type", "dbt/dbt_project.yml", 11)]
    assert "manifest: " not in guard("check", "--project-only", "--format=github").out
    replace_in("dbt/dbt_project.yml", ": off", ": 'off'")
    [suite] = ElementTree.fromstring(guard("check", "--project-only", "--format=junit").out)
    assert [case.get("name") for case in suite] == ["2.0 accepts the configs as they are written"]


def test_without_git_the_ci_workspace_is_the_root(places, monkeypatch):
    checkout("broken", "dbt")
    shutil.rmtree(".git")
    monkeypatch.setenv("CI_PROJECT_DIR", str(Path.cwd()))
    monkeypatch.chdir("dbt")
    assert places("check") == [("config-type", "dbt/dbt_project.yml", 11)]


def test_a_finding_with_no_line_still_has_a_place(places):
    def windows_typo(manifest):
        with_typo()(manifest)
        manifest["nodes"][SALES]["original_file_path"] = "models\\marts\\fct_sales.sql"

    assert places("check", write(sample("broken"), "build/m.json")) == [("config-type", "build/m.json", 1)]
    checkout(folder="dbt", edit=windows_typo)
    assert places("check", "dbt/target") == [(TYPO, "dbt/models/marts/fct_sales.sql", 1)]
    Path("dbt/target/manifest.json").write_text("{")
    assert places("check", "dbt/target") == [("file-corrupt", "dbt/target/manifest.json", 1)]


def test_a_pass_is_an_empty_report(places):
    assert places("check", SAMPLES / "clean") == []


def test_diff_has_the_same_formats(places):
    checkout(folder="dbt")
    arguments = ("diff", breaking_pair("a"), "--state=prod", "--project-dir=dbt")
    assert places(*arguments) == [("breaking-change", "dbt/models/marts/dim_stores.sql", 1)]


def test_columns_mark_the_value(guard):
    checkout("broken")
    [result] = guard("check", "--format=sarif").json["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": 11, "startColumn": 25, "endColumn": 28}


@pytest.mark.parametrize("format", ["gitlab", "sarif"])
def test_fingerprints_differ_between_findings_and_survive_moved_lines(guard, format):
    def fingerprints():
        report = guard("check", "target", "target", f"--format={format}").json
        if format == "gitlab":
            return [issue["fingerprint"] for issue in report]
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in report["runs"][0]["results"]]

    checkout("broken")
    before = fingerprints()
    replace_in("dbt_project.yml", "name: shop", "\n\nname: shop")
    parsed(name="broken")
    assert fingerprints() == before
    assert len(set(before)) == 2


@pytest.mark.parametrize(("options", "failures", "skipped"), [([], "0", "1"), (["--strict"], "1", "0")])
def test_junit_fails_exactly_when_the_run_does(guard, options, failures, skipped):
    checkout(edit=with_typo())
    run = guard("check", "--format=junit", *options)
    [suite] = ElementTree.fromstring(run.out)
    assert (str(run.code), suite.get("failures"), suite.get("skipped")) == (failures, failures, skipped)
    assert [case.get("name") for case in suite][:2] == ["1.12 loads", "2.0 loads"]


def test_github_adds_to_the_job_summary(guard, monkeypatch):
    Path("summary.md").write_text("Earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    guard("check", SAMPLES / "broken", "--format=github")
    guard("diff", SAMPLES / "changed", "--state", SAMPLES / "clean", "--format=github")
    pattern = r"Earlier step\n### manifest-guard check failed.*`config-type`.*### 🔵 Changes"
    assert re.match(pattern, Path("summary.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(("typos", "more"), [(10, []), (11, ["2"]), (25, ["16"])])
def test_github_gets_the_worst_ten_of_each_level_and_a_count(guard, typos, more):
    manifest = sample("clean")
    with_typo()(manifest)
    sales = manifest["nodes"].pop(SALES)
    for number in [*range(typos), *[typos - 1] * 2]:
        key = f"model.shop.m{len(manifest['nodes'])}" if SALES in manifest["nodes"] else SALES
        config = {**sales["config"], "on_schema_change": f"typo_{number}"}
        manifest["nodes"][key] = {**sales, "unique_id": key, "config": config, "relation_name": key, "alias": key}
    manifest.update(parent_map=None, child_map=None)
    lines = guard("check", write(manifest), SAMPLES / "broken", "--format=github").out.splitlines()
    assert [line.split()[0] for line in lines] == ["::error", *["::warning"] * 10]
    assert f"typo_{typos - 1}" in lines[1]
    assert re.findall(r"::(\d+) more warnings", lines[-1]) == more


def test_one_run_prints_text_and_writes_reports(guard):
    broken = SAMPLES / "broken"
    run = guard("check", broken, "--report=sarif=out/guard.sarif", "--report=text=out/guard.txt")
    assert run.code == 1
    assert run.out == guard("check", broken).out == Path("out/guard.txt").read_text()
    assert Path("out/guard.sarif").read_text() == guard("check", broken, "--format=sarif").out


@pytest.mark.parametrize("report", ["guard.sarif", "xml=x", "sarif=", "selector=x", "json=target/manifest.json"])
def test_a_bad_report_option_is_refused(guard, report):
    run = guard("check", SAMPLES / "clean", "--report", report)
    assert (run.code, run.out) == (2, "")
    assert "--report" in run.err


@pytest.mark.parametrize("format", [*READERS, "markdown", "json"])
def test_the_source_line_is_not_posted(guard, format):
    checkout("broken")
    replace_in("dbt_project.yml", "static_analysis: off", "static_analysis: off  # hunter2")
    parsed(name="broken")
    assert "hunter2" in guard("check").out
    assert "hunter2" not in guard("check", f"--format={format}").out


@pytest.mark.parametrize("format", [*READERS, "markdown", "json", "text"])
@pytest.mark.parametrize("command", ["check", "diff"])
def test_names_stay_text(guard, command, format):
    manifest = sample("changed")
    with_typo()(manifest)
    node = manifest["nodes"][SALES]
    manifest["nodes"][f"model.shop.{HOSTILE}"] = {**node, "name": HOSTILE, "unique_id": f"model.shop.{HOSTILE}"}
    manifest["metadata"].update(project_name=HOSTILE, adapter_type=HOSTILE)
    node["config"]["on_schema_change"] = HOSTILE
    path = write(manifest, f"::{HOSTILE}.json")
    out = guard(command, path, "--state", SAMPLES / "clean", "--detail", f"--format={format}").out

    assert not re.search(r"[\x00-\x09\x0b-\x1f\x9b\u202e]|##\[", out)
    commands = [line for line in out.splitlines() if line.lstrip().startswith("::")]
    assert all(re.match(r"::(error|warning|notice) title=manifest-guard", line) for line in commands)
    if format in READERS:
        findings = guard(command, path, "--state", SAMPLES / "clean", "--format=json").out.count('"rule":')
        assert len(list(READERS[format](out))) == findings > 0
    if format == "markdown":
        assert not re.search(r"<b>|<a |<code>c<|@team", GFM.render(out))


def test_markdown_fits_a_comment(guard):
    manifest = sample("clean")
    with_typo()(manifest)
    sales = manifest["nodes"][SALES]
    for number in range(500):
        key, config = f"model.shop.m{number}", {**sales["config"], "on_schema_change": f"typo_{number}"}
        manifest["nodes"][key] = {**sales, "unique_id": key, "config": config}
    out = guard("check", write(manifest), "--format=markdown").out
    assert 50_000 < len(out) < 65_536
    assert "Cut short" in out


TEXT = st.lists(st.sampled_from([*"#[]()<>&*_`~|!\\:@ \n\x1b\ud800é", "vso", "a"]), max_size=12).map("".join)


@given(TEXT)
def test_escaping_keeps_any_text(text):
    [paragraph] = GFM.parseInline(f"a {escape_markdown(text)} z")
    shown = "".join(token.content for token in paragraph.children if token.type == "text")
    assert shown.replace("\u200b", "") == f"a {escape_for_terminal(text)} z"
    assert json.loads(render_json([text])) == [text]
    assert not re.search(r"^\s*::|##(vso)?\[", escape_for_log(text))
    assert not re.search(r"##(vso)?\[", render_json(text))
