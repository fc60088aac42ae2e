"""Choosing what `--skip-unaffected` must still build.

That a query gives the same result is not enough: all else about the build must be the same too. So each node is first
kept for any reason of its own. Then the kept nodes bring in what they need, round after round, until nothing is added.
"""

from collections.abc import Iterable
from functools import cache

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.variables import VariableReaders
from manifest_guard.engines.comparison.checks import MODIFIED
from manifest_guard.engines.kept_relations import survives_parents_rebuild
from manifest_guard.manifest.entry import RELATION_KINDS, name_of
from manifest_guard.manifest.graph import find_neighbours
from manifest_guard.plan.rebuilds import (
    RebuildReason,
    find_hidden_work,
    find_rebuild_reasons,
    has_foreign_key,
    is_random,
)
from manifest_guard.results.impact import Impact

_BUILT_TYPES = (*RELATION_KINDS, "function")
_MOST_ROUNDS = 10  # If the plan still grows after these, nothing is skipped.
_READS_VAR = "it reads a var whose old value is not known"


def find_project_wide_change(comparison: Comparison) -> str | None:
    """Return a phrase for a change that may alter any relation by ways that no node records, if there is one."""
    pair = comparison.pair
    for unique_id, change in comparison.change_by_id.items():
        node = pair.local.nodes.get(unique_id) or pair.state.nodes.get(unique_id)
        if node and node.type == "operation" and change.may_be_edit:
            return "an on-run-start or on-run-end hook changed"
    for unique_id in sorted(pair.macros.edited):
        name = pair.macros.macro(unique_id).name
        is_override = unique_id in pair.macros.state_index.overrides or unique_id in pair.macros.index.overrides
        if is_override and not name.startswith("test_"):
            return f"the macro {name} changed, which dbt itself calls"
    return None


def choose_nodes_to_build(
    comparison: Comparison, impact: Impact, variable_readers: VariableReaders, candidates: set[str]
) -> tuple[set[str], dict[str, str]]:
    """Return the candidates that must be built, and the reason for each model whose query gives the same result."""
    keeper = _Keeper(comparison, impact, candidates)
    keeper.keep_for_own_reasons(variable_readers)
    for _ in range(_MOST_ROUNDS):
        if not keeper.keep_for_others():
            return keeper.needed, keeper.reasons
    return set(candidates), {}


class _Keeper:
    """Gathers the candidates that cannot be skipped. The first reason that keeps a model is the one that is shown."""

    def __init__(self, comparison: Comparison, impact: Impact, candidates: set[str]) -> None:
        self.needed: set[str] = set()
        self.reasons: dict[str, str] = {}
        self._comparison = comparison
        self._impact = impact
        self._candidates = candidates
        self._graph = comparison.graph
        self._nodes = comparison.pair.local.nodes
        unproved = (unique_id for unique_id, node in impact.nodes.items() if node.effect != "none")
        self._differing = self._graph.nodes.keys() & unproved
        """The nodes whose columns or rows are not proved to stay the same."""
        self._readers_of_differing = self._find_readers(self._differing)
        self._doubted: set[str] = set()
        """The nodes below one that may differ in a way that its query does not show."""
        self._random = self._find_random_nodes()

    def keep_for_own_reasons(self, variable_readers: VariableReaders) -> None:
        """Keep each node that differs, may differ, or was edited in a way that only a build applies or tests."""
        for unique_id in self._candidates:
            if unique_id not in self._impact.nodes or unique_id in self._differing:
                self._keep(unique_id, "the job selects it, though no change reaches it")
        self._keep_variable_readers(variable_readers)
        for unchecked in self._impact.unchecked:
            if unchecked.consumer is None:
                self._keep(unchecked.unique_id, unchecked.reason)
        failing = (broken.unique_id for broken in self._impact.broken)
        for unique_id in (*self._impact.build_twice, *self._impact.full_refresh, *failing):
            self._keep(unique_id, "its incremental run differs")
        self._keep_edited()
        self._keep_reworded()

    def keep_for_others(self) -> bool:
        """Add the tests, views and models that the kept nodes require. Return True if the plan grew."""
        count = len(self.needed)
        for unique_id in sorted(self._random & self.needed):
            self._keep_descendants(unique_id, "it makes new random values in each build")
        self._keep_dropped_views()
        for unique_id in sorted(self._candidates):
            if self._nodes[unique_id].type not in _BUILT_TYPES:
                self._keep_with_parents(unique_id)
        self._keep_models_in_between()
        return len(self.needed) > count

    def _keep(self, unique_id: str, reason: str = "") -> None:
        if unique_id not in self._candidates or unique_id in self.needed:
            return
        self.needed.add(unique_id)
        if reason and unique_id not in self._differing and self._nodes[unique_id].type == "model":
            self.reasons[unique_id] = reason

    def _keep_descendants(self, unique_id: str, cause: str) -> None:
        """Keep all that is below a node whose rows may differ though its query does not."""
        pending = [unique_id]
        while pending:
            for child in self._graph.children.get(pending.pop(), ()):
                if child not in self._doubted:
                    self._doubted.add(child)
                    self._keep(child, f"it is below {name_of(unique_id)} ({cause})")
                    pending.append(child)

    def _keep_variable_readers(self, variable_readers: VariableReaders) -> None:
        models = {*variable_readers.models, *variable_readers.inlining_nodes}
        for unique_id in sorted(self._candidates - self._differing):
            is_test = self._nodes[unique_id].type == "test"
            if unique_id in models or (is_test and variable_readers.is_reader(unique_id)):
                self._keep(unique_id, _READS_VAR)
                self._keep_descendants(unique_id, _READS_VAR)

    def _keep_edited(self) -> None:
        """Go through all that the changes reach, and keep what was edited outside its query or does hidden work."""
        changed = self._graph.nodes.keys() & self._comparison.change_by_id.keys()
        moved = []
        for unique_id in sorted(self._graph.descendants(changed | self._differing)):
            if self._nodes[unique_id].type in _BUILT_TYPES:
                reasons = find_rebuild_reasons(self._comparison, unique_id)
                self._keep_if_build_differs(unique_id, reasons)
                if any(reason.moves for reason in reasons):
                    moved.append(unique_id)
            elif self._is_edited(unique_id):
                self._keep(unique_id)
        for reader, parent in self._find_readers(moved).items():
            if self._is_view(reader):
                self._keep(reader, f"it is a view that would go on reading {name_of(parent)} in its old place")

    def _keep_if_build_differs(self, unique_id: str, reasons: list[RebuildReason]) -> None:
        """Keep a model, seed, snapshot or function unless only its query matters, and what is below if its rows may."""
        pair = self._comparison.pair
        node, entry = self._nodes[unique_id], pair.local.entry(unique_id)
        hidden_work = find_hidden_work(node, entry, pair.macros.index)
        if reasons:
            self._keep(unique_id, reasons[0].reason)
        elif hidden_work:
            self._keep(unique_id, hidden_work)
        elif node.type != "model":
            self._keep(unique_id)
        if has_foreign_key(entry):
            self._keep(unique_id, "it has a foreign key, which is dropped with the table that it refers to")

        # Hidden work gives the same as before, unless the node or something that it reads has changed.
        is_touched = (
            unique_id in self._differing or unique_id in self._readers_of_differing or self._is_edited(unique_id)
        )
        causes = [reason.reason for reason in reasons if reason.alters_rows]
        if hidden_work and is_touched:
            causes.append(hidden_work)
        if causes:
            self._keep_descendants(unique_id, causes[0])

    def _keep_reworded(self) -> None:
        """Keep each node whose SQL has new words, with the nodes that inline it.

        Only the warehouse can tell whether it accepts those words, and a skipped view would keep the old ones.
        """
        reworded = []
        for unique_id, node in self._impact.nodes.items():
            if node.reworded or (node.edited and self._may_have_other_sql(unique_id)):
                reworded.append(unique_id)
        inlining = self._find_readers(filter(self._comparison.pair.local.is_ephemeral, reworded))
        for unique_id in (*reworded, *inlining):
            self._keep(unique_id, "its SQL has other words, which the warehouse may refuse")

    def _keep_dropped_views(self) -> None:
        """Keep the views on each rebuilt relation, and the views on those, for a database that drops them with it."""
        pair = self._comparison.pair
        if survives_parents_rebuild(pair.adapter, {}):  # Every view does, whatever its config.
            return

        @cache
        def is_dropped(unique_id: str) -> bool:
            if not self._is_view(unique_id):
                return False
            return not survives_parents_rebuild(pair.adapter, pair.local.entry(unique_id)["config"])

        rebuilt = filter(self._has_relation, sorted(self.needed))
        readers = find_neighbours(
            rebuilt, self._graph.children, lambda child: pair.local.is_ephemeral(child) or is_dropped(child)
        )
        for reader, parent in readers.items():
            if is_dropped(reader):
                self._keep(reader, f"it is a view, which the database may drop when {name_of(parent)} is rebuilt")

    def _keep_with_parents(self, unique_id: str) -> None:
        """Keep a test, an exposure or the like if any of its parents is built or differs."""
        parents = self._graph.parents[unique_id]
        if any(parent in self.needed or parent in self._differing for parent in parents):
            self._keep(unique_id)
        if self._nodes[unique_id].type != "unit_test":
            return
        # A fixture takes its columns from the model's inputs.
        if any(parent in self._readers_of_differing for parent in parents):
            self._keep(unique_id)
        if unique_id in self.needed and parents:
            self._keep(parents[0], "dbt build runs its unit tests only along with it")

    def _keep_models_in_between(self) -> None:
        """Keep each model that lies between two that are built.

        If it were deferred, production's last run of it would be read beside tables just built from today's data.
        """
        built = list(filter(self._has_relation, self.needed & self._impact.nodes.keys()))
        between = self._graph.descendants(built) & self._graph.ancestors(built)
        for unique_id in filter(self._has_relation, sorted(between)):
            self._keep(unique_id, "it lies between two models that are built")

    def _find_readers(self, unique_ids: Iterable[str], through: tuple[str, ...] = ("ephemeral",)) -> dict[str, str]:
        """Return the children of these nodes, each with the node that it reads. A model in `through` passes that on."""
        return find_neighbours(
            unique_ids, self._graph.children, lambda child: self._nodes[child].materialized in through
        )

    def _find_random_nodes(self) -> set[str]:
        """Return the nodes, of those that the change reaches, that give other values each time that they are built.

        That is so if a node's own query is random, or that of a view or an ephemeral model which it reads.
        """
        pair = self._comparison.pair
        reached = {unique_id for unique_id in self._impact.nodes if self._nodes[unique_id].type in _BUILT_TYPES}
        parents = find_neighbours(reached, self._graph.parents, through=self._runs_with_reader)
        random = set()
        for unique_id in reached.union(filter(self._runs_with_reader, parents)):
            if is_random(self._nodes[unique_id], pair.local.entry(unique_id), pair.macros.index):
                random.add(unique_id)
        readers = self._find_readers(filter(self._runs_with_reader, random), through=("ephemeral", "view"))
        return reached & random.union(readers)

    def _runs_with_reader(self, unique_id: str) -> bool:
        """Return True for a view or an ephemeral model, whose query runs again whenever it is read."""
        return self._is_view(unique_id) or self._comparison.pair.local.is_ephemeral(unique_id)

    def _is_edited(self, unique_id: str) -> bool:
        """Return True if the node itself differs, by the engine's account, by ours, or by its SQL."""
        if unique_id in self._comparison.matches[MODIFIED] or unique_id in self._comparison.overlooked:
            return True
        return unique_id in self._impact.nodes and self._impact.nodes[unique_id].edited

    def _may_have_other_sql(self, unique_id: str) -> bool:
        """Return True if an edited node may compile to other SQL, and did not only get another setting."""
        old = self._comparison.pair.state.nodes.get(unique_id)
        if old is None or set(old.parents) != set(self._nodes[unique_id].parents):
            return True
        return unique_id in self._differing or unique_id in self._comparison.overlooked

    def _has_relation(self, unique_id: str) -> bool:
        node = self._nodes[unique_id]
        return node.type in _BUILT_TYPES and node.materialized != "ephemeral"

    def _is_view(self, unique_id: str) -> bool:
        node = self._nodes[unique_id]
        return node.type == "model" and node.materialized == "view"
