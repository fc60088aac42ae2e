"""GitLab's Code Quality report."""

from manifest_guard.report.ci.annotations import Run, annotations
from manifest_guard.report.json_output import json_text

_SEVERITIES = {"error": "critical", "warning": "minor", "note": "info"}


def render(run: Run) -> str:
    return json_text(
        [
            {
                "description": annotation.text.replace("\n", " | "),
                "check_name": annotation.finding.rule,
                "fingerprint": annotation.fingerprint,
                "severity": _SEVERITIES[annotation.finding.severity],
                "location": {"path": annotation.file, "lines": {"begin": annotation.line}},
            }
            for annotation in annotations(run.subjects)
        ]
    )
