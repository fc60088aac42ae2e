"""Renders findings for GitHub Actions, as workflow commands that annotate lines, and writes the job summary."""

import os
from collections.abc import Callable
from pathlib import Path

from manifest_guard.errors import GuardError
from manifest_guard.findings import SEVERITIES
from manifest_guard.report.annotations import Annotation, annotate
from manifest_guard.report.ci.run import Run
from manifest_guard.report.escaping import escape_for_terminal, escape_log_commands

_COMMAND_BY_SEVERITY = {"error": "error", "warning": "warning", "note": "notice"}
_MOST_PER_SEVERITY = 10  # The runner drops the rest of a step's annotations without a word.
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def render(run: Run) -> str:
    """Return the workflow commands, the most urgent first. In GitHub Actions, also add to the job summary."""
    _add_to_job_summary(run.render_markdown)
    failure_ids = set(map(id, run.failures))

    def rank(annotation: Annotation) -> tuple[bool, bool, int]:
        """Put first what fails the run, then refusals, then what reaches the most entries."""
        finding = annotation.finding
        return id(finding) not in failure_ids, not finding.refuses, -finding.count

    annotations = sorted(annotate(run.inputs), key=rank)
    return "".join(_render_severity(severity, annotations) for severity in SEVERITIES)


def _render_severity(severity: str, all_annotations: list[Annotation]) -> str:
    """Return the commands for one severity. If there are too many, the last one says how many were left out."""
    annotations = [annotation for annotation in all_annotations if annotation.finding.severity == severity]
    if len(annotations) <= _MOST_PER_SEVERITY:
        return "".join(map(_render_command, annotations))
    shown = annotations[: _MOST_PER_SEVERITY - 1]
    more = f"{len(annotations) - len(shown):,} more {severity}s are not annotated. `--detail` prints them all as text."
    return "".join(map(_render_command, shown)) + f"::{_COMMAND_BY_SEVERITY[severity]} title=manifest-guard::{more}\n"


def _render_command(annotation: Annotation) -> str:
    """Return one line such as `::error title=...,file=models/a.sql,line=3::the message`."""
    finding = annotation.finding
    properties = {"title": f"manifest-guard ({finding.rule})", "file": annotation.file, "line": annotation.line}
    if annotation.columns:
        properties["col"], properties["endColumn"] = annotation.columns
    property_list = ",".join(
        f"{key}={escape_for_terminal(str(value)).translate(_PROPERTY_ESCAPES)}" for key, value in properties.items()
    )
    message = annotation.text.translate(_MESSAGE_ESCAPES)
    return escape_log_commands(f"::{_COMMAND_BY_SEVERITY[finding.severity]} {property_list}::{message}\n", r"\#")


def _add_to_job_summary(render_markdown: Callable[[], str]) -> None:
    """Append the Markdown report to the job summary. Outside GitHub Actions, do nothing."""
    file = os.environ.get("GITHUB_STEP_SUMMARY")
    if not file:
        return
    try:
        with Path(file).open("a", encoding="utf-8") as summary:
            summary.write(f"{render_markdown()}\n")
    except OSError as error:
        raise GuardError(f"cannot write the job summary {file}: {error.strerror}") from error
