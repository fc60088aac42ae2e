"""Walking the dependency graph, without recursion."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from manifest_guard.manifest.entry import name_of

Edges = Mapping[str, Sequence[str]]


def inverted(edges: Iterable[tuple[str, Iterable[str]]]) -> dict[str, list[str]]:
    inverse = defaultdict(list)
    for start, ends in edges:
        for end in ends:
            inverse[end].append(start)
    return dict(inverse)


def reached(starts: Iterable[str], edges: Edges) -> dict[str, str | None]:
    """The starts and all that they lead to, nearest first, each with the one from which it was reached."""
    origins: dict[str, str | None] = dict.fromkeys(starts)
    queue = list(origins)
    for start in queue:
        for end in edges.get(start, ()):
            if end not in origins:
                origins[end] = start
                queue.append(end)
    return origins


def cycles(parents: Edges) -> Iterator[list[str]]:
    """Cycles that share no node. Each node in one depends on the next, and the last on the first."""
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


def cycle_text(cycle: list[str]) -> str:
    """Such as "a -> b -> a"; a long one loses its middle."""
    names = [name_of(unique_id) for unique_id in (*cycle, cycle[0])]
    return " -> ".join(names if len(names) <= 8 else [*names[:4], f"({len(names) - 6:,} more)", *names[-2:]])
