"""Sending the outcome of `check` or `diff` to standard output and to report files."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING

from manifest_guard.errors import GuardError

if TYPE_CHECKING:
    from rich.text import Text


class Output:
    """Made before the work starts, so that a mistyped `--report` costs no time."""

    def __init__(self, format: Enum, reports: Sequence[str] | None) -> None:
        formats = [known.value for known in type(format)]
        # Files come first, so that a reader who closes the pipe does not lose them.
        self._places: list[tuple[str, Path | None]] = [_report_file(report, formats) for report in reports or ()]
        self._places.append((format.value, None))

    def send(self, render: "Callable[[str], str | Iterable[Text]]") -> None:
        from manifest_guard.report.progress import erase_progress

        erase_progress()
        for format, file in self._places:
            report = render(format)
            if not isinstance(report, str):
                from manifest_guard.report.terminal import plain, show

                if file is None:
                    show(report)
                    continue
                report = plain(report)
            _write(report, file)


def _write(report: str, file: Path | None) -> None:
    if file is None:
        print(report, end="")
        return
    from manifest_guard.files import atomic_write

    with atomic_write(file) as stream:
        stream.write(report.encode(errors="backslashreplace"))


def _report_file(report: str, formats: Sequence[str]) -> tuple[str, Path]:
    format, _, file = report.partition("=")
    if format not in formats or file in ("", "-"):
        raise GuardError(f"--report takes FORMAT=FILE, such as sarif=guard.sarif. Formats: {', '.join(formats)}.")
    if Path(file).name == "manifest.json":
        raise GuardError(f"--report would write over the manifest {file}. Choose another name.")
    return format, Path(file).expanduser()
