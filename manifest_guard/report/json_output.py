"""The JSON that programs read. Fields are spelled out, so that no internal rename changes them."""

from typing import Any

import orjson

from manifest_guard.findings import Finding

FORMAT_VERSION = 1
_PATHS_SHOWN = 50


def document(**fields: Any) -> str:
    """One versioned JSON document."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps({"format_version": FORMAT_VERSION, **fields}, option=options).decode()


def finding_json(finding: Finding) -> dict[str, Any]:
    source = finding.source
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "engines": finding.engines,
        "dbt_code": finding.dbt_code,
        "message": finding.message,
        "help": finding.help,
        "count": finding.count,
        "paths": [occurrence.path for occurrence in finding.occurrences[:_PATHS_SHOWN]],
        "source": source and {"file": source.file, "line": source.line, "column": source.column},
    }
