"""Splits a finding by the line of the project that caused it, and gives each part advice or an edit for that line.

`tracing/` finds the lines, and `remedies.py` says what to do about them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.findings import FIX_CURES_IT, Expected, Finding, Occurrence, Source
from manifest_guard.manifest.reading import paused_gc
from manifest_guard.project.editing import TextEdit
from manifest_guard.project.remedies import find_remedy
from manifest_guard.project.tracing.trace import ValueTrace, find_definition, trace_value
from manifest_guard.project.tracing.workspace import Workspace
from manifest_guard.project.tracing.written import UntraceableError, WrittenValue
from manifest_guard.words import join_words

_RENEW_BY_PARSING = "`dbt parse` writes one from the project as it is."
_RENEW_BY_ITS_JOB = "The job that wrote it must run again, on the project as it is."


class LocatedFinding(NamedTuple):
    """The part of a finding that one line of the project causes, and what to do about that line."""

    finding: Finding
    """It has its `source` if that is certain, and only the occurrences that come from there."""
    edits: tuple[TextEdit, ...] = ()
    """The edits that cure it. There are none unless they are all that there is to do."""
    advice: str = ""
    stale: str = ""
    """How the project differs from the manifest, if it does."""

    def explain(self) -> Finding:
        """Return the finding as it is reported: with the advice in its help, and whether `fix` cures it."""
        paragraphs = [self.finding.help, self.advice]
        if self.edits:
            paragraphs.append(FIX_CURES_IT)
        return replace(self.finding, help="\n".join(filter(None, paragraphs)), is_fixable=bool(self.edits))


def is_correctable(finding: Finding) -> bool:
    """Return True if the finding is about a value, or a doc block's name, that should be written another way."""
    if finding.expected:
        return True
    return bool(finding.occurrences) and finding.occurrences[0].path[:1] == ("docs",)


class Locator:
    """A search of one project for the lines that cause the findings about one manifest."""

    def __init__(self, project_dir: Path, metadata: Mapping[str, Any], *, is_artifact: bool = False) -> None:
        """`metadata` is the manifest's. `is_artifact` says that a job wrote it, so a parse here does not renew it."""
        self.workspace = Workspace(project_dir)
        self._renewal_advice = _RENEW_BY_ITS_JOB if is_artifact else _RENEW_BY_PARSING
        self.obstacle = ""
        """Why no line can be found at all, if it is not simply another project's manifest."""
        try:
            self.is_its_project = self.workspace.is_project_of(metadata)
        except UntraceableError as error:
            self.is_its_project = False
            self.obstacle = str(error)

    def find_source(self, occurrence: Occurrence) -> Source | None:
        """Return the line that sets a value of the manifest, or None unless exactly one may."""
        if not self.is_its_project:
            return None
        places = trace_value(self.workspace, occurrence).places
        if len(places) == 1:
            return places[0].value.source
        return None

    def find_causes(self, finding: Finding) -> Iterator[LocatedFinding]:
        """Yield a part of the finding for each line that causes it, or the whole if no line is to be looked for."""
        can_be_traced = any(occurrence.origin for occurrence in finding.occurrences)
        if finding.source or finding.is_writers_fault or not can_be_traced:
            yield LocatedFinding(finding)
            return
        if not self.is_its_project:
            yield LocatedFinding(finding, advice=self.obstacle)
            return
        # Occurrences that lead to the same written values form a group, for which the first one's trace stands.
        groups: dict[tuple[WrittenValue, ...], tuple[ValueTrace, list[Occurrence]]] = {}
        with paused_gc():
            for occurrence in finding.occurrences:
                trace = trace_value(self.workspace, occurrence, finding.expected)
                values = tuple(place.value for place in trace.places)
                _, occurrences = groups.setdefault(values, (trace, []))
                occurrences.append(occurrence)
        for trace, occurrences in groups.values():
            yield self._locate_part(replace(finding, occurrences=occurrences), trace)

    def _locate_part(self, finding: Finding, trace: ValueTrace) -> LocatedFinding:
        """Give its line, advice and edits to a finding whose occurrences all lead to the places of `trace`."""
        if trace.stale:
            advice = f"The manifest is stale: {trace.stale}. {self._renewal_advice}"
            return LocatedFinding(finding, advice=advice, stale=trace.stale)
        if not trace.places:
            # A refused value that no line sets is the writer's doing, so the resource's file is not blamed.
            if finding.refuses or finding.expected or trace.obstacle:
                return LocatedFinding(finding, advice=trace.obstacle)
            return LocatedFinding(replace(finding, source=self._find_first_definition(finding)))

        notes = []
        sources = [place.value.source for place in trace.places]
        if len(sources) == 1:
            finding = replace(finding, source=sources[0])
        else:
            lines = join_words((f"{source.file}:{source.line}" for source in sources), "or")
            notes.append(f"It is set at {lines}.")
        if not is_correctable(finding):
            return LocatedFinding(finding, advice="\n".join(notes))

        expected = finding.expected or Expected()
        remedies = [find_remedy(self.workspace, place, finding.occurrences, expected) for place in trace.places]
        edits = tuple(remedy.edit for remedy in remedies if remedy.edit)
        if len(edits) == len(remedies):
            return LocatedFinding(finding, edits, advice="\n".join(notes))
        notes += dict.fromkeys(remedy.advice for remedy in remedies if remedy.advice and not remedy.edit)
        return LocatedFinding(finding, advice="\n".join(notes))

    def _find_first_definition(self, finding: Finding) -> Source | None:
        for occurrence in finding.occurrences:
            if source := find_definition(self.workspace, occurrence):
                return source
        return None
