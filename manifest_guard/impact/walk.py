"""Following the changes down the graph, parents first."""

from collections.abc import Callable, Iterable, Mapping

from manifest_guard.impact.affected import semantic_model_reads
from manifest_guard.impact.breaks import LocatedBreak
from manifest_guard.impact.comparing import Comparer, SqlComparison
from manifest_guard.impact.doubts import is_exposed
from manifest_guard.impact.edits import NO_EDIT, SQL_KINDS, EditEffect
from manifest_guard.impact.explaining import Above, explained, failing, inherited, with_edit
from manifest_guard.impact.fast_path import passed_on
from manifest_guard.impact.locating import Clue
from manifest_guard.impact.outcomes import SAME, Doubt, NodeOutcome
from manifest_guard.impact.seeds import seed_outcome
from manifest_guard.impact.shapes import Shapes
from manifest_guard.impact.unit_tests import fixture_breaks, inputs_of
from manifest_guard.manifest.entry import name_of
from manifest_guard.manifest.graph import find_reachable, sort_parents_first
from manifest_guard.results.impact import BrokenNode, NodeImpact, Phrase
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import UnreadableError


class Walk:
    def __init__(
        self,
        old: SqlProject,
        new: SqlProject,
        edit_of: Callable[[ModelCode, ModelCode], EditEffect],
        given: dict[str, NodeOutcome],
    ) -> None:
        """`given` holds the outcomes of another project's nodes."""
        self.old, self.new, self._edit_of = old, new, edit_of
        self.outcomes = dict(given)
        self.accusations: list[LocatedBreak] = []
        self.incrementals: dict[str, SqlComparison] = {}
        """Each incremental model that was parsed."""
        self.children = dict(new.manifest.children)
        """The manifest's child map, to which `add_builders` adds edges."""
        self.builders: dict[str, str] = {}
        """For a source that names a table which the project builds, the node that builds it."""
        self.shapes = Shapes(old, new, self.outcomes)
        self._comparer = Comparer(self.shapes, self.outcomes)

    def add_builders(self, builders: Mapping[str, str]) -> None:
        """Make each of these sources a child of the node that builds its table, unless that would close a cycle."""
        for source, builder in builders.items():
            if (
                self.new.has(builder)
                and source in self.children
                and builder not in find_reachable([source], self.children)
            ):
                self.builders[source] = builder
                self.children[builder] = [*self.children.get(builder, ()), source]

    def run(self, changed: Iterable[str]) -> None:
        changed = set(changed)
        todo = find_reachable(changed | self.outcomes.keys(), self.children).keys() - self.outcomes.keys()
        for key in sort_parents_first(todo, self._parents):
            known_breaks = len(self.accusations)
            outcome, edit = self._outcome(key, key in changed)
            if len(self.accusations) > known_breaks:
                outcome = failing(outcome, self.accusations[known_breaks][0])
            self.outcomes[key] = with_edit(outcome, edit)
        for key in todo.difference(self.outcomes):
            self.outcomes[key] = _not_understood("it lies on or below a cycle", is_doubted=True)

    def checked(self, impacts: Mapping[str, NodeImpact], doubted: Iterable[str]) -> list[str]:
        """Return the nodes with SQL that differ or read what does, less those at or below a doubt."""
        nodes = self.new.manifest.nodes
        differing = {key for key, impact in impacts.items() if impact.effect != "none" or impact.reworded}
        touched = differing.union(*(self.children.get(key, ()) for key in differing))
        checked = touched - find_reachable(doubted, self.children).keys()
        return sorted(key for key in checked if nodes[key].type in ("model", "snapshot", "test"))

    def _parents(self, unique_id: str) -> list[str]:
        return [self.builders[unique_id]] if unique_id in self.builders else self.new.manifest.nodes[unique_id].parents

    def _outcome(self, unique_id: str, is_changed: bool) -> tuple[NodeOutcome, EditEffect]:
        node = self.new.manifest.nodes[unique_id]
        parents = inputs_of(node, self.new.manifest) if node.type == "unit_test" else self._parents(unique_id)
        known = ((key, self.outcomes.get(key, SAME)) for key in parents)
        above = {key: outcome for key, outcome in known if outcome.impact.effect != "none"}
        if not is_changed:
            return self._unedited(unique_id, above), NO_EDIT
        code = ModelCode(self.new, unique_id)
        if not self.old.has(unique_id):
            return _with_environment(self._added(code), None, code), EditEffect(is_edit=True)
        old_code = ModelCode(self.old, unique_id)
        edit = self._edit_of(old_code, code)
        if edit.code_differs:
            outcome = self._parsed(old_code, code, edit, above)
            return _with_environment(outcome, old_code, code) if edit.source_differs else outcome, edit
        if node.type == "seed" and edit.effect != "none":
            return seed_outcome(old_code, code), edit
        return self._unedited(unique_id, above), edit

    def _unedited(self, unique_id: str, above: Above) -> NodeOutcome:
        if not above:
            return SAME
        node = self.new.manifest.nodes[unique_id]
        if builder := self.builders.get(unique_id):
            impact = above[builder].impact._replace(
                phrases=[Phrase(f"reads the table of {name_of(builder)}", is_inherited=True)],
                edited=False,
                understood=True,
            )
            return above[builder]._replace(impact=impact, doubt=None, new_functions=frozenset())
        if gone := [key for key in node.parents if key in above and above[key].is_gone]:
            for key in gone:
                self.accusations.append(
                    (BrokenNode(unique_id, key, None, "parent", key), Clue(name_of(key).split(".")[0]))
                )
        elif node.type in SQL_KINDS and _calls_for_reading(above):
            code = ModelCode(self.new, unique_id)
            is_equal = self.old.manifest.nodes[unique_id].fingerprint == node.fingerprint
            return passed_on(code, above) or self._parsed(
                code if is_equal else ModelCode(self.old, unique_id), code, NO_EDIT, above
            )
        elif node.type == "unit_test":
            self.accusations += fixture_breaks(ModelCode(self.new, unique_id), self.outcomes)
        elif node.type == "semantic_model":
            entry = self.new.manifest.entry(unique_id)
            return inherited({key: each for key, each in above.items() if semantic_model_reads(entry, each.impact)})
        return inherited(above)

    def _added(self, code: ModelCode) -> NodeOutcome:
        if code.node.type not in SQL_KINDS:
            return NodeOutcome(NodeImpact("rows", phrases=[Phrase("new")]))
        try:
            return self._kept(self._comparer.added(_readable(code)), code).outcome
        except UnreadableError as error:
            impact = NodeImpact("unknown", phrases=[Phrase(f"new, and {error}")], understood=False)
            return NodeOutcome(impact, doubt=Doubt("sql", str(error)))

    def _parsed(self, old_code: ModelCode, code: ModelCode, edit: EditEffect, above: Above) -> NodeOutcome:
        try:
            comparison = self._comparer.changed(_readable(old_code), _readable(code), edit)
            return explained(self._kept(comparison, code), old_code, code, edit, above)
        except UnreadableError as error:
            is_compiled_otherwise = edit.code_differs and old_code.raw == code.raw
            is_doubted = edit.code_differs or is_exposed(code, above)
            return _not_understood(str(error), is_doubted=is_doubted, is_edited=is_compiled_otherwise)

    def _kept(self, comparison: SqlComparison, code: ModelCode) -> SqlComparison:
        self.accusations += comparison.accusations
        if code.node.materialized == "incremental":
            self.incrementals[code.unique_id] = comparison
        return comparison


def _not_understood(reason: str, *, is_doubted: bool, is_edited: bool = False) -> NodeOutcome:
    impact = NodeImpact("unknown", phrases=[Phrase(reason)], edited=is_edited, understood=False)
    return NodeOutcome(impact, doubt=Doubt("sql", reason) if is_doubted else None)


def _with_environment(outcome: NodeOutcome, old_code: ModelCode | None, code: ModelCode) -> NodeOutcome:
    """Code that changed and reads an environment variable is in doubt, unless the manifests hold it compiled."""
    is_compiled = code.entry.get("compiled_code") and (not old_code or old_code.entry.get("compiled_code"))
    if is_compiled or code.node.type not in SQL_KINDS or "env_var" not in code.inputs:
        return outcome
    return outcome._replace(doubt=outcome.doubt or Doubt("env_var", "its code changed, and reads an env_var"))


def _readable(code: ModelCode) -> ModelCode:
    if code.is_python:
        raise UnreadableError("it is a Python model")
    return code


def _calls_for_reading(above: Above) -> bool:
    """Other rows above mean other rows here. Only other columns can break a reader, or pass it by."""
    outcomes = above.values()
    return any(each.reshaped is not None for each in outcomes) or not any(each.has_other_rows for each in outcomes)
