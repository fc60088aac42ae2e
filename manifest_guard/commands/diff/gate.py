"""Judging a `diff`: its one-word verdict, and whether `--fail-on`, the severities and the ignores let it pass."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.commands.diff.findings.breaks import is_breaking
from manifest_guard.commands.diff.inputs import Inputs
from manifest_guard.config.policy import IgnoreIndex, apply_policy, places_of, select_failures
from manifest_guard.config.settings import Ignore, Settings
from manifest_guard.findings import Finding, Occurrence, worst_first
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of
from manifest_guard.plan.rebuilds import find_rebuild_reasons
from manifest_guard.results.changes import Change
from manifest_guard.results.diff import Verdict
from manifest_guard.results.impact import BrokenNode, Impact
from manifest_guard.rules.baseline import IGNORE_UNUSED
from manifest_guard.rules.changes import BREAKING_CHANGE, STATE_MODIFIED
from manifest_guard.words import count_noun, join_words, short_name


class Judgement(NamedTuple):
    """What a team's configuration makes of the findings."""

    findings: list[Finding]
    """Those that no ignore covers, at their configured severities, the worst first."""
    failures: list[Finding]
    """Those of them that fail the run."""
    ignored: int


def judge(
    findings: Sequence[Finding], inputs: Inputs, comparison: Comparison | None, settings: Settings, *, strict: bool
) -> Judgement:
    """Apply `--fail-on`, the severities and the ignores. `comparison` is None if the manifests could not be read."""
    breaks = [finding for finding in findings if is_breaking(finding)]
    others = [finding for finding in findings if not is_breaking(finding)]
    accepted = 0
    if comparison:
        acceptance = _Acceptance(comparison, settings.ignore)
        breaks, accepted = acceptance.standing(breaks)
        if comparison.compatible:
            others += acceptance.unused_findings()
        if settings.fail_on == "modified":
            others += _modified_findings(comparison)

    # `fail_on` outranks a severity, which would otherwise open the gate unseen.
    breaks, ignored_breaks = apply_policy(breaks, _raise_to_errors(settings, (each.rule for each in breaks)))
    # With no answer the gate fails too, unless the team has turned that rule off.
    obstacle_rules = (each.rule for each in inputs.obstacles if settings.severity.get(each.rule) != "off")
    others, ignored_others = apply_policy(others, _raise_to_errors(settings, obstacle_rules))

    kept = worst_first([*breaks, *others])
    return Judgement(kept, list(select_failures(kept, strict)), accepted + ignored_breaks + ignored_others)


def _raise_to_errors(settings: Settings, rules: Iterable[str]) -> Settings:
    """Return the settings with these rules as errors, if the run has `--fail-on`."""
    if not settings.fail_on:
        return settings
    return settings.overridden(severity={**settings.severity, **dict.fromkeys(rules, "error")})


def _modified_findings(comparison: Comparison) -> Iterator[Finding]:
    """Yield the finding of `--fail-on modified`, if any node is selected, missed, added or removed."""
    pair = comparison.pair
    changed = []
    for group in comparison.groups:
        if group.selection_status == "quiet" and group.changes[0].status == "modified":
            continue
        for change in group.changes:
            node = pair.local.nodes.get(change.unique_id) or pair.state.nodes.get(change.unique_id)
            if node and change.unique_id not in comparison.untouched:
                changed.append(Occurrence((node.section, change.unique_id)))
    if changed:
        message = f"{count_noun(len(changed), 'node')} changed, and --fail-on is modified"
        yield STATE_MODIFIED.finding(message, occurrences=changed)


class _Acceptance:
    """An ignore that accepts a node's `breaking-change` also accepts the SQL that this change breaks."""

    def __init__(self, comparison: Comparison, ignores: Sequence[Ignore]) -> None:
        self._pair = comparison.pair
        self._breaches = comparison.breaches
        self._ignores = ignores
        self._index = IgnoreIndex(self._ignores)
        self._used: set[Ignore] = set()
        self._of_contracts: dict[str, Finding] = {}

    def standing(self, breaks: Sequence[Finding]) -> tuple[list[Finding], int]:
        """The breaks that no such ignore accepts, and how many were accepted wholly or in part."""
        if not self._ignores:
            return list(breaks), 0
        contracts = (finding for finding in breaks if finding.rule == BREAKING_CHANGE.id)
        self._of_contracts = {str(path[1]): finding for finding in contracts for path in finding.paths}
        standing, accepted = [], 0
        for finding in breaks:
            kept = [place for place in places_of(finding) if not self._accepts(finding, place)]
            is_whole = len(kept) == finding.count
            accepted += not is_whole
            if kept:
                standing.append(finding if is_whole else replace(finding, occurrences=kept))
        return standing, accepted

    def unused_findings(self) -> Iterator[Finding]:
        for ignore in self._ignores:
            if ignore.rule == BREAKING_CHANGE.id and ignore.nodes and ignore not in self._used:
                yield IGNORE_UNUSED.finding(
                    f"the ignore for a breaking change to {join_words(ignore.nodes)} matches nothing",
                    "If that change has reached the state, remove the entry: it would hide the next one.",
                )

    def _accepts(self, finding: Finding, place: Occurrence) -> bool:
        namings = self._as_breaking_changes(finding, place)
        covering = {ignore for naming in namings for ignore in self._index.covering(*naming)}
        self._used |= covering
        return bool(covering)

    def _is_breach(self, unique_id: str, column: str | None) -> bool:
        """Return True if the model's contract breaks in this column. With no column, any breach counts."""
        return not column or any(column.lower() == each.column.lower() for each in self._breaches[unique_id])

    def _as_breaking_changes(self, finding: Finding, place: Occurrence) -> Iterator[tuple[Finding, Occurrence]]:
        """Each way in which an ignore may name this break: by its reader, or by the node that changed."""
        renamed = replace(finding, rule=BREAKING_CHANGE.id)
        yield renamed, place
        if not isinstance(broken := place.value, BrokenNode):
            return
        for key in dict.fromkeys(filter(None, (broken.origin, broken.parent))):
            side = self._pair.local if key in self._pair.local.nodes else self._pair.state
            for changed in side.occurrences({key} & side.nodes.keys()):
                yield finding, changed
                yield renamed, changed
                contract = self._of_contracts.get(key)
                if contract and self._is_breach(key, broken.column):
                    yield contract, changed
                if broken.column:
                    message = f"the contract of {short_name(key)} breaks: column {broken.column} removed"
                    yield replace(renamed, message=message), changed


def decide_verdict(
    findings: Sequence[Finding], inputs: Inputs, comparison: Comparison, assessment: Assessment
) -> Verdict:
    """Return the one answer of a `diff`: `breaks`, `unproved`, `changes` or `same`.

    The findings must be those before any ignore: an accepted break passes the gate, but is still a break.
    """
    if any(map(is_breaking, findings)):
        return "breaks"
    if inputs.doubts or comparison.stopped_selectors:
        return "unproved"
    edits = [change for change in comparison.changes if change.may_be_edit]
    impact = assessment.impact
    if impact is None:
        return "unproved" if edits or assessment.variable_readers.models else "same"
    if impact.unchecked:
        return "unproved"
    if _has_effect(impact) or any(_alters(comparison, change) for change in edits):
        return "changes"
    return "same"


def _has_effect(impact: Impact) -> bool:
    """Other words count too, since only a build shows that the warehouse takes them."""
    return any(node.effect != "none" or node.reworded for node in impact.nodes.values())


def _alters(comparison: Comparison, change: Change) -> bool:
    """Return True for an edit that makes a difference though every query gives the same result."""
    kind = kind_of(change.unique_id)
    if kind == "macro":  # It is a change of its own only if no node calls it.
        return False
    if change.status != "modified":
        return True
    return kind in RELATION_KINDS and bool(find_rebuild_reasons(comparison, change.unique_id))
