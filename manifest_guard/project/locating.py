"""Gives findings the line of the project that caused them.

This is apart from `causes.py` so that the YAML parser is imported only when there is something to look for.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from manifest_guard.findings import Finding


def locate(findings: Iterable[Finding], project_dir: Path, metadata: Mapping[str, Any]) -> list[Finding]:
    """Return the findings, split so that each has one line, and with `source` set where that line is certain.

    This is for a manifest that `dbt parse` in the project would not replace, such as a state.
    """
    findings = list(findings)
    if not any(occurrence.origin for finding in findings for occurrence in finding.occurrences):
        return findings
    from manifest_guard.project.causes import Locator

    locator = Locator(project_dir, metadata, is_artifact=True)
    return [cause.explain() for finding in findings for cause in locator.find_causes(finding)]
