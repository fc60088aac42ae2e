"""Why a seed's checksum differs. It is the hash of the file as the writer read it, or for a large one its path."""

import hashlib

from manifest_guard.changes.causes.explanation import (
    EDIT,
    NEW_STATE,
    OTHER_LINE_ENDINGS,
    SAME_WRITER,
    USE_LF,
    Explanation,
)
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.catalogue import Engine
from manifest_guard.manifest.entry import RawEntry, at, text
from manifest_guard.results.changes import Cause

_LARGEST_READ = 32 << 20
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


def seed_verdict(pair: Pair, old: RawEntry, new: RawEntry) -> Explanation:
    by_path = [at(entry, ("checksum", "name")) == "path" for entry in (old, new)]
    before, after = _digest(old), _digest(new)
    if all(by_path):
        return (
            Explanation("environment", _BACKSLASHES) if before.replace("\\", "/") == after.replace("\\", "/") else EDIT
        )
    if any(by_path):
        return Explanation("unknown", _NOW_HASHED if by_path[0] else _NOW_BY_PATH)
    keeps_crlf = [_hashes_crlf(writer) for writer in pair.writers]
    if not any(keeps_crlf):
        return EDIT
    if (content := _content(pair, new)) is not None:
        as_lf = content.replace(b"\r\n", b"\n")
        forms = {_sha256(form) for form in (content, as_lf, as_lf.replace(b"\n", b"\r\n"))}
        if after in forms and before not in forms:
            return EDIT
        if after in forms:
            is_writers = not all(keeps_crlf) and as_lf != content
            return Explanation("engine", _HASHED_OTHERWISE) if is_writers else OTHER_LINE_ENDINGS
    if not all(keeps_crlf):
        return Explanation("unknown", _HASH_OR_EDIT)
    return Explanation("unknown", _CHECKOUT_OR_EDIT) if pair.other_line_endings else EDIT


def matches_older_hash(pair: Pair, old: RawEntry, new: RawEntry) -> bool:
    """Whether the engine, on hashing the file again as older ones did, gets the state's checksum."""
    is_on_windows = "\\" in text(new.get("original_file_path"))
    if pair.engine.family != "v2" and not (pair.engine.since("1.12") and is_on_windows):
        return False
    content = _content(pair, new)
    return (
        content is not None
        and _sha256(content) == _digest(old)
        and _sha256(content.replace(b"\r\n", b"\n")) == _digest(new)
    )


def _hashes_crlf(writer: Engine) -> bool:
    return writer.family == "v1" and not writer.since("1.12")


def _digest(entry: RawEntry) -> str:
    return text(at(entry, ("checksum", "checksum")))


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content.strip()).hexdigest()


def _content(pair: Pair, entry: RawEntry) -> bytes | None:
    path = pair.files.path(entry)
    try:
        return path.read_bytes() if path and path.is_file() and path.stat().st_size <= _LARGEST_READ else None
    except (OSError, ValueError):
        return None
