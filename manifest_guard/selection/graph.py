"""Presents a manifest's nodes as selection sees them. Names and paths are read only if a term asks for them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import TEST_KINDS, RawEntry, mapping, strings, text
from manifest_guard.manifest.graph import Edges, find_reachable, invert_edges
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.selection.patterns import NodesByText, TextIndex

UNLIMITED = 1 << 32
"""The depth of a `+` that has no number."""


class NodeNames(NamedTuple):
    """What a term can call a node."""

    name: str
    package: str
    fqn: list[str]
    file: str
    """The path of its file, from the root of its own package."""
    properties_file: str
    """The path of the YAML file that describes it, or ""."""
    source_name: str
    tags: list[str]
    is_versioned: bool


class ProjectFolders(NamedTuple):
    """What `path:` depends on beside the manifest."""

    root: Path | None = None
    """The project's folder, if it is at hand."""
    packages: str = "dbt_packages"
    """The folder in which packages are installed, relative to the project."""


class SelectionGraph:
    """The nodes of one manifest that an engine can select from, with their edges and names."""

    def __init__(self, manifest: ManifestIndex, engine: Engine) -> None:
        self.rules = engine.selector_rules
        self.project_name = text(manifest.metadata.get("project_name"))
        self.entry = manifest.entry
        self._manifest = manifest
        # v2 keeps a disabled test in its graph, and drops it last of all.
        self.nodes = {unique_id: node for unique_id, node in manifest.nodes.items() if node.enabled or self.rules.is_v2}
        self._groupings: dict[Hashable, NodesByText] = {}

    @cached_property
    def children(self) -> Edges:
        """Return the children of each node that has any. Only a v2 graph with disabled nodes needs a map of its own."""
        if all(node.enabled for node in self.nodes.values()):
            return self._manifest.children
        return invert_edges((unique_id, node.parents) for unique_id, node in self.nodes.items())

    @cached_property
    def parents(self) -> Edges:
        """Return the parents of each node, as far as they are in this graph."""
        if len(self.nodes) == len(self._manifest.nodes):
            return self._manifest.parents
        return {
            unique_id: [parent for parent in node.parents if parent in self.nodes]
            for unique_id, node in self.nodes.items()
        }

    @cached_property
    def names(self) -> Mapping[str, NodeNames]:
        """Return what a term can call each node."""
        return {unique_id: _read_names(self.entry(unique_id), self.rules.is_v2) for unique_id in self.nodes}

    @cached_property
    def index(self) -> TextIndex:
        """Return an index of all the names of each node, for finding those that a pattern could match."""
        texts = {
            unique_id: " ".join((unique_id, names.name, ".".join(names.fqn), names.file, names.source_name))
            for unique_id, names in self.names.items()
        }
        return TextIndex(texts)

    def group_by(self, list_texts: Callable[..., Iterable[tuple[str, str]]], *arguments: Hashable) -> NodesByText:
        """Return the nodes by text. `list_texts(graph, *arguments)` yields each text with its node, and runs once."""
        key = (list_texts, *arguments)
        if key not in self._groupings:
            self._groupings[key] = NodesByText(list_texts(self, *arguments))
        return self._groupings[key]

    def is_test(self, unique_id: str) -> bool:
        """Return True for a data test or a unit test."""
        return self.nodes[unique_id].type in TEST_KINDS

    def keep_listed(self, unique_ids: Iterable[str]) -> set[str]:
        """Return those of the nodes that `dbt ls` prints when they are selected."""
        return {unique_id for unique_id in unique_ids if self._is_listed(self.nodes.get(unique_id))}

    def tests_of(self, unique_ids: Iterable[str]) -> set[str]:
        """Return the tests that have any of these nodes as a parent."""
        children = (child for unique_id in unique_ids for child in self.children.get(unique_id, ()))
        return {child for child in children if self.nodes[child].type in TEST_KINDS}

    def descendants(self, unique_ids: Iterable[str], depth: int = UNLIMITED) -> set[str]:
        """Return these nodes, and all that are at most `depth` generations below them."""
        return set(find_reachable(unique_ids, self.children, depth))

    def ancestors(self, unique_ids: Iterable[str], depth: int = UNLIMITED) -> set[str]:
        """Return these nodes, and all that are at most `depth` generations above them."""
        return set(find_reachable(unique_ids, self.parents, depth))

    def _is_listed(self, node: Node | None) -> bool:
        if node is None or not node.enabled or node.type in self.rules.unlisted_types:
            return False
        return not (self.rules.is_v2 and node.type == "model" and node.is_empty)  # v2 drops a model with no code.


def _read_names(entry: RawEntry, is_v2: bool) -> NodeNames:
    file = text(entry.get("original_file_path"))
    if is_v2 and entry.get("test_metadata"):  # v2 knows a generic test by the file that it generates for it.
        file = text(entry.get("generated_sql_file")) or f"target/generic_tests/{text(entry.get('alias'))}.sql"
    tags = entry.get("tags", mapping(entry.get("config")).get("tags"))
    properties_file = text(entry.get("patch_path")).rpartition("://")[2]  # It is written as `package://path`.
    return NodeNames(
        name=text(entry.get("name")),
        package=text(entry.get("package_name")),
        fqn=strings(entry.get("fqn")),
        file=file.replace("\\", "/"),
        properties_file=properties_file.replace("\\", "/"),
        source_name=text(entry.get("source_name")),
        tags=strings(tags),
        is_versioned=entry.get("resource_type") == "model" and entry.get("version") is not None,
    )
