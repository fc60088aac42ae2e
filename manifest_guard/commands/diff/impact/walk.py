"""Following the changes down the graph, parents first."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from manifest_guard.commands.diff.impact.breaks import Accusation
from manifest_guard.commands.diff.impact.code import Code, Project
from manifest_guard.commands.diff.impact.comparing import Comparer, Comparison, with_other_rows
from manifest_guard.commands.diff.impact.edits import NO_EDIT, SQL_KINDS, Edit
from manifest_guard.commands.diff.impact.locating import Clue
from manifest_guard.commands.diff.impact.outcomes import Outcome
from manifest_guard.commands.diff.impact.passing import passed_on
from manifest_guard.commands.diff.impact.seeds import seed_outcome
from manifest_guard.commands.diff.impact.shapes import Shapes
from manifest_guard.commands.diff.impact.unit_tests import fixture_breaks, inputs_of
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.manifest.graph import inverted, reached
from manifest_guard.results.impact import Broken, NodeImpact
from manifest_guard.sql.results import is_reworded
from manifest_guard.sql.unreadable import UnreadableError
from manifest_guard.words import some_of

SAME = Outcome(NodeImpact("none"))
_STRENGTH = {"none": 0, "columns": 1, "rows": 2, "unknown": 3}


class Walk:
    def __init__(
        self, old: Project, new: Project, edit_of: Callable[[Code, Code], Edit], given: dict[str, Outcome]
    ) -> None:
        """`given` holds the outcomes of another project's nodes."""
        self.old, self.new, self._edit_of = old, new, edit_of
        self.outcomes = dict(given)
        self.accusations: list[Accusation] = []
        self.incrementals: dict[str, Comparison] = {}
        """Each incremental model that was parsed."""
        self.children = inverted((key, node.parents) for key, node in new.side.nodes.items() if node.enabled)
        self.shapes = Shapes(old, new, self.outcomes)
        self._comparer = Comparer(self.shapes, self.outcomes)

    def run(self, changed: Iterable[str]) -> None:
        changed = set(changed)
        nodes = self.new.side.nodes
        todo = {
            key for key in reached(sorted(changed | self.outcomes.keys()), self.children) if key not in self.outcomes
        }
        for key in _parents_first({key: [each for each in nodes[key].parents if each in todo] for key in sorted(todo)}):
            self.outcomes[key] = self._outcome(key, key in changed)
        for key in todo.difference(self.outcomes):
            self.outcomes[key] = Outcome(NodeImpact("unknown", reason="it lies on or below a cycle", understood=False))

    def _outcome(self, unique_id: str, is_changed: bool) -> Outcome:
        node = self.new.side.nodes[unique_id]
        code = Code(self.new, unique_id) if is_changed or node.type == "unit_test" else None
        parents = inputs_of(code) if code and node.type == "unit_test" else node.parents
        above = {key: self.outcomes[key] for key in parents if key in self.outcomes}
        above = {key: outcome for key, outcome in above.items() if outcome.impact.effect != "none"}
        if not above and not is_changed:
            return SAME
        if code and not self.old.has(unique_id):
            return self._added(code)
        old_code = Code(self.old, unique_id) if code and is_changed else None
        edit = self._edit_of(old_code, code) if old_code and code else NO_EDIT
        known_breaks = len(self.accusations)
        if gone := [key for key in node.parents if key in above and above[key].is_gone]:
            self.accusations += [
                (Broken(unique_id, key, None, "parent", key), Clue(short_name(key).partition(".")[0])) for key in gone
            ]
            outcome = _inherited(above)
        elif node.type in SQL_KINDS and (edit.code_differs or _calls_for_parsing(above)):
            code = code or Code(self.new, unique_id)
            quick = None if edit.code_differs else passed_on(code, above)
            outcome = quick or self._parsed(old_code or self._unchanged(code), code, edit, above)
        elif code and node.type == "seed" and edit.effect != "none":
            outcome = seed_outcome(code)
        else:
            outcome = _inherited(above)
            if code and node.type == "unit_test":
                self.accusations += fixture_breaks(code, self.outcomes)
            if node.type == "semantic_model" and not self._reads_any(unique_id, above):
                outcome = SAME
        if len(self.accusations) > known_breaks:
            outcome = with_other_rows(
                outcome, outcome.impact._replace(effect="unknown", reason=_failing(self.accusations[known_breaks][0]))
            )
        return _with_edit(outcome, edit)

    def _unchanged(self, code: Code) -> Code:
        """No edited macro reaches it, so an equal entry reads the same on both sides."""
        is_equal = self.old.side.nodes[code.unique_id].fingerprint == code.node.fingerprint
        return code if is_equal else Code(self.old, code.unique_id)

    def _added(self, code: Code) -> Outcome:
        outcome = Outcome(NodeImpact("rows", reason="new"))
        if code.node.type in SQL_KINDS:
            try:
                outcome = self._kept(self._comparer.added(_readable(code)), code)
            except UnreadableError as error:
                outcome = Outcome(NodeImpact("unknown", reason=f"new, and {error}", understood=False))
        return outcome._replace(impact=outcome.impact._replace(edited=True))

    def _parsed(self, old_code: Code, code: Code, edit: Edit, above: dict[str, Outcome]) -> Outcome:
        try:
            compared = self._comparer.changed(_readable(old_code), _readable(code), edit)
        except UnreadableError as error:
            return Outcome(
                NodeImpact(
                    "unknown",
                    reason=str(error),
                    edited=edit.code_differs and old_code.raw == code.raw,
                    understood=False,
                )
            )
        outcome = self._kept(compared, code)
        impact, own = outcome.impact, compared.own
        is_own = bool(compared.hidden) or bool(own and own[0].relation != own[1].relation)
        inherited = _inherited({key: each for key, each in above.items() if each.has_other_rows}).impact
        has_own_rows = bool(compared.hidden) or bool(own and own[0].relation.rows != own[1].relation.rows)
        if outcome.has_other_rows and inherited.effect != "none" and not has_own_rows:
            shape = impact.reason.partition("; ")[2]
            impact = impact._replace(effect=inherited.effect, reason="; ".join(filter(None, (inherited.reason, shape))))
        elif impact.effect == "rows" and (gained := sorted(set(code.node.parents) - set(old_code.node.parents))):
            why = f"rows: it now reads {some_of([short_name(key) for key in gained])}"
            impact = impact._replace(reason="; ".join(filter(None, (why, impact.reason.partition("; ")[2]))))
        if impact.effect == "none":
            has_same_config = old_code.entry["unrendered_config"] == code.entry["unrendered_config"]
            reworded = bool(
                compared.old
                and self.new.dialect
                and is_reworded(compared.old.rendering, compared.new.rendering, self.new.dialect)
            )
            reason = (
                "comments and layout only" if has_same_config and not is_own and not reworded else "the same result"
            )
            return Outcome(
                impact._replace(reason=reason if edit.source_differs else "", reworded=reworded and edit.source_differs)
            )
        return outcome._replace(impact=impact._replace(edited=is_own))

    def _kept(self, compared: Comparison, code: Code) -> Outcome:
        self.accusations += compared.accusations
        if code.node.materialized == "incremental":
            self.incrementals[code.unique_id] = compared
        return compared.outcome

    def _reads_any(self, unique_id: str, above: dict[str, Outcome]) -> bool:
        """For a semantic model, whose entities, dimensions and measures are each an expression or a column's name."""
        entry = self.new.side.entry(unique_id)
        words = set(re.findall(r"\w+", str([entry.get(key) for key in ("entities", "dimensions", "measures")]).lower()))
        for outcome in above.values():
            impact = outcome.impact
            names = {name.lower() for name in (*impact.added, *impact.removed, *impact.changed)}
            if (
                impact.effect != "columns"
                or not entry.get("measures")
                or any(not name.isidentifier() or name in words for name in names)
            ):
                return True
        return False


def _parents_first(parents: dict[str, list[str]]) -> Iterator[str]:
    """Stops short of a cycle."""
    sorter = TopologicalSorter(parents)
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        yield from ready
        sorter.done(*ready)


def _readable(code: Code) -> Code:
    if code.is_python:
        raise UnreadableError("it is a Python model")
    return code


def _calls_for_parsing(above: dict[str, Outcome]) -> bool:
    """Other rows above mean other rows here. Only other columns can break a reader, or pass it by."""
    if any(outcome.reshaped is not None for outcome in above.values()):
        return True
    return bool(above) and not any(outcome.has_other_rows for outcome in above.values())


def _inherited(above: dict[str, Outcome]) -> Outcome:
    if not above:
        return SAME
    key = max(above, key=lambda each: _STRENGTH[above[each].impact.effect])
    effect, name = above[key].impact.effect, short_name(key)
    reasons = {
        "columns": f"reads {name}, whose columns differ",
        "rows": f"rows: reads {name}",
        "unknown": f"reads {name}, which may differ in any way",
    }
    if all(not outcome.has_other_rows for outcome in above.values()) and effect == "columns":
        return Outcome(NodeImpact("rows", reason=reasons[effect]))
    return Outcome(NodeImpact(effect, reason=reasons[effect]))


def _failing(broken: Broken) -> str:
    return {
        "column": f"will fail: it reads {broken.column}, which is not there",
        "ambiguous": f"will fail: {broken.column} is ambiguous",
        "parent": f"will fail: {short_name(broken.parent)} is gone",
        "union": "will fail: the sides of a union differ",
        "contract": f"will fail: {broken.column} does not meet its contract",
    }[broken.kind]


def _with_edit(outcome: Outcome, edit: Edit) -> Outcome:
    impact = outcome.impact
    impact = impact._replace(edited=impact.edited or edit.is_edit)
    if edit.effect == "none":
        return outcome._replace(impact=impact)
    reason = f"rows: {edit.reason}" if edit.effect == "rows" else edit.reason
    effect = max(edit.effect, impact.effect, key=_STRENGTH.__getitem__)
    own_reason = impact.reason if impact.effect != "none" and edit.code_differs else ""
    return with_other_rows(
        outcome, impact._replace(effect=effect, reason="; ".join(filter(None, (reason, own_reason))))
    )
