"""The scan that collects what each engine refuses in a manifest, and makes one finding for each cause.

A fault is one value that one engine refuses. The faults that share a cause, a place and their engines are grouped into
a `Refusal`, and each refusal becomes a finding. So `static_analysis: off` on 500 models is reported once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.loading.loader import Loader, find_faults_by_engine
from manifest_guard.engines.loading.patches import find_javascript_faults, may_lack_javascript
from manifest_guard.engines.loading.validation import LoadFault
from manifest_guard.engines.versions import find_writer_engine, writer_version
from manifest_guard.findings import Expected, Finding, JsonPath, Occurrence, Rule, Severity, origin_of
from manifest_guard.manifest.entry import place_of
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.file import choose_load_error_code, report_byte_order_mark, report_other_file
from manifest_guard.rules.loading import SCHEMA_VERSION
from manifest_guard.rules.loading.unverified import check_engines_verified, report_adapters_version
from manifest_guard.rules.loading.wording import (
    MISSING_SECTIONS,
    SCHEMA_VERSION_PATH,
    Refusal,
    describe_refusal,
    is_curable,
    is_left_unset,
)
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import shorten

# No other dbt artifact has any of these sections.
_SECTIONS_ONLY_IN_MANIFESTS = frozenset(("macros", "docs", "exposures", "parent_map", "child_map", "selectors"))
# A few different values at one place are a few causes, each with its own finding. More than this are one habit.
_MAX_SEPARATE_VALUES = 5
# Quirks are grouped by this many steps of their path, which may be hundreds of steps long.
_QUIRK_PATH_STEPS = 5

_GroupKey = tuple[str, str, type, Expected | None, tuple[int, ...]]
"""The cause, the place, the type of the value, what was expected, and the numbers of the engines that refuse it.

One is made for every fault, so it is a plain tuple.
"""


class LoadScan:
    """A scan that finds what each engine refuses to load. An engine's number is its position in `_engines`."""

    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._engines = _choose_engines(context)
        loaders = [Loader(engine, context.metadata, rereads_code=context.rereads_code) for engine in self._engines]
        self._loaders = dict(enumerate(loaders))
        # v1 reads no further than a schema version that it refuses, so what else it would refuse is noise.
        self._loaders_past_metadata: dict[int, Loader] = {}
        for number, faults in enumerate(find_faults_by_engine(loaders, "metadata", context.metadata)):
            refuses_version = any(fault.path == SCHEMA_VERSION_PATH for fault in faults)
            if not refuses_version or self._engines[number].family == "v2":
                self._loaders_past_metadata[number] = loaders[number]

        self._sections: dict[str, None] = {}
        """The sections seen so far, as an ordered set."""
        self._faults: list[tuple[_GroupKey, Occurrence]] = []
        self._fault_count_at_repeat: dict[JsonPath, int] = {}
        """For each section or entry that the file has twice, the length of `_faults` when its last copy arrived."""
        self._has_byte_order_mark = False

        # The very dbt that wrote a macro's language into the manifest knows that language.
        other_engines = [engine for engine in self._engines if engine.name != context.metadata.get("dbt_version")]
        self._may_lack_javascript = [engine for engine in other_engines if may_lack_javascript(engine)]
        self._javascript_macros: list[Occurrence] = []

    @property
    def has_refused(self) -> bool:
        """Whether any engine has refused something in the batches so far."""
        return bool(self._faults)

    def feed_without_validating(self, batch: Batch) -> None:
        """Take note of a batch without validating it. This replaces `feed` if every engine is known to load it."""
        self._sections[batch.section] = None
        if batch.section == "macros" and self._may_lack_javascript:
            for fault in find_javascript_faults(batch.value):
                self._javascript_macros.append(Occurrence(fault.path, fault.value, _find_origin(batch, fault.path)))

    def feed(self, batch: Batch) -> None:
        """Validate a batch for each engine, and keep the faults."""
        self.feed_without_validating(batch)
        if batch.quirks:
            self._add_quirks(batch)
        loaders = self._loaders if batch.section == "metadata" else self._loaders_past_metadata
        faults_by_engine = find_faults_by_engine(list(loaders.values()), batch.section, batch.value)

        # The same fault from several engines is kept once, with the numbers of those engines.
        merged: dict[tuple[JsonPath, str], tuple[LoadFault, tuple[int, ...]]] = {}
        for number, faults in zip(loaders, faults_by_engine, strict=True):
            for fault in faults:
                first, numbers = merged.get((fault.path, fault.cause), (fault, ()))
                # The advice must suit every engine that was asked for, but need not suit an early build that we added.
                if numbers and self._engines[number] in self._context.engines:
                    first = first._replace(expected=first.expected.narrowed(fault.expected))
                merged[fault.path, fault.cause] = first, (*numbers, number)

        for (path, value, expected, cause), numbers in merged.values():
            group_key = cause, place_of(path), type(value), expected, numbers
            self._faults.append((group_key, Occurrence(path, value, _find_origin(batch, path))))

    def findings(self) -> list[Finding]:
        """Return a finding for each cause of refusal and each unverified engine, or just one if this is no manifest."""
        context = self._context
        if self._sections.keys().isdisjoint(_SECTIONS_ONLY_IN_MANIFESTS):
            return [report_other_file(context.metadata, list(self._sections), context.engines)]
        findings = []
        if self._has_byte_order_mark:
            findings.append(report_byte_order_mark(context.engines))
        for refusal in (*self._find_missing_sections(), *self._group_faults()):
            findings.append(_report_refusal(refusal, context))
        if self._javascript_macros:
            findings.append(report_adapters_version(self._may_lack_javascript, self._javascript_macros))
        findings += check_engines_verified(context)
        return findings

    def _add_quirks(self, batch: Batch) -> None:
        """Take note of the batch's quirks of JSON. Only v2 refuses them, except for a byte-order mark."""
        v2_numbers = tuple(number for number, engine in enumerate(self._engines) if engine.family == "v2")
        for kind, path, text in batch.quirks:
            if kind == "byte-order-mark":
                self._has_byte_order_mark = True
                continue
            if kind == "duplicate-key" and len(path) <= 2 and path[0] != "metadata":
                self._fault_count_at_repeat[path] = len(self._faults)
            if v2_numbers:
                group_key = kind, place_of(path[:_QUIRK_PATH_STEPS]), str, None, v2_numbers
                self._faults.append((group_key, Occurrence(path, text, _find_origin(batch, path))))

    def _find_missing_sections(self) -> Iterator[Refusal]:
        """Yield one refusal for the absent sections that the same engines need."""
        loaders = self._loaders_past_metadata if "metadata" in self._sections else self._loaders
        engines_by_section = defaultdict(list)
        for number, loader in loaders.items():
            for section in loader.required_sections:
                if section not in self._sections:
                    engines_by_section[section].append(self._engines[number])

        occurrences_by_engines = defaultdict(list)
        for section, needing in engines_by_section.items():
            occurrences_by_engines[tuple(needing)].append(Occurrence((section,)))
        for engines, occurrences in occurrences_by_engines.items():
            yield Refusal(MISSING_SECTIONS, "", Expected(("object",), missing=True), engines, occurrences)

    def _group_faults(self) -> Iterator[Refusal]:
        """Yield one refusal for each cause among the faults."""
        groups = defaultdict(list)
        for position, (group_key, occurrence) in enumerate(self._faults):
            if self._fault_count_at_repeat and self._is_superseded(position):
                continue
            groups[group_key].append(occurrence)
        for (cause, place, _, expected, numbers), occurrences in groups.items():
            engines = tuple(self._engines[number] for number in numbers)
            for part in _split_by_value(occurrences):
                yield Refusal(cause, place, expected, engines, part)

    def _is_superseded(self, position: int) -> bool:
        """Return True if that fault is in a section or entry of which a later copy follows. v1 reads only the last."""
        (_, _, _, expected, _), occurrence = self._faults[position]
        if expected is None:  # This is a quirk of JSON, which v2 refuses in any copy.
            return False
        section, entry = occurrence.path[:1], occurrence.path[:2]
        return any(position < self._fault_count_at_repeat.get(path, 0) for path in (section, entry))


def _choose_engines(context: ScanContext) -> list[Engine]:
    """Return the dbt engines to validate for. If the user named none, the early builds of v2 are added."""
    engines = [engine for engine in context.engines if engine.family != "cosmos"]
    if context.has_named_engines:
        return engines
    lines = {engine.line for engine in engines}
    early_lines = {engine.prerelease for engine in engines if engine.prerelease}
    return engines + [CATALOGUE[line] for line in sorted(early_lines - lines)]


def _find_origin(batch: Batch, path: JsonPath) -> dict[str, Any] | None:
    """Return the fields that lead from the entry at `path` to its project files, or None if the path is in no entry."""
    if len(path) < 2 or path[0] == "metadata":
        return None
    entry = batch.entries.get(str(path[1]))
    if isinstance(entry, list) and len(path) > 2 and isinstance(path[2], int):
        entry = entry[path[2]]  # In `disabled`, each id holds a list of entries.
    return origin_of(entry)


def _split_by_value(occurrences: list[Occurrence]) -> Sequence[list[Occurrence]]:
    """Split the occurrences by their value, unless the values are many, or are lists or mappings."""
    if isinstance(occurrences[0].value, list | dict):
        return [occurrences]
    by_value = defaultdict(list)
    for occurrence in occurrences:
        by_value[occurrence.value].append(occurrence)
    if len(by_value) > _MAX_SEPARATE_VALUES:
        return [occurrences]
    return list(by_value.values())


def _report_refusal(refusal: Refusal, context: ScanContext) -> Finding:
    """Return the finding for a refusal."""
    # The early builds that `_choose_engines` added are mentioned only when they alone refuse.
    asked_for = tuple(engine for engine in refusal.engines if engine in context.engines)
    if asked_for:
        refusal = refusal._replace(engines=asked_for)
    writer = find_writer_engine(context.metadata)
    if writer and writer.family == "v2" and is_left_unset(refusal):
        refusal = refusal._replace(null_writer=shorten(writer_version(context.metadata) or writer.name))

    wording = describe_refusal(refusal)
    severity, advice = _choose_severity(refusal, wording.rule, context)
    dbt_code = None
    if wording.rule.dbt_codes:
        dbt_code = choose_load_error_code(refusal.engines)
    finding = wording.rule.finding(
        wording.gist + wording.verdict,
        "\n".join(line for line in (*wording.help_lines, advice) if line),
        severity=severity,
        engines=[engine.name for engine in refusal.engines],
        dbt_code=dbt_code,
        refuses=True,
        occurrences=refusal.occurrences,
        expected=refusal.expected,
    )
    return replace(finding, gist=wording.gist, is_writers_fault=bool(refusal.null_writer))


def _choose_severity(refusal: Refusal, rule: Rule, context: ScanContext) -> tuple[Severity, str]:
    """Return how much a refusal matters to the team, and any advice on how to silence it.

    It is an error if the user named an engine that refuses. The team may never run one that was chosen by default.
    """
    if not any(engine in context.engines for engine in refusal.engines):
        limit = _advise_naming_engines(context.engines)
        return "warning", f"Released v2 loads it. If nobody runs a preview or an alpha, {limit}."
    writer = find_writer_engine(context.metadata)
    if context.has_named_engines or not writer:
        return "error", ""
    if rule is SCHEMA_VERSION and writer.doubt == "line":
        return "warning", ""  # A writer that is newer than every known line most likely reads its own schema.
    writers_line_refuses = any(engine.line == writer.line for engine in refusal.engines)
    if writers_line_refuses or is_curable(refusal):
        return "error", ""
    limit = _advise_naming_engines(engine for engine in context.engines if engine not in refusal.engines)
    return "warning", f"No edit to the project cures this. If you do not run dbt v2, {limit}."


def _advise_naming_engines(engines: Iterable[Engine]) -> str:
    """Return the clause that tells the user how to check against only these engines."""
    names = ", ".join(f'"{engine.name}"' for engine in engines)
    return f"put `engines = [{names}]` in manifest-guard.toml"
