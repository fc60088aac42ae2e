"""Giving findings the project line that caused them. YAML is imported only when there is something to look for."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from manifest_guard.findings import Finding, Occurrence, Source


def locate(findings: Iterable[Finding], project_dir: Path, metadata: Mapping[str, Any]) -> list[Finding]:
    """The findings with `source` set where it is certain, split so that each has one line."""
    findings = list(findings)
    if not any(occurrence.origin for finding in findings for occurrence in finding.occurrences):
        return findings
    from manifest_guard.project.causes import Locator

    locator = Locator(project_dir, metadata)
    return [cause.explained() for finding in findings for cause in locator.causes(finding)]


def source_of(occurrence: Occurrence, project_dir: Path, metadata: Mapping[str, Any]) -> Source | None:
    """The line that set one value of one entry, if that is certain."""
    from manifest_guard.project.causes import Locator

    return Locator(project_dir, metadata).source_of(occurrence)
