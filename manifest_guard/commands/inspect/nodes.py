"""Answers `inspect NODE`: the relation, config, columns, parents and children of each node that matches."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.inspect.survey import NodePattern, OpenedManifest, index_config_refusals
from manifest_guard.findings import Occurrence, Source, origin_of
from manifest_guard.manifest.entry import TEST_KINDS, kind_of, mapping, mapping_at, section_of
from manifest_guard.manifest.graph import invert_edges
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.check import ManifestResult
from manifest_guard.results.columns import NodeColumns

MOST_NODES_IN_FULL = 3
_EMPTY: tuple[object, ...] = (None, [], {})
# These are the values that dbt fills in for each config. `materialized` is left out, since it is always worth seeing.
_DEFAULTS: dict[str, tuple[object, ...]] = {
    "enabled": (True,),
    "access": ("protected",),
    "on_schema_change": ("ignore",),
    "on_configuration_change": ("apply",),
    "lookback": (1,),
    "docs": ({"show": True},),
    "contract": ({"enforced": False}, {"enforced": False, "alias_types": True}),
    "delimiter": (",",),
    "severity": ("ERROR",),
    "fail_calc": ("count(*)",),
    "warn_if": ("!= 0",),
    "error_if": ("!= 0",),
}


class ConfigValue(NamedTuple):
    """One key of a node's config."""

    key: str
    value: Any
    is_explicit: bool
    """Whether the project is known to set it."""
    typed: str | None
    """The text in the project if its line is found, or else the Jinja that the manifest kept."""
    source: Source | None
    refused_by: list[str]
    """The names of the engines that refuse the value."""

    @property
    def is_default(self) -> bool:
        """Return True if it seems to be only what dbt fills in. Not every manifest tells what the project set."""
        if self.is_explicit:
            return False
        value = self.value
        if isinstance(value, dict):
            value = {key: item for key, item in value.items() if item not in _EMPTY}
        return value in _EMPTY or value in _DEFAULTS.get(self.key, ())


class InspectedNode(NamedTuple):
    """What is kept of an entry that the pattern matches."""

    unique_id: str
    relation: str | None
    enabled: bool
    config: dict[str, Any]
    unrendered_config: dict[str, Any]
    origin: dict[str, Any]
    """The fields that say which project files it came from."""
    columns: NodeColumns | None = None


class MatchedNodes:
    """The nodes that a pattern matches, with the graph around them."""

    def __init__(
        self, manifest: ManifestResult, nodes: list[InspectedNode], parents: dict[str, list[str]], project: Path | None
    ) -> None:
        """`parents` covers every enabled node. With a `project`, each config is traced to its line."""
        self.manifest = manifest
        self.nodes = nodes
        self._parents = parents
        self._children = invert_edges(parents.items())
        self._refusals = index_config_refusals(manifest)
        self._locator = None
        if project:
            from manifest_guard.project.causes import Locator

            self._locator = Locator(project, manifest.metadata)

    def list_parents(self, unique_id: str) -> list[str]:
        """Return the sorted unique ids of any node's parents."""
        return sorted(set(self._parents.get(unique_id, ())))

    def list_children(self, unique_id: str) -> list[str]:
        """Return the sorted unique ids of any node's children, apart from its tests."""
        return sorted({child for child in self._children.get(unique_id, ()) if kind_of(child) not in TEST_KINDS})

    def list_tests(self, unique_id: str) -> list[str]:
        """Return the sorted unique ids of the tests among any node's children."""
        return sorted({child for child in self._children.get(unique_id, ()) if kind_of(child) in TEST_KINDS})

    def describe_config(self, node: InspectedNode) -> Iterator[ConfigValue]:
        """Yield each key of a matched node's config, with where the project sets it and who refuses it."""
        for key, value in node.config.items():
            # The unrendered config has the project's spelling, which may be `pre_hook` for `pre-hook`.
            unrendered = node.unrendered_config.get(key, node.unrendered_config.get(key.replace("-", "_")))
            source = None
            may_be_set = unrendered is not None or value not in _EMPTY
            if self._locator and may_be_set:
                path = (section_of(node.unique_id), node.unique_id, "config", key)
                source = self._locator.find_source(Occurrence(path, value, node.origin))

            typed = None
            if source:
                start = source.column - 1
                typed = source.excerpt[start : start + source.length]
            elif isinstance(unrendered, str) and unrendered != value:
                typed = unrendered
            yield ConfigValue(
                key=key,
                value=value,
                is_explicit=source is not None or unrendered is not None,
                typed=typed,
                source=source,
                refused_by=list(self._refusals.get((node.unique_id, key), ())),
            )


def match_nodes(index: ManifestIndex, pattern: NodePattern) -> set[str]:
    """Return the nodes that a pattern names, the disabled ones included."""
    return set(filter(pattern.matches, [*index.nodes, *index.disabled_ids]))


def describe_nodes(
    opened: OpenedManifest, unique_ids: Collection[str], list_columns: Callable[[str], NodeColumns | None]
) -> MatchedNodes:
    """Return these nodes by unique id, with tests last. Their SQL is read for columns only if they are few."""
    index = opened.manifest
    nodes = []
    for unique_id in sorted(unique_ids, key=lambda unique_id: (kind_of(unique_id) in TEST_KINDS, unique_id)):
        # dbt leaves a test of a disabled model among the nodes, so the section alone does not tell.
        if unique_id in index.nodes:
            node = _read_node(unique_id, index.entry(unique_id), enabled=index.nodes[unique_id].enabled)
        else:
            node = _read_node(unique_id, index.disabled_entry(unique_id), enabled=False)
        nodes.append(node._replace(columns=list_columns(unique_id)) if len(unique_ids) <= MOST_NODES_IN_FULL else node)
    parents = {unique_id: node.parents for unique_id, node in index.nodes.items() if node.enabled}
    return MatchedNodes(opened.result, nodes, parents, opened.project)


def _read_node(unique_id: str, entry: Any, *, enabled: bool) -> InspectedNode:
    """Return what `inspect` shows of an entry, which may be malformed in any way."""
    relation = mapping(entry).get("relation_name")
    if not isinstance(relation, str):
        relation = None
    return InspectedNode(
        unique_id=unique_id,
        relation=relation,
        enabled=enabled,
        config=mapping_at(entry, "config"),
        unrendered_config=mapping_at(entry, "unrendered_config"),
        origin=origin_of(entry) or {},
    )
