"""Downloads a manifest: into a folder for `fetch`, or into a temporary file for any command that reads a URL."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from manifest_guard.errors import GuardError
from manifest_guard.files import atomic_write
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile, paused_gc
from manifest_guard.project.paths import MANIFEST_FILE
from manifest_guard.remote import DEFAULT_TIMEOUT_SECONDS, PLATFORM_SCHEME, is_remote, public_name
from manifest_guard.remote.download import FetchFailure
from manifest_guard.remote.platform import download_from_platform
from manifest_guard.remote.stores import STORES, download_from_store
from manifest_guard.remote.web import download_from_url
from manifest_guard.rules import fetch as rules

_DOWNLOADER_BY_SCHEME = {
    PLATFORM_SCHEME.removesuffix("://"): download_from_platform,
    **dict.fromkeys(("https", "http"), download_from_url),
    **dict.fromkeys(STORES, download_from_store),
}
_RULE_BY_CAUSE = {
    "denied": rules.FETCH_DENIED,
    "no-manifest": rules.FETCH_NO_MANIFEST,
    "ci-job": rules.FETCH_CI_JOB,
    "storage-blocked": rules.FETCH_STORAGE_BLOCKED,
    "rate-limited": rules.FETCH_RATE_LIMITED,
    "failed": rules.FETCH_FAILED,
}


@dataclass(frozen=True)
class FetchResult:
    """The result of one `fetch`: the manifest that was written, or the finding that says why none was."""

    source: str
    """The source, without its secrets. After a download, it names the very run or object."""
    path: Path
    metadata: Mapping[str, Any] = field(default_factory=dict)
    findings: Sequence[Finding] = ()

    @property
    def ok(self) -> bool:
        """Return True if the manifest was written."""
        return not self.findings


def fetch_manifest(source: str, folder: Path, timeout: float = DEFAULT_TIMEOUT_SECONDS) -> FetchResult:
    """Download the manifest into `folder`. Whatever goes wrong, a file that was there stays as it was."""
    if folder.suffix == ".json" or folder.is_file():
        raise GuardError(f"-o takes a folder, as dbt's --state does, and {folder} is not one")
    path = folder / MANIFEST_FILE
    try:
        with atomic_write(path) as file:
            origin = _download(source, file, timeout)
            metadata = _require_whole_manifest(ManifestFile(Path(file.name), origin))
    except FetchFailure as failure:
        return FetchResult(public_name(source), path, findings=[_report_failure(failure, source)])
    return FetchResult(origin, path, metadata)


@contextmanager
def open_remote(source: str) -> Iterator[ManifestFile | Finding]:
    """Yield a temporary copy of a remote manifest, or the finding that says why there is none.

    The copy is not checked here: whoever reads it finds out whether it is whole.
    """
    with TemporaryDirectory(prefix="manifest-guard-") as folder:
        path = Path(folder) / MANIFEST_FILE
        opened: ManifestFile | Finding = ManifestFile(path, public_name(source))
        try:
            with path.open("wb") as file:
                _download(source, file, DEFAULT_TIMEOUT_SECONDS)
        except FetchFailure as failure:
            opened = _report_failure(failure, source)
        yield opened


def _download(source: str, file: BinaryIO, timeout: float) -> str:
    """Write the source's bytes to `file`, and return a name for where they came from that is safe to print."""
    scheme = source.partition("://")[0]
    if not is_remote(source) or scheme not in _DOWNLOADER_BY_SCHEME:
        raise GuardError(
            f"{public_name(source)} is not a source. Write dbt://job/ID, dbt://run/ID, dbt://environment/ID, "
            "or an https://, s3://, gs:// or az:// URL."
        )
    download = _DOWNLOADER_BY_SCHEME[scheme]
    return download(source, file, timeout)


def _require_whole_manifest(file: ManifestFile) -> Mapping[str, Any]:
    """Read the file to its end and return its metadata. Raise FetchFailure unless it is a whole dbt manifest."""
    try:
        with paused_gc():
            sections = {batch.section for batch in file.batches()}
    except MalformedManifest as error:
        message = f"{file.name} is not a whole manifest: {error.message}"
        raise FetchFailure("failed", message, "The download was cut, or the upload was. Try again.") from None
    schema = file.metadata.get("dbt_schema_version")
    if "nodes" not in sections or "/manifest/" not in str(schema):
        message = f"{file.name} is JSON, but not a dbt manifest"
        raise FetchFailure("failed", message, "It may be another artifact, or the error reply of a proxy.")
    return file.metadata


def _report_failure(failure: FetchFailure, source: str) -> Finding:
    names_source = not source.startswith(PLATFORM_SCHEME)  # The platform's failures speak of its jobs and runs.
    return _RULE_BY_CAUSE[failure.cause].finding(
        failure.message, failure.help, dbt_code=failure.dbt_code, names_manifest=names_source
    )
