"""Finding the nodes whose columns in production may differ otherwise than the comparison of their SQL says."""

from manifest_guard.changes.comparison import Comparison
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.outcomes import SAME
from manifest_guard.impact.production.column_shifts import make_shift


def find_unsure_columns(comparison: Comparison, followed: FollowedChange) -> set[str]:
    """Return the nodes that may be reshaped only by the target, or by a var that production sets in its own way."""
    unsure: set[str] = set()
    for unique_id, outcome in followed.outcomes.items():
        if not outcome.is_reshaped:
            continue
        parents = [followed.builders[unique_id]] if unique_id in followed.builders else None
        parents = parents or followed.new.manifest.nodes[unique_id].parents
        var_change = comparison.variables.changed.get(unique_id)
        has_cause = (
            var_change is not None
            or _has_other_template(comparison, followed, unique_id)
            or any(followed.outcomes.get(parent, SAME).is_reshaped for parent in parents)
        )
        if not has_cause or not unsure.isdisjoint(parents) or (var_change and not var_change.is_certain):
            unsure.add(unique_id)
    return unsure


def _has_other_template(comparison: Comparison, followed: FollowedChange, unique_id: str) -> bool:
    """Return True if an edit, and not only the compiled SQL, shows why a node has other columns."""
    edit = comparison.edits[unique_id]
    if edit.is_new or edit.query_macros or edit.has_other_contract or unique_id.startswith("seed."):
        return True
    old, new = (project.manifest.entry(unique_id) for project in (followed.old, followed.new))
    return bool(old["raw_code"] != new["raw_code"])


def find_unsure_types(followed: FollowedChange) -> set[str]:
    """Return the nodes with a column that is made in another way, and whose exact type no cast or contract writes."""
    unsure: set[str] = set()
    for unique_id, outcome in followed.outcomes.items():
        if outcome.impact.effect == "none":
            continue
        # Only where both were parsed do a node's own columns show which of a parent's they are made of.
        parents = [parent for parent in followed.new.manifest.nodes[unique_id].parents if parent in unsure]
        is_hidden = any(not outcome.relations or not followed.outcomes[parent].relations for parent in parents)
        if is_hidden or (outcome.relations and make_shift(*outcome.relations).has_unproved_types()):
            unsure.add(unique_id)
    return unsure
