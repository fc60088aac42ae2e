"""`inspect` for programs."""

from typing import Any

from manifest_guard.commands.inspect.config_values import ConfigValues, DistinctValue
from manifest_guard.commands.inspect.nodes import ConfigValue, InspectedNode, MatchedNodes
from manifest_guard.commands.inspect.run import Answer
from manifest_guard.commands.inspect.survey import Overview
from manifest_guard.manifest.ages import age_of
from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.json_output import document, finding_json
from manifest_guard.words import json_type


def inspect_json(answer: Answer) -> str:
    fields: dict[str, Any] = {}
    if isinstance(answer, Overview):
        fields = _overview(answer)
    elif isinstance(answer, MatchedNodes):
        fields = {"nodes": [_node(answer, node) for node in answer.nodes]}
    elif isinstance(answer, ConfigValues):
        fields = {"key": answer.key, "values": [_value(value) for value in answer.values]}
    manifest = answer.manifest
    findings = [finding_json(finding) for finding in manifest.findings if finding.refuses]
    return document(
        path=manifest.path, dbt_version=manifest.dbt_version, loads=manifest.loads, **fields, findings=findings
    )


def _overview(overview: Overview) -> dict[str, Any]:
    metadata = overview.manifest.metadata
    age = age_of(metadata)
    return {
        "project": metadata.get("project_name"),
        "schema_version": overview.schema_version,
        "adapter": metadata.get("adapter_type"),
        "generated_at": metadata.get("generated_at"),
        "age_seconds": None if age is None else int(age.total_seconds()),
        "counts": overview.counts,
        "packages": overview.packages,
        "section_bytes": overview.section_bytes,
        "node_field_bytes": overview.node_field_bytes,
    }


def _node(selection: MatchedNodes, node: InspectedNode) -> dict[str, Any]:
    return {
        "unique_id": node.unique_id,
        "resource_type": kind_of(node.unique_id),
        "enabled": node.enabled,
        "relation": node.relation,
        "file": node.origin.get("original_file_path"),
        "config": {setting.key: _setting(setting) for setting in selection.settings(node)},
        "parents": selection.parents(node.unique_id),
        "children": selection.children(node.unique_id),
        "tests": selection.tests(node.unique_id),
    }


def _setting(setting: ConfigValue) -> dict[str, Any]:
    source = setting.source
    return {
        "value": setting.value,
        "type": json_type(setting.value),
        "typed": setting.typed,
        "source": source and {"file": source.file, "line": source.line, "column": source.column},
        "refused_by": setting.refused_by,
    }


def _value(value: DistinctValue) -> dict[str, Any]:
    return {
        "value": value.value,
        "type": json_type(value.value) if value.is_set else None,
        "count": len(value.unique_ids),
        "refused_by": value.refused_by,
        "unique_ids": value.unique_ids,
    }
