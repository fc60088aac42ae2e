"""The command line. `main` runs one command, and turns however it ends into an exit code.

Each command has a module here that declares its options. Its work is in `commands/` and its output in `report/`, and
it imports both only when it runs, to keep start-up fast.
"""

import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn, TextIO

from manifest_guard.errors import GuardError, without_url_secrets

_EXIT_COULD_NOT_RUN = 2
# A shell reports a signal as 128 plus its number.
_EXIT_SIGNAL_BASE = 128
_EXIT_INTERRUPTED = 130  # SIGINT
_EXIT_PIPE_CLOSED = 141  # SIGPIPE
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# This is more objects than the imports make. None of those is garbage, so collecting among them would waste time.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the command in `sys.argv` and exit. Another program that runs a command in its process gives `arguments`."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it, and wants only the exit code.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
    with _exit_cleanly_on_signals():
        try:
            exit_code = _run_command(arguments)
        except KeyboardInterrupt:
            exit_code = _EXIT_INTERRUPTED
        except BrokenPipeError:
            exit_code = _EXIT_PIPE_CLOSED
        except (GuardError, OSError, MemoryError) as error:
            _print_error(error)
            exit_code = _EXIT_COULD_NOT_RUN
    _flush_or_discard(sys.__stdout__)
    _flush_or_discard(sys.__stderr__)
    if arguments is None:  # The process is ours, so spare it the last search for cycles.
        gc.freeze()
    sys.exit(exit_code)


@contextmanager
def _exit_cleanly_on_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into `SystemExit`, unless the caller has chosen to ignore them.

    Left to their defaults, a cancelled CI job or a closed terminal would skip the removal of temporary files.
    """
    previous_handlers = {}
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            previous_handlers[number] = signal.signal(number, _exit_on_signal)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _exit_on_signal(number: int, frame: FrameType | None) -> NoReturn:
    sys.exit(_EXIT_SIGNAL_BASE + number)


def _run_command(arguments: list[str] | None) -> str | int | None:
    """Run the command, and return the code that it exits with."""
    # These are imported here so that Ctrl-C is handled from the first moment.
    from manifest_guard.cli.app import build_application
    from manifest_guard.forking import may_fork
    from manifest_guard.report.progress import show_progress_on_terminal
    from manifest_guard.sql.lineage.source_build import load_sqlglot_from_source

    if arguments is None:
        may_fork.set(True)
        load_sqlglot_from_source()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe would otherwise get a legacy code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = sys.argv[1:] if arguments is None else arguments
    try:
        with show_progress_on_terminal():
            application = build_application(words)
            application(arguments, prog_name="manifest-guard")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer and rich would exit with 1, which means a finding.
            raise stop.__context__ from None
        sys.stdout.flush()
        return stop.code
    return 0


def _print_error(error: Exception) -> None:
    """Say on standard error why the command could not run: in one line, and then in any words of another program."""
    from manifest_guard.report.escaping import escape_for_log

    message, *quoted = error.lines if isinstance(error, GuardError) else [without_url_secrets(str(error))]
    with suppress(OSError):
        for line in (f"manifest-guard: {message or 'out of memory'}", *quoted):  # A MemoryError has no text.
            print(escape_for_log(line), file=sys.stderr)


def _flush_or_discard(stream: TextIO | None) -> None:
    """Flush the stream, and drop what cannot be written. Python would try again at exit and print a traceback."""
    if stream:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
