"""Shows progress on standard error while a large manifest or much SQL is read, dbt runs, or an engine is learned."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from manifest_guard.manifest.reading.manifest_file import progress_listener
from manifest_guard.report.escaping import escape_for_log, escape_for_terminal

QUIET_SECONDS = 0.5  # A run that is over sooner shows no bar.
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 30
_BAR_WIDTH = 20


@contextmanager
def show_progress_on_terminal() -> Iterator[None]:
    """Show a bar for each long read of a manifest inside the block, if standard error is a terminal."""
    listener = _ProgressLine() if sys.stderr.isatty() else None
    token = progress_listener.set(listener)
    try:
        yield
    finally:
        erase_progress()
        progress_listener.reset(token)


def erase_progress() -> None:
    """Erase the bar, if there is one. Call this before printing: a read that met a fault never reached its end."""
    if listener := progress_listener.get():
        listener("", 0, 0)  # This is a read that is finished.


@contextmanager
def show_step(text: str) -> Iterator[None]:
    """Say what the block does, which may take minutes. On a terminal, count the seconds until it ends."""
    import threading

    print(escape_for_log(text), file=sys.stderr, flush=True)
    progress_line = _ProgressLine()
    started_at = time.monotonic()
    has_ended = threading.Event()

    def count_seconds() -> None:
        while sys.stderr.isatty() and not has_ended.wait(1):
            progress_line.draw(f"{time.monotonic() - started_at:.0f} s")

    counter = threading.Thread(target=count_seconds, daemon=True)
    counter.start()
    try:
        yield
    finally:
        has_ended.set()
        counter.join()
        progress_line.draw("")


@contextmanager
def count_questions() -> Iterator[Callable[[int], None]]:
    """Yield a function that takes how many more questions dbt has answered, and shows the total so far.

    This is for learning an engine, whose total is not known ahead. That takes minutes, so a log gets a line now and
    then too.
    """
    on_terminal = sys.stderr.isatty()
    interval = _REDRAW_SECONDS if on_terminal else _LOG_SECONDS
    progress_line = _ProgressLine()
    started_at = shown_at = time.monotonic()
    total = 0

    def add_answers(answers: int) -> None:
        nonlocal shown_at, total
        total += answers
        if time.monotonic() - shown_at < interval:
            return
        shown_at = time.monotonic()
        text = f"dbt has answered {total:,} questions in {shown_at - started_at:.0f} s"
        if on_terminal:
            progress_line.draw(text)
        else:
            print(text, file=sys.stderr, flush=True)

    try:
        yield add_answers
    finally:
        progress_line.draw("")


@contextmanager
def count_nodes_done() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function that takes what is being done, how many nodes are done and how many there are, and shows that.

    A terminal gets a bar, and a log a line now and then.
    """
    on_terminal = sys.stderr.isatty()
    progress_line = _ProgressLine()
    next_at = time.monotonic() + (QUIET_SECONDS if on_terminal else _LOG_SECONDS)

    def show(doing: str, done: int, total: int) -> None:
        nonlocal next_at
        if time.monotonic() < next_at:
            return
        next_at = time.monotonic() + (_REDRAW_SECONDS if on_terminal else _LOG_SECONDS)
        if on_terminal:
            progress_line.draw(f"{_draw_bar(done, total)} {doing}: {done:,} of {total:,}")
        else:
            print(f"manifest-guard: {doing}: {done:,} of {total:,}", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        progress_line.draw("")


def _draw_bar(done: int, total: int) -> str:
    return f"[{'=' * (_BAR_WIDTH * done // total):<{_BAR_WIDTH}}]"


class _ProgressLine:
    """A line on standard error that is drawn over again and again."""

    def __init__(self) -> None:
        self._next_draw_at = time.monotonic() + QUIET_SECONDS
        self._drawn_width = 0

    def __call__(self, name: str, done: int, total: int) -> None:
        """Show that `done` of the `total` bytes of a file have been read, or erase the line if all have."""
        if done >= total:
            self.draw("")
        elif time.monotonic() >= self._next_draw_at:
            self._next_draw_at = time.monotonic() + _REDRAW_SECONDS
            text = (
                f"{_draw_bar(done, total)} {done / total:>4.0%} of {total / 1e6:,.0f} MB  {escape_for_terminal(name)}"
            )
            # A line that wraps cannot be drawn over. In ASCII, each character takes one column.
            ascii_text = text.encode("ascii", "replace").decode()
            self.draw(ascii_text[: shutil.get_terminal_size().columns - 1])

    def draw(self, text: str) -> None:
        """Replace what is on the line. Empty text erases it."""
        if text or self._drawn_width:
            print(f"\r{text:<{self._drawn_width}}\r", end="", file=sys.stderr, flush=True)
        self._drawn_width = len(text)
