"""Asking a real dbt to load a manifest, in a scratch project, with no warehouse or network."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from manifest_guard.errors import GuardError

_OFFLINE = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_DISABLE_VERSION_CHECK": "1",
    "DBT_LOAD_STANDARD_SNOWFLAKE_DRIVER": "1",  # stops v2 from downloading a driver, for any adapter
    "DBT_PACKAGE_HUB_URL": "no-hub:",  # no address, so v2 cannot ask the package hub
    "RUST_BACKTRACE": "0",
    "NO_COLOR": "1",
}
_CANARY = "manifest_guard_canary"
_PROJECT = {
    "dbt_project.yml": "name: scratch\nprofile: scratch\nversion: 1.0.0\n",
    "profiles.yml": "scratch: {target: t, outputs: {t: {type: duckdb, path: ':memory:', schema: main}}}\n",
    f"models/{_CANARY}.sql": "select 1 as id\n",
}
# Added for one parse, to see what the engine writes.
_MORE_KINDS = {
    f"models/{_CANARY}.sql": "select 2 as id\n",  # so that it counts as modified against this manifest too
    "seeds/rows.csv": "id\n1\n",
    "analyses/total.sql": "select 1\n",
    "dbt_project.yml": _PROJECT["dbt_project.yml"] + "on-run-start: select 1\n",
    "models/more.yml": f"""
models: [{{name: {_CANARY}, columns: [{{name: id, data_tests: [unique]}}]}}]
sources: [{{name: raw, tables: [{{name: events}}]}}]
exposures: [{{name: board, type: dashboard, owner: {{name: team}}}}]
groups: [{{name: team, owner: {{name: team}}}}]
snapshots: [{{name: past, relation: ref('rows'), config: {{strategy: check, unique_key: id, check_cols: all}}}}]
unit_tests: [{{name: one, model: {_CANARY}, given: [], expect: {{rows: [{{id: 1}}]}}}}]
""",
}
_LIST = ("ls", "--state", "state", "--select", "state:modified", "--no-write-json")
_QUIETLY = ("--profiles-dir", ".", "--quiet")
_V2_QUIETLY = (*_QUIETLY, "--log-level-file", "off")
_TIMEOUT_SECONDS = 600


class Description(NamedTuple):
    """What an engine says about itself."""

    dbt_version: str
    schema_url: str
    definitions: list[Any]
    """JSON Schemas of its own types."""
    manifest: Any = None


class RealDbt(Protocol):
    state: Path
    """Where the engine reads the manifest."""
    is_slow: bool

    def refusals(self, manifests: Sequence[Any]) -> list[str | None]:
        """The engine's reason for refusing each, or None if it loads. A manifest of None is the file at `state`."""

    def describe(self) -> Description: ...


@contextmanager
def start_dbt(dbt: Path, *, v1_as_command: bool = False) -> Iterator[RealDbt]:
    """`dbt`, v1 or v2, ready to answer in a scratch project of its own."""
    if not (found := shutil.which(dbt) or shutil.which(dbt.absolute())):
        raise GuardError(f"{dbt} is not an executable file. Name a dbt, such as .venv/bin/dbt.")
    executable = Path(found).absolute()
    with ExitStack() as stack:
        project = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-")))
        _write_files(project, _PROJECT | {"state/manifest.json": ""})
        env = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")} | _OFFLINE
        with executable.open("rb") as file:
            first_line = file.readline(4096)
        if not first_line.startswith(b"#!"):
            env["HOME"] = str(project)  # v2 keeps settings and caches there; a script may need the real one
        python = None if v1_as_command else _python_of(executable, first_line)
        worker = python and _Worker.start(python, project, env, stack)
        yield worker or _CommandLine(executable, project, env, _QUIETLY if v1_as_command else _V2_QUIETLY)


def _python_of(executable: Path, first_line: bytes) -> Path | None:
    """The interpreter behind a v1 launcher: the one in its first line, or else the one beside it."""
    if named := re.match(rb"#! *(\S*/python[\d.]*)\s", first_line):
        return Path(os.fsdecode(named[1]))
    if not first_line.startswith((b"#!", b"MZ")):
        return None
    beside = shutil.which("python", path=executable.resolve().parent)
    return Path(beside) if beside else None


def _write_files(project: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")


class _Worker:
    """dbt v1, kept running."""

    is_slow = False

    def __init__(self, process: "subprocess.Popen[bytes]", project: Path) -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self.state = project / "state/manifest.json"
        self._greeting = self._replies.readline()

    @classmethod
    def start(cls, python: Path, project: Path, env: dict[str, str], stack: ExitStack) -> "_Worker | None":
        """None if that Python has no dbt v1."""
        script = shutil.copy(Path(__file__).with_name("v1_worker.py"), project)
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen([python, "-B", script], cwd=project, env=env, **pipes))
        stack.callback(process.kill)
        worker = cls(process, project)
        return worker if worker._greeting else None

    def refusals(self, manifests: Sequence[Any]) -> list[str | None]:
        self._requests.write(json.dumps(manifests).encode() + b"\n")
        self._requests.flush()
        if not (reply := self._replies.readline()):
            raise GuardError("dbt stopped without an answer")
        return list(json.loads(reply))

    def describe(self) -> Description:
        return Description(**json.loads(self._greeting))


class _CommandLine:
    """dbt v2, run once for each question. It has loaded the state only if it lists our model as modified."""

    is_slow = True

    def __init__(self, executable: Path, project: Path, env: dict[str, str], options: Sequence[str]) -> None:
        self._executable, self._project, self._env, self._options = executable, project, env, options
        self.state = project / "state/manifest.json"

    def refusals(self, manifests: Sequence[Any]) -> list[str | None]:
        return [self._refusal(manifest) for manifest in manifests]

    def _refusal(self, manifest: Any) -> str | None:
        if manifest is not None:
            self.state.unlink()  # emptying a file in place would wait for the disk
            self.state.write_text(json.dumps(manifest), encoding="utf-8")
        done = self._run(*_LIST, *self._options)
        return None if _CANARY in done.stdout and not done.returncode else _said(done)

    def describe(self) -> Description:
        _write_files(self._project, _MORE_KINDS)
        done = self._run("parse", *self._options)
        for name in _MORE_KINDS:
            (self._project / name).unlink()
        _write_files(self._project, _PROJECT)
        written = self._project / "target/manifest.json"
        if not written.is_file():
            raise GuardError(f"{self._executable} could not parse a small DuckDB project: {_said(done)}")
        manifest = json.loads(written.read_bytes())
        shutil.rmtree(written.parent)
        manuals = [self._run("man", "--schema", kind).stdout for kind in ("project", "schema")]
        definitions = [json.JSONDecoder().raw_decode(text)[0] for text in manuals if text.startswith("{")]
        metadata = manifest["metadata"]
        return Description(metadata["dbt_version"], metadata["dbt_schema_version"], definitions, manifest)

    def _run(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        try:
            return subprocess.run(
                [self._executable, *arguments],
                cwd=self._project,
                env=self._env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise GuardError(f"{self._executable} gave no answer in {_TIMEOUT_SECONDS} seconds") from None


def _said(done: "subprocess.CompletedProcess[str]") -> str:
    lines = [line.strip() for line in (done.stderr + done.stdout).splitlines() if line.strip(" =")]
    return " ".join(line for line in lines if not line.startswith("==")) or f"exit code {done.returncode}, no output"
