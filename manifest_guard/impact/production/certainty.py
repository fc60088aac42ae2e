"""Finding where production may differ from what the manifests show, so that a failure there is only a doubt."""

from collections.abc import Sequence, Set
from functools import cached_property

from manifest_guard.changes.comparison import Comparison
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.outcomes import SAME
from manifest_guard.impact.production.column_shifts import make_shift
from manifest_guard.impact.production.concerns import Causes, Trouble
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.impact.production.stored_queries import may_be_made_anew
from manifest_guard.results.sentences import say


class Certainty:
    """What keeps the troubles of one change from being certain. With no `followed`, no SQL was read."""

    def __init__(self, comparison: Comparison, followed: FollowedChange | None) -> None:
        self._comparison = comparison
        self._followed = followed
        self._excused: Causes = 0
        """The nodes with old columns that production may make anew after all."""
        self._breaking: Causes = 0

    def weigh(self, kept: KeptNode, troubles: Sequence[Trouble], as_cause: Causes) -> list[Trouble]:
        """Return a node's troubles, with a doubt for each break that production may escape. Give it parents first.

        `as_cause` is what stands for the node among the `stale_causes` of those below it.
        """
        if as_cause and self._find_excuse(kept):
            self._excused |= as_cause
        weighed = [self._weigh_break(kept, trouble) if trouble.weight == "break" else trouble for trouble in troubles]
        if any(trouble.weight == "break" for trouble in weighed):
            self._breaking |= as_cause
        return weighed

    def _weigh_break(self, kept: KeptNode, trouble: Trouble) -> Trouble:
        may_be_fresh = bool(self._excused & trouble.stale_causes)
        if trouble.is_deferred:
            trouble = trouble._replace(message=say("{}, once what it reads has its new columns", trouble.message))
            if not kept.is_locked:  # The plan refreshes it along with them.
                return trouble._replace(weight="doubt" if may_be_fresh else "warning")
            # A node above it that breaks must get its new columns, by a refresh or by a config.
            if not self._breaking & trouble.stale_causes:
                return trouble._replace(weight="doubt")
        elif may_be_fresh:
            return trouble._replace(
                weight="doubt", message=say("{}, unless what it reads is made anew", trouble.message)
            )
        if excuse := self._find_excuse(kept):
            return trouble._replace(weight="doubt", message=say("{}, unless {}", trouble.message, excuse))
        return trouble if self._followed else trouble._replace(weight="doubt")

    def _find_excuse(self, kept: KeptNode) -> str:
        """Return how production may escape a failure that the manifests show, or "" if it cannot."""
        if kept.row is None:
            return "its own statements avoid that"
        if kept.edit.may_have_moved:
            return "production builds it under a new name"
        if kept.unique_id in self._unsure_columns:
            return "production's target or vars give it other columns"
        if kept.stores_query and may_be_made_anew(kept):
            return "the deploy replaces it, as by rebuilding a table that it reads"
        if self._followed and kept.new.project.side_effects.may_prepare_table(kept.new.entry, kept.new.table_name):
            return "a hook alters the table first"
        return ""

    @cached_property
    def _unsure_columns(self) -> Set[str]:
        return _find_unsure_columns(self._comparison, self._followed) if self._followed else set()

    @cached_property
    def unsure_types(self) -> Set[str]:
        """The nodes that may have a column of another type, though no cast shows one."""
        return _find_unsure_types(self._followed) if self._followed else set()


def _find_unsure_columns(comparison: Comparison, followed: FollowedChange) -> set[str]:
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
    if unique_id in followed.new.dropped_columns:
        return True
    old, new = (project.manifest.entry(unique_id) for project in (followed.old, followed.new))
    return bool(old["raw_code"] != new["raw_code"])


def _find_unsure_types(followed: FollowedChange) -> set[str]:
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
