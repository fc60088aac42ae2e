"""A manifest's nodes as selection sees them. Names and paths are read only if a term asks for them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.selectors import dialect_of
from manifest_guard.manifest.entry import TEST_KINDS, mapping, strings, text
from manifest_guard.manifest.graph import inverted
from manifest_guard.selection.patterns import TextIndex

UNLIMITED = 1 << 32


class Member(Protocol):
    @property
    def section(self) -> str: ...
    @property
    def type(self) -> str: ...
    @property
    def enabled(self) -> bool: ...
    @property
    def parents(self) -> Sequence[str]: ...
    @property
    def is_empty(self) -> bool: ...


class Manifest(Protocol):
    @property
    def metadata(self) -> Mapping[str, Any]: ...
    @property
    def nodes(self) -> Mapping[str, Member]: ...
    def entry(self, unique_id: str) -> dict[str, Any]: ...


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
    def __init__(self, manifest: Manifest, engine: Engine) -> None:
        self.dialect = dialect_of(engine)
        self.project_name = text(manifest.metadata.get("project_name"))
        self.entry = manifest.entry
        # v2 keeps a disabled test in its graph, and drops it last of all.
        self.nodes = {key: node for key, node in manifest.nodes.items() if node.enabled or self.dialect.is_v2}

    @cached_property
    def children(self) -> Mapping[str, Sequence[str]]:
        return inverted((key, node.parents) for key, node in self.nodes.items())

    @cached_property
    def parents(self) -> Mapping[str, Sequence[str]]:
        return {key: [parent for parent in node.parents if parent in self.nodes] for key, node in self.nodes.items()}

    @cached_property
    def names(self) -> Mapping[str, Names]:
        return {key: _names(self.entry(key), self.dialect.is_v2) for key in self.nodes}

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
        return _walk(unique_ids, self.children, depth)

    def ancestors(self, unique_ids: Iterable[str], depth: int = UNLIMITED) -> set[str]:
        return _walk(unique_ids, self.parents, depth)

    def _is_listed(self, node: Member | None) -> bool:
        if node is None or not node.enabled or node.type in self.dialect.unlisted:
            return False
        return not (self.dialect.is_v2 and node.type == "model" and node.is_empty)


def _walk(starts: Iterable[str], edges: Mapping[str, Sequence[str]], depth: int) -> set[str]:
    """The starts, and all within `depth` steps of one."""
    seen = set(starts)
    layer = set(seen)
    while layer and depth > 0:
        layer = {end for start in layer for end in edges.get(start, ()) if end not in seen}
        seen |= layer
        depth -= 1
    return seen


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
