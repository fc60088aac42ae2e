"""Gathering what the reporters of `diff` show beside the outcome."""

from collections.abc import Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.packages import find_changed_packages
from manifest_guard.changes.relations import find_deferrals
from manifest_guard.changes.successors import find_successors, find_tested_node
from manifest_guard.commands.diff.inputs import Inputs
from manifest_guard.engines.comparison.checks import DOWNSTREAM
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.entry import TEST_KINDS, at, kind_of, parents_of, text
from manifest_guard.plan.planning import PlanningResult
from manifest_guard.results.diff import ReportDetails, TestSubject
from manifest_guard.words import short_name


def gather_details(
    inputs: Inputs, comparison: Comparison, assessment: Assessment, planned: PlanningResult, *, for_people: bool
) -> ReportDetails:
    """Collect the reporters' details. Programs are spared the work that only people's reports need."""
    pair = comparison.pair
    details = ReportDetails(
        local=pair.local.metadata,
        state=pair.state.metadata,
        doubts=inputs.doubts,
        groups=comparison.groups,
        lists=comparison.lists,
        selection=planned.selector_words,
        deferrals=find_deferrals(pair, comparison.lists[DOWNSTREAM]) if comparison.compatible else {},
        left_behind=comparison.left_behind,
        consumers=comparison.contract_readers,
        children=pair.local.children,
    )
    if not for_people:
        return details
    return details._replace(
        successors=find_successors(pair, comparison.changes, assessment.impact),
        tested=dict(_describe_tests(comparison)),
        packages=find_changed_packages(pair, comparison.changes),
        checked=assessment.checked,
        variable_readers=assessment.variable_readers.models,
        variable_remedy=assessment.variable_readers.remedy,
        large_seeds=comparison.large_seeds,
    )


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
