"""Why a seed's checksum differs.

The checksum is the hash of the file as the writer read it, and dbt before 1.12 hashes CRLF as it is. For a file over
the size limit, the checksum is only its path.
"""

import hashlib
from pathlib import Path

from manifest_guard.changes.causes.explanation import (
    EDIT,
    NEW_STATE,
    OTHER_LINE_ENDINGS,
    SAME_WRITER,
    USE_LF,
    Explanation,
)
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import own_file_of
from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import RawEntry, at, text
from manifest_guard.results.changes import Cause

_MOST_BYTES_READ = 32 * 1024 * 1024
_BACKSLASHES = Cause(
    "windows-path",
    "a seed over the size limit is compared by its path, which Windows spells with backslashes",
    "write both manifests on the same kind of system",
)
_NOW_HASHED = Cause(
    "seed-size-limit", "the state has only its path: it was over the size limit, and is not now", NEW_STATE
)
_NOW_BY_PATH = Cause("seed-size-limit", "it is now over the size limit, so dbt keeps only its path", NEW_STATE)
_HASHED_OTHERWISE = Cause(
    "seed-line-endings", "the file has CRLF line endings, which only dbt before 1.12 hashes", SAME_WRITER
)
_HASH_OR_EDIT = _HASHED_OTHERWISE._replace(
    message="its rows changed, or it has CRLF line endings, which only dbt before 1.12 hashes"
)
_CHECKOUT_OR_EDIT = Cause("line-endings", "its rows changed, or only its line endings, as in other files", USE_LF)


def explain_seed(pair: Pair, old: RawEntry, new: RawEntry) -> Explanation:
    """Return why the two entries of a seed have different checksums."""
    was_by_path, is_by_path = is_known_by_path(old), is_known_by_path(new)
    if was_by_path and is_by_path:
        if checksum_of(old).replace("\\", "/") == checksum_of(new).replace("\\", "/"):
            return Explanation("environment", _BACKSLASHES)
        return EDIT
    if was_by_path:
        return Explanation("unknown", _NOW_HASHED)
    if is_by_path:
        return Explanation("unknown", _NOW_BY_PATH)
    return _explain_hashes(pair, old, new)


def is_known_by_path(seed: RawEntry) -> bool:
    """Return True for a seed over dbt's size limit, whose checksum is its path."""
    return bool(at(seed, ("checksum", "name")) == "path")


def matches_older_hash(pair: Pair, old: RawEntry, new: RawEntry) -> bool:
    """Return True if the engine, on hashing the file again as older ones did, gets the state's checksum.

    v2 always makes that second try. v1 makes it from 1.12, and only on Windows.
    """
    is_on_windows = "\\" in text(new.get("original_file_path"))
    hashes_again = pair.engine.family == "v2" or (pair.engine.is_at_least("1.12") and is_on_windows)
    if not hashes_again:
        return False
    content = read_seed(pair, new)
    if content is None:
        return False
    return _hash(content) == checksum_of(old) and _hash(content.replace(b"\r\n", b"\n")) == checksum_of(new)


def _explain_hashes(pair: Pair, old: RawEntry, new: RawEntry) -> Explanation:
    """Return whether two hashes differ by the rows or only by line endings. The file settles it, if it is at hand."""
    hashes_crlf = [_hashes_crlf(writer) for writer in pair.writers]
    if not any(hashes_crlf):
        return EDIT
    writers_disagree = not all(hashes_crlf)

    content = read_seed(pair, new)
    if content is not None:
        possible_hashes = list_checksums(content)
        # The file tells nothing unless it is the one that the local manifest was made from.
        if checksum_of(new) in possible_hashes:
            if checksum_of(old) not in possible_hashes:
                return EDIT
            if writers_disagree and b"\r\n" in content:
                return Explanation("engine", _HASHED_OTHERWISE)
            return OTHER_LINE_ENDINGS

    if writers_disagree:
        return Explanation("unknown", _HASH_OR_EDIT)
    if pair.has_other_line_endings:
        return Explanation("unknown", _CHECKOUT_OR_EDIT)
    return EDIT


def _hashes_crlf(writer: Engine) -> bool:
    """Return True if this dbt hashes a seed without first turning CRLF into LF."""
    return writer.family == "v1" and not writer.is_at_least("1.12")


def checksum_of(seed: RawEntry) -> str:
    """Return the hash of the seed's file, or for a large one its path."""
    return text(at(seed, ("checksum", "checksum")))


def list_checksums(content: bytes) -> set[str]:
    """Return the checksums that dbt may give to this content, in checkouts with either line ending."""
    with_lf = content.replace(b"\r\n", b"\n")
    return {_hash(content), _hash(with_lf), _hash(with_lf.replace(b"\n", b"\r\n"))}


def _hash(content: bytes) -> str:
    """Return the checksum that dbt gives to a file with this content."""
    return hashlib.sha256(content.strip()).hexdigest()


def read_seed(pair: Pair, seed: RawEntry) -> bytes | None:
    """Return the content of the seed's file, or None if it is missing, unreadable or too large."""
    # A manifest must not get us to quote a file from outside the project.
    if ".." in own_file_of(seed).split("/"):
        return None
    return _read_bounded(pair.files.find_path(seed))


def read_base_seed(pair: Pair, seed: RawEntry) -> bytes | None:
    """Return the content that the seed's file has at the base, or None if there is no base or no such file."""
    path = pair.files.find_path(seed)
    if not pair.branch or not path or pair.branch.is_reinstalled(text(seed.get("package_name"))):
        return None
    return _read_bounded(pair.branch.find_old_seed(path))


def _read_bounded(path: Path | None) -> bytes | None:
    try:
        if path and path.is_file() and path.stat().st_size <= _MOST_BYTES_READ:
            return path.read_bytes()
    except (OSError, ValueError):
        pass
    return None
