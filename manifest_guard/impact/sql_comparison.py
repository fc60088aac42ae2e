"""Comparing the old and the new SQL of one node, given the outcomes of its parents.

`SqlComparer` chooses which form of the code to read, evaluates it on both sides, and gathers the node's effect, breaks
and doubt. `explain_outcome` then says whether the node's own edit or a parent is behind the difference.
"""

from collections import ChainMap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from manifest_guard.impact.break_lines import LocatedBreak
from manifest_guard.impact.breaks import find_contract_breaks, find_query_breaks, find_watermark_breaks
from manifest_guard.impact.code_forms import (
    RenderingPair,
    is_edited_in_untaken_branch,
    rank_renderings,
)
from manifest_guard.impact.doubts import DoubtFinder
from manifest_guard.impact.edits import EditEffect
from manifest_guard.impact.effects import (
    ColumnChanges,
    describe_impact,
    find_column_changes,
    guess_new_name,
    has_other_shape,
    make_column_namer,
)
from manifest_guard.impact.outcomes import (
    NEW,
    OLD,
    SAME,
    Doubt,
    EvaluatedNode,
    LostColumn,
    NodeOutcome,
    Outcomes,
    ParentRelations,
    RelationPair,
    inherit_outcome,
)
from manifest_guard.impact.repeated_names import rule_out_removed_names
from manifest_guard.manifest.jinja import pieces, tokens
from manifest_guard.results.impact import NodeImpact, Phrase
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import Holder, Relation, UnknownColumns, UnreadableError
from manifest_guard.sql.results import differs_only_in_layout, is_reworded
from manifest_guard.sql.templates.rendering import Rendering
from manifest_guard.words import join_some, short_name

# Guessing a column's new name is slow, so it is done for only this many of a node's lost columns.
_MOST_GUESSED_RENAMES = 50


class SqlComparison(NamedTuple):
    """All that comparing the SQL of one node has shown."""

    outcome: NodeOutcome
    breaks: list[LocatedBreak]
    old: ModelTable | None
    """None for a new node."""
    new: ModelTable
    edit_alone: ModelTable | None = None
    """The new code over the old parents, so that only the node's own edit sets it apart from `old`.

    None if the node is new, or its code is the same.
    """
    hidden_difference: str = ""
    """A difference in the node's code that the compared SQL does not show, as a phrase."""


class SqlComparer:
    """A comparer of one node's SQL at a time. Its methods raise UnreadableError for SQL that they cannot read."""

    def __init__(self, state: SqlProject, outcomes: Outcomes, relations: ParentRelations) -> None:
        """`outcomes` is not copied. By the time that a node is compared, it must hold those of the node's parents."""
        self._outcomes = outcomes
        self._relations = relations
        self._doubts = DoubtFinder(state, outcomes, relations)

    def check_new_node(self, code: ModelCode) -> SqlComparison:
        """Read the SQL of a node that the state lacks, for its columns, its breaks and its doubt."""
        _refuse_python(code)
        new = self._evaluate(code, code.best_rendering(), NEW, with_names=True)
        relation = new.table.relation
        assert code.project.dialect is not None
        spell = make_column_namer(code.project.dialect, relation)
        outcome = NodeOutcome(
            NodeImpact("rows", added=[spell(key) for key in relation.named], phrases=[Phrase("new")]),
            relations=RelationPair(relation.with_rows("absent"), relation),
            doubt=self._doubts.find_main_doubt(None, new, spell),
            new_functions=frozenset(new.table.query.trace.unknown_functions),
        )
        breaks = self._find_breaks(None, new, outcome, is_edited=True)
        return SqlComparison(outcome, breaks, old=None, new=new.table)

    def compare(self, old_code: ModelCode, new_code: ModelCode, edit: EditEffect) -> SqlComparison:
        """Compare a node that both manifests have, in the best form of its code that can be read."""
        _refuse_python(old_code, new_code)
        failure = UnreadableError()
        for renderings in rank_renderings(old_code, new_code, edit):
            try:
                return self._compare_renderings(old_code, new_code, edit, renderings)
            except UnreadableError as error:
                failure = error
        raise failure

    def _compare_renderings(
        self, old_code: ModelCode, new_code: ModelCode, edit: EditEffect, renderings: RenderingPair
    ) -> SqlComparison:
        """Compare a node in one form of its code."""
        # Finding the column names of the parents means parsing them, so the first try does without.
        old = self._evaluate(old_code, renderings.old, OLD, with_names=False)
        new = self._evaluate(new_code, renderings.new, NEW, with_names=False)
        with_names = self._needs_parents_column_names(old, new, edit)
        if with_names:
            old = self._evaluate(old_code, renderings.old, OLD, with_names=True)
            new = self._evaluate(new_code, renderings.new, NEW, with_names=True)

        assert new_code.project.dialect is not None
        spell = make_column_namer(new_code.project.dialect, new.table.relation, old.table.relation)
        changes = find_column_changes(old.table.relation, new.table.relation)
        impact = describe_impact(old.table, new.table, changes, spell)
        new = rule_out_removed_names(old, new, changes.removed)
        if changes.removed and (edit.may_have_old_vars or _may_still_have_columns(old, new, changes.removed)):
            new = _add_unknown_columns(new)
        outcome = self.make_outcome(new_code, RelationPair(old.table.relation, new.table.relation), impact, changes)
        new_functions = new.table.query.trace.unknown_functions - old.table.query.trace.unknown_functions
        outcome = outcome._replace(new_functions=frozenset(new_functions))

        breaks = self._find_breaks(old, new, outcome, is_edited=edit.code_differs)
        hidden_difference = renderings.hidden_difference
        if renderings.is_borrowed or hidden_difference:
            breaks = [found for found in breaks if not _may_come_from_variable(found, new_code)]
        if breaks and edit.may_have_old_vars:
            breaks = self._keep_breaks_under_any_vars(breaks, old, new_code, outcome, edit)
        seems_harmless = impact.effect == "none" and edit.template_differs and not hidden_difference
        if seems_harmless and is_edited_in_untaken_branch(old_code, new_code):
            hidden_difference = "it was edited in a branch that these vars or this target do not take"

        if hidden_difference:
            outcome = _make_unknown(outcome, Doubt("jinja", hidden_difference))
        elif doubt := self._doubts.find_main_doubt(old, new, spell):
            if doubt.is_likely and impact.effect in ("none", "columns"):
                outcome = _make_unknown(outcome, doubt)
            else:
                outcome = outcome._replace(doubt=doubt)

        edit_alone = None
        if edit.code_differs:
            edit_alone = self._evaluate_over_old_parents(old_code, new, with_names=with_names)
        return SqlComparison(outcome, breaks, old.table, new.table, edit_alone, hidden_difference)

    def _keep_breaks_under_any_vars(
        self, breaks: list[LocatedBreak], old: EvaluatedNode, code: ModelCode, outcome: NodeOutcome, edit: EditEffect
    ) -> list[LocatedBreak]:
        """Return those of a node's breaks that it has whatever the value of the vars that seem to have changed."""
        assert edit.var_change is not None
        try:
            new = self._evaluate(code, code.render(edit.var_change.names), NEW, with_names=True)
        except UnreadableError:
            return []
        certain = self._find_breaks(old, new, outcome, is_edited=True)
        names = {(found.broken.kind, found.broken.column) for found in certain}
        return [found for found in breaks if (found.broken.kind, found.broken.column) in names]

    def _evaluate(self, code: ModelCode, rendering: Rendering, side: int, *, with_names: bool) -> EvaluatedNode:
        """Evaluate a node's code over its parents as they are on the `OLD` or the `NEW` side."""
        find_relation = partial(self._relations.find_relation, side=side, with_names=with_names)
        return EvaluatedNode(code, evaluate_table(code, rendering, find_relation))

    def _evaluate_over_old_parents(self, old_code: ModelCode, new: EvaluatedNode, *, with_names: bool) -> ModelTable:
        """Return the table that the new code would give if no parent had changed."""
        if all(self._outcomes.get(parent, SAME).impact.effect == "none" for parent in new.code.node.parents):
            return new.table
        former_ids = _find_renamed_parents(old_code, new.code)

        def find_old_relation(parent: str) -> Relation:
            return self._relations.find_relation(former_ids.get(parent, parent), OLD, with_names=with_names)

        return evaluate_table(new.code, new.table.rendering, find_old_relation)

    def _needs_parents_column_names(self, old: EvaluatedNode, new: EvaluatedNode, edit: EditEffect) -> bool:
        """Return True if the answer could be sharper with the column names of the parents that were not parsed.

        `old` and `new` were evaluated with the columns of those parents unknown.
        """
        parents = new.code.node.parents
        outcomes = [self._outcomes.get(parent) for parent in parents if self._relations.can_find_columns(parent)]
        are_all_parsed = all(outcome and outcome.relations for outcome in outcomes)
        had_star_from_dropped_parent = not old.table.query.relation.origins.issubset(parents)
        if are_all_parsed and not had_star_from_dropped_parent:
            return False  # There is nothing more to learn.

        before, after = old.table.query.trace, new.table.query.trace
        has_same_result = old.table.relation == new.table.relation and before.computed == after.computed
        if has_same_result and before.guessed == after.guessed:
            # All that is left to learn is whether a bare name has become ambiguous.
            return before.contested != after.contested
        if edit.code_differs or before.is_coarse or after.is_coarse or after.assumptions - before.assumptions:
            return True

        # The code is the same, so only a reshaped parent matters: if this node passes unknown columns on, or if a
        # name that came or went is one that the query could not place for certain.
        unplaced = before.guessed | before.contested | after.guessed | after.contested
        reshaped = [outcome for outcome in outcomes if outcome and outcome.is_reshaped]
        return any(new.table.relation.unknown_runs or outcome.added_or_removed & unplaced for outcome in reshaped)

    def make_outcome(
        self, code: ModelCode, relations: RelationPair, impact: NodeImpact, changes: ColumnChanges
    ) -> NodeOutcome:
        """Return the impact together with what the node's children need to know of its columns."""
        before, after = relations
        differing_columns = None
        if not changes.unnamed_differ:
            differing_columns = frozenset([*changes.added, *changes.removed, *changes.changed])
        return NodeOutcome(
            impact,
            relations=relations,
            is_reshaped=has_other_shape(before, after),
            added_or_removed=frozenset([*changes.added, *changes.removed]),
            removed_or_retyped=frozenset([*changes.removed, *changes.retyped]),
            lost_columns=self._find_lost_columns(code, before, after, changes),
            differing_columns=differing_columns,
        )

    def _find_lost_columns(
        self, code: ModelCode, old: Relation, new: Relation, changes: ColumnChanges
    ) -> dict[str, LostColumn]:
        """Return the removed columns that the new relation certainly lacks, each with the node that first lost it."""
        assert code.project.dialect is not None
        spell = make_column_namer(code.project.dialect, new)
        parents = [self._outcomes[parent] for parent in code.node.parents if parent in self._outcomes]
        lost = {}
        for position, key in enumerate(filter(new.lacks, changes.removed)):
            lost_upstream = [parent.lost_columns[key] for parent in parents if key in parent.lost_columns]
            if lost_upstream:
                lost[key] = lost_upstream[0]
                continue
            new_name = None
            if position < _MOST_GUESSED_RENAMES:
                new_name = guess_new_name(key, changes, old, new)
            if new_name:
                new_name = spell(new_name)
            lost[key] = LostColumn(code.unique_id, new_name)
        return lost

    def _find_breaks(
        self, old: EvaluatedNode | None, new: EvaluatedNode, outcome: NodeOutcome, *, is_edited: bool
    ) -> list[LocatedBreak]:
        """Return the breaks in the node's query and its contract."""
        if new.code.node.type == "analysis":  # dbt never runs one.
            return []
        # ChainMap is typed for mutable maps, but nothing is written through this one.
        outcomes = ChainMap({new.code.unique_id: outcome}, self._outcomes)  # type: ignore[arg-type]
        return [
            *find_query_breaks(old, new, outcomes, self._relations.find_new_columns, is_edited=is_edited),
            *find_watermark_breaks(new, outcome),
            *find_contract_breaks(old, new),
        ]


def _refuse_python(*codes: ModelCode) -> None:
    """Raise UnreadableError if any of these is a Python model."""
    if any(code.is_python for code in codes):
        raise UnreadableError("it is a Python model")


def _make_unknown(outcome: NodeOutcome, doubt: Doubt) -> NodeOutcome:
    """Return the outcome with this doubt, and with an `unknown` effect that has the doubt as its reason."""
    impact = outcome.impact._replace(effect="unknown", phrases=[Phrase(doubt.reason)])
    return outcome._replace(doubt=doubt).with_other_rows(impact)


def _may_still_have_columns(old: EvaluatedNode, new: EvaluatedNode, removed: Sequence[str]) -> bool:
    """Return True if the new table may get a column that seems removed from somewhere that its SQL does not show."""
    # A hook may add columns, and the hooks were edited.
    if new.code.may_have_more_columns and old.code.node.hook_sql != new.code.node.hook_sql:
        return True
    # A hook or the materialization may add one of these very columns.
    if any(new.code.may_be_given_column(key) for key in removed):
        return True
    # The query may give more columns than it shows, as through a macro or an unnested struct. That counts only if it
    # did not before, or has gained Jinja that was not understood.
    if new.table.query.relation.exact:
        return False
    has_new_unread_jinja = bool(new.table.rendering.unknowns - old.table.rendering.unknowns)
    return old.table.query.relation.exact or has_new_unread_jinja


def _add_unknown_columns(node: EvaluatedNode) -> EvaluatedNode:
    """Return the node with unknown columns after its others, so that no reader is said to break for lack of one."""
    relation = node.table.relation
    unknown = UnknownColumns(relation.whole, holder=Holder(node.code.unique_id))
    table = node.table._replace(relation=replace(relation, items=[*relation.items, unknown]))
    return EvaluatedNode(node.code, table)


def _may_come_from_variable(found: LocatedBreak, code: ModelCode) -> bool:
    """Return True if the break is a missing column that the node's template and macros do not spell out.

    A var may then give the name, and may have changed along with the column.
    """
    if found.broken.kind != "column":
        return False
    texts = [code.raw]
    with suppress(UnreadableError):
        texts += [variant.marked for variant in code.as_written().variants]
    return not any(found.clue.word.lower() in text.lower() for text in texts)


def _find_renamed_parents(old_code: ModelCode, new_code: ModelCode) -> dict[str, str]:
    """Return the id in the state of each new parent that has the very code of a parent which is gone."""
    old, new = old_code.project, new_code.project
    gone_by_code = {}
    for parent in old_code.node.parents:
        if old.has(parent) and not new.has(parent):
            gone_by_code[ModelCode(old, parent).raw] = parent
    if not gone_by_code:
        return {}
    former_ids = {}
    for parent in new_code.node.parents:
        if new.has(parent) and not old.has(parent):
            raw = ModelCode(new, parent).raw
            if raw and raw in gone_by_code:
                former_ids[parent] = gone_by_code[raw]
    return former_ids


def explain_outcome(
    comparison: SqlComparison, old: ModelCode, new: ModelCode, edit: EditEffect, differing_parents: Outcomes
) -> NodeOutcome:
    """Return a compared node's outcome, saying whether its own edit or a parent is behind the difference."""
    outcome, impact = comparison.outcome, comparison.outcome.impact
    if impact.effect == "none":
        if not edit.template_differs:
            return SAME._replace(doubt=outcome.doubt)
        return NodeOutcome(_describe_same_result(comparison, old, new, differing_parents), doubt=outcome.doubt)

    with_other_rows = {parent: found for parent, found in differing_parents.items() if found.has_other_rows}
    inherited = inherit_outcome(with_other_rows).impact
    gained_parents = sorted(set(new.node.parents) - set(old.node.parents))
    # Where the rows differ, the first phrase says why. A parent may be a better reason.
    column_phrases = impact.phrases[1:]
    if outcome.has_other_rows and inherited.effect != "none" and not _does_edit_change_rows(comparison):
        impact = impact._replace(effect=inherited.effect, phrases=[*inherited.phrases, *column_phrases])
    elif impact.effect == "rows" and gained_parents:
        names = join_some([short_name(parent) for parent in gained_parents])
        impact = impact._replace(phrases=[Phrase(f"it now reads {names}", is_about_rows=True), *column_phrases])

    # Jinja that was not understood may be why the effect is not known, and may read a column that is gone.
    is_unknown_by_itself = impact.effect == "unknown" and inherited.effect != "unknown"
    has_parent_lost_column = any(parent.lost_columns for parent in differing_parents.values())
    is_obscured = comparison.new.query.trace.has_opaque and (is_unknown_by_itself or has_parent_lost_column)
    impact = impact._replace(edited=_does_edit_change_table(comparison), understood=not is_obscured)
    return outcome._replace(impact=impact)


def _does_edit_change_table(comparison: SqlComparison) -> bool:
    """Return True if the node's table may differ even if its parents were the same."""
    if comparison.hidden_difference:
        return True
    old, edited = comparison.old, comparison.edit_alone
    return old is not None and edited is not None and old.relation != edited.relation


def _does_edit_change_rows(comparison: SqlComparison) -> bool:
    """Return True if the node's rows may differ even if its parents were the same."""
    if comparison.hidden_difference:
        return True
    old, edited = comparison.old, comparison.edit_alone
    return old is not None and edited is not None and old.relation.rows != edited.relation.rows


def _describe_same_result(
    comparison: SqlComparison, old: ModelCode, new: ModelCode, differing_parents: Outcomes
) -> NodeImpact:
    """Return the impact of an edit that leaves the result as it was, saying whether it is only cosmetic."""
    dialect = new.project.dialect
    assert comparison.old is not None and dialect is not None
    before, after = comparison.old.rendering, comparison.new.rendering
    # A view that followed a rename must be made again, though it gives what it gave.
    follows_columns = bool(differing_parents) and _does_edit_change_table(comparison)
    follows_rename = follows_columns or old.parents != new.parents
    # dbt passes a byte order mark on to the warehouse.
    gains_byte_order_mark = new.has_byte_order_mark and not old.has_byte_order_mark
    reworded = follows_rename or gains_byte_order_mark or is_reworded(before, after, dialect)
    is_cosmetic = (
        not reworded
        and old.entry["unrendered_config"] == new.entry["unrendered_config"]
        and _list_jinja_tokens(old) == _list_jinja_tokens(new)
        and differs_only_in_layout(before, after, dialect)
    )
    reason = "comments and layout only" if is_cosmetic else "the same result"
    return NodeImpact("none", phrases=[Phrase(reason)], reworded=reworded)


def _list_jinja_tokens(code: ModelCode) -> list[str]:
    tags = [piece.text for piece in pieces(code.raw) if piece.kind != "text"]
    return [token for tag in tags for token in tokens(tag)]
