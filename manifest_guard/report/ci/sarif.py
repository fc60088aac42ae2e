"""SARIF 2.1.0, for GitHub code scanning and other viewers."""

from typing import Any
from urllib.parse import quote

from manifest_guard import __version__
from manifest_guard.findings import Rule
from manifest_guard.report.ci.annotations import Annotation, Run, annotations
from manifest_guard.report.json_output import json_text
from manifest_guard.rules.registry import all_rules

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def render(run: Run) -> str:
    found = list(annotations(run.subjects))
    rules = all_rules()
    used = list(dict.fromkeys(annotation.finding.rule for annotation in found))
    driver = {"name": "manifest-guard", "version": __version__, "rules": [_rule(rules[rule]) for rule in used]}
    results = [_result(annotation, used.index(annotation.finding.rule)) for annotation in found]
    analysis = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return json_text({"$schema": _SCHEMA, "version": "2.1.0", "runs": [analysis]})


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": _message(rule.summary),
        "fullDescription": _message(rule.summary),
        "help": _message(rule.explanation),
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(annotation: Annotation, rule_index: int) -> dict[str, Any]:
    finding, region = annotation.finding, {"startLine": annotation.line}
    if annotation.columns:
        region["startColumn"], region["endColumn"] = annotation.columns
    artifact = {"uri": quote(annotation.file, errors="replace"), "uriBaseId": "%SRCROOT%"}
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(annotation.text),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        # GitHub reads only the second key. Its own hash of the line cannot tell apart the findings that share one.
        "partialFingerprints": dict.fromkeys(("manifestGuard/v1", "primaryLocationLineHash"), annotation.fingerprint),
        "occurrenceCount": finding.count,
        "properties": {"engines": finding.engines, "dbtCode": finding.dbt_code},
    }


def _message(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[text](target)` as a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
