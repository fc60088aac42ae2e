"""Renders findings as SARIF 2.1.0, for GitHub code scanning and other viewers."""

from typing import Any
from urllib.parse import quote

from manifest_guard import __version__
from manifest_guard.findings import Rule
from manifest_guard.report.annotations import Annotation, annotate
from manifest_guard.report.ci.run import Run
from manifest_guard.report.json_output import render_json
from manifest_guard.rules.registry import load_all_rules

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def render(run: Run) -> str:
    """Return the SARIF log. It describes only the rules that have a finding."""
    annotations = list(annotate(run.inputs))
    rules = load_all_rules()
    rule_ids = list(dict.fromkeys(annotation.finding.rule for annotation in annotations))
    driver = {
        "name": "manifest-guard",
        "version": __version__,
        "rules": [_build_rule(rules[rule_id]) for rule_id in rule_ids],
    }
    results = [_build_result(annotation, rule_ids.index(annotation.finding.rule)) for annotation in annotations]
    analysis = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return render_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [analysis]})


def _build_rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "shortDescription": _build_message(rule.summary),
        "fullDescription": _build_message(rule.summary),
        "help": _build_message(rule.explanation),
        "defaultConfiguration": {"level": rule.severity},
    }


def _build_result(annotation: Annotation, rule_index: int) -> dict[str, Any]:
    """Return the SARIF result for one finding. `rule_index` is its rule's position in the driver's list."""
    finding = annotation.finding
    region = {"startLine": annotation.line}
    if annotation.columns:
        region["startColumn"], region["endColumn"] = annotation.columns
    artifact = {"uri": quote(annotation.file, errors="replace"), "uriBaseId": "%SRCROOT%"}
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _build_message(annotation.text),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        # GitHub reads only the second key. Its own hash of the line cannot tell apart the findings that share one.
        "partialFingerprints": dict.fromkeys(("manifestGuard/v1", "primaryLocationLineHash"), annotation.fingerprint),
        "occurrenceCount": finding.count,
        "properties": {"engines": finding.engines, "dbtCode": finding.dbt_code},
    }


def _build_message(text: str) -> dict[str, str]:
    """Return a SARIF message, escaped. Even in plain text, `{0}` is a placeholder and `[text](target)` a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
