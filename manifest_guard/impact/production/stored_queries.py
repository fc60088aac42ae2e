"""What a normal run does with a materialized view, a dynamic table or the like, whose query the warehouse keeps."""

from collections.abc import Iterator
from contextlib import suppress

from manifest_guard.changes.comparison import Comparison
from manifest_guard.engines.kept_relations import BINDING_ADAPTERS, REBUILT_MATERIALIZATIONS
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.effects import has_other_shape, name_columns
from manifest_guard.impact.outcomes import SAME
from manifest_guard.impact.production.column_shifts import ColumnShift
from manifest_guard.impact.production.concerns import Trouble
from manifest_guard.impact.production.dependent_views import list_dropping_parents
from manifest_guard.impact.production.kept_nodes import KeptNode
from manifest_guard.impact.production.other_troubles import describe_other_logic, has_other_logic, has_other_query_text
from manifest_guard.manifest.graph import find_neighbours
from manifest_guard.results.changes import Change
from manifest_guard.results.sentences import as_node, say
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.relations import UnreadableError


def is_made_anew(comparison: Comparison, followed: FollowedChange | None, kept: KeptNode) -> bool:
    """Return True if the deploy replaces the relation after all: for a changed config, or along with a parent."""
    assert kept.row is not None
    for key in kept.list_changed_configs(kept.row.replacing_configs):
        if kept.setting == "apply" and kept.setup.config.get(key) not in (None, "AUTO"):
            return True
    if not kept.row.is_remade_with_parent:
        return False
    local = comparison.pair.local.nodes
    for parent in list_dropping_parents(kept.old.project, kept.unique_id):
        if parent not in local or local[parent].materialized not in ("table", "view"):
            continue
        differs = followed is not None and followed.outcomes.get(parent, SAME).impact.effect != "none"
        if (differs or comparison.is_edited(parent)) and not comparison.edits[parent].may_have_moved:
            return True
    return False


def may_be_made_anew(kept: KeptNode) -> bool:
    """Return True if some deploys replace the relation, as one that rebuilds every table does on Postgres."""
    assert kept.row is not None
    if kept.setting == "apply" and kept.list_changed_configs(kept.row.replacing_configs):
        return True
    is_bound = kept.setup.adapter in BINDING_ADAPTERS
    return is_bound and bool(list_dropping_parents(kept.old.project, kept.unique_id))


class StoredQuery:
    """A judge of whether the query that the warehouse keeps is still the model's."""

    def __init__(
        self,
        comparison: Comparison,
        followed: FollowedChange | None,
        kept: KeptNode,
        change: Change | None,
        shift: ColumnShift | None,
    ) -> None:
        assert kept.row is not None
        self._pair = comparison.pair
        self._followed = followed
        self._kept = kept
        self._change = change
        self._has_other_parents = _has_other_parents_in_query(comparison, followed, kept)
        is_edited = change is not None and has_other_query_text(self._pair, kept, change)
        self._has_other_text = is_edited or self._has_other_parents
        self._is_reshaped = shift is not None and has_other_shape(shift.table, shift.new)
        # Postgres writes a `*` out when it stores the query.
        self.may_follow_star = self._is_reshaped and not self._has_other_text and not kept.row.is_remade_with_parent
        """Whether the same text gives other columns, which some warehouses take on by themselves."""

    def find_troubles(self, *, has_break: bool) -> list[Trouble]:
        """Return what comes of the old query. `has_break` says that the run is already known to fail."""
        kept = self._kept
        if self.may_follow_star:
            return [Trouble("doubt", "its * stands for other columns: the warehouse may keep the old ones, or stop")]
        sql = self._followed.kept_comparisons.get(kept.unique_id) if self._followed else None
        troubles: list[Trouble] = []
        if kept.run.gains == "ignores" and self._followed and sql and sql.old:
            troubles += _find_old_query_troubles(self._followed, kept, sql.old)
        is_outdated = (
            self._is_reshaped or self._has_other_parents or has_other_logic(self._pair, kept, self._change, sql)
        )
        is_noticed = self._has_other_text and kept.run.logic == "fails"  # dbt compares the text, whatever it means.
        if (is_outdated or is_noticed) and not has_break and (trouble := describe_other_logic(kept)):
            troubles.append(trouble)
        return troubles


def _has_other_parents_in_query(comparison: Comparison, followed: FollowedChange | None, kept: KeptNode) -> bool:
    """Return True if the compiled query differs through a parent: one that moved, or an ephemeral one's edit."""
    local = comparison.pair.local
    for parent in find_neighbours([kept.unique_id], comparison.graph.parents, local.is_ephemeral):
        if parent not in local.nodes or not comparison.is_edited(parent):
            continue
        if comparison.edits[parent].has_moved or comparison.edits[parent].is_new:
            return True
        differs = followed is None or followed.outcomes.get(parent, SAME).impact.effect != "none"
        if differs and (local.is_ephemeral(parent) or local.nodes[parent].type == "source"):
            return True
    return False


def _find_old_query_troubles(followed: FollowedChange, kept: KeptNode, old: ModelTable) -> Iterator[Trouble]:
    """Yield a trouble if the query that stays reads a column which a parent has lost."""
    with suppress(UnreadableError):
        faults = evaluate_table(kept.old, old.rendering, followed.relations.find_new_columns).query.certain_faults
        for parent in kept.old.node.parents:
            lost = followed.outcomes.get(parent, SAME).lost_columns
            names = {
                fault.name
                for fault in faults
                if fault.kind == "column" and fault.key in lost and parent in fault.origins
            }
            if names:
                message = say(
                    "its old query stays, and reads the {} that {} loses", name_columns(sorted(names)), as_node(parent)
                )
                # A parent that is kept itself may go on with the column.
                is_gone = followed.new.manifest.nodes[parent].materialized in REBUILT_MATERIALIZATIONS
                advice = "Only full_refresh: true avoids that, by rebuilding it in every run."
                yield Trouble("break" if is_gone else "doubt", message, "" if kept.is_locked else advice)
