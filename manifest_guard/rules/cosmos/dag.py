"""The DAG that Cosmos would build from a manifest, beside the graph that `dbt build` would run.

Entries are read here as Cosmos reads them, in its `cosmos/dbt/graph.py` and `cosmos/airflow/graph.py`. Cosmos has no
schema, so a field counts as bad only if its code would raise on the value. Many a value of the wrong type passes.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from manifest_guard.findings import JsonPath, origin_of
from manifest_guard.manifest.entry import ids_in, is_disabled, is_external, mapping_at, name_of, parents_of
from manifest_guard.manifest.reading import Batch

META_PATH = ("config", "meta", "cosmos")
# This stands for a `meta.cosmos` that is not set. No JSON value equals it, and null cannot serve: Cosmos refuses null.
_NO_META = ()
_SECTIONS_READ_BY_COSMOS = ("nodes", "sources", "exposures")
_SECTIONS_RUN_ONLY_BY_DBT = ("functions", "unit_tests")
# The resource types that get a task of their own, each with the end of that task's id.
_TASK_SUFFIXES = {"model": "run", "seed": "seed", "snapshot": "snapshot"}
# The resource types of which Cosmos reads more fields, as it turns the graph into tasks.
_CONVERTED_TYPES = (*_TASK_SUFFIXES, "test", "source")
_KNOWN_TYPES = (*_CONVERTED_TYPES, "exposure")


class BadField(NamedTuple):
    """A field whose value makes Cosmos raise."""

    field: JsonPath
    """Its path inside the entry. It is empty if the entry, its key or its whole section is at fault."""
    value: Any
    wanted: str
    """What Cosmos needs there, such as "a mapping"."""
    is_absent: bool = False


class DagNode(NamedTuple):
    """An entry that Cosmos does not skip."""

    section: str
    resource_type: str
    parents: list[str]
    is_ephemeral: bool
    meta: Any
    """Its `config.meta.cosmos`, or `_NO_META`."""
    origin: dict[str, Any] | None
    """The fields that lead to its project files. They are kept only with `meta`, which alone has a line there."""

    @property
    def has_task(self) -> bool:
        """Whether Cosmos gives it a task of its own, as it does a model, seed or snapshot."""
        return self.resource_type in _TASK_SUFFIXES

    @property
    def operator_kwargs(self) -> dict[str, Any]:
        """The arguments that it gives to its Airflow operator, or none if they are not a mapping."""
        return mapping_at(self.meta, "operator_kwargs")


class Dag:
    """A record of what Cosmos and dbt each make of a manifest. Read `tasks` and `tests` only after the last batch."""

    def __init__(self, project_name: object) -> None:
        self._project_name = project_name
        self.nodes: dict[str, DagNode] = {}
        """The entries that Cosmos reads, by unique id."""
        self.crashes: list[tuple[tuple[str, ...], BadField]] = []
        """The fields on which Cosmos raises, each after the path of its section or entry."""
        self.sources_with_freshness: list[str] = []
        self.dbt_parents: dict[str, list[str]] = {}
        """For every unique id, the parents that `depends_on` or `parent_map` gives it."""
        self.without_file: set[str] = set()
        """The entries that Cosmos skips because they have no `original_file_path`."""
        self.not_built: set[str] = set()
        """The entries that dbt does not build either: those that are disabled, or another project's."""

    def feed(self, batch: Batch) -> None:
        """Add the entries of a batch."""
        section = batch.section
        if section in _SECTIONS_READ_BY_COSMOS and not isinstance(batch.value, dict):
            self.crashes.append(((section,), BadField((), batch.value, "a mapping")))
        if section == "parent_map":
            for unique_id, parents in batch.entries.items():
                self._add_parents(unique_id, ids_in(parents) or [])
        elif section in _SECTIONS_READ_BY_COSMOS or section in _SECTIONS_RUN_ONLY_BY_DBT:
            for unique_id, entry in batch.entries.items():
                self._add_entry(section, unique_id, entry)

    @cached_property
    def tasks(self) -> dict[str, DagNode]:
        """The nodes that get a task of their own, by unique id."""
        return {unique_id: node for unique_id, node in self.nodes.items() if node.has_task}

    @cached_property
    def tests(self) -> dict[str, list[str]]:
        """The data tests of each node that has any, in the order in which their arguments apply."""
        tests = defaultdict(list)
        for unique_id, node in self.nodes.items():
            if node.resource_type == "test":
                for parent in node.parents:
                    tests[parent].append(unique_id)
        return dict(tests)

    def _add_entry(self, section: str, unique_id: str, entry: Any) -> None:
        """Record an entry as dbt sees it, and then as Cosmos does."""
        self._add_parents(unique_id, parents_of(entry))
        if isinstance(entry, dict) and (is_disabled(entry) or is_external(entry)):
            self.not_built.add(unique_id)

        if section not in _SECTIONS_READ_BY_COSMOS:
            return
        if not isinstance(entry, dict):
            self.crashes.append(((section, unique_id), BadField((), entry, "a mapping")))
        elif not entry.get("original_file_path"):
            self.without_file.add(unique_id)
        else:
            node = _read_node(section, entry)
            self.nodes[unique_id] = node
            for bad_field in _find_bad_fields(unique_id, entry, node, self._project_name):
                self.crashes.append(((section, unique_id), bad_field))
            if node.resource_type == "source" and _has_freshness_check(entry):
                self.sources_with_freshness.append(unique_id)

    def _add_parents(self, unique_id: str, parents: list[str]) -> None:
        """Add to the parents that are known for an entry, without repeating any."""
        known = self.dbt_parents.setdefault(unique_id, parents)
        if known != parents:
            self.dbt_parents[unique_id] = list(dict.fromkeys(known + parents))


def make_airflow_id(unique_id: str, node: DagNode, *, is_tested: bool) -> str:
    """Return the id of the node's task or, for a tested node, of the group that holds its task and its tests."""
    name = name_of(unique_id).replace(".", "_")
    if is_tested:
        return name
    return f"{name}_{_TASK_SUFFIXES[node.resource_type]}"


def find_bad_meta(node: DagNode, *, is_tested: bool) -> Iterator[BadField]:
    """Yield each part of the node's `meta.cosmos` that Cosmos reads as a mapping, and that is not one."""
    if node.meta == _NO_META:
        return
    if node.resource_type == "test":
        reads_profile_config = not node.is_ephemeral
    elif node.has_task and (is_tested or not node.is_ephemeral):
        reads_profile_config = True
    else:
        return  # An ephemeral node is an empty task, so only a test task makes Cosmos read its `meta.cosmos`.

    if not isinstance(node.meta, dict):
        yield BadField(META_PATH, node.meta, "a mapping")
        return
    keys = ["operator_kwargs"]
    if reads_profile_config:
        keys.append("profile_config")
    for key in keys:
        value = node.meta.get(key, {})
        if not isinstance(value, dict):
            yield BadField((*META_PATH, key), value, "a mapping")


def _read_node(section: str, entry: dict[str, Any]) -> DagNode:
    parents = mapping_at(entry, "depends_on").get("nodes")
    config = mapping_at(entry, "config")
    meta = mapping_at(config, "meta").get("cosmos", _NO_META)
    origin = None if meta == _NO_META else origin_of(entry)
    resource_type = str(entry.get("resource_type"))
    is_ephemeral = str(config.get("materialized")).lower() == "ephemeral"
    return DagNode(section, resource_type, ids_in(parents) or _pick_strings(parents), is_ephemeral, meta, origin)


def _find_bad_fields(unique_id: str, entry: dict[str, Any], node: DagNode, project_name: object) -> Iterator[BadField]:
    """Yield the fields of an entry on which Cosmos raises, apart from `meta.cosmos`."""
    kind = entry.get("resource_type")
    # Cosmos takes a type that it does not know, but not one of its own in another case.
    if not isinstance(kind, str) or (kind != kind.lower() and kind.lower() in _KNOWN_TYPES):
        yield BadField(("resource_type",), kind, "a type in lower case", is_absent="resource_type" not in entry)

    path = entry["original_file_path"]
    if not isinstance(path, str):
        yield BadField(("original_file_path",), path, "a string")

    package = entry.get("package_name")
    if package and not isinstance(package, str) and project_name not in (None, package):
        yield BadField(("package_name",), package, "a string")

    depends_on = entry.get("depends_on", {})
    if not isinstance(depends_on, dict):
        yield BadField(("depends_on",), depends_on, "a mapping")
    elif "nodes" in depends_on and not _is_iterable_of(depends_on["nodes"], (str, int, float, type(None))):
        yield BadField(("depends_on", "nodes"), depends_on["nodes"], "a list of ids")

    if kind in _CONVERTED_TYPES:
        yield from _find_bad_task_fields(unique_id, entry, node)


def _find_bad_task_fields(unique_id: str, entry: dict[str, Any], node: DagNode) -> Iterator[BadField]:
    """Yield the fields on which Cosmos raises only for the `_CONVERTED_TYPES`."""
    parts = unique_id.split(".", 2)
    if len(parts) < 3 or not all(parts):
        yield BadField((), unique_id, "a key of the form type.package.name")

    config = entry.get("config")
    if config and not isinstance(config, dict):
        yield BadField(("config",), config, "a mapping")

    if node.resource_type == "source":
        freshness = entry.get("freshness")
        if not isinstance(freshness, dict | None):
            yield BadField(("freshness",), freshness, "a mapping or null")
        return

    meta = mapping_at(entry, "config").get("meta")
    if meta and not isinstance(meta, dict):
        yield BadField(("config", "meta"), meta, "a mapping")

    fqn = entry.get("fqn")
    if fqn and not node.is_ephemeral and not _is_iterable_of(fqn, (str,)):
        yield BadField(("fqn",), fqn, "a list of strings")


def _has_freshness_check(source: dict[str, Any]) -> bool:
    """Return True if a threshold of the source's freshness, such as `warn_after`, has a count or a period."""
    for threshold in mapping_at(source, "freshness").values():
        if isinstance(threshold, dict) and any(value is not None for value in threshold.values()):
            return True
    return False


def _pick_strings(value: object) -> list[str]:
    """Return the strings in a list, or the keys of a mapping. Cosmos finds parents in either."""
    if not isinstance(value, list | dict):
        return []
    return [item for item in value if isinstance(item, str)]


def _is_iterable_of(value: object, types: tuple[type, ...]) -> bool:
    """Return True if a loop over the value gives only those types. A string or a mapping gives strings, and passes."""
    if isinstance(value, list):
        return all(isinstance(item, types) for item in value)
    return isinstance(value, str | dict)
