"""Checking the project's own files, alone or beside the manifest in its target path."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.check.rollout import Rollout, rollout_of
from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.loading.corrections import describe_expected
from manifest_guard.errors import GuardError
from manifest_guard.findings import SEVERITIES, Finding, Occurrence, Severity, worst_first
from manifest_guard.manifest.entry import place_of, route_of
from manifest_guard.manifest.reading import Batch, paused_gc
from manifest_guard.project.causes import LocatedFinding, Locator
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.invocation import display_path
from manifest_guard.project.predicting.entries import PredictedEntry, predict
from manifest_guard.project.predicting.inventory import list_project_files
from manifest_guard.project.predicting.refusals import Readers, WriterAndReaders, is_certain, section_of
from manifest_guard.project.tracing.written import Untraceable
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.loading import UNKNOWN_ADAPTER
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state import PROJECT_UNREADABLE
from manifest_guard.words import as_json, json_type

# What v2 will refuse in the manifest that v1 writes from the project as it is now.


_IF_ENABLED = "Jinja decides whether this is enabled. While it is disabled, nothing is refused."


class Predicted(NamedTuple):
    causes: Sequence[LocatedFinding]
    """One for each line at fault."""
    obstacles: Sequence[str]


def predicted_causes(locator: Locator, rollout: Rollout) -> Predicted:
    """Raises Untraceable if the project cannot be read at all."""
    if not rollout.writers or not rollout.readers:
        return Predicted((), ())
    workspace = locator.workspace
    early = [] if rollout.named else [CATALOGUE[each.prerelease] for each in rollout.readers if each.prerelease]
    readers = Readers([*rollout.readers, *early])
    by_place: dict[object, LocatedFinding] = {}
    obstacles: list[str] = []
    with paused_gc():
        files = list_project_files(workspace)
        for writer in rollout.writers:
            prediction = predict(workspace, files, WriterAndReaders(writer, readers))
            obstacles += prediction.obstacles
            unsure = {entry.unique_id for entry in prediction.entries if not entry.is_enabled}
            for finding in _refusals(prediction.entries, writer, rollout):
                for cause in locator.causes(finding):
                    cause = _as_prediction(cause, writer, rollout, unsure)
                    place = place_of_cause(cause.finding)
                    if place not in by_place or is_worse(cause.finding, by_place[place].finding):
                        by_place[place] = cause
    return Predicted(list(by_place.values()), list(dict.fromkeys(obstacles)))


def place_of_cause(finding: Finding) -> object:
    """The same for two findings that one edit ends."""
    first = finding.occurrences[0].path
    return (finding.source[:3] if finding.source else first[:2]), place_of(first)


def is_worse(one: Finding, other: Finding) -> bool:
    return SEVERITIES.index(one.severity) < SEVERITIES.index(other.severity)


def _refusals(entries: Sequence[PredictedEntry], writer: Engine, rollout: Rollout) -> Iterator[Finding]:
    """The entries go through the scan that judges a real manifest, and what it says of their filler is dropped."""
    if not entries:
        return
    scan = LoadScan(ScanContext({"dbt_version": writer.version}, (writer, *rollout.readers), rollout.named))
    sections: dict[str, dict[str, Any]] = defaultdict(dict, macros={})
    for entry in entries:
        sections[section_of(entry.resource.kind)][entry.unique_id] = _whole(entry)
    for section, value in sections.items():
        scan.feed(Batch(section, value, b""))
    fields = {entry.unique_id: entry.fields for entry in entries}
    for finding in scan.findings():
        if finding.refuses and writer.name not in finding.engines:  # else the writer stops at the value, and says why
            kept = [each for each in finding.occurrences if _is_predicted(each, fields)]
            if kept := [each for each in kept if is_certain(each.value, finding.expected)]:
                is_varied = any(each.value != finding.occurrences[0].value for each in kept)
                yield replace(finding, occurrences=kept, help="" if is_varied else finding.help)  # it names the first


def _whole(entry: PredictedEntry) -> dict[str, Any]:
    resource = entry.resource
    whole = {
        **dict.fromkeys(("database", "schema", "alias", "path"), ""),
        "unique_id": entry.unique_id,
        "resource_type": resource.kind,
        "package_name": resource.package,
        "name": resource.name,
        "fqn": list(resource.fqn),
        "original_file_path": resource.path,
        "patch_path": resource.patch_path or None,
        "checksum": {"name": "", "checksum": ""},
    }
    always_written: dict[str, Any] = {"grants": {}} if resource.kind == "model" else {}
    return whole | entry.fields | {"config": always_written | entry.fields.get("config", {})}


def _is_predicted(occurrence: Occurrence, fields: Mapping[str, Mapping[str, Any]]) -> bool:
    if not (route := route_of(occurrence.path)) or route[0] not in (given := fields.get(str(occurrence.path[1]), {})):
        return False
    return route[0] != "config" or (len(route) > 1 and route[1] in given["config"])


def _as_prediction(cause: LocatedFinding, writer: Engine, rollout: Rollout, unsure: set[str]) -> LocatedFinding:
    finding = cause.finding
    takes = describe_expected(finding.expected) if finding.expected and not finding.expected.missing else ""
    help = [finding.help or (f"It takes {takes}." if takes and not cause.advice else "")]
    if sure := [each for each in finding.occurrences if each.path[1] not in unsure]:
        finding = replace(finding, occurrences=sure)
    else:
        finding = replace(finding, severity="warning", refuses=False)
        help.append(_IF_ENABLED)
    if rollout.doubt and finding.severity == "error":
        finding = replace(finding, severity="warning")
        help.append(rollout.doubt)
    finding = replace(finding, message=_message(finding, writer, rollout), help="\n".join(filter(None, help)))
    return LocatedFinding(finding) if cause.stale else cause._replace(finding=finding)


def _message(finding: Finding, writer: Engine, rollout: Rollout) -> str:
    expected, (path, value, _) = finding.expected, finding.occurrences[0]
    who = f"dbt {writer.label} will write"
    if not expected or expected.limit:
        return f"{who} a manifest in which {finding.message}"
    refusing = [each for each in rollout.readers if each.name in finding.engines]
    reader = refusing[0].label if refusing else finding.engines[0]
    if any(not each.is_prerelease and not each.learned for each in refusing):
        reader = "v2"
    subject = "a doc block's name" if path[0] == "docs" else place_of(path).removeprefix("config.")
    if expected.missing:
        what = f"{subject.rpartition('.')[0]} with no {path[-1]}"
    elif value is None:
        what = f"{subject} as null"
    elif isinstance(value, list | dict) or (isinstance(value, str) and not expected.choices and not value.isdecimal()):
        what = f"{subject} as a {json_type(value).replace('object', 'mapping')}"  # free text may hold a secret
    else:
        what = f"{subject} as the {json_type(value)} {as_json(value)}"
    return f"{who} {what}, which dbt {reader} refuses ({finding.dbt_code})"


def check_project(project: Path, named: Sequence[Engine]) -> ManifestResult:
    """`--project-only`."""
    locator, rollout = Locator(project, {}), rollout_of(project, named)
    findings = [cause.explained() for cause in project_causes(locator, rollout)]
    engines = tuple(each for each in named or (*rollout.writers, *rollout.readers) if each.family != "cosmos")
    metadata = {"project_name": locator.workspace.name}
    path = (display_path(project) / PROJECT_FILE).as_posix()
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
