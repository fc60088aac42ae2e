"""The files of a project and its installed packages, each read once."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar

from manifest_guard.files import real_path
from manifest_guard.project.discovery import MAX_FILE_BYTES, PROJECT_FILE
from manifest_guard.project.tracing.code_values import WrittenCall, written_calls
from manifest_guard.project.tracing.written import TextFile, Untraceable, WrittenValue
from manifest_guard.project.tracing.yaml_values import read_yaml

YAML_SUFFIXES = (".yml", ".yaml")
_DEFAULT_PATHS = {
    "model-paths": "models",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "analysis-paths": "analyses",
    "function-paths": "functions",
    "test-paths": "tests",
    "macro-paths": "macros",
}
T = TypeVar("T")


class Stale(Untraceable):
    """The project has changed since it wrote the manifest."""


def once(compute: Callable[..., T]) -> Callable[..., T]:
    """Remember a result, or the reason that there is none, for as long as the workspace given first lives."""

    @wraps(compute)
    def remembered(workspace: "Workspace", *arguments: Any) -> T:
        key = (compute, *arguments)
        if key not in workspace.memory:
            try:
                workspace.memory[key] = compute(workspace, *arguments)
            except Untraceable as error:
                workspace.memory[key] = error
        result: T | Untraceable = workspace.memory[key]
        if isinstance(result, Untraceable):
            raise result.with_traceback(None)
        return result

    return remembered


class Workspace:
    """File names are relative to the root project, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.memory: dict[tuple[Any, ...], Any] = {}

    @cached_property
    def name(self) -> str:
        return self.yaml(PROJECT_FILE).scalar("name")

    def wrote(self, metadata: Mapping[str, Any]) -> bool:
        """False if the manifest is another project's. Before 1.6 it holds only a hash of the name."""
        if metadata.get("project_name"):
            return bool(metadata["project_name"] == self.name)
        return metadata.get("project_id") in (None, hashlib.md5(self.name.encode(), usedforsecurity=False).hexdigest())

    @once
    def file(self, name: str) -> TextFile:
        path = f"{self.root}/{name}"  # pathlib would double the cost of a small file
        if not os.path.isfile(path):  # noqa: PTH113
            raise Stale(f"{name} is gone")
        try:
            with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
                if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                    raise Untraceable(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
                return TextFile(name, stream.read().decode())
        except UnicodeDecodeError as error:
            raise Untraceable(f"{name} is not UTF-8 (byte {error.start}), so dbt cannot read it either.") from None
        except OSError as error:
            raise Untraceable(f"Cannot read {name}: {error.strerror}.") from None

    @once
    def yaml(self, name: str) -> WrittenValue:
        return read_yaml(self.file(name))

    @once
    def calls(self, name: str) -> list[WrittenCall]:
        return written_calls(self.file(name))

    @once
    def settings(self, package: str) -> WrittenValue:
        """A package's `dbt_project.yml`."""
        return self.yaml(self._folder(package) + PROJECT_FILE)

    def path(self, package: str, written: str) -> str:
        """The name of a file as the manifest gives it. v2 starts a package's paths at the root project."""
        folder, name = self._folder(package), posixpath.normpath(written.replace("\\", "/"))
        if name.startswith("/") or name[1:3] == ":/":
            if not Path(name).is_relative_to(self.root):
                raise Untraceable(f"{name} is outside the project.")
            return Path(name).relative_to(self.root).as_posix()
        return name if name.startswith(folder) else folder + name

    def is_installed(self, name: str) -> bool:
        """Whether `dbt deps` put the file there."""
        return name.startswith(f"{self._packages_folder}/")

    def is_inside(self, name: str) -> bool:
        """Whether the file, once links are followed, is the root project's own."""
        path = real_path(self.root / name)
        installed = real_path(self.root / self._packages_folder)
        return path.is_relative_to(real_path(self.root)) and not path.is_relative_to(installed)

    def is_read_only(self, name: str) -> bool:
        """By its mode too, since root may write any file."""
        path = self.root / name
        return not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222

    def sources(self, *settings: str) -> Iterator[TextFile]:
        """The SQL and YAML files of every package under those path settings, or under all of them."""
        for package, folder in self.folders.items():
            for setting in settings or _DEFAULT_PATHS:
                named = [str(item.data) for item in self.settings(package).items(setting)]
                for path in named or [_DEFAULT_PATHS[setting]]:
                    yield from self._files_under(posixpath.normpath(folder + path))

    def _files_under(self, folder: str) -> Iterator[TextFile]:
        for parent, _, names in os.walk(self.root / folder):
            for name in sorted(name for name in names if name.endswith((".sql", *YAML_SUFFIXES))):
                try:
                    yield self.file(Path(os.path.relpath(Path(parent, name), self.root)).as_posix())
                except Untraceable:
                    continue  # dbt stops at such a file, so it set nothing

    def _folder(self, package: str) -> str:
        if package not in self.folders:
            raise Untraceable(f"The package {package} is not installed here. Run `dbt deps` to see its line.")
        return self.folders[package]

    @cached_property
    def _packages_folder(self) -> str:
        named = self.yaml(PROJECT_FILE).scalar("packages-install-path")
        return posixpath.normpath(named if named and "{" not in named else "dbt_packages")

    @cached_property
    def folders(self) -> dict[str, str]:
        """Each package's folder, by the name that it gives itself, which need not be the folder's."""
        folders = {}
        for path in sorted((self.root / self._packages_folder).glob(f"*/{PROJECT_FILE}")):
            folder = f"{self._packages_folder}/{path.parent.name}/"
            try:
                folders[self.yaml(folder + PROJECT_FILE).scalar("name")] = folder
            except Untraceable:
                continue
        return folders | {self.name: ""}
