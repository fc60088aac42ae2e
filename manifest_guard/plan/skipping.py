"""`--skip-unaffected`. That a query gives the same result is not enough: all else about the build must be the same."""

from collections.abc import Iterable

from manifest_guard.changes.comparison import Comparison
from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.comparison.checks import MODIFIED
from manifest_guard.impact.variables import VariableReaders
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

_BUILT = (*RELATION_KINDS, "function")
_MOST_ROUNDS = 10
_READS_VAR = "it reads a var whose old value is not known"


def reaches_everything(comparison: Comparison) -> str | None:
    """A change that may alter any relation, by ways that no node records."""
    pair = comparison.pair
    for key, change in comparison.change_by_id.items():
        node = pair.local.nodes.get(key) or pair.state.nodes.get(key)
        if node and node.type == "operation" and change.may_be_edit:
            return "an on-run-start or on-run-end hook changed"
    indexes = pair.macros.state_index, pair.macros.index
    for key in sorted(pair.macros.edited):
        name = pair.macros.macro(key).name
        if not name.startswith("test_") and any(key in index.overrides for index in indexes):
            return f"the macro {name} changed, which dbt itself calls"
    return None


class Skipping:
    """`needed` is what must still be run of `whole`. `kept` says why, for the models whose query gives the same."""

    def __init__(
        self, comparison: Comparison, impact: Impact, variable_readers: VariableReaders, whole: set[str]
    ) -> None:
        self._comparison, self._pair, self._graph, self._whole = comparison, comparison.pair, comparison.graph, whole
        self._nodes, self._impact = self._pair.local.nodes, impact.nodes
        self.needed: set[str] = set()
        self.kept: dict[str, str] = {}
        self._differing = {
            key for key, node in impact.nodes.items() if node.effect != "none" and key in self._graph.nodes
        }
        """The nodes whose columns or rows are not proved to stay the same."""
        self._reading_change = self._readers(self._differing)
        self._doubted: set[str] = set()
        """Those below a node that may differ in a way that its query does not show."""
        self._random: set[str] = set()
        self._keep_own_reasons(impact, variable_readers)
        for _ in range(_MOST_ROUNDS):
            if not self._keep_for_others():
                break
        else:
            self.needed, self.kept = set(whole), {}

    def _keep(self, key: str, reason: str = "") -> None:
        if key in self._whole and key not in self.needed:
            self.needed.add(key)
            if reason and key not in self._differing and self._nodes[key].type == "model":
                self.kept[key] = reason

    def _keep_own_reasons(self, impact: Impact, readers: VariableReaders) -> None:
        for key in self._whole:
            if key not in self._impact or key in self._differing:
                self._keep(key, "the job selects it, though no change reaches it")
        reading = {*readers.models, *readers.inlining}
        for key in sorted(self._whole - self._differing):
            if key in reading or (self._nodes[key].type == "test" and readers.includes(key)):
                self._keep(key, _READS_VAR)
                self._doubt(key, _READS_VAR)
        for each in impact.unchecked:
            if each.consumer is None:
                self._keep(each.unique_id, each.reason)
        for key in (*impact.build_twice, *impact.full_refresh, *(each.unique_id for each in impact.broken)):
            self._keep(key, "its incremental run differs")
        changed = self._graph.nodes.keys() & self._comparison.change_by_id.keys()
        reached = sorted(self._graph.descendants(changed | self._differing))
        edits = {key: find_rebuild_reasons(self._comparison, key) for key in reached if self._nodes[key].type in _BUILT}
        for key in reached:
            if key in edits:
                self._judge_build(key, edits[key])
            elif self._is_edited(key):
                self._keep(key)
        moved = [key for key, made in edits.items() if any(edit.moves for edit in made)]
        for reader, origin in self._readers(moved).items():
            if self._is_view(reader):
                self._keep(reader, f"it is a view that would go on reading {name_of(origin)} in its old place")
        self._keep_untried()

    def _judge_build(self, key: str, edits: list[RebuildReason]) -> None:
        entry = self._pair.local.entry(key)
        hidden = find_hidden_work(self._nodes[key], entry, self._pair.macros.index)
        if self._nodes[key].type != "model" or edits or hidden:
            self._keep(key, edits[0].reason if edits else hidden or "")
        if has_foreign_key(entry):
            self._keep(key, "it has a foreign key, which is dropped with the table that it refers to")
        if key in self._impact and is_random(self._nodes[key], entry, self._pair.macros.index):
            self._random.add(key)
        is_stirred = key in self._differing or key in self._reading_change or self._is_edited(key)
        causes = [edit.reason for edit in edits if edit.alters_rows]
        if causes or (hidden and is_stirred):
            self._doubt(key, causes[0] if causes else str(hidden))

    def _doubt(self, key: str, cause: str) -> None:
        pending = [key]
        while pending:
            for child in self._graph.children.get(pending.pop(), ()):
                if child not in self._doubted:
                    self._doubted.add(child)
                    self._keep(child, f"it is below {name_of(key)} ({cause})")
                    pending.append(child)

    def _keep_untried(self) -> None:
        """Only the warehouse can tell whether it accepts new words, and a skipped view would keep the old ones."""
        untried = [
            key for key, node in self._impact.items() if node.reworded or (node.edited and self._is_rewritten(key))
        ]
        inlining = self._readers(key for key in untried if self._nodes[key].materialized == "ephemeral")
        for key in (*untried, *inlining):
            self._keep(key, "its SQL has other words, which the warehouse may refuse")

    def _keep_for_others(self) -> bool:
        """What the nodes that are built by now bring with them. Whether there was any."""
        count = len(self.needed)
        for key in sorted(self._random & self.needed):
            self._doubt(key, "it makes new random values in each build")
        if not adapter_named(self._pair.adapter).views_bind_late:
            self._keep_dropped_views()
        for key in sorted(self._whole):
            if self._nodes[key].type not in _BUILT:
                self._judge_dependant(key)
        self._keep_between()
        return len(self.needed) > count

    def _keep_dropped_views(self) -> None:
        rebuilt = [key for key in sorted(self.needed) if self._has_relation(key)]
        for reader, origin in self._readers(rebuilt, through=("ephemeral", "view")).items():
            if self._is_view(reader):
                self._keep(reader, f"it is a view, which the database may drop when {name_of(origin)} is rebuilt")

    def _judge_dependant(self, key: str) -> None:
        """A test, or an exposure or the like, is left out only with all its parents."""
        parents, is_unit_test = self._graph.parents[key], self._nodes[key].type == "unit_test"
        if any(each in self.needed or each in self._differing for each in parents):
            self._keep(key)
        # A fixture takes its columns from the model's inputs.
        if is_unit_test and any(each in self._reading_change for each in parents):
            self._keep(key)
        if is_unit_test and key in self.needed and parents:
            self._keep(parents[0], "dbt build runs its unit tests only along with it")

    def _keep_between(self) -> None:
        """Deferred, it would be read from production's last run, beside tables just built from today's data."""
        built = [key for key in self.needed if key in self._impact and self._has_relation(key)]
        for key in filter(self._has_relation, sorted(self._graph.descendants(built) & self._graph.ancestors(built))):
            self._keep(key, "it lies between two models that are built")

    def _readers(self, keys: Iterable[str], through: tuple[str, ...] = ("ephemeral",)) -> dict[str, str]:
        """The children of these nodes, and those of each that is materialized so, with the node that each reads."""
        return find_neighbours(keys, self._graph.children, through=lambda key: self._nodes[key].materialized in through)

    def _is_edited(self, key: str) -> bool:
        is_changed = key in self._comparison.matches[MODIFIED] or key in self._comparison.overlooked
        return is_changed or (key in self._impact and self._impact[key].edited)

    def _is_rewritten(self, key: str) -> bool:
        before = self._pair.state.nodes.get(key)
        has_other_parents = before is None or set(before.parents) != set(self._nodes[key].parents)
        return has_other_parents or key in self._differing or key in self._comparison.overlooked

    def _has_relation(self, key: str) -> bool:
        return self._nodes[key].type in _BUILT and self._nodes[key].materialized != "ephemeral"

    def _is_view(self, key: str) -> bool:
        return self._nodes[key].type == "model" and self._nodes[key].materialized == "view"
