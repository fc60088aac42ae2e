"""The scan that gives Cosmos's verdict on a manifest, when Cosmos is among the engines.

The pass over the manifest fills a `Dag`. The checks here then yield a hit for each place in it that goes wrong, and
hits with the same words become one finding.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from manifest_guard.findings import Finding, JsonPath, Occurrence
from manifest_guard.manifest.entry import RELATION_KINDS, TEST_KINDS, kind_of, section_of
from manifest_guard.manifest.graph import describe_cycle, find_cycles
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules import cosmos as rules
from manifest_guard.rules.cosmos.arguments import advise_on_refused_argument, find_intended_argument
from manifest_guard.rules.cosmos.dag import META_PATH, BadField, Dag, find_bad_meta, make_airflow_id
from manifest_guard.rules.scan import Hit, ScanContext, group_hits
from manifest_guard.words import as_json, format_path

# The kinds of node that `dbt build` creates in the warehouse.
_BUILT_KINDS = (*RELATION_KINDS, "function")
_PARENTS_PATH = ("depends_on", "nodes")
# The unique id of the node that dbt v2 leaves in the manifest after an inline query.
_INLINE_QUERY_ID = "model..inline"

# Airflow's limits on the id of a task or a task group.
_NOT_IN_AN_ID = re.compile(r"[^\w-]")
_LONGEST_TASK_ID = 250
_LONGEST_GROUP_ID = 200

_RENAME_TASK = "Rename the node, or set RenderConfig.normalize_task_id."
_RENAME_GROUP = (
    "Rename the node. RenderConfig.normalize_task_id does not rename the group of a tested node, "
    "unless test_behavior is TestBehavior.BUILD."
)
_EDITED = "dbt does not write this: find the step that edits the manifest."
_INLINE = "dbt v2 leaves this node after an inline query. Run `dbt parse` again, and use that manifest."
_AFTER_ALL = "or set RenderConfig.test_behavior to TestBehavior.AFTER_ALL."


class CosmosScan:
    """A scan that finds what Cosmos would refuse or leave out. It does nothing unless Cosmos is among the engines."""

    def __init__(self, context: ScanContext) -> None:
        self._engine_names = tuple(engine.name for engine in context.engines if engine.family == "cosmos")
        self._dag = Dag(context.metadata.get("project_name"))

    def feed(self, batch: Batch) -> None:
        """Add the entries of a batch to the DAG."""
        if self._engine_names:
            self._dag.feed(batch)

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each cause. An error means that Cosmos refuses the manifest."""
        dag = self._dag
        hits = chain(
            # The DAG fails to import.
            _check_fields(dag),
            _check_meta(dag),
            _check_argument_values(dag),
            _check_airflow_ids(dag),
            _check_cycles(dag),
            # The DAG lacks something that `dbt build` would do.
            _check_dropped(dag),
            # The DAG works, perhaps not as its author expects.
            _check_early_tests(dag),
            _check_skipped_sources(dag),
            _check_argument_names(dag),
        )
        for finding in group_hits(hits):
            yield replace(finding, engines=self._engine_names, refuses=finding.severity == "error")


def _check_fields(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each section, entry or field on which Cosmos raises as it reads the manifest."""
    for path, bad_field in dag.crashes:
        if bad_field.field:
            name = format_path(bad_field.field)
        elif len(path) == 1:
            name = path[0]
        else:
            name = f"an entry of {path[0]}"
        if path[-1] == _INLINE_QUERY_ID:
            help = _INLINE
        else:
            help = f"{_EDITED} No RenderConfig option helps."
        place = Occurrence((*path, *bad_field.field), bad_field.value)
        yield Hit(rules.COSMOS_MALFORMED, _describe_bad_field(name, bad_field), help, place)


def _check_meta(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each part of a `meta.cosmos` that must be a mapping, and is not."""
    for unique_id, node in dag.nodes.items():
        for bad_field in find_bad_meta(node, is_tested=unique_id in dag.tests):
            name_in_config = format_path(bad_field.field[1:])
            yield Hit(
                rules.COSMOS_BAD_META,
                _describe_bad_field(name_in_config, bad_field),
                "Write a mapping, or remove the key.",
                _locate(dag, unique_id, bad_field.field, bad_field.value),
            )


def _check_argument_values(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each operator argument that Airflow refuses."""
    for unique_id, name in _find_operator_arguments(dag):
        value = dag.nodes[unique_id].operator_kwargs[name]
        if advice := advise_on_refused_argument(name, value):
            message = f"operator_kwargs.{name} is {as_json(value)}, so the DAG fails to import"
            yield Hit(rules.COSMOS_BAD_META, message, advice, _locate_argument(dag, unique_id, name))


def _check_argument_names(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each operator argument whose name looks misspelt."""
    for unique_id, name in _find_operator_arguments(dag):
        if intended := find_intended_argument(name):
            message = f"operator_kwargs has {as_json(name)}, which Cosmos silently ignores"
            place = _locate_argument(dag, unique_id, name)
            yield Hit(rules.COSMOS_IGNORED_ARGUMENT, message, f"Did you mean {intended}?", place)


def _find_operator_arguments(dag: Dag) -> list[tuple[str, str]]:
    """Return each argument that reaches an operator, once: the unique id of the node that sets it, and its name."""
    with_arguments = {unique_id for unique_id, node in dag.nodes.items() if node.meta and node.operator_kwargs}
    arguments = []
    for unique_id, node in dag.tasks.items():
        if unique_id in dag.tests:
            # A test task starts from its node's arguments. Among its tests, the last to set one wins.
            setter_by_name = {}
            for setter in (unique_id, *dag.tests[unique_id]):
                if setter in with_arguments:
                    setter_by_name.update(dict.fromkeys(dag.nodes[setter].operator_kwargs, setter))
            arguments += [(setter, name) for name, setter in setter_by_name.items()]
        if not node.is_ephemeral:
            arguments += [(unique_id, name) for name in node.operator_kwargs]
    return list(dict.fromkeys(arguments))


def _check_airflow_ids(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each node whose Airflow id has a character that is not allowed, is too long, or is shared."""
    nodes_by_airflow_id = defaultdict(list)
    for unique_id, node in dag.tasks.items():
        is_tested = unique_id in dag.tests
        airflow_id = make_airflow_id(unique_id, node, is_tested=is_tested)
        nodes_by_airflow_id[airflow_id].append(unique_id)

        longest = _LONGEST_GROUP_ID if is_tested else _LONGEST_TASK_ID
        if character := _NOT_IN_AN_ID.search(airflow_id):
            problem = f"hold {as_json(character[0])}, which Airflow refuses"
        elif len(airflow_id) > longest:
            problem = f"be over Airflow's limit of {longest} characters"
        else:
            continue
        place = _locate(dag, unique_id, ("name",))
        if is_tested:
            yield Hit(rules.COSMOS_BAD_TASK_ID, f"a group id would {problem}", _RENAME_GROUP, place)
        else:
            yield Hit(rules.COSMOS_BAD_TASK_ID, f"a task id would {problem}", _RENAME_TASK, place)

    for airflow_id, unique_ids in nodes_by_airflow_id.items():
        if len(unique_ids) > 1:
            yield from _report_shared_id(dag, airflow_id, unique_ids)


def _report_shared_id(dag: Dag, airflow_id: str, unique_ids: list[str]) -> Iterator[Hit]:
    """Yield a hit for each of the nodes that would get one Airflow id."""
    message = f"{unique_ids[0]} and {unique_ids[1]} would both get the Airflow id {airflow_id}"
    group_count = sum(unique_id in dag.tests for unique_id in unique_ids)
    cure = _RENAME_GROUP if group_count > 1 else _RENAME_TASK
    for unique_id in unique_ids:
        yield Hit(rules.COSMOS_DUPLICATE_TASK_ID, message, cure, _locate(dag, unique_id, ("name",)))


def _check_cycles(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each task on a cycle."""
    for cycle in find_cycles({unique_id: node.parents for unique_id, node in dag.tasks.items()}):
        message = f"Airflow refuses a cycle, in which each depends on the next: {describe_cycle(cycle)}"
        for unique_id in cycle:
            yield Hit(rules.COSMOS_CYCLE, message, "Remove one of these refs.", _locate(dag, unique_id, _PARENTS_PATH))


def _check_dropped(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each node, edge and test that `dbt build` has, and the DAG lacks."""
    # These are the unique ids and the sections that already have a finding for a crash.
    crashed = {path[-1] for path, _ in dag.crashes}
    for unique_id, parents in dag.dbt_parents.items():
        if unique_id in dag.not_built or unique_id in crashed or section_of(unique_id) in crashed:
            continue
        if unique_id in dag.tasks:
            yield from _check_dropped_edges(dag, unique_id, parents)
        elif kind_of(unique_id) in _BUILT_KINDS:
            yield _report_dropped_node(dag, unique_id)
        elif kind_of(unique_id) in TEST_KINDS and crashed.isdisjoint(parents):
            yield from _check_dropped_test(dag, unique_id, parents)


def _report_dropped_node(dag: Dag, unique_id: str) -> Hit:
    """Return the hit for a node that dbt builds and that gets no task, with the reason."""
    field: JsonPath = ()
    if node := dag.nodes.get(unique_id):
        field = ("resource_type",)
        why = f"Cosmos has no task for the resource_type {as_json(node.resource_type)}"
        cure = "RenderConfig.node_converters can build one."
    elif unique_id in dag.without_file:
        field = ("original_file_path",)
        why = "Cosmos skips an entry with no original_file_path"
        cure = _EDITED
    elif kind_of(unique_id) == "function":
        why = "Cosmos does not read functions"
        cure = "Run `dbt build --select resource_type:function` first; RenderConfig.node_converters never sees them."
    else:
        why = "a node is in parent_map but not in nodes"
        cure = _EDITED
    message = f"{why}, so nothing builds it or waits for it"
    return Hit(rules.COSMOS_DROPS_NODE, message, cure, _locate(dag, unique_id, field))


def _check_dropped_edges(dag: Dag, unique_id: str, dbt_parents: list[str]) -> Iterator[Hit]:
    """Yield a hit for each parent that a task does not wait for. A parent with no task has a finding of its own."""
    awaited = set(dag.tasks[unique_id].parents)
    for parent in dbt_parents:
        if kind_of(parent) not in _BUILT_KINDS or parent in dag.not_built:
            continue
        if parent not in dag.dbt_parents:
            message = f"nothing waits for {parent}, which is not in the manifest"
        elif parent in dag.tasks and parent not in awaited:
            message = "depends_on.nodes lacks a parent that parent_map lists, so the task does not wait for it"
        else:
            continue
        yield Hit(rules.COSMOS_DROPS_EDGE, message, _EDITED, _locate(dag, unique_id, _PARENTS_PATH, parent))


def _check_dropped_test(dag: Dag, unique_id: str, parents: list[str]) -> Iterator[Hit]:
    """Yield a hit if no task runs a data test or unit test, and no other finding says why."""
    if any(parent in dag.tasks and parent in dag.tests for parent in parents):
        return  # That parent's test task runs it.
    if parents and all(kind_of(parent) == "source" for parent in parents):
        return  # `cosmos-skips-sources` reports it.
    if any(parent in dag.dbt_parents and _is_dropped(dag, parent) for parent in parents):
        return  # `cosmos-drops-node` reports that parent.

    if kind_of(unique_id) == "unit_test":
        why = "its model has no data test"
        cure = "Give the model a data test"
    elif not parents:
        why = "it has no ref() or source()"
        cure = "Add `-- depends_on: {{ ref('name') }}` to it"
    else:
        why = "none of its parents has a test task"
        cure = "Test a model of this project"
    place = _locate(dag, unique_id, ("depends_on",))
    yield Hit(rules.COSMOS_DROPS_TEST, f"no task runs a test, because {why}", f"{cure}, {_AFTER_ALL}", place)


def _is_dropped(dag: Dag, unique_id: str) -> bool:
    """Return True for a model, seed or snapshot that dbt builds and that gets no task."""
    return kind_of(unique_id) in RELATION_KINDS and unique_id not in dag.tasks and unique_id not in dag.not_built


def _check_early_tests(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each test that has several parents with tasks, since it runs after each of them."""
    for unique_id, node in dag.nodes.items():
        if node.resource_type == "test" and len(node.parents) > 1 and len(dag.tasks.keys() & node.parents) > 1:
            yield Hit(
                rules.COSMOS_EARLY_TEST,
                "a test with several parents runs after each one, perhaps before the others are built",
                "RenderConfig.should_detach_multiple_parents_tests=True runs it once, after them all.",
                _locate(dag, unique_id, _PARENTS_PATH),
            )


def _check_skipped_sources(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each source that has a freshness check or a test."""
    tested_sources = [
        unique_id for unique_id, node in dag.nodes.items() if node.resource_type == "source" and unique_id in dag.tests
    ]
    for unique_id in dict.fromkeys(dag.sources_with_freshness + tested_sources):
        yield Hit(
            rules.COSMOS_SKIPS_SOURCES,
            "sources get no task, so their tests and freshness checks never run",
            "Set RenderConfig.source_rendering_behavior to SourceRenderingBehavior.WITH_TESTS_OR_FRESHNESS.",
            _locate(dag, unique_id, ()),
        )


def _describe_bad_field(name: str, bad_field: BadField) -> str:
    found = "absent" if bad_field.is_absent else as_json(bad_field.value)
    return f"{name} is {found}; Cosmos needs {bad_field.wanted}"


def _locate_argument(dag: Dag, unique_id: str, name: str) -> Occurrence:
    value = dag.nodes[unique_id].operator_kwargs[name]
    return _locate(dag, unique_id, (*META_PATH, "operator_kwargs", name), value)


def _locate(dag: Dag, unique_id: str, field: JsonPath, value: Any = None) -> Occurrence:
    """Return the place of a field in an entry. Only one inside `config` can be traced to a line of the project."""
    node = dag.nodes.get(unique_id)
    if node is None:
        return Occurrence((section_of(unique_id), unique_id, *field), value)
    origin = node.origin if field[:1] == ("config",) else None
    return Occurrence((node.section, unique_id, *field), value, origin)
