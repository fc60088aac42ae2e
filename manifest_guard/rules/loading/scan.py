"""Collecting what each engine refuses, and grouping it by cause."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.loading.loader import Loader, find_faults_by_engine
from manifest_guard.engines.loading.patches import find_javascript_faults, may_lack_javascript
from manifest_guard.engines.loading.validation import LoadFault
from manifest_guard.engines.versions import writer_engine, writer_version
from manifest_guard.findings import Expected, Finding, JsonPath, Occurrence, Severity, origin_of
from manifest_guard.manifest.entry import place_of
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.file import bom_finding, load_error_code, other_file_finding
from manifest_guard.rules.loading import SCHEMA_VERSION
from manifest_guard.rules.loading.unverified import adapters_finding, unverified_findings
from manifest_guard.rules.loading.wording import GATE, MISSING_SECTIONS, Refusal, described, is_curable, is_left_unset
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import shorten

# How much a refusal matters to a team, given the engines that it named.


def refusal_finding(refusal: Refusal, context: ScanContext) -> Finding:
    # Early v2 is asked even when nobody named it, and is mentioned only when it alone refuses.
    checked = tuple(engine for engine in refusal.engines if engine in context.engines)
    refusal = refusal._replace(engines=checked or refusal.engines)
    writer = writer_engine(context.metadata)
    if writer and writer.family == "v2" and is_left_unset(refusal):
        refusal = refusal._replace(null_writer=shorten(writer_version(context.metadata) or writer.name))
    rule, gist, verdict, help = described(refusal)
    severity: Severity = "error"
    if not checked:
        severity = "warning"
        help.append(f"Released v2 loads it. If nobody runs a preview or an alpha, {_limit(context.engines)}.")
    elif writer and not context.named:
        others = [engine for engine in context.engines if engine not in checked]
        if rule is SCHEMA_VERSION and writer.doubt == "line":
            severity = "warning"
        elif all(engine.line != writer.line for engine in checked) and not is_curable(refusal):
            severity = "warning"
            help.append(f"No edit to the project cures this. If you do not run dbt v2, {_limit(others)}.")
    finding = rule.finding(
        gist + verdict,
        "\n".join(help),
        severity=severity,
        engines=[engine.name for engine in refusal.engines],
        dbt_code=load_error_code(refusal.engines) if rule.dbt_codes else None,
        refuses=True,
        occurrences=refusal.occurrences,
        expected=refusal.expected,
    )
    return replace(finding, gist=gist, is_writers_fault=bool(refusal.null_writer))


def _limit(engines: Iterable[Engine]) -> str:
    names = ", ".join(f'"{engine.name}"' for engine in engines)
    return f"put `engines = [{names}]` in manifest-guard.toml"


# No other dbt artifact has any of these.
_OWN_SECTIONS = frozenset(("macros", "docs", "exposures", "parent_map", "child_map", "selectors"))
_MAX_SEPARATE_VALUES = 5

_Group = tuple[str, str, type, Expected | None, tuple[int, ...]]
"""A cause, a place, the type of the value, what was expected, and the positions of the engines that refuse it."""


class LoadScan:
    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._engines = [engine for engine in context.engines if engine.family != "cosmos"]
        if not context.named:
            early = {engine.prerelease for engine in self._engines} - {"", *(engine.line for engine in self._engines)}
            self._engines += [CATALOGUE[line] for line in sorted(early)]
        loaders = [Loader(engine, context.metadata, rereads_code=context.rereads_code) for engine in self._engines]
        self._loaders = dict(enumerate(loaders))
        # An engine that stops at the version gate reads no further, so what else it would refuse is noise.
        self._past_the_gate = {
            number: loaders[number]
            for number, faults in enumerate(find_faults_by_engine(loaders, "metadata", context.metadata))
            if all(fault.path != GATE for fault in faults) or self._engines[number].family == "v2"
        }
        self._sections: dict[str, None] = {}
        self._found: list[tuple[_Group, Occurrence]] = []
        self._superseded: dict[JsonPath, int] = {}
        self._has_bom = False
        # The dbt that wrote the language knows it.
        readers = (engine for engine in self._engines if engine.name != context.metadata.get("dbt_version"))
        self._may_lack_javascript = [engine for engine in readers if may_lack_javascript(engine)]
        self._javascript: list[Occurrence] = []

    @property
    def has_refused(self) -> bool:
        return bool(self._found)

    def pass_over(self, batch: Batch) -> None:
        """Take note of a batch that every engine is known to load."""
        self._sections[batch.section] = None
        if batch.section == "macros" and self._may_lack_javascript:
            for path, value, *_ in find_javascript_faults(batch.value):
                self._javascript.append(Occurrence(path, value, _origin(batch, path)))

    def feed(self, batch: Batch) -> None:
        self.pass_over(batch)
        if batch.quirks:
            self._add_quirks(batch)
        refused: dict[tuple[JsonPath, str], tuple[LoadFault, tuple[int, ...]]] = {}
        asked = self._loaders if batch.section == "metadata" else self._past_the_gate
        for number, faults in zip(
            asked, find_faults_by_engine([*asked.values()], batch.section, batch.value), strict=True
        ):
            for fault in faults:
                first, engines = refused.get((fault.path, fault.cause), (fault, ()))
                if engines and self._engines[number] in self._context.engines:
                    first = first._replace(expected=first.expected.narrowed(fault.expected))
                refused[fault.path, fault.cause] = first, (*engines, number)
        for (path, value, expected, cause), engines in refused.values():
            group = cause, place_of(path), type(value), expected, engines
            self._found.append((group, Occurrence(path, value, _origin(batch, path))))

    def findings(self) -> list[Finding]:
        if self._sections.keys().isdisjoint(_OWN_SECTIONS):
            return [other_file_finding(self._context.metadata, list(self._sections), self._context.engines)]
        findings = [bom_finding(self._context.engines)] if self._has_bom else []
        findings += [refusal_finding(refusal, self._context) for refusal in (*self._missing(), *self._grouped())]
        if self._javascript:
            findings.append(adapters_finding(self._may_lack_javascript, self._javascript))
        return [*findings, *unverified_findings(self._context)]

    def _add_quirks(self, batch: Batch) -> None:
        strict = tuple(number for number, engine in enumerate(self._engines) if engine.family == "v2")
        for kind, path, text in batch.quirks:
            if kind == "byte-order-mark":
                self._has_bom = True
                continue
            if kind == "duplicate-key" and len(path) <= 2 and path[0] != "metadata":  # v1 reads only the last
                self._superseded[path] = len(self._found)
            if strict:
                group = kind, place_of(path[:5]), str, None, strict
                self._found.append((group, Occurrence(path, text, _origin(batch, path))))

    def _missing(self) -> Iterator[Refusal]:
        wanted_by = defaultdict(list)
        for number, loader in (self._past_the_gate if "metadata" in self._sections else self._loaders).items():
            for section in loader.required_sections:
                if section not in self._sections:
                    wanted_by[section].append(self._engines[number])
        groups = defaultdict(list)
        for section, engines in wanted_by.items():
            groups[tuple(engines)].append(Occurrence((section,)))
        for refusing, occurrences in groups.items():
            yield Refusal(MISSING_SECTIONS, "", Expected(("object",), missing=True), refusing, occurrences)

    def _grouped(self) -> Iterator[Refusal]:
        groups = defaultdict(list)
        for position, (group, occurrence) in enumerate(self._found):
            if not self._superseded or group[3] is None or not self._is_superseded(occurrence.path, position):
                groups[group].append(occurrence)
        for (cause, place, _, expected, numbers), occurrences in groups.items():
            engines = tuple(self._engines[number] for number in numbers)
            for part in _by_value(occurrences):
                yield Refusal(cause, place, expected, engines, part)

    def _is_superseded(self, path: JsonPath, position: int) -> bool:
        return any(position < self._superseded.get(path[:length], 0) for length in (1, 2))


def _origin(batch: Batch, path: JsonPath) -> dict[str, Any] | None:
    entry = batch.entries.get(str(path[1])) if path[1:] and path[0] != "metadata" else None
    if isinstance(entry, list) and path[2:] and isinstance(path[2], int):
        entry = entry[path[2]]
    return origin_of(entry)


def _by_value(occurrences: list[Occurrence]) -> Sequence[list[Occurrence]]:
    """A few values at one place are a few causes. Many are one habit."""
    if isinstance(occurrences[0].value, list | dict):
        return [occurrences]
    parts = defaultdict(list)
    for occurrence in occurrences:
        parts[occurrence.value].append(occurrence)
    return list(parts.values()) if len(parts) <= _MAX_SEPARATE_VALUES else [occurrences]
