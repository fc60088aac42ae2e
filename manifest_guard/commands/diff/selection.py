"""From the nodes that a selector matches to what `dbt ls` prints."""

from collections.abc import Collection, Iterable
from functools import cache

from manifest_guard.commands.diff.pair import Pair
from manifest_guard.manifest.entry import TEST_KINDS
from manifest_guard.manifest.graph import inverted, reached


class Selector:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._nodes = pair.local.nodes
        self.children = inverted((key, node.parents) for key, node in self._nodes.items() if node.enabled)
        self.is_listed = cache(self._is_listed)

    def listed(self, matches: Collection[str]) -> list[str]:
        """The matches and the tests of each."""
        children = (child for match in matches for child in self.children.get(match, ()))
        tests = (child for child in children if self._nodes[child].type in TEST_KINDS)
        return sorted(filter(self.is_listed, {*matches, *tests}))

    def with_descendants(self, matches: Iterable[str]) -> list[str]:
        return sorted(filter(self.is_listed, reached(matches, self.children)))

    def _is_listed(self, unique_id: str) -> bool:
        node, comparison = self._nodes[unique_id], self._pair.comparison
        if node.type in comparison.unlisted:
            return False
        return comparison.lists_empty_models or node.type != "model" or not node.is_empty
