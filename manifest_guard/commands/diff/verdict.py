"""The one answer of a `diff`: `breaks`, `unproved`, `changes` or `same`."""

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.interfaces import is_breaking
from manifest_guard.commands.diff.plan.edits import edits_of
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of
from manifest_guard.results.changes import Change
from manifest_guard.results.diff import Details, DiffOutcome, Verdict
from manifest_guard.results.impact import Impact


def verdict_of(outcome: DiffOutcome, compared: Compared | None, details: Details) -> Verdict:
    """The findings must be those before any ignore: an accepted break passes the gate, but is still a break."""
    if any(map(is_breaking, outcome.findings)):
        return "breaks"
    if not compared or details.doubts or compared.stopped:
        return "unproved"
    edits = [change for change in outcome.changes if change.kind in ("edit", "unknown")]
    if not outcome.impact:
        return "unproved" if edits or compared.variable_readers.models else "same"
    if outcome.impact.unchecked:
        return "unproved"
    return "changes" if _has_effect(outcome.impact) or any(_alters(compared, change) for change in edits) else "same"


def _has_effect(impact: Impact) -> bool:
    """Other words count too, since only a build shows that the warehouse takes them."""
    return any(node.effect != "none" or node.reworded for node in impact.nodes.values())


def _alters(compared: Compared, change: Change) -> bool:
    """Return True for an edit that makes a difference though every query gives the same result."""
    kind = kind_of(change.unique_id)
    if kind == "macro":  # It is a change of its own only if no node calls it.
        return False
    if change.status != "modified":
        return True
    return kind in RELATION_KINDS and bool(edits_of(compared.pair, change.unique_id))
