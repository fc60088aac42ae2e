"""Ask a real dbt to load manifests, in a scratch project, with no warehouse or network.

v1 is slow to start, so it is kept running in `v1_worker.py`. v2 is run as a command, once for each manifest.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from manifest_guard.engines.flags import NO_CALLS_HOME, NO_PACKAGE_HUB
from manifest_guard.errors import GuardError

# The variables that keep dbt off the network and its output plain.
_OFFLINE = NO_CALLS_HOME | NO_PACKAGE_HUB
# The scratch project's one model. It differs from every state, so a dbt that has loaded one lists it as modified.
_CANARY = "manifest_guard_canary"
_PROJECT = {
    "dbt_project.yml": "name: scratch\nprofile: scratch\nversion: 1.0.0\n",
    "profiles.yml": "scratch: {target: t, outputs: {t: {type: duckdb, path: ':memory:', schema: main}}}\n",
    f"models/{_CANARY}.sql": "select 1 as id\n",
}
# These files are added for one parse, to see what the engine writes for more kinds of resource.
_MORE_KINDS = {
    f"models/{_CANARY}.sql": "select 2 as id\n",  # The usual model must differ from this manifest too.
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
_LIST_MODIFIED = ("ls", "--state", "state", "--select", "state:modified", "--no-write-json")
_V1_OPTIONS = ("--profiles-dir", ".", "--quiet")
_V2_OPTIONS = (*_V1_OPTIONS, "--log-level-file", "off")
_TIMEOUT_SECONDS = 600
_STATE_FILE = "state/manifest.json"
# The first line of a script that names its Python by path. The group is that path.
_PYTHON_SHEBANG = re.compile(rb"#! *(\S*/python[\d.]*)\s")


class DbtDescription(NamedTuple):
    """What a real dbt says about itself."""

    dbt_version: str
    schema_url: str
    """The `dbt_schema_version` that it writes."""
    definitions: list[Any]
    """JSON Schemas of its own types."""
    manifest: Any = None
    """A manifest that it wrote. Only a dbt that is run as a command gives one."""


class RealDbt(Protocol):
    """A dbt that is ready to say which manifests it loads."""

    state: Path
    """The file from which it reads the manifest."""
    is_slow: bool
    """Whether each manifest costs a whole run of the command."""

    def find_refusals(self, manifests: Sequence[Any]) -> list[str | None]:
        """Return dbt's reason for refusing each manifest, or None if it loads. None stands for the file at `state`."""

    def describe(self) -> DbtDescription:
        """Return its version and what it can tell of its types."""


@contextmanager
def start_dbt(dbt: Path, *, v1_as_command: bool = False) -> Iterator[RealDbt]:
    """Yield a dbt, v1 or v2, that is ready to answer in a scratch project of its own.

    With `v1_as_command`, a v1 is run as its user would run it, and not through its Python.
    """
    found = shutil.which(dbt) or shutil.which(dbt.absolute())
    if not found:
        raise GuardError(f"{dbt} is not an executable file. Name a dbt, such as .venv/bin/dbt.")
    executable = Path(found).absolute()
    with ExitStack() as stack:
        project = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-")))
        _write_files(project, _PROJECT | {_STATE_FILE: ""})
        env = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")} | _OFFLINE
        with executable.open("rb") as file:
            first_line = file.readline(4096)
        if not first_line.startswith(b"#!"):
            env["HOME"] = str(project)  # v2 keeps settings and caches there. A script may need the real one.

        if v1_as_command:
            yield _DbtCommand(executable, project, env, _V1_OPTIONS)
            return
        worker = None
        if python := _find_python(executable, first_line):
            worker = _start_worker(python, project, env, stack)
        yield worker or _DbtCommand(executable, project, env, _V2_OPTIONS)


def _find_python(executable: Path, first_line: bytes) -> Path | None:
    """Return the interpreter behind a v1 launcher: the one in its first line, or else the one beside it."""
    if shebang := _PYTHON_SHEBANG.match(first_line):
        return Path(os.fsdecode(shebang[1]))
    if not first_line.startswith((b"#!", b"MZ")):  # A launcher is a script, or a Windows executable.
        return None
    beside = shutil.which("python", path=executable.resolve().parent)
    return Path(beside) if beside else None


def _write_files(project: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")


def _start_worker(python: Path, project: Path, env: dict[str, str], stack: ExitStack) -> "_V1Worker | None":
    """Start `v1_worker.py` in that Python, to run until the stack closes. Return None if the Python has no dbt v1."""
    script = shutil.copy(Path(__file__).with_name("v1_worker.py"), project)
    process = stack.enter_context(
        subprocess.Popen(
            [python, "-B", script],
            cwd=project,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    )
    stack.callback(process.kill)
    assert process.stdin and process.stdout
    greeting = process.stdout.readline()
    if not greeting:
        return None
    return _V1Worker(process.stdin, process.stdout, greeting, project)


class _V1Worker:
    """A `RealDbt` that talks to a running `v1_worker.py`, in lines of JSON."""

    is_slow = False

    def __init__(self, requests: IO[bytes], replies: IO[bytes], greeting: bytes, project: Path) -> None:
        """`greeting` is the worker's first line, in which it describes its dbt."""
        self._requests = requests
        self._replies = replies
        self._greeting = greeting
        self.state = project / _STATE_FILE

    def find_refusals(self, manifests: Sequence[Any]) -> list[str | None]:
        """Send all the manifests in one line, and return the worker's reason or None for each."""
        self._requests.write(json.dumps(manifests).encode() + b"\n")
        self._requests.flush()
        reply = self._replies.readline()
        if not reply:
            raise GuardError("dbt stopped without an answer")
        return list(json.loads(reply))

    def describe(self) -> DbtDescription:
        """Return what the worker said as it started."""
        return DbtDescription(**json.loads(self._greeting))


class _DbtCommand:
    """A `RealDbt` that runs the executable once for each manifest. This is how v2 is asked."""

    is_slow = True

    def __init__(self, executable: Path, project: Path, env: dict[str, str], options: Sequence[str]) -> None:
        self._executable = executable
        self._project = project
        self._env = env
        self._options = options
        self.state = project / _STATE_FILE

    def find_refusals(self, manifests: Sequence[Any]) -> list[str | None]:
        """Run `dbt ls` against each manifest, and return its output, or None if it loaded the manifest."""
        return [self._find_refusal(manifest) for manifest in manifests]

    def _find_refusal(self, manifest: Any) -> str | None:
        if manifest is not None:
            self.state.unlink()  # Emptying a file in place would wait for the disk.
            self.state.write_text(json.dumps(manifest), encoding="utf-8")
        run = self._run(*_LIST_MODIFIED, *self._options)
        # The exit code is not enough: dbt has loaded the state only if it also lists our model as modified.
        if run.returncode == 0 and _CANARY in run.stdout:
            return None
        return _join_output(run)

    def describe(self) -> DbtDescription:
        """Have dbt write a manifest and print the schemas of its project files, and return what those show."""
        manifest = self._write_sample_manifest()
        definitions = []
        for kind in ("project", "schema"):
            output = self._run("man", "--schema", kind).stdout
            if output.startswith("{"):
                schema, _ = json.JSONDecoder().raw_decode(output)  # This allows other text after the JSON.
                definitions.append(schema)
        metadata = manifest["metadata"]
        return DbtDescription(metadata["dbt_version"], metadata["dbt_schema_version"], definitions, manifest)

    def _write_sample_manifest(self) -> Any:
        """Parse the project with more kinds of resource in it, restore the project, and return the manifest."""
        _write_files(self._project, _MORE_KINDS)
        run = self._run("parse", *self._options)
        for name in _MORE_KINDS:
            (self._project / name).unlink()
        _write_files(self._project, _PROJECT)
        written = self._project / "target/manifest.json"
        if not written.is_file():
            raise GuardError(f"{self._executable} could not parse a small DuckDB project: {_join_output(run)}")
        manifest = json.loads(written.read_bytes())
        shutil.rmtree(written.parent)
        return manifest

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


def _join_output(run: "subprocess.CompletedProcess[str]") -> str:
    """Return all that a run printed as one line, without its blank lines and its banners of `=`."""
    lines = [line.strip() for line in (run.stderr + run.stdout).splitlines() if line.strip(" =")]
    output = " ".join(line for line in lines if not line.startswith("=="))
    return output or f"exit code {run.returncode}, no output"
