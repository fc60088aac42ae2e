"""Sends reports to standard output and to files.

`check` and `diff` have many formats and take `--report`, so they use `Output`. Other commands call `write_report`.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from manifest_guard.errors import GuardError
from manifest_guard.report import render_report
from manifest_guard.report.formats import FOR_PROGRAMS, Command, View, list_formats
from manifest_guard.words import join_words

if TYPE_CHECKING:
    from rich.text import Text

    from manifest_guard.results.check import CheckOutcome
    from manifest_guard.results.diff import DiffReport


class _Destination(NamedTuple):
    """One report that was asked for."""

    format: str
    file: Path | None
    """None stands for standard output."""


class Output:
    """The reports that one `check` or `diff` has yet to write.

    It is made before the work starts, so that a mistyped `--report` costs no time.

    Some formats are passed to dbt, as in `dbt build $(manifest-guard diff --format args)`. The shell drops our exit
    code there, so when we have no answer, dbt must still fail or build as it would have without us. `fallbacks` holds
    the text to give it then, for each such format.
    """

    def __init__(
        self, command: Command, format: str, reports: Sequence[str] | None, fallbacks: Mapping[str, str] | None = None
    ) -> None:
        """`format` is the value of `--format`, and `reports` has the value of each `--report`."""
        self._command = command
        self.fallbacks = fallbacks or {}
        formats = list_formats(command)
        if format not in formats:
            raise GuardError(f"--format takes {join_words(formats, 'or')}, not '{format}'")
        self._stdout_goes_to_dbt = format in self.fallbacks
        self._pending = [_Destination(format, None)]
        with self.fall_back_on_error():
            files = [_parse_report_option(report, formats) for report in reports or ()]
        # Files come first, so that a reader who closes the pipe does not lose them.
        self._pending = files + self._pending

    @property
    def is_for_people(self) -> bool:
        """Return True if any of the reports needs the extra work that makes it readable."""
        return any(destination.format not in FOR_PROGRAMS for destination in self._pending)

    @property
    def has_page(self) -> bool:
        """Return True if any of the reports is the HTML page, which needs the lineage around the change."""
        return any(destination.format == "html" for destination in self._pending)

    @contextmanager
    def fall_back_on_error(self) -> Iterator[None]:
        """Write the fallbacks if the block raises anything at all, and raise it again."""
        try:
            yield
        except BaseException:
            self.fall_back()
            raise

    def fall_back(self, causes: Sequence[str] = (), only: str | None = None) -> None:
        """Write the fallback in place of each report that has one, or only in place of those in the format `only`.

        If any was written, print `causes` on standard error.
        """
        replaced = [
            destination
            for destination in self._pending
            if destination.format in self.fallbacks and only in (None, destination.format)
        ]
        self._pending = [destination for destination in self._pending if destination not in replaced]
        # Standard output comes first, so that dbt gets its fallback even if a file cannot be written.
        for format, file in reversed(replaced):
            write_report(self.fallbacks[format], file)
        if replaced:
            print_to_stderr(causes)

    def warn(self, warnings: Sequence[str]) -> None:
        """Print the warnings on standard error if standard output goes to dbt, where nobody would see them."""
        if self._stdout_goes_to_dbt:
            print_to_stderr(warnings)

    def send(self, result: "CheckOutcome | DiffReport", view: View) -> None:
        """Render and write each report that no fallback has replaced."""
        from manifest_guard.report.progress import erase_progress

        erase_progress()
        for format, file in self._pending:
            write_report(render_report(self._command, format, result, view), file)


def write_report(report: "str | Iterable[Text]", file: Path | None = None) -> None:
    """Write finished text, or styled lines, to the file. With no file, print it."""
    if not isinstance(report, str):
        from manifest_guard.report.terminal import print_lines, to_plain_text

        if file is None:
            print_lines(report)
            return
        report = to_plain_text(report)
    if file is None:
        print(report, end="")
        return
    from manifest_guard.files import atomic_write

    with atomic_write(file) as stream:
        stream.write(report.encode(errors="backslashreplace"))


def _parse_report_option(option: str, formats: Sequence[str]) -> _Destination:
    """Read one `--report FORMAT=FILE`."""
    format, _, file = option.partition("=")
    if format not in formats or file in ("", "-"):
        raise GuardError(f"--report takes FORMAT=FILE, such as sarif=guard.sarif. Formats: {', '.join(formats)}.")
    if Path(file).name == "manifest.json":
        raise GuardError(f"--report would write over the manifest {file}. Choose another name.")
    return _Destination(format, Path(os.path.expanduser(file)))  # noqa: PTH111  (Path's own raises for an unknown user.)


def print_to_stderr(remarks: Sequence[str]) -> None:
    """Print each remark on standard error, after the tool's name."""
    from manifest_guard.report.escaping import escape_for_log

    for remark in remarks:
        print(escape_for_log(f"manifest-guard: {remark}"), file=sys.stderr)
