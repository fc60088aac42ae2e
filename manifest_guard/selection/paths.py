"""Matches the two methods that go by where a node lives: `fqn:`, which a bare name also means, and `path:`."""

import os
import posixpath
from collections.abc import Iterator

from manifest_guard.engines.selectors import SelectorRules
from manifest_guard.selection.graph import ProjectFolders, SelectionGraph
from manifest_guard.selection.patterns import has_wildcard, v1_matches, v2_matches
from manifest_guard.selection.syntax import selection_error


def match_fqn(graph: SelectionGraph, pattern: str) -> set[str]:
    """Return the nodes that `fqn:pattern` names. It takes a node, a folder or a package, but never a source."""
    rules = graph.rules
    found = set()
    for unique_id in graph.index.candidates(pattern):
        if graph.nodes[unique_id].type == "source":
            continue
        names = graph.names[unique_id]
        is_named = rules.is_v2 and (v2_matches(pattern, names.name) or v2_matches(pattern, unique_id))
        fqns = (names.fqn, names.fqn[1:])  # A pattern may leave out the package.
        if is_named or any(_fqn_matches(pattern, fqn, names.is_versioned, rules) for fqn in fqns if fqn):
            found.add(unique_id)
    return found


def match_path(graph: SelectionGraph, pattern: str, folders: ProjectFolders) -> set[str]:
    """Return the nodes that `path:pattern` names, by their file, their properties file or a folder above their file."""
    if graph.rules.is_v2:
        return _match_v2_path(graph, pattern, folders)
    return _match_v1_path(graph, pattern, folders)


def _fqn_matches(pattern: str, fqn: list[str], is_versioned: bool, rules: SelectorRules) -> bool:
    """Return True if the pattern is the node's name, or matches its fqn from the start.

    The fqn of a versioned model ends in its name and its version, as in `shop.marts.orders.v1`.
    """
    parts = pattern.split(".")
    if rules.is_v2 and len(parts) == 1 and has_wildcard(pattern):
        return v2_matches(pattern, fqn[-1])
    has_version = is_versioned and len(fqn) > 1
    name = fqn[-2] if has_version else fqn[-1]
    if name == pattern:
        return True
    if has_version:
        # v1 looks at only the last two parts here, so `any.folder.orders.v1` selects that version of orders.
        name_and_version = pattern.rsplit(".", 1) if rules.is_v2 else parts[-2:]
        if "_".join(fqn[-2:]) == "_".join(name_and_version):
            return True
    segments = ".".join(fqn).split(".")  # A dot inside a name separates too.
    if len(segments) < len(parts):
        return False
    for position, part in enumerate(parts):
        if has_wildcard(part):  # From the first wildcard on, the rest is matched as one text.
            matches = v2_matches if rules.is_v2 else v1_matches
            if matches(".".join(parts[position:]), ".".join(segments[position:])):
                return True
            return rules.wildcard_matches_leaf and len(parts) == 1 and matches(pattern, name)
        if segments[position] != part:
            return False
    return True


def _match_v1_path(graph: SelectionGraph, pattern: str, folders: ProjectFolders) -> set[str]:
    """Match as v1 does, which expands the pattern on the disk and then looks for nodes at the paths that it found."""
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if not parts or pattern.startswith("/") or any("**" in part and part != "**" for part in parts):
        raise selection_error(f"path:{pattern}", "dbt takes a path inside the project, with ** only as a whole folder")
    takes_files = parts[-1] != "**" and not pattern.endswith("/")

    def is_found(path: str) -> bool:
        segments = path.split("/") if path else []
        if not _glob_matches(parts, segments):
            return False
        # A package's paths count from its own root, yet dbt looks for them in the project's.
        is_own = path in graph.group_by(_list_own_paths).nodes
        return is_own or bool(folders.root and os.path.exists(folders.root / path))  # noqa: PTH110

    groupings = [graph.group_by(_list_v1_folders)]
    if takes_files:
        groupings.append(graph.group_by(_list_v1_files))
    found = set()
    for by_path in groupings:
        for path in filter(is_found, by_path.candidates("/".join(parts))):
            found.update(by_path.nodes[path])
    return found


def _list_v1_files(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    """Yield each node's file and its properties file, with the node."""
    for unique_id, names in graph.names.items():
        yield from ((file, unique_id) for file in (names.file, names.properties_file) if file)


def _list_v1_folders(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    """Yield each folder above a node's file, with the node."""
    for unique_id, names in graph.names.items():
        yield from ((folder, unique_id) for folder in _list_folders(names.file))


def _list_own_paths(graph: SelectionGraph) -> Iterator[tuple[str, str]]:
    """Yield the files and folders of the root project's nodes, which are taken to exist without asking the disk."""
    for unique_id, names in graph.names.items():
        if names.package == graph.project_name:
            for file in (names.file, names.properties_file):
                yield from ((path, unique_id) for path in (file, *_list_folders(file)))


def _glob_matches(parts: list[str], segments: list[str]) -> bool:
    """Return True if a glob matches a whole path. Both are split at `/`, and `**` takes any number of segments."""
    ends = [0]  # How many segments the parts so far can have taken, in rising order.
    for part in parts:
        if part == "**":
            ends = list(range(ends[0], len(segments) + 1))
        else:
            ends = [end + 1 for end in ends if end < len(segments) and v1_matches(part, segments[end])]
        if not ends:
            return False
    return ends[-1] == len(segments)


def _match_v2_path(graph: SelectionGraph, pattern: str, folders: ProjectFolders) -> set[str]:
    """Match as v2 does, which compares the pattern with each node's paths, counted from the project's root."""
    pattern = posixpath.normpath(pattern)
    takes_folders = graph.rules.wildcard_matches_folder or not has_wildcard(pattern)
    return graph.group_by(_list_v2_paths, folders.packages, takes_folders).find(pattern, v2_matches)


def _list_v2_paths(graph: SelectionGraph, packages_folder: str, takes_folders: bool) -> Iterator[tuple[str, str]]:
    """Yield each path by which v2 knows a node, with the node."""
    for unique_id, names in graph.names.items():
        package_root = ""
        if names.package != graph.project_name:
            package_root = posixpath.normpath(f"{packages_folder}/{names.package}")
        file = names.file
        if "/generic_tests/" not in file:  # The file that v2 generates for a test already counts from the root.
            file = posixpath.join(package_root, file)
        paths = [file]
        if names.properties_file:
            paths.append(posixpath.join(package_root, names.properties_file))
        if takes_folders:
            paths += _list_folders(file)
        yield from ((path, unique_id) for path in paths if path)


def _list_folders(file: str) -> list[str]:
    """Return each folder above a file, from the root, which is the empty path."""
    segments = file.split("/")
    return ["/".join(segments[:count]) for count in range(len(segments))]
