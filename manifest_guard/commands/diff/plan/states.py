"""What each value of `state:` matches: for the engine, and once the changes that it misses count too."""

from collections.abc import Collection, Iterator

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.sides import inlining_nodes
from manifest_guard.engines.comparison import checks as selectors
from manifest_guard.engines.comparison.checks import DOWNSTREAM, LOCATION_KEYS, MODIFIED, NEW, SELECTORS
from manifest_guard.results.changes import Change
from manifest_guard.results.impact import Impact

UNMODIFIED = "unmodified"
_SELECTOR_OF_FIELD = {
    **dict.fromkeys(("raw_code", "compiled_code", "checksum", "depends_on"), selectors.BODY),
    **dict.fromkeys(("config", "unrendered_config"), selectors.CONFIGS),
    **dict.fromkeys((*LOCATION_KEYS, "identifier"), selectors.RELATION),
    **dict.fromkeys(("columns", "constraints"), selectors.CONTRACT),
    "macros": selectors.MACROS,
}

States = dict[str, Collection[str]]


def engine_states(compared: Compared) -> States:
    states: States = {name: compared.matches[name] for name in SELECTORS if name != DOWNSTREAM}
    nodes = compared.pair.local.nodes.keys()
    return states | {"old": nodes - compared.matches[NEW], UNMODIFIED: nodes - compared.matches[MODIFIED]}


def engine_stops(compared: Compared, states_used: Collection[str]) -> bool:
    return any((MODIFIED if name == UNMODIFIED else name) in compared.stopped for name in states_used)


def missed_changes(compared: Compared, impact: Impact | None) -> set[str]:
    """The nodes that really changed, or will fail, and that `state:modified` does not match."""
    missed = set(compared.comparer.overlooked)
    if impact:
        missed.update(each.unique_id for each in impact.broken if each.consumer is None)
        for key, node in impact.nodes.items():
            change = compared.comparer.changes.get(key)
            if node.edited and node.effect != "none" and (change is None or change.kind in ("edit", "unknown")):
                missed.add(key)
    if compared.assessment:
        missed.update(compared.assessment.unrecorded_readers)
    nodes, changes = compared.pair.local.nodes, compared.comparer.changes
    edited = (key for key in compared.matches[MODIFIED] if key in changes and changes[key].kind in ("edit", "unknown"))
    # The SQL of an ephemeral model is part of its readers' own. Its tests are selected with it.
    missed.update(key for key in inlining_nodes([*edited, *missed], nodes) if nodes[key].type != "test")
    return (missed & nodes.keys()) - compared.matches[MODIFIED]


def corrected_states(compared: Compared, states: States, missed: set[str]) -> States:
    added: dict[str, set[str]] = {name: set() for name in states}
    for key in missed:
        for name in (MODIFIED, *_sub_selectors(compared.comparer.changes.get(key))):
            added[name].add(key)
    corrected: States = {name: added[name].union(states[name]) for name in states}
    return corrected | {UNMODIFIED: set(states[UNMODIFIED]) - missed}


def _sub_selectors(change: Change | None) -> Iterator[str]:
    for reason in change.reasons if change else ():
        if reason.path and reason.path[0] in _SELECTOR_OF_FIELD:
            yield _SELECTOR_OF_FIELD[str(reason.path[0])]
