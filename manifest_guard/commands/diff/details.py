"""Gathering what the reporters show beside the outcome."""

from collections.abc import Iterator

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.packages import changed_packages
from manifest_guard.commands.diff.relations import deferrals
from manifest_guard.commands.diff.successors import successors_of, tested_node
from manifest_guard.engines.comparison.checks import DOWNSTREAM
from manifest_guard.manifest.entry import TEST_KINDS, at, kind_of, parents_of, text
from manifest_guard.results.diff import Details, DiffOutcome, Tested


def gathered_details(compared: Compared, outcome: DiffOutcome, known: Details, for_people: bool) -> Details:
    """`known` is what was known before comparing. Programs are spared the work that only people's reports need."""
    details = known._replace(
        groups=compared.groups,
        lists=compared.lists,
        deferrals=deferrals(compared.pair, compared.lists[DOWNSTREAM]) if outcome.compatible else {},
        left_behind=compared.left_behind,
        consumers=compared.consumers,
        children=compared.selector.children,
    )
    if not for_people:
        return details
    return details._replace(
        successors=successors_of(compared.pair, compared.changes, outcome.impact),
        tested=dict(_tested(compared)),
        packages=changed_packages(compared.pair, compared.changes),
        checked=_checked(compared, outcome),
        variable_readers=compared.variable_readers.models,
        large_seeds=compared.large_seeds,
    )


def _tested(compared: Compared) -> Iterator[tuple[str, Tested]]:
    sides = {"added": compared.pair.local, "removed": compared.pair.state}
    for change in compared.changes:
        if change.status in sides and kind_of(key := change.unique_id) in TEST_KINDS:
            test = sides[change.status].entry(key)
            name, column = text(at(test, ("test_metadata", "name"))), text(test.get("column_name"))
            place = short_name(tested_node(test)) + (f".{column}" if column else "")
            yield key, Tested(parents_of(test), f"{name} on {place}" if name and place else "")


def _checked(compared: Compared, outcome: DiffOutcome) -> list[str]:
    if not compared.assessment or not outcome.impact:
        return []
    doubted = {each.unique_id for each in outcome.impact.unchecked if each.kind != "var"}
    return [key for key in compared.assessment.checked if key not in doubted]
