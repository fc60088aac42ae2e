"""Finds the nodes and edges that Cosmos loses as it reads a manifest, whatever a DAG selects."""

from collections.abc import Iterator

from manifest_guard.cosmos.nodes import PARENTS_PATH, CosmosManifest
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of
from manifest_guard.rules import cosmos as rules
from manifest_guard.rules.cosmos.failures import EDITED
from manifest_guard.rules.scan import Hit
from manifest_guard.words import as_json

# The kinds of node that `dbt build` creates in the warehouse.
_BUILT_KINDS = (*RELATION_KINDS, "function")


def find_drops(manifest: CosmosManifest) -> Iterator[Hit]:
    """Yield a hit for each node and edge that `dbt build` has, and that no DAG can have."""
    for unique_id, parents in manifest.list_sound_entries():
        if manifest.is_relation(unique_id):
            yield from _check_dropped_edges(manifest, unique_id, parents)
        elif kind_of(unique_id) in _BUILT_KINDS:
            yield _report_dropped_node(manifest, unique_id)


def _report_dropped_node(manifest: CosmosManifest, unique_id: str) -> Hit:
    """Return the hit for a node that dbt builds and that gets no task, with the reason."""
    field: JsonPath = ()
    if node := manifest.nodes.get(unique_id):
        field = ("resource_type",)
        why = f"Cosmos has no task for the resource_type {as_json(node.resource_type)}"
        cure = "RenderConfig.node_converters can build one."
    elif unique_id in manifest.without_file:
        field = ("original_file_path",)
        why = "Cosmos skips an entry with no original_file_path"
        cure = EDITED
    elif kind_of(unique_id) == "function":
        why = "Cosmos does not read functions"
        cure = "Run `dbt build --select resource_type:function` first; RenderConfig.node_converters never sees them."
    else:
        why = "a node is in parent_map but not in nodes"
        cure = EDITED
    message = f"{why}, so nothing builds it or waits for it"
    return Hit(rules.COSMOS_DROPS_NODE, message, cure, manifest.locate(unique_id, field))


def _check_dropped_edges(manifest: CosmosManifest, unique_id: str, dbt_parents: list[str]) -> Iterator[Hit]:
    """Yield a hit for each parent that a task does not wait for. A parent with no task has a finding of its own."""
    awaited = set(manifest.nodes[unique_id].parents)
    for parent in dbt_parents:
        if kind_of(parent) not in _BUILT_KINDS or parent in manifest.not_built:
            continue
        if parent not in manifest.dbt_parents:
            message = f"nothing waits for {parent}, which is not in the manifest"
        elif manifest.is_relation(parent) and parent not in awaited:
            message = "depends_on.nodes lacks a parent that parent_map lists, so the task does not wait for it"
        else:
            continue
        yield Hit(rules.COSMOS_DROPS_EDGE, message, EDITED, manifest.locate(unique_id, PARENTS_PATH, parent))
