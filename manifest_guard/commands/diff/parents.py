"""Nodes whose `ref` or `source` follows the target, so that this run and production read different parents."""

from collections.abc import Iterator

from manifest_guard.commands.diff.causes.code import Rerouting, rerouting
from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.engines.comparison.checks import DOWNSTREAM
from manifest_guard.findings import Finding
from manifest_guard.manifest.graph import reached
from manifest_guard.results.impact import Impact, NodeImpact, Unchecked
from manifest_guard.rules import changes as rules
from manifest_guard.words import counted

_MOST_NAMED = 2


def parent_findings(compared: Compared) -> Iterator[Finding]:
    """Only where it bears on this change: the run builds the node, or an edit reaches production's parent."""
    rerouted = dict(_reroutings(compared)) if compared.compatible else {}
    if not rerouted:
        return
    edited, selected = _reached_by_edits(compared), set(compared.lists[DOWNSTREAM])
    untested = {key: each for key, each in rerouted.items() if not edited.isdisjoint(each.in_production)}
    built = {key: each for key, each in rerouted.items() if key in selected and key not in untested}
    if untested:
        yield rules.PARENT_FOLLOWS_TARGET.finding(
            f"the change reaches a parent that only production reads: {_sentence(untested)}",
            "This run cannot test that. Parse with production's target and compare again, or use one ref with --defer.",
            severity="warning",
            occurrences=compared.pair.local.occurrences(untested),
        )
    if built:
        yield rules.PARENT_FOLLOWS_TARGET.finding(
            _sentence(built),
            "A pass here does not show that production's query works.",
            occurrences=compared.pair.local.occurrences(built),
        )


def parent_doubts(compared: Compared, impact: Impact) -> Iterator[Unchecked]:
    """Yield the nodes whose parent in production may have other columns. The walk follows only this run's parents."""
    for key, each in _reroutings(compared):
        for parent in each.in_production:
            node = impact.nodes.get(parent, NodeImpact("none"))
            is_gone = parent not in compared.pair.local.nodes and _is_edited(compared, parent)
            if is_gone or node.added or node.removed or node.changed or node.effect in ("columns", "unknown"):
                yield Unchecked(key, "target", f"only in production does it read {short_name(parent)}, which changed")
                break


def _is_edited(compared: Compared, unique_id: str) -> bool:
    change = compared.comparer.changes.get(unique_id)
    return bool(change and change.kind in ("edit", "unknown"))


def _reroutings(compared: Compared) -> Iterator[tuple[str, Rerouting]]:
    pair = compared.pair
    for change in compared.changes:
        before, after = pair.state.nodes.get(change.unique_id), pair.local.nodes.get(change.unique_id)
        if not before or not after or change.status != "modified" or before.parents == after.parents:
            continue
        if found := rerouting(pair, *pair.entries(change.unique_id)):
            yield change.unique_id, found


def _reached_by_edits(compared: Compared) -> set[str]:
    edits = (
        change.unique_id
        for change in compared.changes
        if change.kind in ("edit", "unknown")
        and (change.selected or change.status == "removed" or change.unique_id in compared.missed)
    )
    return set(reached(edits, compared.selector.children))


def _sentence(rerouted: dict[str, Rerouting]) -> str:
    keys = list(rerouted)
    parts = [f"{short_name(key)} {rerouted[key].phrase()}" for key in keys[:_MOST_NAMED]]
    if rest := keys[_MOST_NAMED:]:
        parts.append(f"likewise {counted(len(rest), 'more node')}")
    return "; ".join(parts)
