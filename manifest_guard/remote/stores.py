"""Downloads a manifest from S3, Google Cloud Storage or Azure, through fsspec and with the driver's own credentials."""

import logging
import ssl
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.remote import public_name
from manifest_guard.remote.download import FetchFailure, advise_on_tls, list_error_chain, report_progress, save_download
from manifest_guard.words import shorten

_BLOCK_BYTES = 16 * 1024**2
# One limit covers all of Azure's tries to get a file's size, so it is this many time-outs long.
_AZURE_TRIES = 4
# The drivers share no exception for credentials that are absent or refused, so these words are looked for in its name.
_CREDENTIAL_WORDS = ("credential", "authentication", "permission")

# gcsfs logs a traceback for each failure, which Python prints when a logger has no handler.
logging.getLogger("gcsfs").addHandler(logging.NullHandler())


class Store(NamedTuple):
    """How to read from one kind of object store."""

    driver: str
    """The package that the user must install."""
    make_options: Callable[[float], dict[str, Any]]
    """Returns the driver's options, given the time-out."""
    read_blocks: Callable[[Any, str, float], Iterator[tuple[bytes, int]]]
    """Yields each block with the size of the whole, given the file system, the path and the time-out.

    The first block is empty, so that a file which is too large is refused before any of it is read.
    """
    certificates_variable: str = "SSL_CERT_FILE"
    """The variable from which the driver takes the trusted certificates, as the help names it."""


def _make_s3_options(timeout: float) -> dict[str, Any]:
    return {"config_kwargs": {"connect_timeout": timeout, "read_timeout": timeout}}


def _make_gcs_options(timeout: float) -> dict[str, Any]:
    from aiohttp import ClientTimeout

    # A plain number would limit the whole transfer. Without trust_env, gcsfs ignores HTTPS_PROXY.
    limit_on_silence = ClientTimeout(total=None, sock_connect=timeout, sock_read=timeout)
    return {"requests_timeout": limit_on_silence, "session_kwargs": {"trust_env": True}}


def _make_azure_options(timeout: float) -> dict[str, Any]:
    return {"anon": False, "connection_timeout": timeout, "read_timeout": timeout}


def _read_open_file(file_system: Any, path: str, timeout: float) -> Iterator[tuple[bytes, int]]:
    """Read through an open file. The driver's options already hold the time-out."""
    with file_system.open(path, "rb", block_size=_BLOCK_BYTES, cache_type="none") as remote:
        yield b"", remote.size
        while block := remote.read(_BLOCK_BYTES):
            yield block, remote.size


def _read_ranges(file_system: Any, path: str, timeout: float) -> Iterator[tuple[bytes, int]]:
    """Read range by range, since adlfs applies its time-outs to `cat_file` but not to `info` or an open file."""
    size = file_system.info(path, timeout=_AZURE_TRIES * timeout)["size"] or 0
    yield b"", size
    for start in range(0, size, _BLOCK_BYTES):
        yield file_system.cat_file(path, start, min(start + _BLOCK_BYTES, size)), size


_S3 = Store("s3fs", _make_s3_options, _read_open_file, "AWS_CA_BUNDLE (S3's driver ignores SSL_CERT_FILE)")
_GCS = Store("gcsfs", _make_gcs_options, _read_open_file)
_AZURE = Store("adlfs", _make_azure_options, _read_ranges)
STORES = {"s3": _S3, "gs": _GCS, "gcs": _GCS, "az": _AZURE, "abfs": _AZURE, "abfss": _AZURE}
"""The store for each scheme of URL."""


def download_from_store(source: str, file: BinaryIO, timeout: float) -> str:
    """Write the manifest in an object store to `file`, and return its URL without secrets.

    A source that ends in neither `.json` nor `.gz` is taken as a folder.
    """
    if "::" in source:  # fsspec would read that as a chain of other protocols.
        raise GuardError(f"{public_name(source)}: a source cannot hold ::")
    url = source
    if not url.endswith((".json", ".gz")):
        url = f"{url.rstrip('/')}/manifest.json"
    name = public_name(url)
    try:
        save_download(_read_with_progress(url, name, timeout), file)
    except MalformedManifest as error:
        raise FetchFailure("failed", f"{name} is no manifest: {error.message}", "Publish it again.") from None
    return name


def _read_with_progress(url: str, name: str, timeout: float) -> Iterator[bytes]:
    """Yield the blocks of an object, and turn whatever its driver raises into an error of ours."""
    from fsspec.core import url_to_fs

    store = STORES[url.partition("://")[0]]
    done = 0
    try:
        file_system, path = url_to_fs(url, skip_instance_cache=True, **store.make_options(timeout))
        for block, size in store.read_blocks(file_system, path, timeout):
            done += len(block)
            report_progress(name, done, size)
            yield block
    except ImportError:
        raise GuardError(f"{name} needs a driver: pip install {store.driver}") from None
    except GuardError:
        raise
    except Exception as error:  # Each driver has exceptions of its own.
        raise _diagnose_driver_error(error, store, url, timeout) from None


def _diagnose_driver_error(error: Exception, store: Store, url: str, timeout: float) -> FetchFailure:
    """Return what a driver's exception means for the user, and what to do about it."""
    name = public_name(url)
    if isinstance(error, FileNotFoundError):
        help = "Check the bucket and the key. A source that ends in neither .json nor .gz is taken as a folder."
        return FetchFailure("no-manifest", f"there is no {name}", help)
    if store is _AZURE and isinstance(error, ValueError) and "account_name" in str(error):
        help = (
            "Set AZURE_STORAGE_ACCOUNT_NAME or AZURE_STORAGE_CONNECTION_STRING, "
            "or write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH."
        )
        return FetchFailure("denied", f"no storage account is named for {name}", help)

    summary = _summarize_error(error, url)
    chain = list_error_chain(error)
    for cause in chain:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = getattr(cause, "verify_message", summary)
            message = f"cannot fetch {name}: the host has a certificate that is not trusted ({reason})"
            return FetchFailure("failed", message, advise_on_tls(store.certificates_variable))
    if any("timeout" in type(cause).__name__.lower() for cause in chain):
        message = f"cannot fetch {name}: the host was silent for {timeout:g} s"
        return FetchFailure("failed", message, "Check the network and the endpoint.")
    if _is_denial(error) or (store is _AZURE and summary.startswith("unable to connect to account")):
        help = "The driver takes credentials as the cloud's own command line does. Check those, and their rights."
        return FetchFailure("denied", f"no access to {name}: {summary}", help)
    return FetchFailure("failed", f"cannot fetch {name}: {summary}", "Check the network and the endpoint.")


def _is_denial(error: Exception) -> bool:
    """Return True if a driver's exception says that the credentials are absent or refused."""
    if getattr(error, "code", None) in (401, 403) or getattr(error, "status_code", None) in (401, 403):
        return True
    if str(error).startswith("Forbidden"):  # gcsfs makes a bare OSError of a 403.
        return True
    return any(word in type(error).__name__.lower() for word in _CREDENTIAL_WORDS)


def _summarize_error(error: Exception, url: str) -> str:
    """Return the first line of a driver's error as it may be printed, or else the name of its class.

    Drivers repeat the address that they were given, or the one that they made of it, and either may hold a secret.
    """
    line = str(error).partition("\n")[0]
    line = line.partition("?")[0].partition("%3F")[0]  # A query, even an escaped one, may be a signature.
    may_hold_password = "@" in url and public_name(url) != url
    if may_hold_password:
        line = ""
    return shorten(public_name(line) or type(error).__name__, 200)
