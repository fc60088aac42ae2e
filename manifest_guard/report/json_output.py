"""The JSON that programs read. Fields are spelled out, so that no internal rename changes them."""

import json
import re
from typing import Any

import orjson

from manifest_guard.findings import Finding, Source
from manifest_guard.report.escaping import without_log_commands

FORMAT_VERSION = 1
_PATHS_SHOWN = 50
_NOT_ASCII = re.compile(r"[^\x00-\x7e]+")


def document(**fields: Any) -> str:
    """One versioned JSON document."""
    return json_text({"format_version": FORMAT_VERSION, **fields})


def json_text(value: object) -> str:
    """JSON in which nothing acts on a terminal or a CI log. Readers get the strings back unchanged."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    except orjson.JSONEncodeError:  # A lone surrogate, a huge integer or deep nesting.
        text = json.dumps(value, indent=2)
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text)
    return without_log_commands(text, r"\u0023") + "\n"


def finding_json(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "engines": finding.engines,
        "dbt_code": finding.dbt_code,
        "message": finding.message,
        "help": finding.help,
        "count": finding.count,
        "paths": [occurrence.path for occurrence in finding.occurrences[:_PATHS_SHOWN]],
        "source": source_json(finding.source),
    }


def source_json(source: Source | None) -> dict[str, Any] | None:
    return {"file": source.file, "line": source.line, "column": source.column} if source else None
