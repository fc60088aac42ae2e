"""The `path:` method. v1 expands it on the disk, and v2 compares it with each node's path."""

import os
import posixpath
from functools import cache

from manifest_guard.engines.selectors import SelectorRules
from manifest_guard.selection.graph import ProjectFolders, SelectionGraph
from manifest_guard.selection.patterns import has_wildcard, v1_matches, v2_matches
from manifest_guard.selection.syntax import refusal


def by_path(graph: SelectionGraph, pattern: str, folders: ProjectFolders) -> set[str]:
    return _v2_paths(graph, pattern, folders) if graph.rules.is_v2 else _v1_paths(graph, pattern, folders)


def _v1_paths(graph: SelectionGraph, pattern: str, folders: ProjectFolders) -> set[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if not parts or pattern.startswith("/") or any("**" in part and part != "**" for part in parts):
        raise refusal(f"path:{pattern}", "dbt takes a path inside the project, with ** only as a whole folder")
    takes_files = parts[-1] != "**" and not pattern.endswith("/")
    own = (each for each in graph.names.values() if each.package == graph.project_name)
    known = {path for each in own for file in (each.file, each.properties_file) for path in (file, *_folders(file))}

    @cache
    def is_found(path: str) -> bool:
        """A package's paths count from its own root, yet dbt looks for them in the project's."""
        if not _expands_to(parts, path.split("/") if path else []):
            return False
        return path in known or bool(folders.root and os.path.exists(folders.root / path))  # noqa: PTH110

    found = set()
    for key, names in graph.names.items():
        files = [file for file in (names.file, names.properties_file) if file and takes_files]
        if any(map(is_found, (*files, *_folders(names.file)))):
            found.add(key)
    return found


def _expands_to(parts: list[str], segments: list[str]) -> bool:
    positions = [0]
    for part in parts:
        if part == "**":
            positions = list(range(positions[0], len(segments) + 1))
        else:
            positions = [at + 1 for at in positions if at < len(segments) and v1_matches(part, segments[at])]
        if not positions:
            return False
    return positions[-1] == len(segments)


def _v2_paths(graph: SelectionGraph, pattern: str, folders: ProjectFolders) -> set[str]:
    pattern = posixpath.normpath(pattern)
    takes_folders = graph.rules.wildcard_matches_folder or not has_wildcard(pattern)
    is_found = cache(lambda path: bool(path) and v2_matches(pattern, path))
    found = set()
    for key, names in graph.names.items():
        # A package's files count from the project's root.
        root = "" if names.package == graph.project_name else posixpath.normpath(f"{folders.packages}/{names.package}")
        file = names.file if "/generic_tests/" in names.file else posixpath.join(root, names.file)
        properties_file = names.properties_file and posixpath.join(root, names.properties_file)
        if any(map(is_found, (file, properties_file, *(_folders(file) if takes_folders else ())))):
            found.add(key)
    return found


def _folders(file: str) -> list[str]:
    """Each folder above a file, from the root, which is the empty path."""
    segments = file.split("/")
    return ["/".join(segments[:count]) for count in range(len(segments))]


# The `fqn:` method, which a bare name also means. It takes a node, a folder or a package.


def by_fqn(graph: SelectionGraph, pattern: str) -> set[str]:
    found = set()
    for key in graph.index.candidates(pattern):
        if graph.nodes[key].type == "source":
            continue
        names = graph.names[key]
        by_name = graph.rules.is_v2 and (v2_matches(pattern, names.name) or v2_matches(pattern, key))
        scopes = (names.fqn, names.fqn[1:])
        if by_name or any(_matches(pattern, fqn, names.is_versioned, graph.rules) for fqn in scopes if fqn):
            found.add(key)
    return found


def _matches(pattern: str, fqn: list[str], is_versioned: bool, rules: SelectorRules) -> bool:
    parts = pattern.split(".")
    if rules.is_v2 and len(parts) == 1 and has_wildcard(pattern):
        return v2_matches(pattern, fqn[-1])
    is_versioned = is_versioned and len(fqn) > 1
    leaf = fqn[-2] if is_versioned else fqn[-1]
    if leaf == pattern:
        return True
    # v1 looks at only the last two parts here, so `any.folder.orders.v1` selects that version of orders.
    versioned_name = "_".join(pattern.rsplit(".", 1) if rules.is_v2 else parts[-2:])
    if is_versioned and "_".join(fqn[-2:]) == versioned_name:
        return True
    segments = ".".join(fqn).split(".")
    if len(segments) < len(parts):
        return False
    for at, part in enumerate(parts):
        if has_wildcard(part):
            matches = v2_matches if rules.is_v2 else v1_matches
            if matches(".".join(parts[at:]), ".".join(segments[at:])):
                return True
            return rules.wildcard_matches_leaf and len(parts) == 1 and matches(pattern, leaf)
        if segments[at] != part:
            return False
    return True
