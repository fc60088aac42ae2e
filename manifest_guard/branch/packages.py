"""Which packages a project asks for, and where the working tree has them."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.branch.sources import LOCK_FILE, REQUEST_FILES
from manifest_guard.engines.flags import NEW_PREFIX, OLD_PREFIX
from manifest_guard.errors import public_name
from manifest_guard.files import real_path
from manifest_guard.manifest.entry import items, mapping, text
from manifest_guard.project.discovery import PROJECT_FILE, read_mapping

INSTALL_PATH_KEY = "packages-install-path"
INSTALL_PATH_FLAG = "PACKAGES_INSTALL_PATH"
"""After one of dbt's prefixes, this is the variable that does the same for v2."""
DEFAULT_INSTALL_PATH = "dbt_packages"
PACKAGES_FOLDER = "packages"
"""Beside a manifest that was parsed for `--base`, this has a folder for each package, with the files of its vars."""

_ORIGIN_KEYS = ("package", "git", "private", "tarball", "local")
_ENV_VAR_TAG = re.compile(r"""\{\{\s*env_var\(\s*['"](\w+)['"]\s*(?:,\s*['"]([^'"]*)['"]\s*)?\)\s*\}\}""")

Locate = Callable[[Path], Path]
"""Takes a path of the working tree, and returns where to read that file as some commit has it."""


class Request(NamedTuple):
    """One item of `packages.yml`, `dependencies.yml` or the lock file."""

    kind: str
    """The key that says where it comes from, such as `package` or `local`."""
    origin: str
    """That key's value. A URL may hold a token, so this is never shown."""
    subdirectory: str
    version: str
    """Its `version` or `revision`, or nothing."""

    @property
    def likely_name(self) -> str:
        """The name that the package most likely gives itself: `dbt_utils` for `.../dbt-utils.git`."""
        last_part = (self.subdirectory or public_name(self.origin)).rstrip("/").rpartition("/")[2]
        return last_part.removesuffix(".git").replace("-", "_")


class Requests(NamedTuple):
    """All that decides what `dbt deps` installs for a project."""

    asked: frozenset[Request]
    """What the project and its local packages ask for."""
    locked: frozenset[Request]
    local_folders: tuple[Path, ...]

    def gives_same_packages(self, other: "Requests") -> bool:
        """Return True if both install the same. A lock file counts only if both have one, as many teams ignore it."""
        has_other_lock = bool(self.locked and other.locked) and self.locked != other.locked
        return self.asked == other.asked and not has_other_lock


def in_working_tree(path: Path) -> Path:
    """Return the path itself. This is the `Locate` of the working tree."""
    return path


def read_requests(project: Path, locate: Locate = in_working_tree) -> Requests:
    """Return what a project asks for, itself and through its local packages."""
    asked: set[Request] = set()
    folders = [project]
    for folder in folders:
        own = [request for name in REQUEST_FILES for request in _read_request_file(locate(folder / name))]
        asked.update(own)
        for request in own:
            if request.kind != "local":
                continue
            # For a package's own local package, engines differ in which folder the path starts from.
            for start in (folder, project):
                package = Path(os.path.normpath(start / _fill_in_environment(request.origin)))
                if package not in folders and locate(package / PROJECT_FILE).is_file():
                    folders.append(package)
    return Requests(frozenset(asked), frozenset(_read_request_file(locate(project / LOCK_FILE))), tuple(folders[1:]))


def find_installed(project: Path) -> dict[str, Path]:
    """Return the real folder of each installed package, by the name that it gives itself.

    For a local package that is its own folder, also where `dbt deps` has made a copy, which may be out of date.
    """
    setting = text(read_mapping(project / PROJECT_FILE).get(INSTALL_PATH_KEY))
    variable = os.environ.get(NEW_PREFIX + INSTALL_PATH_FLAG) or os.environ.get(OLD_PREFIX + INSTALL_PATH_FLAG)
    install_path = project / (_fill_in_environment(setting) or variable or DEFAULT_INSTALL_PATH)
    folders = [file.parent for file in sorted(install_path.glob(f"*/{PROJECT_FILE}"))]
    installed = {read_package_name(folder): real_path(folder) for folder in folders}
    for folder in read_requests(project).local_folders:
        installed[read_package_name(folder)] = real_path(folder)
    return installed


def read_package_name(folder: Path) -> str:
    """Return the name that a project gives itself, or its folder's if that is not a plain one."""
    name = text(read_mapping(folder / PROJECT_FILE).get("name"))
    return name if name.isidentifier() else folder.name


def _read_request_file(file: Path) -> list[Request]:
    return [_read_request(mapping(item)) for item in items(read_mapping(file).get("packages"))]


def _read_request(item: Mapping[Any, Any]) -> Request:
    kind = next((key for key in _ORIGIN_KEYS if key in item), "")
    version = ", ".join(map(str, items(item.get("version") or item.get("revision"))))
    return Request(kind, text(item.get(kind)), text(item.get("subdirectory")), version)


def _fill_in_environment(path: str) -> str:
    """Return a path with the value of each plain `env_var` in it. Other Jinja stays, and leads to no folder."""
    return _ENV_VAR_TAG.sub(lambda match: os.environ.get(match[1], match[2] or ""), path)
