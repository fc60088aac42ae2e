"""Uses a second core by forking, where that is safe. Nothing depends on it: with no fork, one process does the work."""

import mmap
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, Generic, TypeVar

# Forking is unsafe inside another program, so only the command line, in a process of its own, allows it.
may_fork = ContextVar("may_fork", default=False)

# A job that is over sooner is not worth a second process. By then the libraries that both need are loaded, too.
SECONDS_BEFORE_FORK = 0.1
_JOBS_PER_ROUND = 64

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def can_use_second_core() -> bool:
    """Return True if forking is allowed, and there is a second core."""
    return may_fork.get() and sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1


def fork_if_safe() -> int | None:
    """Return what `os.fork` returns, or None if forking is unsafe or fails."""
    if threading.active_count() > 1:  # An object store's driver leaves threads, whose locks would be copied.
        return None
    if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:  # The system would reap the child, and could reuse its id.
        return None
    try:
        return os.fork()
    except OSError:
        return None


class SharedWork(Generic[_Job, _Result]):
    """A function whose jobs are shared with a forked helper. `share_work` makes it.

    The helper sees this process as it was at the fork. So whatever has changed since must be in the job, or be given to
    `tell`, and the function must give the same result in either process.
    """

    def __init__(
        self, work: Callable[[_Job], _Result], clean_up: Callable[[], None], learn: Callable[[Any], None]
    ) -> None:
        self.is_helper = False
        """Whether this is the forked process."""
        self._work = work
        self._clean_up = clean_up
        self._learn = learn
        self._news: list[object] = []
        self._fork_at = time.monotonic() + SECONDS_BEFORE_FORK
        self._may_start = can_use_second_core()
        self._helper: tuple[int, IO[bytes], IO[bytes]] | None = None
        """Its process id, the pipe to it, and the pipe from it."""
        self._taken = mmap.mmap(-1, _JOBS_PER_ROUND)
        """A byte for each job of a round, which both processes see. It is 1 once either has begun that job."""

    def run(self, jobs: Sequence[_Job]) -> Iterator[_Result]:
        """Yield the result of each job, in order."""
        done = 0
        while done < len(jobs):
            if self._may_start and len(jobs) - done > 1 and time.monotonic() >= self._fork_at:
                self._start_helper()
            batch = jobs[done : done + _JOBS_PER_ROUND] if self._helper else jobs[done : done + 1]
            yield from self._run_round(batch)
            done += len(batch)

    def begin(self, job: _Job, *, is_worth_a_fork: bool) -> Callable[[], _Result]:
        """Hand one job to the helper at once. Return a function that waits for it, or with no helper does the job."""
        if self._may_start and is_worth_a_fork:
            self._start_helper()
        self._offer([job])
        return lambda: self._gather([job], {})[0]

    def tell(self, news: object) -> None:
        """Have the helper, if there is one, call `learn(news)` before its next jobs."""
        if self._helper:
            self._news.append(news)

    def end(self) -> None:
        """End the helper, if there is one. This process does all the jobs from now on."""
        self._may_start = False
        if self._helper:
            pid, requests, answers = self._helper
            self._helper = None
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            answers.close()
            with suppress(OSError):
                requests.close()

    def _run_round(self, jobs: Sequence[_Job]) -> list[_Result]:
        """Work from the first job, while the helper works from the last."""
        if not self._helper or len(jobs) == 1:
            return [self._work(job) for job in jobs]
        self._offer(jobs)
        return self._gather(jobs, self._work_until_met(jobs, range(len(jobs))))

    def _offer(self, jobs: Sequence[_Job]) -> None:
        """Send a round of jobs to the helper, if there is one."""
        if self._helper:
            _, requests, _ = self._helper
            self._taken[:] = bytes(_JOBS_PER_ROUND)
            with suppress(OSError):
                pickle.dump((self._news, jobs), requests)
                requests.flush()
            self._news.clear()

    def _gather(self, jobs: Sequence[_Job], results: dict[int, _Result]) -> list[_Result]:
        """Return all the results of a round, of which this process has some. If the helper has died, do its share."""
        if self._helper:
            _, _, answers = self._helper
            try:
                results = pickle.load(answers) | results
            except (EOFError, OSError, pickle.UnpicklingError):
                self.end()
        return [results[number] if number in results else self._work(job) for number, job in enumerate(jobs)]

    def _work_until_met(self, jobs: Sequence[_Job], order: Iterable[int]) -> dict[int, _Result]:
        """Return the results by number, up to a job that the other process has begun. Both may do the last one."""
        results = {}
        for number in order:
            if self._taken[number]:
                break
            self._taken[number] = 1
            results[number] = self._work(jobs[number])
        return results

    def _start_helper(self) -> None:
        self._may_start = False
        (read_requests, write_requests), (read_answers, write_answers) = os.pipe(), os.pipe()
        pid = fork_if_safe()
        if pid == 0:  # This is the helper, which must never return into the parent's code.
            try:
                os.close(write_requests)  # It then meets the end of its input if the parent is killed.
                os.close(read_answers)
                self._serve(os.fdopen(read_requests, "rb"), os.fdopen(write_answers, "wb"))
            finally:
                os._exit(0)
        os.close(read_requests)
        os.close(write_answers)
        if pid is None:
            os.close(write_requests)
            os.close(read_answers)
        else:
            self._helper = pid, os.fdopen(write_requests, "wb"), os.fdopen(read_answers, "rb")

    def _serve(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self.is_helper = True
        try:
            while True:
                all_news, jobs = pickle.load(requests)
                for news in all_news:
                    self._learn(news)
                pickle.dump(self._work_until_met(jobs, reversed(range(len(jobs)))), answers)
                answers.flush()
        finally:
            self._clean_up()


@contextmanager
def share_work(
    work: Callable[[_Job], _Result], clean_up: Callable[[], None], learn: Callable[[Any], None] = lambda _news: None
) -> Iterator[SharedWork[_Job, _Result]]:
    """Yield a runner of jobs that uses both cores once that pays. The helper calls `clean_up` if it is left alone."""
    shared = SharedWork(work, clean_up, learn)
    try:
        yield shared
    finally:
        shared.end()
