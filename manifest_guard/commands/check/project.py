"""Checks a project's own files, alone (`--project-only`) or beside the manifest in its target path.

The question is what v2 will refuse in the manifest that v1 writes from the project as it stands. `project/predicting/`
predicts the entries that may be at fault. They go through the scan that judges a real manifest, and each refusal is
traced back to its line. A "cause" is a finding together with that line and the edits that cure it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.check.rollout import Rollout, find_rollout
from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.loading.corrections import describe_expected
from manifest_guard.errors import GuardError
from manifest_guard.findings import SEVERITIES, Expected, Finding, Occurrence, Severity, worst_first
from manifest_guard.manifest.entry import place_of, route_of
from manifest_guard.manifest.reading import Batch, paused_gc
from manifest_guard.project.causes import LocatedFinding, Locator
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.paths import shorten_path
from manifest_guard.project.predicting.entries import PredictedEntry, predict_entries
from manifest_guard.project.predicting.inventory import list_project_files
from manifest_guard.project.predicting.refusals import Readers, WriterAndReaders, is_certain, section_of
from manifest_guard.project.tracing.written import UntraceableError
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.loading import UNKNOWN_ADAPTER
from manifest_guard.rules.loading.scan import LoadScan
from manifest_guard.rules.scan import ScanContext
from manifest_guard.rules.state import PROJECT_UNREADABLE
from manifest_guard.words import as_json, json_type

_IF_ENABLED = "Jinja decides whether this is enabled. While it is disabled, nothing is refused."


class _PredictedCauses(NamedTuple):
    """What the project's files show of the manifests that will be written from them."""

    causes: Sequence[LocatedFinding]
    """One for each line at fault."""
    obstacles: Sequence[str]
    """Why some files could not be read."""


def check_project(project: Path, named_engines: Sequence[Engine]) -> ManifestResult:
    """Return the result of `check --project-only`, in which dbt_project.yml stands in for a manifest."""
    locator = Locator(project, {})
    rollout = find_rollout(project, named_engines)
    findings = [cause.explain() for cause in find_project_causes(locator, rollout)]
    engines = named_engines or (*rollout.writers, *rollout.readers)
    return ManifestResult(
        path=(shorten_path(project) / PROJECT_FILE).as_posix(),
        role="project",
        findings=worst_first(findings),
        engines=tuple(engine for engine in engines if engine.family != "cosmos"),
        metadata={"project_name": locator.workspace.name},
        project_dir=project,
    )


def find_project_causes(locator: Locator, rollout: Rollout) -> list[LocatedFinding]:
    """Return the causes that the project's files show, and a warning for each file that could not be read.

    With no manifest to go by, a project that cannot be read at all gets no verdict: GuardError is raised.
    """
    try:
        if locator.obstacle:
            raise UntraceableError(locator.obstacle)
        if not locator.workspace.name:
            raise UntraceableError(f"{PROJECT_FILE} gives the project no name.")
        causes, obstacles = _predict_causes(locator, rollout)
    except UntraceableError as error:
        raise GuardError(f"cannot read the project in {locator.workspace.root}: {error}") from None
    return [*causes, *_report_unread_files(obstacles, "warning")]


def locate_and_predict(
    findings: Sequence[Finding], project: Path, named_engines: Sequence[Engine], manifests: Sequence[Mapping[str, Any]]
) -> list[Finding]:
    """Return the findings on the manifest in the target path with their lines, and those that only the files show.

    `manifests` has that manifest's metadata, and then that of its states.
    """
    locator = Locator(project, manifests[0])
    causes = [cause for finding in findings for cause in locator.find_causes(finding)]
    rollout = find_rollout(project, named_engines, manifests)
    return [cause.explain() for cause in add_predicted_causes(causes, locator, rollout)]


def add_predicted_causes(causes: Sequence[LocatedFinding], locator: Locator, rollout: Rollout) -> list[LocatedFinding]:
    """Return the causes found in the project's own manifest, and those that only its files show."""
    if not locator.is_its_project:
        return list(causes)
    if any(_shows_that_no_reader_runs(cause.finding, rollout) for cause in causes):
        rollout = rollout._replace(doubt="It does no harm while v2 lacks this project's adapter.")
    try:
        predicted, obstacles = _predict_causes(locator, rollout)
    except UntraceableError as error:
        return [*causes, *_report_unread_files([str(error)], "note")]
    return [*_merge_causes(causes, predicted), *_report_unread_files(obstacles, "note")]


def _shows_that_no_reader_runs(finding: Finding, rollout: Rollout) -> bool:
    """Return True if the finding says that every reader lacks the project's adapter, and the user named none."""
    if finding.rule != UNKNOWN_ADAPTER.id or rollout.is_named:
        return False
    return all(reader.name in finding.engines for reader in rollout.readers)


def _merge_causes(found: Sequence[LocatedFinding], predicted: Sequence[LocatedFinding]) -> list[LocatedFinding]:
    """Join the causes found in a manifest with the predicted ones, so that each line is blamed once.

    Where both blame a line, the prediction takes the other's place in the list only if it is more severe.
    """
    refusal_by_place = {}
    paths_without_line = set()
    for cause in found:
        if cause.finding.refuses and cause.finding.occurrences and not cause.stale:
            refusal_by_place[_identify_place(cause.finding)] = cause
            if not cause.finding.source:
                paths_without_line.update(cause.finding.paths)

    merged = {id(cause): cause for cause in found}  # A cause cannot be hashed.
    for cause in predicted:
        twin = refusal_by_place.get(_identify_place(cause.finding))
        if twin and not _is_more_severe(cause.finding, twin.finding):
            continue
        if paths_without_line.issuperset(cause.finding.paths):
            continue
        # `refuses` speaks of the manifest at hand, which does not have this fault.
        merged[id(twin or cause)] = cause._replace(finding=replace(cause.finding, refuses=False))
    return list(merged.values())


def _identify_place(finding: Finding) -> object:
    """Return a key that is the same for two findings that one edit cures: the line or else the entry, and the field."""
    path = finding.occurrences[0].path
    if source := finding.source:
        return (source.file, source.line, source.column), place_of(path)
    return path[:2], place_of(path)


def _is_more_severe(finding: Finding, other: Finding) -> bool:
    return SEVERITIES.index(finding.severity) < SEVERITIES.index(other.severity)


def _report_unread_files(obstacles: Sequence[str], severity: Severity) -> Iterator[LocatedFinding]:
    for obstacle in obstacles:
        message = obstacle.removesuffix(".")
        help = "What that file sets is not checked."
        yield LocatedFinding(PROJECT_UNREADABLE.finding(message, help, severity=severity))


def _predict_causes(locator: Locator, rollout: Rollout) -> _PredictedCauses:
    """Predict each writer's manifest, and find the lines behind what the readers will refuse in it.

    Raise Untraceable if the project cannot be read at all.
    """
    if not rollout.writers or not rollout.readers:
        return _PredictedCauses((), ())
    prereleases = []
    if not rollout.is_named:
        prereleases = [CATALOGUE[reader.prerelease] for reader in rollout.readers if reader.prerelease]
    readers = Readers([*rollout.readers, *prereleases])

    cause_by_place: dict[object, LocatedFinding] = {}
    obstacles: list[str] = []
    with paused_gc():
        files = list_project_files(locator.workspace)
        for writer in rollout.writers:
            prediction = predict_entries(locator.workspace, files, WriterAndReaders(writer, readers))
            obstacles += prediction.obstacles
            for cause in _locate_refusals(prediction.entries, locator, writer, rollout):
                place = _identify_place(cause.finding)
                if place not in cause_by_place or _is_more_severe(cause.finding, cause_by_place[place].finding):
                    cause_by_place[place] = cause
    return _PredictedCauses(list(cause_by_place.values()), list(dict.fromkeys(obstacles)))


def _locate_refusals(
    entries: Sequence[PredictedEntry], locator: Locator, writer: Engine, rollout: Rollout
) -> Iterator[LocatedFinding]:
    """Yield a cause for each line behind a refusal of the entries that `writer` will write."""
    maybe_disabled = {entry.unique_id for entry in entries if not entry.is_enabled}
    for finding in _find_refusals(entries, writer, rollout):
        for cause in locator.find_causes(finding):
            yield _reword_as_prediction(cause, writer, rollout, maybe_disabled)


def _find_refusals(entries: Sequence[PredictedEntry], writer: Engine, rollout: Rollout) -> Iterator[Finding]:
    """Yield what the readers are certain to refuse in the predicted fields of the entries.

    The scan needs whole entries, so they are padded with filler. What it says of that filler is dropped.
    """
    if not entries:
        return
    scan = LoadScan(
        ScanContext({"dbt_version": writer.version}, (writer, *rollout.readers), has_named_engines=rollout.is_named)
    )
    sections: dict[str, dict[str, Any]] = defaultdict(dict, macros={})
    for entry in entries:
        sections[section_of(entry.resource.kind)][entry.unique_id] = _pad_entry(entry)
    for section, value in sections.items():
        scan.feed(Batch(section, value, raw=b""))

    fields_by_id = {entry.unique_id: entry.fields for entry in entries}
    for finding in scan.findings():
        # If the writer refuses a value too, it stops at that value and says why.
        if not finding.refuses or writer.name in finding.engines:
            continue
        certain = [
            occurrence
            for occurrence in finding.occurrences
            if _is_in_predicted_field(occurrence, fields_by_id) and is_certain(occurrence.value, finding.expected)
        ]
        if not certain:
            continue
        # The help names the first value, so it holds only if all the others are the same.
        values_differ = any(occurrence.value != finding.occurrences[0].value for occurrence in certain)
        help = "" if values_differ else finding.help
        yield replace(finding, occurrences=certain, help=help)


def _pad_entry(entry: PredictedEntry) -> dict[str, Any]:
    """Return a manifest entry that has the predicted fields, and filler for the others that the scan needs."""
    resource = entry.resource
    filler = {
        "database": "",
        "schema": "",
        "alias": "",
        "path": "",
        "unique_id": entry.unique_id,
        "resource_type": resource.kind,
        "package_name": resource.package,
        "name": resource.name,
        "fqn": list(resource.fqn),
        "original_file_path": resource.path,
        "patch_path": resource.patch_path or None,
        "checksum": {"name": "", "checksum": ""},
    }
    config: dict[str, Any] = {}
    if resource.kind == "model":
        config["grants"] = {}  # dbt always writes it.
    config |= entry.fields.get("config", {})
    return filler | entry.fields | {"config": config}


def _is_in_predicted_field(occurrence: Occurrence, fields_by_id: Mapping[str, Mapping[str, Any]]) -> bool:
    """Return True if the occurrence is in a field or config that was predicted, and not in filler."""
    route = route_of(occurrence.path)
    if not route:
        return False
    fields = fields_by_id.get(str(occurrence.path[1]), {})
    if route[0] not in fields:
        return False
    if route[0] == "config":
        return len(route) > 1 and route[1] in fields["config"]
    return True


def _reword_as_prediction(
    cause: LocatedFinding, writer: Engine, rollout: Rollout, maybe_disabled: set[str]
) -> LocatedFinding:
    """Return the cause in words about a manifest that is yet to be written, as a warning if it may never happen.

    `maybe_disabled` has the unique ids of the entries for which only Jinja can tell whether they are enabled.
    """
    finding = cause.finding
    help_lines = []
    if finding.help:
        help_lines.append(finding.help)
    elif finding.expected and not finding.expected.missing and not cause.advice:
        accepted_values = describe_expected(finding.expected)
        if accepted_values:
            help_lines.append(f"It takes {accepted_values}.")

    surely_enabled = [occurrence for occurrence in finding.occurrences if occurrence.path[1] not in maybe_disabled]
    if surely_enabled:
        finding = replace(finding, occurrences=surely_enabled)
    else:
        finding = replace(finding, severity="warning", refuses=False)
        help_lines.append(_IF_ENABLED)
    if rollout.doubt and finding.severity == "error":
        finding = replace(finding, severity="warning")
        help_lines.append(rollout.doubt)

    finding = replace(finding, message=_describe_prediction(finding, writer, rollout), help="\n".join(help_lines))
    if cause.stale:  # There is no manifest here that could be stale.
        return LocatedFinding(finding)
    return cause._replace(finding=finding)


def _describe_prediction(finding: Finding, writer: Engine, rollout: Rollout) -> str:
    """Return a message such as "dbt 1.10 will write tags as null, which dbt v2 refuses (dbt1150)"."""
    opening = f"dbt {writer.label} will write"
    if not finding.expected or finding.expected.limit:
        return f"{opening} a manifest in which {finding.message}"
    written = _describe_written_value(finding.occurrences[0], finding.expected)
    return f"{opening} {written}, which dbt {_name_refusing_reader(finding, rollout)} refuses ({finding.dbt_code})"


def _describe_written_value(occurrence: Occurrence, expected: Expected) -> str:
    """Return a phrase such as "static_analysis as the boolean false". Free text may hold a secret, and is left out."""
    path, value, _ = occurrence
    subject = place_of(path).removeprefix("config.")
    if path[0] == "docs":
        subject = "a doc block's name"
    if expected.missing:
        return f"{subject.rpartition('.')[0]} with no {path[-1]}"
    if value is None:
        return f"{subject} as null"
    is_free_text = isinstance(value, str) and not expected.choices and not value.isdecimal()
    if is_free_text or isinstance(value, list | dict):
        return f"{subject} as a {json_type(value).replace('object', 'mapping')}"
    return f"{subject} as the {json_type(value)} {as_json(value)}"


def _name_refusing_reader(finding: Finding, rollout: Rollout) -> str:
    """Return "v2" if released v2 refuses the value, or else the name of the first engine that does."""
    readers = [reader for reader in rollout.readers if reader.name in finding.engines]
    if any(not reader.is_prerelease and not reader.learned for reader in readers):
        return "v2"
    if readers:
        return readers[0].label
    return finding.engines[0]
