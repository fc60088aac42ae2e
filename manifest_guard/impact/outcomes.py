"""What is known of a node once it has been compared, for the nodes below it."""

from collections.abc import Mapping
from typing import NamedTuple

from manifest_guard.results.impact import DoubtKind, NodeImpact
from manifest_guard.sql.relations import Relation


class Loss(NamedTuple):
    origin: str
    """The node that first lost the column."""
    renamed_to: str | None


class Doubt(NamedTuple):
    """Why a node could not be checked."""

    kind: DoubtKind
    reason: str
    is_likely: bool = False
    """Whether there is a sign that it fails, so that nothing below it is proved the same."""


class NodeOutcome(NamedTuple):
    impact: NodeImpact
    relations: tuple[Relation, Relation] | None = None
    """Old and new. None if it was not parsed, or is the same."""
    reshaped: frozenset[str] | None = None
    """The names that came or went, if the names, order or types of its columns differ."""
    lost: Mapping[str, Loss] = {}
    is_gone: bool = False
    touched: frozenset[str] | None = None
    """The key of each column that differs, if all of them have names."""
    withdrawn: frozenset[str] = frozenset()
    """The key of each column that is gone or has another type."""
    doubt: Doubt | None = None
    new_functions: frozenset[str] = frozenset()
    """The functions that its edit begins to call, and that sqlglot does not know."""
    is_inherited: bool = False
    """Whether its effect only comes from its parents, so that its SQL still tells its columns."""

    @property
    def has_other_rows(self) -> bool:
        if self.relations:
            return self.relations[0].rows != self.relations[1].rows
        return self.impact.effect in ("rows", "unknown")

    def with_other_rows(self, impact: NodeImpact) -> "NodeOutcome":
        """So that every node below differs too."""
        relations = self.relations and (self.relations[0], self.relations[1].with_rows("other"))
        return self._replace(impact=impact, relations=relations)


SAME = NodeOutcome(NodeImpact("none"))
