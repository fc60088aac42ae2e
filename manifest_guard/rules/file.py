"""The rules and findings for a file that no engine can read as a manifest, whatever values it holds."""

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
    "No dbt version can load the file. The usual cause is a copy or a download that stopped early, so get the file "
    "again. The finding gives the position of the damage.",
    ("dbt1150",),
)
FILE_ENCODING = Rule(
    "file-encoding",
    "error",
    "The file is not plain UTF-8",
    "Every dbt version refuses a manifest that has a byte-order mark, is in UTF-16, or is not valid UTF-8. Windows "
    "editors and PowerShell's `>` can cause this. `repair` writes a plain UTF-8 copy of a file that has a byte-order "
    "mark or is in UTF-16.",
    ("dbt1150",),
)
NOT_A_MANIFEST = Rule(
    "not-a-manifest",
    "error",
    "The file is not a dbt manifest",
    "Something else was saved or passed in place of the manifest. It may be an error page from a download, a Git LFS "
    "pointer, compressed data, or another dbt artifact such as `run_results.json` or `catalog.json`.",
    ("dbt1150",),
)
FILE_RULE_IDS = frozenset(rule.id for rule in (FILE_CORRUPT, FILE_ENCODING, NOT_A_MANIFEST))
"""The ids of this family's rules."""

_RULE_BY_FLAW = {"corrupt": FILE_CORRUPT, "encoding": FILE_ENCODING, "other-file": NOT_A_MANIFEST}


def select_file_faults(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that are about the bytes of a manifest, and so hold whichever engine reads it."""
    return [finding for finding in findings if finding.rule in FILE_RULE_IDS]


def choose_load_error_code(engines: Iterable[Engine]) -> str | None:
    """Return dbt v2's code for a manifest that it cannot load, if v2 is among the engines. v1 has no codes."""
    if any(engine.family == "v2" for engine in engines):
        return "dbt1150"
    return None


def report_malformed(error: MalformedManifest, engines: tuple[Engine, ...]) -> Finding:
    """Return the reader's error as a finding that all the engines refuse the file."""
    return _RULE_BY_FLAW[error.flaw].finding(
        error.message,
        error.help,
        engines=[engine.name for engine in engines],
        dbt_code=choose_load_error_code(engines),
        refuses=True,
    )


def report_byte_order_mark(engines: tuple[Engine, ...]) -> Finding:
    """Return the finding for a file that starts with a byte-order mark, which our reader skips and dbt does not."""
    message = "the file starts with a byte-order mark, which dbt does not skip"
    help = "Save it as plain UTF-8. Windows editors, and `Out-File` in Windows PowerShell, add the mark."
    return report_malformed(MalformedManifest("encoding", message, help), engines)


def report_other_file(metadata: Mapping[str, Any], sections: Sequence[str], engines: tuple[Engine, ...]) -> Finding:
    """Return the finding for a JSON object that is no manifest, with a guess at what it is. `sections` are its keys."""
    help = "Name manifest.json, which dbt writes in the same folder."
    # An artifact names its kind in the URL of its schema, as in https://schemas.getdbt.com/dbt/run-results/v6.json.
    artifact = re.search(r"/dbt/([a-z-]{1,30})/v\d+\.json", str(metadata.get("dbt_schema_version")))
    if artifact and artifact[1] != "manifest":
        what = f"dbt's {artifact[1].replace('-', '_')}.json"
    elif "project_configuration" in sections:
        what = "dbt's semantic_manifest.json"
    else:
        keys = f"whose keys are {shorten(join_words(sections), 80)}" if sections else "with no keys"
        what = f"a JSON object {keys}"
        help = "If it was downloaded, this may be the server's error message."
    return report_malformed(MalformedManifest("other-file", f"the file is {what}, not a manifest", help), engines)
