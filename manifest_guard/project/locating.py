"""Giving findings the project line that caused them. YAML is imported only when there is something to look for."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from manifest_guard.findings import Finding


def locate(findings: Iterable[Finding], project_dir: Path, metadata: Mapping[str, Any]) -> list[Finding]:
    """The findings with `source` set where it is certain, split so that each has one line.

    For a manifest that a parse here does not replace.
    """
    findings = list(findings)
    if not any(occurrence.origin for finding in findings for occurrence in finding.occurrences):
        return findings
    from manifest_guard.project.causes import Locator

    locator = Locator(project_dir, metadata, is_artifact=True)
    return [cause.explained() for finding in findings for cause in locator.causes(finding)]
