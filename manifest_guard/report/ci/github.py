"""GitHub Actions: workflow commands that annotate lines, and the job summary."""

import os
from collections.abc import Callable
from pathlib import Path

from manifest_guard.errors import GuardError
from manifest_guard.report.ci.annotations import Annotation, Run, annotations
from manifest_guard.report.escaping import printable, without_log_commands

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(run: Run) -> str:
    _add_to_job_summary(run.markdown)
    return "".join(map(_command, annotations(run.subjects)))


def _add_to_job_summary(markdown: Callable[[], str]) -> None:
    """Does nothing outside GitHub Actions."""
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(file).open("a", encoding="utf-8") as summary:
                summary.write(f"{markdown()}\n")
        except OSError as error:
            raise GuardError(f"cannot write the job summary {file}: {error.strerror}") from error


def _command(annotation: Annotation) -> str:
    finding = annotation.finding
    properties = {"title": f"manifest-guard ({finding.rule})", "file": annotation.file, "line": annotation.line}
    if annotation.columns:
        properties["col"], properties["endColumn"] = annotation.columns
    joined = ",".join(f"{key}={printable(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items())
    command = f"::{_COMMANDS[finding.severity]} {joined}::{annotation.text.translate(_IN_MESSAGE)}\n"
    return without_log_commands(command, r"\#")
