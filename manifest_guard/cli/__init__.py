"""The command line: one module per command, each importing its work only when it runs."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn, TextIO

from manifest_guard.errors import GuardError, without_url_secrets

# As a shell reports these signals: 128 plus the number.
_INTERRUPTED, _PIPE_CLOSED, _TERMINATED = 130, 141, 143
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # more than the imports make; none of that is garbage


def main(arguments: list[str] | None = None) -> NoReturn:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Left to its default, a cancelled CI job would skip the removal of temporary files.
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        code = _run(arguments)
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except BrokenPipeError:
        code = _PIPE_CLOSED
    except (GuardError, OSError, MemoryError) as error:
        _complain(error)
        code = 2
    finally:
        signal.signal(signal.SIGTERM, previous)
    _close_down(sys.__stdout__)
    _close_down(sys.__stderr__)
    if arguments is None:  # The process is ours, so spare it the last search for cycles.
        gc.freeze()
    sys.exit(code)


def _run(arguments: list[str] | None) -> str | int | None:
    # Imported here so that Ctrl-C is handled from the first moment.
    from manifest_guard.cli.app import app
    from manifest_guard.report.progress import progress_on_terminal

    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe would otherwise get a legacy code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with progress_on_terminal():
            app(arguments, prog_name="manifest-guard")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer and rich would exit with 1, which means a finding.
            raise stop.__context__ from None
        sys.stdout.flush()
        return stop.code
    return 0


def _complain(error: Exception) -> None:
    from manifest_guard.report.escaping import log_line

    with suppress(OSError):
        print(log_line(f"manifest-guard: {without_url_secrets(str(error)) or 'out of memory'}"), file=sys.stderr)


def _close_down(stream: TextIO | None) -> None:
    """Drop what cannot be written, or Python would try again at exit and print a traceback."""
    if stream:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
