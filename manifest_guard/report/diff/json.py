"""`--format json`: the result of a `diff`, for programs.

Every field is spelled out here, so that renaming one in the code cannot change the output.
`report/output.schema.json` describes them.
"""

from collections.abc import Mapping
from typing import Any

from manifest_guard.changes.code_diffs import diff_code, is_code
from manifest_guard.report.formats import View
from manifest_guard.report.json_output import finding_to_json, render_json_document, source_to_json
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import BaseSummary, DiffReport, Plan
from manifest_guard.results.impact import Impact


def render(report: DiffReport, view: View) -> str:
    """Return the whole report as JSON. It is the same in every view."""
    outcome, details = report
    return render_json_document(
        ok=outcome.ok,
        verdict=outcome.verdict,
        ignored=outcome.ignored,
        engine=outcome.engine,
        compatible=outcome.compatible,
        base=_encode_base(outcome.base),
        selected=outcome.selected,
        changes=[_encode_change(change) for change in outcome.changes],
        breaking=[
            {
                "unique_id": breach.unique_id,
                "kind": breach.kind,
                "level": breach.level,
                "consumers": details.consumers.get(breach.unique_id),
            }
            for breach in outcome.breaking
        ],
        selection=outcome.selection,
        impact=_encode_impact(outcome.impact),
        plan=_encode_plan(outcome.plan),
        left_behind=_encode_relations(details.left_behind),
        deferred=_encode_relations(details.deferrals),
        dags=[
            {"name": dag.name, "loaded": dag.loaded, "loads": dag.loads, "added": dag.added, "removed": dag.removed}
            for dag in outcome.dags
        ],
        findings=[finding_to_json(finding) for finding in outcome.findings],
    )


def _encode_base(base: BaseSummary | None) -> dict[str, Any] | None:
    if base is None:
        return None
    return {
        "ref": base.ref,
        "commit": base.commit,
        "behind": base.is_behind,
        "parsed": base.is_parsed,
        "packages": [{"name": name, "old": old, "new": new} for name, (old, new) in base.packages.items()],
        "other_changes": len(base.other_changes),
        "other_selected": base.other_selected,
    }


def _encode_change(change: Change) -> dict[str, Any]:
    return {
        "unique_id": change.unique_id,
        "status": change.status,
        "kind": change.kind,
        "selected": change.selected,
        "in_branch": change.in_branch,
        "file": change.file or None,
        "reasons": [_encode_reason(reason) for reason in change.reasons],
    }


def _encode_relations(relations: Mapping[str, str | None]) -> list[dict[str, Any]]:
    return [{"unique_id": unique_id, "relation": relation} for unique_id, relation in relations.items()]


def _encode_reason(reason: Reason) -> dict[str, Any]:
    fields = {"selector": reason.selector, "path": reason.path, "old": reason.old, "new": reason.new}
    if reason.file:
        fields["file"] = reason.file
    if cause := reason.cause:
        fields["cause"] = {"id": cause.id, "message": cause.message, "remedy": cause.remedy or None}
    if is_code(reason):
        fields["diff"] = "\n".join(diff_code(reason))
    if reason.chain:  # one macro can reach thousands of nodes, so its whole text is not repeated
        fields |= {"old": None, "new": None, "chain": reason.chain}
    return fields


def _encode_impact(impact: Impact | None) -> dict[str, Any] | None:
    if impact is None:
        return None
    return {
        "nodes": {
            unique_id: {
                "effect": node.effect,
                "added": node.added,
                "removed": node.removed,
                "changed": node.changed,
                "renamed": node.renamed,
                "reason": node.reason,
            }
            for unique_id, node in impact.nodes.items()
        },
        "broken": [
            {
                "unique_id": node.unique_id,
                "parent": node.parent,
                "column": node.column,
                "kind": node.kind,
                "origin": node.origin,
                "renamed_to": node.renamed_to,
                "source": source_to_json(node.source),
                "consumer": node.consumer,
                "metrics": node.metrics,
            }
            for node in impact.broken
        ],
        "unchecked": [
            {
                "unique_id": node.unique_id,
                "kind": node.kind,
                "reason": node.reason,
                "remedy": node.remedy,
                "consumer": node.consumer,
            }
            for node in impact.unchecked
        ],
        "affected": [
            {"unique_id": node.unique_id, "kind": node.kind, "name": node.name, "owner": node.owner or None}
            for node in impact.affected
        ],
        "fail_until_refresh": impact.fail_until_refresh,
        "not_understood": impact.not_understood,
    }


def _encode_plan(plan: Plan | None) -> dict[str, Any] | None:
    if plan is None:
        return None
    return {
        "build": plan.build,
        "args": plan.args,
        "build_twice": plan.build_twice,
        "build_twice_args": plan.build_twice_args,
        "full_refresh": plan.full_refresh,
        "full_refresh_args": plan.full_refresh_args,
        "seed_refresh": plan.seed_refresh,
        "seed_refresh_args": plan.seed_refresh_args,
        "refresh_commands": plan.refresh_commands,
        "added": plan.added,
        "skipped": plan.skipped,
        "kept": plan.kept,
    }
