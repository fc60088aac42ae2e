"""Renders the answer of `inspect` as JSON."""

from typing import Any

from manifest_guard.commands.inspect.answers import AllColumns, Answer, InspectedMacro, MatchedMacros, OneColumn
from manifest_guard.commands.inspect.config_values import ConfigTable, ConfigValues, DistinctValue
from manifest_guard.commands.inspect.nodes import ConfigValue, InspectedNode, MatchedNodes
from manifest_guard.commands.inspect.overview import Overview
from manifest_guard.manifest.ages import age_of
from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.inspect.words import describe_break
from manifest_guard.report.json_output import finding_to_json, render_json_document, source_to_json
from manifest_guard.results.columns import ColumnAnswer, NodeColumns
from manifest_guard.words import json_type


def render_inspect_json(answer: Answer) -> str:
    """Return the JSON document. Its fields depend on the question. Of the findings of `check`, it has the refusals."""
    fields: dict[str, Any] = {}
    if isinstance(answer, Overview):
        fields = _overview_to_json(answer)
    elif isinstance(answer, MatchedNodes):
        fields = {"nodes": [_node_to_json(answer, node) for node in answer.nodes]}
    elif isinstance(answer, ConfigValues):
        fields = {"key": answer.key, "values": [_distinct_value_to_json(value) for value in answer.values]}
    elif isinstance(answer, ConfigTable):
        fields = _config_table_to_json(answer)
    elif isinstance(answer, MatchedMacros):
        fields = {"macros": [_macro_to_json(macro) for macro in answer.macros]}
    elif isinstance(answer, OneColumn):
        fields = {"column": _column_to_json(answer.column)}
    elif isinstance(answer, AllColumns):
        fields = _all_columns_to_json(answer)
    manifest = answer.manifest
    findings = [finding_to_json(finding) for finding in manifest.findings if finding.refuses]
    if isinstance(answer, AllColumns) and answer.stale:
        findings.append(finding_to_json(answer.stale))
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
        "kind_bytes": overview.kind_bytes,
        "package_bytes": overview.package_bytes,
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
        "columns": node.columns and _node_columns_to_json(node.columns),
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


def _config_table_to_json(table: ConfigTable) -> dict[str, Any]:
    keys = [config.key for config in table.configs]
    nodes = []
    for unique_id, row in table.rows.items():
        config = {}
        for key, distinct in zip(keys, row, strict=True):
            config[key] = {
                "value": distinct.value,
                "type": json_type(distinct.value) if distinct.is_set else None,
                "refused_by": distinct.refused_by if unique_id in distinct.refused_ids else [],
            }
        nodes.append({"unique_id": unique_id, "resource_type": kind_of(unique_id), "config": config})
    return {"keys": keys, "nodes": nodes}


def _macro_to_json(macro: InspectedMacro) -> dict[str, Any]:
    return {
        "unique_id": macro.unique_id,
        "file": macro.file,
        "calls": macro.calls,
        "callers": [{"unique_id": caller, "through": through} for caller, through in macro.callers.items()],
        "called_by_dbt": macro.is_called_by_dbt,
    }


def _column_to_json(answer: ColumnAnswer) -> dict[str, Any]:
    return {
        "unique_id": answer.unique_id,
        "name": answer.name,
        "source": source_to_json(answer.source),
        "from": [{"unique_id": unique_id, "column": name} for unique_id, name in answer.origins],
        "read_by": [{"unique_id": each.unique_id, "source": source_to_json(each.source)} for each in answer.readers],
        "reaches": [{"unique_id": unique_id, "column": name} for unique_id, name in answer.reaches],
        "can_drop": answer.can_drop,
        "breaks": [
            {"unique_id": each.unique_id, "kind": each.kind, "reason": describe_break(each)} for each in answer.breaks
        ],
        "unchecked": [
            {"unique_id": each.unique_id, "kind": each.kind, "reason": each.reason} for each in answer.doubts
        ],
        "untraced": [{"unique_id": unique_id, "reason": reason} for unique_id, reason in answer.untraced.items()],
    }


def _all_columns_to_json(answer: AllColumns) -> dict[str, Any]:
    columns = {
        unique_id: _node_columns_to_json(listed) | {"unused": listed.unused}
        for unique_id, listed in answer.nodes.items()
    }
    hidden_by = [{"unique_id": culprit, "models": models} for culprit, models in answer.list_hidden_models().items()]
    coverage = {"models": len(answer.models), "known": answer.known, "traced": answer.traced, "hidden_by": hidden_by}
    return {"columns": columns, "coverage": coverage}


def _node_columns_to_json(listed: NodeColumns) -> dict[str, Any]:
    return {
        "known": not listed.hidden_by,
        "names": listed.names,
        "missing": listed.missing,
        "reason": listed.hidden_by or None,
        "untraced": listed.untraced or None,
    }
