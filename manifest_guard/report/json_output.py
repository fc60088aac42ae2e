"""Writes the JSON that programs read, which `output.schema.json` describes.

Every report spells out its fields, so that no internal rename changes them.
"""

import json
import re
from typing import Any

import orjson

from manifest_guard.findings import Finding, Source
from manifest_guard.report.escaping import escape_log_commands

FORMAT_VERSION = 1
_PATHS_SHOWN = 50
_NOT_ASCII = re.compile(r"[^\x00-\x7e]+")


def render_json_document(**fields: Any) -> str:
    """Return the text of one JSON document, with `format_version` before the given fields."""
    return render_json({"format_version": FORMAT_VERSION, **fields})


def render_json(value: object) -> str:
    """Return JSON in which nothing acts on a terminal or a CI log. Readers get the strings back unchanged."""
    try:
        text = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    except orjson.JSONEncodeError:  # It refuses a lone surrogate, a huge integer and deep nesting.
        text = json.dumps(value, indent=2)
    if not text.isascii():
        # orjson cannot escape these, but `json` does. The slice drops the quotes around its answer.
        text = _NOT_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text)
    return escape_log_commands(text, r"\u0023") + "\n"


def finding_to_json(finding: Finding) -> dict[str, Any]:
    """Return a finding as every command's JSON has it. `paths` may be cut short, but `count` never is."""
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "engines": finding.engines,
        "dbt_code": finding.dbt_code,
        "message": finding.message,
        "help": finding.help,
        "count": finding.count,
        "paths": [occurrence.path for occurrence in finding.occurrences[:_PATHS_SHOWN]],
        "source": source_to_json(finding.source),
    }


def source_to_json(source: Source | None) -> dict[str, Any] | None:
    """Return a place in the project, without its excerpt, which may hold a secret."""
    if source is None:
        return None
    return {"file": source.file, "line": source.line, "column": source.column}
