"""The DAG that Cosmos would build, beside the graph that `dbt build` would run."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from manifest_guard.manifest.entry import ids_in, is_disabled, is_external, parents_of
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.cosmos.entries import BadField, DagNode, checks_freshness, crashing_fields, read_node

_READ_BY_COSMOS = ("nodes", "sources", "exposures")


class Dag:
    def __init__(self, project: object) -> None:
        self._project = project
        self.nodes: dict[str, DagNode] = {}
        self.crashes: list[tuple[tuple[str, ...], BadField]] = []
        """Each with the path of its section or entry."""
        self.fresh_sources: list[str] = []
        self.dbt_parents: dict[str, list[str]] = {}
        """For every id, the parents that `depends_on` or `parent_map` gives it."""
        self.pathless: set[str] = set()
        self.not_built: set[str] = set()
        """Disabled, or another project's."""

    def feed(self, batch: Batch) -> None:
        section = batch.section
        if section in _READ_BY_COSMOS and not isinstance(batch.value, dict):
            self.crashes.append(((section,), BadField((), batch.value, "a mapping")))
        if section == "parent_map":
            for key, parents in batch.entries.items():
                self._add_parents(key, ids_in(parents) or [])
        elif section in (*_READ_BY_COSMOS, "functions", "unit_tests"):
            for key, entry in batch.entries.items():
                self._add_entry(section, key, entry)

    @cached_property
    def tasks(self) -> dict[str, DagNode]:
        return {key: node for key, node in self.nodes.items() if node.has_task}

    @cached_property
    def tests(self) -> dict[str, list[str]]:
        """The data tests of each node that has any, in the order in which their arguments apply."""
        tests = defaultdict(list)
        for key, node in self.nodes.items():
            if node.resource_type == "test":
                for parent in node.parents:
                    tests[parent].append(key)
        return dict(tests)

    def _add_entry(self, section: str, key: str, entry: Any) -> None:
        self._add_parents(key, parents_of(entry))
        if isinstance(entry, dict) and (is_disabled(entry) or is_external(entry)):
            self.not_built.add(key)
        if section not in _READ_BY_COSMOS:
            return
        if not isinstance(entry, dict):
            self.crashes.append(((section, key), BadField((), entry, "a mapping")))
        elif not entry.get("original_file_path"):
            self.pathless.add(key)
        else:
            self.nodes[key] = node = read_node(section, entry)
            self.crashes += [((section, key), bad) for bad in crashing_fields(key, entry, node, self._project)]
            if node.resource_type == "source" and checks_freshness(entry):
                self.fresh_sources.append(key)

    def _add_parents(self, key: str, parents: list[str]) -> None:
        known = self.dbt_parents.setdefault(key, parents)
        if known != parents:
            self.dbt_parents[key] = list(dict.fromkeys(known + parents))
