"""The `fqn:` method, which a bare name also means. It takes a node, a folder or a package."""

from manifest_guard.selection.dialects import Dialect
from manifest_guard.selection.graph import SelectionGraph
from manifest_guard.selection.patterns import has_wildcard, v1_matches, v2_matches


def by_fqn(graph: SelectionGraph, pattern: str) -> set[str]:
    found = set()
    for key in graph.index.candidates(pattern):
        if graph.nodes[key].type == "source":
            continue
        names = graph.names[key]
        by_name = graph.dialect.is_v2 and (v2_matches(pattern, names.name) or v2_matches(pattern, key))
        scopes = (names.fqn, names.fqn[1:])
        if by_name or any(_matches(pattern, fqn, names.is_versioned, graph.dialect) for fqn in scopes if fqn):
            found.add(key)
    return found


def _matches(pattern: str, fqn: list[str], is_versioned: bool, dialect: Dialect) -> bool:
    parts = pattern.split(".")
    if dialect.is_v2 and len(parts) == 1 and has_wildcard(pattern):
        return v2_matches(pattern, fqn[-1])
    is_versioned = is_versioned and len(fqn) > 1
    leaf = fqn[-2] if is_versioned else fqn[-1]
    if leaf == pattern:
        return True
    # v1 looks at only the last two parts here, so `any.folder.orders.v1` selects that version of orders.
    versioned_name = "_".join(pattern.rsplit(".", 1) if dialect.is_v2 else parts[-2:])
    if is_versioned and "_".join(fqn[-2:]) == versioned_name:
        return True
    segments = ".".join(fqn).split(".")
    if len(segments) < len(parts):
        return False
    for at, part in enumerate(parts):
        if has_wildcard(part):
            matches = v2_matches if dialect.is_v2 else v1_matches
            if matches(".".join(parts[at:]), ".".join(segments[at:])):
                return True
            return dialect.wildcard_matches_leaf and len(parts) == 1 and matches(pattern, leaf)
        if segments[at] != part:
            return False
    return True
