"""Making a real manifest fit to commit: small, stable, and free of dbt's own SQL and of local paths."""

import hashlib
import json

RESOURCE_SECTIONS = ("nodes", "unit_tests", "functions", "sources", "exposures")
WRITTEN_AT = "2026-01-01T00:00:00Z"
VOLATILE_IDS = {"invocation_id": "00000000-0000-4000-8000-000000000000", "user_id": None}


def is_built_in(entry):
    return entry["package_name"] in ("dbt", "dbt_duckdb", "dbt_postgres")


def trimmed(manifest):
    """Keep only the built-in macros that the project reaches, with a digest in place of their SQL."""
    macros = manifest["macros"]
    users = [entry for section in RESOURCE_SECTIONS for entry in manifest.get(section, {}).values()]
    users += [entry for entries in manifest["disabled"].values() for entry in entries]
    for entry in users:
        if entry.get("root_path"):
            entry["root_path"] = "."
    users += [macro for macro in macros.values() if not is_built_in(macro)]
    reached = set()
    while users:
        for name in (users.pop().get("depends_on") or {}).get("macros") or ():
            if name in macros and name not in reached:
                reached.add(name)
                users.append(macros[name])
    manifest["macros"] = {name: macro for name, macro in macros.items() if name in reached or not is_built_in(macro)}
    for macro in filter(is_built_in, manifest["macros"].values()):
        macro["macro_sql"] = "{# " + hashlib.sha256(macro["macro_sql"].strip().encode()).hexdigest()[:12] + " #}"
        macro |= {"description": "", "arguments": []}
    manifest["docs"] = {name: doc for name, doc in manifest["docs"].items() if not is_built_in(doc)}
    manifest["metadata"] |= VOLATILE_IDS
    return manifest


def timeless(record):
    times = {"created_at": 0, **dict.fromkeys(("generated_at", "invocation_started_at", "run_started_at"), WRITTEN_AT)}
    return record | {key: value for key, value in times.items() if key in record}


def read_trimmed(path):
    return trimmed(json.loads(path.read_text(encoding="utf-8")))
