"""Settings that come from outside the command line: `.env`, dbt State, the home folder."""

from pathlib import Path

import pytest

from tests.support.checkout import checkout
from tests.support.samples import sample, write

MODIFIED = ("--", "build", "--select", "state:modified+")


def flags(guard, engine, *arguments):
    return guard("flags", f"--engine={engine}", "--format=json", *arguments)


def severities(run, rule):
    return [finding["severity"] for finding in run.json["findings"] if finding["rule"] == rule]


def env_file(text):
    Path(".env").write_bytes(text.encode())


@pytest.mark.parametrize(("engine", "reads"), [("1.11", False), ("1.12", True), ("2.0.0a4", True), ("2.0", True)])
def test_the_state_may_come_from_an_env_file(guard, engine, reads):
    checkout()
    write(sample("clean"), "prod/manifest.json")
    env_file("\ufeffSECRET=hunter2\r\nexport DBT_STATE='prod' # the last deploy\r\n")
    run = flags(guard, engine, *MODIFIED)
    assert (run.code, run.json["flags"]["state"]["origin"]) == ((0, "DBT_STATE in .env") if reads else (1, "default"))
    assert "hunter2" not in run.out


def test_the_shell_beats_the_env_file(guard, monkeypatch):
    env_file("DBT_TARGET_PATH=a\n")
    monkeypatch.setenv("DBT_TARGET_PATH", "b")
    assert Path(flags(guard, "1.12").json["flags"]["target_path"]["value"]).name == "b"


# Each as dbt 1.12.8 and 2.0.0a4 read it.
@pytest.mark.parametrize(
    ("text", "on_v1", "on_v2"),
    [
        ("DBT_TARGET_PATH=a\nDBT_TARGET_PATH=b\n", "b", "a"),
        ("a bad line\nDBT_TARGET_PATH=a\n", "a", "target"),
        ("A=x\nDBT_TARGET_PATH=t_${A}\n", "t_x", "t_x"),
        ("A=x\nDBT_TARGET_PATH=t_$A\n", "t_$A", "t_x"),
    ],
)
def test_the_engines_read_an_env_file_differently(guard, text, on_v1, on_v2):
    env_file(text)
    paths = [flags(guard, engine).json["flags"]["target_path"]["value"] for engine in ("1.12", "2.0")]
    assert [Path(path).name for path in paths] == [on_v1, on_v2]


def test_only_v1_looks_for_the_env_file_above_the_working_folder(guard, monkeypatch):
    checkout()
    env_file("DBT_TARGET_PATH=built\n")
    monkeypatch.chdir("models")
    origins = [flags(guard, engine).json["flags"]["target_path"]["origin"] for engine in ("1.12", "2.0")]
    assert origins == ["DBT_TARGET_PATH in .env", "default"]


def test_check_finds_the_manifest_wherever_its_writer_put_it(guard):
    checkout()
    env_file("DBT_TARGET_PATH=built\n")
    assert guard("check").out.startswith("target/manifest.json")  # by an engine that reads no .env
    Path("target").rename("built")
    assert guard("check").out.startswith("built/manifest.json")


# docs.getdbt.com/docs/deploy/dbt-state-deferral
@pytest.mark.parametrize(
    ("engine", "project", "variable", "option", "severity"),
    [
        ("2.0", "dbt-cloud: {project-id: 1}", "", "--manage-state", "note"),
        ("2.0", "dbt-cloud: {project-id: 1}", "true", "", "note"),
        ("2.0", "dbt-cloud: {project-id: 1}\nflags: {manage_state: true}", "", "--defer", "note"),
        ("2.0", "flags: {manage_state: true}", "", "", "warning"),
        ("2.0", "dbt-cloud: {project-id: 1}\nflags: {manage_state: true}", "false", "", "error"),
        ("2.0", "dbt-cloud: {project-id: 1}", "true", "--no-manage-state", "error"),
        ("2.0", "dbt-cloud: {project-id: 1}", "", "", "error"),
        ("1.10", "dbt-cloud: {project-id: 1}\nflags: {manage_state: true}", "", "", "error"),
    ],
)
def test_dbt_state_answers_a_state_selector(guard, monkeypatch, engine, project, variable, option, severity):
    Path("dbt_project.yml").write_text(f"name: shop\n{project}\n", encoding="utf-8")
    if variable:
        monkeypatch.setenv("DBT_ENGINE_MANAGE_STATE", variable)
    run = flags(guard, engine, *MODIFIED, *option.split())
    assert [(each["rule"], each["severity"]) for each in run.json["findings"] if each["rule"] != "comparison-flag"] == [
        ("selector-without-state", severity)
    ]


@pytest.mark.parametrize(
    "suffix",
    [
        "FEATURES",  # .changes/2.0.11.md
        "EXPERIMENTAL_MULTI_ADAPTER",  # CHANGELOG-dbt.md, 2.0.1
        "EXPERIMENTAL_LOCAL_UNIT_TESTS",
        "MANTLE_ARTIFACTS",  # crates/dbt-main/src/vars.rs at 2555fa2c79
        "OVERRIDE_SELECTION_FROM_RECORDING",
        "OVERRIDE_SELECTION_FROM_RUN_RESULTS",
    ],
)
def test_released_v2_knows_variables_that_the_alpha_refuses(guard, monkeypatch, suffix):
    monkeypatch.setenv(f"DBT_ENGINE_{suffix}", "1")
    assert [severities(flags(guard, engine), "variable-unknown") for engine in ("2.0", "2.0.0a4")] == [[], ["error"]]


def test_flags_refuses_two_engines(guard):
    run = guard("flags", "--engine=1.10", "--engine=2.0")
    assert (run.code, run.out, "one --engine" in run.err) == (2, "", True)


def test_a_home_folder_out_of_reach_does_not_stop_a_check(guard, monkeypatch):
    checkout()
    monkeypatch.setenv("HOME", str(Path("h" * 300).absolute()))
    assert guard("check").code == 0


def flag_findings(guard, engine, *words):
    report = guard("flags", "--engine", engine, "--format=json", "--", *words).json
    return [(finding["rule"], finding["help"]) for finding in report["findings"] if finding["rule"].startswith("flag-")]


@pytest.mark.parametrize(
    ("engine", "block", "advice"),
    [
        ("1.12", "log_path: elsewhere", "Pass --log-path, or set DBT_LOG_PATH."),
        ("1.7", "quiet: true", "Pass --quiet, or set DBT_QUIET."),
        ("1.10", "full_refresh: true", "Pass --full-refresh, or set DBT_FULL_REFRESH."),
        ("1.12", "threads: 8", "Pass --threads."),
        ("1.7", "target: ci", "Pass --target."),
        ("1.12", "log-level: debug", "Write it as log_level."),
        ("1.12", "fail-fast: true", "Write it as fail_fast."),
        ("2.0.0a4", "log_path: elsewhere", "Pass --log-path, or set DBT_LOG_PATH."),
        ("2.0", "log_level: debug", "Pass --log-level, or set DBT_LOG_LEVEL."),
        ("1.12", "log_level: debug", None),
        ("1.12", "log_format_file: json", None),
        ("2.0", "send_anonymous_usage_stats: false", None),
        ("1.12", "enable_iceberg_materializations: true", None),
    ],
)
def test_a_key_that_dbt_does_not_take_from_flags_is_named(guard, engine, block, advice):
    Path("dbt_project.yml").write_text(f"name: shop\nflags: {{{block}}}\n")
    assert flag_findings(guard, engine, "build") == ([("flag-ignored", advice)] if advice else [])


# Each command line with the engines that were seen to refuse it. The others of these three take it.
SIDES = {
    "--full-refresh compile": ["1.7", "1.12", "2.0.0a4"],
    "-f compile": ["1.7", "1.12", "2.0.0a4"],
    "--resource-type test ls": ["1.7", "1.12", "2.0.0a4"],
    "--threads 2 compile": ["1.7", "1.12"],
    "--vars {} compile": ["1.7", "1.12"],
    "--profile shop compile": ["1.7"],
    "--select sales ls": ["1.7", "1.12", "2.0.0a4"],
    "--exclude sales stores ls": ["1.7", "1.12", "2.0.0a4"],
    "--select=sales ls": ["1.7", "1.12"],
    "-s sales --debug ls": ["1.7", "1.12"],
    "source --select sales freshness": ["1.7", "1.12", "2.0.0a4"],
    "ls --log-format json": ["1.7"],
    "--log-format json --log-level debug compile --full-refresh --threads 2 --vars {} --select test": [],
}


@pytest.mark.parametrize("engine", ["1.7", "1.12", "2.0.0a4"])
@pytest.mark.parametrize("command", SIDES)
def test_an_option_on_the_wrong_side_of_the_command_is_an_error(guard, command, engine):
    Path("dbt_project.yml").write_text("name: shop\n")
    rules = [rule for rule, _ in flag_findings(guard, engine, *command.split())]
    assert rules == (["flag-misplaced"] if engine in SIDES[command] else [])


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["build --defer --state nope"], "separate words"),
        (["dbt", "biuld", "--no-defer"], "Did you mean build?"),
        (["--vars", "{a: 1}"], None),
        (["dbt", "--no-defer"], None),
    ],
)
def test_a_command_that_is_none_does_not_pass(guard, words, advice):
    findings = flag_findings(guard, "2.0", *words)
    assert [advice in help for _, help in findings] == ([True] if advice else [])
