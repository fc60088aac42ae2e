"""A manifest as Cosmos reads it, beside the graph that `dbt build` would run.

Entries are read here as Cosmos reads them, in its `cosmos/dbt/graph.py` and `cosmos/airflow/graph.py`. Cosmos has no
schema, so a field counts as bad only if its code would raise on the value. Many a value of the wrong type passes.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from manifest_guard.cosmos.terms import CONFIG_KEYS
from manifest_guard.findings import JsonPath, Occurrence, origin_of
from manifest_guard.manifest.entry import (
    RELATION_KINDS,
    ids_in,
    is_disabled,
    is_external,
    mapping_at,
    name_of,
    parents_of,
    section_of,
    strings,
    text,
)
from manifest_guard.manifest.graph import Edges, invert_edges
from manifest_guard.manifest.reading import Batch

META_PATH = ("config", "meta", "cosmos")
PARENTS_PATH = ("depends_on", "nodes")
# This stands for a `meta.cosmos` that is not set. No JSON value equals it, and null cannot serve: Cosmos refuses null.
_NO_META = ()
_SECTIONS_READ_BY_COSMOS = ("nodes", "sources", "exposures")
_SECTIONS_RUN_ONLY_BY_DBT = ("functions", "unit_tests")
# The resource types of which Cosmos reads more fields, as it turns the graph into tasks.
_CONVERTED_TYPES = (*RELATION_KINDS, "test", "source")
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
    package: str
    path: str
    """Its file, from the root of the project. That of a package's node lies under the folder of packages."""
    fqn: str
    tags: list[str]
    config: dict[str, Any]
    """The configs that Cosmos can select by."""
    has_freshness: bool
    origin: dict[str, Any] | None
    """The fields that lead to its project files."""

    @property
    def is_ephemeral(self) -> bool:
        """Whether dbt builds nothing for it."""
        return str(self.config.get("materialized")).lower() == "ephemeral"

    @property
    def meta(self) -> Any:
        """Its `config.meta.cosmos`, or `_NO_META`."""
        return mapping_at(self.config, "meta").get("cosmos", _NO_META)

    @property
    def operator_kwargs(self) -> dict[str, Any]:
        """The arguments that it gives to its Airflow operator, or none if they are not a mapping."""
        return mapping_at(self.meta, "operator_kwargs")


class CosmosManifest:
    """A record of what Cosmos and dbt each make of a manifest. Ask it questions only after the last entry."""

    def __init__(self, project_name: object, packages_folder: str) -> None:
        self.project_name = project_name
        self._packages_folder = packages_folder
        self.selectors: dict[str, Any] = {}
        self.nodes: dict[str, DagNode] = {}
        """The entries that Cosmos reads, by unique id."""
        self.crashes: list[tuple[tuple[str, ...], BadField]] = []
        """The fields on which Cosmos raises, each after the path of its section or entry."""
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
        elif section == "selectors":
            self.selectors.update(batch.entries)
        elif section in _SECTIONS_READ_BY_COSMOS or section in _SECTIONS_RUN_ONLY_BY_DBT:
            for unique_id, entry in batch.entries.items():
                self.add_entry(section, unique_id, entry)

    @cached_property
    def tests(self) -> dict[str, list[str]]:
        """The data tests of each node that has any, in the order in which their arguments apply."""
        tests = defaultdict(list)
        for unique_id, node in self.nodes.items():
            if node.resource_type == "test":
                for parent in node.parents:
                    tests[parent].append(unique_id)
        return dict(tests)

    @cached_property
    def relation_children(self) -> Edges:
        """The models, seeds and snapshots that depend on each node."""
        return invert_edges((key, node.parents) for key, node in self.nodes.items() if self.is_relation(key))

    @cached_property
    def folder_names(self) -> set[str]:
        """The packages and folders in the fqns of the nodes."""
        return {name for node in self.nodes.values() for name in node.fqn.split(".")[:-1]}

    @cached_property
    def with_meta(self) -> dict[str, DagNode]:
        """The few nodes that have a `meta.cosmos`."""
        return {unique_id: node for unique_id, node in self.nodes.items() if node.meta != _NO_META}

    @cached_property
    def crashed(self) -> set[str]:
        """The unique ids and the sections on which Cosmos raises."""
        return {path[-1] for path, _ in self.crashes}

    def is_relation(self, unique_id: str) -> bool:
        """Return True if Cosmos reads this entry as a model, a seed or a snapshot."""
        return unique_id in self.nodes and self.nodes[unique_id].resource_type in RELATION_KINDS

    def list_sound_entries(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each entry that dbt uses and on which Cosmos does not raise, with the parents that dbt gives it."""
        for unique_id, parents in self.dbt_parents.items():
            if unique_id not in self.not_built and self.crashed.isdisjoint((unique_id, section_of(unique_id))):
                yield unique_id, parents

    def locate(self, unique_id: str, field: JsonPath, value: Any = None) -> Occurrence:
        """Return the place of a field in an entry."""
        node = self.nodes.get(unique_id)
        if node is None:
            return Occurrence((section_of(unique_id), unique_id, *field), value)
        return Occurrence((node.section, unique_id, *field), value, node.origin)

    def add_entry(self, section: str, unique_id: str, entry: Any) -> None:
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
            node = self._read_node(section, entry)
            self.nodes[unique_id] = node
            for bad_field in _find_bad_fields(unique_id, entry, node, self.project_name):
                self.crashes.append(((section, unique_id), bad_field))

    def _read_node(self, section: str, entry: dict[str, Any]) -> DagNode:
        parents = mapping_at(entry, "depends_on").get("nodes")
        config = mapping_at(entry, "config")
        resource_type = str(entry.get("resource_type"))
        package = text(entry.get("package_name"))
        path = text(entry["original_file_path"]).replace("\\", "/")
        if package and self.project_name not in (None, package):
            path = f"{self._packages_folder}/{package}/{path}"
        return DagNode(
            section=section,
            resource_type=resource_type,
            parents=ids_in(parents) or _pick_strings(parents),
            package=package,
            path=str(PurePosixPath(path)),
            fqn=".".join(strings(entry.get("fqn"))),
            tags=strings(entry.get("tags")),
            config={key: config[key] for key in CONFIG_KEYS if key in config},
            has_freshness=resource_type == "source" and _has_freshness_check(entry),
            origin=origin_of(entry),
        )

    def _add_parents(self, unique_id: str, parents: list[str]) -> None:
        """Add to the parents that are known for an entry, without repeating any."""
        known = self.dbt_parents.setdefault(unique_id, parents)
        if known != parents:
            self.dbt_parents[unique_id] = list(dict.fromkeys(known + parents))


def make_node_name(unique_id: str) -> str:
    """Return what Cosmos calls a node, such as `orders_v2`. The package is no part of it."""
    return name_of(unique_id).replace(".", "_")


def find_bad_meta(node: DagNode, *, reads_profile_config: bool) -> Iterator[BadField]:
    """Yield each part of the node's `meta.cosmos` that Cosmos reads as a mapping, and that is not one."""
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
