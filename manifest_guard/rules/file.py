"""Faults in the bytes of a manifest, before any value is looked at."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.findings import Finding, Rule
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.words import join_words, shorten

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
UNREADABLE = frozenset(rule.id for rule in (FILE_CORRUPT, FILE_ENCODING, NOT_A_MANIFEST))


def select_file_faults(findings: Iterable[Finding]) -> list[Finding]:
    """Those that are about the bytes of a manifest, whichever engine reads it."""
    return [finding for finding in findings if finding.rule in UNREADABLE]


def load_error_code(engines: Iterable[Engine]) -> str | None:
    return "dbt1150" if any(engine.family == "v2" for engine in engines) else None


def report_malformed(error: MalformedManifest, engines: tuple[Engine, ...]) -> Finding:
    rule = {"corrupt": FILE_CORRUPT, "encoding": FILE_ENCODING, "other-file": NOT_A_MANIFEST}[error.flaw]
    names = [engine.name for engine in engines]
    return rule.finding(error.message, error.help, engines=names, dbt_code=load_error_code(engines), refuses=True)


def bom_finding(engines: tuple[Engine, ...]) -> Finding:
    message = "the file starts with a byte-order mark, which dbt does not skip"
    help = "Save it as plain UTF-8. Windows editors, and `Out-File` in Windows PowerShell, add the mark."
    return report_malformed(MalformedManifest("encoding", message, help), engines)


def other_file_finding(metadata: Mapping[str, Any], sections: Sequence[str], engines: tuple[Engine, ...]) -> Finding:
    """For a JSON object that has no section of a manifest's own."""
    help = "Name manifest.json, which dbt writes in the same folder."
    artifact = re.search(r"/dbt/([a-z-]{1,30})/v\d+\.json", str(metadata.get("dbt_schema_version")))
    if artifact and artifact[1] != "manifest":
        what = f"dbt's {artifact[1].replace('-', '_')}.json"
    elif "project_configuration" in sections:
        what = "dbt's semantic_manifest.json"
    else:
        keys = f"whose keys are {shorten(join_words(sections), 80)}" if sections else "with no keys"
        what, help = f"a JSON object {keys}", "If it was downloaded, this may be the server's error message."
    return report_malformed(MalformedManifest("other-file", f"the file is {what}, not a manifest", help), engines)
