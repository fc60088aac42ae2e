"""One entry as Cosmos reads it: see `cosmos/dbt/graph.py` and `cosmos/airflow/graph.py`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from manifest_guard.findings import JsonPath, origin_of
from manifest_guard.manifest.entry import ids_in, mapping_at, name_of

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
