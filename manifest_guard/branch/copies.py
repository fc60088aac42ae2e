"""Copies a project to a temporary folder, as a commit or the working tree has it, so that dbt can parse it there."""

import json
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from manifest_guard.branch.commits import Commit, mirror_path
from manifest_guard.branch.packages import (
    DEFAULT_INSTALL_PATH,
    INSTALL_PATH_KEY,
    find_installed,
    read_requests,
)
from manifest_guard.branch.sources import (
    LOCK_FILE,
    REQUEST_FILES,
    list_source_files,
    list_source_folders,
    list_top_files,
)
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.project.discovery import PROJECT_FILE, read_mapping

_INSTALL_PATH_LINE = re.compile(rf"""^['"]?{INSTALL_PATH_KEY}['"]?\s*:.*(?:\s*\n[ \t]+.*)*""".encode(), re.MULTILINE)


class ProjectCopy:
    """A copy of what dbt reads of a project and of its local packages. It holds no profile and no `.env`."""

    def __init__(self, project: Path, commit: Commit | None, folder: Path) -> None:
        """Copy the project into a folder, as the commit has it, or with none as the working tree does."""
        self.root = folder
        self.project_dir = mirror_path(project, folder)
        self._project = project
        self._commit = commit
        self._copied: set[Path] = set()
        self._copy_package(project)
        self._requests = read_requests(project, self._copy_on_demand)
        self._keep_packages_inside()

    def reuse_packages(self) -> bool:
        """Install the working tree's packages in the copy. Return False if they are not those that it asks for."""
        if not self._requests.asked:
            return True
        installed = find_installed(self._project)
        wanted = read_requests(self._project)
        has_all = len(installed) >= len({request.likely_name for request in wanted.asked})
        if not has_all or not self._requests.gives_same_packages(wanted):
            return False

        install_path = self.project_dir / DEFAULT_INSTALL_PATH
        install_path.mkdir(exist_ok=True)
        for name, folder in installed.items():
            self._copy_package(folder)
            copy = mirror_path(folder, self.root)
            if copy.parent != install_path and not _link_folder(install_path / name, copy):
                return False
        return True

    def freeze_packages(self) -> None:
        """Make dbt take the installed packages as they are. v2 would otherwise fetch them again as it parses."""
        packages = [path for path in sorted((self.project_dir / DEFAULT_INSTALL_PATH).glob("*")) if path.is_dir()]
        for folder in (self.project_dir, *packages):
            # For a local package with an absolute path, `dbt deps` has linked the user's own folder.
            if real_path(folder).is_relative_to(self.root):
                _remove_requests(folder)
        if packages:  # 1.12 wants as many packages listed as are installed.
            listed = [{"local": f"{DEFAULT_INSTALL_PATH}/{path.name}", "name": path.name} for path in packages]
            _write_yaml(self.project_dir / LOCK_FILE, {"packages": listed, "sha1_hash": "0"})

    def _copy_on_demand(self, path: Path) -> Path:
        """Return the copy of a file at the top of a local package, once that package is copied."""
        folder = path.parent
        self._copy_package(real_path(folder))
        if real_path(folder) != folder:
            _link_folder(mirror_path(folder, self.root), mirror_path(real_path(folder), self.root))
        return mirror_path(path, self.root)

    def _copy_package(self, folder: Path) -> None:
        """Copy one project or package. One that the commit lacks, as it lacks those installed, is taken from disk."""
        if folder in self._copied:
            return
        self._copied.add(folder)
        commit = self._commit
        if commit and not commit.has_file(folder / PROJECT_FILE):
            commit = None
        self._copy_paths(list_top_files(folder), commit)
        if config := read_mapping(mirror_path(folder / PROJECT_FILE, self.root)):
            self._copy_paths(list_source_folders(folder, config), commit)

    def _copy_paths(self, paths: Collection[Path], commit: Commit | None) -> None:
        """Copy these files and folders, and what any link among them leads to."""
        if commit is None:
            self._copy_from_disk(paths)
            return
        pending, seen = set(paths), set(paths)
        while pending:
            self._copy_from_disk([path for path in pending if not path.is_relative_to(commit.root)])
            links = [file for file in commit.export(pending, self.root) if mirror_path(file, self.root).is_symlink()]
            targets = (os.path.normpath(link.parent / mirror_path(link, self.root).readlink()) for link in links)
            pending = set(map(Path, targets)) - seen
            seen |= pending

    def _copy_from_disk(self, paths: Collection[Path]) -> None:
        for file in map(Path, list_source_files(paths)):
            copy = mirror_path(file, self.root)
            # Behind a link that was copied, the path may lead back to the user's own files.
            if not os.path.lexists(copy) and real_path(copy.parent).is_relative_to(self.root):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy, follow_symlinks=False)

    def _keep_packages_inside(self) -> None:
        """Make the copy install packages in the usual folder. `dbt deps` empties that, and it may be anywhere."""
        install_path = self.project_dir / DEFAULT_INSTALL_PATH
        if install_path.is_symlink():
            install_path.unlink()
        # dbt rewrites the lock file, which must not reach the user's own through a link.
        for file in list_top_files(self.project_dir):
            if file.is_symlink() and file.is_file():
                content = file.read_bytes()
                file.unlink()
                file.write_bytes(content)

        file = self.project_dir / PROJECT_FILE
        if read_mapping(file).get(INSTALL_PATH_KEY, DEFAULT_INSTALL_PATH) == DEFAULT_INSTALL_PATH:
            return
        file.write_bytes(_INSTALL_PATH_LINE.sub(b"", file.read_bytes()))
        if INSTALL_PATH_KEY in read_mapping(file):
            raise GuardError(f"--base must leave out {INSTALL_PATH_KEY}. Give it a line of its own in {PROJECT_FILE}.")


def _remove_requests(project: Path) -> None:
    """Make a copy of a project or package ask for no package."""
    (project / LOCK_FILE).unlink(missing_ok=True)
    for file in (project / name for name in REQUEST_FILES):
        document = read_mapping(file)
        if "packages" in document:
            file.unlink()
            # `dependencies.yml` also lists the other projects of a mesh.
            if projects := document.get("projects"):
                _write_yaml(file, {"projects": projects})


def _write_yaml(file: Path, document: object) -> None:
    file.write_text(json.dumps(document, default=str), encoding="utf-8")  # JSON is YAML too.


def _link_folder(link: Path, target: Path) -> bool:
    """Make a link to a folder. Return False if that is not allowed, as on Windows by default."""
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(link):
            link.symlink_to(target, target_is_directory=True)
    except OSError:
        return False
    return True
