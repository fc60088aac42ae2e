"""What is known of a node once it has been compared, and how the nodes below it see that.

Each of these words has one meaning in this package:

- An *effect* is one of `none`, `columns`, `rows` and `unknown`.
- An *impact* (`NodeImpact`) is what the report says of a node: its effect, the columns that differ, and why.
- An *outcome* (`NodeOutcome`) is an impact with the working facts that are needed to compare the node's children.
- A *break* is a certain failure, and a *doubt* is a reason for which a failure cannot be ruled out.
- A *key* is a column's name, folded as the dialect compares it.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from manifest_guard.results.impact import DoubtKind, Effect, NodeImpact, Phrase
from manifest_guard.results.sentences import as_node, say
from manifest_guard.sql.model_columns import ColumnFinder
from manifest_guard.sql.model_tables import ModelTable
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import Relation, make_unknown_relation

OLD, NEW = 0, 1
"""The two sides of a change: the state and the local manifest. Each is also an index into a `RelationPair`."""
EFFECT_STRENGTH = {"none": 0, "columns": 1, "rows": 2, "unknown": 3}
"""Where two effects meet in one node, the stronger one holds."""


class EvaluatedNode(NamedTuple):
    """A node on one side of the change: its code, and the table that the code was found to give."""

    code: ModelCode
    table: ModelTable


class RelationPair(NamedTuple):
    """A node's relation before and after the change."""

    old: Relation
    new: Relation


class LostColumn(NamedTuple):
    """The history of a column that a node had in the state, and certainly lacks after the change."""

    origin: str
    """The node that first lost the column, which may lie further upstream."""
    renamed_to: str | None
    """The column that most likely took its place."""


class Doubt(NamedTuple):
    """A reason for which a node could not be checked."""

    kind: DoubtKind
    reason: str
    is_likely: bool = False
    """Whether there is a sign that the node fails, so that nothing below it is proved the same."""


class NodeOutcome(NamedTuple):
    """A node's impact, with the facts that are needed to compare its children."""

    impact: NodeImpact
    relations: RelationPair | None = None
    """None if the node was not parsed, or is the same."""
    is_reshaped: bool = False
    """Whether the names, order or types of its columns differ. Only that can make a child's SQL fail."""
    added_or_removed: frozenset[str] = frozenset()
    """For a reshaped node, the key of each column that came or went."""
    removed_or_retyped: frozenset[str] = frozenset()
    """The key of each column that is gone or has another type."""
    lost_columns: Mapping[str, LostColumn] = {}
    """The removed columns that cannot be among its unknown ones either, by key."""
    differing_columns: frozenset[str] | None = None
    """The key of each column that differs in any way. None if they cannot all be named."""
    doubt: Doubt | None = None
    new_functions: frozenset[str] = frozenset()
    """The functions that its edit begins to call, and that sqlglot does not know."""
    is_inherited: bool = False
    """Whether its `unknown` effect only comes from its parents, so that its SQL still tells its columns."""
    is_gone: bool = False
    """Whether it is an upstream project's node that a consumer can no longer `ref`."""

    @property
    def has_other_rows(self) -> bool:
        """Return True if the node may have other rows than in the state."""
        if self.relations:
            return self.relations.old.rows != self.relations.new.rows
        return self.impact.effect in ("rows", "unknown")

    def with_other_rows(self, impact: NodeImpact) -> "NodeOutcome":
        """Return a copy with this impact and with rows that equal no others, so that every node below differs too."""
        if self.relations is None:
            return self._replace(impact=impact)
        relations = RelationPair(self.relations.old, self.relations.new.with_rows("other"))
        return self._replace(impact=impact, relations=relations)


Outcomes = Mapping[str, NodeOutcome]
"""Outcomes by unique id."""
SAME = NodeOutcome(NodeImpact("none"))
"""The outcome of a node that the change leaves as it was."""


def inherit_outcome(differing_parents: Outcomes) -> NodeOutcome:
    """Return the outcome of a node whose SQL is not read, from the parent with the strongest effect.

    A parent's other columns count as other rows here, since the node may filter or join on them.
    """
    if not differing_parents:
        return SAME
    strongest = max(differing_parents, key=lambda parent: EFFECT_STRENGTH[differing_parents[parent].impact.effect])
    return _make_inherited_outcome(strongest, differing_parents[strongest].impact.effect)


@lru_cache(maxsize=4096)  # All the tests of a model share one.
def _make_inherited_outcome(parent: str, effect: Effect) -> NodeOutcome:
    name = as_node(parent)
    if effect == "unknown":
        phrase = Phrase(say("reads {}, which may differ in any way", name), is_inherited=True)
        return NodeOutcome(NodeImpact("unknown", phrases=[phrase]), is_inherited=True)
    if effect == "rows":
        phrase = Phrase(say("reads {}", name), is_about_rows=True, is_inherited=True)
    else:
        phrase = Phrase(say("reads {}, whose columns differ", name), is_inherited=True)
    return NodeOutcome(NodeImpact("rows", phrases=[phrase]))


def has_unknown_columns(outcome: NodeOutcome | None) -> bool:
    """Return True if the node may differ in any way for a reason of its own, so that its SQL proves no column."""
    return outcome is not None and outcome.impact.effect == "unknown" and not outcome.is_inherited


class ReadingRefusedError(Exception):
    """The signal that a finder was asked for a model's columns, and may not read them."""


class ParentRelations(ColumnFinder):
    """A finder of the relation that a node's children see, on either side of the change.

    A node that does not differ is parsed only if its column names are asked for.
    """

    def __init__(self, old: SqlProject, new: SqlProject, outcomes: Outcomes, builders: Mapping[str, str]) -> None:
        """`outcomes` is not copied, since it grows while the change is followed.

        `builders` has, for each source that names a table of the project, the node that builds that table.
        """
        super().__init__(new)
        self.may_read_models = True
        """If false, `find_columns` raises ReadingRefusedError for a model."""
        self._old = old
        self._new = new
        self._outcomes = outcomes
        self._builders = builders

    def can_find_columns(self, unique_id: str) -> bool:
        """Return True for a model, a seed, or a source that names the table of one."""
        return self._builders.get(unique_id, unique_id).startswith(("model.", "seed."))

    def find_columns(self, unique_id: str) -> Relation:
        """Return the node's columns. A source that names a table of the project has that table's."""
        unique_id = self._builders.get(unique_id, unique_id)
        if not self.may_read_models and unique_id.startswith("model."):
            raise ReadingRefusedError
        return super().find_columns(unique_id)

    def find_relation(self, unique_id: str, side: int, *, with_names: bool) -> Relation:
        """Return a node's relation on the `OLD` or the `NEW` side. The two are equal only if the node is the same.

        Without `with_names`, the columns of a node that has not been parsed are left unknown.
        """
        outcome = self._outcomes.get(unique_id)
        if outcome and outcome.relations:
            return outcome.relations[side]
        if has_unknown_columns(outcome):
            return make_unknown_relation(unique_id, side, origin=unique_id)

        relation = self.find_columns(unique_id) if with_names else make_unknown_relation(unique_id, origin=unique_id)
        if outcome is None or outcome.impact.effect == "none":
            return relation
        return relation.with_rows(side)

    def find_old_columns(self, unique_id: str) -> Relation:
        """Return a node's relation before the change, with every column name that can be found."""
        return self.find_relation(unique_id, OLD, with_names=True)

    def find_new_columns(self, unique_id: str) -> Relation:
        """Return a node's relation after the change, with every column name that can be found."""
        return self.find_relation(unique_id, NEW, with_names=True)

    def _code_of(self, unique_id: str) -> ModelCode | None:
        """Return the node's local code, or else the state's. Return None if no code can tell its columns."""
        if has_unknown_columns(self._outcomes.get(unique_id)):
            return None
        for project in (self._new, self._old):
            if project.has(unique_id):
                return ModelCode(project, unique_id)
        return None

    def _is_settled(self, unique_id: str) -> bool:
        """Return True if the node's outcome already holds its relations."""
        return unique_id in self._outcomes and self._outcomes[unique_id].relations is not None

    def _relation_so_far(self, unique_id: str) -> Relation:
        """Return what is known of the node's new columns without parsing it."""
        if unique_id in self._known and not self._is_settled(unique_id):
            return self._known[unique_id]
        if unique_id in self._builders:
            return self.find_new_columns(unique_id)
        return self.find_relation(unique_id, NEW, with_names=False)
