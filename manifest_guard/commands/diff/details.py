"""Gathering what the reporters show beside the outcome."""

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.relations import deferrals
from manifest_guard.engines.comparison.selectors import DOWNSTREAM
from manifest_guard.results.details import Details
from manifest_guard.results.diff import DiffOutcome


def gathered_details(compared: Compared, outcome: DiffOutcome, known: Details) -> Details:
    """`known` is what was known before comparing."""
    return known._replace(
        groups=compared.groups,
        lists=compared.lists,
        deferrals=deferrals(compared.pair, compared.lists[DOWNSTREAM]) if outcome.compatible else {},
        left_behind=compared.left_behind,
        consumers=compared.consumers,
        children=compared.selector.children,
        raw_is_rendered=compared.pair.raw_is_rendered,
    )
