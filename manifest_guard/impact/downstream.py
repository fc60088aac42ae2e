"""Following a change down the graph, parents first, to give each node that it reaches an outcome.

Parsing is slow, so each node takes the cheapest way that gives a sound answer. An edited node is compared in full. An
unedited one inherits its parents' effect, and is compared in full only if its SQL can say more.

The nodes of one layer do not read each other, so in a large change a second process visits some of them.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from manifest_guard.engines.kept_relations import REBUILT_MATERIALIZATIONS
from manifest_guard.forking import SharedWork, share_work
from manifest_guard.impact.break_lines import LineClue, LocatedBreak
from manifest_guard.impact.breaks import mark_as_failing
from manifest_guard.impact.code_forms import (
    render_if_it_reads_other_nodes,
    withhold_proof_of_untaken_branch,
)
from manifest_guard.impact.configs import find_config_breaks
from manifest_guard.impact.doubts import may_be_broken_by_parents
from manifest_guard.impact.edits import NO_EDIT, SQL_KINDS, EditEffect
from manifest_guard.impact.effects import find_column_changes
from manifest_guard.impact.fan_out import LostJoinKey, find_lost_join_keys
from manifest_guard.impact.outcomes import (
    EFFECT_STRENGTH,
    SAME,
    Doubt,
    NodeOutcome,
    Outcomes,
    ParentRelations,
    ReadingRefusedError,
    RelationPair,
    inherit_outcome,
)
from manifest_guard.impact.semantic_layer import SEMANTIC_KINDS, find_semantic_breaks, may_reach_semantic_model
from manifest_guard.impact.sql_comparison import SqlComparer, SqlComparison, explain_outcome
from manifest_guard.impact.unit_tests import find_unit_test_breaks, list_unit_test_inputs
from manifest_guard.impact.unread_breaks import find_lost_test_column, find_syntax_break, find_undefined_macros
from manifest_guard.manifest.entry import RELATION_KINDS, name_of
from manifest_guard.manifest.graph import Edges, find_reachable, sort_into_layers
from manifest_guard.results.impact import BrokenNode, NodeImpact, Phrase
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import Holder, Relation, UnknownColumns, UnreadableError
from manifest_guard.sql.seeds import has_other_delimiter, read_seed_columns
from manifest_guard.sql.templates.process import end_idle_children
from manifest_guard.sql.templates.rendering import Rendering
from manifest_guard.sql.wide_tables import WIDE

# With fewer slow nodes than this, starting a second process and its renderer takes about as long as it saves.
NODES_WORTH_A_FORK = 100
_MOST_SHARED_WIDE_COLUMNS = 50_000

EditJudge = Callable[[ModelCode, ModelCode], EditEffect]
"""Says what a changed node's own edit does, given its old and its new code."""
AskingTest = Callable[[str, Set[str]], bool]
"""Returns False if a node's template is known to ask for the columns of none of these nodes."""
Watcher = Callable[[str, NodeOutcome], bool]
"""Is told each node's outcome before any child is visited. Returns whether to visit the nodes below it."""


class LinkedGraph(NamedTuple):
    """A project's graph, in which a source that names a table of the project is a child of the node that builds it."""

    children: Edges
    builders: Mapping[str, str]
    """For each source that was linked in this way, the node that builds its table."""


@dataclass(frozen=True, kw_only=True)
class FollowedChange:
    """A change that has been followed down one project's graph. `follow_change` makes it."""

    old: SqlProject
    new: SqlProject
    outcomes: Outcomes
    """The outcome of each changed node, and of each node below one."""
    breaks: list[LocatedBreak]
    lost_join_keys: list[LostJoinKey]
    """The joins that an edit has moved off a unique key."""
    kept_comparisons: Mapping[str, SqlComparison]
    """The comparison of each parsed model or snapshot whose relation may outlive a run."""
    children: Edges
    """The child map of the `LinkedGraph` along which the change was followed."""
    builders: Mapping[str, str]
    """For each source that is linked in that graph, the node that builds its table."""
    relations: ParentRelations
    """Gives the columns of any node, also of one that the change does not reach."""

    @property
    def broken_ids(self) -> set[str]:
        """The nodes that will certainly fail."""
        return {found.broken.unique_id for found in self.breaks}


class _Visit(NamedTuple):
    """All that was found of one node."""

    outcome: NodeOutcome
    breaks: list[LocatedBreak]
    lost_join_keys: list[LostJoinKey]
    renderings: Sequence[Rendering | str | None] = ()
    """The old and the new rendering, if a second process has made them, so that the first need not."""


def link_sources_to_builders(project: SqlProject, builders: Mapping[str, str]) -> LinkedGraph:
    """Make each of these sources a child of the node that builds its table, if it is read and that closes no cycle."""
    children = dict(project.manifest.children)
    linked = {}
    for source, builder in builders.items():
        if project.has(builder) and source in children and builder not in find_reachable([source], children):
            linked[source] = builder
            children[builder] = [*children.get(builder, ()), source]
    return LinkedGraph(children, linked)


def follow_change(
    old: SqlProject,
    new: SqlProject,
    graph: LinkedGraph,
    changed: Iterable[str],
    judge_edit: EditJudge,
    *,
    upstream_outcomes: Outcomes | None = None,
    watch: Watcher = lambda _unique_id, _outcome: True,
    may_ask: AskingTest = lambda _unique_id, _others: True,
    may_use_second_core: bool = False,
) -> FollowedChange:
    """Work out the outcome of each changed node, and of each node below one.

    `upstream_outcomes` are those of another project's nodes, which are taken as they are and followed too.
    """
    follower = _ChangeFollower(old, new, graph, set(changed), judge_edit, upstream_outcomes or {}, may_ask)
    return follower.follow(watch, may_use_second_core=may_use_second_core)


class _ChangeFollower:
    """The working state of one call of `follow_change`. Its fields are described in `FollowedChange`."""

    def __init__(
        self,
        old: SqlProject,
        new: SqlProject,
        graph: LinkedGraph,
        changed: Set[str],
        judge_edit: EditJudge,
        upstream_outcomes: Outcomes,
        may_ask: AskingTest,
    ) -> None:
        self._old = old
        self._new = new
        self._changed = changed
        self._judge_edit = judge_edit
        self._may_ask = may_ask
        self._children = graph.children
        self._builders = graph.builders
        self._outcomes = dict(upstream_outcomes)
        self._reshaped: set[str] = set()
        self._breaks: list[LocatedBreak] = []
        """The breaks of the node that is being visited."""
        self._wide_columns = 0
        self._kept_comparisons: dict[str, SqlComparison] = {}
        self._relations = ParentRelations(old, new, self._outcomes, graph.builders)
        self._comparer = SqlComparer(old, self._outcomes, self._relations)

    def follow(self, watch: Watcher, *, may_use_second_core: bool) -> FollowedChange:
        """Visit each node that the change reaches, after its parents."""
        upstream = set(self._outcomes)
        reached = find_reachable(self._changed | upstream, self._children).keys() - upstream
        breaks: list[LocatedBreak] = []
        lost_join_keys: list[LostJoinKey] = []
        stopped: set[str] = set()

        def work(unique_id: str) -> _Visit | None:
            return self._visit_in_helper(unique_id) if shared.is_helper else self._visit(unique_id)

        with share_work(work, end_idle_children, lambda news: self._keep_outcome(*news)) as shared:
            if not may_use_second_core or sum(map(self._may_be_slow, reached)) < NODES_WORTH_A_FORK:
                shared.end()
            for batch in self._list_batches(reached):
                if stopped:
                    stopped.update([node for node in batch if not stopped.isdisjoint(self._parents_of(node))])
                for unique_id, visit in self._visit_batch([node for node in batch if node not in stopped], shared):
                    breaks += visit.breaks
                    lost_join_keys += visit.lost_join_keys
                    self._keep_outcome(unique_id, visit.outcome)
                    self._tell_helper(unique_id, visit.outcome, shared)
                    if not watch(unique_id, visit.outcome):
                        stopped.add(unique_id)
        for unique_id in reached.difference(self._outcomes, stopped):
            self._outcomes[unique_id] = _make_unread_outcome("it lies on or below a cycle", is_doubted=True)
        return FollowedChange(
            old=self._old,
            new=self._new,
            outcomes=self._outcomes,
            breaks=breaks,
            lost_join_keys=lost_join_keys,
            kept_comparisons=self._kept_comparisons,
            builders=self._builders,
            children=self._children,
            relations=self._relations,
        )

    def _parents_of(self, unique_id: str) -> list[str]:
        if unique_id in self._builders:
            return [self._builders[unique_id]]
        return self._new.manifest.nodes[unique_id].parents

    def _list_batches(self, reached: Set[str]) -> Iterator[list[str]]:
        """Yield the nodes parents first, in batches of which no node needs the outcome of another."""
        for layer in sort_into_layers(reached, self._parents_of):
            # The old code of a node reads the parents that it has lost, which may be anywhere in the layer.
            for has_lost_parent, group in groupby(layer, self._has_lost_parent):
                nodes = list(group)
                if has_lost_parent:
                    yield from ([node] for node in nodes)
                else:
                    yield nodes

    def _has_lost_parent(self, unique_id: str) -> bool:
        old, new = self._old.manifest.nodes.get(unique_id), self._new.manifest.nodes[unique_id]
        return old is not None and old is not new and not set(old.parents).issubset(new.parents)

    def _may_be_slow(self, unique_id: str) -> bool:
        """Return True for a node whose SQL is likely to be read. A test that only follows its model seldom is."""
        kind = self._new.manifest.nodes[unique_id].type
        return kind == "model" or (kind == "test" and unique_id in self._changed)

    def _visit_batch(self, batch: list[str], shared: SharedWork[str, _Visit | None]) -> Iterator[tuple[str, _Visit]]:
        """Yield the visit of each node, in order. The slow ones are made first, on both cores."""
        slow = list(filter(self._may_be_slow, batch))
        visits = {}
        for unique_id, visit in zip(slow, shared.run(slow), strict=True):
            visits[unique_id] = visit = visit or self._visit(unique_id)
            for project, rendering in zip((self._old, self._new), visit.renderings, strict=False):
                if rendering is not None:
                    project.renderings.setdefault(unique_id, rendering)
        for unique_id in batch:
            yield unique_id, visits.get(unique_id) or self._visit(unique_id)

    def _visit_in_helper(self, unique_id: str) -> _Visit | None:
        """Visit a node in the second process, or return None to leave it to the first.

        A comparison that is kept holds syntax trees, which are slow to send. And the types that are found for the
        columns of an unparsed model depend on which others were read before, so only one process may read any.
        """
        if self._is_kept(unique_id):
            return None
        self._relations.may_read_models = False
        try:
            visit = self._visit(unique_id)
        except ReadingRefusedError:
            return None
        return visit._replace(renderings=[project.renderings.get(unique_id) for project in (self._old, self._new)])

    def _tell_helper(self, unique_id: str, outcome: NodeOutcome, shared: SharedWork[str, _Visit | None]) -> None:
        """Pass an outcome on to the second process, or end that process if it would hold too many copies of columns."""
        if outcome.relations and len(outcome.relations.new.items) > WIDE:
            self._wide_columns += len(outcome.relations.new.items)
            if self._wide_columns > _MOST_SHARED_WIDE_COLUMNS:
                shared.end()
        if not unique_id.startswith("test."):  # Nothing reads a test.
            shared.tell((unique_id, outcome))

    def _keep_outcome(self, unique_id: str, outcome: NodeOutcome) -> None:
        self._outcomes[unique_id] = outcome
        if outcome.is_reshaped:
            self._reshaped.add(unique_id)

    def _visit(self, unique_id: str) -> _Visit:
        """Return a node's outcome, with its breaks."""
        self._breaks = []
        is_changed = unique_id in self._changed
        codes = None
        differing_parents = self._find_differing_parents(unique_id)
        if not is_changed:
            edit = NO_EDIT
            outcome = self._visit_unedited(unique_id, differing_parents)
        elif not self._old.has(unique_id):
            edit = EditEffect(is_edit=True)
            outcome = self._visit_new(ModelCode(self._new, unique_id))
        else:
            codes = old_code, new_code = ModelCode(self._old, unique_id), ModelCode(self._new, unique_id)
            edit = self._judge_edit(old_code, new_code)
            outcome = self._visit_changed(old_code, new_code, edit, differing_parents)

        if not edit.may_have_old_vars:
            self._breaks += self._find_breaks_outside_query(unique_id, outcome, codes)
        if self._breaks:
            outcome = mark_as_failing(outcome, self._breaks[0].broken)
        outcome = _add_edit_effect(outcome, edit)

        lost_join_keys = []
        may_have_other_rows = outcome.impact.edited and outcome.impact.effect in ("rows", "unknown")
        if codes and may_have_other_rows and not self._breaks and unique_id.startswith("model."):
            lost_join_keys = list(find_lost_join_keys(*codes))  # Its SQL has just been parsed.
        return _Visit(outcome, self._breaks, lost_join_keys)

    def _find_breaks_outside_query(
        self, unique_id: str, outcome: NodeOutcome, codes: tuple[ModelCode, ModelCode] | None
    ) -> Iterator[LocatedBreak]:
        """Yield the breaks in a node's config, in a unit test's fixtures, or in a part of the semantic layer.

        `codes` are its old and its new code, if those have been read.
        """
        node = self._new.manifest.nodes[unique_id]
        if node.type in RELATION_KINDS:
            # A microbatch model also goes by a config of each parent.
            if unique_id not in self._changed and not outcome.is_reshaped and node.materialized != "incremental":
                return
            find_breaks = find_config_breaks
        elif node.type == "unit_test":
            find_breaks = find_unit_test_breaks
        elif node.type in SEMANTIC_KINDS:
            find_breaks = find_semantic_breaks
        else:
            return
        old, new = codes or (None, ModelCode(self._new, unique_id))
        if old is None and self._old.has(unique_id):
            old = ModelCode(self._old, unique_id)
        yield from find_breaks(old, new, ChainMap({unique_id: outcome}, self._outcomes), self._relations)

    def _find_differing_parents(self, unique_id: str) -> Outcomes:
        """Return the outcomes of those of the node's parents that have an effect."""
        node = self._new.manifest.nodes[unique_id]
        if node.type == "unit_test":
            parents = list_unit_test_inputs(node, self._new.manifest)
        else:
            parents = self._parents_of(unique_id)
        differing = {}
        for parent in parents:
            outcome = self._outcomes.get(parent, SAME)
            if outcome.impact.effect != "none":
                differing[parent] = outcome
        if (
            differing
            or node.type not in SQL_KINDS
            or not self._reshaped
            or not self._may_ask(unique_id, self._reshaped)
        ):
            return differing
        # A template may ask for the columns of a node further up, which its parents do not pass on.
        rendering = render_if_it_reads_other_nodes(ModelCode(self._new, unique_id))
        asked = rendering.introspected if rendering else frozenset()
        return {other: self._outcomes[other] for other in sorted(asked & self._reshaped)}

    def _visit_new(self, code: ModelCode) -> NodeOutcome:
        """Return the outcome of a node that the state lacks."""
        if code.node.type not in SQL_KINDS:
            return NodeOutcome(NodeImpact("rows", phrases=[Phrase("new")]))
        self._breaks += find_undefined_macros(self._old, code)
        try:
            comparison = self._comparer.check_new_node(code)
        except UnreadableError as error:
            self._breaks += find_syntax_break(None, code)
            impact = NodeImpact("unknown", phrases=[Phrase(f"new, and {error}")], understood=False)
            return NodeOutcome(impact, doubt=Doubt("sql", str(error)))
        self._record(code, comparison)
        return _add_env_var_doubt(comparison.outcome, None, code)

    def _visit_changed(
        self, old_code: ModelCode, new_code: ModelCode, edit: EditEffect, differing_parents: Outcomes
    ) -> NodeOutcome:
        """Return the outcome of a changed node that both manifests have, before the edit's own effect is added."""
        if edit.template_differs and not edit.may_have_old_vars:
            self._breaks += find_undefined_macros(self._old, new_code)
        if edit.code_differs:
            outcome = self._compare_sql(old_code, new_code, edit, differing_parents)
            if edit.template_differs:
                return _add_env_var_doubt(outcome, old_code, new_code)
            return outcome
        if new_code.node.type == "seed" and (edit.effect != "none" or edit.old_columns):
            return self._read_changed_seed(new_code, edit)
        return self._visit_unedited(new_code.unique_id, differing_parents)

    def _read_changed_seed(self, new_code: ModelCode, edit: EditEffect) -> NodeOutcome:
        """Return the columns of a changed seed, as an outcome to which the edit's effect is yet to be added."""
        new = read_seed_columns(new_code)
        if new is None:
            reason = "its file changed, and its columns could not be read"
            if has_other_delimiter(new_code):
                reason = "its header is one column: the file seems to have another delimiter than its config"
            return NodeOutcome(NodeImpact("none"), doubt=Doubt("seed", reason))

        if old := edit.old_columns:
            relations = RelationPair(old, new)
            changes = find_column_changes(old, new)
            # With no effect of its own, the edit leaves the rows alone and only takes columns away.
            impact = NodeImpact("none") if edit.effect != "none" else NodeImpact("columns", removed=changes.removed)
            return self._comparer.make_outcome(new_code, relations, impact, changes)

        # The old file is taken to have had these columns and perhaps others, so that a reader of another one is found.
        perhaps_others = UnknownColumns(new.rows, holder=Holder(new_code.unique_id))
        old = Relation(new.rows, [*new.items, perhaps_others], origins=new.origins)
        return NodeOutcome(NodeImpact("none"), relations=RelationPair(old, new), is_reshaped=True)

    def _visit_unedited(self, unique_id: str, differing_parents: Outcomes) -> NodeOutcome:
        """Return the outcome of a node whose own code is the same, so that only its parents can make it differ."""
        if not differing_parents:
            return SAME
        if builder := self._builders.get(unique_id):
            return _copy_outcome_to_source(differing_parents[builder], builder)

        node = self._new.manifest.nodes[unique_id]
        gone = [parent for parent in node.parents if differing_parents.get(parent, SAME).is_gone]
        if gone:
            self._breaks += [report_gone_parent(unique_id, parent) for parent in gone]
        elif node.type in SQL_KINDS and _is_sql_worth_reading(differing_parents):
            return self._read_unedited_sql(ModelCode(self._new, unique_id), differing_parents)
        elif node.type == "semantic_model":
            code = ModelCode(self._new, unique_id)
            differing_parents = {
                parent: outcome
                for parent, outcome in differing_parents.items()
                if may_reach_semantic_model(outcome.impact, code)
            }
        return inherit_outcome(differing_parents)

    def _read_unedited_sql(self, code: ModelCode, differing_parents: Outcomes) -> NodeOutcome:
        """Return what the parents' differences do to an unedited query."""
        rendering = render_if_it_reads_other_nodes(code)
        has_same_sql = rendering is None or (
            not rendering.reads_graph and self._reshaped.isdisjoint(rendering.introspected)
        )
        # One object serves for both sides if they must give the same SQL, so that the template is rendered once.
        is_same_entry = self._old.manifest.nodes[code.unique_id].fingerprint == code.node.fingerprint
        old_code = code if is_same_entry and has_same_sql else ModelCode(self._old, code.unique_id)
        return self._compare_sql(old_code, code, NO_EDIT, differing_parents)

    def _compare_sql(
        self, old_code: ModelCode, new_code: ModelCode, edit: EditEffect, differing_parents: Outcomes
    ) -> NodeOutcome:
        """Return the outcome of parsing the node on both sides, which is `unknown` if it cannot be read."""
        try:
            comparison = self._comparer.compare(old_code, new_code, edit)
        except UnreadableError as error:
            self._breaks += find_lost_test_column(new_code, differing_parents)
            if edit.code_differs and not edit.may_have_old_vars:
                self._breaks += find_syntax_break(old_code, new_code)
            is_doubted = edit.code_differs or may_be_broken_by_parents(new_code, differing_parents)
            # Other SQL from the same text is the node's own difference, though no edit to it may be reported.
            differs_with_same_text = edit.code_differs and old_code.raw == new_code.raw
            return _make_unread_outcome(str(error), is_doubted=is_doubted, is_edited=differs_with_same_text)

        self._record(new_code, comparison)
        rendering = comparison.new.rendering
        if not comparison.breaks and (comparison.new.query.trace.has_opaque or rendering.introspected):
            self._breaks += find_lost_test_column(new_code, differing_parents)
        outcome = explain_outcome(comparison, old_code, new_code, edit, differing_parents)
        return withhold_proof_of_untaken_branch(outcome, rendering, differing_parents)

    def _record(self, code: ModelCode, comparison: SqlComparison) -> None:
        """Keep the comparison's breaks, and the comparison itself if the node's relation may outlive a run."""
        self._breaks += comparison.breaks
        if self._is_kept(code.unique_id):
            self._kept_comparisons[code.unique_id] = comparison

    def _is_kept(self, unique_id: str) -> bool:
        """Return True if the node's relation may outlive a run."""
        node = self._new.manifest.nodes[unique_id]
        # Production may give it another materialization than this target does.
        nodes = (node, self._old.manifest.nodes.get(unique_id, node))
        return node.type in RELATION_KINDS and any(each.materialized not in REBUILT_MATERIALIZATIONS for each in nodes)


def _copy_outcome_to_source(outcome: NodeOutcome, builder: str) -> NodeOutcome:
    """Return a builder's outcome for a source that names its table, without what concerns the builder's own code."""
    phrase = Phrase(f"reads the table of {name_of(builder)}", is_inherited=True)
    impact = outcome.impact._replace(phrases=[phrase], edited=False, understood=True)
    return outcome._replace(impact=impact, doubt=None, new_functions=frozenset())


def report_gone_parent(unique_id: str, parent: str) -> LocatedBreak:
    """Return the break of a node whose `ref` names a parent that it can no longer reach."""
    broken = BrokenNode(unique_id, parent, column=None, kind="parent", origin=parent)
    name_without_version = name_of(parent).split(".")[0]
    return LocatedBreak(broken, LineClue(name_without_version))


def _is_sql_worth_reading(differing_parents: Outcomes) -> bool:
    """Return True if an unedited node's SQL can say more than its parents' effects do.

    Other rows in a parent mean other rows here, whatever the SQL says. But a reshaped parent may break the node, and
    other values in a column may pass it by.
    """
    outcomes = differing_parents.values()
    if any(outcome.is_reshaped for outcome in outcomes):
        return True
    return not any(outcome.has_other_rows for outcome in outcomes)


def _make_unread_outcome(reason: str, *, is_doubted: bool, is_edited: bool = False) -> NodeOutcome:
    """Return the outcome of a node whose SQL could not be read."""
    impact = NodeImpact("unknown", phrases=[Phrase(reason)], edited=is_edited, understood=False)
    if is_doubted:
        return NodeOutcome(impact, doubt=Doubt("sql", reason))
    return NodeOutcome(impact)


def _add_env_var_doubt(outcome: NodeOutcome, old_code: ModelCode | None, new_code: ModelCode) -> NodeOutcome:
    """Add a doubt if new or edited code reads an environment variable, unless the manifests hold it compiled."""
    is_compiled = all(code.entry.get("compiled_code") for code in (old_code, new_code) if code)
    if is_compiled or new_code.node.type not in SQL_KINDS or "env_var" not in new_code.inputs:
        return outcome
    return outcome._replace(doubt=outcome.doubt or Doubt("env_var", "its code changed, and reads an env_var"))


def _add_edit_effect(outcome: NodeOutcome, edit: EditEffect) -> NodeOutcome:
    """Add what the node's edit does that no SQL shows, such as the effect of a config."""
    if edit is NO_EDIT:
        return outcome
    impact = outcome.impact._replace(edited=outcome.impact.edited or edit.is_edit)
    if edit.effect == "none":
        return outcome._replace(impact=impact)

    phrases = [Phrase(edit.reason, is_about_rows=edit.effect == "rows", configs=edit.configs)]
    if impact.effect != "none" and edit.code_differs:
        phrases += [phrase._replace(is_about_rows=False) for phrase in impact.phrases]
    if edit.effect == "unknown":
        outcome = outcome._replace(is_inherited=False)
        if edit.is_doubted and not outcome.doubt:
            outcome = outcome._replace(doubt=Doubt("config", f"{edit.reason}, which is not modelled"))
    stronger_effect = max(edit.effect, impact.effect, key=lambda effect: EFFECT_STRENGTH[effect])
    return outcome.with_other_rows(impact._replace(effect=stronger_effect, phrases=phrases))
