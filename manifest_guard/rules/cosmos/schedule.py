"""Finds what a team's DAGs leave undone: a DAG with no task, an order that is lost, a node that none of them builds."""

from collections.abc import Iterator, Sequence

from manifest_guard.cosmos.nodes import PARENTS_PATH
from manifest_guard.cosmos.tasks import Dag
from manifest_guard.manifest.entry import kind_of
from manifest_guard.manifest.graph import find_reachable, sort_parents_first
from manifest_guard.rules import cosmos as rules
from manifest_guard.rules.cosmos.failures import WHOLE_DAG
from manifest_guard.rules.cosmos.readings import DbtReader
from manifest_guard.rules.scan import Hit
from manifest_guard.words import join_some, short_name

_MOST_NAMED = 8


def check_emptiness(dag: Dag) -> Iterator[Hit]:
    """Yield a hit if the DAG has no task."""
    if not dag.refusal and not dag.steps and not dag.final_task:
        message = f"the DAG {dag.config.name} has no task"
        yield Hit(
            rules.COSMOS_EMPTY_DAG, message, "Airflow imports it with no error, and it builds nothing.", WHOLE_DAG
        )


def check_order(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each task that does not wait for an upstream one, since all ways between them are left out."""
    manifest = dag.manifest
    tasks = {unique_id for unique_id in dag.steps if manifest.is_relation(unique_id)}
    below = find_reachable(tasks, manifest.relation_children)
    if len(below) == len(tasks):
        return

    # A set of tasks is an integer with one bit for each, so that a long chain does not cost its length squared.
    in_order = sort_parents_first(below, lambda unique_id: manifest.nodes[unique_id].parents)
    bits = {unique_id: 1 << position for position, unique_id in enumerate(key for key in in_order if key in tasks)}
    nearest: dict[str, int] = {}  # The tasks from which a node's data last comes: itself, if it is one.
    awaited: dict[str, int] = {}  # The tasks that a task waits for, at any distance, and itself.
    lost: list[tuple[str, str, int]] = []
    for unique_id in in_order:
        parents = [parent for parent in manifest.nodes[unique_id].parents if parent in nearest]
        nearest[unique_id] = bits.get(unique_id, 0)
        if unique_id not in tasks:
            for parent in parents:
                nearest[unique_id] |= nearest[parent]
            continue
        awaited[unique_id] = bits[unique_id]
        for parent in parents:
            awaited[unique_id] |= awaited.get(parent, 0)
        for parent in parents:
            if missed := nearest[parent] & ~awaited[unique_id]:
                lost.append((unique_id, parent, missed))
    if lost:
        yield from _report_lost_order(dag, lost, list(bits), below.keys() - tasks)


def _report_lost_order(
    dag: Dag, lost: list[tuple[str, str, int]], tasks: list[str], unselected: set[str]
) -> Iterator[Hit]:
    """Yield the hits of one finding.

    `lost` has each task, a parent that is left out, and the bits in `tasks` of those above it that are not waited for.
    `unselected` are the nodes below a task that have none.
    """
    task, between, missed = lost[0]
    upstream = tasks[missed.bit_length() - 1]
    message = (
        f"in the DAG {dag.config.name}, {short_name(task)} does not wait for {short_name(upstream)}, "
        f"because {short_name(between)} is between them and is not selected"
    )
    nodes = dag.manifest.nodes
    upwards = {key: [parent for parent in nodes[key].parents if parent in unselected] for key in unselected}
    left_out = [short_name(unique_id) for unique_id in find_reachable((parent for _, parent, _ in lost), upwards)]
    advice = (
        f"Cosmos adds no edge past a node that has no task. Select what is between: {join_some(left_out, _MOST_NAMED)}."
    )
    for unique_id in dict.fromkeys(task for task, _, _ in lost):
        yield Hit(rules.COSMOS_ORDER_LOST, message, advice, dag.manifest.locate(unique_id, PARENTS_PATH))


def check_coverage(dags: Sequence[Dag], dbt: DbtReader) -> Iterator[Hit]:
    """Yield a hit for each model, seed and snapshot that no DAG builds. An ephemeral model needs no building."""
    manifest = dags[0].manifest
    scheduled: set[str] = set()
    for dag in dags:
        # What a refused selection was meant to give is not reported again. If that is not known, it may be anything.
        meant = dbt.select_for(dag.config) if dag.refusal else dag.selection.nodes
        if meant is None:
            return
        scheduled |= meant

    advice = "Select it in a DAG. If something else builds it, or nothing should, add an [[ignore]] for it."
    for unique_id, _ in manifest.list_sound_entries():
        needs_building = manifest.is_relation(unique_id) and not manifest.nodes[unique_id].is_ephemeral
        if needs_building and unique_id not in scheduled:
            message = f"a {kind_of(unique_id)} is in no DAG, so nothing builds or tests it"
            yield Hit(rules.COSMOS_UNSCHEDULED, message, advice, manifest.locate(unique_id, ()))
