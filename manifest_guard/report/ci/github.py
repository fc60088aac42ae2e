"""GitHub Actions: workflow commands that annotate lines, and the job summary."""

import os
from collections.abc import Callable
from pathlib import Path

from manifest_guard.errors import GuardError
from manifest_guard.findings import SEVERITIES, Finding
from manifest_guard.report.ci.annotations import Annotation, Run, annotations
from manifest_guard.report.escaping import escape_for_terminal, without_log_commands

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_KEPT_PER_LEVEL = 10  # The runner drops the rest of a step's annotations without a word.
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(run: Run) -> str:
    _add_to_job_summary(run.markdown)
    failing = set(map(id, run.failures))
    found = sorted(annotations(run.subjects), key=lambda each: _urgency(each.finding, id(each.finding) in failing))
    return "".join(_level(severity, found) for severity in SEVERITIES)


def _urgency(finding: Finding, fails: bool) -> tuple[bool, bool, int]:
    return not fails, not finding.refuses, -finding.count


def _level(severity: str, found: list[Annotation]) -> str:
    level = [each for each in found if each.finding.severity == severity]
    if len(level) <= _KEPT_PER_LEVEL:
        return "".join(map(_command, level))
    shown = level[: _KEPT_PER_LEVEL - 1]
    more = f"{len(level) - len(shown):,} more {severity}s are not annotated. `--detail` prints them all as text."
    return "".join(map(_command, shown)) + f"::{_COMMANDS[severity]} title=manifest-guard::{more}\n"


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
    joined = ",".join(
        f"{key}={escape_for_terminal(str(value)).translate(_IN_PROPERTY)}" for key, value in properties.items()
    )
    command = f"::{_COMMANDS[finding.severity]} {joined}::{annotation.text.translate(_IN_MESSAGE)}\n"
    return without_log_commands(command, r"\#")
