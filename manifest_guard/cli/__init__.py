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
_INTERRUPTED, _PIPE_CLOSED, _SIGNALLED = 130, 141, 128
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # more than the imports make; none of that is garbage


def main(arguments: list[str] | None = None) -> NoReturn:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller, who wants only the exit code.
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
    # Left to their defaults, a cancelled CI job or a closed terminal would skip the removal of temporary files.
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda number, _: sys.exit(_SIGNALLED + number)) for number in heeded}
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
        for number, handler in previous.items():
            signal.signal(number, handler)
    _close_down(sys.__stdout__)
    _close_down(sys.__stderr__)
    if arguments is None:  # The process is ours, so spare it the last search for cycles.
        gc.freeze()
    sys.exit(code)


def _run(arguments: list[str] | None) -> str | int | None:
    # Imported here so that Ctrl-C is handled from the first moment.
    from manifest_guard.cli.app import application
    from manifest_guard.commands import may_fork
    from manifest_guard.report.progress import progress_on_terminal

    if arguments is None:
        may_fork.set(True)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe would otherwise get a legacy code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with progress_on_terminal():
            application(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="manifest-guard")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer and rich would exit with 1, which means a finding.
            raise stop.__context__ from None
        sys.stdout.flush()
        return stop.code
    return 0


def _complain(error: Exception) -> None:
    from manifest_guard.report.escaping import escape_for_log

    with suppress(OSError):
        print(escape_for_log(f"manifest-guard: {without_url_secrets(str(error)) or 'out of memory'}"), file=sys.stderr)


def _close_down(stream: TextIO | None) -> None:
    """Drop what cannot be written, or Python would try again at exit and print a traceback."""
    if stream:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
