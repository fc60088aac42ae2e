"""The files that dbt parses, in the project and in its installed packages."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from manifest_guard.project.tracing.workspace import YAML_SUFFIXES, Workspace
from manifest_guard.project.tracing.written import Untraceable

IGNORE_FILE = ".dbtignore"
PROPERTIES = "properties"
# For each setting: its default, the kind that its files define, and their suffixes.
_PATHS = {
    "model-paths": ("models", "model", (".sql", ".py")),
    "seed-paths": ("seeds", "seed", (".csv",)),
    "snapshot-paths": ("snapshots", "snapshot", (".sql",)),
    "analysis-paths": ("analyses", "analysis", (".sql",)),
    "test-paths": ("tests", "test", (".sql",)),
    "function-paths": ("functions", "function", (".sql", ".py")),
    "macro-paths": ("macros", "macro", (".sql",)),
}
_TEST_FOLDERS = {"generic": "macro", "fixtures": ""}
_PASSED_OVER = re.compile(r"[.#~]")  # how editors start the names of their own files


class ProjectFile(NamedTuple):
    kind: str
    """A resource type, or `PROPERTIES`."""
    package: str
    name: str
    """As the workspace knows it."""
    path: str
    """From the package's own folder, as v1 writes it."""
    folders: tuple[str, ...]
    """Those between the configured path and the file."""

    @property
    def stem(self) -> str:
        return posixpath.splitext(posixpath.basename(self.path))[0]


def list_project_files(workspace: Workspace) -> list[ProjectFile]:
    files: dict[tuple[str, str], ProjectFile] = {}
    for package, folder in workspace.folders.items():
        is_ignored = _ignore_rules(workspace, folder + IGNORE_FILE)
        settings = workspace.settings(package)
        for setting, (default, kind, suffixes) in _PATHS.items():
            named = [item.data for item in settings.items(setting) if isinstance(item.data, str)]
            for start in named if settings.get(setting) else [default]:
                for path, folders in _walk(f"{workspace.root}/{folder}", posixpath.normpath(start)):
                    found = _kind_of(path.lower(), folders, kind, suffixes)
                    if found and not is_ignored(path):
                        file = ProjectFile(found, package, posixpath.normpath(folder + path), path, folders)
                        files.setdefault((found, file.name), file)
    return list(files.values())


def _kind_of(path: str, folders: tuple[str, ...], kind: str, suffixes: tuple[str, ...]) -> str:
    if path.endswith(YAML_SUFFIXES):
        return PROPERTIES
    if not path.endswith(suffixes):
        return "doc" if path.endswith(".md") else ""
    return _TEST_FOLDERS.get(folders[0], kind) if kind == "test" and folders else kind


def _walk(package_folder: str, start: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    top = os.path.join(package_folder, start)  # noqa: PTH118  (a Path for each of 10,000 files costs more than reading it)
    for parent, children, names in os.walk(top):
        children.sort()
        folders = tuple(filter(None, parent[len(top) :].replace(os.sep, "/").split("/")))
        prefix = "/".join((start, *folders))
        yield from ((f"{prefix}/{name}", folders) for name in sorted(names) if not _PASSED_OVER.match(name))


def _ignore_rules(workspace: Workspace, name: str) -> Callable[[str], bool]:
    if not os.path.isfile(f"{workspace.root}/{name}"):  # noqa: PTH113
        return lambda _: False
    import pathspec

    try:
        return pathspec.GitIgnoreSpec.from_lines(workspace.file(name).text.splitlines()).match_file
    except ValueError as error:
        raise Untraceable(f"{name} has a pattern that dbt cannot read: {error}.") from None
