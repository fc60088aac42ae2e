"""`repair`: a copy of a manifest that the engines load, or the reason why there is no sound one."""

import codecs
import gzip
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from manifest_guard.commands.opening import check_manifest
from manifest_guard.commands.repair.entries import Remark, Replacement
from manifest_guard.commands.repair.rewriting import Ledger, ReplacementKind, Rewriter
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import atomic_write, real_path
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile, open_manifest, paused_gc
from manifest_guard.manifest.reading.manifest_file import copy_within_limit
from manifest_guard.rules.file import report_malformed
from manifest_guard.rules.repair import REPAIR_DECLINED

_WRAPPINGS = {b"\x1f\x8b": Remark.GZIP, codecs.BOM_UTF16_LE: Remark.UTF_16, codecs.BOM_UTF16_BE: Remark.UTF_16}


class RepairResult(NamedTuple):
    output: Path
    engines: Sequence[Engine]
    changes: Sequence[ReplacementKind] = ()
    findings: Sequence[Finding] = ()
    """If there are any, nothing was written. Else, the copy loads."""


class _Declined(Exception):
    def __init__(self, refusals: Sequence[Finding], reasons: Sequence[str]) -> None:
        reason = "; ".join(reasons[:3]) or "no change to the file cures what is refused above"
        help = "Nothing was written. Write the manifest again, or defer with an engine that loads it as it is."
        self.findings = [*refusals, REPAIR_DECLINED.finding(f"there is no sound copy: {reason}", help)]


def repair(manifest: str, engine_names: Sequence[str], output: Path) -> RepairResult:
    engines = [resolve_dbt_engine(name) for name in dict.fromkeys(engine_names)]
    output = output / "manifest.json" if output.is_dir() else output
    if output.suffix == ".gz":
        raise GuardError(f"dbt reads only plain JSON, so {output} would not load. Name the copy manifest.json.")
    with open_manifest(manifest) as given, paused_gc():
        if output.exists() and output.samefile(given.path):
            raise GuardError(f"{output} is the manifest itself, which `repair` never changes. Give another -o.")
        try:
            with _unwrapped(given) as (file, wrapping), _no_folder_left_empty(output):
                ledger = Ledger(engines, file.metadata)
                if wrapping:
                    ledger.add((), Replacement(wrapping, Remark.UTF_8, exact=True))
                _write_checked(Rewriter(file, engines, ledger), engines, output)
        except MalformedManifest as error:
            declined = _Declined([report_malformed(error, tuple(engines))], ["the file cannot be read to its end"])
            return RepairResult(output, engines, findings=declined.findings)
        except _Declined as declined:
            return RepairResult(output, engines, findings=declined.findings)
    return RepairResult(output, engines, ledger.kinds)


def _write_checked(rewriter: Rewriter, engines: Sequence[Engine], output: Path) -> None:
    with atomic_write(output) as draft:
        rewriter.write(draft)
        draft.flush()
        result = check_manifest(ManifestFile(Path(draft.name), str(output)), engines, "state")
        refusals = [finding for finding in result.findings if finding.refuses]
        if refusals or rewriter.obstacles:
            raise _Declined(refusals, list(rewriter.obstacles))


@contextmanager
def _unwrapped(file: ManifestFile) -> Iterator[tuple[ManifestFile, Remark | None]]:
    """Undo what a transfer did: an object store's gzip under the plain name, or PowerShell's UTF-16."""
    with ExitStack() as stack:
        stream: IO[Any] = stack.enter_context(file.path.open("rb"))
        wrapping = None if file.path.suffix == ".gz" else _WRAPPINGS.get(stream.read(2))
        if wrapping:
            stream.seek(0)
            plain = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-"))) / "manifest.json"
            is_gzip = wrapping is Remark.GZIP
            decoded = gzip.GzipFile(fileobj=stream) if is_gzip else codecs.EncodedFile(stream, "utf-8", "utf-16")
            try:
                copy_within_limit(decoded, plain, f"{file.name}, once unpacked,")
            except (EOFError, UnicodeError, gzip.BadGzipFile, zlib.error) as error:
                raise MalformedManifest("corrupt", f"the file cannot be unpacked: {error}", "Fetch it again.") from None
            file = ManifestFile(plain, file.name)
        yield file, wrapping


@contextmanager
def _no_folder_left_empty(output: Path) -> Iterator[None]:
    """An empty state folder would make dbt v2 go on in silence without deferring."""
    new_folders = [folder for folder in real_path(output).parents if not folder.exists()]
    try:
        yield
    finally:
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
