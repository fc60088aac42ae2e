"""Writing a file so that a failure leaves the old one whole."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from manifest_guard.errors import GuardError


def real_path(path: str | os.PathLike[str]) -> Path:
    """Return the path with every link followed. Unlike `Path.resolve`, this does not raise at a link to itself."""
    return Path(os.path.realpath(path))


def relative_path(path: Path, start: Path = Path()) -> str:
    """Return the way from `start` to a path. On Windows none leads to another drive, so there it is the full path."""
    try:
        return os.path.relpath(path, start)
    except ValueError:
        return str(path.absolute())


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path`, keeping its mode and owner, if the block ends without an exception.

    Its `name` is a real path, so a caller can flush it and check it before the swap.
    """
    target = real_path(path)
    draft = target.parent / f".{target.name}.{os.urandom(4).hex()}.tmp"
    try:
        if os.path.lexists(target) and not target.is_file():
            raise GuardError(f"cannot write {path}: it is not a regular file")
        if _is_open_stream(path):
            raise GuardError(f"cannot write {path}: it is an open stream of this run. Name a file of its own.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                _copy_owner_and_mode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise GuardError(f"cannot write {path}: {error.strerror or error}") from error


def _is_open_stream(path: Path) -> bool:
    """Return True for a path such as /dev/stdout under `>> log`, where replacing the file would lose the log."""
    if real_path(path.parent).match("/proc/*/fd") or real_path(path.parent) == Path("/dev/fd"):
        return True
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return False


def _copy_owner_and_mode(original: Path, draft: Path) -> None:
    status = original.stat()
    if hasattr(os, "chown"):
        with suppress(PermissionError):  # Anyone may choose among their own groups; only root gives a file away.
            os.chown(draft, -1, status.st_gid)
            os.chown(draft, status.st_uid, -1)
    draft.chmod(stat.S_IMODE(status.st_mode))
