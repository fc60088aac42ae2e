"""The DAG that Cosmos would build, beside the graph that `dbt build` would run."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from manifest_guard.findings import JsonPath, origin_of
from manifest_guard.manifest.entry import ids_in, is_disabled, is_external, mapping_at, name_of, parents_of
from manifest_guard.manifest.reading import Batch

# One entry as Cosmos reads it: see `cosmos/dbt/graph.py` and `cosmos/airflow/graph.py`.


TASK_SUFFIXES = {"model": "run", "seed": "seed", "snapshot": "snapshot"}
META = ("config", "meta", "cosmos")
_CONVERTED_TYPES = (*TASK_SUFFIXES, "test", "source")


class BadField(NamedTuple):
    field: JsonPath
    value: Any
    wanted: str
    absent: bool = False


class DagNode(NamedTuple):
    """An entry that Cosmos does not skip."""

    section: str
    resource_type: str
    parents: list[str]
    ephemeral: bool
    meta: Any
    """`config.meta.cosmos`, or an empty tuple if that is not set."""
    origin: dict[str, Any] | None
    """Kept only with `meta`, which is the one thing here that has a line in the project."""

    @property
    def has_task(self) -> bool:
        return self.resource_type in TASK_SUFFIXES

    @property
    def operator_kwargs(self) -> dict[str, Any]:
        return mapping_at(self.meta, "operator_kwargs")


def read_node(section: str, entry: dict[str, Any]) -> DagNode:
    parents = mapping_at(entry, "depends_on").get("nodes")
    config = mapping_at(entry, "config")
    meta = mapping_at(config, "meta").get("cosmos", ())
    return DagNode(
        section,
        str(entry.get("resource_type")),
        ids_in(parents) or _strings_in(parents),
        str(config.get("materialized")).lower() == "ephemeral",
        meta,
        None if meta == () else origin_of(entry),
    )


def airflow_id(key: str, node: DagNode, tested: bool) -> str:
    """The id of the node's task, or of the group that holds its task and its tests."""
    name = name_of(key).replace(".", "_")
    return name if tested else f"{name}_{TASK_SUFFIXES[node.resource_type]}"


def crashing_fields(key: str, entry: dict[str, Any], node: DagNode, project: object) -> Iterator[BadField]:
    """The fields on which Cosmos raises, `meta.cosmos` aside."""
    kind, package = entry.get("resource_type"), entry.get("package_name")
    if not isinstance(kind, str) or (kind != kind.lower() and kind.lower() in (*_CONVERTED_TYPES, "exposure")):
        yield BadField(("resource_type",), kind, "a type in lower case", "resource_type" not in entry)
    if not isinstance(path := entry["original_file_path"], str):
        yield BadField(("original_file_path",), path, "a string")
    if package and not isinstance(package, str) and project not in (None, package):
        yield BadField(("package_name",), package, "a string")
    if not isinstance(depends_on := entry.get("depends_on", {}), dict):
        yield BadField(("depends_on",), depends_on, "a mapping")
    elif not _iterates_over(parents := depends_on.get("nodes", ""), (str, int, float, type(None))):
        yield BadField(("depends_on", "nodes"), parents, "a list of ids")
    if kind in _CONVERTED_TYPES:
        yield from _crashing_task_fields(key, entry, node)


def _crashing_task_fields(key: str, entry: dict[str, Any], node: DagNode) -> Iterator[BadField]:
    parts = key.split(".", 2)
    if len(parts) < 3 or not all(parts):
        yield BadField((), key, "a key of the form type.package.name")
    if (config := entry.get("config")) and not isinstance(config, dict):
        yield BadField(("config",), config, "a mapping")
    if node.resource_type == "source":
        if not isinstance(freshness := entry.get("freshness"), dict | None):
            yield BadField(("freshness",), freshness, "a mapping or null")
        return
    if (meta := mapping_at(entry, "config").get("meta")) and not isinstance(meta, dict):
        yield BadField(("config", "meta"), meta, "a mapping")
    if (fqn := entry.get("fqn")) and not node.ephemeral and not _iterates_over(fqn, (str,)):
        yield BadField(("fqn",), fqn, "a list of strings")


def misshapen_meta(node: DagNode, tested: bool) -> Iterator[BadField]:
    """An ephemeral node is an empty task, so only a test task makes Cosmos read its `meta.cosmos`."""
    is_test = node.resource_type == "test"
    makes_operator = (node.has_task and (tested or not node.ephemeral)) or (is_test and not node.ephemeral)
    if node.meta == () or not (makes_operator or is_test):
        return
    if not isinstance(node.meta, dict):
        yield BadField(META, node.meta, "a mapping")
        return
    for name in ("operator_kwargs", "profile_config") if makes_operator else ("operator_kwargs",):
        if not isinstance(value := node.meta.get(name, {}), dict):
            yield BadField((*META, name), value, "a mapping")


def checks_freshness(source: dict[str, Any]) -> bool:
    limits = mapping_at(source, "freshness").values()
    return any(part is not None for limit in limits if isinstance(limit, dict) for part in limit.values())


def _strings_in(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list | dict) else []


def _iterates_over(value: object, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, str | dict) or (isinstance(value, list) and all(isinstance(item, kinds) for item in value))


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
