"""Finds the nodes that Cosmos selects for a DAG.

Cosmos unites the items of `select`. It then reads `exclude` as if the selected nodes were the whole project, so a `+`
there cannot pass through any other node. Last, it takes back every test of a node that is left.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from manifest_guard.cosmos.nodes import CosmosManifest, DagNode, make_node_name
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.cosmos.selectors import SelectionLists, flatten_selector
from manifest_guard.cosmos.terms import (
    SelectionRefused,
    SelectItem,
    Walk,
    parse_item,
    require_known_method,
    split_config_term,
)
from manifest_guard.manifest.entry import name_of
from manifest_guard.manifest.graph import Edges, find_reachable, invert_edges


class DagSelection(NamedTuple):
    """The nodes of one DAG, and how they came to be in it."""

    lists: SelectionLists
    nodes: set[str]
    by_select: dict[str, set[str]]
    """The nodes that each item of `select` gives."""
    by_exclude: dict[str, set[str]]
    """The selected nodes that each item of `exclude` takes out."""
    unstable: dict[str, set[str]]
    """For an item, the nodes that it matches in some of Airflow's processes and not in others."""


class NodeFinder:
    """An index of one manifest's nodes by what a term can call them. All its DAGs share it."""

    def __init__(self, manifest: CosmosManifest) -> None:
        self.manifest = manifest
        self._indexes: dict[str, dict[str, set[str]]] = {}

    @cached_property
    def positions(self) -> dict[str, int]:
        """The place of each node in the order in which Cosmos reads them."""
        sections = ("nodes", "sources", "exposures")
        nodes = self.manifest.nodes
        in_order = sorted(nodes, key=lambda unique_id: sections.index(nodes[unique_id].section))
        return {unique_id: position for position, unique_id in enumerate(in_order)}

    def find(self, method: str, values: Iterable[str]) -> set[str]:
        """Return the nodes that have any of these values for a method, such as `tag` or `config.meta.team`."""
        if method not in self._indexes:
            index = defaultdict(set)
            for unique_id, node in self.manifest.nodes.items():
                for value in _list_values(method, unique_id, node):
                    index[value].add(unique_id)
            self._indexes[method] = index
        return set().union(*(self._indexes[method].get(value, ()) for value in values))

    def find_by_part_of_path(self, part: str) -> set[str]:
        """Return the nodes whose path holds this text. Where the project itself lies on Airflow is not known."""
        return {unique_id for unique_id, node in self.manifest.nodes.items() if part in f"/{node.path}"}


def select_nodes(finder: NodeFinder, config: RenderConfig) -> DagSelection:
    """Return what Cosmos selects for a DAG. Raise SelectionRefused if Cosmos raises."""
    manifest = finder.manifest
    lists = SelectionLists(config.select, config.exclude)
    if config.selector:
        lists = flatten_selector(config.selector, manifest.selectors)
    for item in (*lists.select, *lists.exclude):
        require_known_method(item)

    matcher = _Matcher(finder)
    by_select = {item: matcher.match(item) for item in lists.select}
    nodes = set(manifest.nodes)
    if lists.select:
        nodes = set().union(*by_select.values())
        matcher.narrow_to(nodes)
    by_exclude = {item: matcher.match(item) for item in lists.exclude}
    nodes = nodes.difference(*by_exclude.values())
    tests = {test for unique_id in nodes for test in manifest.tests.get(unique_id, ())}

    _refuse_terms_in_both_lists(config)  # Cosmos checks these lists even when a selector replaces them.
    return DagSelection(lists, nodes | tests, by_select, by_exclude, matcher.unstable)


def _refuse_terms_in_both_lists(config: RenderConfig) -> None:
    selected = [parse_item(item) for item in config.select]
    excluded = [parse_item(item) for item in config.exclude]
    for method in ("tag", "path"):
        in_select = {value for item in selected for value in item.filters.get(method, ())}
        in_exclude = {value for item in excluded for value in item.filters.get(method, ())}
        if shared := sorted(in_select & in_exclude):
            term = f"{method}:{shared[0]}"
            advice = "In `exclude`, give those nodes by their names or by a tag."
            if method == "tag":
                advice = f"In `exclude`, write config.tags:{shared[0]}, which Cosmos does not take for the same term."
            raise SelectionRefused(f"Cosmos refuses {term!r} in both `select` and `exclude`", advice)


class _Matcher:
    """Matches the items of one DAG, in order. The order matters, since Cosmos changes its tests as it filters them."""

    def __init__(self, finder: NodeFinder) -> None:
        self._finder = finder
        self._nodes = finder.manifest.nodes
        self._tests = finder.manifest.tests
        self._scope: Collection[str] = self._nodes
        self._is_in_manifest_order = True
        self._edges: tuple[Edges, Edges] | None = None
        # A test that a filter has looked at has its first parent's tags from then on, or none if that is out of scope.
        self._retagged: dict[str, list[str]] = {}
        self._has_retagged_scope = False
        self.unstable: dict[str, set[str]] = {}

    def narrow_to(self, scope: set[str]) -> None:
        """Match only among these nodes from now on."""
        self._scope = scope
        self._is_in_manifest_order = False
        self._edges = None
        self._has_retagged_scope = False

    def match(self, item: str) -> set[str]:
        """Return the nodes in scope that one item gives."""
        parsed = parse_item(item)
        if not any(parsed):
            return set(self._scope)
        looked_at = self._scope
        if parsed.walks:
            looked_at = set.intersection(*map(self._walk, parsed.walks))
            self._retag(looked_at)
        elif not self._has_retagged_scope:
            self._retag(looked_at)
            self._has_retagged_scope = True

        conditions = self._list_conditions(parsed)
        if "path" in parsed.filters:
            matches = self._match_with_path(item, parsed, conditions, looked_at)
        elif conditions:
            matches = set.intersection(*conditions)
        else:
            matches = set(looked_at)
        refused_types = parsed.filters.get("exclude_resource_type", ())
        return {key for key in matches if key in looked_at and self._nodes[key].resource_type not in refused_types}

    def _list_conditions(self, parsed: SelectItem) -> list[set[str]]:
        """Return the nodes that pass each filter, apart from those on the path and on types to leave out."""
        conditions = [self._find_by_filtered_tag(tag) for tag in parsed.filters.get("tag", ())]
        for key, value in parsed.configs.items():
            if value or key != "tags":
                conditions.append(self._finder.find(f"config.{key}", [value]))
        for method, values in parsed.filters.items():
            if method not in ("tag", "path", "exclude_resource_type"):
                conditions.append(self._finder.find(method, values))
        return conditions

    def _match_with_path(
        self, item: str, parsed: SelectItem, conditions: list[set[str]], looked_at: Collection[str]
    ) -> set[str]:
        """Return the nodes that pass the filters, of which one is a path.

        A test in a `schema.yml` outside the path makes Cosmos look at its model. Cosmos answers only once for each
        node, so whichever of the two it comes to first gets the match, and the other loses it.
        """
        in_path = self._finder.find("path", parsed.filters["path"])
        matches = in_path.intersection(*conditions)
        is_order_known = self._is_in_manifest_order and not parsed.walks
        # Only the filters on tags and configs come before the one on the path.
        early = self._list_conditions(parsed._replace(filters={"tag": parsed.filters.get("tag", [])}))
        refused_types = parsed.filters.get("exclude_resource_type", ())
        positions = self._finder.positions
        for model in [key for key in matches if key in self._scope and key in self._tests]:
            rivals = [
                test
                for test in self._tests[model]
                if test in looked_at
                and test not in in_path
                and _asks_its_model(self._nodes[test])
                and all(test in passing for passing in early)
            ]
            if not rivals or self._nodes[model].resource_type in refused_types:
                continue
            if model not in looked_at or (is_order_known and positions[rivals[0]] < positions[model]):
                matches.remove(model)
                if all(rivals[0] in passing for passing in conditions):
                    matches.add(rivals[0])
            elif not is_order_known:  # Cosmos goes through a set here, whose order differs from process to process.
                self.unstable.setdefault(item, set()).add(model)
        return matches

    def _retag(self, unique_ids: Iterable[str]) -> None:
        for unique_id in unique_ids:
            node = self._nodes[unique_id]
            if node.resource_type == "test" and node.parents:
                first = node.parents[0]
                self._retagged[unique_id] = self._nodes[first].tags if first in self._scope else []

    def _find_by_filtered_tag(self, tag: str) -> set[str]:
        """Return the nodes with a tag, as a filter sees them: a test has only the tags of its first parent."""
        found = set()
        for unique_id in self._finder.find("tag", [tag]):
            node = self._nodes[unique_id]
            if unique_id in self._scope and not (node.resource_type == "test" and node.parents):
                found.add(unique_id)
                found.update(key for key in self._tests.get(unique_id, ()) if self._nodes[key].parents[0] == unique_id)
        return found

    def _walk(self, walk: Walk) -> set[str]:
        starts = {unique_id for unique_id in self._find_starts(walk) if unique_id in self._scope}
        parents, children = self._find_edges()
        below = find_reachable(starts, children, walk.down)
        above = find_reachable(below if walk.at else starts, parents, walk.up)
        return below.keys() | above.keys()

    def _find_starts(self, walk: Walk) -> Iterable[str]:
        finder = self._finder
        if walk.method == "part_of_path":
            return finder.find_by_part_of_path(walk.value)
        if walk.method == "tag":
            untouched = finder.find("tag", [walk.value]).difference(self._retagged)
            return [*untouched, *(test for test, tags in self._retagged.items() if walk.value in tags)]
        if walk.method == "config":
            key, value = split_config_term(walk.value)
            if key in ("materialized", "schema") and not value:  # A config that is absent counts as empty here.
                return [unique_id for unique_id, node in self._nodes.items() if node.config.get(key, "") == ""]
            return finder.find(f"config.{key}", [value])
        found = finder.find(walk.method, [walk.value])
        if walk.method == "name":  # Of several nodes with one name, Cosmos keeps the last.
            in_scope = (unique_id for unique_id in found if unique_id in self._scope)
            return sorted(in_scope, key=finder.positions.__getitem__)[-1:]
        return found

    def _find_edges(self) -> tuple[Edges, Edges]:
        """Return the parents and the children of each node, within the scope."""
        if self._edges is None:
            scope = self._scope
            parents = {key: [parent for parent in self._nodes[key].parents if parent in scope] for key in scope}
            self._edges = parents, invert_edges(parents.items())
        return self._edges


def _asks_its_model(test: DagNode) -> bool:
    return len(test.parents) == 1 and test.path.rpartition("/")[2] == "schema.yml"


def _list_values(method: str, unique_id: str, node: DagNode) -> Iterator[str]:
    """Yield each value of a method that matches the node. Cosmos has no wildcards."""
    if method == "tag":
        yield from node.tags
    elif method == "path":
        folders = node.path.split("/")
        yield "."
        yield from ("/".join(folders[:count]) for count in range(1, len(folders) + 1))
    elif method == "word":
        yield from (node.package, make_node_name(unique_id), *node.path.split("/"))
    elif method == "name":
        yield make_node_name(unique_id)
    elif method == "fqn" and node.fqn:
        yield node.fqn
    elif method == "package" and node.package:
        yield node.package
    elif method == "resource_type":
        yield node.resource_type
    elif method in ("source", "exposure") and node.resource_type == method:
        yield name_of(unique_id)
    elif method.startswith("config."):
        yield from _list_config_values(node, method.removeprefix("config."))


def _list_config_values(node: DagNode, key: str) -> list[str]:
    """Return the strings under a key such as `meta.team`. A number or a boolean matches no term."""
    value: object = node.config
    for step in key.split(".") if key.startswith("meta") else [key]:
        if isinstance(value, dict):  # Keys that lead past a plain value are ignored.
            value = value.get(step)
    if key == "tags" and isinstance(value, list):
        return [tag for tag in value if isinstance(tag, str)]
    return [value] if isinstance(value, str) else []
