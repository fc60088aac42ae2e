"""Walking a graph without recursion."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from manifest_guard.commands.diff.sides import Node

Edges = Mapping[str, Sequence[str]]


def inverted(edges: Iterable[tuple[str, Iterable[str]]]) -> Edges:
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


def inputs(unique_ids: Iterable[str], nodes: Mapping[str, Node]) -> Iterator[str]:
    """The parents of these nodes, and those of each ephemeral one, whose SQL dbt puts in its children's."""
    seen = set()
    queue = list(unique_ids)
    for child in queue:
        for parent in nodes[child].parents:
            if parent in nodes and parent not in seen:
                seen.add(parent)
                yield parent
                if nodes[parent].materialized == "ephemeral":
                    queue.append(parent)
