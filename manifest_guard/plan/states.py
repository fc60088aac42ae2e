"""What each value of `state:` matches: for the engine, and once the changes that it misses count too."""

from collections.abc import Collection, Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.engines.comparison import checks as selectors
from manifest_guard.engines.comparison.checks import DOWNSTREAM, MODIFIED, NEW, SELECTORS
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.results.changes import Change

UNMODIFIED = "unmodified"
_SELECTOR_OF_FIELD = {
    **dict.fromkeys(("raw_code", "compiled_code", "checksum", "depends_on"), selectors.BODY),
    **dict.fromkeys(("config", "unrendered_config"), selectors.CONFIGS),
    **dict.fromkeys((*LOCATION_KEYS, "identifier"), selectors.RELATION),
    **dict.fromkeys(("columns", "constraints"), selectors.CONTRACT),
    "macros": selectors.MACROS,
}

States = dict[str, Collection[str]]


def engine_states(comparison: Comparison) -> States:
    states: States = {name: comparison.matches[name] for name in SELECTORS if name != DOWNSTREAM}
    nodes = comparison.pair.local.nodes.keys()
    return states | {"old": nodes - comparison.matches[NEW], UNMODIFIED: nodes - comparison.matches[MODIFIED]}


def engine_stops(comparison: Comparison, states_used: Collection[str]) -> bool:
    return any((MODIFIED if name == UNMODIFIED else name) in comparison.stopped_selectors for name in states_used)


def missed_changes(comparison: Comparison, assessment: Assessment) -> set[str]:
    """Return the nodes that really changed, or will fail, and that `state:modified` does not match."""
    local, modified = comparison.pair.local, comparison.matches[MODIFIED]
    missed = {*comparison.overlooked, *assessment.unrecorded_readers}
    if impact := assessment.impact:
        missed.update(each.unique_id for each in impact.broken if each.consumer is None)
        for key, node in impact.nodes.items():
            change = comparison.change_by_id.get(key)
            if node.edited and node.effect != "none" and (change is None or change.may_be_edit):
                missed.add(key)
    # The SQL of an ephemeral model is part of its readers' own. Its tests are selected with it.
    inlining = local.find_inlining_nodes([*filter(comparison.is_edited, modified), *missed])
    missed.update(key for key in inlining if local.nodes[key].type != "test")
    return (missed & local.nodes.keys()).difference(modified)


def corrected_states(comparison: Comparison, states: States, missed: set[str]) -> States:
    added: dict[str, set[str]] = {name: set() for name in states}
    for key in missed:
        for name in (MODIFIED, *_sub_selectors(comparison.change_by_id.get(key))):
            added[name].add(key)
    corrected: States = {name: added[name].union(states[name]) for name in states}
    return corrected | {UNMODIFIED: set(states[UNMODIFIED]) - missed}


def _sub_selectors(change: Change | None) -> Iterator[str]:
    for reason in change.reasons if change else ():
        if reason.path and reason.path[0] in _SELECTOR_OF_FIELD:
            yield _SELECTOR_OF_FIELD[str(reason.path[0])]
