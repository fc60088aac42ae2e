"""Closed streams, odd paths, signals and files that change under a run."""

import json
import os
import signal
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifest_guard.cli import main
from manifest_guard.config.policy import IgnoreIndex
from manifest_guard.config.settings import Ignore
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.manifest.reading import manifest_file
from tests.support.checkout import checkout
from tests.support.samples import ROOT, SALES, SAMPLES, STORES, edited, sample, write

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")


def in_shell(arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = f"'{sys.executable}' -m manifest_guard {arguments}"
    return subprocess.run(["sh", "-c", command], env=environment, capture_output=True, text=True)


@posix
@pytest.mark.parametrize(("name", "code"), [("clean", 0), ("broken", 1), ("nowhere", 2)])
def test_closed_output_streams_leave_the_exit_code(name, code):
    assert in_shell(f"check '{SAMPLES / name}' >&- 2>&-").returncode == code


def test_a_closed_input_is_named(guard, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    run = guard("check", "-")
    assert (run.code, "standard input, which is closed" in run.err) == (2, True)


@posix
@pytest.mark.parametrize("arguments", ["json=/dev/stdout >>log", "json=log 2>>log", "json=/dev/fd/5 5>>log"])
def test_a_report_never_replaces_a_log(arguments):
    Path("log").write_text("earlier\n")
    assert in_shell(f"check '{SAMPLES / 'clean'}' --report {arguments}").returncode == 2
    assert Path("log").read_text().startswith("earlier\n")


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can give a file away")
def test_an_edited_file_keeps_its_owner_and_mode(guard):
    checkout("broken")
    file = Path("dbt_project.yml")
    os.chown(file, 1234, 4321)
    file.chmod(0o640)
    assert guard("fix").code == 0
    assert "'off'" in file.read_text()
    assert (file.stat().st_uid, file.stat().st_gid, file.stat().st_mode & 0o777) == (1234, 4321, 0o640)


@posix
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
def test_a_signal_leaves_no_draft(monkeypatch, name):
    number = signal.Signals[name]
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(number))
    previous = signal.signal(number, signal.SIG_DFL)  # nohup may have it ignored
    Path("out").mkdir()
    with pytest.raises(SystemExit) as stop:
        main(["repair", str(SAMPLES / "broken"), "--engine=2.0", "-o", "out/manifest.json"])
    signal.signal(number, previous)
    assert (stop.value.code, list(Path("out").iterdir())) == (128 + number, [])


@pytest.mark.parametrize("how", ["renamed over", "rewritten", "emptied"])
@pytest.mark.parametrize("command", ["check manifest.json", "diff manifest.json --state prod", "inspect manifest.json"])
def test_a_manifest_that_changes_under_the_run_gets_no_verdict(guard, monkeypatch, how, command):
    file, other = write(sample("clean")), write(sample("broken"), "other.json")
    write(sample("clean"), "prod/manifest.json")
    read_batches, passes = manifest_file.read_batches, []

    def interrupted(read, **options):
        passes.append(read)
        if len(passes) == 1 and how == "renamed over":
            other.replace(file)
        elif len(passes) == 2 and how != "renamed over":
            file.write_bytes(other.read_bytes() if how == "rewritten" else b"")
        return read_batches(read, **options)

    monkeypatch.setattr(manifest_file, "read_batches", interrupted)
    run = guard(*command.split())
    assert (run.code, run.out) == (2, "")
    assert "manifest.json: the file changed while it was being read" in run.err


def test_repair_declines_a_config_that_is_not_a_number(guard):
    edits = (SALES, "columns.id", {"name": "id", "tags": None}), (STORES, "config", float("nan"))
    run = guard("repair", edited("clean", *edits), "--engine=1.12", "-o", "copy.json")
    assert (run.code, "repair-declined" in run.out, Path("copy.json").exists()) == (1, True, False)


def test_a_report_for_an_unknown_user_s_home_is_a_plain_path(guard):
    assert guard("check", SAMPLES / "clean", "--report=json=~no-such-user/report.json").code == 0
    assert json.loads(Path("~no-such-user/report.json").read_text())["ok"]


GLOBS = st.text("ab*?[]!-", max_size=6)


@given(st.lists(st.tuples(st.lists(GLOBS, max_size=2), GLOBS), max_size=5), st.text("ab[]!-", max_size=4))
def test_the_index_finds_the_ignores_that_trying_each_would(globs, name):
    ignores = [Ignore("*", tuple(nodes), "*" if nodes else message) for nodes, message in globs]
    found = set(IgnoreIndex(ignores).find_covering(Finding("rule", "note", name), Occurrence(("nodes", name or "a"))))
    by_node = {each for each in ignores if any(fnmatchcase(name or "a", glob) for glob in each.nodes)}
    assert found == by_node | {each for each in ignores if not each.nodes and fnmatchcase(name, each.message)}
