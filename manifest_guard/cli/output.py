"""Sending the outcome of `check` or `diff` to standard output and to report files."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from manifest_guard.errors import GuardError
from manifest_guard.report.formats import FOR_PROGRAMS, Command, View, formats_of, render
from manifest_guard.words import join_words

if TYPE_CHECKING:
    from rich.text import Text

    from manifest_guard.results.check import CheckOutcome
    from manifest_guard.results.diff import DiffReport


class Output:
    """Made before the work starts, so that a mistyped `--report` costs no time."""

    def __init__(
        self, command: Command, format: str, reports: Sequence[str] | None, fallbacks: Mapping[str, str] | None = None
    ) -> None:
        """`fallbacks` has, for each format that dbt is run on, what to give it when there is no answer."""
        self._command, self.fallbacks, formats = command, fallbacks or {}, formats_of(command)
        if format not in formats:
            raise GuardError(f"--format takes {join_words(formats, 'or')}, not '{format}'")
        self._feeds_dbt = format in self.fallbacks
        self._places: list[tuple[str, Path | None]] = [(format, None)]
        with self.falling_back():
            # Files come first, so that a reader who closes the pipe does not lose them.
            self._places[:0] = [_report_file(report, formats) for report in reports or ()]

    @property
    def is_for_people(self) -> bool:
        return any(format not in FOR_PROGRAMS for format, _ in self._places)

    @contextmanager
    def falling_back(self) -> Iterator[None]:
        """A shell's `$(...)` drops the exit code, so dbt must then fail or build as it would have without us."""
        try:
            yield
        except BaseException:
            self.fall_back()
            raise

    def fall_back(self, causes: Sequence[str] = (), only: str | None = None) -> None:
        waiting = [place for place in self._places if place[0] in self.fallbacks and only in (None, place[0])]
        self._places = [place for place in self._places if place not in waiting]
        for format, file in reversed(waiting):
            write(self.fallbacks[format], file)
        if waiting:
            _tell(causes)

    def warn(self, warnings: Sequence[str]) -> None:
        """Where standard output goes to dbt, nobody sees a finding unless it is on standard error."""
        if self._feeds_dbt:
            _tell(warnings)

    def send(self, result: "CheckOutcome | DiffReport", view: View) -> None:
        from manifest_guard.report.progress import erase_progress

        erase_progress()
        for format, file in self._places:
            write(render(self._command, format, result, view), file)


def _tell(remarks: Sequence[str]) -> None:
    from manifest_guard.report.escaping import escape_for_log

    for remark in remarks:
        print(escape_for_log(f"manifest-guard: {remark}"), file=sys.stderr)


def write(report: "str | Iterable[Text]", file: Path | None = None) -> None:
    if not isinstance(report, str):
        from manifest_guard.report.terminal import plain, show

        if file is None:
            show(report)
            return
        report = plain(report)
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
    return format, Path(os.path.expanduser(file))  # noqa: PTH111  (Path.expanduser raises for an unknown user)
