"""What a branch has changed: all that differs between its base and the working tree, committed or not."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from manifest_guard.branch.base import Base
from manifest_guard.branch.commits import mirror_path
from manifest_guard.branch.packages import PACKAGES_FOLDER, Request, find_installed, read_package_name, read_requests
from manifest_guard.branch.sources import list_source_files, list_source_folders, list_sources, list_top_files
from manifest_guard.files import real_path
from manifest_guard.project.discovery import MAX_FILE_BYTES, PROJECT_FILE, read_mapping
from manifest_guard.results.diff import PackageVersions

_SEED_SUFFIXES = (".csv", ".parquet")


class BranchEdits:
    """The files and the packages in which the working tree differs from the base.

    A file is named by its path in the working tree, with every link followed. git is asked once, when this is made.
    """

    def __init__(self, base: Base, project: Path, scratch: Path) -> None:
        """`scratch` is a folder for the base's version of each changed file."""
        self.base = base
        self.project = project
        self.name = read_package_name(project)
        self.folders = find_installed(project) | {self.name: project}
        """The folder of the project and of each installed package, by name."""
        self.parsed_base: Path | None = None
        """The result of having dbt parse the base. The caller sets this if there is no state."""
        self.changed_files: dict[str, set[Path]] = {}
        """The files that were added, edited or removed, for the project and each package that the base tracks."""
        self._scratch = scratch
        self._changed: set[Path] = set()
        for name, folder in self.folders.items():
            if base.commit.has_file(folder / PROJECT_FILE):
                self.changed_files[name] = self._find_changed_files(folder)
        self._old_requests = read_requests(project, self.find_old)
        self._new_requests = read_requests(project)

    def has_changed(self, file: Path) -> bool:
        """Return True if the branch has added, edited or removed this file."""
        return file in self._changed or real_path(file) in self._changed

    def find_old(self, file: Path) -> Path:
        """Return where to read a file as the base has it. Nothing is there if the base lacks it, or it is a seed."""
        if self.has_changed(file):
            return mirror_path(real_path(file), self._scratch)
        return file

    def find_old_seed(self, file: Path) -> Path:
        """Return where to read a seed as the base has it. Seeds can be large, so each is written out only on demand."""
        old = self.find_old(file)
        if self.has_changed(file) and not old.exists():
            self.base.commit.export([real_path(file)], self._scratch)
        return old

    def find_old_setting(self, package: str, name: str) -> Path | None:
        """Return where to read the base's version of a file at a package's top, or None if that is not at hand."""
        if not self.is_reinstalled(package):
            return self.find_old(self.folders[package] / name) if package in self.folders else None
        if self.parsed_base and (self.parsed_base / PACKAGES_FOLDER / package).is_dir():
            return self.parsed_base / PACKAGES_FOLDER / package / name
        return None

    def is_reinstalled(self, package: str) -> bool:
        """Return True if the base may have another version of this package, or lacks it, or alone has it."""
        if package in self.changed_files or not self.versions:
            return False
        if package in self.versions:
            return True
        # A package that nothing names may be what another needs, or may call itself otherwise than its address does.
        return all(package != request.likely_name for requests in self._compared_requests for request in requests)

    @cached_property
    def versions(self) -> Mapping[str, PackageVersions]:
        """The packages that the branch adds, removes or asks another version of, by their likely names."""
        old, new = self._compared_requests
        changes = {}
        for request in sorted(old ^ new):
            name = request.likely_name
            changes[name] = PackageVersions(_find_version(old, name), _find_version(new, name))
        return changes

    @cached_property
    def _compared_requests(self) -> tuple[frozenset[Request], frozenset[Request]]:
        """What each side installs: by the lock files if those show a change, and otherwise by what is asked for."""
        old, new = self._old_requests, self._new_requests
        if old.locked and new.locked and old.locked != new.locked:
            return old.locked, new.locked
        return old.asked, new.asked

    def _find_changed_files(self, folder: Path) -> set[Path]:
        """Return the changed files of one project or package, and export the base's version of each."""
        changed = self._compare(list_top_files(folder))
        old_folders = list_source_folders(folder, read_mapping(self.find_old(folder / PROJECT_FILE)))
        return changed | self._compare([*old_folders, *list_sources(folder)])

    def _compare(self, paths: list[Path]) -> set[Path]:
        commit = self.base.commit
        on_disk = list_source_files(paths)
        # A link may lead to files elsewhere in the repository.
        starts = tuple(map(str, paths))
        paths = [*paths, *(Path(file) for file in on_disk if not file.startswith(starts))]
        added = (Path(file) for file in set(on_disk) - commit.list_files(paths))
        altered = set(map(Path, commit.list_altered(paths)))
        commit.export([file for file in altered - self._changed if file.suffix not in _SEED_SUFFIXES], self._scratch)
        changed = altered.union(file for file in added if file.is_relative_to(commit.root))
        changed.update(list(_list_behind_links(changed)))
        self._changed |= changed
        return changed


def read_text(file: Path) -> str:
    """Return a file's text with LF line endings, or nothing if it is absent or too large."""
    with suppress(OSError):
        if file.stat().st_size <= MAX_FILE_BYTES:
            return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def _list_behind_links(files: set[Path]) -> Iterator[Path]:
    """Return all that the links among these changed files lead to, since to the project it is new."""
    return map(Path, list_source_files(file for file in files if file.is_symlink()))


def _find_version(requests: frozenset[Request], name: str) -> str | None:
    return min((request.version for request in requests if request.likely_name == name), default=None)
