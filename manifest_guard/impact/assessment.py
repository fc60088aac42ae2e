"""Assessing a change: following it down the graph, and gathering the effects, the breaks and the doubts."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from manifest_guard.changes.comparison import Comparison
from manifest_guard.engines.comparison.checks import DOWNSTREAM
from manifest_guard.impact.affected import affected_by
from manifest_guard.impact.consumers import Consumer
from manifest_guard.impact.edits import NO_EDIT, EditEffect, edit_of
from manifest_guard.impact.incremental_concerns import Concerns, concerns_of, list_run_needs
from manifest_guard.impact.incrementals import sql_changes
from manifest_guard.impact.locating import sources_of
from manifest_guard.impact.unchecked import add_comparison_doubts, unchecked_in
from manifest_guard.impact.unrecorded import UnrecordedParents
from manifest_guard.impact.variables import VariableReaders
from manifest_guard.impact.walk import Walk
from manifest_guard.impact.widening import Widening
from manifest_guard.manifest.entry import RELATION_KINDS
from manifest_guard.manifest.graph import Edges
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import Impact, UncheckedNode
from manifest_guard.sql.model_columns import has_other_delimiter, read_seed_columns
from manifest_guard.sql.model_tables import declared_columns
from manifest_guard.sql.models import ModelCode, SqlProject

_OTHER_HEADER = EditEffect(is_edit=True, effect="rows", reason="its header changed")


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """What a change does. `assess` makes it, or under `--no-impact` `assess_without_sql`."""

    impact: Impact | None
    """The effects, breaks and doubts, or None if no SQL was read."""
    concerns: Concerns
    """What the changed incremental models need beyond a normal run."""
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


def assess_without_sql(comparison: Comparison) -> Assessment:
    """Say the little that is known of a change when no SQL is read."""
    pair = comparison.pair
    concerns = concerns_of(pair, comparison.changes, {})
    return Assessment(impact=None, concerns=concerns, variable_readers=VariableReaders(pair))


def assess(comparison: Comparison, consumer_manifests: Sequence[ManifestIndex]) -> Assessment:
    """Read the SQL that a change reaches, in this project and in its consumers, and say what the change does."""
    pair, changes = comparison.pair, comparison.changes
    old = SqlProject(pair.state, pair.local)
    new = SqlProject(pair.local, pair.state, pair.files.first_line)
    moved = _find_moved(comparison)
    unrecorded = UnrecordedParents(pair, old, new)

    # Follow the change along the edges that the manifests record, reading the SQL.
    walk = _walk_changes(comparison, old, new, moved, unrecorded)
    consumers = [Consumer(manifest, walk) for manifest in consumer_manifests]
    incremental_changes = sql_changes(walk)
    concerns = concerns_of(pair, changes, incremental_changes)
    needs = list_run_needs(concerns)

    # Withdraw the proof from each node that the change reaches in another way.
    widening = Widening(walk, unrecorded)
    widening.through_unrecorded_parents(changes, moved)
    widening.through_dispatch(pair.macros.redirected)

    affected = list(affected_by(pair.local, widening.nodes))
    broken = sources_of(walk.accusations, new, pair.files)
    unchecked = unchecked_in(walk, changes, concerns, unrecorded, widening.unchecked)
    checked = walk.checked(widening.nodes, [*widening.hook_users, *(each.unique_id for each in unchecked)])
    for consumer in consumers:
        affected += consumer.affected()
        broken += consumer.broken()
        unchecked += consumer.unchecked()

    # Vars come last, so that a var which may not have changed makes no exposure affected and no node less checked.
    readers = VariableReaders(pair)
    widening.through_variables([*readers.models, *readers.inlining], comparison.lists[DOWNSTREAM])
    unchecked += (UncheckedNode(key, "var", "it reads a var whose old value is not known") for key in readers.models)
    unchecked = add_comparison_doubts(unchecked, comparison, widening.nodes)
    doubted = {each.unique_id for each in unchecked if each.kind != "var"}

    fail_until_refresh: set[str] = set()
    for key in needs.full_refresh:
        if key in incremental_changes:
            fail_until_refresh.update(incremental_changes[key].failing)

    impact = Impact(
        nodes=dict(sorted(widening.nodes.items())),
        broken=broken,
        affected=affected,
        full_refresh=needs.full_refresh,
        build_twice=needs.build_twice,
        fail_until_refresh=sorted(fail_until_refresh),
        unchecked=unchecked,
    )
    return Assessment(
        impact=impact,
        concerns=concerns,
        variable_readers=readers,
        unrecorded_readers=widening.readers,
        checked=[key for key in checked if key not in doubted],
        children=walk.children,
        consumers={consumer.name: consumer.manifest for consumer in consumers},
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


def _walk_changes(
    comparison: Comparison, old: SqlProject, new: SqlProject, moved: set[str], unrecorded: UnrecordedParents
) -> Walk:
    """Compare the SQL of each node that may differ itself, and of each node below one."""
    changes = {change.unique_id: change for change in comparison.changes if new.has(change.unique_id)}
    reheaded = set(_seeds_that_fail_readers(new, comparison.large_seeds, unrecorded))

    def judge_edit(old_code: ModelCode, new_code: ModelCode) -> EditEffect:
        if new_code.unique_id in reheaded:
            return _OTHER_HEADER
        key = new_code.unique_id
        return edit_of(comparison.pair, old_code, new_code, comparison.edits[key], key in changes, moved)

    walk = Walk(old, new, judge_edit, {})
    walk.add_builders(unrecorded.builders)
    unseen = [key for key in new.manifest.nodes if key not in changes and _differs_unseen(old, new, key)]
    readers_of_moved = [child for key in moved for child in walk.children.get(key, ())]
    walk.run([*changes, *unseen, *reheaded, *readers_of_moved])
    return walk


def _seeds_that_fail_readers(
    new: SqlProject, large_seeds: Sequence[str], unrecorded: UnrecordedParents
) -> Iterator[str]:
    """A large seed has no checksum, so the one sign of a new header is a reader that names a column which it lacks."""
    for seed in filter(new.has, large_seeds):
        code = ModelCode(new, seed)
        if has_other_delimiter(code):
            yield seed
        elif relation := read_seed_columns(code):
            trial = Walk(new, new, lambda _, each: _OTHER_HEADER if each.node.type == "seed" else NO_EDIT, {})
            trial.add_builders(unrecorded.builders)
            trial.run([seed])
            # Beside a name that is not plain, a missing column is only a doubt.
            is_doubted = any(each.doubt and each.doubt.is_likely for each in trial.outcomes.values())
            if trial.accusations or (is_doubted and not relation.exact):
                yield seed


def _differs_unseen(old: SqlProject, new: SqlProject, unique_id: str) -> bool:
    """With no other difference, a variable may have changed a space in a string, or a contract its order."""
    before, after = old.manifest.nodes.get(unique_id), new.manifest.nodes[unique_id]
    if (
        not before
        or before.fingerprint == after.fingerprint
        or after.type not in ("model", "snapshot")
        or not after.enabled
    ):
        return False
    was, now = ModelCode(old, unique_id), ModelCode(new, unique_id)
    compiles_otherwise = bool(now.compiled and was.compiled) and was.compiled.strip() != now.compiled.strip()
    return compiles_otherwise or declared_columns(was) != declared_columns(now)
