"""Renders the answer of `inspect` as JSON."""

from typing import Any

from manifest_guard.commands.inspect.config_values import ConfigValues, DistinctValue
from manifest_guard.commands.inspect.nodes import ConfigValue, InspectedNode, MatchedNodes
from manifest_guard.commands.inspect.overview import Overview
from manifest_guard.commands.inspect.run import Answer
from manifest_guard.manifest.ages import age_of
from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.json_output import finding_to_json, render_json_document, source_to_json
from manifest_guard.words import json_type


def render_inspect_json(answer: Answer) -> str:
    """Return the JSON document. Its fields depend on the question, and its findings are only the refusals."""
    fields: dict[str, Any] = {}
    if isinstance(answer, Overview):
        fields = _overview_to_json(answer)
    elif isinstance(answer, MatchedNodes):
        fields = {"nodes": [_node_to_json(answer, node) for node in answer.nodes]}
    elif isinstance(answer, ConfigValues):
        fields = {"key": answer.key, "values": [_distinct_value_to_json(value) for value in answer.values]}
    manifest = answer.manifest
    findings = [finding_to_json(finding) for finding in manifest.findings if finding.refuses]
    return render_json_document(
        path=manifest.path, dbt_version=manifest.dbt_version, loads=manifest.loads, **fields, findings=findings
    )


def _overview_to_json(overview: Overview) -> dict[str, Any]:
    metadata = overview.manifest.metadata
    age = age_of(metadata)
    age_seconds = None if age is None else int(age.total_seconds())
    return {
        "project": metadata.get("project_name"),
        "schema_version": overview.schema_version,
        "adapter": metadata.get("adapter_type"),
        "generated_at": metadata.get("generated_at"),
        "age_seconds": age_seconds,
        "counts": overview.counts,
        "packages": overview.packages,
        "section_bytes": overview.section_bytes,
        "node_field_bytes": overview.node_field_bytes,
    }


def _node_to_json(matches: MatchedNodes, node: InspectedNode) -> dict[str, Any]:
    return {
        "unique_id": node.unique_id,
        "resource_type": kind_of(node.unique_id),
        "enabled": node.enabled,
        "relation": node.relation,
        "file": node.origin.get("original_file_path"),
        "config": {config.key: _config_value_to_json(config) for config in matches.describe_config(node)},
        "parents": matches.list_parents(node.unique_id),
        "children": matches.list_children(node.unique_id),
        "tests": matches.list_tests(node.unique_id),
    }


def _config_value_to_json(config: ConfigValue) -> dict[str, Any]:
    return {
        "value": config.value,
        "type": json_type(config.value),
        "typed": config.typed,
        "source": source_to_json(config.source),
        "refused_by": config.refused_by,
    }


def _distinct_value_to_json(value: DistinctValue) -> dict[str, Any]:
    type_name = json_type(value.value) if value.is_set else None
    return {
        "value": value.value,
        "type": type_name,
        "count": len(value.unique_ids),
        "refused_by": value.refused_by,
        "unique_ids": value.unique_ids,
    }
