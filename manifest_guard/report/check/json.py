"""Renders the outcome of `check` as JSON."""

from manifest_guard.report.formats import View
from manifest_guard.report.json_output import finding_to_json, render_json_document
from manifest_guard.results.check import CheckOutcome


def render(outcome: CheckOutcome, view: View) -> str:
    """Return the JSON document. It always has everything, whatever the view."""
    return render_json_document(
        ok=outcome.ok,
        accepted=outcome.accepted,
        ignored=outcome.ignored,
        manifests=[
            {
                "path": manifest.path,
                "role": manifest.role,
                "dbt_version": manifest.dbt_version,
                "loads": manifest.loads,
                "findings": [finding_to_json(finding) for finding in manifest.findings],
            }
            for manifest in outcome.manifests
        ],
    )
