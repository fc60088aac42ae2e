"""A manifest in S3, Google Cloud Storage or Azure, through fsspec and with the driver's own credentials."""

import logging
import ssl
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.remote import public_name
from manifest_guard.remote.download import FetchFailure, causes_of, report_progress, save, tls_help
from manifest_guard.words import shorten

_BLOCK_BYTES = 16 * 1024**2
_TRIES = 4
# The drivers share no exception for credentials that are absent or refused.
_CREDENTIAL_ERRORS = ("credential", "authentication", "permission")
# gcsfs logs a traceback for each failure, which Python prints when a logger has no handler.
logging.getLogger("gcsfs").addHandler(logging.NullHandler())


def _s3_options(seconds: float) -> dict[str, Any]:
    return {"config_kwargs": {"connect_timeout": seconds, "read_timeout": seconds}}


def _gcs_options(seconds: float) -> dict[str, Any]:
    from aiohttp import ClientTimeout

    # A plain number would limit the whole transfer. Without trust_env, gcsfs ignores HTTPS_PROXY.
    silence = ClientTimeout(total=None, sock_connect=seconds, sock_read=seconds)
    return {"requests_timeout": silence, "session_kwargs": {"trust_env": True}}


def _azure_options(seconds: float) -> dict[str, Any]:
    return {"anon": False, "connection_timeout": seconds, "read_timeout": seconds}


def _read_file(system: Any, path: str, timeout: float) -> Iterator[tuple[bytes, int]]:
    with system.open(path, "rb", block_size=_BLOCK_BYTES, cache_type="none") as remote:
        yield b"", remote.size
        while block := remote.read(_BLOCK_BYTES):
            yield block, remote.size


def _read_ranges(system: Any, path: str, timeout: float) -> Iterator[tuple[bytes, int]]:
    """adlfs applies its time-outs to `cat_file`, but neither to `info` nor to an open file."""
    size = system.info(path, timeout=_TRIES * timeout)["size"] or 0
    yield b"", size
    for start in range(0, size, _BLOCK_BYTES):
        yield system.cat_file(path, start, min(start + _BLOCK_BYTES, size)), size


class Store(NamedTuple):
    driver: str
    options: Callable[[float], dict[str, Any]]
    """The driver's options, given the time-out."""
    read: Callable[[Any, str, float], Iterator[tuple[bytes, int]]] = _read_file
    """Each block, with the size of the whole."""
    certificates: str = "SSL_CERT_FILE"


_S3 = Store("s3fs", _s3_options, certificates="AWS_CA_BUNDLE (S3's driver ignores SSL_CERT_FILE)")
_GCS = Store("gcsfs", _gcs_options)
_AZURE = Store("adlfs", _azure_options, _read_ranges)
STORES = {"s3": _S3, "gs": _GCS, "gcs": _GCS, "az": _AZURE, "abfs": _AZURE, "abfss": _AZURE}


def download_from_store(source: str, file: BinaryIO, timeout: float) -> str:
    if "::" in source:  # fsspec would read that as a chain of other protocols.
        raise GuardError(f"{public_name(source)}: a source cannot hold ::")
    url = source if source.endswith((".json", ".gz")) else f"{source.rstrip('/')}/manifest.json"
    name = public_name(url)
    try:
        save(_blocks(url, name, timeout), file)
    except MalformedManifest as error:
        raise FetchFailure("failed", f"{name} is no manifest: {error.message}", "Publish it again.") from None
    return name


def _blocks(url: str, name: str, timeout: float) -> Iterator[bytes]:
    from fsspec.core import url_to_fs

    store, done = STORES[url.partition("://")[0]], 0
    try:
        system, path = url_to_fs(url, skip_instance_cache=True, **store.options(timeout))
        for block, size in store.read(system, path, timeout):
            done += len(block)
            report_progress(name, done, size)
            yield block
    except ImportError:
        raise GuardError(f"{name} needs a driver: pip install {store.driver}") from None
    except GuardError:
        raise
    except Exception as error:  # Each driver has exceptions of its own.
        raise _diagnosed(error, store, url, timeout) from None


def _diagnosed(error: Exception, store: Store, url: str, timeout: float) -> FetchFailure:
    name, causes = public_name(url), causes_of(error)
    said = _first_line(error, url)
    if isinstance(error, FileNotFoundError):
        help = "Check the bucket and the key. A source that ends in neither .json nor .gz is taken as a folder."
        return FetchFailure("no-manifest", f"there is no {name}", help)
    if store is _AZURE and isinstance(error, ValueError) and "account_name" in str(error):
        help = (
            "Set AZURE_STORAGE_ACCOUNT_NAME or AZURE_STORAGE_CONNECTION_STRING, "
            "or write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH."
        )
        return FetchFailure("denied", f"no storage account is named for {name}", help)
    if tls := next((cause for cause in causes if isinstance(cause, ssl.SSLCertVerificationError)), None):
        reason = getattr(tls, "verify_message", said)
        message = f"cannot fetch {name}: the host has a certificate that is not trusted ({reason})"
        return FetchFailure("failed", message, tls_help(store.certificates))
    if any("timeout" in type(cause).__name__.lower() for cause in causes):
        message = f"cannot fetch {name}: the host was silent for {timeout:g} s"
        return FetchFailure("failed", message, "Check the network and the endpoint.")
    if _is_denial(error) or (store is _AZURE and said.startswith("unable to connect to account")):
        help = "The driver takes credentials as the cloud's own command line does. Check those, and their rights."
        return FetchFailure("denied", f"no access to {name}: {said}", help)
    return FetchFailure("failed", f"cannot fetch {name}: {said}", "Check the network and the endpoint.")


def _is_denial(error: Exception) -> bool:
    if getattr(error, "code", None) in (401, 403) or getattr(error, "status_code", None) in (401, 403):
        return True
    # gcsfs makes a bare OSError of a 403.
    return str(error).startswith("Forbidden") or any(
        word in type(error).__name__.lower() for word in _CREDENTIAL_ERRORS
    )


def _first_line(error: Exception, url: str) -> str:
    """Drivers repeat the address that they were given, or the one that they made of it."""
    line = str(error).partition("\n")[0].partition("?")[0].partition("%3F")[0]
    if "@" in url and public_name(url) != url:
        line = ""
    return shorten(public_name(line) or type(error).__name__, 200)
