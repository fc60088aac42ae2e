"""One line on a terminal's standard error while a long read goes on."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from manifest_guard.manifest.reading.manifest_file import progress_listener
from manifest_guard.report.escaping import escape_for_terminal

QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 30
_BAR = 20


class _Progress:
    def __init__(self) -> None:
        self._next_draw = time.monotonic() + QUIET_SECONDS
        self._drawn = 0

    def __call__(self, name: str, done: int, total: int) -> None:
        if done >= total:
            self.draw("")
        elif time.monotonic() >= self._next_draw:
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
            bar = "=" * (_BAR * done // total)
            text = f"[{bar:<{_BAR}}] {done / total:>4.0%} of {total / 1e6:,.0f} MB  {escape_for_terminal(name)}"
            self.draw(text.encode("ascii", "replace").decode()[: shutil.get_terminal_size().columns - 1])

    def draw(self, text: str) -> None:
        if text or self._drawn:
            print(f"\r{text:<{self._drawn}}\r", end="", file=sys.stderr, flush=True)
        self._drawn = len(text)


@contextmanager
def progress_on_terminal() -> Iterator[None]:
    token = progress_listener.set(_Progress() if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        erase_progress()
        progress_listener.reset(token)


def erase_progress() -> None:
    """Call before printing: a read that met a fault never reached its end."""
    if listener := progress_listener.get():
        listener("", 0, 0)


@contextmanager
def question_counter() -> Iterator[Callable[[int], None]]:
    """For learning, whose total is not known ahead. It takes minutes, so a log gets a line now and then too."""
    on_terminal = sys.stderr.isatty()
    pause, line = (_REDRAW_SECONDS if on_terminal else _LOG_SECONDS), _Progress()
    start = shown = time.monotonic()
    total = 0

    def count(answers: int) -> None:
        nonlocal shown, total
        total += answers
        if time.monotonic() - shown >= pause:
            shown = time.monotonic()
            text = f"dbt has answered {total:,} questions in {shown - start:.0f} s"
            if on_terminal:
                line.draw(text)
            else:
                print(text, file=sys.stderr, flush=True)

    try:
        yield count
    finally:
        line.draw("")
