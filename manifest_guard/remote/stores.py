"""A manifest in S3, Google Cloud Storage or Azure, through fsspec and with the driver's own credentials."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.remote import public_name
from manifest_guard.remote.failure import FetchFailure
from manifest_guard.remote.saving import report_progress, save
from manifest_guard.words import shortened

_BLOCK_BYTES = 16 * 1024**2
# The drivers share no exception for credentials that are absent or refused.
_CREDENTIAL_ERRORS = ("credential", "authentication", "permission")


class Store(NamedTuple):
    driver: str
    options: Callable[[float], dict[str, Any]]
    """The driver's options, given the time-out."""


_S3 = Store("s3fs", lambda seconds: {"config_kwargs": {"connect_timeout": seconds, "read_timeout": seconds}})
_GCS = Store("gcsfs", lambda seconds: {"requests_timeout": seconds})
_AZURE = Store("adlfs", lambda seconds: {"anon": False, "connection_timeout": seconds, "read_timeout": seconds})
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

    store = STORES[url.partition("://")[0]]
    try:
        system, path = url_to_fs(url, skip_instance_cache=True, **store.options(timeout))
        with system.open(path, "rb", block_size=_BLOCK_BYTES, cache_type="none") as remote:
            report_progress(name, 0, remote.size)
            while block := remote.read(_BLOCK_BYTES):
                report_progress(name, remote.tell(), remote.size)
                yield block
    except ImportError:
        raise GuardError(f"{name} needs a driver: pip install {store.driver}") from None
    except GuardError:
        raise
    except FileNotFoundError:
        help = "Check the bucket and the key. A source that ends in neither .json nor .gz is taken as a folder."
        raise FetchFailure("no-manifest", f"there is no {name}", help) from None
    except Exception as error:  # Each driver has exceptions of its own.
        said = shortened(str(error).partition("\n")[0].partition("?")[0] or type(error).__name__, 200)
        if any(word in type(error).__name__.lower() for word in _CREDENTIAL_ERRORS):
            help = "The driver takes credentials as the cloud's own command line does. Check those."
            raise FetchFailure("denied", f"no access to {name}: {said}", help) from None
        raise FetchFailure("failed", f"cannot fetch {name}: {said}", "Check the network and the endpoint.") from None
