"""Finds what dropping some columns would do, by supposing that they are gone and following that as `diff` would."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison, compare
from manifest_guard.changes.edits import NodeEdits
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.sql_projects import RenderOptions, SqlProjects
from manifest_guard.columns.column_tests import ColumnTests
from manifest_guard.columns.lineage import Lineage, name_clauses
from manifest_guard.columns.unseen_readers import UnseenReaders
from manifest_guard.engines.catalogue import Engine
from manifest_guard.impact.break_lines import LineClue, LocatedBreak
from manifest_guard.impact.code_forms import render_if_it_reads_other_nodes
from manifest_guard.impact.downstream import FollowedChange, LinkedGraph, Watcher, follow_change
from manifest_guard.impact.edits import SQL_KINDS, EditEffect
from manifest_guard.impact.outcomes import LostColumn, NodeOutcome, RelationPair
from manifest_guard.impact.production.forecast import make_forecast
from manifest_guard.impact.seed_versions import ChangedSeeds
from manifest_guard.impact.unchecked import list_unchecked
from manifest_guard.impact.unrecorded import UnrecordedParents, withdraw_unrecorded_proofs
from manifest_guard.manifest.entry import is_contracted, kind_of
from manifest_guard.results.changes import Change
from manifest_guard.results.columns import DropDoubt
from manifest_guard.results.impact import BrokenNode, NodeImpact, UncheckedNode
from manifest_guard.sql.config_columns import list_snapshot_columns
from manifest_guard.sql.introspection import InferringProject
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import make_unknown_relation, remove_columns
from manifest_guard.sql.seeds import read_seed_columns
from manifest_guard.words import join_some


class DropTrial(NamedTuple):
    """What dropping some columns of one node would do. With no break and no doubt, they can go."""

    breaks: list[LocatedBreak]
    own_tests: list[LocatedBreak]
    """The breaks of the columns' own tests, which would go with them."""
    doubts: list[DropDoubt]
    carriers: Mapping[str, Sequence[str]]
    """The node and each one below it that would lose any of the columns, with the names that it would lose."""
    changed: Mapping[str, Sequence[str]] = {}
    """The first nodes that would go on with other values, each with the columns that would hold them."""


class Dropper:
    """A maker of trials in one project."""

    def __init__(self, lineage: Lineage, engine: Engine, folder: Path | None) -> None:
        """`engine` wrote the manifest, and `folder` holds its project, if that is at hand."""
        self._lineage = lineage
        self._project = lineage.project
        manifest = lineage.project.manifest
        self._pair = Pair(manifest, manifest, engine, None, folder)
        self._unrecorded = UnrecordedParents(self._pair, self._project, self._project)
        self._unseen_readers = UnseenReaders(lineage.project)
        self._asked_by: dict[str, frozenset[str]] = {}
        self.column_tests = ColumnTests(lineage.project)

    def try_dropping(self, unique_id: str, keys: frozenset[str], *, is_thorough: bool = True) -> DropTrial:
        """Return what would happen if the node no longer gave these columns. The project's dialect must be known.

        Unless it `is_thorough`, the trial does not look below a node that already shows that they cannot all go.
        """
        graph, _ = self._cut_graph(unique_id, keys, {})
        return self._try(unique_id, keys, graph, is_thorough=is_thorough)[0]

    def is_cleared_below(self, unique_id: str, keys: frozenset[str], cleared: Mapping[str, Set[str]]) -> bool:
        """Return True if a short trial shows that the columns can go. False says nothing.

        `cleared` has, for some models, the columns that nothing below them would miss. The trial stops at those models.
        """
        graph, ends = self._cut_graph(unique_id, keys, cleared) if cleared else (self._lineage.graph, [])
        if not ends:
            return False
        trial, followed = self._try(unique_id, keys, graph, is_thorough=False)
        # A table that production keeps would pass its old columns on, which the earlier trials did not see.
        if trial.breaks or trial.doubts or followed.kept_comparisons:
            return False
        outcomes = [followed.outcomes.get(end) for end in ends]
        return all(outcome and outcome.added_or_removed <= keys for outcome in outcomes)

    def _try(
        self, unique_id: str, keys: frozenset[str], graph: LinkedGraph, *, is_thorough: bool
    ) -> tuple[DropTrial, FollowedChange]:
        """Return the trial of a drop in this part of the graph, with the change that it comes from."""
        new = self._project.without_columns(unique_id, keys)

        def watch(visited: str, outcome: NodeOutcome) -> bool:
            if outcome.is_reshaped:
                new.forget_columns(visited)
            return is_thorough or kind_of(visited) not in SQL_KINDS or _only_loses_columns(visited, outcome)

        followed = self._follow(new, unique_id, keys, graph, watch)
        comparison = self._describe_edit(new, unique_id)
        forecast = make_forecast(comparison, followed, ChangedSeeds(self._pair))
        unrecorded = withdraw_unrecorded_proofs(comparison, followed, self._unrecorded, moved=set())
        unchecked = list_unchecked(followed, comparison.changes, forecast, self._unrecorded, unrecorded.unchecked)

        own_tests = self.column_tests.list_own(unique_id, keys)
        found = [*self._find_own_breaks(unique_id, keys, followed), *followed.breaks, *forecast.breaks]
        carriers = {
            node: outcome.impact.removed
            for node, outcome in followed.outcomes.items()
            if outcome.impact.removed and kind_of(node) != "test"
        }
        carriers[unique_id] = [self._lineage.spell(unique_id, key) for key in sorted(keys)]
        silent = list(_find_silent_differences(followed, unique_id))
        # Only a column that differs can have another type, and that is reported where it starts.
        unchecked = [node for node in unchecked if node.kind != "type" or not (found or silent)]
        doubts = [
            *map(_reword_doubt, unchecked),
            *silent,
            *self._find_own_uses(unique_id, keys),
            *self._unseen_readers.find(carriers),
        ]
        settled = own_tests.union(located.broken.unique_id for located in found)
        first_doubts: dict[tuple[str, bool], DropDoubt] = {}
        for doubt in doubts:
            if doubt.is_outside_project or doubt.unique_id not in settled:
                first_doubts.setdefault((doubt.unique_id, doubt.is_outside_project), doubt)
        trial = DropTrial(
            breaks=[located for located in found if located.broken.unique_id not in own_tests],
            own_tests=[located for located in found if located.broken.unique_id in own_tests],
            doubts=list(first_doubts.values()),
            carriers=carriers,
            changed={doubt.unique_id: followed.outcomes[doubt.unique_id].impact.changed for doubt in silent},
        )
        return trial, followed

    def _cut_graph(
        self, unique_id: str, keys: frozenset[str], cleared: Mapping[str, Set[str]]
    ) -> tuple[LinkedGraph, list[str]]:
        """Return the graph below a node, and the models at which it ends since they are `cleared` of these columns.

        It lacks the tests of other columns that name none of these. Such a test cannot fail, though its SQL may differ,
        as by its column's position. A project has thousands.
        """
        graph = self._lineage.graph
        children: dict[str, list[str]] = {}
        ends = []
        pending = [unique_id]
        while pending:
            parent = pending.pop()
            if parent in children or parent not in graph.children:
                continue
            children[parent] = [child for child in graph.children[parent] if self.column_tests.may_need(child, keys)]
            if parent != unique_id and keys.issubset(cleared.get(parent, ())):
                ends.append(parent)
                children[parent] = [child for child in children[parent] if kind_of(child) == "test"]
            pending += children[parent]
        return graph._replace(children=children), ends

    def _follow(
        self, new: InferringProject, unique_id: str, keys: frozenset[str], graph: LinkedGraph, watch: Watcher
    ) -> FollowedChange:
        """Follow the loss of the columns down the graph. A node whose code is not read is simply said to lose them."""
        old = self._project
        edit = EditEffect(is_edit=True, code_differs=True)
        if kind_of(unique_id) == "seed":
            edit = EditEffect(is_edit=True, old_columns=read_seed_columns(ModelCode(old, unique_id)))
        follow = partial(
            follow_change, old, new, graph, judge_edit=lambda _old, _new: edit, watch=watch, may_ask=self._may_ask
        )
        if self._lineage.of(unique_id).is_read and kind_of(unique_id) != "source":
            return follow([unique_id])

        before = make_unknown_relation(unique_id, origin=unique_id)
        outcome = NodeOutcome(
            NodeImpact("columns", removed=sorted(keys)),
            RelationPair(before, remove_columns(before, keys)),
            is_reshaped=True,
            added_or_removed=keys,
            removed_or_retyped=keys,
            lost_columns=dict.fromkeys(keys, LostColumn(unique_id, None)),
            differing_columns=keys,
        )
        return follow((), upstream_outcomes={unique_id: outcome})

    def _may_ask(self, unique_id: str, reshaped: Set[str]) -> bool:
        """Return True if a node's template asks for the columns of any of these. Each is read once for all trials.

        A template that asks for none of them gets the answers that it got before, so it asks for no others either.
        """
        if unique_id not in self._asked_by:
            rendering = render_if_it_reads_other_nodes(ModelCode(self._project, unique_id))
            self._asked_by[unique_id] = rendering.introspected if rendering else frozenset()
        return not self._asked_by[unique_id].isdisjoint(reshaped)

    def _describe_edit(self, new: InferringProject, unique_id: str) -> Comparison:
        """Return the comparison that `diff` would make of an edit to the node's own file."""
        changes = {unique_id: Change(unique_id, "modified", "edit", selected=True, reasons=())}
        projects = SqlProjects(self._pair, RenderOptions())
        projects.old, projects.new = self._project, new
        return replace(
            self._unedited,
            projects=projects,
            changes=list(changes.values()),
            change_by_id=changes,
            edits=NodeEdits(self._pair, changes, {}),
            edited_files=changes.keys(),
        )

    @cached_property
    def _unedited(self) -> Comparison:
        return compare(self._pair, SqlProjects(self._pair, RenderOptions(runs_jinja=False)), compatible=True)

    def _find_own_breaks(
        self, unique_id: str, keys: frozenset[str], followed: FollowedChange
    ) -> Iterator[LocatedBreak]:
        """Yield what a contract or a snapshot needs, where taking a column off the query's result shows nothing."""
        code = ModelCode(self._project, unique_id)
        reported = {(found.broken.kind, found.broken.column) for found in followed.breaks}
        for key in sorted(keys):
            name = self._lineage.spell(unique_id, key)
            # With the column taken out of the contract too, the model builds, but its consumers lose what was promised.
            if code.node.type == "model" and is_contracted(code.entry) and ("contract", name) not in reported:
                yield LocatedBreak(BrokenNode(unique_id, unique_id, name, "contract"), LineClue(name))
            if code.node.type == "snapshot" and key.lower() in map(str.lower, list_snapshot_columns(code).values()):
                yield LocatedBreak(BrokenNode(unique_id, unique_id, name, named_in="dbt itself"), LineClue(name))

    def _find_own_uses(self, unique_id: str, keys: frozenset[str]) -> Iterator[DropDoubt]:
        """Yield a doubt if a column could leave the result in a last select, but its own line could not be deleted."""
        own_uses = self._lineage.of(unique_id).own_uses
        for key in sorted(keys.intersection(own_uses)):
            place = f" in {name_clauses([own_uses[key]])[0]}" if own_uses[key] else ""
            reason = f"its own query uses the column{place}, so deleting its line would fail or change the rows"
            yield DropDoubt(unique_id, "query", reason)


def _reword_doubt(node: UncheckedNode) -> DropDoubt:
    """Return a doubt of `diff` as one about a column. Those on Jinja speak of an edit, which nobody has made."""
    if node.kind == "jinja":
        return DropDoubt(node.unique_id, node.kind, "it has Jinja that was not understood, which may read the column")
    return DropDoubt(node.unique_id, node.kind, str(node.reason))


def _find_silent_differences(followed: FollowedChange, unique_id: str) -> Iterator[DropDoubt]:
    """Yield the first nodes that are not known to fail, but may differ in more than the loss of the columns."""
    differing = {node for node, outcome in followed.outcomes.items() if not _only_loses_columns(node, outcome)}
    if kind_of(unique_id) == "snapshot":
        differing.add(unique_id)
    for node in sorted(differing):
        parents = followed.new.manifest.nodes[node].parents
        if kind_of(node) not in SQL_KINDS or not differing.isdisjoint(parents):
            continue
        impact, doubt = followed.outcomes[node].impact, followed.outcomes[node].doubt
        if kind_of(node) == "snapshot":
            yield DropDoubt(node, "production", "it is a snapshot, whose table would keep the column with nulls in it")
        elif impact.effect == "rows":
            yield DropDoubt(node, "query", "it may fail without the column, or silently have other rows")
        elif impact.effect == "columns" or (impact.changed and doubt and doubt.kind == "type"):
            columns = join_some([*impact.changed, *impact.added])
            yield DropDoubt(
                node, "query", f"it may fail without the column, or silently have other values in {columns}"
            )
        else:
            yield DropDoubt(node, "query", f"it may differ without the column: {impact.phrases[0].text}")


def _only_loses_columns(unique_id: str, outcome: NodeOutcome) -> bool:
    """Return True if a node keeps its rows, and the values of the columns that stay. For a test, the rows will do."""
    impact = outcome.impact
    if kind_of(unique_id) == "test" and not outcome.has_other_rows:
        return True
    return impact.effect == "none" or (impact.effect == "columns" and not impact.changed and not impact.added)
