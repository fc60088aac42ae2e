"""Whether the project has changed since its manifest was written."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from manifest_guard.files import real_path
from manifest_guard.findings import Finding
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.invocation import Invocation
from manifest_guard.rules.state import MANIFEST_STALE
from manifest_guard.words import count_noun

_TOP_FILES = (PROJECT_FILE, "packages.yml", "dependencies.yml", "selectors.yml")
_FOLDERS = {
    "model-paths": "models",
    "macro-paths": "macros",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "test-paths": "tests",
    "analysis-paths": "analyses",
    "function-paths": "functions",
}
_PARSED = (".sql", ".py", ".yml", ".yaml", ".csv", ".md", ".jinja", ".j2")
_CLOCK_SLACK_SECONDS = 0.5


class Contents(Protocol):
    """What a manifest holds of the project's files, each by its path in the project."""

    def names(self) -> Iterable[str]: ...
    def is_unchanged(self, file: str) -> bool | None: ...


def check_staleness(manifest: Path, invocation: Invocation, contents: Contents | None = None) -> Iterator[Finding]:
    """Only the manifest in the target path is held to the project: any other may be old on purpose.

    File times decide which files are suspect. Where `contents` has a copy of such a file, its text decides instead.
    """
    if real_path(manifest).parent != real_path(invocation.setting("target_path").value):
        return
    root = invocation.project_dir
    parsed, folders = _files_and_folders(invocation)
    times = dict(_modified_times(parsed))
    written = manifest.stat().st_mtime + _CLOCK_SLACK_SECONDS
    by_time = sorted((path for path, time in times.items() if time > written), key=times.__getitem__)
    newer = [Path(os.path.relpath(path, root)).as_posix() for path in by_time]
    is_fresh_checkout = len(newer) == len(times) > 1
    is_unchanged = {file: contents.is_unchanged(file) if contents else None for file in newer}
    if is_fresh_checkout:
        changed = [file for file in newer if is_unchanged[file] is False]
    else:
        changed = [file for file in newer if not is_unchanged[file]]
    if changed:
        others = f" and {count_noun(len(changed) - 1, 'other file')}" if len(changed) > 1 else ""
        yield MANIFEST_STALE.finding(
            f"{changed[-1]}{others} changed after the manifest was written", "Run `dbt parse`."
        )
        return
    # Moving a file leaves its own time as it was.
    if contents and (is_fresh_checkout or any(time > written for _, time in _modified_times(folders))):
        gone = (file for file in contents.names() if not os.path.lexists(root / file))
        if file := next(gone, None):
            message = f"{file} was moved or deleted after the manifest was written"
            yield MANIFEST_STALE.finding(message, "Run `dbt parse`.")
            return
    if is_fresh_checkout:
        message = "every file of the project is newer than the manifest"
        if any(is_unchanged.values()):
            message += "; its SQL is unchanged, but its YAML cannot be compared"
        yield MANIFEST_STALE.finding(message, "Unless this is a fresh checkout, run `dbt parse`.", severity="note")


def _files_and_folders(invocation: Invocation) -> tuple[list[str], list[str]]:
    root, target = invocation.project_dir, str(invocation.setting("target_path").value)
    paths = [str(root / name) for name in _TOP_FILES]
    walked = []
    for key, usual in _FOLDERS.items():
        folders = invocation.project.get(key)
        for folder in folders if isinstance(folders, list) else [usual]:
            for parent, children, files in os.walk(root / str(folder)):
                walked.append(parent)
                children[:] = [name for name in children if name[0] != "." and f"{parent}{os.sep}{name}" != target]
                paths += [f"{parent}{os.sep}{name}" for name in files if name.endswith(_PARSED) and name[0] != "."]
    return paths, walked


def _modified_times(paths: Iterable[str]) -> Iterator[tuple[str, float]]:
    for path in paths:
        with suppress(OSError):
            yield path, os.stat(path).st_mtime  # noqa: PTH116  (a Path for each of 10,000 files costs more than the stat)
