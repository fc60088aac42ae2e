"""Answers `inspect NODE`: the relation, the config and the place in the graph of each node that matches."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.inspect.survey import NodePattern, Survey, index_config_refusals, list_graph_entries
from manifest_guard.findings import Occurrence, Source, origin_of
from manifest_guard.manifest.entry import TEST_KINDS, is_disabled, kind_of, mapping, mapping_at, parents_of, section_of
from manifest_guard.manifest.graph import invert_edges
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult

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


class NodeSurvey(Survey):
    """A survey that keeps the entries that match a pattern, and the parents of every enabled entry."""

    def __init__(self, pattern: NodePattern) -> None:
        self._pattern = pattern
        self._parents: dict[str, list[str]] = {}
        self._disabled_ids: list[str] = []
        self._matches: dict[str, InspectedNode] = {}

    def feed(self, batch: Batch) -> None:
        """Note the edges and the matches in one batch."""
        in_disabled_section = batch.section == "disabled"
        for unique_id, entry in list_graph_entries(batch):
            # dbt leaves a test of a disabled model among the nodes, so the section alone does not tell.
            enabled = not in_disabled_section and not is_disabled(entry)
            if enabled:
                self._parents[unique_id] = parents_of(entry)
            else:
                self._disabled_ids.append(unique_id)
            is_disabled_namesake = in_disabled_section and unique_id in self._matches
            if self._pattern.matches(unique_id) and not is_disabled_namesake:
                self._matches[unique_id] = _read_node(unique_id, entry, enabled=enabled)

    def build_answer(self, manifest: ManifestResult, project: Path | None) -> MatchedNodes:
        """Return the matches by unique id, with tests last. Raise GuardError if there are none."""
        if not self._matches:
            raise self._pattern.explain_no_match([*self._parents, *self._disabled_ids], manifest.path)
        nodes = sorted(self._matches.values(), key=lambda node: (kind_of(node.unique_id) in TEST_KINDS, node.unique_id))
        return MatchedNodes(manifest, nodes, self._parents, project)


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
