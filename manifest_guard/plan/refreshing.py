"""Putting the full refreshes that production needs into an order that works.

A refreshed model must read its parents as the new code makes them. So each changed node above it is built first, and
a model below another refreshed one, with a table between the two, waits for a later command.
"""

from collections import defaultdict

from manifest_guard.changes.comparison import Comparison
from manifest_guard.impact.assessment import Assessment
from manifest_guard.impact.production.concerns import list_run_needs
from manifest_guard.manifest.entry import RELATION_KINDS
from manifest_guard.manifest.graph import sort_parents_first
from manifest_guard.selection.exact import build_exact_arguments


def list_refresh_commands(comparison: Comparison, assessment: Assessment) -> list[list[str]]:
    """Return the arguments of each dbt command to run after the merge, and before the usual deploy."""
    needs = list_run_needs(assessment.concerns)
    graph = comparison.graph
    commands = []
    seeds = build_exact_arguments(graph, needs.seed_refresh, "run")
    if seeds.selected:
        commands.append(["seed", "--full-refresh", *seeds.arguments.words()])
    refreshed = build_exact_arguments(graph, needs.full_refresh, "run").selected
    if not refreshed:
        return commands

    changed = {change.unique_id for change in comparison.changes if change.may_be_edit}
    if assessment.impact:
        changed.update(unique_id for unique_id, node in assessment.impact.nodes.items() if node.effect != "none")
    involved = graph.descendants((changed | refreshed) & graph.nodes.keys()) & graph.ancestors(refreshed) | refreshed

    # Even steps build, and odd ones refresh. A node takes the first step of its kind that follows its parents'.
    step_of: dict[str, int] = {}
    steps = defaultdict(list)
    for unique_id in sort_parents_first(involved, lambda unique_id: graph.parents.get(unique_id, ())):
        step = max((step_of.get(parent, 0) for parent in graph.parents.get(unique_id, ())), default=0)
        node = graph.nodes[unique_id]
        has_relation = node.type in (*RELATION_KINDS, "function") and node.materialized != "ephemeral"
        if has_relation and unique_id not in seeds.selected:
            if step % 2 != (unique_id in refreshed):
                step += 1
            steps[step].append(unique_id)
        step_of[unique_id] = step

    for step, unique_ids in sorted(steps.items()):
        if step % 2:
            commands.append(
                ["run", "--full-refresh", *build_exact_arguments(graph, unique_ids, "run").arguments.words()]
            )
        else:
            commands.append(["build", *build_exact_arguments(graph, unique_ids, "build").arguments.words()])
    return commands
