"""Starts the child process in which templates run, and keeps it for the next job.

A child serves one thread at a time. A thread that finds none idle starts another, so callers need no lock.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

import manifest_guard
from manifest_guard.sql.templates.jobs import MOST_KEPT_PROJECTS, Answer, Failure, ProjectFacts, RenderJob
from manifest_guard.sql.templates.limits import MOST_SECONDS

# The child's arguments are the folder of this package and then its import path, so it needs neither `site` nor the
# environment. The package is loaded from that folder, since the path may lead to another copy first.
_PROGRAM = """
import sys
home, *sys.path[:] = sys.argv[1:]
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
spec = PathFinder.find_spec("manifest_guard", [home])
spec.loader.exec_module(sys.modules.setdefault(spec.name, module_from_spec(spec)))
from manifest_guard.sql.templates.worker import serve
serve()
"""
# Python itself may need these to start. No other variable is passed on.
_NEEDED_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")

while_child_starts: ContextVar[Callable[[], object]] = ContextVar("while_child_starts", default=lambda: None)
"""What this process does in the tenth of a second for which it would otherwise wait for a new child."""


class _Child:
    """One child process, and the numbers of the projects that it has been told of."""

    def __init__(self) -> None:
        environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
        environment["PYTHONHASHSEED"] = "0"  # Placeholders are hashes, and must not differ between children.
        home = Path(manifest_guard.__file__).absolute().parents[1]
        self.owner = os.getpid()
        self._projects: set[int] = set()
        self._process = subprocess.Popen(
            [_find_python(), "-S", "-c", _PROGRAM, str(home), *_list_import_paths(home)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=home.anchor,  # On Windows, the folder that a process is in cannot be deleted.
            env=environment,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            while_child_starts.get()()
            self._receive()
        except BaseException:
            self.end()
            raise

    @property
    def is_running(self) -> bool:
        """Whether it has not ended."""
        return self._process.poll() is None

    def ask(self, number: int, facts: ProjectFacts, job: RenderJob) -> Answer:
        """Return the child's answer to a job. Raise EOFError or OSError if the child ends instead."""
        assert self._process.stdin is not None
        is_new = number not in self._projects
        try:
            message = pickle.dumps((number, facts if is_new else None, job, MOST_SECONDS))
        except (RecursionError, pickle.PicklingError, TypeError, AttributeError):
            return Failure("its entry or the project's vars are nested too deeply, or are not plain data")
        if is_new and len(self._projects) >= MOST_KEPT_PROJECTS:
            self._projects.clear()
        self._projects.add(number)
        self._process.stdin.write(message)
        self._process.stdin.flush()
        return self._receive()

    def _receive(self) -> Answer:
        assert self._process.stdout is not None
        answer: Answer = pickle.load(self._process.stdout)
        return answer

    def end(self) -> None:
        """End the child, and close its pipes."""
        self._process.kill()
        with suppress(OSError), self._process:
            pass


# Only `append` and `pop` are used, which need no lock. A lock could be held by another thread when the caller forks.
_idle: list[_Child] = []
# A forked process keeps its parent's children here, since Python would warn if it dropped them while they run.
_inherited: list[_Child] = []


def run_job(number: int, facts: ProjectFacts, job: RenderJob) -> Answer:
    """Have a child render a job. `number` stands for the facts, which each child is sent only once."""
    try:
        child = _take_child()
    except (OSError, ValueError, EOFError, pickle.UnpicklingError):
        return Failure("no process could be started to render its Jinja")
    try:
        answer = child.ask(number, facts, job)
    except (EOFError, OSError, pickle.UnpicklingError):
        child.end()
        return Failure(
            f"its Jinja was stopped, at the limit of {MOST_SECONDS} seconds or of memory", is_past_limit=True
        )
    except BaseException:
        child.end()
        raise
    _idle.append(child)
    return answer


def _take_child() -> _Child:
    """Return an idle child of this process that is still running, or a new one."""
    while child := _pop_idle_child():
        if child.is_running:
            return child
        child.end()
    return _Child()


def _pop_idle_child() -> _Child | None:
    """Return an idle child, if there is one. A forked process must not use those of its parent."""
    with suppress(IndexError):
        while (child := _idle.pop()).owner != os.getpid():
            _inherited.append(child)
        return child
    return None


@atexit.register
def end_idle_children() -> None:
    """End each child that no thread is using."""
    while child := _pop_idle_child():
        child.end()


def _find_python() -> str:
    """Return the program that runs the child, or raise OSError where Python is frozen or embedded in another."""
    if not sys.executable or getattr(sys, "frozen", False):
        raise OSError("Python has no program of its own")
    if sys.platform == "win32":  # There, a virtual environment's program only starts the real one as its own child.
        return getattr(sys, "_base_executable", sys.executable)
    return sys.executable


def _list_import_paths(home: Path) -> list[str]:
    """Return our import path, without the entries that lead into the user's project, whose Python never runs."""
    paths = []
    for path in map(Path, sys.path):
        if path.is_absolute() and path != Path.cwd() and not os.path.exists(path / "dbt_project.yml"):  # noqa: PTH110
            paths.append(str(path))
    return [*paths, str(home)]  # Our dependencies may be installed beside us.
