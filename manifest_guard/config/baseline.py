"""The baseline: a file of the warnings that a team has accepted, so that only new ones are reported.

An entry names a rule, a node and a field. It holds no line number, so it still matches when lines move.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import orjson

from manifest_guard.config.targets import read_small_text
from manifest_guard.errors import GuardError
from manifest_guard.files import atomic_write
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.manifest.entry import field_of, node_of
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.baseline import BASELINE_OUTDATED
from manifest_guard.rules.registry import rules_of
from manifest_guard.rules.state import DEFERRAL_NOT_APPLIED
from manifest_guard.words import count_noun

DEFAULT_BASELINE_FILE = "manifest-guard-baseline.json"
_FORMAT_VERSION = 1


class BaselineEntry(NamedTuple):
    """One accepted occurrence of a finding. The names and the order of the fields are those of the stored file."""

    rule: str
    node: str
    field: str


Baseline = dict[str, Counter[BaselineEntry]]
"""How often each entry is accepted, by the name of the dbt project, so that several projects can share a file."""


class BaselineComparison(NamedTuple):
    """What is left of one manifest's findings once the baseline has been applied."""

    new_findings: list[Finding]
    """The findings that stand, each without its accepted occurrences."""
    accepted_count: int
    """How many findings were accepted, wholly or in part."""
    notes: list[Finding]
    """One note if the baseline has entries that nothing matches any more."""


def read_baseline(file: Path) -> Baseline:
    """Return the baseline in a file. Raise GuardError if the file is missing, damaged or of a later format."""
    if not file.exists():
        raise GuardError(f"no baseline at {file}. `manifest-guard check --write-baseline` makes it.")
    try:
        document = orjson.loads(read_small_text(file))
        if document["format_version"] > _FORMAT_VERSION:
            raise GuardError(f"{file} has a format_version that this release cannot read. Upgrade manifest-guard.")
        return {name: Counter(map(_parse_entry, items)) for name, items in document["accepted"].items()}
    except orjson.JSONDecodeError as error:
        cause = f"line {error.lineno}: {error.msg}"
    except (LookupError, TypeError, AttributeError):
        cause = "wrong fields"
    raise GuardError(f"{file} is not a baseline ({cause}). Restore it, or delete it and run --write-baseline.")


def write_baseline(file: Path, manifests: Sequence[ManifestResult]) -> None:
    """Write a baseline that accepts every acceptable finding. Other projects in the file keep their entries."""
    current: Baseline = {}
    for manifest in manifests:
        entries: Counter[BaselineEntry] = Counter()
        for finding in filter(is_acceptable, manifest.findings):
            entries.update(_make_entry(finding, occurrence) for occurrence in finding.occurrences)
        project = _read_project_name(manifest)
        # `|` keeps the higher count, so a fault that two manifests of one project share is listed once.
        current[project] = current.get(project, Counter()) | entries
    stored = read_baseline(file) if file.exists() else {}
    with atomic_write(file) as stream:
        stream.write(_serialize_baseline(stored | current))


def compare_with_baseline(manifest: ManifestResult, baseline: Baseline) -> BaselineComparison:
    """Take the accepted occurrences out of a manifest's findings. Each entry of the baseline accepts one."""
    unmatched = baseline.get(_read_project_name(manifest), Counter()).copy()
    new_findings = []
    accepted_count = 0
    for finding in manifest.findings:
        new_occurrences = []
        for occurrence in finding.occurrences:
            entry = _make_entry(finding, occurrence)
            if unmatched[entry]:
                unmatched[entry] -= 1
            else:
                new_occurrences.append(occurrence)
        if len(new_occurrences) == len(finding.occurrences) or not is_acceptable(finding):
            new_findings.append(finding)
            continue
        accepted_count += 1
        if new_occurrences:
            new_findings.append(replace(finding, occurrences=new_occurrences))
    outdated = [entry for entry in unmatched.elements() if _was_rule_run(entry.rule, manifest)]
    notes = []
    if outdated:
        notes.append(_report_outdated(outdated))
    return BaselineComparison(new_findings, accepted_count, notes)


def is_acceptable(finding: Finding) -> bool:
    """Return True if a baseline may accept the finding: it is a fault in the project's nodes, and stops nothing."""
    if finding.severity == "error" or finding.refuses:
        return False
    if finding.rule == DEFERRAL_NOT_APPLIED.id:  # It names nodes, but is true only of this run.
        return False
    return bool(finding.occurrences) and all(map(node_of, finding.occurrences))


def _was_rule_run(rule_id: str, manifest: ManifestResult) -> bool:
    """Return False for a rule about Cosmos if Cosmos was not checked, since its entries may still be needed."""
    needs_cosmos = any(rule.id == rule_id for rule in rules_of("cosmos"))
    return not needs_cosmos or any(engine.family == "cosmos" for engine in manifest.engines)


def _report_outdated(entries: Sequence[BaselineEntry]) -> Finding:
    example = f"{entries[0].rule} on {entries[0].node}"
    if len(entries) > 1:
        example += ", and others"
    return BASELINE_OUTDATED.finding(
        f"the baseline has {count_noun(len(entries), 'entry', 'entries')} that nothing matches now: {example}",
        "Run `manifest-guard check --write-baseline` to shrink the file.",
    )


def _read_project_name(manifest: ManifestResult) -> str:
    return str(manifest.metadata.get("project_name") or "")


def _make_entry(finding: Finding, occurrence: Occurrence) -> BaselineEntry:
    return BaselineEntry(finding.rule, node_of(occurrence) or "", field_of(occurrence))


def _parse_entry(item: dict[str, object]) -> BaselineEntry:
    return BaselineEntry(str(item["rule"]), str(item["node"]), str(item["field"]))


def _serialize_baseline(baseline: Baseline) -> bytes:
    """Return the file's JSON: sorted, and with one entry a line, so that a change is easy to review and to merge."""
    projects = []
    for name, counts in sorted(baseline.items()):
        if counts:
            entries = (orjson.dumps(entry._asdict()) for entry in sorted(counts.elements()))
            projects.append(b"%b: [%b]" % (orjson.dumps(name), _join_on_lines(entries, indent=b"    ")))
    accepted = _join_on_lines(projects, indent=b"  ")
    return b'{\n  "format_version": %d,\n  "accepted": {%b}\n}\n' % (_FORMAT_VERSION, accepted)


def _join_on_lines(items: Iterable[bytes], indent: bytes) -> bytes:
    """Return what stands between two JSON brackets, an item a line. `indent` is that of the closing bracket."""
    return b",".join(b"\n  " + indent + item for item in items) + b"\n" + indent
