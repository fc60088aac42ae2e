"""Gathering the places where doubt starts, with one reason for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from manifest_guard.changes.comparison import Comparison
from manifest_guard.impact.incremental_concerns import Concerns
from manifest_guard.impact.table_doubts import table_doubts
from manifest_guard.impact.unrecorded import UnrecordedParents
from manifest_guard.impact.walk import Walk
from manifest_guard.manifest.entry import kind_of
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import NodeImpact, UncheckedNode
from manifest_guard.words import join_some, short_name


def unchecked_in(
    walk: Walk,
    changes: Sequence[Change],
    concerns: Concerns,
    unrecorded: UnrecordedParents,
    of_unrecorded_parents: Iterable[UncheckedNode],
) -> list[UncheckedNode]:
    """A node that is known to break is left out, and so is one that differs only by its target or its writer."""
    noise = {change.unique_id for change in changes if not change.may_be_edit}
    reached = {key for key in walk.outcomes if key not in noise or _reads_other_columns(walk, key)}
    broken = {broken.unique_id for broken, _ in walk.accusations}
    found: dict[str, UncheckedNode] = {}
    for each in chain(
        _of_project(walk, changes),
        _in_production(concerns),
        _of_nodes(walk, sorted(reached - broken), unrecorded),
        of_unrecorded_parents,
    ):
        if each.unique_id not in broken:
            found.setdefault(each.unique_id, each)
    return sorted(found.values(), key=lambda each: each.unique_id)


def add_comparison_doubts(
    unchecked: Sequence[UncheckedNode], comparison: Comparison, impacts: Mapping[str, NodeImpact]
) -> list[UncheckedNode]:
    """Add the doubts that come from comparing the nodes to those from reading their SQL, one for each node."""
    doubts = {}
    for key in comparison.doubtful_constraints:
        doubts[key] = UncheckedNode(key, "config", "it loses a constraint that its adapter may enforce")
    # The walk follows only this run's parents, so a change to one that only production reads is not checked.
    for key, rerouting in comparison.reroutings.items():
        changed = [parent for parent in rerouting.in_production if _may_have_other_columns(comparison, impacts, parent)]
        if changed:
            reason = f"only in production does it read {short_name(changed[0])}, which changed"
            doubts[key] = UncheckedNode(key, "target", reason)
    listed = {each.unique_id for each in unchecked if each.kind != "var" and not each.consumer}
    return [*unchecked, *(doubt for key, doubt in doubts.items() if key not in listed)]


def _may_have_other_columns(comparison: Comparison, impacts: Mapping[str, NodeImpact], unique_id: str) -> bool:
    if unique_id not in comparison.pair.local.nodes and comparison.is_edited(unique_id):
        return True
    impact = impacts.get(unique_id, NodeImpact("none"))
    return bool(impact.added or impact.removed or impact.changed) or impact.effect in ("columns", "unknown")


def _reads_other_columns(walk: Walk, unique_id: str) -> bool:
    parents = (walk.outcomes.get(key) for key in walk.new.manifest.nodes[unique_id].parents)
    return any(outcome and outcome.reshaped is not None for outcome in parents)


def _of_nodes(walk: Walk, unique_ids: Iterable[str], unrecorded: UnrecordedParents) -> Iterator[UncheckedNode]:
    for key in unique_ids:
        outcome = walk.outcomes[key]
        if kind_of(key) == "analysis":  # dbt never runs one.
            continue
        if kind_of(key) == "operation":  # Its own edit is judged with the project's.
            outcome = outcome._replace(doubt=None)
        if kind_of(key) in ("source", "seed") and key not in walk.children:  # Its doubt is only for its readers.
            continue
        if _repeats_a_parents_doubt(walk, key):
            continue
        if doubt := outcome.doubt or next(table_doubts(walk, key), None):
            yield UncheckedNode(key, doubt.kind, doubt.reason)
        elif names := sorted(name for name in outcome.new_functions if not unrecorded.is_called_in_state(name)):
            yield UncheckedNode(key, "name", f"it now calls {join_some(names)}, which only the warehouse can resolve")


def _repeats_a_parents_doubt(walk: Walk, unique_id: str) -> bool:
    """A `*` passes on two columns of one name, and with them the doubt."""
    outcome = walk.outcomes[unique_id]
    if not outcome.doubt or outcome.doubt.kind != "query" or outcome.impact.edited:
        return False
    parents = (walk.outcomes.get(key) for key in walk.new.manifest.nodes[unique_id].parents)
    return any(parent and parent.doubt == outcome.doubt for parent in parents)


def _in_production(concerns: Concerns) -> Iterator[UncheckedNode]:
    for concern, unique_ids in concerns.items():
        if concern.may_fail:
            reason = "production's table has the old columns, so a run there may fail"
            yield from (UncheckedNode(key, "production", reason) for key in unique_ids)


def _of_project(walk: Walk, changes: Sequence[Change]) -> Iterator[UncheckedNode]:
    """Yield the edits that dbt runs for no node in particular."""
    for change in changes:
        key = change.unique_id
        if not change.may_be_edit:
            continue
        if kind_of(key) == "operation":
            sides = [each for each in (walk.old, walk.new) if each.has(key)]
            if not all(each.side_effects.is_harmless(each.manifest.entry(key)["raw_code"]) for each in sides):
                yield UncheckedNode(key, "config", "it is an on-run hook, whose SQL is not checked")
        elif kind_of(key) == "macro" and any(key in each.macro_index.overrides for each in (walk.old, walk.new)):
            yield UncheckedNode(key, "config", "it overrides a macro that dbt itself calls")
