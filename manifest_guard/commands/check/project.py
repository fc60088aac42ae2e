"""Checking the project's own files, alone or beside the manifest in its target path."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from manifest_guard.commands.check.prediction import is_worse, place_of_cause, predicted_causes
from manifest_guard.commands.check.rollout import Rollout, rollout_of
from manifest_guard.engines.catalogue import Engine
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding, Severity, worst_first
from manifest_guard.project.causes import LocatedFinding, Locator
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.paths import nearby
from manifest_guard.project.tracing.written import Untraceable
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.loading import UNKNOWN_ADAPTER
from manifest_guard.rules.state import PROJECT_UNREADABLE


def check_project(project: Path, named: Sequence[Engine]) -> ManifestResult:
    """`--project-only`."""
    locator, rollout = Locator(project, {}), rollout_of(project, named)
    findings = [cause.explained() for cause in project_causes(locator, rollout)]
    engines = tuple(each for each in named or (*rollout.writers, *rollout.readers) if each.family != "cosmos")
    metadata = {"project_name": locator.workspace.name}
    path = (nearby(project) / PROJECT_FILE).as_posix()
    return ManifestResult(path, "project", worst_first(findings), engines, metadata, project_dir=project)


def project_causes(locator: Locator, rollout: Rollout) -> list[LocatedFinding]:
    """With no manifest to go by, a project that cannot be read gets no verdict."""
    try:
        if locator.obstacle:
            raise Untraceable(locator.obstacle)
        if not locator.workspace.name:
            raise Untraceable(f"{PROJECT_FILE} gives the project no name.")
        causes, obstacles = predicted_causes(locator, rollout)
    except Untraceable as error:
        raise GuardError(f"cannot read the project in {locator.workspace.root}: {error}") from None
    return [*causes, *_unread(obstacles, "warning")]


def locate_and_predict(
    findings: Sequence[Finding], project: Path, named: Sequence[Engine], manifests: Sequence[Mapping[str, Any]]
) -> list[Finding]:
    """For the manifest in the target path. `manifests` has its metadata, then that of its states."""
    locator = Locator(project, manifests[0])
    causes = [cause for finding in findings for cause in locator.causes(finding)]
    return [cause.explained() for cause in with_predicted(causes, locator, rollout_of(project, named, manifests))]


def with_predicted(causes: Sequence[LocatedFinding], locator: Locator, rollout: Rollout) -> list[LocatedFinding]:
    """The causes in the project's own manifest, and those that only its files show. A line is blamed once."""
    if not locator.is_its_project:
        return list(causes)
    if any(cause.finding.rule == UNKNOWN_ADAPTER.id and _excuses(cause.finding, rollout) for cause in causes):
        rollout = rollout._replace(doubt="It does no harm while v2 lacks this project's adapter.")
    try:
        predicted, obstacles = predicted_causes(locator, rollout)
    except Untraceable as error:
        predicted, obstacles = (), [str(error)]
    refusals = [cause for cause in causes if cause.finding.refuses and cause.finding.occurrences and not cause.stale]
    by_place = {place_of_cause(cause.finding): cause for cause in refusals}
    unplaced = {path for cause in refusals if not cause.finding.source for path in cause.finding.paths}
    merged = {id(cause): cause for cause in causes}
    for cause in predicted:
        twin = by_place.get(place_of_cause(cause.finding))
        if (twin and not is_worse(cause.finding, twin.finding)) or unplaced.issuperset(cause.finding.paths):
            continue
        # `refuses` speaks of the manifest at hand, which does not have this fault.
        merged[id(twin or cause)] = cause._replace(finding=replace(cause.finding, refuses=False))
    return [*merged.values(), *_unread(obstacles, "note")]


def _excuses(unknown_adapter: Finding, rollout: Rollout) -> bool:
    return not rollout.named and all(reader.name in unknown_adapter.engines for reader in rollout.readers)


def _unread(obstacles: Sequence[str], severity: Severity) -> Iterator[LocatedFinding]:
    for obstacle in obstacles:
        finding = PROJECT_UNREADABLE.finding(
            obstacle.removesuffix("."), "What that file sets is not checked.", severity=severity
        )
        yield LocatedFinding(finding)
