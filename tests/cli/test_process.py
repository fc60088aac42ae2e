"""The program as a process: how it starts, how it ends, and the hook that runs it."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from manifest_guard import __version__
from manifest_guard.report import progress
from tests.support.checkout import checkout
from tests.support.samples import ROOT, SAMPLES, sample, write

PROGRAM = [sys.executable, "-m", "manifest_guard"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, terminals and bash")


def run(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([*PROGRAM, *map(str, arguments)], encoding="utf-8", **streams | options)


def test_version():
    assert run("--version").stdout == f"manifest-guard {__version__}\n"


def test_shell_completion(guard, monkeypatch):
    monkeypatch.setenv("_MANIFEST_GUARD_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "manifest-guard check --format sa")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert guard().out.split() == ["sarif"]


def test_colour_only_on_a_terminal(guard, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b" not in guard("check", SAMPLES / "broken").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[" in guard("check", SAMPLES / "broken").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in guard("check", SAMPLES / "broken").out


def test_progress_shows_only_on_a_terminal_and_is_erased(guard, monkeypatch):
    manifest = sample("clean")
    manifest["docs"]["doc.shop.long"] = {**next(iter(manifest["docs"].values())), "block_contents": "x" * 5_000_000}
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert guard("check", write(manifest)).err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    drawings = [text for text in guard("check", "manifest.json").err.split("\r") if text]
    assert "of 5 MB  manifest.json" in drawings[0]
    assert drawings[-1].isspace()


def test_output_is_utf_8_whatever_the_locale():
    path = write(sample("clean"), "販売.json")
    assert run("check", path, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout.startswith("販売.json")


@posix
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_quietly_and_keeps_the_report(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = run("check", SAMPLES / "clean", "--report=json=r.json", stdout=writer, env=environment)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
    assert '"ok": true' in Path("r.json").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error():
    with Path("/dev/full").open("w") as full:
        done = run("check", SAMPLES / "clean", stdout=full)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left on device" in done.stderr


@posix
def test_a_report_is_never_half_written(monkeypatch):
    import resource

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python 3.10 would keep the .pyc files that it cuts short.
    Path("r.sarif").write_text("old")
    small_disk = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # noqa: E731
    done = run("check", SAMPLES / "broken", "--report=sarif=r.sarif", preexec_fn=small_disk)
    assert done.returncode == 2
    assert "cannot write r.sarif" in done.stderr
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("r.sarif", "old")]


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing_behind(stop, tmp_path):
    with subprocess.Popen(
        [*PROGRAM, "check", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b" " * (2 << 20))  # More than a pipe holds, so the copy has begun.
        process.stdin.flush()
        assert list(tmp_path.iterdir())
        process.send_signal(stop)
        assert (process.communicate()[1], process.returncode) == (b"", 128 + stop)
    assert not list(tmp_path.iterdir())


def test_the_hook_says_what_to_do_about_a_missing_or_stale_manifest(guard):
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    [hook] = [each for each in hooks if each["id"] == "manifest-guard"]
    arguments = shlex.split(hook["entry"])[1:]
    checkout()
    later = Path("target/manifest.json").stat().st_mtime + 3600
    os.utime("models/marts/fct_sales.sql", (later, later))
    assert hook["verbose"]
    assert "Run `dbt parse`" in guard(*arguments).out
    Path("target/manifest.json").unlink()
    assert "Run `dbt parse`" in guard(*arguments).err
