"""A manifest's nodes as selection sees them. Names and paths are read only if a term asks for them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import TEST_KINDS, mapping, strings, text
from manifest_guard.manifest.graph import Edges, find_reachable, invert_edges
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.selection.patterns import TextIndex

UNLIMITED = 1 << 32


class Names(NamedTuple):
    """What a term can call a node."""

    name: str
    package: str
    fqn: list[str]
    file: str
    properties_file: str
    source_name: str
    tags: list[str]
    is_versioned: bool


class ProjectFolders(NamedTuple):
    """What `path:` depends on beside the manifest."""

    root: Path | None = None
    packages: str = "dbt_packages"


class SelectionGraph:
    def __init__(self, manifest: ManifestIndex, engine: Engine) -> None:
        self.rules = engine.selector_rules
        self.project_name = text(manifest.metadata.get("project_name"))
        self.entry = manifest.entry
        self._manifest = manifest
        # v2 keeps a disabled test in its graph, and drops it last of all.
        self.nodes = {key: node for key, node in manifest.nodes.items() if node.enabled or self.rules.is_v2}

    @cached_property
    def children(self) -> Edges:
        """The manifest's child map. Only a v2 graph that holds disabled nodes needs one of its own."""
        if all(node.enabled for node in self.nodes.values()):
            return self._manifest.children
        return invert_edges((key, node.parents) for key, node in self.nodes.items())

    @cached_property
    def parents(self) -> Edges:
        """The parents of each node, as far as they are in this graph."""
        if len(self.nodes) == len(self._manifest.nodes):
            return self._manifest.parents
        return {key: [parent for parent in node.parents if parent in self.nodes] for key, node in self.nodes.items()}

    @cached_property
    def names(self) -> Mapping[str, Names]:
        return {key: _names(self.entry(key), self.rules.is_v2) for key in self.nodes}

    @cached_property
    def index(self) -> TextIndex:
        texts = {
            key: " ".join((key, each.name, ".".join(each.fqn), each.file, each.source_name))
            for key, each in self.names.items()
        }
        return TextIndex(texts)

    def is_test(self, unique_id: str) -> bool:
        return self.nodes[unique_id].type in TEST_KINDS

    def listed(self, unique_ids: Iterable[str]) -> set[str]:
        """Those that `dbt ls` prints when they are selected."""
        return {key for key in unique_ids if self._is_listed(self.nodes.get(key))}

    def tests_of(self, unique_ids: Iterable[str]) -> set[str]:
        return {child for key in unique_ids for child in self.children.get(key, ()) if self.is_test(child)}

    def descendants(self, unique_ids: Iterable[str], depth: int = UNLIMITED) -> set[str]:
        return set(find_reachable(unique_ids, self.children, depth))

    def ancestors(self, unique_ids: Iterable[str], depth: int = UNLIMITED) -> set[str]:
        return set(find_reachable(unique_ids, self.parents, depth))

    def _is_listed(self, node: Node | None) -> bool:
        if node is None or not node.enabled or node.type in self.rules.unlisted:
            return False
        return not (self.rules.is_v2 and node.type == "model" and node.is_empty)


def _names(entry: dict[str, Any], is_v2: bool) -> Names:
    file = text(entry.get("original_file_path"))
    if is_v2 and entry.get("test_metadata"):  # v2 knows a generic test by the file that it generates for it.
        file = text(entry.get("generated_sql_file")) or f"target/generic_tests/{text(entry.get('alias'))}.sql"
    tags = entry.get("tags", mapping(entry.get("config")).get("tags"))
    return Names(
        text(entry.get("name")),
        text(entry.get("package_name")),
        strings(entry.get("fqn")),
        file.replace("\\", "/"),
        text(entry.get("patch_path")).rpartition("://")[2].replace("\\", "/"),
        text(entry.get("source_name")),
        strings(tags),
        entry.get("resource_type") == "model" and entry.get("version") is not None,
    )
