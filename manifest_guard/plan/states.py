"""What each value of `state:` matches: for the engine, and once the changes that it misses count too."""

from collections.abc import Collection, Mapping

from manifest_guard.changes.comparison import Comparison
from manifest_guard.engines.comparison import checks as selectors
from manifest_guard.engines.comparison.checks import DOWNSTREAM, MODIFIED, NEW, SELECTORS
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.results.changes import VARS

UNMODIFIED = "unmodified"
# The `state:modified.*` selector that ought to match a change to each field.
_SELECTOR_OF_FIELD = {
    **dict.fromkeys(("raw_code", "compiled_code", "checksum", "depends_on", VARS), selectors.BODY),
    **dict.fromkeys(("config", "unrendered_config"), selectors.CONFIGS),
    **dict.fromkeys((*LOCATION_KEYS, "identifier"), selectors.RELATION),
    **dict.fromkeys(("columns", "constraints"), selectors.CONTRACT),
    "macros": selectors.MACROS,
}

States = Mapping[str, Collection[str]]
"""The nodes that each value of `state:` matches, such as `modified.body`."""


def list_state_matches(comparison: Comparison) -> States:
    """Return the nodes that the engine matches with each value of `state:`."""
    states = {name: comparison.matches[name] for name in SELECTORS if name != DOWNSTREAM}
    nodes = comparison.pair.local.nodes.keys()
    states["old"] = nodes - comparison.matches[NEW]
    states[UNMODIFIED] = nodes - comparison.matches[MODIFIED]
    return states


def stops_engine(comparison: Comparison, states_used: Collection[str]) -> bool:
    """Return True if the engine raises an error on one of these values of `state:`."""
    stopped = comparison.stopped_selectors
    if MODIFIED in stopped and UNMODIFIED in states_used:  # dbt finds the one by working out the other.
        return True
    return not stopped.isdisjoint(states_used)


def find_missed_changes(comparison: Comparison, assessment: Assessment) -> set[str]:
    """Return the nodes that really changed, or will fail, and that `state:modified` does not match."""
    local = comparison.pair.local
    modified = comparison.matches[MODIFIED]
    missed = {*comparison.overlooked, *assessment.unrecorded_readers}
    if assessment.impact:
        missed.update(broken.unique_id for broken in assessment.impact.broken if broken.consumer is None)
        for unique_id, impact in assessment.impact.nodes.items():
            change = comparison.change_by_id.get(unique_id)
            is_noise = change is not None and not change.may_be_edit
            if impact.edited and impact.effect != "none" and not is_noise:
                missed.add(unique_id)

    # The SQL of an ephemeral model is part of its readers' own. Its tests are selected with it.
    for unique_id in local.find_inlining_nodes([*filter(comparison.is_edited, modified), *missed]):
        if local.nodes[unique_id].type != "test":
            missed.add(unique_id)
    return (missed & local.nodes.keys()).difference(modified)


def add_to_states(comparison: Comparison, states: States, missed: set[str]) -> States:
    """Return the states as they would be if the engine also saw that these nodes are modified."""
    corrected = {name: set(matches) for name, matches in states.items()}
    corrected[MODIFIED] |= missed
    corrected[UNMODIFIED] -= missed
    for unique_id in missed & comparison.change_by_id.keys():
        for reason in comparison.change_by_id[unique_id].reasons:
            if reason.path and reason.path[0] in _SELECTOR_OF_FIELD:
                corrected[_SELECTOR_OF_FIELD[str(reason.path[0])]].add(unique_id)
    return corrected
