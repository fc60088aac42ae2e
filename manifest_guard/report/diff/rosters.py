"""Every node that breaks and every node that was not checked, each with the reason. Findings only name a few."""

from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.commands.diff.findings.breaks import is_breaking
from manifest_guard.findings import Source
from manifest_guard.manifest.entry import kind_of, node_of
from manifest_guard.report.diff.conclusion import name_with_type
from manifest_guard.results.diff import DiffOutcome, DiffReport
from manifest_guard.results.impact import PRODUCTION_BREAKS, BrokenNode
from manifest_guard.results.sentences import as_code, as_node, join_texts, say
from manifest_guard.words import full_name, without_middle

_LONGEST_NAME = 120
_MOST_REASONS = 3
_IN_PRODUCTION = {"refresh": "in production, until {} is refreshed", "alter": "in production, until {} is altered"}


class ListedNode(NamedTuple):
    """One node that breaks, or that was not checked."""

    unique_id: str
    consumer: str | None
    """The name of the other project, if the node is in one."""
    name: str
    """With its resource type unless it is a model, and with its project if that is another."""
    reason: str
    source: Source | None = None
    advice: str = ""
    """A sentence on what would settle a doubt."""


def list_broken_nodes(report: DiffReport) -> list[ListedNode]:
    """Return each node that will fail or that breaks a promise, once, the models first."""
    outcome = report.outcome
    reasons: dict[tuple[str, str | None], list[str]] = {}
    sources: dict[tuple[str, str | None], Source | None] = {}
    for broken in _list_breaks(outcome):
        key = broken.unique_id, broken.consumer
        reasons.setdefault(key, []).append(_explain_break(broken))
        sources[key] = sources.get(key) or broken.source
    for breach in outcome.breaking:
        reasons.setdefault((breach.unique_id, None), []).append("its contract no longer gives what it promised")

    standing = set(_list_standing_nodes(outcome))
    nodes = []
    for key, of_node in reasons.items():
        distinct = list(dict.fromkeys(of_node))
        if len(distinct) > _MOST_REASONS:
            distinct[_MOST_REASONS:] = [f"and {len(distinct) - _MOST_REASONS:,} more"]
        reason = join_texts("; ", distinct)
        if key not in standing:
            reason = join_texts(" ", [reason, "(accepted)"])
        nodes.append(_list_node(*key, reason)._replace(source=sources.get(key)))
    return sorted(nodes, key=_is_no_model)


def list_unchecked_nodes(report: DiffReport) -> list[ListedNode]:
    """Return each node at which doubt starts, once, the models first."""
    outcome, details = report
    nodes: dict[tuple[str, str | None], ListedNode] = {}
    for node in outcome.impact.unchecked if outcome.impact else ():
        remedy = details.variable_remedy if node.kind == "var" else ""
        listed = _list_node(node.unique_id, node.consumer, node.reason)
        # A var comes last among a node's doubts, and is the least of them.
        nodes.setdefault(
            (node.unique_id, node.consumer), listed._replace(advice=f"To settle it: {remedy or node.remedy}.")
        )
    return sorted(nodes.values(), key=_is_no_model)


def _list_breaks(outcome: DiffOutcome) -> Iterator[BrokenNode]:
    """Yield the breaks of the impact, and those that only a finding holds, such as a public model's removal."""
    if outcome.impact:
        yield from outcome.impact.broken
    for finding in outcome.findings:
        yield from (place.value for place in finding.occurrences if isinstance(place.value, BrokenNode))


def _list_standing_nodes(outcome: DiffOutcome) -> Iterator[tuple[str | None, str | None]]:
    """Yield the id and the consumer of each node with a break that the configuration does not accept."""
    for finding in filter(is_breaking, outcome.findings):
        for place in finding.occurrences:
            yield node_of(place), place.value.consumer if isinstance(place.value, BrokenNode) else None


def _explain_break(broken: BrokenNode) -> str:
    """Return a few words on why a node fails, such as "reads amount from stg_orders"."""
    column, parent = as_code(broken.column or ""), as_node(broken.parent)
    is_within = broken.parent == broken.unique_id
    if broken.kind in PRODUCTION_BREAKS:
        relation = broken.origin or broken.parent
        return say(_IN_PRODUCTION[broken.kind], "it" if relation == broken.unique_id else as_node(relation))
    if broken.kind == "parent":
        return "it is public, and is gone" if is_within else say("reads {}, which is gone", parent)
    if broken.kind == "contract":
        return say("{} {}", column, broken.problem)
    if broken.problem:
        return broken.problem
    if broken.kind == "union":
        return "the sides of a union differ"
    if broken.kind == "ambiguous":
        return say("{} is ambiguous", column)
    if broken.named_in:
        return say("{} names {}", broken.named_in, column)
    if is_within:
        return say("reads {}, which its own query does not give", column)
    return say("reads {} from {}", column, parent)


def _list_node(unique_id: str, consumer: str | None, reason: str) -> ListedNode:
    name = without_middle(full_name(unique_id), _LONGEST_NAME)
    return ListedNode(unique_id, consumer, name_with_type(unique_id, name, consumer), reason)


def _is_no_model(node: ListedNode) -> bool:
    return kind_of(node.unique_id) != "model"
