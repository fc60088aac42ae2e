"""Cosmos's verdict, when it is among the engines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from manifest_guard.findings import Finding, JsonPath, Occurrence
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of, section_of
from manifest_guard.manifest.graph import cycle_text, cycles
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules import cosmos as rules
from manifest_guard.rules.cosmos.arguments import meant_by, refusal
from manifest_guard.rules.cosmos.dag import META, BadField, Dag, airflow_id, misshapen_meta
from manifest_guard.rules.scan import Hit, ScanContext, grouped
from manifest_guard.words import as_json, format_path

# Everything that goes wrong in a DAG, one place at a time. Places with the same words become one finding.


_BUILT_KINDS = (*RELATION_KINDS, "function")
_NOT_IN_AN_ID = re.compile(r"[^\w-]")
_LONGEST_TASK_ID, _LONGEST_GROUP_ID = 250, 200
_RENAME_TASK = "Rename the node, or set RenderConfig.normalize_task_id."
_RENAME_GROUP = (
    "Rename the node. RenderConfig.normalize_task_id does not rename the group of a tested node, "
    "unless test_behavior is TestBehavior.BUILD."
)
_EDITED = "dbt does not write this: find the step that edits the manifest."
_INLINE = "dbt v2 leaves this node after an inline query. Run `dbt parse` again, and use that manifest."
_AFTER_ALL = "or set RenderConfig.test_behavior to TestBehavior.AFTER_ALL."


def failures(dag: Dag) -> Iterator[Hit]:
    for path, bad in dag.crashes:
        name = format_path(bad.field) or (path[0] if len(path) == 1 else f"an entry of {path[0]}")
        place = Occurrence((*path, *bad.field), bad.value)
        help = _INLINE if path[-1] == "model..inline" else f"{_EDITED} No RenderConfig option helps."
        yield Hit(rules.COSMOS_MALFORMED, _wrong_type(name, bad), help, place)
    for key, node in dag.nodes.items():
        for bad in misshapen_meta(node, key in dag.tests):
            place = _place(dag, key, bad.field, bad.value)
            yield Hit(
                rules.COSMOS_BAD_META,
                _wrong_type(format_path(bad.field[1:]), bad),
                "Write a mapping, or remove the key.",
                place,
            )
    for key, name, value in _operator_arguments(dag):
        if advice := refusal(name, value):
            message = f"operator_kwargs.{name} is {as_json(value)}, so the DAG fails to import"
            yield Hit(rules.COSMOS_BAD_META, message, advice, _place(dag, key, (*META, "operator_kwargs", name), value))
    yield from _bad_ids(dag)
    for cycle in cycles({key: node.parents for key, node in dag.tasks.items()}):
        message = f"Airflow refuses a cycle, in which each depends on the next: {cycle_text(cycle)}"
        for key in cycle:
            yield Hit(
                rules.COSMOS_CYCLE, message, "Remove one of these refs.", _place(dag, key, ("depends_on", "nodes"))
            )


def losses(dag: Dag) -> Iterator[Hit]:
    crashed = {path[-1] for path, _ in dag.crashes}
    for key, parents in dag.dbt_parents.items():
        if key in dag.not_built or key in crashed or section_of(key) in crashed:
            continue
        if key in dag.tasks:
            yield from _lost_edges(dag, key, parents)
        elif kind_of(key) in _BUILT_KINDS:
            yield _lost_node(dag, key)
        elif kind_of(key) in ("test", "unit_test") and crashed.isdisjoint(parents):
            yield from _lost_test(dag, key, parents)


def surprises(dag: Dag) -> Iterator[Hit]:
    for key, node in dag.nodes.items():
        if node.resource_type == "test" and len(node.parents) > 1 and len(dag.tasks.keys() & node.parents) > 1:
            yield Hit(
                rules.COSMOS_EARLY_TEST,
                "a test with several parents runs after each one, perhaps before the others are built",
                "RenderConfig.should_detach_multiple_parents_tests=True runs it once, after them all.",
                _place(dag, key, ("depends_on", "nodes")),
            )
    tested = (key for key, node in dag.nodes.items() if node.resource_type == "source" and key in dag.tests)
    for key in dict.fromkeys([*dag.fresh_sources, *tested]):
        yield Hit(
            rules.COSMOS_SKIPS_SOURCES,
            "sources get no task, so their tests and freshness checks never run",
            "Set RenderConfig.source_rendering_behavior to SourceRenderingBehavior.WITH_TESTS_OR_FRESHNESS.",
            _place(dag, key, ()),
        )
    for key, name, value in _operator_arguments(dag):
        if meant := meant_by(name):
            place = _place(dag, key, (*META, "operator_kwargs", name), value)
            message = f"operator_kwargs has {as_json(name)}, which Cosmos silently ignores"
            yield Hit(rules.COSMOS_IGNORED_ARGUMENT, message, f"Did you mean {meant}?", place)


def _operator_arguments(dag: Dag) -> Iterator[tuple[str, str, Any]]:
    """Each argument that reaches an operator, once, with the node that sets it."""
    reaching: dict[tuple[str, str], None] = {}
    setting = {key for key, node in dag.nodes.items() if node.meta and node.operator_kwargs}
    for key, node in dag.tasks.items():
        # A test task starts from its node's arguments; among its tests, the last to set one wins.
        setters = [setter for setter in (key, *dag.tests[key]) if setter in setting] if key in dag.tests else []
        winners = {name: setter for setter in setters for name in dag.nodes[setter].operator_kwargs}
        reaching |= {(setter, name): None for name, setter in winners.items()}
        if not node.ephemeral:
            reaching |= {(key, name): None for name in node.operator_kwargs}
    return ((key, name, dag.nodes[key].operator_kwargs[name]) for key, name in reaching)


def _bad_ids(dag: Dag) -> Iterator[Hit]:
    owners = defaultdict(list)
    for key, node in dag.tasks.items():
        tested = key in dag.tests
        name = airflow_id(key, node, tested)
        owners[name].append(key)
        what, longest, cure = (
            ("group", _LONGEST_GROUP_ID, _RENAME_GROUP) if tested else ("task", _LONGEST_TASK_ID, _RENAME_TASK)
        )
        if sign := _NOT_IN_AN_ID.search(name):
            message = f"a {what} id would hold {as_json(sign[0])}, which Airflow refuses"
            yield Hit(rules.COSMOS_BAD_TASK_ID, message, cure, _place(dag, key, ("name",)))
        elif len(name) > longest:
            message = f"a {what} id would be over Airflow's limit of {longest} characters"
            yield Hit(rules.COSMOS_BAD_TASK_ID, message, cure, _place(dag, key, ("name",)))
    for name, keys in owners.items():
        if len(keys) > 1:
            message = f"{keys[0]} and {keys[1]} would both get the Airflow id {name}"
            cure = _RENAME_GROUP if sum(key in dag.tests for key in keys) > 1 else _RENAME_TASK
            yield from (Hit(rules.COSMOS_DUPLICATE_TASK_ID, message, cure, _place(dag, key, ("name",))) for key in keys)


def _lost_node(dag: Dag, key: str) -> Hit:
    field: JsonPath = ()
    if node := dag.nodes.get(key):
        field, why = ("resource_type",), f"Cosmos has no task for the resource_type {as_json(node.resource_type)}"
        cure = "RenderConfig.node_converters can build one."
    elif key in dag.pathless:
        field, why, cure = ("original_file_path",), "Cosmos skips an entry with no original_file_path", _EDITED
    elif kind_of(key) == "function":
        why = "Cosmos does not read functions"
        cure = "Run `dbt build --select resource_type:function` first; RenderConfig.node_converters never sees them."
    else:
        why, cure = "a node is in parent_map but not in nodes", _EDITED
    return Hit(rules.COSMOS_DROPS_NODE, f"{why}, so nothing builds it or waits for it", cure, _place(dag, key, field))


def _lost_edges(dag: Dag, key: str, parents: list[str]) -> Iterator[Hit]:
    """A parent that lost its task has a finding of its own."""
    wired = set(dag.tasks[key].parents)
    for parent in parents:
        if kind_of(parent) not in _BUILT_KINDS or parent in dag.not_built:
            continue
        if parent not in dag.dbt_parents:
            message = f"nothing waits for {parent}, which is not in the manifest"
        elif parent in dag.tasks and parent not in wired:
            message = "depends_on.nodes lacks a parent that parent_map lists, so the task does not wait for it"
        else:
            continue
        yield Hit(rules.COSMOS_DROPS_EDGE, message, _EDITED, _place(dag, key, ("depends_on", "nodes"), parent))


def _lost_test(dag: Dag, key: str, parents: list[str]) -> Iterator[Hit]:
    if any(parent in dag.tasks and parent in dag.tests for parent in parents):
        return
    if parents and all(kind_of(parent) == "source" for parent in parents):
        return
    if any(parent in dag.dbt_parents and _is_lost(dag, parent) for parent in parents):
        return
    if kind_of(key) == "unit_test":
        why, cure = "its model has no data test", f"Give the model a data test, {_AFTER_ALL}"
    elif not parents:
        why, cure = "it has no ref() or source()", f"Add `-- depends_on: {{{{ ref('name') }}}}` to it, {_AFTER_ALL}"
    else:
        why, cure = "none of its parents has a test task", f"Test a model of this project, {_AFTER_ALL}"
    yield Hit(rules.COSMOS_DROPS_TEST, f"no task runs a test, because {why}", cure, _place(dag, key, ("depends_on",)))


def _is_lost(dag: Dag, key: str) -> bool:
    return kind_of(key) in RELATION_KINDS and key not in dag.tasks and key not in dag.not_built


def _wrong_type(name: str, bad: BadField) -> str:
    return f"{name} is {'absent' if bad.absent else as_json(bad.value)}; Cosmos needs {bad.wanted}"


def _place(dag: Dag, key: str, field: JsonPath, value: Any = None) -> Occurrence:
    node = dag.nodes.get(key)
    origin = node.origin if node and field[:1] == META[:1] else None
    return Occurrence((node.section if node else section_of(key), key, *field), value, origin)


class CosmosScan:
    def __init__(self, context: ScanContext) -> None:
        self._names = tuple(engine.name for engine in context.engines if engine.family == "cosmos")
        self._dag = Dag(context.metadata.get("project_name"))

    def feed(self, batch: Batch) -> None:
        if self._names:
            self._dag.feed(batch)

    def findings(self) -> Iterator[Finding]:
        for finding in grouped(chain(failures(self._dag), losses(self._dag), surprises(self._dag))):
            yield replace(finding, engines=self._names, refuses=finding.severity == "error")
