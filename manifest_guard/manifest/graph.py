"""The dependency graph as a manifest states it, read from entries whose fields may be of any type."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

_SECTION_OF_KIND = {
    "source": "sources",
    "exposure": "exposures",
    "function": "functions",
    "metric": "metrics",
    "semantic_model": "semantic_models",
    "saved_query": "saved_queries",
    "unit_test": "unit_tests",
    "macro": "macros",
}
GRAPH_SECTIONS = frozenset({"nodes", *_SECTION_OF_KIND.values()} - {"macros"})
RELATION_KINDS = ("model", "seed", "snapshot")

Graph = Mapping[str, Iterable[str]]


def mapping_at(entry: object, key: str) -> dict[str, Any]:
    value = entry.get(key) if isinstance(entry, dict) else None
    return value if isinstance(value, dict) else {}


def ids_in(value: Any) -> list[str] | None:
    """`value` if it is a list of ids, an empty list for null, and None for anything else."""
    try:
        "".join(value)  # the quickest test that every item is a string
    except TypeError:
        return [] if value is None else None
    return value if isinstance(value, list) else None


def parents_of(entry: object) -> list[str]:
    return ids_in(mapping_at(entry, "depends_on").get("nodes")) or []


def kind_of(unique_id: str) -> str:
    return unique_id.partition(".")[0]


def section_of(unique_id: str) -> str:
    return _SECTION_OF_KIND.get(kind_of(unique_id), "nodes")


def package_of(unique_id: str) -> str:
    return unique_id.partition(".")[2].partition(".")[0]


def name_of(unique_id: str) -> str:
    """What follows the package: `orders`, `orders.v2`, or `raw.orders` for a source."""
    return unique_id.split(".", 2)[-1]


def is_disabled(entry: object) -> bool:
    """v2 leaves some disabled entries among the enabled ones."""
    return mapping_at(entry, "config").get("enabled") is False


def is_external(entry: Mapping[str, Any]) -> bool:
    """Whether this stands in for another project's public model, which has no file here."""
    return entry.get("original_file_path") == "" and not entry.get("path")


def children_by_parent(parents: Graph) -> dict[str, list[str]]:
    children = defaultdict(list)
    for child, above in parents.items():
        for parent in above:
            children[parent].append(child)
    return dict(children)


def cycles(parents: Graph) -> Iterator[list[str]]:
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
