"""`--skip-unaffected`. That a query gives the same result is not enough: all else about the build must be the same."""

from collections.abc import Iterator

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.plan.edits import Edit, edits_of
from manifest_guard.commands.diff.plan.workings import Workings
from manifest_guard.commands.diff.sides import inputs
from manifest_guard.engines.comparison.selectors import MODIFIED
from manifest_guard.manifest.entry import RELATION_KINDS, name_of
from manifest_guard.results.impact import Impact
from manifest_guard.selection.graph import SelectionGraph

# Their views find a table by name at each query. Elsewhere, as on Postgres, replacing a table drops its views.
_LATE_BINDING = ("duckdb", "snowflake", "bigquery", "databricks", "spark", "trino", "athena")
_BUILT = (*RELATION_KINDS, "function")
_MOST_ROUNDS = 10


def reaches_everything(compared: Compared) -> str | None:
    """A change that may alter any relation, by ways that no node records."""
    pair = compared.pair
    for key, change in compared.comparer.changes.items():
        node = pair.local.nodes.get(key) or pair.state.nodes.get(key)
        if node and node.type == "operation" and change.kind in ("edit", "unknown"):
            return "an on-run-start or on-run-end hook changed"
    built_in = {macro.name for key, macro in pair.local.macros.items() if pair.macros.is_built_in(key)}
    for key in sorted(pair.macros.edited):
        name = pair.macros.macro(key).name
        if not name.startswith("test_") and not built_in.isdisjoint((name, name.partition("__")[2])):
            return f"the macro {name} changed, which dbt itself calls"
    return None


class Skipping:
    """`needed` is what must still be run of `whole`. `kept` says why, for the models whose query gives the same."""

    def __init__(self, compared: Compared, graph: SelectionGraph, impact: Impact, whole: set[str]) -> None:
        self._compared, self._pair, self._graph, self._whole = compared, compared.pair, graph, whole
        self._impact = impact.nodes
        self._workings = Workings(self._pair)
        self.needed: set[str] = set()
        self.kept: dict[str, str] = {}
        self._differing = {key for key, node in impact.nodes.items() if node.effect != "none" and key in graph.nodes}
        """The nodes whose columns or rows are not proved to stay the same."""
        self._doubted: set[str] = set()
        """Those below a node that may differ in a way that its query does not show."""
        self._keep_own_reasons(impact)
        for _ in range(_MOST_ROUNDS):
            if not self._keep_for_others():
                break
        else:
            self.needed, self.kept = set(whole), {}

    def _keep(self, key: str, reason: str = "") -> None:
        if key in self._whole and key not in self.needed:
            self.needed.add(key)
            if reason and key not in self._differing and self._graph.nodes[key].type == "model":
                self.kept[key] = reason

    def _keep_own_reasons(self, impact: Impact) -> None:
        changed = self._graph.nodes.keys() & self._compared.comparer.changes.keys()
        reached = self._graph.descendants(changed | self._differing)
        for key in self._whole:
            if key not in self._impact:
                self._keep(key, "the job selects it, though no change reaches it")
            elif key in self._differing:
                self._keep(key)
        for key in (*impact.build_twice, *impact.full_refresh, *(each.unique_id for each in impact.broken)):
            self._keep(key, "its incremental run differs")
        for key in sorted(reached):
            if self._graph.nodes[key].type in _BUILT:
                self._judge_build(key)
            elif self._is_edited(key):
                self._keep(key)

    def _judge_build(self, key: str) -> None:
        edits = edits_of(self._pair, key)
        if self._runs_edited_macro(key):
            edits.append(Edit("a macro of its hooks or materialization changed", alters_rows=True))
        hidden = self._workings.hidden_work(key, self._pair.local.entry(key))
        if hidden or edits:
            self._keep(key, edits[0].reason if edits else hidden or "")
        if self._graph.nodes[key].type != "model":
            self._keep(key)
        reads_change = any(parent in self._differing for parent in inputs([key], self._pair.local.nodes))
        is_stirred = key in self._differing or reads_change or self._is_edited(key)
        if (hidden and is_stirred) or any(edit.alters_rows for edit in edits):
            self._doubt(key, f"it is below {name_of(key)}, where {hidden or edits[0].reason}")
        if any(edit.moves for edit in edits):
            for view in self._views_on(key):
                self._keep(view, f"it is a view that would go on reading {name_of(key)} in its old place")
        if self._holds_outdated_query(key):
            self._keep(key, "it is a view whose stored query may read what is no longer there")

    def _doubt(self, key: str, reason: str) -> None:
        pending = [key]
        while pending:
            for child in self._graph.children.get(pending.pop(), ()):
                if child not in self._doubted:
                    self._doubted.add(child)
                    self._keep(child, reason)
                    pending.append(child)

    def _is_edited(self, key: str) -> bool:
        compared = self._compared
        is_changed = key in compared.matches[MODIFIED] or key in compared.comparer.overlooked
        return is_changed or (key in self._impact and self._impact[key].edited)

    def _runs_edited_macro(self, key: str) -> bool:
        """Outside its query, of which the impact speaks."""
        node = self._pair.local.nodes[key]
        return bool(self._pair.macros.real(node._replace(macros=[])))

    def _holds_outdated_query(self, key: str) -> bool:
        """A skipped view keeps its old text, which gives the same only while all that it named stays as it was."""
        nodes = self._pair.local.nodes
        if nodes[key].materialized != "view":
            return False
        read = list(inputs([key], nodes))
        rewritten = [each for each in (key, *read) if self._is_edited(each)]
        rewritten = [each for each in rewritten if each == key or nodes[each].materialized == "ephemeral"]
        for each in rewritten:
            before = self._pair.state.nodes.get(each)
            if before is None or set(before.parents) != set(nodes[each].parents):
                return True
        return bool(rewritten) and not self._differing.isdisjoint(read)

    def _views_on(self, key: str) -> Iterator[str]:
        nodes, pending, seen = self._pair.local.nodes, [key], set()
        while pending:
            for child in self._graph.children.get(pending.pop(), ()):
                if nodes[child].materialized == "ephemeral" and child not in seen:
                    seen.add(child)
                    pending.append(child)
                elif nodes[child].materialized == "view" and nodes[child].type == "model":
                    yield child

    def _keep_for_others(self) -> bool:
        """What the nodes that are built by now bring with them. Whether there was any."""
        count, nodes = len(self.needed), self._pair.local.nodes
        built = [key for key in sorted(self.needed) if nodes[key].type in _BUILT]
        for key in built:
            if key in self._impact and self._workings.is_random(key, self._pair.local.entry(key)):
                self._doubt(key, f"it is below {name_of(key)}, which makes new random values in each build")
        if self._pair.adapter not in _LATE_BINDING:
            self._keep_dropped_views([key for key in built if nodes[key].materialized != "ephemeral"])
        for key in sorted(self._whole):
            self._judge_dependant(key)
        self._keep_between()
        return len(self.needed) > count

    def _keep_dropped_views(self, rebuilt: list[str]) -> None:
        seen = set(rebuilt)
        for key in rebuilt:
            for view in self._views_on(key):
                if view not in seen:
                    self._keep(view, f"it is a view, which the database may drop when {name_of(key)} is rebuilt")
                    seen.add(view)
                    rebuilt.append(view)

    def _judge_dependant(self, key: str) -> None:
        """A test, or an exposure or the like, is left out only with all its parents."""
        node, parents = self._graph.nodes[key], self._graph.parents[key]
        if node.type in _BUILT:
            return
        read = list(inputs(parents, self._pair.local.nodes)) if node.type == "unit_test" else []
        if any(each in self.needed for each in parents) or not self._differing.isdisjoint((*parents, *read)):
            self._keep(key)
        if node.type == "unit_test" and key in self.needed and parents:
            self._keep(parents[0], "dbt build runs its unit tests only along with it")

    def _keep_between(self) -> None:
        """Deferred, it would be read from production's last run, beside tables just built from today's data."""
        built = [key for key in self.needed if key in self._impact and self._graph.nodes[key].type in _BUILT]
        for key in sorted(self._graph.descendants(built) & self._graph.ancestors(built)):
            if self._pair.local.nodes[key].materialized != "ephemeral":
                self._keep(key, "it lies between two models that are built")
