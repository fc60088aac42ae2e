"""Chosen nodes: their relation, config and place in the graph."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.commands.inspect.survey import NodePattern, Survey, entries_of, refusals
from manifest_guard.findings import Occurrence, Source, origin_of
from manifest_guard.manifest.entry import TEST_KINDS, is_disabled, kind_of, mapping_at, parents_of, section_of
from manifest_guard.manifest.graph import invert_edges
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult

_EMPTY: tuple[object, ...] = (None, [], {})
# `materialized` is not among them: it is always worth seeing.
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

    @property
    def is_default(self) -> bool:
        """Whether it is only what dbt fills in. Not every manifest tells what the project set."""
        value = self.value
        if isinstance(value, dict):
            value = {key: item for key, item in value.items() if item not in _EMPTY}
        return not self.is_explicit and (value in _EMPTY or value in _DEFAULTS.get(self.key, ()))


class InspectedNode(NamedTuple):
    unique_id: str
    relation: str | None
    enabled: bool
    config: dict[str, Any]
    unrendered_config: dict[str, Any]
    origin: dict[str, Any]


class MatchedNodes:
    """The nodes that a pattern matches, with the graph around them."""

    def __init__(
        self, manifest: ManifestResult, nodes: list[InspectedNode], parents: dict[str, list[str]], project: Path | None
    ) -> None:
        self.manifest = manifest
        self.nodes = nodes
        self._parents = parents
        self._children = invert_edges(parents.items())
        self._refusals = refusals(manifest)
        self._source_of: Callable[[Occurrence], Source | None] = lambda _: None
        if project:
            from manifest_guard.project.causes import Locator

            self._source_of = Locator(project, manifest.metadata).source_of

    def parents(self, unique_id: str) -> list[str]:
        return sorted(set(self._parents.get(unique_id, ())))

    def children(self, unique_id: str) -> list[str]:
        return sorted({key for key in self._children.get(unique_id, ()) if kind_of(key) not in TEST_KINDS})

    def tests(self, unique_id: str) -> list[str]:
        return sorted({key for key in self._children.get(unique_id, ()) if kind_of(key) in TEST_KINDS})

    def settings(self, node: InspectedNode) -> Iterator[ConfigValue]:
        for key, value in node.config.items():
            raw = node.unrendered_config.get(key, node.unrendered_config.get(key.replace("-", "_")))
            place = Occurrence((section_of(node.unique_id), node.unique_id, "config", key), value, node.origin)
            source = self._source_of(place) if raw is not None or value not in (None, [], {}) else None
            if source:
                typed: str | None = source.excerpt[source.column - 1 :][: source.length]
            else:
                typed = raw if isinstance(raw, str) and raw != value else None
            engines = list(self._refusals.get((node.unique_id, key), ()))
            yield ConfigValue(key, value, bool(source) or raw is not None, typed, source, engines)


class NodeSurvey(Survey):
    def __init__(self, pattern: NodePattern) -> None:
        self._pattern = pattern
        self._parents: dict[str, list[str]] = {}
        self._disabled: list[str] = []
        self._matches: dict[str, InspectedNode] = {}

    def feed(self, batch: Batch) -> None:
        shelved = batch.section == "disabled"
        for key, entry in entries_of(batch):
            enabled = not shelved and not is_disabled(entry)
            if not enabled:  # dbt leaves a test of a disabled model among the nodes
                self._disabled.append(key)
            else:
                self._parents[key] = parents_of(entry)
            # A disabled namesake may stand beside the enabled node.
            if self._pattern.matches(key) and not (shelved and key in self._matches):
                self._matches[key] = _node(key, entry, enabled)

    def selection(self, manifest: ManifestResult, project: Path | None) -> MatchedNodes:
        if not self._matches:
            raise self._pattern.not_found([*self._parents, *self._disabled], manifest.path)
        order = sorted(self._matches, key=lambda key: (kind_of(key) in TEST_KINDS, key))
        return MatchedNodes(manifest, [self._matches[key] for key in order], self._parents, project)


def _node(unique_id: str, entry: Any, enabled: bool) -> InspectedNode:
    relation = entry.get("relation_name") if isinstance(entry, dict) else None
    return InspectedNode(
        unique_id,
        relation if isinstance(relation, str) else None,
        enabled,
        mapping_at(entry, "config"),
        mapping_at(entry, "unrendered_config"),
        origin_of(entry) or {},
    )
