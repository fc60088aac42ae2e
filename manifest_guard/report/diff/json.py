"""`diff` for programs."""

from typing import Any

from manifest_guard.commands.diff.reasons import code_diff, is_code
from manifest_guard.report.formats import View
from manifest_guard.report.json_output import document, finding_json
from manifest_guard.results.changes import Reason
from manifest_guard.results.diff import DiffReport


def render(report: DiffReport, view: View) -> str:
    details = report.details
    return document(
        engine=report.outcome.engine,
        compatible=report.outcome.compatible,
        selected=report.outcome.selected,
        changes=[
            {
                "unique_id": change.unique_id,
                "status": change.status,
                "kind": change.kind,
                "selected": change.selected,
                "reasons": [_reason(reason) for reason in change.reasons],
            }
            for change in report.outcome.changes
        ],
        breaking=[
            {
                "unique_id": each.unique_id,
                "kind": each.kind,
                "level": each.level,
                "consumers": details.consumers.get(each.unique_id),
            }
            for each in report.outcome.breaking
        ],
        left_behind=[{"unique_id": key, "relation": relation} for key, relation in details.left_behind.items()],
        deferred=[{"unique_id": key, "relation": relation} for key, relation in details.deferrals.items()],
        findings=[finding_json(finding) for finding in report.outcome.findings],
    )


def _reason(reason: Reason) -> dict[str, Any]:
    fields = {"selector": reason.selector, "path": reason.path, "old": reason.old, "new": reason.new}
    if is_code(reason):
        fields["diff"] = "\n".join(code_diff(reason))
    if reason.chain:  # one macro can reach thousands of nodes, so its whole text is not repeated
        fields |= {"old": None, "new": None, "chain": reason.chain}
    return fields
