"""Places each finding on a line of a file in the repository, as the CI formats and the Markdown of `check` need."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.files import real_path
from manifest_guard.findings import Finding, Source
from manifest_guard.manifest.entry import field_of, file_of, node_of
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.report.escaping import escape_for_terminal
from manifest_guard.report.finding_text import list_details
from manifest_guard.results.check import ManifestResult

_FINGERPRINT_DIGITS = 32


class CheckedInput(NamedTuple):
    """One manifest of a `check`, or the pair of a `diff`."""

    path: str
    role: str
    project_dir: Path | None
    findings: Sequence[Finding]
    passed: Sequence[str]
    """What was checked and holds, for formats that list passes."""

    @classmethod
    def from_manifest(cls, manifest: ManifestResult, passed: Sequence[str] = ()) -> "CheckedInput":
        """Return the input for one manifest of a `check`."""
        return cls(manifest.path, manifest.role, manifest.project_dir, manifest.findings, passed)


class Annotation(NamedTuple):
    """A finding, with the place in the repository at which to show it."""

    finding: Finding
    file: str
    """Relative to the repository, with forward slashes."""
    line: int
    columns: tuple[int, int] | None
    """The first column of the value, and the one after its last."""
    text: str
    """The message and its details, one a line. It never holds the source line, which may hold a secret."""
    fingerprint: str
    """Unique in the report, and the same after lines move or more nodes are reached."""


def annotate(inputs: Iterable[CheckedInput]) -> Iterator[Annotation]:
    """Yield an annotation for every finding. One whose line is not known goes on the first line of some file."""
    times_seen: Counter[str] = Counter()
    for checked in inputs:
        root = find_repository_root(checked.project_dir or Path.cwd())
        prefix = ""
        if checked.role not in ("local", "project"):
            prefix = f"In the {checked.role} manifest: "
        for finding in checked.findings:
            file = _make_relative(_choose_file_to_blame(finding, checked), root)
            identity = _identify(finding, checked.role, file)
            times_seen[identity] += 1  # Findings with the same identity are told apart by their order.
            digest = hashlib.sha256(ascii((identity, times_seen[identity])).encode()).hexdigest()
            text = "\n".join(map(escape_for_terminal, [prefix + finding.message, *list_details(finding)]))
            line = finding.source.line if finding.source else 1
            yield Annotation(finding, file, line, _find_columns(finding.source), text, digest[:_FINGERPRINT_DIGITS])


def find_repository_root(start: Path) -> Path:
    """Return the git checkout around `start`, or else the CI job's workspace, or else the working folder."""
    for folder in (start, *start.parents):
        if (folder / ".git").exists():
            return folder
    # A job may get its files as an archive, with no .git.
    return real_path(os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR") or ".")


def _choose_file_to_blame(finding: Finding, checked: CheckedInput) -> Path:
    """Return the file of the finding's source. Failing that, return the manifest, a node's file or the project file."""
    project = checked.project_dir
    manifest = Path(checked.path)
    if project is None:
        return manifest
    if finding.source:
        return project / finding.source.file
    is_in_manifest_alone = finding.is_writers_fault or (finding.refuses and not finding.occurrences)
    if is_in_manifest_alone and os.path.isfile(manifest):  # noqa: PTH113
        return manifest
    if finding.occurrences and (node_file := file_of(finding.occurrences[0].origin)):
        # The manifest gives this path, so it may lead anywhere.
        path = project / node_file
        if os.path.isfile(path) and real_path(path).is_relative_to(project):  # noqa: PTH113
            return path
    return project / PROJECT_FILE


def _make_relative(file: Path, root: Path) -> str:
    """Return the file's path from the root, or only its name if it is outside."""
    # Only the folder is resolved: a link in the repository is itself the file to annotate.
    absolute = real_path(file.absolute().parent) / file.name
    if absolute.is_relative_to(root):
        return absolute.relative_to(root).as_posix()
    return file.name


def _find_columns(source: Source | None) -> tuple[int, int] | None:
    if source is None:
        return None
    return source.column, source.column + max(1, source.length)


def _identify(finding: Finding, role: str, file: str) -> str:
    """Return what a finding's fingerprint is made from. CI systems store fingerprints, so this must not change."""
    field = None
    unique_id = None
    if finding.occurrences:
        first = finding.occurrences[0]
        field = field_of(first)
        if not finding.source:  # One line may reach many nodes, and which comes first can change.
            unique_id = node_of(first)
    return ascii((finding.rule, role, file, field, unique_id))
