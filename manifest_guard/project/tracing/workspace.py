"""Reads and parses the files of a project and of its installed packages, each at most once."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar

from manifest_guard.files import real_path, relative_path
from manifest_guard.project.discovery import DEFAULT_PATHS, MAX_FILE_BYTES, PROJECT_FILE
from manifest_guard.project.tracing.code_values import WrittenCall, read_config_calls
from manifest_guard.project.tracing.written import TextFile, UntraceableError, WrittenValue
from manifest_guard.project.tracing.yaml_values import read_yaml

YAML_SUFFIXES = (".yml", ".yaml")
_ANY_WRITE_PERMISSION = 0o222
_T = TypeVar("_T")


class StaleManifestError(UntraceableError):
    """The project has changed since it wrote the manifest. The message says how."""


def cache_in_workspace(compute: Callable[..., _T]) -> Callable[..., _T]:
    """Cache a function whose first argument is a workspace, for as long as that lives. Its error is cached too."""

    @wraps(compute)
    def cached(workspace: "Workspace", *arguments: Any) -> _T:
        key = (compute, *arguments)
        if key not in workspace.cache:
            try:
                workspace.cache[key] = compute(workspace, *arguments)
            except UntraceableError as error:
                workspace.cache[key] = error
        result: _T | UntraceableError = workspace.cache[key]
        if isinstance(result, UntraceableError):
            raise result.with_traceback(None)  # The traceback would otherwise grow each time.
        return result

    return cached


class Workspace:
    """The files of a root project and of its installed packages.

    A file's name is its path from the root project, with forward slashes. Whatever needs a file that cannot be read
    raises `UntraceableError`.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.cache: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def name(self) -> str:
        """The name of the root project."""
        return self.read_yaml(PROJECT_FILE).get_text("name")

    @cached_property
    def folders(self) -> dict[str, str]:
        """Each package's folder, by the name that the package gives itself, which need not be the folder's.

        The root project's is empty and the others end in a slash, so that each can go in front of a path.
        """
        folders = {}
        for path in sorted((self.root / self._packages_folder).glob(f"*/{PROJECT_FILE}")):
            folder = f"{self._packages_folder}/{path.parent.name}/"
            try:
                folders[self.read_yaml(folder + PROJECT_FILE).get_text("name")] = folder
            except UntraceableError:
                continue
        return folders | {self.name: ""}

    def is_project_of(self, metadata: Mapping[str, Any]) -> bool:
        """Return False if the manifest with this metadata is another project's."""
        if metadata.get("project_name"):
            return bool(metadata["project_name"] == self.name)
        # Before dbt 1.6, a manifest holds only a hash of the name.
        project_id = hashlib.md5(self.name.encode(), usedforsecurity=False).hexdigest()
        return metadata.get("project_id") in (None, project_id)

    @cache_in_workspace
    def read_file(self, name: str) -> TextFile:
        """Return the text of a file. Raise StaleManifestError if there is no such file."""
        path = f"{self.root}/{name}"  # pathlib would double the cost of a small file.
        if not os.path.isfile(path):  # noqa: PTH113
            raise StaleManifestError(f"{name} is gone")
        try:
            with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
                if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                    raise UntraceableError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
                return TextFile(name, stream.read().decode())
        except UnicodeDecodeError as error:
            raise UntraceableError(f"{name} is not UTF-8 (byte {error.start}), so dbt cannot read it either.") from None
        except OSError as error:
            raise UntraceableError(f"Cannot read {name}: {error.strerror}.") from None

    @cache_in_workspace
    def read_yaml(self, name: str) -> WrittenValue:
        """Return the document in a YAML file."""
        return read_yaml(self.read_file(name))

    @cache_in_workspace
    def read_config_calls(self, name: str) -> list[WrittenCall]:
        """Return the `config()` calls in a SQL or Python file."""
        return read_config_calls(self.read_file(name))

    @cache_in_workspace
    def read_project_file(self, package: str) -> WrittenValue:
        """Return the document in a package's `dbt_project.yml`."""
        return self.read_yaml(self._find_folder(package) + PROJECT_FILE)

    def read_source_files(self, *settings: str) -> Iterator[TextFile]:
        """Yield every package's SQL and YAML files under these path settings, or under all if none is given."""
        for package, folder in self.folders.items():
            for setting in settings or DEFAULT_PATHS:
                configured = [str(item.data) for item in self.read_project_file(package).get_list(setting)]
                for path in configured or [DEFAULT_PATHS[setting]]:
                    yield from self._read_files_under(posixpath.normpath(folder + path))

    def resolve_path(self, package: str, written: str) -> str:
        """Return the workspace's name for a package's file, given its path as the manifest has it."""
        folder = self._find_folder(package)
        name = posixpath.normpath(written.replace("\\", "/"))
        is_absolute = name.startswith("/") or name[1:3] == ":/"
        if is_absolute:
            if not Path(name).is_relative_to(self.root):
                raise UntraceableError(f"{name} is outside the project.")
            return Path(name).relative_to(self.root).as_posix()
        if name.startswith(folder):  # v2 starts a package's paths at the root project.
            return name
        return folder + name

    def is_installed(self, name: str) -> bool:
        """Return True if `dbt deps` put the file there."""
        return name.startswith(f"{self._packages_folder}/")

    def is_inside(self, name: str) -> bool:
        """Return True if the file, once links are followed, is the root project's own."""
        path = real_path(self.root / name)
        installed = real_path(self.root / self._packages_folder)
        return path.is_relative_to(real_path(self.root)) and not path.is_relative_to(installed)

    def is_read_only(self, name: str) -> bool:
        """Return True if the file may not be written. Its mode counts too, since root may write any file."""
        path = self.root / name
        return not os.access(path, os.W_OK) or not path.stat().st_mode & _ANY_WRITE_PERMISSION

    def _read_files_under(self, folder: str) -> Iterator[TextFile]:
        for parent, _, names in os.walk(self.root / folder):
            for name in sorted(name for name in names if name.endswith((".sql", *YAML_SUFFIXES))):
                try:
                    yield self.read_file(Path(relative_path(Path(parent, name), self.root)).as_posix())
                except UntraceableError:
                    continue  # dbt stops at such a file, so it set nothing.

    def _find_folder(self, package: str) -> str:
        if package not in self.folders:
            raise UntraceableError(f"The package {package} is not installed here. Run `dbt deps` to see its line.")
        return self.folders[package]

    @cached_property
    def _packages_folder(self) -> str:
        """Where `dbt deps` installs packages. A setting that needs Jinja is passed over."""
        configured = self.read_yaml(PROJECT_FILE).get_text("packages-install-path")
        if not configured or "{" in configured:
            return "dbt_packages"
        return posixpath.normpath(configured)
