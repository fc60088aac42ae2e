"""The `repair` command: writes a copy of a manifest that the engines load, or says why there is no sound one."""

import codecs
import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from manifest_guard.commands.opening import check_manifest
from manifest_guard.commands.repair.entries import Remark, Replacement
from manifest_guard.commands.repair.ledger import Ledger, ReplacementKind
from manifest_guard.commands.repair.rewriting import Rewriter
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import atomic_write, real_path
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile, open_manifest, paused_gc
from manifest_guard.manifest.reading.manifest_file import copy_within_limit
from manifest_guard.rules.file import report_malformed
from manifest_guard.rules.repair import REPAIR_DECLINED

_WRAPPING_BY_FIRST_BYTES = {
    b"\x1f\x8b": Remark.GZIP,
    codecs.BOM_UTF16_LE: Remark.UTF_16,
    codecs.BOM_UTF16_BE: Remark.UTF_16,
}
_REASONS_SHOWN = 3


class RepairResult(NamedTuple):
    """The result of one `repair`."""

    output: Path
    engines: Sequence[Engine]
    changes: Sequence[ReplacementKind] = ()
    findings: Sequence[Finding] = ()
    """If there are any, nothing was written. If there are none, the copy loads."""


class _RepairDeclinedError(Exception):
    """The copy is not sound. Raising this makes `atomic_write` throw the draft away."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self.findings = findings


def repair_manifest(manifest: str, engine_names: Sequence[str], destination: str) -> RepairResult:
    """Write a repaired copy to a file or a folder. The original is never changed."""
    engines = [resolve_dbt_engine(name) for name in dict.fromkeys(engine_names)]
    output = Path(destination)
    if output.is_dir() or destination.endswith(("/", os.sep)):
        output = output / "manifest.json"
    if output.suffix == ".gz":
        raise GuardError(f"dbt reads only plain JSON, so {output} would not load. Name the copy manifest.json.")
    with open_manifest(manifest) as original, paused_gc():
        if output.exists() and output.samefile(original.path):
            raise GuardError(f"{output} is the manifest itself, which `repair` never changes. Give another -o.")
        try:
            with _unwrap(original) as (file, wrapping), _remove_new_folders_if_empty(output):
                ledger = Ledger(engines, file.metadata)
                if wrapping:
                    ledger.add((), Replacement(wrapping, Remark.UTF_8, is_exact=True))
                _write_if_sound(Rewriter(file, engines, ledger), engines, output)
        except MalformedManifest as error:
            malformed = report_malformed(error, tuple(engines))
            declined = _report_declined(["the file cannot be read to its end"])
            return RepairResult(output, engines, findings=[malformed, declined])
        except _RepairDeclinedError as error:
            return RepairResult(output, engines, findings=error.findings)
    return RepairResult(output, engines, ledger.kinds)


def _write_if_sound(rewriter: Rewriter, engines: Sequence[Engine], output: Path) -> None:
    """Write a draft and check it. It becomes `output` only if every engine loads it and there was no obstacle."""
    with atomic_write(output) as draft:
        rewriter.write(draft)
        draft.flush()
        result = check_manifest(ManifestFile(Path(draft.name), str(output)), engines, "state")
        refusals = [finding for finding in result.findings if finding.refuses]
        if refusals or rewriter.obstacles:
            raise _RepairDeclinedError([*refusals, _report_declined(list(rewriter.obstacles))])


def _report_declined(reasons: Sequence[str]) -> Finding:
    """Return the finding that says why nothing was written."""
    reason = "; ".join(reasons[:_REASONS_SHOWN]) or "no change to the file cures what is refused above"
    help = "Nothing was written. Write the manifest again, or defer with an engine that loads it as it is."
    return REPAIR_DECLINED.finding(f"there is no sound copy: {reason}", help)


@contextmanager
def _unwrap(file: ManifestFile) -> Iterator[tuple[ManifestFile, Remark | None]]:
    """Undo what a transfer did: an object store's gzip under the plain name, or PowerShell's UTF-16.

    Yield a temporary plain copy and the wrapping that was removed, or else the file itself and None.
    """
    with ExitStack() as stack:
        stream: IO[Any] = stack.enter_context(file.path.open("rb"))
        wrapping = None
        if file.path.suffix != ".gz":  # The reader unpacks such a file itself.
            wrapping = _WRAPPING_BY_FIRST_BYTES.get(stream.read(2))
        if not wrapping:
            yield file, None
            return

        stream.seek(0)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-"))
        plain_copy = Path(folder) / "manifest.json"
        decoded: gzip.GzipFile | codecs.StreamRecoder
        if wrapping is Remark.GZIP:
            decoded = gzip.GzipFile(fileobj=stream)
        else:
            decoded = codecs.EncodedFile(stream, "utf-8", "utf-16")
        try:
            copy_within_limit(decoded, plain_copy, f"{file.name}, once unpacked,")
        except (EOFError, UnicodeError, gzip.BadGzipFile, zlib.error) as error:
            raise MalformedManifest("corrupt", f"the file cannot be unpacked: {error}", "Fetch it again.") from None
        yield ManifestFile(plain_copy, file.name), wrapping


@contextmanager
def _remove_new_folders_if_empty(output: Path) -> Iterator[None]:
    """Afterwards, remove the folders that were made for `output` if it was not written.

    An empty state folder would make dbt v2 go on in silence without deferring.
    """
    new_folders = [folder for folder in real_path(output).parents if not folder.exists()]
    try:
        yield
    finally:
        with suppress(OSError):  # `rmdir` refuses a folder that is not empty.
            for folder in new_folders:
                folder.rmdir()
