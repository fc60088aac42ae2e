"""Starts the child process in which templates run, and keeps it for the next job.

A child serves one thread at a time. A thread that finds none idle starts another, so callers need no lock.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import manifest_guard
from manifest_guard.sql.templates.jobs import MOST_KEPT_PROJECTS, Answer, Failure, ProjectFacts, RenderJob
from manifest_guard.sql.templates.limits import MOST_SECONDS

# The child gets our import path as its arguments, so it needs neither `site` nor the environment to find us.
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from manifest_guard.sql.templates.worker import serve; serve()"
# Python itself may need these to start. No other variable is passed on.
_NEEDED_TO_START = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "PYTHONDONTWRITEBYTECODE")


class _Child:
    """One child process, and the numbers of the projects that it has been told of."""

    def __init__(self) -> None:
        environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
        environment["PYTHONHASHSEED"] = "0"  # Placeholders are hashes, and must not differ between children.
        # A relative entry would lead into the user's project, whose Python never runs.
        paths = [path for path in sys.path if Path(path).is_absolute()]
        paths.append(str(Path(manifest_guard.__file__).absolute().parents[1]))
        self.owner = os.getpid()
        self._projects: set[int] = set()
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-c", _PROGRAM, *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )

    @property
    def is_running(self) -> bool:
        """Whether it has not ended."""
        return self._process.poll() is None

    def ask(self, number: int, facts: ProjectFacts, job: RenderJob) -> Answer:
        """Return the child's answer to a job. Raise EOFError or OSError if the child ends instead."""
        assert self._process.stdin is not None and self._process.stdout is not None
        is_new = number not in self._projects
        message = pickle.dumps((number, facts if is_new else None, job))
        if is_new and len(self._projects) >= MOST_KEPT_PROJECTS:
            self._projects.clear()
        self._projects.add(number)
        self._process.stdin.write(message)
        self._process.stdin.flush()
        answer: Answer = pickle.load(self._process.stdout)
        return answer

    def end(self) -> None:
        """End the child, and close its pipes."""
        self._process.kill()
        with suppress(OSError), self._process:
            pass


_idle: list[_Child] = []
_lock = threading.Lock()


def run_job(number: int, facts: ProjectFacts, job: RenderJob) -> Answer:
    """Have a child render a job. `number` stands for the facts, which each child is sent only once."""
    try:
        child = _take_child()
    except (OSError, TypeError, ValueError):  # Where Python is embedded, it may have no program of its own.
        return Failure("no process could be started to render its Jinja")
    try:
        answer = child.ask(number, facts, job)
    except (EOFError, OSError, pickle.UnpicklingError):
        child.end()
        return Failure(
            f"its Jinja was stopped, at the limit of {MOST_SECONDS} seconds or of memory", is_past_limit=True
        )
    except RecursionError:  # Nothing was sent, so the child is as it was.
        answer = Failure("its entry or the project's vars are nested too deeply")
    except BaseException:
        child.end()
        raise
    with _lock:
        _idle.append(child)
    return answer


def _take_child() -> _Child:
    """Return an idle child of this process, or a new one. A forked process must not use those of its parent."""
    with _lock:
        while _idle:
            child = _idle.pop()
            if child.owner != os.getpid():
                continue
            if child.is_running:
                return child
            child.end()
    return _Child()


@atexit.register
def _end_idle_children() -> None:
    while _idle:
        child = _idle.pop()
        if child.owner == os.getpid():
            child.end()
