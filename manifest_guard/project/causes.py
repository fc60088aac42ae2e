"""Splitting a finding by the line that caused it, each part with what to do about that line."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.findings import FIX_CURES_IT, Expected, Finding, Occurrence, Source
from manifest_guard.manifest.reading import paused_gc
from manifest_guard.project.editing import TextEdit
from manifest_guard.project.remedies import remedy
from manifest_guard.project.tracing.trace import ValueTrace, home, trace
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import Untraceable, WrittenValue
from manifest_guard.words import join_words

_BY_A_PARSE = "`dbt parse` writes one from the project as it is."
_BY_ITS_OWN_JOB = "The job that wrote it must run again, on the project as it is."


class LocatedFinding(NamedTuple):
    finding: Finding
    """With its `source`, and only the occurrences that come from there."""
    edits: tuple[TextEdit, ...] = ()
    """What cures it. Empty unless that is all there is to do."""
    advice: str = ""
    stale: str = ""
    """How the project differs from the manifest, if it does."""

    def explained(self) -> Finding:
        cure = FIX_CURES_IT if self.edits else ""
        help = "\n".join(filter(None, (self.finding.help, self.advice, cure)))
        return replace(self.finding, help=help, is_fixable=bool(self.edits))


def is_correctable(finding: Finding) -> bool:
    """Whether it is about a value that should be written another way."""
    return bool(finding.expected) or any(item.path[:1] == ("docs",) for item in finding.occurrences[:1])


class Locator:
    def __init__(self, project_dir: Path, metadata: Mapping[str, Any], *, is_artifact: bool = False) -> None:
        self.workspace = Workspace(project_dir)
        self._renewal = _BY_ITS_OWN_JOB if is_artifact else _BY_A_PARSE
        self.obstacle = ""
        """Why no line can be found at all, if it is not simply another project's manifest."""
        try:
            self.is_its_project = self.workspace.wrote(metadata)
        except Untraceable as error:
            self.is_its_project, self.obstacle = False, str(error)

    def source_of(self, occurrence: Occurrence) -> Source | None:
        places = trace(self.workspace, occurrence).places if self.is_its_project else ()
        return places[0].value.source if len(places) == 1 else None

    def causes(self, finding: Finding) -> Iterator[LocatedFinding]:
        if (
            finding.source
            or finding.is_writers_fault
            or not any(occurrence.origin for occurrence in finding.occurrences)
        ):
            yield LocatedFinding(finding)
            return
        if not self.is_its_project:
            yield LocatedFinding(finding, advice=self.obstacle)
            return
        groups: dict[tuple[WrittenValue, ...], tuple[ValueTrace, list[Occurrence]]] = {}
        with paused_gc():
            for occurrence in finding.occurrences:
                found = trace(self.workspace, occurrence, finding.expected)
                lines = tuple(place.value for place in found.places)
                groups.setdefault(lines, (found, []))[1].append(occurrence)
        for found, occurrences in groups.values():
            yield self._cause(replace(finding, occurrences=occurrences), found)

    def _cause(self, finding: Finding, found: ValueTrace) -> LocatedFinding:
        if found.stale:
            advice = f"The manifest is stale: {found.stale}. {self._renewal}"
            return LocatedFinding(finding, advice=advice, stale=found.stale)
        if not found.places:
            # A refused value that no line sets is the writer's doing, not the file's.
            is_about_a_value = finding.refuses or finding.expected or found.obstacle
            homes = () if is_about_a_value else (home(self.workspace, item) for item in finding.occurrences)
            return LocatedFinding(replace(finding, source=next(filter(None, homes), None)), advice=found.obstacle)
        sources = [place.value.source for place in found.places]
        if len(sources) == 1:
            finding, notes = replace(finding, source=sources[0]), []
        else:
            notes = [f"It is set at {join_words((f'{source.file}:{source.line}' for source in sources), 'or')}."]
        if not is_correctable(finding):
            return LocatedFinding(finding, advice="".join(notes))
        expected = finding.expected or Expected()
        remedies = [remedy(self.workspace, place, finding.occurrences, expected) for place in found.places]
        notes += dict.fromkeys(item.advice for item in remedies if not item.edit and item.advice)
        edits = tuple(item.edit for item in remedies if item.edit)
        return LocatedFinding(finding, edits if len(edits) == len(remedies) else (), "\n".join(notes))
