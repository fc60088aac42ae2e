"""The files of one commit, with those of its submodules: which there are, which differ now, and copies of them."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from manifest_guard.branch.git import find_commit, run_git
from manifest_guard.errors import GuardError

_SUBMODULE_MODE = "160000"


class Commit:
    """A commit of the repository whose working tree is at `root`. A path here is an absolute one in that tree."""

    def __init__(self, root: Path, commit_id: str) -> None:
        self.root = root
        self.id = commit_id
        self._submodules: dict[str, Commit | None] = {}

    def has_file(self, path: Path) -> bool:
        """Return True if the commit has a file at this path."""
        return any(path == commit.root / name for commit, names in self._select([path]) for name in names)

    def list_files(self, paths: Collection[Path]) -> set[str]:
        """Return the commit's files at or under these paths."""
        return {commit._locate(name) for commit, names in self._select(paths) for name in names}

    def list_altered(self, paths: Collection[Path]) -> set[str]:
        """Return those of the commit's files at or under these paths that the working tree lacks or has changed."""
        return {commit._locate(name) for commit, names in self._select(paths) for name in commit._altered & set(names)}

    def export(self, paths: Collection[Path], folder: Path) -> list[Path]:
        """Write the files at or under these paths to their `mirror_path` in a folder, and return those paths.

        A temporary index lets git write them as a checkout would, with the same line endings and filters.
        `git archive` would leave out what is marked `export-ignore`.
        """
        written = []
        for commit, names in self._select(paths):
            entries = b"".join(os.fsencode(f"{commit._entries[name]}\t{name}\0") for name in names)
            with tempfile.TemporaryDirectory(prefix="manifest-guard-") as scratch:
                index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
                run_git(commit.root, "update-index", "-z", "--index-info", stdin=entries, variables=index)
                prefix = f"--prefix={mirror_path(commit.root, folder).as_posix()}/"
                run_git(commit.root, "checkout-index", "--all", "--force", prefix, variables=index)
            written += [commit.root / name for name in names]
        return written

    def _locate(self, name: str) -> str:
        # Making a Path for each of 10,000 files would cost more than asking git.
        return os.path.normpath(f"{self.root}/{name}")

    def _select(self, paths: Collection[Path]) -> Iterator[tuple["Commit", list[str]]]:
        """Yield this commit, and that of each submodule, with the names of its files at or under these paths."""
        wanted = {path.relative_to(self.root).as_posix() for path in paths if path.is_relative_to(self.root)}
        prefixes = tuple(f"{name}/" for name in wanted)
        if any(self.root.is_relative_to(path) for path in paths):
            prefixes = ("",)
        names = [name for name in self._entries if name in wanted or name.startswith(prefixes)]
        if files := [name for name in names if name not in self._submodule_ids]:
            yield self, files
        for name in self._submodule_ids:
            is_needed = name in names or any(prefix.startswith(f"{name}/") for prefix in prefixes)
            if is_needed and (submodule := self._open_submodule(name)):
                yield from submodule._select(paths)

    def _open_submodule(self, name: str) -> "Commit | None":
        """Return the commit that a submodule has here, or None if the working tree has not checked it out either."""
        if name not in self._submodules:
            root, commit_id = self.root / name, self._submodule_ids[name]
            is_checked_out = (root / ".git").exists()
            if is_checked_out and find_commit(root, commit_id):
                self._submodules[name] = Commit(root, commit_id)
            elif is_checked_out:
                raise GuardError(
                    f"the base needs commit {commit_id[:7]} of the submodule {name}, which this clone lacks. "
                    f"Run `git fetch origin {commit_id}` in it."
                )
            elif root.is_dir() and not any(root.iterdir()):
                self._submodules[name] = None
            else:
                raise GuardError(f"the base needs the submodule {name}, which this branch lacks. Use --state alone.")
        return self._submodules[name]

    @cached_property
    def _entries(self) -> dict[str, str]:
        """The mode, type and id of each file and submodule, as one text, by its name."""
        lines = run_git(self.root, "ls-tree", "-r", "-z", self.id).split("\0")[:-1]
        return {name: entry for entry, _, name in (line.partition("\t") for line in lines)}

    @cached_property
    def _submodule_ids(self) -> dict[str, str]:
        return {name: entry.split()[2] for name, entry in self._entries.items() if entry.startswith(_SUBMODULE_MODE)}

    @cached_property
    def _altered(self) -> set[str]:
        """The names of the files that differ in the working tree."""
        index = self.root / run_git(self.root, "rev-parse", "--git-path", "index").removesuffix("\n")
        with tempfile.TemporaryDirectory(prefix="manifest-guard-") as scratch:
            # `git diff` writes to the index when a file has a new time, so it gets a copy.
            copy = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
            if index.exists():
                shutil.copy2(index, copy["GIT_INDEX_FILE"])
            options = ("--name-only", "-z", "--no-renames", "--ignore-submodules")
            return set(run_git(self.root, "diff", *options, self.id, "--", variables=copy).split("\0"))


def mirror_path(path: Path, folder: Path) -> Path:
    """Return where a folder keeps its copy of a path. All of the path is repeated, so `../` leads to the same place."""
    return folder / path.relative_to(path.anchor)
