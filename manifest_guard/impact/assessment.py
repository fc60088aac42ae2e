"""Assessing a change: following it down the graph, and gathering the effects, the breaks and the doubts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.variables import VariableReaders
from manifest_guard.engines.comparison.checks import DOWNSTREAM
from manifest_guard.impact.break_lines import add_sources
from manifest_guard.impact.consumers import check_consumer, find_affected
from manifest_guard.impact.downstream import FollowedChange, LinkedGraph, follow_change, link_sources_to_builders
from manifest_guard.impact.edits import NO_EDIT, EditEffect, add_old_seed_columns, judge_edit
from manifest_guard.impact.fan_out import LostJoinKey, locate_lost_join_keys
from manifest_guard.impact.production.concerns import NodesByConcern, list_run_needs
from manifest_guard.impact.production.forecast import make_forecast
from manifest_guard.impact.seed_versions import ChangedSeeds
from manifest_guard.impact.unchecked import add_comparison_doubts, list_unchecked
from manifest_guard.impact.unrecorded import UnrecordedParents, withdraw_unrecorded_proofs, withdraw_variable_proofs
from manifest_guard.manifest.entry import RELATION_KINDS
from manifest_guard.manifest.graph import Edges, find_reachable
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import Impact, NodeImpact, UncheckedNode
from manifest_guard.sql.model_tables import read_declared_columns
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.results import expect_parsing
from manifest_guard.sql.seeds import has_other_delimiter, read_seed_columns

_OTHER_HEADER = EditEffect(is_edit=True, effect="rows", reason="its header changed")
_OTHER_FILE = EditEffect(is_edit=True, effect="rows", reason="its file changed")


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """What a change does. `assess` makes it, or under `--no-impact` `assess_without_sql`."""

    impact: Impact | None
    """The effects, breaks and doubts, or None if no SQL was read."""
    concerns: NodesByConcern
    """What the relations that production keeps need beyond a normal run."""
    variable_readers: VariableReaders
    """The nodes that read a var, whose old value no manifest shows."""
    unrecorded_readers: Collection[str] = ()
    """The nodes that differ through a parent which dbt does not know of."""
    checked: Sequence[str] = ()
    """The models, snapshots and tests that the change reaches, less those at or below a doubt."""
    children: Edges = field(default_factory=dict)
    """The child map along which the change was followed. It also leads from a model to a source on its table."""
    consumers: Mapping[str, ManifestIndex] = field(default_factory=dict)
    """The manifest of each other project that was checked, by that project's name."""
    lost_join_keys: Sequence[LostJoinKey] = ()
    """The joins that an edit has moved off a unique key."""
    doubted_by_others: Sequence[UncheckedNode] = ()
    """The doubts that count what is not in the branch too. No report names them, but the plan must build them."""


def assess_without_sql(comparison: Comparison) -> Assessment:
    """Say the little that is known of a change when no SQL is read."""
    concerns = make_forecast(comparison, None, ChangedSeeds(comparison.pair)).concerns
    return Assessment(impact=None, concerns=concerns, variable_readers=comparison.variables)


def assess(comparison: Comparison, consumer_manifests: Sequence[ManifestIndex]) -> Assessment:
    """Read the SQL that a change reaches, in this project and in its consumers, and say what the change does."""
    pair = comparison.pair
    old, new = comparison.projects.old, comparison.projects.new
    moved = _find_moved(comparison)
    unrecorded = UnrecordedParents(pair, old, new)

    # Follow the change along the edges that the manifests record, reading the SQL.
    graph = link_sources_to_builders(new, new.builders)
    seeds = ChangedSeeds(pair)
    followed = _follow_recorded_edges(comparison, graph, moved, seeds)
    forecast = make_forecast(comparison, followed, seeds)

    # Withdraw the proof from each node that the change reaches in another way.
    unrecorded_effects = withdraw_unrecorded_proofs(comparison, followed, unrecorded, moved)

    affected = list(find_affected(pair.local, unrecorded_effects.impacts))
    broken = add_sources([*followed.breaks, *forecast.breaks], new, pair.files)
    unchecked = list_unchecked(followed, comparison.changes, forecast, unrecorded, unrecorded_effects.unchecked)
    starts_of_doubt = [*unrecorded_effects.hook_users, *(node.unique_id for node in unchecked)]
    checked = _list_checked(followed, unrecorded_effects.impacts, starts_of_doubt)
    consumers = [check_consumer(manifest, followed) for manifest in consumer_manifests]
    for consumer in consumers:
        affected += consumer.affected
        broken += consumer.broken
        unchecked += consumer.unchecked

    # Vars come last, so that a var which may not have changed makes no exposure affected and no node less checked.
    variable_readers = comparison.variables
    impacts = withdraw_variable_proofs(
        unrecorded_effects.impacts,
        followed.children,
        unrecorded,
        variable_readers=[*variable_readers.models, *variable_readers.inlining_nodes],
        selected=comparison.lists[DOWNSTREAM],
    )
    for unique_id in variable_readers.models:
        unchecked.append(UncheckedNode(unique_id, "var", "it reads a var whose old value is not known"))
    unchecked = add_comparison_doubts(unchecked, comparison, impacts)
    doubted = {node.unique_id for node in unchecked if node.kind != "var"}

    needs = list_run_needs(forecast.concerns)
    impact = Impact(
        nodes=dict(sorted(impacts.items())),
        broken=broken,
        affected=affected,
        full_refresh=needs.full_refresh,
        build_twice=needs.build_twice,
        fail_until_refresh=sorted({node.unique_id for node in broken if node.kind == "refresh"}),
        unchecked=unchecked,
    )
    return Assessment(
        impact=impact,
        concerns=forecast.concerns,
        variable_readers=variable_readers,
        unrecorded_readers=unrecorded_effects.readers,
        checked=[unique_id for unique_id in checked if unique_id not in doubted],
        children=followed.children,
        consumers={consumer.name: consumer.manifest for consumer in consumers},
        lost_join_keys=locate_lost_join_keys(followed.lost_join_keys, new, pair.files),
    )


def _find_moved(comparison: Comparison) -> set[str]:
    """Return the models, seeds and snapshots to whose relation an edit may have given another name."""
    moved = set()
    for change in comparison.changes:
        node = comparison.pair.local.nodes.get(change.unique_id)
        is_built = node is not None and node.enabled and node.type in RELATION_KINDS
        if is_built and change.may_be_edit and comparison.edits[change.unique_id].may_have_moved:
            moved.add(change.unique_id)
    return moved


def _follow_recorded_edges(
    comparison: Comparison, graph: LinkedGraph, moved: set[str], seeds: ChangedSeeds
) -> FollowedChange:
    """Find each node that may differ itself, and follow the change down from those."""
    old, new = comparison.projects.old, comparison.projects.new
    reported = {change.unique_id for change in comparison.changes if new.has(change.unique_id)}
    seeds_with_other_header = {
        seed for seed in comparison.large_seeds if new.has(seed) and _seems_to_have_other_header(new, graph, seed)
    }

    changed = reported | seeds_with_other_header
    for unique_id in new.manifest.nodes:
        if unique_id not in reported and _has_unreported_difference(old, new, unique_id):
            changed.add(unique_id)
    for unique_id in moved:  # A reader may write the name of the relation that moved.
        changed.update(graph.children.get(unique_id, ()))

    def judge(old_code: ModelCode, new_code: ModelCode) -> EditEffect:
        unique_id = new_code.unique_id
        if unique_id in seeds_with_other_header:
            return _OTHER_HEADER
        if unique_id in comparison.edited_files:
            return add_old_seed_columns(_OTHER_FILE, seeds, old_code, new_code)
        edit = comparison.edits[unique_id]
        var_change = comparison.variables.changed.get(unique_id)
        effect = judge_edit(
            comparison.pair,
            old_code,
            new_code,
            edit,
            is_reported=unique_id in reported,
            moved=moved,
            var_change=var_change,
        )
        return add_old_seed_columns(effect, seeds, old_code, new_code)

    with expect_parsing():
        return follow_change(old, new, graph, changed, judge, may_use_second_core=True)


def _seems_to_have_other_header(project: SqlProject, graph: LinkedGraph, seed: str) -> bool:
    """Return True if a large seed's file has another delimiter, or lacks a column that a reader names.

    A large seed has no checksum, so these are the only signs that its header has changed.
    """
    code = ModelCode(project, seed)
    if has_other_delimiter(code):
        return True
    relation = read_seed_columns(code)
    if relation is None:
        return False

    def judge(_old_code: ModelCode, new_code: ModelCode) -> EditEffect:
        return _OTHER_HEADER if new_code.node.type == "seed" else NO_EDIT

    # Suppose that the header has changed and nothing else has, and see whether a reader fails.
    trial = follow_change(project, project, graph, [seed], judge)
    if trial.breaks:
        return True
    # Beside a name that is not plain, a missing column is only a doubt.
    has_likely_failure = any(outcome.doubt and outcome.doubt.is_likely for outcome in trial.outcomes.values())
    return has_likely_failure and not relation.exact


def _has_unreported_difference(old: SqlProject, new: SqlProject, unique_id: str) -> bool:
    """Return True if a model or snapshot differs in a way that comparing the nodes takes for no change.

    A var may have changed a space in a string of the compiled SQL, or a contract the order of its columns.
    """
    old_node, new_node = old.manifest.nodes.get(unique_id), new.manifest.nodes[unique_id]
    if not old_node or old_node.fingerprint == new_node.fingerprint:
        return False
    if new_node.type not in ("model", "snapshot") or not new_node.enabled:
        return False
    old_code, new_code = ModelCode(old, unique_id), ModelCode(new, unique_id)
    if new_code.compiled and old_code.compiled and old_code.compiled.strip() != new_code.compiled.strip():
        return True
    return read_declared_columns(old_code) != read_declared_columns(new_code)


def _list_checked(followed: FollowedChange, impacts: Mapping[str, NodeImpact], doubted: Iterable[str]) -> list[str]:
    """Return the models, snapshots and tests that differ or read what does, less those at or below a doubt."""
    differing = {unique_id for unique_id, impact in impacts.items() if impact.effect != "none" or impact.reworded}
    reached = differing.union(*(followed.children.get(unique_id, ()) for unique_id in differing))
    checked = reached - find_reachable(doubted, followed.children).keys()
    nodes = followed.new.manifest.nodes
    return sorted(unique_id for unique_id in checked if nodes[unique_id].type in ("model", "snapshot", "test"))
