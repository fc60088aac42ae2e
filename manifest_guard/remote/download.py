"""What every kind of download shares: writing the bytes to disk as plain JSON, and saying why that failed."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.manifest.reading.batch import MAX_FILE_BYTES
from manifest_guard.manifest.reading.diagnosis import AGAIN, diagnose_non_object
from manifest_guard.manifest.reading.manifest_file import progress_listener

FailureCause = Literal["denied", "no-manifest", "ci-job", "storage-blocked", "rate-limited", "failed"]
"""Why a manifest could not be had. Each cause is reported under a rule of its own."""

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20
# How much of a download that is no JSON object is looked at, to say what it is instead.
_DIAGNOSED_BYTES = 2048


class FetchFailure(Exception):
    """A download that failed. Its text is safe to print, and `dbt_code` is what dbt v2 logs for the same failure."""

    def __init__(self, cause: FailureCause, message: str, help: str = "", dbt_code: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.help = help
        self.dbt_code = dbt_code


def save_download(chunks: Iterator[bytes], file: BinaryIO) -> None:
    """Replace what `file` holds with a download, unpacked if it is gzip.

    Raise MalformedManifest as soon as it is plain that the bytes are no JSON object.
    """
    file.seek(0)
    file.truncate()
    body = io.BufferedReader(_ChunkReader(chunks))
    # Storage may serve gzip whatever the name and the headers say, so the bytes decide.
    is_gzip = body.peek().startswith(_GZIP_MAGIC)
    read = gzip.GzipFile(fileobj=body).read if is_gzip else body.read
    try:
        chunk = read(_CHUNK_BYTES)
        if not chunk.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
            raise diagnose_non_object(chunk[:_DIAGNOSED_BYTES])
        while chunk:
            file.write(chunk)
            _require_size_within_limit(file.tell())
            chunk = read(_CHUNK_BYTES)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise MalformedManifest("corrupt", f"the file is not sound gzip: {error}", AGAIN) from None
    file.flush()


def report_progress(name: str, done: int, total: int) -> None:
    """Report how many bytes have come, of `total` or of 0 if that is unknown. Raise GuardError if it is too large."""
    _require_size_within_limit(total)
    if listener := progress_listener.get():
        listener(name, done, total)


def advise_on_tls(variable: str = "SSL_CERT_FILE") -> str:
    """Return the help for a certificate that is not trusted. `variable` is the one that names the trusted ones."""
    return f"If your network inspects TLS, set {variable} to a PEM file that holds your company's root certificate."


def list_error_chain(error: BaseException | None) -> list[BaseException]:
    """Return an error and each one that led to it. Network libraries wrap the telling one several times."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _require_size_within_limit(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise GuardError(f"the download is over the limit of {MAX_FILE_BYTES >> 30} GiB")


class _ChunkReader(io.RawIOBase):
    """A stream that reads from an iterator of bytes, since `gzip` takes only a stream."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)  # An empty chunk would look like the end.
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        """Return True, without which `BufferedReader` refuses the stream."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Copy as much of the current chunk as fits, and return the number of bytes, which is 0 at the end."""
        if not self._unread:
            self._unread = memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size
