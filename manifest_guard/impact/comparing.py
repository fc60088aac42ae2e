"""Comparing the SQL of one node, given what is known of its parents."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from manifest_guard.impact import breaks
from manifest_guard.impact.doubts import contract_doubts, jinja_doubts, query_doubts
from manifest_guard.impact.edits import EditEffect
from manifest_guard.impact.effects import ColumnChanges, classed, column_changes, layout_of, likely_rename, namer
from manifest_guard.impact.outcomes import SAME, Doubt, Loss, NodeOutcome
from manifest_guard.impact.readings import Readings, readings_of
from manifest_guard.impact.shapes import NEW, OLD, Shapes
from manifest_guard.results.impact import NodeImpact, Phrase
from manifest_guard.sql.model_tables import ModelTable, evaluate_table
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import Holder, Relation, UnknownColumns, UnreadableError


class SqlComparison(NamedTuple):
    outcome: NodeOutcome
    accusations: list[breaks.LocatedBreak]
    old: ModelTable | None
    new: ModelTable
    own: tuple[ModelTable, ModelTable] | None = None
    """The old and the new code over the same parents, if the node's code differs."""
    hidden: str = ""


class Comparer:
    def __init__(self, shapes: Shapes, outcomes: Mapping[str, NodeOutcome]) -> None:
        self._shapes, self._outcomes = shapes, outcomes

    def added(self, code: ModelCode) -> SqlComparison:
        new = evaluate_table(code, code.best_rendering(), partial(self._shapes.relation, side=NEW, named=True))
        assert code.project.dialect is not None
        name = namer(code.project.dialect, new.relation)
        impact = NodeImpact("rows", list(map(name, new.relation.named)), phrases=[Phrase("new")])
        outcome = NodeOutcome(
            impact,
            (new.relation.with_rows("absent"), new.relation),
            doubt=next(self._doubts(None, code, None, new, name), None),
            new_functions=frozenset(new.query.trace.unknown_functions),
        )
        return SqlComparison(
            outcome, list(self._accusations(None, code, None, new, outcome, {}, is_edited=True)), None, new
        )

    def changed(self, old_code: ModelCode, code: ModelCode, edit: EditEffect) -> SqlComparison:
        failure = UnreadableError()
        for readings in readings_of(old_code, code, edit):
            try:
                return self._compared(old_code, code, edit, readings)
            except UnreadableError as error:
                failure = error
        raise failure

    def _compared(self, old_code: ModelCode, code: ModelCode, edit: EditEffect, readings: Readings) -> SqlComparison:
        def evaluated(side: int, *, named: bool) -> ModelTable:
            own, rendering = (code, readings.new) if side == NEW else (old_code, readings.old)
            return evaluate_table(own, rendering, partial(self._shapes.relation, side=side, named=named))

        named = False
        old, new = evaluated(OLD, named=False), evaluated(NEW, named=False)
        if self._needs_names(code, edit, old, new):
            named = True
            old, new = evaluated(OLD, named=True), evaluated(NEW, named=True)
        assert code.project.dialect is not None
        name = namer(code.project.dialect, new.relation, old.relation)
        changes = column_changes(old.relation, new.relation)
        impact = classed(old, new, changes, name)
        if changes.removed and _may_hide_columns(old_code, code, old, new, changes.removed):
            items = [*new.relation.items, UnknownColumns(new.relation.whole, holder=Holder(code.unique_id))]
            new = new._replace(relation=replace(new.relation, items=items))
        lost = self._lost(code, old.relation, new.relation, changes)
        reshaped = (
            frozenset([*changes.added, *changes.removed])
            if layout_of(old.relation) != layout_of(new.relation)
            else None
        )
        touched = None if changes.unnamed_differ else frozenset([*changes.added, *changes.removed, *changes.changed])
        outcome = NodeOutcome(
            impact,
            (old.relation, new.relation),
            reshaped,
            lost,
            touched=touched,
            withdrawn=frozenset([*changes.removed, *changes.retyped]),
            new_functions=frozenset(new.query.trace.unknown_functions - old.query.trace.unknown_functions),
        )
        queries = old.query.relation, new.query.relation
        lost_by_query = self._lost(code, *queries, column_changes(*queries)) if code.node.type == "snapshot" else lost
        accusations = list(
            self._accusations(old_code, code, old, new, outcome, lost_by_query, is_edited=edit.code_differs)
        )
        if readings.is_borrowed or readings.hidden:  # a variable that named the column may have changed with it
            accusations = [each for each in accusations if each[0].kind != "column" or _is_written(each[1].word, code)]
        doubt = (
            Doubt("jinja", readings.hidden)
            if readings.hidden
            else next(self._doubts(old_code, code, old, new, name), None)
        )
        outcome = outcome._replace(doubt=doubt)
        if doubt and (readings.hidden or (doubt.is_likely and impact.effect in ("none", "columns"))):
            outcome = outcome.with_other_rows(impact._replace(effect="unknown", phrases=[Phrase(doubt.reason)]))
        own = (old, self._over_old_parents(old_code, code, new, named=named)) if edit.code_differs else None
        return SqlComparison(outcome, accusations, old, new, own, readings.hidden)

    def _doubts(
        self,
        old_code: ModelCode | None,
        code: ModelCode,
        old: ModelTable | None,
        new: ModelTable,
        name: Callable[[str], str],
    ) -> Iterator[Doubt]:
        above = {key: self._outcomes[key] for key in code.node.parents if key in self._outcomes}
        # Jinja that was not understood explains most other doubts, but hides no likely failure.
        of_query = list(query_doubts(old, new, self._shapes, name))
        yield from (doubt for doubt in of_query if doubt.is_likely)
        yield from jinja_doubts(code, old, new, above, self._shapes, name)
        yield from of_query
        yield from contract_doubts(old_code, code, old, new, name)

    def _over_old_parents(self, old_code: ModelCode, code: ModelCode, new: ModelTable, *, named: bool) -> ModelTable:
        if all(self._outcomes.get(key, SAME).impact.effect == "none" for key in code.node.parents):
            return new
        former = _former_names(old_code, code)
        return evaluate_table(
            code, new.rendering, lambda key: self._shapes.relation(former.get(key, key), OLD, named=named)
        )

    def _needs_names(self, code: ModelCode, edit: EditEffect, old: ModelTable, new: ModelTable) -> bool:
        """Whether the columns of the parents that do not differ could make the answer sharper."""
        parents = [self._outcomes.get(key) for key in code.node.parents if key.startswith(("model.", "seed."))]
        if (
            all(outcome and outcome.relations for outcome in parents)
            and set(code.node.parents) >= old.query.relation.origins
        ):
            return False
        before, after = old.query.trace, new.query.trace
        if old.relation == new.relation and before.computed == after.computed and before.guessed == after.guessed:
            return before.contested != after.contested
        if edit.code_differs or before.is_coarse or after.is_coarse:
            return True
        reshaped = [outcome.reshaped for outcome in parents if outcome and outcome.reshaped is not None]
        unsure = before.guessed | before.contested | after.guessed | after.contested
        return any(new.relation.rests or not names.isdisjoint(unsure) for names in reshaped)

    def _lost(self, code: ModelCode, old: Relation, new: Relation, changes: ColumnChanges) -> dict[str, Loss]:
        assert code.project.dialect is not None
        name = namer(code.project.dialect, new)
        above = [self._outcomes[key].lost for key in code.node.parents if key in self._outcomes]
        lost = {}
        for position, key in enumerate(filter(new.lacks, changes.removed)):
            inherited = next((each[key] for each in above if key in each), None)
            likely = likely_rename(key, changes, old, new) if not inherited and position < 50 else None
            lost[key] = inherited or Loss(code.unique_id, likely and name(likely))
        return lost

    def _accusations(
        self,
        old_code: ModelCode | None,
        code: ModelCode,
        old: ModelTable | None,
        new: ModelTable,
        outcome: NodeOutcome,
        lost: Mapping[str, Loss],
        *,
        is_edited: bool,
    ) -> Iterator[breaks.LocatedBreak]:
        if code.node.type != "analysis":  # dbt never runs one
            outcomes = ChainMap({code.unique_id: outcome}, self._outcomes)  # type: ignore[arg-type]
            relation_of = partial(self._shapes.relation, side=NEW, named=True)
            yield from breaks.query_breaks(code, old, new, outcomes, relation_of, is_edited=is_edited)
            yield from breaks.key_breaks(code, lost, new)
            yield from breaks.contract_breaks(old_code, code, old, new)


def _former_names(old_code: ModelCode, code: ModelCode) -> dict[str, str]:
    """Each parent that was only renamed, with its id in the state."""
    old, new = old_code.project, code.project
    gone = {ModelCode(old, key).raw: key for key in old_code.node.parents if old.has(key) and not new.has(key)}
    come = {key: ModelCode(new, key).raw for key in code.node.parents if gone and new.has(key) and not old.has(key)}
    return {key: gone[raw] for key, raw in come.items() if raw and raw in gone}


def _may_hide_columns(
    old_code: ModelCode, code: ModelCode, old: ModelTable, new: ModelTable, removed: Sequence[str]
) -> bool:
    """Whether a column that seems gone may now come from a hook, a macro or an unnested struct."""
    is_newly_vague = old.query.relation.exact or bool(new.rendering.unknowns - old.rendering.unknowns)
    has_new_hook = code.may_have_more_columns and old_code.node.hook_sql != code.node.hook_sql
    return has_new_hook or any(map(code.may_be_given, removed)) or (not new.query.relation.exact and is_newly_vague)


def _is_written(name: str, code: ModelCode) -> bool:
    texts = [code.raw]
    with suppress(UnreadableError):
        texts += [variant.marked for variant in code.as_written().variants]
    return any(name.lower() in text.lower() for text in texts)
