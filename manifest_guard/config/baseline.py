"""The warnings that a team has accepted, each known by its rule, node and field, so that lines may move."""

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

DEFAULT_NAME = "manifest-guard-baseline.json"
_FORMAT_VERSION = 1


class Accepted(NamedTuple):
    rule: str
    node: str
    field: str


# By the name of the dbt project, so that several projects can share a file.
Baseline = dict[str, Counter[Accepted]]


def read_baseline(file: Path) -> Baseline:
    if not file.exists():
        raise GuardError(f"no baseline at {file}. `manifest-guard check --write-baseline` makes it.")
    try:
        document = orjson.loads(read_small_text(file))
        if document["format_version"] > _FORMAT_VERSION:
            raise GuardError(f"{file} has a format_version that this release cannot read. Upgrade manifest-guard.")
        return {name: Counter(map(_parsed_entry, items)) for name, items in document["accepted"].items()}
    except (orjson.JSONDecodeError, LookupError, TypeError, AttributeError) as error:
        cause = f"line {error.lineno}: {error.msg}" if isinstance(error, orjson.JSONDecodeError) else "wrong fields"
        raise GuardError(
            f"{file} is not a baseline ({cause}). Restore it, or delete it and run --write-baseline."
        ) from None


def write_baseline(file: Path, manifests: Sequence[ManifestResult]) -> None:
    """Accept what can be accepted in `manifests`. Other projects in the file keep their entries."""
    today: Baseline = {}
    for manifest in manifests:
        findings = filter(is_acceptable, manifest.findings)
        entries = Counter(_entry(finding, place) for finding in findings for place in finding.occurrences)
        today[_project(manifest)] = today.get(_project(manifest), Counter()) | entries
    baseline = (read_baseline(file) if file.exists() else {}) | today
    with atomic_write(file) as stream:
        stream.write(_serialized(baseline))


def compare(manifest: ManifestResult, baseline: Baseline) -> tuple[list[Finding], int, list[Finding]]:
    """The findings that are new, how many were accepted wholly or in part, and a note on entries that are gone."""
    unseen = baseline.get(_project(manifest), Counter()).copy()
    standing, accepted = [], 0
    for finding in manifest.findings:
        new = [place for place in finding.occurrences if not _take(unseen, _entry(finding, place))]
        if len(new) == len(finding.occurrences) or not is_acceptable(finding):
            standing.append(finding)
            continue
        accepted += 1
        if new:
            standing.append(replace(finding, occurrences=new))
    gone = [entry for entry in unseen.elements() if _was_looked_for(entry, manifest)]
    return standing, accepted, [_outdated(gone)] if gone else []


def is_acceptable(finding: Finding) -> bool:
    """A fault in the project's nodes that stops nothing. What is true only of this run is never accepted."""
    lasting = finding.occurrences and all(map(node_of, finding.occurrences)) and finding.rule != DEFERRAL_NOT_APPLIED.id
    return bool(lasting) and finding.severity != "error" and not finding.refuses


def _was_looked_for(entry: Accepted, manifest: ManifestResult) -> bool:
    needs_cosmos = any(rule.id == entry.rule for rule in rules_of("cosmos"))
    return not needs_cosmos or any(engine.family == "cosmos" for engine in manifest.engines)


def _take(unseen: Counter[Accepted], entry: Accepted) -> bool:
    if not unseen[entry]:
        return False
    unseen[entry] -= 1
    return True


def _outdated(gone: Sequence[Accepted]) -> Finding:
    example = f"{gone[0].rule} on {gone[0].node}{', and others' if len(gone) > 1 else ''}"
    return BASELINE_OUTDATED.finding(
        f"the baseline has {count_noun(len(gone), 'entry', 'entries')} that nothing matches now: {example}",
        "Run `manifest-guard check --write-baseline` to shrink the file.",
    )


def _project(manifest: ManifestResult) -> str:
    return str(manifest.metadata.get("project_name") or "")


def _entry(finding: Finding, place: Occurrence) -> Accepted:
    return Accepted(finding.rule, node_of(place) or "", field_of(place))


def _parsed_entry(item: dict[str, object]) -> Accepted:
    return Accepted(*(str(item[key]) for key in Accepted._fields))


def _serialized(baseline: Baseline) -> bytes:
    """Sorted, one entry a line, so that a change to the file is easy to review and to merge."""

    def lines(items: Iterable[bytes], indent: bytes) -> bytes:
        return b",".join(b"\n  " + indent + item for item in items) + b"\n" + indent

    projects = (
        b"%b: [%b]"
        % (orjson.dumps(name), lines((orjson.dumps(e._asdict()) for e in sorted(found.elements())), b"    "))
        for name, found in sorted(baseline.items())
        if found
    )
    return b'{\n  "format_version": %d,\n  "accepted": {%b}\n}\n' % (_FORMAT_VERSION, lines(projects, b"  "))
