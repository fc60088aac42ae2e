"""The one entry point."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.commands.diff.impact.affected import affected_by
from manifest_guard.commands.diff.impact.code import Code, Project
from manifest_guard.commands.diff.impact.consumers import Consumer
from manifest_guard.commands.diff.impact.edits import edit_of
from manifest_guard.commands.diff.impact.findings import break_findings
from manifest_guard.commands.diff.impact.incrementals import sql_changes
from manifest_guard.commands.diff.impact.locating import sources_of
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
    walk = Walk(old, new, lambda before, after: edit_of(pair, before, after, by_id.get(after.unique_id)), {})
    walk.run([*by_id, *(key for key in pair.local.nodes if key not in by_id and _compiles_otherwise(old, new, key))])
    others = [Consumer(side, walk) for side in consumers]
    nodes = {key: walk.outcomes[key].impact for key in sorted(walk.outcomes)}
    concerns = concerns_of(pair, changes, sql_changes(walk))
    needs = needs_of(concerns)
    impact = Impact(
        nodes,
        [*sources_of(walk.accusations, new), *(each for other in others for each in other.broken())],
        [*affected_by(pair.local, nodes), *(each for other in others for each in other.affected())],
        needs.full_refresh,
        needs.build_twice,
    )
    sides: dict[str | None, Side] = {None: pair.local, **{other.name: other.side for other in others}}
    return Assessment(impact, list(break_findings(impact, sides, walk.children)), concerns)


def _compiles_otherwise(old: Project, new: Project, unique_id: str) -> bool:
    """For a node in which nothing else was found to differ: a variable may still have changed a space in a string."""
    before, after = old.side.nodes.get(unique_id), new.side.nodes[unique_id]
    if (
        not before
        or before.fingerprint == after.fingerprint
        or after.type not in ("model", "snapshot")
        or not after.enabled
    ):
        return False
    local = Code(new, unique_id).compiled.strip()
    return bool(local) and Code(old, unique_id).compiled.strip() not in ("", local)
