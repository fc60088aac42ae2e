"""Listing the nodes at which doubt starts, with one reason for each.

A doubt about a node's query is already in its outcome. This adds those that lie outside a query: in a config, a hook,
a unit test's fixtures, a semantic model, or the table that production already has.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.target_edits import find_target_edits
from manifest_guard.engines.kept_relations import is_known_strategy
from manifest_guard.impact.configs import find_config_doubts, find_event_time_doubts
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.outcomes import SAME, Doubt, NodeOutcome
from manifest_guard.impact.production.remedies import Forecast
from manifest_guard.impact.semantic_layer import SEMANTIC_KINDS, find_semantic_doubts
from manifest_guard.impact.unit_tests import find_unit_test_doubts
from manifest_guard.impact.unrecorded import UnrecordedParents
from manifest_guard.manifest.entry import RELATION_KINDS, hooks, kind_of, mapping, text
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import NodeImpact, UncheckedNode
from manifest_guard.results.sentences import as_node, list_code, say
from manifest_guard.sql.models import ModelCode


def list_unchecked(
    followed: FollowedChange,
    changes: Sequence[Change],
    forecast: Forecast,
    unrecorded: UnrecordedParents,
    unrecorded_doubts: Iterable[UncheckedNode],
) -> list[UncheckedNode]:
    """Return the first doubt about each of the project's nodes, in the order of their ids.

    A node that is known to break is left out. So is one that differs only by the target or by the dbt that wrote a
    manifest, unless a parent of it is reshaped.
    """
    unedited = {change.unique_id for change in changes if not change.may_be_edit}
    broken = followed.broken_ids
    # A team may accept a break that a refresh cures, so it hides only the doubt about production itself.
    in_production = {found.broken.unique_id for found in forecast.breaks}
    reached = []
    for unique_id in sorted(followed.outcomes.keys() - broken):
        if unique_id not in unedited or any(parent.is_reshaped for parent in _parent_outcomes(followed, unique_id)):
            reached.append(unique_id)

    doubts = chain(
        _find_project_doubts(followed, changes),
        _find_node_doubts(followed, reached, unrecorded),
        (doubt for doubt in forecast.doubts if doubt.unique_id not in in_production),
        unrecorded_doubts,
    )
    first_doubts: dict[str, UncheckedNode] = {}
    for doubt in doubts:
        if doubt.unique_id not in broken:
            first_doubts.setdefault(doubt.unique_id, doubt)
    return sorted(first_doubts.values(), key=lambda doubt: doubt.unique_id)


def add_comparison_doubts(
    unchecked: Sequence[UncheckedNode], comparison: Comparison, impacts: Mapping[str, NodeImpact]
) -> list[UncheckedNode]:
    """Add the doubts that come from comparing the nodes to those from reading their SQL, one for each node."""
    doubts = {}
    for unique_id in comparison.doubtful_constraints:
        doubts[unique_id] = UncheckedNode(unique_id, "config", "it loses a constraint that its adapter may enforce")
    # A change is followed only along this run's parents, so one in a parent that only production reads is not checked.
    for unique_id, rerouting in comparison.reroutings.items():
        changed = [parent for parent in rerouting.in_production if _may_have_other_columns(comparison, impacts, parent)]
        if changed:
            reason = say("only in production does it read {}, which changed", as_node(changed[0]))
            doubts[unique_id] = UncheckedNode(unique_id, "target", reason)
    for unique_id, keys in find_target_edits(comparison.pair, comparison.changes).items():
        reason = say(
            "its {} was edited and follows the target, so production's may change in another way", list_code(keys)
        )
        doubts[unique_id] = UncheckedNode(unique_id, "target", reason)
    listed = {node.unique_id for node in unchecked if node.kind != "var" and not node.consumer}
    return [*unchecked, *(doubt for doubt in doubts.values() if doubt.unique_id not in listed)]


def _may_have_other_columns(comparison: Comparison, impacts: Mapping[str, NodeImpact], unique_id: str) -> bool:
    """Return True if an edit removed the node, or its columns may differ."""
    if unique_id not in comparison.pair.local.nodes and comparison.is_edited(unique_id):
        return True
    impact = impacts.get(unique_id, SAME.impact)
    return bool(impact.added or impact.removed or impact.changed) or impact.effect in ("columns", "unknown")


def _parent_outcomes(followed: FollowedChange, unique_id: str) -> list[NodeOutcome]:
    """Return the outcomes of those of the node's parents that the change reaches."""
    parents = followed.new.manifest.nodes[unique_id].parents
    return [followed.outcomes[parent] for parent in parents if parent in followed.outcomes]


def _find_project_doubts(followed: FollowedChange, changes: Sequence[Change]) -> Iterator[UncheckedNode]:
    """Yield the edits that dbt runs for no node in particular: `on-run` hooks, and overrides of its own macros."""
    projects = (followed.old, followed.new)
    for change in changes:
        if not change.may_be_edit:
            continue
        unique_id = change.unique_id
        if kind_of(unique_id) == "operation":
            is_harmless = all(
                project.side_effects.is_harmless(project.manifest.entry(unique_id)["raw_code"])
                for project in projects
                if project.has(unique_id)
            )
            if not is_harmless:
                yield UncheckedNode(unique_id, "config", "it is an on-run hook, whose SQL is not checked")
        elif kind_of(unique_id) == "macro" and any(unique_id in project.macro_index.overrides for project in projects):
            yield UncheckedNode(unique_id, "config", "it overrides a macro that dbt itself calls")


def _find_node_doubts(
    followed: FollowedChange, unique_ids: Iterable[str], unrecorded: UnrecordedParents
) -> Iterator[UncheckedNode]:
    """Yield at most one doubt for each node: its outcome's, one outside its query, or a function that is not known."""
    for unique_id in unique_ids:
        kind = kind_of(unique_id)
        if kind == "analysis":  # dbt never runs one.
            continue
        if kind in ("source", "seed") and unique_id not in followed.children:  # Its doubt is only for its readers.
            continue
        if _repeats_doubt_of_parent(followed, unique_id):
            continue

        outcome = followed.outcomes[unique_id]
        doubt = outcome.doubt
        if doubt is None or kind == "operation":  # `_find_project_doubts` judges an operation's own edit.
            doubt = next(_find_doubts_outside_query(followed, unique_id), None)
        if doubt:
            yield UncheckedNode(unique_id, doubt.kind, doubt.reason)
        elif functions := sorted(name for name in outcome.new_functions if not unrecorded.is_called_in_state(name)):
            reason = say("it now calls {}, which only the warehouse can resolve", list_code(functions))
            yield UncheckedNode(unique_id, "name", reason)


def _repeats_doubt_of_parent(followed: FollowedChange, unique_id: str) -> bool:
    """Return True if an unedited node has the very doubt of a parent, as when `*` passes on two columns of one name."""
    outcome = followed.outcomes[unique_id]
    if not outcome.doubt or outcome.doubt.kind != "query" or outcome.impact.edited:
        return False
    return any(parent.doubt == outcome.doubt for parent in _parent_outcomes(followed, unique_id))


def _find_doubts_outside_query(followed: FollowedChange, unique_id: str) -> Iterator[Doubt]:
    """Yield the doubts about a reached node that reading its query does not show."""
    outcome = followed.outcomes[unique_id]
    node = followed.new.manifest.nodes[unique_id]
    if node.type not in (*RELATION_KINDS, *SEMANTIC_KINDS, "unit_test", "operation"):
        return
    code = ModelCode(followed.new, unique_id)
    old_code = ModelCode(followed.old, unique_id) if followed.old.has(unique_id) else None
    outcomes, relations = followed.outcomes, followed.relations
    if node.type == "unit_test":
        yield from find_unit_test_doubts(old_code, code, relations)
    elif node.type == "seed":
        yield from _find_seed_doubts(followed, unique_id)
    elif node.type in SEMANTIC_KINDS:
        yield from find_semantic_doubts(old_code, code, outcomes, relations)
    elif node.type in ("model", "snapshot") and (outcome.impact.edited or outcome.is_reshaped):
        yield from find_config_doubts(old_code, code, outcomes, relations)
        if _has_new_unknown_strategy(old_code, code):
            yield Doubt("config", f"its incremental_strategy is not known on {code.project.adapter}")
    if code.setup.strategy == "microbatch":
        yield from find_event_time_doubts(old_code, code, outcomes, relations)
    if node.hook_sql or node.type == "operation":
        yield from _find_hook_doubts(followed, code)


def _find_seed_doubts(followed: FollowedChange, unique_id: str) -> Iterator[Doubt]:
    """Yield a doubt if a seed that has readers sets other `column_types`."""
    if not followed.old.has(unique_id) or unique_id not in followed.children:
        return
    before = followed.old.manifest.entry(unique_id)["config"].get("column_types")
    after = followed.new.manifest.entry(unique_id)["config"].get("column_types")
    if mapping(before) != mapping(after):
        yield Doubt("type", "its column_types changed, and may no longer suit its readers")


def _has_new_unknown_strategy(old_code: ModelCode | None, code: ModelCode) -> bool:
    """Return True if an incremental model begins to use a strategy that its adapter is not known to have."""
    is_new = not old_code or old_code.setup.strategy != code.setup.strategy
    return is_new and code.node.materialized == "incremental" and not is_known_strategy(code.setup)


def _find_hook_doubts(followed: FollowedChange, code: ModelCode) -> Iterator[Doubt]:
    """Yield a doubt if a hook names a column that is gone or retyped, or is new. Only simple hooks are read."""
    hook_sql = code.node.hook_sql
    outcome = followed.outcomes[code.unique_id]
    changed: set[str] = set()
    for found in (outcome, *_parent_outcomes(followed, code.unique_id)):
        changed.update(map(str.lower, found.removed_or_retyped))
    if changed:
        words = code.project.macro_index.may_run_words(hook_sql or code.raw)  # An operation's code is its hook.
        if names := sorted(changed & words):
            yield Doubt("config", say("a hook names {}, which is gone or has another type", list_code(names)))

    if hook_sql and hook_sql not in followed.old.hook_texts and outcome.impact.edited:
        config = code.entry["config"]
        templates = [text(sql) for name in ("pre-hook", "post-hook") for sql, _ in hooks(config.get(name))]
        if not all(code.project.side_effects.is_harmless(template) for template in templates):
            yield Doubt("config", "it has a new hook, whose SQL is not checked")
