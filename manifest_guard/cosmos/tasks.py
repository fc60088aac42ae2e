"""Gives the Airflow tasks and edges that Cosmos makes for the nodes of a DAG."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

from manifest_guard.cosmos.nodes import DagNode, make_node_name
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.cosmos.selecting import DagSelection, NodeFinder, select_nodes
from manifest_guard.cosmos.selectors import SelectionLists
from manifest_guard.cosmos.terms import SelectionRefused
from manifest_guard.manifest.entry import name_of

LONGEST_TASK_ID = 250
# For each resource type that gets a task of its own, the dbt command that the task runs.
_COMMANDS = {"model": "run", "seed": "seed", "snapshot": "snapshot", "source": "source"}


class Step(NamedTuple):
    """What stands in the DAG for one node: a task, or a group in which a test task follows the node's own."""

    airflow_id: str
    """The id of the task or of the group. Both kinds share one namespace."""
    task_ids: tuple[str, ...]
    is_empty: bool = False
    """Whether the node's own task does nothing, as for an ephemeral model."""

    @property
    def is_group(self) -> bool:
        """Whether it has a test task."""
        return len(self.task_ids) > 1


class Dag:
    """The DAG that Cosmos tries to build for one `RenderConfig`. Whether Airflow takes it is for the rules to say."""

    def __init__(self, finder: NodeFinder, config: RenderConfig) -> None:
        self.manifest = finder.manifest
        self.config = config
        self.refusal: SelectionRefused | None = None
        """Why Cosmos raises on the selection. The DAG then has no nodes."""
        try:
            self.selection = select_nodes(finder, config)
        except SelectionRefused as refusal:
            self.refusal = refusal
            self.selection = DagSelection(SelectionLists(), set(), {}, {}, {})
        self.nodes = {key: node for key, node in self.manifest.nodes.items() if key in self.selection.nodes}
        """The selected nodes, tests and sources among them, in the manifest's order."""

    @cached_property
    def steps(self) -> dict[str, Step]:
        """The step of each node that has one, by unique id."""
        steps = {}
        long_names = count()
        for unique_id, node in self.nodes.items():
            if self.gets_own_step(unique_id):
                steps[unique_id] = self._make_step(unique_id, node)
            elif self.is_detached(node) and self.config.tests_follow_nodes:
                task_id = f"{name_of(unique_id).partition('.')[0]}_test"
                if len(task_id) >= LONGEST_TASK_ID:
                    task_id = f"detached_{next(long_names)}_test"
                steps[unique_id] = Step(task_id, (task_id,))
        return steps

    @cached_property
    def parents(self) -> dict[str, list[str]]:
        """For each node with a step, the nodes whose steps it follows. No edge bridges a node that has none."""
        steps = self.steps
        return {key: [parent for parent in self.nodes[key].parents if parent in steps] for key in steps}

    @property
    def final_task(self) -> str | None:
        """The id of the one task that runs the tests under `after_all`."""
        if self.config.test_behavior != "after_all" or not self.nodes:
            return None
        return f"{self.config.project_name or self.manifest.project_name or ''}_test"

    def gets_own_step(self, unique_id: str) -> bool:
        """Return True for a model, seed, snapshot or source that has a task in this DAG if it is selected."""
        node = self.manifest.nodes[unique_id]
        if node.resource_type != "source":
            return node.resource_type in _COMMANDS
        if self.config.source_rendering_behavior == "with_tests_or_freshness":
            return node.has_freshness or unique_id in self.manifest.tests
        return self.config.source_rendering_behavior == "all"

    def is_detached(self, node: DagNode) -> bool:
        """Return True for a test that does not run with its parents, because it has several."""
        has_several = node.resource_type == "test" and len(node.parents) > 1
        return has_several and self.config.should_detach_multiple_parents_tests

    def list_attached_tests(self, unique_id: str) -> list[str]:
        """Return the data tests that run with a node, in the order in which their arguments apply."""
        tests = self.manifest.tests.get(unique_id, ())
        return [test for test in tests if not self.is_detached(self.manifest.nodes[test])]

    def list_tasks(self) -> list[str]:
        """Return the ids of all the tasks, sorted."""
        task_ids = [task_id for step in self.steps.values() for task_id in step.task_ids]
        if self.final_task:
            task_ids.append(self.final_task)
        return sorted(task_ids)

    def list_edges(self) -> list[tuple[str, str]]:
        """Return each pair of a task and one that waits for it, sorted."""
        return sorted(set(self._find_edges()))

    def _find_edges(self) -> Iterator[tuple[str, str]]:
        for unique_id, step in self.steps.items():
            if step.is_group:
                yield step.task_ids[0], step.task_ids[-1]
            for parent in self.parents[unique_id]:
                yield self.steps[parent].task_ids[-1], step.task_ids[0]
        if self.final_task:
            with_children = {parent for parents in self.parents.values() for parent in parents}
            for unique_id in self.steps.keys() - with_children:
                yield self.steps[unique_id].task_ids[-1], self.final_task

    def _make_step(self, unique_id: str, node: DagNode) -> Step:
        name = make_node_name(unique_id)
        command = _COMMANDS[node.resource_type]
        is_source = node.resource_type == "source"
        is_empty = node.is_ephemeral
        if is_source and self.config.source_rendering_behavior == "all":
            is_empty = not node.has_freshness

        if self.config.test_behavior == "after_each" and self.list_attached_tests(unique_id):
            return Step(name, (f"{name}.{command}", f"{name}.test"), is_empty)
        task_id = f"{name}_{command}"
        if self.config.test_behavior == "build" and not is_source:
            task_id = f"{name}_{node.resource_type}_build"
        return Step(task_id, (task_id,), is_empty)
