"""Finds what stops a DAG from being imported: a value on which Cosmos raises, or one that Airflow refuses."""

import re
from collections import defaultdict
from collections.abc import Iterator

from manifest_guard.cosmos.nodes import META_PATH, PARENTS_PATH, BadField, CosmosManifest, find_bad_meta
from manifest_guard.cosmos.tasks import LONGEST_TASK_ID, Dag
from manifest_guard.findings import Occurrence
from manifest_guard.manifest.graph import describe_cycle, find_cycles
from manifest_guard.rules import cosmos as rules
from manifest_guard.rules.cosmos.arguments import advise_on_refused_argument, find_intended_argument
from manifest_guard.rules.scan import Hit
from manifest_guard.words import as_json, format_path

EDITED = "dbt does not write this: find the step that edits the manifest."
WHOLE_DAG = Occurrence(())
"""The place of a hit that is about a DAG's options, and not about an entry. Its message names the DAG."""

# The unique id of the node that dbt v2 leaves in the manifest after an inline query.
_INLINE_QUERY_ID = "model..inline"
_INLINE = "dbt v2 leaves this node after an inline query. Run `dbt parse` again, and use that manifest."

# Airflow's limits on the id of a task or a task group.
_NOT_IN_A_TASK_ID = re.compile(r"[^\w.-]")
_LONGEST_GROUP_ID = 200

_RENAME_TASK = "Rename the node, or set RenderConfig.normalize_task_id."
_RENAME_GROUP = (
    "Rename the node. RenderConfig.normalize_task_id does not rename the group of a tested node, "
    "unless test_behavior is TestBehavior.BUILD."
)
_RENAME_TEST = "Give the test another `name`."
_RENAME_PROJECT = "The task is named after the project. Give ProjectConfig another project_name."


def find_failures(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each cause for which this DAG fails to import."""
    yield from _check_fields(dag.manifest)
    if dag.refusal:
        message = f"the DAG {dag.config.name} fails to import: {dag.refusal.message}"
        yield Hit(rules.COSMOS_BAD_SELECTION, message, dag.refusal.help, WHOLE_DAG)
    yield from _check_meta(dag)
    yield from _check_argument_values(dag)
    yield from _check_airflow_ids(dag)
    yield from _check_cycles(dag)


def check_argument_names(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each operator argument whose name looks misspelt. Such an argument stops nothing."""
    for unique_id, name in _find_operator_arguments(dag):
        if intended := find_intended_argument(name):
            message = f"operator_kwargs has {as_json(name)}, which Cosmos silently ignores"
            place = _locate_argument(dag, unique_id, name)
            yield Hit(rules.COSMOS_IGNORED_ARGUMENT, message, f"Did you mean {intended}?", place)


def _check_fields(manifest: CosmosManifest) -> Iterator[Hit]:
    """Yield a hit for each section, entry or field on which Cosmos raises as it reads the manifest."""
    for path, bad_field in manifest.crashes:
        if bad_field.field:
            name = format_path(bad_field.field)
        elif len(path) == 1:
            name = path[0]
        else:
            name = f"an entry of {path[0]}"
        if path[-1] == _INLINE_QUERY_ID:
            help = _INLINE
        else:
            help = f"{EDITED} No RenderConfig option helps."
        place = Occurrence((*path, *bad_field.field), bad_field.value)
        yield Hit(rules.COSMOS_MALFORMED, _describe_bad_field(name, bad_field), help, place)


def _check_meta(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each part of a `meta.cosmos` that must be a mapping, and is not."""
    for unique_id, node in dag.manifest.with_meta.items():
        step = dag.steps.get(unique_id)
        # Cosmos reads it for a selected test even if no task runs that, but not for a task that does nothing.
        is_read = node.resource_type == "test" or (step and (step.is_group or not step.is_empty))
        if unique_id not in dag.nodes or not is_read:
            continue
        reads_profile_config = node.resource_type != "test" or not node.is_ephemeral
        for bad_field in find_bad_meta(node, reads_profile_config=reads_profile_config):
            name_in_config = format_path(bad_field.field[1:])
            yield Hit(
                rules.COSMOS_BAD_META,
                _describe_bad_field(name_in_config, bad_field),
                "Write a mapping, or remove the key.",
                dag.manifest.locate(unique_id, bad_field.field, bad_field.value),
            )


def _check_argument_values(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each operator argument that Airflow refuses."""
    for unique_id, name in _find_operator_arguments(dag):
        value = dag.nodes[unique_id].operator_kwargs[name]
        if advice := advise_on_refused_argument(name, value):
            message = f"operator_kwargs.{name} is {as_json(value)}, so the DAG fails to import"
            yield Hit(rules.COSMOS_BAD_META, message, advice, _locate_argument(dag, unique_id, name))


def _find_operator_arguments(dag: Dag) -> list[tuple[str, str]]:
    """Return each argument that reaches an operator, once: the unique id of the node that sets it, and its name."""
    arguments = []
    with_meta = dag.manifest.with_meta
    concerned = set(with_meta).union(*(node.parents for node in with_meta.values()))
    for unique_id, step in dag.steps.items():
        if unique_id not in concerned:
            continue
        if step.is_group:
            # A test task starts from its node's arguments. Among its tests, the last to set one wins.
            setter_by_name = {}
            for setter in (unique_id, *dag.list_attached_tests(unique_id)):
                setter_by_name.update(dict.fromkeys(dag.nodes[setter].operator_kwargs, setter))
            arguments += [(setter, name) for name, setter in setter_by_name.items()]
        if not step.is_empty:
            arguments += [(unique_id, name) for name in dag.nodes[unique_id].operator_kwargs]
    return list(dict.fromkeys(arguments))


def _check_airflow_ids(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each Airflow id that has a character which is not allowed, is too long, or is shared."""
    nodes_by_airflow_id = defaultdict(list)
    for unique_id, step in dag.steps.items():
        nodes_by_airflow_id[step.airflow_id].append(unique_id)
        longest = _LONGEST_GROUP_ID if step.is_group else LONGEST_TASK_ID
        if problem := _describe_bad_id(step.airflow_id, longest):
            noun = "group" if step.is_group else "task"
            place = dag.manifest.locate(unique_id, ("name",))
            yield Hit(rules.COSMOS_BAD_TASK_ID, f"a {noun} id would {problem}", _advise(dag, [unique_id]), place)

    for airflow_id, unique_ids in nodes_by_airflow_id.items():
        if len(unique_ids) > 1:
            message = f"{unique_ids[0]} and {unique_ids[1]} would both get the Airflow id {airflow_id}"
        elif airflow_id == dag.final_task:
            message = f"{unique_ids[0]} would get the Airflow id {airflow_id}, which the DAG's test task has"
        else:
            continue
        cure = _advise(dag, unique_ids)
        for unique_id in unique_ids:
            yield Hit(rules.COSMOS_DUPLICATE_TASK_ID, message, cure, dag.manifest.locate(unique_id, ("name",)))

    if dag.final_task and (problem := _describe_bad_id(dag.final_task, LONGEST_TASK_ID)):
        message = f"the DAG {dag.config.name} fails to import: the id of its test task would {problem}"
        yield Hit(rules.COSMOS_BAD_TASK_ID, message, _RENAME_PROJECT, WHOLE_DAG)


def _describe_bad_id(airflow_id: str, longest: int) -> str:
    """Return what is wrong with an id, or nothing. A group's id may hold no dot either, but Cosmos leaves none."""
    if character := _NOT_IN_A_TASK_ID.search(airflow_id):
        return f"hold {as_json(character[0])}, which Airflow refuses"
    if len(airflow_id) > longest:
        return f"be over Airflow's limit of {longest} characters"
    return ""


def _advise(dag: Dag, unique_ids: list[str]) -> str:
    """Return how to give another id to one of these nodes."""
    if all(dag.nodes[unique_id].resource_type == "test" for unique_id in unique_ids):
        return _RENAME_TEST
    group_count = sum(dag.steps[unique_id].is_group for unique_id in unique_ids)
    if group_count >= min(2, len(unique_ids)):
        return _RENAME_GROUP
    return _RENAME_TASK


def _check_cycles(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each task on a cycle."""
    for cycle in find_cycles(dag.parents):
        message = f"Airflow refuses a cycle, in which each depends on the next: {describe_cycle(cycle)}"
        for unique_id in cycle:
            place = dag.manifest.locate(unique_id, PARENTS_PATH)
            yield Hit(rules.COSMOS_CYCLE, message, "Remove one of these refs.", place)


def _describe_bad_field(name: str, bad_field: BadField) -> str:
    found = "absent" if bad_field.is_absent else as_json(bad_field.value)
    return f"{name} is {found}; Cosmos needs {bad_field.wanted}"


def _locate_argument(dag: Dag, unique_id: str, name: str) -> Occurrence:
    value = dag.nodes[unique_id].operator_kwargs[name]
    return dag.manifest.locate(unique_id, (*META_PATH, "operator_kwargs", name), value)
