"""A manifest named by the user: a file, a folder, a `.gz` or standard input."""

import gc
import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import diagnosis
from manifest_guard.manifest.reading.batch import MAX_FILE_BYTES, Batch, MalformedManifest
from manifest_guard.manifest.reading.stream import Vouches, read_batches

# Told the name of the file being read, the bytes done and the bytes in all.
progress_listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("progress_listener", default=None)


class ManifestFile:
    """A manifest that can be streamed any number of times. `name` is what to call it; `path` is where its bytes are."""

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name
        self._identity: tuple[int, int, int] | None = None

    def batches(self, vouches: Vouches | None = None) -> Iterator[Batch]:
        """Stream the entries, or raise MalformedManifest at the first bad byte.

        `vouches` says which stretches of the file are known to be sound, so that they need no check for quirks.
        """
        listener = progress_listener.get()
        try:
            with self.path.open("rb") as file, self._unchanged(file):
                size = os.fstat(file.fileno()).st_size
                read = gzip.GzipFile(fileobj=file).read if self.path.suffix == ".gz" else file.read
                for batch in read_batches(read, vouches=vouches):
                    if listener:
                        listener(self.name, file.tell(), size)
                    yield batch
        except EOFError:
            message = f"the gzip file is truncated: it ends at byte {size}"
            raise MalformedManifest("corrupt", message, diagnosis.AGAIN) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            message = f"the file is named .gz but is not sound gzip: {error}"
            raise MalformedManifest("corrupt", message, f"If it is plain JSON, rename it. {diagnosis.AGAIN}") from None
        except OSError as error:
            raise GuardError(f"cannot read {self.name}: {error.strerror}") from error
        except GuardError as error:
            raise GuardError(f"{self.name}: {error}") from None

    @contextmanager
    def _unchanged(self, file: IO[bytes]) -> Iterator[None]:
        """Raise GuardError if the file changes within the block, or has since an earlier pass.

        No verdict may mix two files. A rewrite in place also explains any fault that was met on the way.
        """
        self._require_same(file)
        try:
            yield
        except Exception:
            self._require_same(file)
            raise
        self._require_same(file)

    def _require_same(self, file: IO[bytes]) -> None:
        status = os.fstat(file.fileno())
        identity = status.st_ino, status.st_size, status.st_mtime_ns
        if self._identity not in (None, identity):
            raise GuardError("the file changed while it was being read. Run again once dbt has finished.")
        self._identity = identity

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """The `metadata` section, or nothing. dbt writes it first; anywhere else it costs a pass of its own."""
        return next((batch.entries for batch in self.batches() if batch.section == "metadata"), {})


@contextmanager
def open_manifest(argument: str | os.PathLike[str]) -> Iterator[ManifestFile]:
    """Find the manifest that a command-line argument names. Raises GuardError if there is none."""
    path = Path(argument)
    with ExitStack() as stack:
        if argument == "-":
            if sys.stdin is None:
                raise GuardError("the manifest is to come from standard input, which is closed")
            yield ManifestFile(_save_pipe(sys.stdin.buffer, stack), "-")
            return
        if "://" in os.fspath(argument):
            raise GuardError(f"{argument} is not a file. Download it with `manifest-guard fetch`.")
        if path.is_dir():
            path /= "manifest.json"
        if not path.exists():
            raise GuardError(f"no manifest at {path}. Run `dbt parse` first, or name the file.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise GuardError(f"{path} is over the limit of {MAX_FILE_BYTES >> 30} GiB")
        on_disk = path
        if not path.is_file():  # It is a named pipe, such as the shell makes of `<(...)`.
            on_disk = _save_pipe(stack.enter_context(path.open("rb")), stack)
        yield ManifestFile(on_disk, str(path))


def _save_pipe(pipe: IO[bytes], stack: ExitStack) -> Path:
    """Copy a pipe to a temporary file, which lasts until `stack` closes. A manifest is read more than once."""
    import tempfile

    path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-"))) / "manifest.json"
    try:
        copy_within_limit(pipe, path, "the piped manifest")
    except OSError as error:
        raise GuardError(f"cannot keep the piped manifest in {path.parent.parent}: {error.strerror}") from error
    return path


def copy_within_limit(stream: Any, path: Path, name: str) -> None:
    """Copy a stream to a file, and raise GuardError once it passes the limit on a manifest's size."""
    with path.open("wb") as file:
        while chunk := stream.read(1 << 20):
            file.write(chunk)
            if file.tell() > MAX_FILE_BYTES:
                raise GuardError(f"{name} is over the limit of {MAX_FILE_BYTES >> 30} GiB")


@contextmanager
def paused_gc() -> Iterator[None]:
    """Pause the garbage collector for a pass over a manifest.

    Parsed JSON has no cycles, yet looking for them costs more than the parsing.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
