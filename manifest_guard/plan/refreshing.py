"""Putting the full refreshes that production needs into an order that works.

A refreshed model must read its parents as the new code makes them. So each changed node above it is built first, and
a model below another refreshed one, with a table between the two, waits for a later command.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.impact.assessment import Assessment
from manifest_guard.impact.production.concerns import list_run_needs
from manifest_guard.manifest.entry import RELATION_KINDS
from manifest_guard.manifest.graph import sort_parents_first
from manifest_guard.selection.exact import build_exact_arguments
from manifest_guard.selection.graph import SelectionGraph


class Refreshes(NamedTuple):
    """What to run after the merge, and before the usual deploy."""

    seeds: list[str]
    commands: list[list[str]]
    """The arguments of each dbt command, in order."""


def plan_refreshes(comparison: Comparison, assessment: Assessment) -> Refreshes:
    """Return the seeds to refresh, and the commands that refresh them and the models."""
    needs = list_run_needs(assessment.concerns)
    graph = comparison.graph
    refreshed = build_exact_arguments(graph, needs.full_refresh, "run").selected
    involved: set[str] = set()
    if refreshed:
        changed = {change.unique_id for change in comparison.changes if change.may_be_edit}
        if assessment.impact:
            changed.update(unique_id for unique_id, node in assessment.impact.nodes.items() if node.effect != "none")
        below_change = graph.descendants((changed | refreshed) & graph.nodes.keys())
        involved = (below_change & graph.ancestors(refreshed)) | refreshed

    # A plain load would keep a changed seed's old columns, which the refreshed models would then take over.
    seeds_above = (unique_id for unique_id in involved if graph.nodes[unique_id].type == "seed")
    local = comparison.pair.local
    unlocked = (seed for seed in seeds_above if local.entry(seed)["config"].get("full_refresh") is not False)
    seeds = sorted({*needs.seed_refresh, *unlocked})
    chosen = build_exact_arguments(graph, seeds, "run")
    commands = [["seed", "--full-refresh", *chosen.arguments.words()]] if chosen.selected else []
    return Refreshes(seeds, [*commands, *_list_model_commands(graph, involved - chosen.selected, refreshed)])


def _list_model_commands(graph: SelectionGraph, involved: set[str], refreshed: set[str]) -> Iterator[list[str]]:
    """Yield the commands that refresh these models, and that build the other involved nodes in between."""
    # Even steps build, and odd ones refresh. A node takes the first step of its kind that follows its parents'.
    step_of: dict[str, int] = {}
    steps = defaultdict(list)
    for unique_id in sort_parents_first(involved, lambda unique_id: graph.parents.get(unique_id, ())):
        step = max((step_of.get(parent, 0) for parent in graph.parents.get(unique_id, ())), default=0)
        node = graph.nodes[unique_id]
        has_relation = node.type in (*RELATION_KINDS, "function") and node.materialized != "ephemeral"
        if has_relation:
            if step % 2 != (unique_id in refreshed):
                step += 1
            steps[step].append(unique_id)
        step_of[unique_id] = step

    for step, unique_ids in sorted(steps.items()):
        if step % 2:
            yield ["run", "--full-refresh", *build_exact_arguments(graph, unique_ids, "run").arguments.words()]
        else:
            yield ["build", *build_exact_arguments(graph, unique_ids, "build").arguments.words()]
