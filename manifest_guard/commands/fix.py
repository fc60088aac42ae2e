"""`fix`: making the corrections that have exactly one right answer."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from manifest_guard.commands.check.local import LOCAL_SCANS
from manifest_guard.commands.check.project import project_causes, with_predicted
from manifest_guard.commands.check.rollout import assumed_writers, rollout_of
from manifest_guard.commands.opening import check_manifest
from manifest_guard.config.policy import apply_policy
from manifest_guard.config.settings import Settings
from manifest_guard.config.targets import Target, find_project_folders, find_targets
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import resolve_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import atomic_write, real_path
from manifest_guard.findings import Finding, Source
from manifest_guard.manifest.reading import open_manifest
from manifest_guard.project.causes import LocatedFinding, Locator, is_correctable
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.editing import TextEdit, apply_edits
from manifest_guard.project.invocation import holds_manifest, is_own_target
from manifest_guard.project.tracing.written import TextFile

Basis = Literal["project", "target", "artifact"]
"""What `fix` went by: the files alone, the manifest that a parse here writes, or one written elsewhere."""


class LineChange(NamedTuple):
    before: Source
    after: str


class FixResult(NamedTuple):
    project: Path
    changes: Sequence[LineChange]
    left: Sequence[Finding]
    """What needs a person, each with its choices."""
    stale: Sequence[str]
    """Where the project has already moved on from the manifest."""
    basis: Basis


class _Diagnosis(NamedTuple):
    project: Path
    causes: list[LocatedFinding]
    basis: Basis


def fix(
    manifest: str | None, engines: Sequence[str], project_dir: Path | None, config_file: Path | None, *, write: bool
) -> list[FixResult]:
    """One result for each project that `check` would look at."""
    if not manifest and len(below := find_project_folders(project_dir, config_file)) == 1:
        project_dir = below[0]
    targets = find_targets([manifest] if manifest else [], project_dir, config_file)
    return [_fix(target, engines or target.settings.engines, write) for target in targets]


def _fix(target: Target, engines: Sequence[str], write: bool) -> FixResult:
    project, causes, basis = _diagnose(target, [resolve_engine(name) for name in dict.fromkeys(engines)])
    changes: list[LineChange] = []
    for path, edits in _edits_by_file(project, causes).items():
        file = edits[0].file
        corrected = TextFile(file.name, apply_edits(file, edits))
        if write:
            with atomic_write(path) as stream:
                stream.write(corrected.text.encode())
        changes += _changed_lines(file, corrected, edits)
    left = [cause.explained() for cause in causes if not cause.edits and not cause.stale]
    stale = list(dict.fromkeys(cause.stale for cause in causes if cause.stale))
    return FixResult(project, changes, left, stale, basis)


def _diagnose(target: Target, named: Sequence[Engine]) -> _Diagnosis:
    [manifest], project = target.manifest_paths(), target.project
    if project and not target.manifests and not holds_manifest(Path(manifest)):
        causes = project_causes(Locator(project, {}), rollout_of(project, named))
        return _Diagnosis(project, _standing(causes, target.settings), "project")
    with open_manifest(manifest) as file:
        if not project:
            raise GuardError(f"no {PROJECT_FILE} above {file.name} or the working folder. Give --project-dir.")
        result = check_manifest(file, named, "local", LOCAL_SCANS)
        is_own = is_own_target(file.path, project)
    locator = Locator(project, result.metadata)
    if not locator.is_its_project:
        name = result.metadata.get("project_name") or "another name"
        raise GuardError(locator.obstacle or f"{file.name} is of a project called {name}, not of the one in {project}")
    wanted = (finding for finding in result.findings if finding.refuses or is_correctable(finding))
    causes = [cause for finding in wanted for cause in locator.causes(finding)]
    if is_own:
        rollout = rollout_of(project, named, [result.metadata])
        causes = with_predicted(causes, locator, rollout)
        assumed = [each for each in assumed_writers(project) if all(each.line != one.line for one in rollout.writers)]
        if assumed and all(engine.family != "v1" for engine in named):
            # What `check --project-only` stops at is corrected too, whichever dbt last parsed the project here.
            causes += [cause for cause in project_causes(locator, rollout._replace(writers=assumed)) if cause.edits]
    return _Diagnosis(project, _standing(causes, target.settings), "target" if is_own else "artifact")


def _standing(causes: Iterable[LocatedFinding], settings: Settings) -> list[LocatedFinding]:
    """Those that the configuration leaves as errors or warnings."""
    judged = ((cause, finding) for cause in causes for finding in apply_policy([cause.finding], settings)[0])
    return [cause._replace(finding=finding) for cause, finding in judged if finding.severity != "note"]


def _edits_by_file(project: Path, causes: Iterable[LocatedFinding]) -> dict[Path, list[TextEdit]]:
    """In order, and each once: several findings can lead to one value, and two names to one file."""
    by_file: dict[Path, list[TextEdit]] = {}
    for edit in sorted((edit for cause in causes for edit in cause.edits), key=lambda edit: edit.start):
        edits = by_file.setdefault(real_path(project / edit.file.name), [])
        if not edits or edit.start > edits[-1].end:
            edits.append(edit)
    return dict(sorted(by_file.items()))


def _changed_lines(before: TextFile, after: TextFile, edits: Iterable[TextEdit]) -> Iterator[LineChange]:
    shift = line = 0
    for edit in edits:
        source = before.source(edit.start, edit.end)
        if source.line != line:
            yield LineChange(source, after.source(edit.start + shift, edit.start + shift).excerpt)
        line, shift = source.line, shift + len(edit.text) - (edit.end - edit.start)
