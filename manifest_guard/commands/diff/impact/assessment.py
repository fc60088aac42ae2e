"""The one entry point."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.commands.diff.impact.affected import affected_by
from manifest_guard.commands.diff.impact.code import ModelCode, SqlProject
from manifest_guard.commands.diff.impact.consumers import Consumer
from manifest_guard.commands.diff.impact.edits import NO_EDIT, Edit, edit_of, has_moved
from manifest_guard.commands.diff.impact.findings import break_findings
from manifest_guard.commands.diff.impact.incrementals import sql_changes
from manifest_guard.commands.diff.impact.locating import sources_of
from manifest_guard.commands.diff.impact.seeds import has_other_delimiter, seed_relation
from manifest_guard.commands.diff.impact.tables import declared_columns
from manifest_guard.commands.diff.impact.unchecked import unchecked_in
from manifest_guard.commands.diff.impact.unrecorded import UnrecordedParents
from manifest_guard.commands.diff.impact.walk import Walk
from manifest_guard.commands.diff.impact.widening import Widening
from manifest_guard.commands.diff.incremental_concerns import Concerns, concerns_of, needs_of
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.findings import Finding
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import Impact, Unchecked

_OTHER_HEADER = Edit(is_edit=True, effect="rows", reason="its header changed")


class Blindness(NamedTuple):
    """What may have changed though the two manifests do not differ."""

    variable_readers: Sequence[str]
    inlining_readers: Sequence[str]
    """The nodes that inline an ephemeral one of those."""
    selected: Sequence[str]
    """The nodes that dbt selects for the change."""
    large_seeds: Sequence[str]


class Assessment(NamedTuple):
    impact: Impact
    findings: list[Finding]
    """The breaks."""
    concerns: Concerns
    """For the findings on incremental models."""
    unrecorded_readers: Collection[str]
    """The nodes that differ through a parent which dbt does not know of."""
    checked: Sequence[str]
    """The nodes that the change reaches, less those at or below a doubt."""


def assess_impact(
    pair: Pair,
    changes: Sequence[Change],
    blindness: Blindness,
    consumers: Sequence[ManifestIndex],
    project_dir: Path | None,
) -> Assessment:
    old, new = SqlProject(pair.state, pair.local), SqlProject(pair.local, pair.state, project_dir)
    by_id = {change.unique_id: change for change in changes if new.has(change.unique_id)}
    edited = (key for key, change in by_id.items() if change.kind in ("edit", "unknown") and old.has(key))
    elsewhere = (key for key in edited if old.side.nodes[key].relation != new.side.nodes[key].relation)
    moved = {key for key in elsewhere if has_moved(ModelCode(old, key), ModelCode(new, key))}
    unrecorded = UnrecordedParents(pair, old, new)
    reheaded = set(_seeds_that_fail_readers(new, blindness.large_seeds, unrecorded))

    def edit_between(before: ModelCode, after: ModelCode) -> Edit:
        if after.unique_id in reheaded:
            return _OTHER_HEADER
        return edit_of(pair, before, after, by_id.get(after.unique_id), moved)

    walk = Walk(old, new, edit_between, {})
    walk.add_builders(unrecorded.builders)
    unseen = [key for key in pair.local.nodes if key not in by_id and _differs_unseen(old, new, key)]
    walk.run([*by_id, *unseen, *reheaded, *(child for key in moved for child in walk.children.get(key, ()))])
    others = [Consumer(side, walk) for side in consumers]
    of_incrementals = sql_changes(walk)
    concerns = concerns_of(pair, changes, of_incrementals)
    needs = needs_of(concerns)

    widening = Widening(walk, unrecorded)
    widening.through_unrecorded_parents(changes, moved)
    widening.through_dispatch(pair.macros.redirected)
    affected = [*affected_by(pair.local, widening.nodes), *(each for other in others for each in other.affected())]
    unchecked = unchecked_in(walk, changes, concerns, unrecorded, widening.unchecked)
    checked = walk.checked(widening.nodes, [*widening.hook_users, *(each.unique_id for each in unchecked)])
    unchecked += (each for other in others for each in other.unchecked())
    widening.through_variables([*blindness.variable_readers, *blindness.inlining_readers], blindness.selected)
    unchecked += (
        Unchecked(key, "var", "it reads a var whose old value is not known") for key in blindness.variable_readers
    )

    failing = (of_incrementals[key].failing for key in needs.full_refresh if key in of_incrementals)
    impact = Impact(
        dict(sorted(widening.nodes.items())),
        [*sources_of(walk.accusations, new), *(each for other in others for each in other.broken())],
        affected,
        needs.full_refresh,
        needs.build_twice,
        sorted({reader for readers in failing for reader in readers}),
        unchecked,
    )
    sides: dict[str | None, ManifestIndex] = {None: pair.local, **{other.name: other.side for other in others}}
    return Assessment(impact, list(break_findings(impact, sides, walk.children)), concerns, widening.readers, checked)


def _seeds_that_fail_readers(
    new: SqlProject, large_seeds: Sequence[str], unrecorded: UnrecordedParents
) -> Iterator[str]:
    """A large seed has no checksum, so the one sign of a new header is a reader that names a column which it lacks."""
    for seed in filter(new.has, large_seeds):
        code = ModelCode(new, seed)
        if has_other_delimiter(code):
            yield seed
        elif relation := seed_relation(code):
            trial = Walk(new, new, lambda _, each: _OTHER_HEADER if each.node.type == "seed" else NO_EDIT, {})
            trial.add_builders(unrecorded.builders)
            trial.run([seed])
            # Beside a name that is not plain, a missing column is only a doubt.
            is_doubted = any(each.doubt and each.doubt.is_likely for each in trial.outcomes.values())
            if trial.accusations or (is_doubted and not relation.exact):
                yield seed


def _differs_unseen(old: SqlProject, new: SqlProject, unique_id: str) -> bool:
    """With no other difference, a variable may have changed a space in a string, or a contract its order."""
    before, after = old.side.nodes.get(unique_id), new.side.nodes[unique_id]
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
