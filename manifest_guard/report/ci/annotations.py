"""Findings placed on a line of a file in the repository, as every CI format needs them."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.files import real_path
from manifest_guard.findings import Finding, Source
from manifest_guard.manifest.entry import field_of, file_of, node_of
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.report.check.words import project_verdict, verdict_of
from manifest_guard.report.escaping import escape_for_terminal
from manifest_guard.report.finding_text import details_of
from manifest_guard.results.check import CheckOutcome, ManifestResult
from manifest_guard.results.diff import DiffReport


class CheckedInput(NamedTuple):
    """One manifest of a `check`, or the pair of a `diff`."""

    path: str
    role: str
    project_dir: Path | None
    findings: Sequence[Finding]
    passed: Sequence[str]
    """What was checked and holds, for formats that list passes."""


class Annotation(NamedTuple):
    finding: Finding
    file: str
    """Relative to the repository, with forward slashes."""
    line: int
    columns: tuple[int, int] | None
    """The first column of the value, and the one after its last."""
    text: str
    """The message, reach and help, one a line. It never holds the source line, which may hold a secret."""
    fingerprint: str
    """Unique in the report, and the same after lines move or more nodes are reached."""


class Run(NamedTuple):
    """What a CI format is given."""

    subjects: Sequence[CheckedInput]
    failures: Sequence[Finding]
    markdown: Callable[[], str]


def run_of(result: CheckOutcome | DiffReport, markdown: Callable[[], str]) -> Run:
    if isinstance(result, CheckOutcome):
        return Run(check_subjects(result), result.failures, markdown)
    diff = result.outcome
    passed = [f"{diff.engine} reads the state"] if diff.compatible else []
    return Run([CheckedInput(diff.path, "local", diff.project_dir, diff.findings, passed)], diff.failures, markdown)


def check_subjects(result: CheckOutcome) -> list[CheckedInput]:
    def passed(manifest: ManifestResult) -> list[str]:
        if manifest.role == "project":
            return [project_verdict(manifest)] if all(manifest.loads.values()) else []
        return [
            f"{engine.label} {verdict_of(engine, True)}" for engine in manifest.engines if manifest.loads[engine.name]
        ]

    return [
        CheckedInput(each.path, each.role, each.project_dir, each.findings, passed(each)) for each in result.manifests
    ]


def annotations(subjects: Iterable[CheckedInput]) -> Iterator[Annotation]:
    seen: Counter[str] = Counter()
    for subject in subjects:
        root = _repository_root(subject.project_dir or Path.cwd())
        prefix = "" if subject.role in ("local", "project") else f"In the {subject.role} manifest: "
        for finding in subject.findings:
            file = _relative(_file_to_blame(finding, subject), root)
            identity = _identity(finding, subject.role, file)
            seen[identity] += 1
            fingerprint = hashlib.sha256(ascii((identity, seen[identity])).encode()).hexdigest()[:32]
            text = "\n".join(map(escape_for_terminal, [prefix + finding.message, *details_of(finding)]))
            line = finding.source.line if finding.source else 1
            yield Annotation(finding, file, line, _columns(finding.source), text, fingerprint)


def _repository_root(start: Path) -> Path:
    checkout = next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)
    # A job may get its files as an archive, with no .git.
    return checkout or real_path(os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR") or ".")


def _file_to_blame(finding: Finding, subject: CheckedInput) -> Path:
    """The finding's source; failing that the first node's file, the project file, or the manifest."""
    project, manifest = subject.project_dir, Path(subject.path)
    if project and finding.source:
        return project / finding.source.file
    is_in_manifest_alone = finding.is_writers_fault or (finding.refuses and not finding.occurrences)
    if project is None or (is_in_manifest_alone and os.path.isfile(manifest)):  # noqa: PTH113
        return manifest
    own = file_of(finding.occurrences[0].origin) if finding.occurrences else None
    if own and os.path.isfile(project / own) and real_path(project / own).is_relative_to(project):  # noqa: PTH113
        return project / own
    return project / PROJECT_FILE


def _relative(file: Path, root: Path) -> str:
    # Only the folder is resolved: a link in the repository is itself the file to annotate.
    absolute = real_path(file.absolute().parent) / file.name
    return absolute.relative_to(root).as_posix() if absolute.is_relative_to(root) else file.name


def _columns(source: Source | None) -> tuple[int, int] | None:
    return (source.column, source.column + max(1, source.length)) if source else None


def _identity(finding: Finding, role: str, file: str) -> str:
    first = finding.occurrences[0] if finding.occurrences else None
    node = node_of(first) if first and not finding.source else None
    return ascii((finding.rule, role, file, first and field_of(first), node))
