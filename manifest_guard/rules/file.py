"""Faults in the bytes of a manifest, before any value is looked at."""

from collections.abc import Iterable

from manifest_guard.engines.catalogue import Engine
from manifest_guard.findings import Finding, Rule
from manifest_guard.reading import MalformedManifest

FILE_CORRUPT = Rule(
    "file-corrupt",
    "error",
    "The file is empty, truncated or not valid JSON",
    "No engine loads it. The usual cause is a copy or download that stopped early. The finding gives the position.",
    ("dbt1150",),
)
FILE_ENCODING = Rule(
    "file-encoding",
    "error",
    "The file is not plain UTF-8",
    "Every engine refuses a byte-order mark, UTF-16 and invalid UTF-8. Windows editors and PowerShell's `>` add them.",
    ("dbt1150",),
)
NOT_A_MANIFEST = Rule(
    "not-a-manifest",
    "error",
    "The file is something else",
    "An error page from a download, a Git LFS pointer, compressed bytes, or another dbt artifact such as "
    "`run_results.json` or `catalog.json`, saved or named in place of the manifest.",
    ("dbt1150",),
)


def load_error_code(engines: Iterable[Engine]) -> str | None:
    return "dbt1150" if any(engine.family == "v2" for engine in engines) else None


def malformed_finding(error: MalformedManifest, engines: tuple[Engine, ...]) -> Finding:
    rule = {"corrupt": FILE_CORRUPT, "encoding": FILE_ENCODING, "other-file": NOT_A_MANIFEST}[error.flaw]
    names = [engine.name for engine in engines]
    return rule.finding(error.message, error.help, engines=names, dbt_code=load_error_code(engines), refuses=True)
