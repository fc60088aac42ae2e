"""`diff` for programs."""

from typing import Any

from manifest_guard.changes.reasons import diff_code, is_code
from manifest_guard.report.formats import View
from manifest_guard.report.json_output import document, finding_json, source_json
from manifest_guard.results.changes import Reason
from manifest_guard.results.diff import DiffReport, Plan
from manifest_guard.results.impact import Impact


def render(report: DiffReport, view: View) -> str:
    outcome, details = report
    return document(
        ok=outcome.ok,
        verdict=outcome.verdict,
        ignored=outcome.ignored,
        engine=outcome.engine,
        compatible=outcome.compatible,
        selected=outcome.selected,
        changes=[
            {
                "unique_id": change.unique_id,
                "status": change.status,
                "kind": change.kind,
                "selected": change.selected,
                "file": change.file or None,
                "reasons": [_reason(reason) for reason in change.reasons],
            }
            for change in outcome.changes
        ],
        breaking=[
            {
                "unique_id": each.unique_id,
                "kind": each.kind,
                "level": each.level,
                "consumers": details.consumers.get(each.unique_id),
            }
            for each in outcome.breaking
        ],
        selection=outcome.selection,
        impact=outcome.impact and _impact(outcome.impact),
        plan=outcome.plan and _plan(outcome.plan),
        left_behind=[{"unique_id": key, "relation": relation} for key, relation in details.left_behind.items()],
        deferred=[{"unique_id": key, "relation": relation} for key, relation in details.deferrals.items()],
        findings=[finding_json(finding) for finding in outcome.findings],
    )


def _reason(reason: Reason) -> dict[str, Any]:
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


def _impact(impact: Impact) -> dict[str, Any]:
    return {
        "nodes": {
            key: {
                "effect": node.effect,
                "added": node.added,
                "removed": node.removed,
                "changed": node.changed,
                "renamed": node.renamed,
                "reason": node.reason,
            }
            for key, node in impact.nodes.items()
        },
        "broken": [
            {
                "unique_id": each.unique_id,
                "parent": each.parent,
                "column": each.column,
                "kind": each.kind,
                "origin": each.origin,
                "renamed_to": each.renamed_to,
                "source": source_json(each.source),
                "consumer": each.consumer,
            }
            for each in impact.broken
        ],
        "unchecked": [
            {
                "unique_id": each.unique_id,
                "kind": each.kind,
                "reason": each.reason,
                "remedy": each.remedy,
                "consumer": each.consumer,
            }
            for each in impact.unchecked
        ],
        "affected": [
            {"unique_id": each.unique_id, "kind": each.kind, "name": each.name, "owner": each.owner or None}
            for each in impact.affected
        ],
        "fail_until_refresh": impact.fail_until_refresh,
        "not_understood": impact.not_understood,
    }


def _plan(plan: Plan) -> dict[str, Any]:
    return {
        "build": plan.build,
        "args": plan.args,
        "build_twice": plan.build_twice,
        "build_twice_args": plan.build_twice_args,
        "full_refresh": plan.full_refresh,
        "full_refresh_args": plan.full_refresh_args,
        "added": plan.added,
        "skipped": plan.skipped,
        "kept": plan.kept,
    }
