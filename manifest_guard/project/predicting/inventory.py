"""Lists the files that dbt parses, in the project and in its installed packages."""

import os
import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple

from manifest_guard.project.discovery import DEFAULT_PATHS
from manifest_guard.project.tracing.workspace import YAML_SUFFIXES, Workspace
from manifest_guard.project.tracing.written import UntraceableError, WrittenValue

IGNORE_FILE = ".dbtignore"
PROPERTIES = "properties"
"""The kind of a YAML file, which can describe resources of any type."""

# For each path setting, the kind of resource that its files define, and the suffixes of those files.
_CONTENTS_BY_SETTING = {
    "model-paths": ("model", (".sql", ".py")),
    "seed-paths": ("seed", (".csv",)),
    "snapshot-paths": ("snapshot", (".sql",)),
    "analysis-paths": ("analysis", (".sql",)),
    "test-paths": ("test", (".sql",)),
    "function-paths": ("function", (".sql", ".py")),
    "macro-paths": ("macro", (".sql",)),
}
# The folders of a test path that hold something other than singular tests. Fixtures define nothing.
_KIND_BY_TEST_FOLDER = {"generic": "macro", "fixtures": ""}
# dbt passes over a file whose name starts as those of an editor's own files do.
_EDITOR_PREFIXES = (".", "#", "~")


class ProjectFile(NamedTuple):
    """A file that dbt parses."""

    kind: str
    """The type of the resources that it defines, or `PROPERTIES`."""
    package: str
    name: str
    """Its path from the root project, by which the workspace knows it."""
    path: str
    """Its path from the package's own folder, as v1 writes it."""
    folders: tuple[str, ...]
    """The folders between the configured path and the file."""

    @property
    def stem(self) -> str:
        """The file's name without its folders and suffix."""
        return posixpath.splitext(posixpath.basename(self.path))[0]


def list_project_files(workspace: Workspace) -> list[ProjectFile]:
    """Return the files of every package. One that two paths lead to is listed once for each kind that it has."""
    files: dict[tuple[str, str], ProjectFile] = {}
    for package in workspace.folders:
        for file in _list_package_files(workspace, package):
            files.setdefault((file.kind, file.name), file)
    return list(files.values())


def _list_package_files(workspace: Workspace, package: str) -> Iterator[ProjectFile]:
    package_folder = workspace.folders[package]
    is_ignored = _read_ignore_file(workspace, package_folder + IGNORE_FILE)
    project = workspace.read_project_file(package)
    for setting, (resource_kind, suffixes) in _CONTENTS_BY_SETTING.items():
        for start in _read_path_setting(project, setting):
            for path, folders in _walk_files(f"{workspace.root}/{package_folder}", posixpath.normpath(start)):
                kind = _classify_file(path.lower(), folders, resource_kind, suffixes)
                if kind and not is_ignored(path):
                    yield ProjectFile(kind, package, posixpath.normpath(package_folder + path), path, folders)


def _read_path_setting(project: WrittenValue, setting: str) -> list[str]:
    if not project.get(setting):
        return [DEFAULT_PATHS[setting]]
    return [item.data for item in project.get_list(setting) if isinstance(item.data, str)]


def _classify_file(path: str, folders: tuple[str, ...], resource_kind: str, suffixes: tuple[str, ...]) -> str:
    """Return the kind of a file under a path for `resource_kind`, or nothing if dbt does not parse it."""
    if path.endswith(YAML_SUFFIXES):
        return PROPERTIES
    if not path.endswith(suffixes):
        if path.endswith(".md"):
            return "doc"
        return ""
    if resource_kind == "test" and folders:
        return _KIND_BY_TEST_FOLDER.get(folders[0], "test")
    return resource_kind


def _walk_files(package_folder: str, start: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each file under `start`, in order: its path from the package's folder, and its folders below `start`."""
    top = os.path.join(package_folder, start)  # noqa: PTH118  (a Path for each of 10,000 files costs more than reading it)
    for parent, children, names in os.walk(top):
        children.sort()
        below_top = parent[len(top) :].replace(os.sep, "/")
        folders = tuple(filter(None, below_top.split("/")))
        prefix = "/".join((start, *folders))
        for name in sorted(names):
            if not name.startswith(_EDITOR_PREFIXES):
                yield f"{prefix}/{name}", folders


def _read_ignore_file(workspace: Workspace, name: str) -> Callable[[str], bool]:
    """Return a function that says whether a package's `.dbtignore` leaves out a path."""
    if not os.path.isfile(f"{workspace.root}/{name}"):  # noqa: PTH113
        return lambda _: False
    import pathspec

    try:
        return pathspec.GitIgnoreSpec.from_lines(workspace.read_file(name).text.splitlines()).match_file
    except ValueError as error:
        raise UntraceableError(f"{name} has a pattern that dbt cannot read: {error}.") from None
