"""The check of whether the project's files have changed since its manifest was written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from manifest_guard.files import real_path, relative_path
from manifest_guard.findings import Finding
from manifest_guard.project.discovery import DEFAULT_PATHS, PROJECT_FILE
from manifest_guard.project.invocation import Invocation
from manifest_guard.results.sentences import as_command, say
from manifest_guard.rules.state import MANIFEST_STALE
from manifest_guard.words import count_noun

# The files at the top of a project that bear on its manifest.
_TOP_FILES = (PROJECT_FILE, "packages.yml", "dependencies.yml", "selectors.yml")
_PARSED_SUFFIXES = (".sql", ".py", ".yml", ".yaml", ".csv", ".md", ".jinja", ".j2")
# A file counts as newer than the manifest only if it is newer by more than this.
_CLOCK_SLACK_SECONDS = 0.5
_DBT_PARSE = as_command("dbt parse")
_PARSE_AGAIN = say("Run {}.", _DBT_PARSE)


class FileCopies(Protocol):
    """A look-up of what a manifest holds of the project's files, each by its path in the project."""

    def names(self) -> Iterable[str]:
        """Return the files from which the manifest's nodes were parsed."""

    def is_unchanged(self, file: str) -> bool | None:
        """Return whether the manifest's copy of a file matches the file, or None if it has no copy."""


def check_staleness(manifest: Path, invocation: Invocation, copies: FileCopies | None = None) -> Iterator[Finding]:
    """Yield at most one finding, if a file of the project changed, moved or went after the manifest was written.

    Only the manifest in the target path is checked: any other may be old on purpose. File times decide which files are
    suspect. Where `copies` has a copy of such a file, its text decides instead.
    """
    if real_path(manifest).parent != real_path(invocation.resolve_setting("target_path").value):
        return
    root = invocation.project_dir
    files, folders = _list_files_and_folders(invocation)
    times = dict(_read_modified_times(files))
    written_at = manifest.stat().st_mtime + _CLOCK_SLACK_SECONDS
    newer_files = _list_newer_files(times, written_at, root)
    # A checkout gives every file a new time, so the times then prove little.
    is_fresh_checkout = len(times) > 1 and len(newer_files) == len(times)

    matches_copy: dict[str, bool | None] = dict.fromkeys(newer_files)  # None stands for a file with no copy.
    if copies:
        matches_copy = {file: copies.is_unchanged(file) for file in newer_files}
    if is_fresh_checkout:
        changed = [file for file in newer_files if matches_copy[file] is False]
    else:
        changed = [file for file in newer_files if matches_copy[file] is not True]
    if changed:
        yield _report_changed_files(changed)
        return

    # Moving or deleting a file changes only the time of its folder.
    if copies and (is_fresh_checkout or any(time > written_at for _, time in _read_modified_times(folders))):
        for file in copies.names():
            if not os.path.lexists(root / file):
                message = f"{file} was moved or deleted after the manifest was written"
                yield MANIFEST_STALE.finding(message, _PARSE_AGAIN)
                return

    if is_fresh_checkout:
        message = "every file of the project is newer than the manifest"
        if any(matches_copy.values()):
            message += "; its SQL is unchanged, but its YAML cannot be compared"
        help = say("Unless this is a fresh checkout, run {}.", _DBT_PARSE)
        yield MANIFEST_STALE.finding(message, help, severity="note")


def _report_changed_files(files: list[str]) -> Finding:
    """Return the finding that names the last of the files, which is the newest, and counts the others."""
    subject = files[-1]
    if len(files) > 1:
        subject += f" and {count_noun(len(files) - 1, 'other file')}"
    return MANIFEST_STALE.finding(f"{subject} changed after the manifest was written", _PARSE_AGAIN)


def _list_newer_files(times: dict[str, float], written_at: float, root: Path) -> list[str]:
    """Return the files that were modified after `written_at`, oldest first, as paths relative to the project."""
    newer = [path for path, time in times.items() if time > written_at]
    newer.sort(key=lambda path: times[path])
    return [Path(relative_path(Path(path), root)).as_posix() for path in newer]


def _list_files_and_folders(invocation: Invocation) -> tuple[list[str], list[str]]:
    """Return the files that dbt may parse, and the folders searched. Hidden ones and the target path are left out."""
    target = str(invocation.resolve_setting("target_path").value)
    files = [str(invocation.project_dir / name) for name in _TOP_FILES]
    folders = []
    for top in _list_parsed_folders(invocation):
        for folder, subfolders, names in os.walk(top):
            folders.append(folder)
            prefix = folder + os.sep
            # Editing this list in place keeps the walk out of the folders that are dropped.
            subfolders[:] = [name for name in subfolders if name[0] != "." and prefix + name != target]
            files += [prefix + name for name in names if name.endswith(_PARSED_SUFFIXES) and name[0] != "."]
    return files, folders


def _list_parsed_folders(invocation: Invocation) -> list[Path]:
    """Return the project's folders of models, macros, seeds and so on."""
    folders = []
    for key, default in DEFAULT_PATHS.items():
        names = invocation.project.get(key)
        if not isinstance(names, list):
            names = [default]
        folders += [invocation.project_dir / str(name) for name in names]
    return folders


def _read_modified_times(paths: Iterable[str]) -> Iterator[tuple[str, float]]:
    """Yield each path that exists, with the time at which it was last modified."""
    for path in paths:
        with suppress(OSError):
            # Making a Path for each of 10,000 files would cost more than the stat.
            yield path, os.stat(path).st_mtime  # noqa: PTH116
