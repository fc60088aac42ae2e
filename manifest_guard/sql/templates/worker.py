"""The child process: it reads jobs from its standard input, and writes each answer to its standard output.

It ends itself when a job takes too long, since a regular expression that backtracks cannot be interrupted. It also ends
when its input does, and so never outlives its parent by more than one job.
"""

import faulthandler
import pickle
import sys
from contextlib import suppress

from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.entries import Project
from manifest_guard.sql.templates.exploring import render_job
from manifest_guard.sql.templates.jobs import MOST_KEPT_PROJECTS, Answer, Failure, RenderJob
from manifest_guard.sql.templates.limits import MOST_BYTES, LimitError
from manifest_guard.sql.templates.sandbox import Sandbox


def serve() -> None:
    """Answer jobs until the input ends.

    Each comes with its project's number, with the project's facts if they are new, and with the seconds it may take.
    """
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr  # `re` prints if a template gives it the flag for that, and only answers may go out.
    _limit_memory()
    sys.setrecursionlimit(2000)  # A macro call takes about ten of Python's frames.
    sandbox = Sandbox()
    projects: dict[int, Project] = {}
    pickle.dump(None, answers)  # This says that the child has started.
    answers.flush()
    while True:
        try:
            number, facts, job, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        if facts is not None:
            if len(projects) >= MOST_KEPT_PROJECTS:
                projects.clear()
            projects[number] = Project(facts)
        # This watchdog is a thread of C code, so it works on every system, and while Python's own lock is held.
        faulthandler.dump_traceback_later(seconds, exit=True)
        answer = answer_job(sandbox, projects[number], job)
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, answers)
        answers.flush()


def answer_job(sandbox: Sandbox, project: Project, job: RenderJob) -> Answer:
    """Return the rendering of a job, what it asks, or why it failed."""
    sandbox.forget_old_templates()
    try:
        return render_job(sandbox, project, job)
    except UnreadableError as error:
        return Failure(str(error))
    except LimitError as error:
        return Failure(str(error), is_past_limit=True)
    except RecursionError:
        return Failure("its Jinja is nested too deeply", is_past_limit=True)
    except MemoryError:
        return Failure(f"its Jinja takes more than {MOST_BYTES >> 30} GiB of memory", is_past_limit=True)


def _limit_memory() -> None:
    """Have the system refuse memory past the limit. Only Linux does, so elsewhere `limits.py` is all that bounds it."""
    if sys.platform == "linux":
        import resource

        with suppress(ValueError, OSError):  # The limit may be lower already.
            resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
