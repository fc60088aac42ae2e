"""Judging a `diff`: its one-word verdict, and whether `--fail-on`, the severities and the ignores let it pass."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.packages import list_uninstalled_packages
from manifest_guard.commands.diff.findings.breaks import is_breaking
from manifest_guard.commands.diff.inputs import Inputs
from manifest_guard.commands.diff.review import Review
from manifest_guard.config.policy import IgnoreIndex, apply_policy, list_places, select_failures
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


def decide_verdict(findings: Sequence[Finding], inputs: Inputs, reviewed: Review, *, alters_dags: bool) -> Verdict:
    """Return the one answer of a `diff`: `breaks`, `unproved`, `changes` or `same`.

    The findings must be those before any ignore: an accepted break passes the gate, but is still a break.
    """
    if any(map(is_breaking, findings)):
        return "breaks"
    if inputs.doubts or reviewed.whole.stopped_selectors:
        return "unproved"
    comparison, assessment = reviewed.own, reviewed.own_assessment
    if list_uninstalled_packages(comparison.pair, reviewed.whole.changes):
        return "unproved"
    verdict = _weigh_changes(comparison, assessment)
    if verdict == "same" and alters_dags:
        return "changes"
    if verdict == "same" and _weigh_changes(reviewed.whole, reviewed.assessment) != "same":
        return "changes"  # Relations differ from production's, though not by the branch.
    return verdict


def _weigh_changes(comparison: Comparison, assessment: Assessment) -> Verdict:
    """Return the verdict on changes that break nothing."""
    edits = [change for change in comparison.changes if change.may_be_edit]
    impact = assessment.impact
    if impact is None:
        return "unproved" if edits or assessment.variable_readers.models else "same"
    if impact.unchecked:
        return "unproved"
    if _has_effect_or_new_words(impact) or any(_alters_build(comparison, change) for change in edits):
        return "changes"
    return "same"


def _has_effect_or_new_words(impact: Impact) -> bool:
    """Return True if any node's result may differ, or its SQL has other words, which only a build can test."""
    return any(node.effect != "none" or node.reworded for node in impact.nodes.values())


def _alters_build(comparison: Comparison, change: Change) -> bool:
    """Return True for an edit that makes a difference though every query gives the same result."""
    kind = kind_of(change.unique_id)
    if kind == "macro":  # It is a change of its own only if no node calls it.
        return False
    if change.status != "modified":
        return True
    return kind in RELATION_KINDS and bool(find_rebuild_reasons(comparison, change.unique_id))


def judge(
    findings: Sequence[Finding], inputs: Inputs, reviewed: Review | None, settings: Settings, *, strict: bool
) -> Judgement:
    """Apply `--fail-on`, the severities and the ignores. `reviewed` is None if the manifests could not be read."""
    breaks = [finding for finding in findings if is_breaking(finding)]
    others = [finding for finding in findings if not is_breaking(finding)]
    accepted = 0
    if reviewed:
        ignores = _BreakIgnores(reviewed.own, settings.ignore)
        breaks, accepted = ignores.remove_accepted(breaks)
        # A break that is merged and not deployed still needs its ignore in a run with no base.
        if reviewed.whole.compatible and reviewed.whole.breaches.keys() <= reviewed.own.breaches.keys():
            others += ignores.report_unused()
        if settings.fail_on == "modified":
            others += _report_modified(reviewed.whole)

    # `fail_on` outranks a severity, which would otherwise open the gate unseen.
    breaks, ignored_breaks = apply_policy(breaks, _raise_to_errors(settings, (finding.rule for finding in breaks)))
    # With no answer the gate fails too, unless the team has turned that rule off.
    obstacle_rules = (finding.rule for finding in inputs.obstacles if settings.severity.get(finding.rule) != "off")
    others, ignored_others = apply_policy(others, _raise_to_errors(settings, obstacle_rules))

    kept = worst_first([*breaks, *others])
    return Judgement(kept, list(select_failures(kept, strict)), accepted + ignored_breaks + ignored_others)


def _raise_to_errors(settings: Settings, rules: Iterable[str]) -> Settings:
    """Return the settings with these rules as errors, if the run has `--fail-on`."""
    if not settings.fail_on:
        return settings
    return settings.override(severity={**settings.severity, **dict.fromkeys(rules, "error")})


def _report_modified(comparison: Comparison) -> Iterator[Finding]:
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


class _BreakIgnores:
    """The team's ignores, as they apply to breaks.

    An ignore that accepts a node's `breaking-change` also accepts the SQL that this change breaks in other nodes.
    """

    def __init__(self, comparison: Comparison, ignores: Sequence[Ignore]) -> None:
        self._comparison = comparison
        self._ignores = ignores
        self._index = IgnoreIndex(ignores)
        self._used: set[Ignore] = set()

    def remove_accepted(self, breaks: Sequence[Finding]) -> tuple[list[Finding], int]:
        """Return the breaks without the places that an ignore accepts, and how many lost a place or all."""
        if not self._ignores:
            return list(breaks), 0
        of_contracts = (finding for finding in breaks if finding.rule == BREAKING_CHANGE.id)
        contracts = {str(path[1]): finding for finding in of_contracts for path in finding.paths}
        standing = []
        accepted = 0
        for finding in breaks:
            kept = [place for place in list_places(finding) if not self._accepts(finding, place, contracts)]
            if len(kept) == finding.count:
                standing.append(finding)
                continue
            accepted += 1
            if kept:
                standing.append(replace(finding, occurrences=kept))
        return standing, accepted

    def report_unused(self) -> Iterator[Finding]:
        """Yield a finding for each ignore of a node's breaking change that `remove_accepted` had no use for."""
        for ignore in self._ignores:
            if ignore.rule == BREAKING_CHANGE.id and ignore.nodes and ignore not in self._used:
                yield IGNORE_UNUSED.finding(
                    f"the ignore for a breaking change to {join_words(ignore.nodes)} matches nothing",
                    "If that change has reached the state, remove the entry: it would hide the next one.",
                )

    def _accepts(self, finding: Finding, place: Occurrence, contracts: Mapping[str, Finding]) -> bool:
        """Return True if any ignore covers this place of a break, and note each that does as used."""
        covering: set[Ignore] = set()
        for other_finding, other_place in self._list_equivalents(finding, place, contracts):
            covering.update(self._index.find_covering(other_finding, other_place))
        self._used |= covering
        return bool(covering)

    def _list_equivalents(
        self, finding: Finding, place: Occurrence, contracts: Mapping[str, Finding]
    ) -> Iterator[tuple[Finding, Occurrence]]:
        """Yield each finding and place by which an ignore may mean this break: by its reader, or by what changed.

        `contracts` holds the `breaking-change` finding of each model that has one.
        """
        as_breaking_change = replace(finding, rule=BREAKING_CHANGE.id)
        yield as_breaking_change, place
        broken = place.value
        if not isinstance(broken, BrokenNode):
            return
        pair = self._comparison.pair
        for unique_id in dict.fromkeys(filter(None, (broken.origin, broken.parent))):
            manifest = pair.local if unique_id in pair.local.nodes else pair.state
            if unique_id not in manifest.nodes:
                continue
            [changed] = manifest.occurrences([unique_id])
            yield finding, changed
            yield as_breaking_change, changed
            if unique_id in contracts and self._is_breached(unique_id, broken.column):
                yield contracts[unique_id], changed
            if broken.column:  # An ignore's `message` may be written for the words of a contract's finding.
                message = f"the contract of {short_name(unique_id)} breaks: column {broken.column} removed"
                yield replace(as_breaking_change, message=message), changed

    def _is_breached(self, unique_id: str, column: str | None) -> bool:
        """Return True if the model's contract breaks in this column. With no column, any breach counts."""
        if not column:
            return True
        return any(column.lower() == breach.column.lower() for breach in self._comparison.breaches[unique_id])
