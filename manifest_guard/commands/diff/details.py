"""Gathering what the reporters of `diff` show beside the outcome."""

from collections.abc import Iterator, Mapping
from typing import Any

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.packages import find_changed_packages, list_uninstalled_packages
from manifest_guard.changes.relations import find_deferrals
from manifest_guard.changes.successors import find_successors, find_tested_node
from manifest_guard.commands.diff.inputs import Inputs
from manifest_guard.commands.diff.review import Review
from manifest_guard.engines.comparison.checks import DOWNSTREAM
from manifest_guard.findings import origin_of
from manifest_guard.manifest.entry import TEST_KINDS, at, kind_of, package_of, parents_of, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.plan.planning import PlanningResult, select_for_job
from manifest_guard.project.invocation import Invocation
from manifest_guard.results.diff import BaseSummary, ReportDetails, TestSubject
from manifest_guard.results.impact import NodeImpact
from manifest_guard.selection.syntax import Arguments
from manifest_guard.words import short_name

_BUILT_FROM_SQL = ("model", "snapshot")
_OUTLETS = ("exposure", "semantic_model")


def gather_details(inputs: Inputs, reviewed: Review, planned: PlanningResult, *, for_people: bool) -> ReportDetails:
    """Collect the reporters' details. Programs are spared the work that only people's reports need."""
    whole, comparison, assessment = reviewed.whole, reviewed.own, reviewed.own_assessment
    pair = comparison.pair
    is_deferred = whole.compatible and pair.has_state
    details = ReportDetails(
        local=pair.local.metadata,
        state=pair.state.metadata,
        doubts=inputs.doubts,
        groups=comparison.groups,
        lists=whole.lists,
        selection=planned.selector_words,
        deferrals=find_deferrals(whole.pair, whole.lists[DOWNSTREAM]) if is_deferred else {},
        left_behind=comparison.left_behind,
        consumers=comparison.contract_readers,
        children=pair.local.children,
    )
    if not for_people:
        return details
    effects = assessment.impact.nodes if assessment.impact else {}
    marts = list(_find_marts(pair.local, effects))
    return details._replace(
        successors=find_successors(pair, comparison.changes, assessment.impact),
        tested=dict(_describe_tests(comparison)),
        packages=find_changed_packages(pair, comparison.changes),
        uninstalled=list_uninstalled_packages(pair, whole.changes),
        effects=effects,
        checked=assessment.checked,
        variable_readers=assessment.variable_readers.models,
        variable_remedy=assessment.variable_readers.remedy,
        large_seeds=comparison.large_seeds,
        marts=marts,
        origins=_gather_origins(reviewed, marts),
    )


def summarise_base(reviewed: Review, job: Arguments, invocation: Invocation) -> BaseSummary | None:
    """Return the base, with how much differs from the state that is not in the branch, or None with no base."""
    whole, pair = reviewed.whole, reviewed.whole.pair
    if not pair.branch:
        return None
    from manifest_guard.changes.own_state import list_shared_nodes

    other_selected = 0
    if reviewed.own is not whole and whole.compatible:
        other_selected = len(select_for_job(whole, job, invocation) - select_for_job(reviewed.own, job, invocation))
    base = pair.branch.base
    return BaseSummary(
        ref=base.ref,
        commit=base.commit.id,
        label=base.label,
        is_behind=base.is_behind,
        is_parsed=not pair.has_state,
        packages=pair.branch.versions,
        other_changes=[change.unique_id for change in whole.changes if change.may_be_edit and not change.in_branch],
        shared_changes=list_shared_nodes(whole) if reviewed.own is not whole else (),
        other_selected=other_selected,
    )


def _find_marts(local: ManifestIndex, effects: Mapping[str, NodeImpact]) -> Iterator[str]:
    """Yield the models and snapshots that can differ, and that are public, built on by none, or read from outside."""
    for unique_id, impact in effects.items():
        if impact.effect == "none" or kind_of(unique_id) not in _BUILT_FROM_SQL:
            continue
        readers = {kind_of(child) for child in local.children.get(unique_id, ())}
        is_last = readers.isdisjoint(_BUILT_FROM_SQL) and not local.is_ephemeral(unique_id)
        if is_last or local.nodes[unique_id].is_public or not readers.isdisjoint(_OUTLETS):
            yield unique_id


def _gather_origins(reviewed: Review, marts: list[str]) -> dict[str, dict[str, Any]]:
    """Return where each node or macro that a report may name comes from. Those of packages are left out."""
    pair, assessment = reviewed.whole.pair, reviewed.assessment
    named = {*marts, *reviewed.own.change_by_id, *reviewed.own_assessment.variable_readers.models}
    named.update(*assessment.concerns.values(), (join.unique_id for join in assessment.lost_join_keys))
    if impact := assessment.impact:
        named.update(node.unique_id for node in impact.unchecked)
        named.update(*((node.unique_id, node.parent, node.origin or node.parent) for node in impact.broken))
        named.update(*((node.unique_id, *node.through) for node in impact.affected if node.kind != "group"))
    own = (key for key in named if key in pair.local.nodes and package_of(key) == pair.macros.root)
    origins = {key: {"unique_id": key, **(origin_of(pair.local.entry(key)) or {})} for key in own}
    for change in reviewed.own.changes:
        if change.unique_id in pair.local.macros and package_of(change.unique_id) == pair.macros.root:
            origins[change.unique_id] = {"original_file_path": change.file}
    return origins


def _describe_tests(comparison: Comparison) -> Iterator[tuple[str, TestSubject]]:
    """Yield each test that was added or removed, with what it tests."""
    for change in comparison.changes:
        if change.status == "modified" or kind_of(change.unique_id) not in TEST_KINDS:
            continue
        manifest = comparison.pair.local if change.status == "added" else comparison.pair.state
        test = manifest.entry(change.unique_id)
        name = text(at(test, ("test_metadata", "name")))
        place = short_name(find_tested_node(test))
        if column := text(test.get("column_name")):
            place += f".{column}"
        label = f"{name} on {place}" if name and place else ""
        yield change.unique_id, TestSubject(parents_of(test), label)
