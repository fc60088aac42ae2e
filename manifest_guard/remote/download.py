"""Writing a download to disk as the plain JSON that dbt reads."""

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

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def report_progress(name: str, done: int, total: int) -> None:
    if total > MAX_FILE_BYTES:
        raise _too_large()
    if listener := progress_listener.get():
        listener(name, done, total)


def save(chunks: Iterator[bytes], file: BinaryIO) -> None:
    """Replace what `file` holds. Storage may serve gzip whatever the name and the headers say, so the bytes decide.

    Raises MalformedManifest as soon as it is plain that they are no JSON object.
    """
    file.seek(0)
    file.truncate()
    body = io.BufferedReader(_Chunks(chunks))
    read = gzip.GzipFile(fileobj=body).read if body.peek().startswith(_GZIP_MAGIC) else body.read
    try:
        chunk = read(_CHUNK_BYTES)
        if not chunk.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
            raise diagnose_non_object(chunk[:2048])
        while chunk:
            file.write(chunk)
            if file.tell() > MAX_FILE_BYTES:
                raise _too_large()
            chunk = read(_CHUNK_BYTES)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise MalformedManifest("corrupt", f"the file is not sound gzip: {error}", AGAIN) from None
    file.flush()


def _too_large() -> GuardError:
    return GuardError(f"the download is over the limit of {MAX_FILE_BYTES >> 30} GiB")


# Why a manifest could not be had.


Cause = Literal["denied", "no-manifest", "ci-job", "storage-blocked", "rate-limited", "failed"]


class FetchFailure(Exception):
    """Its text is safe to print. `dbt_code` is what dbt v2 logs in the same plight."""

    def __init__(self, cause: Cause, message: str, help: str = "", dbt_code: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.help = help
        self.dbt_code = dbt_code


def tls_help(variable: str = "SSL_CERT_FILE") -> str:
    return f"If your network inspects TLS, set {variable} to a PEM file that holds your company's root certificate."


def causes_of(error: BaseException | None) -> list[BaseException]:
    """`error`, and each exception that led to it. Network libraries wrap the telling one several times."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain
