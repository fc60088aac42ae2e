"""Lists the files that dbt reads when it parses a project, and tells whether they have changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from manifest_guard.manifest.entry import strings
from manifest_guard.project.discovery import DEFAULT_PATHS, NOT_SOURCES, PROJECT_FILE, VARS_FILE, read_mapping

LOCK_FILE = "package-lock.yml"
REQUEST_FILES = ("packages.yml", "dependencies.yml")
TOP_FILES = (PROJECT_FILE, VARS_FILE, *REQUEST_FILES, LOCK_FILE, "selectors.yml", "catalogs.yml", ".dbtignore")

# dbt reads these folders too, unless `dbt_project.yml` names others. They hold no models or macros.
_OTHER_DEFAULT_PATHS = {"osi-paths": ["osi", "OSI"], "check-paths": ["checks"]}
# dbt does not look inside a larger seed, and reading it would be slow, so its size and time stand for its content.
_MOST_BYTES_DIGESTED = 1024**2


def list_sources(project: Path) -> list[Path]:
    """Return the files and folders that dbt reads of one project or package. They need not exist."""
    return [*list_top_files(project), *list_source_folders(project, read_mapping(project / PROJECT_FILE))]


def list_top_files(project: Path) -> list[Path]:
    """Return the files that dbt reads in the project's own folder."""
    return [project / name for name in TOP_FILES]


def list_source_folders(project: Path, config: Mapping[Any, Any]) -> list[Path]:
    """Return the folders that dbt searches, given the project's `dbt_project.yml`. Some may be outside it."""
    settings: dict[str, Any] = {key: [folder] for key, folder in DEFAULT_PATHS.items()} | _OTHER_DEFAULT_PATHS
    settings |= {key: value for key, value in config.items() if str(key).endswith("-paths") and value is not None}
    settings.pop("asset-paths", None)  # Only `dbt docs` reads those.
    folders = []
    for names in settings.values():
        # Jinja may name any folder.
        folders += [project if "{" in name else Path(os.path.normpath(project / name)) for name in strings(names)]
    return list(dict.fromkeys(folders))


def walk_sources(paths: Iterable[Path]) -> Iterator[tuple[str, bool]]:
    """Yield each file, link and folder at or under these paths, with whether it is a folder.

    A link is not followed, but what it leads to is walked in its own place.
    """
    pending = [str(path) for path in paths]
    seen = set()
    while pending:
        path = pending.pop()
        if path in seen:
            continue
        seen.add(path)
        # These work on texts, since making a Path for each of 10,000 files would cost more than the walk.
        if os.path.islink(path):  # noqa: PTH114
            pending.append(os.path.realpath(path))
            yield path, False
        elif os.path.isfile(path):  # noqa: PTH113
            yield path, False
        elif os.path.isdir(path):  # noqa: PTH112
            pending += [f"{path}{os.sep}{name}" for name in _list_folder(path)]
            yield path, True


def list_source_files(paths: Iterable[Path]) -> list[str]:
    """Return each file and link at or under these paths, in order."""
    return sorted(path for path, is_folder in walk_sources(paths) if not is_folder)


def digest_sources(paths: Iterable[Path]) -> str:
    """Return a digest of the names and the content of all the files at or under these paths."""
    digest = hashlib.sha256()
    for file in list_source_files(paths):
        digest.update(os.fsencode(file) + b"\0")
        with suppress(OSError), open(file, "rb") as opened:  # noqa: PTH123
            status = os.fstat(opened.fileno())
            digest.update(f"{status.st_size}\0".encode())
            if status.st_size > _MOST_BYTES_DIGESTED:
                digest.update(f"{status.st_mtime_ns}\0".encode())
            else:
                digest.update(opened.read())
    return digest.hexdigest()


def has_newer_source(paths: Iterable[Path], time_ns: int) -> bool:
    """Return True if a file at or under these paths changed after that time. One that went changes its folder."""
    return any(os.lstat(path).st_mtime_ns > time_ns for path, _ in walk_sources(paths))


def has_changed_since(paths: Iterable[Path], time_ns: int) -> bool:
    """Return True if a file was written or moved after that time, whatever time of modification it was given."""
    return any(os.lstat(path).st_ctime_ns > time_ns for path, _ in walk_sources(paths))


def _list_folder(folder: str) -> list[str]:
    """Return the names in a folder. Of a whole project's, what dbt and other tools have put there is left out."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    if "pyvenv.cfg" in names:
        return []
    if PROJECT_FILE in names:
        return [name for name in names if name not in (*NOT_SOURCES, "logs") and not name.startswith(".")]
    return [name for name in names if name not in (".git", "__pycache__")]
