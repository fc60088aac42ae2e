"""Walking the dependency graph, without recursion."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import chain

from manifest_guard.manifest.entry import name_of

Edges = Mapping[str, Sequence[str]]
"""The nodes that each node leads to: its children, or its parents."""


def invert_edges(edges: Iterable[tuple[str, Iterable[str]]]) -> dict[str, list[str]]:
    """Turn the edges around: given each node with its parents, return each parent with its children."""
    inverse = defaultdict(list)
    for start, ends in edges:
        for end in ends:
            inverse[end].append(start)
    return dict(inverse)


def find_reachable(starts: Iterable[str], edges: Edges, depth: int | None = None) -> dict[str, str | None]:
    """Return the starts and all that they lead to within `depth` steps, nearest first.

    Each node maps to the one from which it was reached, and each start to None.
    """
    origins: dict[str, str | None] = dict.fromkeys(starts)
    layer = list(origins)
    steps = 0
    while layer and (depth is None or steps < depth):
        next_layer = []
        for start in layer:
            for end in edges.get(start, ()):
                if end not in origins:
                    origins[end] = start
                    next_layer.append(end)
        layer = next_layer
        steps += 1
    return origins


def find_neighbours(starts: Iterable[str], edges: Edges, through: Callable[[str], bool]) -> dict[str, str]:
    """Return the nodes one step from the starts, each with its start. The walk goes on past a node that is `through`.

    With `through` true for ephemeral models, these are the nodes whose SQL really reads, or is read by, a start.
    """
    found: dict[str, str] = {}
    queue = [(start, start) for start in starts]
    for node, start in queue:
        for end in edges.get(node, ()):
            if end not in found:
                found[end] = start
                if through(end):
                    queue.append((end, start))
    return found


def sort_parents_first(unique_ids: Collection[str], parents_of: Callable[[str], Iterable[str]]) -> list[str]:
    """Order the nodes so that each comes after its parents among them. Those on or below a cycle are left out."""
    return list(chain.from_iterable(sort_into_layers(unique_ids, parents_of)))


def sort_into_layers(unique_ids: Collection[str], parents_of: Callable[[str], Iterable[str]]) -> list[list[str]]:
    """Group the nodes so that each one's parents are in earlier layers. Those on or below a cycle are left out."""
    in_order = sorted(unique_ids)
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(in_order, ()))
    for unique_id in in_order:
        sorter.add(unique_id, *(parent for parent in parents_of(unique_id) if parent in unique_ids))
    with suppress(CycleError):  # The sorter still gives every node that no cycle blocks.
        sorter.prepare()
    layers = []
    while ready := sorter.get_ready():
        layers.append(list(ready))
        sorter.done(*ready)
    return layers


def find_cycles(parents: Edges) -> Iterator[list[str]]:
    """Yield cycles that share no node. Each node in one depends on the next, and the last on the first."""
    # This is a depth-first search. Only a node that has parents and is itself a parent can lie on a cycle.
    unvisited = parents.keys() & chain.from_iterable(parents.values())
    path: dict[str, None] = {}
    pending = [iter(sorted(unvisited))]  # the starting points, then the parents left to try of each node on the path
    while True:
        parent = next(pending[-1], None)
        if parent in unvisited:
            unvisited.remove(parent)
            path[parent] = None
            pending.append(iter(parents[parent]))
        elif parent in path:
            cycle: list[str] = []
            while parent in path:
                cycle.append(path.popitem()[0])
                pending.pop()
            yield cycle[::-1]
        elif parent is None:
            if not path:
                return
            path.popitem()
            pending.pop()


def describe_cycle(cycle: list[str]) -> str:
    """Return a cycle in words, such as "a -> b -> a". A long one loses its middle."""
    names = [name_of(unique_id) for unique_id in (*cycle, cycle[0])]
    if len(names) > 8:
        names = [*names[:4], f"({len(names) - 6:,} more)", *names[-2:]]
    return " -> ".join(names)
