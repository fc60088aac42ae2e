"""Renders findings as GitLab's Code Quality report."""

from manifest_guard.report.annotations import annotate
from manifest_guard.report.ci.run import Run
from manifest_guard.report.json_output import render_json

_GITLAB_SEVERITIES = {"error": "critical", "warning": "minor", "note": "info"}


def render(run: Run) -> str:
    """Return the report, which is a JSON list with an item for each finding."""
    return render_json(
        [
            {
                "description": annotation.text.replace("\n", " | "),
                "check_name": annotation.finding.rule,
                "fingerprint": annotation.fingerprint,
                "severity": _GITLAB_SEVERITIES[annotation.finding.severity],
                "location": {"path": annotation.file, "lines": {"begin": annotation.line}},
            }
            for annotation in annotate(run.inputs)
        ]
    )
