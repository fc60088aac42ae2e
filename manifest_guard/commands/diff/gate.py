"""What fails a `diff`: `--fail-on`, the severities, and the ignores that accept a break."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.interfaces import is_breaking
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.config.policy import IgnoreIndex, apply_policy, failing, places_of
from manifest_guard.config.settings import Ignore, Settings
from manifest_guard.findings import Finding, Occurrence, worst_first
from manifest_guard.results.diff import DiffOutcome
from manifest_guard.results.impact import Broken
from manifest_guard.rules.baseline import IGNORE_UNUSED
from manifest_guard.rules.changes import BREAKING_CHANGE, STATE_MODIFIED
from manifest_guard.words import counted, listed


def judged(
    outcome: DiffOutcome, compared: Compared | None, obstacles: Sequence[Finding], settings: Settings, strict: bool
) -> DiffOutcome:
    """`obstacles` are the findings that leave the run with no answer."""
    breaks = [finding for finding in outcome.findings if is_breaking(finding)]
    others = [finding for finding in outcome.findings if not is_breaking(finding)]
    accepted = 0
    if compared:
        acceptance = _Acceptance(compared, settings.ignore)
        breaks, accepted = acceptance.standing(breaks)
        if compared.compatible:
            others += acceptance.unused_findings()
        if settings.fail_on == "modified" and (changed := list(compared.consequential())):
            message = f"{counted(len(changed), 'node')} changed, and --fail-on is modified"
            others.append(STATE_MODIFIED.finding(message, occurrences=[Occurrence(path) for path in changed]))
    # `fail_on` outranks a severity, which would otherwise open the gate unseen.
    raised = {finding.rule: "error" for finding in breaks if settings.fail_on}
    breaks, ignored_breaks = apply_policy(breaks, settings.overridden(severity={**settings.severity, **raised}))
    # With no answer the gate fails too, unless the team has turned that rule off.
    raised = {
        each.rule: "error" for each in obstacles if settings.fail_on and settings.severity.get(each.rule) != "off"
    }
    others, ignored_others = apply_policy(others, settings.overridden(severity={**settings.severity, **raised}))
    findings = worst_first([*breaks, *others])
    ignored = accepted + ignored_breaks + ignored_others
    return replace(outcome, findings=findings, failures=list(failing(findings, strict)), ignored=ignored)


class _Acceptance:
    """An ignore that accepts a node's `breaking-change` also accepts the SQL that this change breaks."""

    def __init__(self, compared: Compared, ignores: Sequence[Ignore]) -> None:
        self._pair = compared.pair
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
                    f"the ignore for a breaking change to {listed(ignore.nodes)} matches nothing",
                    "If that change has reached the state, remove the entry: it would hide the next one.",
                )

    def _accepts(self, finding: Finding, place: Occurrence) -> bool:
        namings = self._as_breaking_changes(finding, place)
        covering = {ignore for naming in namings for ignore in self._index.covering(*naming)}
        self._used |= covering
        return bool(covering)

    def _as_breaking_changes(self, finding: Finding, place: Occurrence) -> Iterator[tuple[Finding, Occurrence]]:
        """Each way in which an ignore may name this break: by its reader, or by the node that changed."""
        renamed = replace(finding, rule=BREAKING_CHANGE.id)
        yield renamed, place
        if not isinstance(broken := place.value, Broken):
            return
        for key in dict.fromkeys(filter(None, (broken.origin, broken.parent))):
            side = self._pair.local if key in self._pair.local.nodes else self._pair.state
            for changed in side.occurrences({key} & side.nodes.keys()):
                yield finding, changed
                yield renamed, changed
                contract = self._of_contracts.get(key)
                if contract and (broken.column or "").lower() in contract.message.lower():
                    yield contract, changed
                if broken.column:
                    message = f"the contract of {short_name(key)} breaks: column {broken.column} removed"
                    yield replace(renamed, message=message), changed
