"""The one entry point."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.commands.diff.impact.affected import affected_by
from manifest_guard.commands.diff.impact.code import Code, Project
from manifest_guard.commands.diff.impact.consumers import Consumer
from manifest_guard.commands.diff.impact.edits import edit_of, has_moved
from manifest_guard.commands.diff.impact.findings import break_findings
from manifest_guard.commands.diff.impact.incrementals import sql_changes
from manifest_guard.commands.diff.impact.locating import sources_of
from manifest_guard.commands.diff.impact.tables import declared_columns
from manifest_guard.commands.diff.impact.walk import Walk
from manifest_guard.commands.diff.incremental_concerns import Concerns, concerns_of, needs_of
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import Side
from manifest_guard.findings import Finding
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import Impact


class Assessment(NamedTuple):
    impact: Impact
    findings: list[Finding]
    """The breaks."""
    concerns: Concerns
    """For the findings on incremental models."""


def assess_impact(
    pair: Pair, changes: Sequence[Change], consumers: Sequence[Side] = (), project_dir: Path | None = None
) -> Assessment:
    old, new = Project(pair.state, pair.local), Project(pair.local, pair.state, project_dir)
    by_id = {change.unique_id: change for change in changes if new.has(change.unique_id)}
    edited = (key for key, change in by_id.items() if change.kind in ("edit", "unknown") and old.has(key))
    elsewhere = (key for key in edited if old.side.nodes[key].relation != new.side.nodes[key].relation)
    moved = {key for key in elsewhere if has_moved(Code(old, key), Code(new, key))}
    walk = Walk(old, new, lambda before, after: edit_of(pair, before, after, by_id.get(after.unique_id), moved), {})
    unseen = [key for key in pair.local.nodes if key not in by_id and _differs_unseen(old, new, key)]
    walk.run([*by_id, *unseen, *(child for key in moved for child in walk.children.get(key, ()))])
    others = [Consumer(side, walk) for side in consumers]
    nodes = {key: walk.outcomes[key].impact for key in sorted(walk.outcomes)}
    of_incrementals = sql_changes(walk)
    concerns = concerns_of(pair, changes, of_incrementals)
    needs = needs_of(concerns)
    impact = Impact(
        nodes,
        [*sources_of(walk.accusations, new), *(each for other in others for each in other.broken())],
        [*affected_by(pair.local, nodes), *(each for other in others for each in other.affected())],
        needs.full_refresh,
        needs.build_twice,
        sorted(
            {reader for key in needs.full_refresh if key in of_incrementals for reader in of_incrementals[key].failing}
        ),
    )
    sides: dict[str | None, Side] = {None: pair.local, **{other.name: other.side for other in others}}
    return Assessment(impact, list(break_findings(impact, sides, walk.children)), concerns)


def _differs_unseen(old: Project, new: Project, unique_id: str) -> bool:
    """With no other difference, a variable may have changed a space in a string, or a contract its order."""
    before, after = old.side.nodes.get(unique_id), new.side.nodes[unique_id]
    if (
        not before
        or before.fingerprint == after.fingerprint
        or after.type not in ("model", "snapshot")
        or not after.enabled
    ):
        return False
    was, now = Code(old, unique_id), Code(new, unique_id)
    compiles_otherwise = bool(now.compiled and was.compiled) and was.compiled.strip() != now.compiled.strip()
    return compiles_otherwise or declared_columns(was) != declared_columns(now)
