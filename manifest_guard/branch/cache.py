"""Keeps what dbt has parsed in the user's cache folder.

An entry is a folder that is filled under another name and then renamed, so no run ever sees half of one. Its name is a
digest of all that can change its manifest. That takes two steps, since the environment variables that count are known
only from the files that were parsed: the first half of the name finds the entry, and the entry lists those variables.
"""

import hashlib
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import orjson
import platformdirs

from manifest_guard.branch.sources import list_source_files

MOST_ENTRIES = 32
MOST_BYTES = 1024**3

# An entry of another version is never found, and so is evicted in time.
_FORMAT_VERSION = "1"
_INDEX_FILE = "entry.json"
_DRAFT_PREFIX = "draft-"
_ABANDONED_AFTER_SECONDS = 3600
# The two entries of the last run stay, whatever their size.
_FEWEST_ENTRIES = 2

_EVERY_VARIABLE = "*"
# The group is the name in `env_var('NAME')`. It is empty where Jinja computes the name, or passes `env_var` on.
_ENV_VAR_CALL = re.compile(rb"""\benv_var\b(?:\s*\(\s*\\?['"]+(\w+)\\?['"]+\s*[,)])?""")
# dbt, and the programs that choose a Python for it, read variables that start in these ways.
_ALWAYS_READ = ("DBT_", "PYTHONPATH", "PYENV_", "ASDF_", "CONDA_PREFIX")
# A shell changes these from one command to the next.
_PASSING = ("_", "OLDPWD", "PWD", "SHLVL", "COLUMNS", "LINES")


class ParseCache:
    """The entries in the user's cache folder. Where that cannot be read or written, nothing is found or kept."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` is the one in which dbt runs."""
        self.folder = platformdirs.user_cache_path("manifest-guard", appauthor=False) / "parsed"
        self._environment = environment

    def find(self, key: Sequence[str]) -> Path | None:
        """Return the folder that was stored under this key in the same environment, if it is there and whole."""
        for entry in self._list_entries(f"{_digest(key)}-*"):
            try:
                index = orjson.loads((entry / _INDEX_FILE).read_bytes())
                if entry.name != self._name_entry(key, index["variables"]):
                    continue
                is_whole = index["checksum"] == _checksum(entry)
            except (OSError, ValueError, LookupError, TypeError):
                is_whole = False
            if not is_whole:
                shutil.rmtree(entry, ignore_errors=True)
                continue
            with suppress(OSError):
                os.utime(entry)  # The entry that was used longest ago is evicted first.
            return entry
        return None

    def store(self, key: Sequence[str], folder: Path, variables: Sequence[str]) -> None:
        """Keep a copy of a folder. `variables` are what `find_variables` gave for the files behind it."""
        # If another run has stored the same entry first, the renaming fails, and that entry is as good.
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # A manifest may hold what `env_var` gave.
            with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=self.folder) as scratch:
                draft = Path(shutil.copytree(folder, Path(scratch, "entry")))
                (draft / _INDEX_FILE).write_bytes(orjson.dumps({"variables": variables, "checksum": _checksum(draft)}))
                draft.rename(self.folder / self._name_entry(key, variables))
        with suppress(OSError):
            self._evict()

    def forget(self, key: Sequence[str]) -> None:
        """Remove what was stored under this key."""
        for entry in self._list_entries(f"{_digest(key)}-*"):
            shutil.rmtree(entry, ignore_errors=True)

    def _name_entry(self, key: Sequence[str], variables: Sequence[str]) -> str:
        settings = []
        for name, value in sorted(self._environment.items()):
            may_be_read = name in variables or (_EVERY_VARIABLE in variables and name not in _PASSING)
            if may_be_read or name.startswith(_ALWAYS_READ):
                settings.append(f"{name}={value}")
        return f"{_digest(key)}-{_digest([*key, *settings])}"

    def _list_entries(self, pattern: str) -> list[Path]:
        try:
            return list(self.folder.glob(pattern))
        except OSError:
            return []

    def _evict(self) -> None:
        """Remove the entries past the bounds, and the drafts of runs that were killed."""
        count = size = 0
        for entry in sorted(self._list_entries("*"), key=lambda entry: -entry.stat().st_mtime_ns):
            if entry.name.startswith(_DRAFT_PREFIX):
                is_evicted = time.time() - entry.stat().st_mtime > _ABANDONED_AFTER_SECONDS
            else:
                count += 1
                size += sum(Path(file).stat().st_size for file in list_source_files([entry]))
                is_evicted = count > MOST_ENTRIES or (size > MOST_BYTES and count > _FEWEST_ENTRIES)
            if is_evicted:
                shutil.rmtree(entry, ignore_errors=True)


def find_variables(paths: Iterable[Path]) -> list[str]:
    """Return the environment variables that the files at or under these paths may read."""
    names: set[str] = set()
    for file in list_source_files(paths):
        if file.endswith(".csv"):
            continue
        with suppress(OSError):
            content = Path(file).read_bytes()
            names.update(name.decode() or _EVERY_VARIABLE for name in _ENV_VAR_CALL.findall(content))
            if Path(file).name == ".env":
                # The shell wins over a line of this file, and a line may hold another variable's value.
                names.update(name.decode() for name in re.findall(rb"\w+(?=[ \t]*=)|(?<=\$)\w+|(?<=\$\{)\w+", content))
    return sorted(names)


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256(ascii([_FORMAT_VERSION, *texts]).encode()).hexdigest()[:32]


def _checksum(entry: Path) -> int:
    """Return a checksum of an entry's files, but for its index."""
    checksum = 0
    for file in map(Path, list_source_files([entry])):
        if file.name != _INDEX_FILE:
            with file.open("rb") as opened:
                while chunk := opened.read(1024**2):
                    checksum = zlib.crc32(chunk, checksum)
    return checksum
