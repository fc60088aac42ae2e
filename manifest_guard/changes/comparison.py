"""Comparing two manifests: what differs in each node, and what the engine's `state:` selectors make of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from manifest_guard.changes.causes.code import Rerouting, find_rerouting
from manifest_guard.changes.causes.writers import NEVER_UNCHANGED
from manifest_guard.changes.contracts import (
    Breach,
    find_aborting_models,
    find_breaches,
    find_consumers,
    find_doubtful_losses,
)
from manifest_guard.changes.edited_files import find_edited_files
from manifest_guard.changes.edits import NodeEdits
from manifest_guard.changes.grouping import group_changes
from manifest_guard.changes.nodes import compare_nodes
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.relations import find_left_behind
from manifest_guard.changes.sql_projects import SqlProjects
from manifest_guard.changes.variables import VariableReaders
from manifest_guard.engines.comparison.checks import CONTRACT, DOWNSTREAM, MACROS, MODIFIED, SELECTORS
from manifest_guard.manifest.index import LACKS_MACRO
from manifest_guard.results.changes import Change
from manifest_guard.results.diff import ChangeGroup, SelectionStatus
from manifest_guard.selection.graph import SelectionGraph


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """All that comparing two manifests shows before any change is followed through SQL. `compare` makes it."""

    pair: Pair
    projects: SqlProjects
    variables: VariableReaders
    """The nodes that read a var which has changed, or whose old value is not known."""
    compatible: bool
    """Whether the engine loads the state. If not, the changes still hold, but the engine selects nothing."""
    graph: SelectionGraph
    """The local manifest's graph, as the engine's selectors see it."""

    changes: Sequence[Change]
    """The changes to report, in the order of their ids."""
    change_by_id: Mapping[str, Change]
    """Those changes, and the ones that the engine finds in every project, which are not reported."""
    other_macros: Set[str]
    """With a base, the edited macros that the branch has not edited."""
    edits: NodeEdits
    """What differs in each local node, as facts for the impact and the plan."""
    groups: Sequence[ChangeGroup]
    """The changes grouped by cause."""
    changed_models: Sequence[Change]
    """The changes to models that the state has, without those that only another dbt version made."""

    matches: Mapping[str, Set[str]]
    """The nodes that each `state:` selector matches, before tests and descendants are added."""
    lists: Mapping[str, list[str]]
    """What `dbt ls` prints for each `state:` selector, or would print if the engine did not stop."""
    overlooked: Set[str]
    """The nodes with a change that matters, and that `state:modified` does not match."""
    missed: Set[str]
    """The overlooked nodes that `dbt ls` could list, and does not."""
    untouched: Set[str]
    """The nodes that are the same in both manifests, which the engine may match all the same."""
    non_json_suspects: Sequence[str]
    """The nodes in both manifests that may hold a value which JSON cannot carry."""

    aborting_models: Sequence[str]
    """The models whose contract makes the engine raise an error."""
    undefined_tests: Sequence[str]
    """The tests whose macro is gone, if the engine raises an error on them."""

    breaches: Mapping[str, list[Breach]]
    """What breaks in each changed contract."""
    contract_readers: Mapping[str, list[str]]
    """The exposures and public models below each model whose contract breaks."""
    doubtful_constraints: Mapping[str, list[str]]
    """The constraints that each contract loses, where it is not known whether the adapter enforces them."""
    reroutings: Mapping[str, Rerouting]
    """The nodes whose `ref` or `source` follows the target, so that this run and production read other parents."""
    left_behind: Mapping[str, str]
    """The nodes whose relation in the state nothing will build again, each with that relation."""
    large_seeds: Sequence[str]
    """The seeds over dbt's size limit, which it compares by their path alone, unless git shows their content."""
    edited_files: Collection[str]
    """The large seeds and the unit tests with a file that the branch has changed, and that no manifest holds."""

    @property
    def stopped_selectors(self) -> set[str]:
        """The `state:` selectors on which the engine raises an error."""
        stopped = set()
        if self.aborting_models:
            stopped |= {MODIFIED, DOWNSTREAM, CONTRACT}
        if self.undefined_tests:
            stopped |= {MODIFIED, DOWNSTREAM, MACROS}
        return stopped

    def is_edited(self, unique_id: str) -> bool:
        """Return True if this node or macro differs, and an edit may be the cause."""
        change = self.change_by_id.get(unique_id)
        return change is not None and change.may_be_edit


def compare(pair: Pair, projects: SqlProjects, compatible: bool) -> Comparison:
    """Compare every node of the two manifests. `compatible` says whether the engine loads the state."""
    variables = VariableReaders(pair, projects)
    edited_files, large_seeds = find_edited_files(pair)
    nodes = compare_nodes(pair, variables.changed, edited_files)
    graph = SelectionGraph(pair.local, pair.engine)
    lists = _list_each_selector(graph, nodes.matches)

    selected = set(lists[MODIFIED])
    change_by_id = {
        unique_id: change._replace(selected=unique_id in selected)
        for unique_id, change in sorted(nodes.changes.items())
    }
    other_macros: set[str] = set()
    if pair.branch:
        from manifest_guard.changes.ownership import mark_branch_changes

        change_by_id, other_macros = mark_branch_changes(pair, variables.edited, change_by_id)
    missed = graph.keep_listed(nodes.overlooked) - selected
    statuses = (
        (change, _decide_selection_status(change, nodes.matches[MODIFIED], missed)) for change in change_by_id.values()
    )
    changes = [change for change in change_by_id.values() if _is_reported(change, nodes.untouched)]
    edits = NodeEdits(pair, change_by_id, nodes.differences)
    models = [change for change in changes if _is_model_of_state(pair, change)]

    breaches = {}
    doubtful_constraints = {}
    for change in models:
        if found := find_breaches(pair, change):
            breaches[change.unique_id] = found
        if lost := find_doubtful_losses(pair, change):
            doubtful_constraints[change.unique_id] = lost

    aborting: list[str] = []
    undefined_tests: list[str] = []
    if compatible:
        aborting = list(find_aborting_models(pair, change_by_id, nodes.matches))
        undefined_tests = _find_undefined_tests(pair)

    return Comparison(
        pair=pair,
        projects=projects,
        variables=variables,
        compatible=compatible,
        graph=graph,
        changes=changes,
        change_by_id=change_by_id,
        other_macros=other_macros,
        edits=edits,
        groups=group_changes(statuses),
        changed_models=models,
        matches=nodes.matches,
        lists=lists,
        overlooked=nodes.overlooked,
        missed=missed,
        untouched=nodes.untouched,
        non_json_suspects=nodes.non_json_suspects,
        aborting_models=aborting,
        undefined_tests=undefined_tests,
        breaches=breaches,
        contract_readers=find_consumers(pair, breaches),
        doubtful_constraints=doubtful_constraints,
        reroutings=dict(_find_reroutings(pair, changes)),
        left_behind=find_left_behind(pair, changes, edits),
        large_seeds=large_seeds,
        edited_files=edited_files,
    )


def _list_each_selector(graph: SelectionGraph, matches: Mapping[str, Set[str]]) -> dict[str, list[str]]:
    """Return what `dbt ls` prints for each `state:` selector: the nodes that it matches, and their tests."""
    lists = {}
    for name in SELECTORS:
        if name != DOWNSTREAM:
            lists[name] = sorted(graph.keep_listed(graph.tests_of(matches[name]).union(matches[name])))
    lists[DOWNSTREAM] = sorted(graph.keep_listed(graph.descendants(matches[MODIFIED])))
    return lists


def _decide_selection_status(change: Change, modified: Set[str], missed: Set[str]) -> SelectionStatus:
    """Return whether the engine selects a change, misses one that matters, or has no need to list it."""
    if change.selected and change.unique_id in modified:
        return "selected"
    if change.unique_id in missed:
        return "missed"
    return "quiet"


def _is_reported(change: Change, untouched: Set[str]) -> bool:
    """Return False for a node that the engine selects in every project, since that is no change to this one."""
    if change.unique_id not in untouched:
        return True
    return any(cause.id != NEVER_UNCHANGED for cause in change.causes)


def _is_model_of_state(pair: Pair, change: Change) -> bool:
    """Return True for a change to a model that the state has, unless only another dbt version made it."""
    node = pair.state.nodes.get(change.unique_id)
    return node is not None and node.type == "model" and change.status != "added" and change.kind != "engine"


def _find_undefined_tests(pair: Pair) -> list[str]:
    """Return the tests whose macro is gone, if the engine gets as far as to trip over them."""
    # v1 looks through a node's macros only once it has found that some macro changed.
    if not pair.state_rules.follows_macros or not pair.macros.any_changed:
        return []
    return [unique_id for unique_id, node in pair.local.nodes.items() if node.traits & LACKS_MACRO and node.enabled]


def _find_reroutings(pair: Pair, changes: Sequence[Change]) -> Iterator[tuple[str, Rerouting]]:
    """Yield each modified node whose parents differ because its Jinja reads the target or the environment."""
    for change in changes:
        old, new = pair.state.nodes.get(change.unique_id), pair.local.nodes.get(change.unique_id)
        if not old or not new or change.status != "modified" or old.parents == new.parents:
            continue
        if found := find_rerouting(pair, *pair.read_entries(change.unique_id)):
            yield change.unique_id, found
