"""The `fix` command: edits the lines of a project that an engine would refuse, where there is exactly one right answer.

It finds the causes as `check` does. Each cause comes with the edits that cure it, or with none if it needs a person.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from manifest_guard.commands.check.local import LOCAL_SCANS
from manifest_guard.commands.check.project import add_predicted_causes, find_project_causes
from manifest_guard.commands.check.rollout import Rollout, assume_writers, find_rollout
from manifest_guard.commands.opening import check_manifest, resolve_engines
from manifest_guard.config.policy import apply_policy
from manifest_guard.config.settings import Settings
from manifest_guard.config.targets import Target, find_project_folders, find_targets
from manifest_guard.engines.catalogue import Engine
from manifest_guard.errors import GuardError
from manifest_guard.files import atomic_write, real_path
from manifest_guard.findings import Finding, Source
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.project.causes import LocatedFinding, Locator, is_correctable
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.editing import TextEdit, apply_edits
from manifest_guard.project.paths import holds_manifest, is_own_target
from manifest_guard.project.tracing.written import TextFile

Basis = Literal["project", "target", "artifact"]
"""What `fix` went by: the project's files alone, the manifest that a parse here writes, or one written elsewhere."""


class LineChange(NamedTuple):
    """A line of the project that `fix` corrects."""

    before: Source
    """Where the line is, with its old text as the excerpt."""
    after: str


class FixResult(NamedTuple):
    """The result of `fix` in one project."""

    project: Path
    changes: Sequence[LineChange]
    unfixed: Sequence[Finding]
    """The findings that need a person, each with its choices."""
    stale: Sequence[str]
    """The ways in which the project has already moved on from the manifest."""
    basis: Basis


class _Diagnosis(NamedTuple):
    """What is wrong in one project, and what showed it."""

    project: Path
    causes: list[LocatedFinding]
    basis: Basis


def fix_projects(
    manifest: str | None, engines: Sequence[str], project_dir: Path | None, config_file: Path | None, *, write: bool
) -> list[FixResult]:
    """Correct each project that `check` would look at. Without `write`, only work out the changes."""
    if not manifest:
        project_folders = find_project_folders(project_dir, config_file)
        if len(project_folders) == 1:
            project_dir = project_folders[0]
    manifests = [manifest] if manifest else []
    targets = find_targets(manifests, project_dir, config_file)
    return [_fix_project(target, engines or target.settings.engines, write=write) for target in targets]


def _fix_project(target: Target, engine_names: Sequence[str], *, write: bool) -> FixResult:
    """Make every edit that cures a cause in one project, and list the causes that are left."""
    project, causes, basis = _diagnose(target, resolve_engines(engine_names))
    causes = _select_errors_and_warnings(causes, target.settings)
    changes: list[LineChange] = []
    for path, edits in _group_edits_by_file(project, causes).items():
        original = edits[0].file
        corrected = TextFile(original.name, apply_edits(original, edits))
        if write:
            with atomic_write(path) as stream:
                stream.write(corrected.text.encode())
        changes += _list_changed_lines(original, corrected, edits)
    unfixed = [cause.explain() for cause in causes if not cause.edits and not cause.stale]
    stale = list(dict.fromkeys(cause.stale for cause in causes if cause.stale))
    return FixResult(project, changes, unfixed, stale, basis)


def _diagnose(target: Target, named_engines: Sequence[Engine]) -> _Diagnosis:
    """Find the lines at fault from the manifest. If none is given and the target path has none, use the files."""
    [manifest] = target.list_manifest_paths()
    project = target.project
    if project and not target.manifests and not holds_manifest(Path(manifest)):
        causes = find_project_causes(Locator(project, {}), find_rollout(project, named_engines))
        return _Diagnosis(project, causes, "project")

    with open_manifest(manifest) as file:
        if not project:
            raise GuardError(f"no {PROJECT_FILE} above {file.name} or the working folder. Give --project-dir.")
        result = check_manifest(file, named_engines, "local", LOCAL_SCANS)
        is_in_target_path = is_own_target(file.path, project)
    locator = Locator(project, result.metadata)
    if not locator.is_its_project:
        name = result.metadata.get("project_name") or "another name"
        raise GuardError(locator.obstacle or f"{file.name} is of a project called {name}, not of the one in {project}")

    causes = []
    for finding in result.findings:
        if finding.refuses or is_correctable(finding):
            causes += locator.find_causes(finding)
    if not is_in_target_path:
        return _Diagnosis(project, causes, "artifact")

    rollout = find_rollout(project, named_engines, [result.metadata])
    causes = add_predicted_causes(causes, locator, rollout)
    if all(engine.family != "v1" for engine in named_engines):
        causes += _find_causes_for_assumed_writer(project, locator, rollout)
    return _Diagnosis(project, causes, "target")


def _find_causes_for_assumed_writer(project: Path, locator: Locator, rollout: Rollout) -> list[LocatedFinding]:
    """Return the curable causes that `check --project-only` would stop at, if it assumes another writer.

    They are corrected too, whichever dbt last parsed the project here.
    """
    covered_lines = {writer.line for writer in rollout.writers}
    writers = [writer for writer in assume_writers(project) if writer.line not in covered_lines]
    if not writers:
        return []
    causes = find_project_causes(locator, rollout._replace(writers=writers))
    return [cause for cause in causes if cause.edits]


def _select_errors_and_warnings(causes: Iterable[LocatedFinding], settings: Settings) -> list[LocatedFinding]:
    """Return the causes that the configuration leaves as errors or warnings, at their configured severity."""
    selected = []
    for cause in causes:
        standing, _ = apply_policy([cause.finding], settings)
        selected += [cause._replace(finding=finding) for finding in standing if finding.severity != "note"]
    return selected


def _group_edits_by_file(project: Path, causes: Iterable[LocatedFinding]) -> dict[Path, list[TextEdit]]:
    """Return each file's edits in order, without any that touches the one before it.

    Several findings can lead to one value, and two names to one file.
    """
    all_edits = [edit for cause in causes for edit in cause.edits]
    edits_by_file: dict[Path, list[TextEdit]] = {}
    for edit in sorted(all_edits, key=lambda edit: edit.start):
        edits = edits_by_file.setdefault(real_path(project / edit.file.name), [])
        if not edits or edit.start > edits[-1].end:
            edits.append(edit)
    return dict(sorted(edits_by_file.items()))


def _list_changed_lines(original: TextFile, corrected: TextFile, edits: Iterable[TextEdit]) -> Iterator[LineChange]:
    """Yield each line on which an edit starts, once. The edits must be in order."""
    shift = 0  # The earlier edits have made the text longer by this many characters.
    previous_line = 0
    for edit in edits:
        before = original.locate_span(edit.start, edit.end)
        if before.line != previous_line:
            new_start = edit.start + shift
            yield LineChange(before, corrected.locate_span(new_start, new_start).excerpt)
        previous_line = before.line
        shift += len(edit.text) - (edit.end - edit.start)
