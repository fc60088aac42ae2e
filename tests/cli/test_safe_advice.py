"""What `diff` gives dbt when it has no answer, and what no command may print."""

from pathlib import Path

import pytest

import manifest_guard
from tests.support.checkout import checkout, configure, edit_later
from tests.support.samples import SALES, SAMPLES, edited, sample, write

SIGNED = "https://user:HIDDEN@127.0.0.1:9/prod/manifest.json?sig=HIDDEN" + "x" * 300


def rules_of(run):
    return [(finding["rule"], finding["severity"]) for finding in run.json["findings"]]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("clean --state nope", 1, "state-missing"),
        ("clean --state cut.json", 1, "file-corrupt"),
        ("cut.json --state clean --engine 1.12", 1, "file-corrupt"),
        ("clean --state broken --engine 2.0", 1, "state-incompatible"),
        ("clean", 2, "no state"),
        ("nowhere --state clean", 2, "no manifest"),
        ("clean --state broken --engine 0.1", 2, "older than"),
        ("clean --state broken --fail-on all", 2, "--fail-on"),
        ("clean --state broken --report pdf=x", 2, "--report"),
        ("clean --state broken --config-file nope.toml", 2, "nope.toml"),
    ],
)
def test_without_an_answer_the_selector_is_dbt_s_own(guard, arguments, code, cause):
    for name in ("clean", "broken"):
        write(sample(name), f"{name}/manifest.json")
    Path("cut.json").write_text('{"metadata": {"dbt_version": "1.12.8"}, "nodes": {')
    run = guard("diff", *arguments.split(), "--format", "selector")
    assert (run.code, run.out) == (code, "state:modified+\n")
    assert cause in run.err


def test_a_crash_and_a_report_file_get_the_fallback_too(guard, capsys, monkeypatch):
    monkeypatch.setattr("tempfile.SpooledTemporaryFile", None)
    Path("selector").write_text("an earlier answer")
    with pytest.raises(TypeError):
        guard(
            "diff", SAMPLES / "changed", "--state", SAMPLES / "clean", "--format=selector", "--report=selector=selector"
        )
    assert capsys.readouterr().out == Path("selector").read_text() == "state:modified+\n"


def test_an_ignore_does_not_make_an_answer(guard):
    configure('[severity]\nstate-missing = "off"')
    run = guard("diff", SAMPLES / "clean", "--state=nope", "--format=selector")
    assert run.out == "state:modified+\n"
    assert "state-missing" in run.err


def test_a_failed_gate_still_prints_the_answer(guard):
    edited("clean", (SALES, "compiled_code", "select 2"))
    edited("clean", (SALES, "compiled_code", "select 1"), path="state/manifest.json")
    run = guard("diff", "manifest.json", "--state=state", "--fail-on=modified", "--format=selector")
    assert (run.code, run.err) == (1, "")
    assert "fct_sales" in run.out


def test_a_manifest_older_than_the_files_gives_no_answer(guard):
    checkout()
    write(sample("clean"), "prod/manifest.json")
    assert "manifest-stale" not in guard("diff", "--state=prod").out
    edit_later("models/marts/fct_sales.sql")
    assert ("manifest-stale", "warning") in rules_of(guard("diff", "--state=prod", "--format=json"))
    text = guard("diff", "--state=prod").out
    assert "selects nothing" not in text
    assert "No changes" not in text
    run = guard("diff", "--state=prod", "--format=selector")
    assert run.out == "state:modified+\n"
    assert "fct_sales.sql" in run.err


def test_the_target_folder_is_no_state(guard):
    checkout()
    run = guard("diff", "--state=target", "--format=json")
    assert (run.code, rules_of(run)) == (1, [("state-is-target", "error")])
    assert "No changes" not in guard("diff", "--state=target").out


def test_another_manifest_may_be_compared_with_itself(guard):
    run = guard("diff", SAMPLES / "clean", "--state", SAMPLES / "clean", "--format=json")
    assert (run.code, rules_of(run)) == (0, [("state-is-target", "warning")])


@pytest.mark.parametrize("format", ["text", "json", "markdown", "sarif", "junit", "github", "gitlab"])
@pytest.mark.parametrize("command", ["check", "diff"])
def test_a_signed_url_in_dbt_state_is_not_printed(guard, monkeypatch, command, format):
    monkeypatch.setenv("DBT_STATE", SIGNED)
    run = guard(command, SAMPLES / "clean", "--format", format)
    assert "127.0.0.1" in run.out
    assert "HIDDEN" not in run.out + run.err


@pytest.mark.parametrize(
    "arguments",
    [
        "check {url}",
        "diff {url} --state .",
        "inspect {url}",
        "fix {url}",
        "repair {url} --engine 2.0 -o copy.json",
        "check --project-dir {url}",
        "check {clean} --engine {url}",
        "flags --engine 1.12 -- build --state {url} --state=other",
        "flags --engine 2.0 --format json -- build --defer-state={url}",
    ],
)
def test_a_signed_url_given_for_a_path_is_not_printed(guard, arguments):
    run = guard(*arguments.format(url=SIGNED, clean=SAMPLES / "clean").split())
    assert "127.0.0.1" in run.out + run.err
    assert "HIDDEN" not in run.out + run.err


def test_an_exception_holds_no_signature():
    with pytest.raises(manifest_guard.GuardError, match=r"https://127.0.0.1:9/prod/manifest.json is not a file"):
        manifest_guard.check(SIGNED)
