"""Renders the outcome of `check` as JSON."""

from typing import Any

from manifest_guard.report.formats import View
from manifest_guard.report.json_output import finding_to_json, render_json_document
from manifest_guard.results.check import CheckOutcome, ManifestResult


def render(outcome: CheckOutcome, view: View) -> str:
    """Return the JSON document. It always has everything, whatever the view."""
    return render_json_document(
        ok=outcome.ok,
        accepted=outcome.accepted,
        ignored=outcome.ignored,
        manifests=[_encode_manifest(manifest) for manifest in outcome.manifests],
    )


def _encode_manifest(manifest: ManifestResult) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "path": manifest.path,
        "role": manifest.role,
        "dbt_version": manifest.dbt_version,
        "loads": manifest.loads,
        "findings": [finding_to_json(finding) for finding in manifest.findings],
    }
    if manifest.dags:
        fields["dags"] = [
            {"name": dag.name, "loads": dag.loads, "tasks": dag.tasks, "edges": dag.edges} for dag in manifest.dags
        ]
    return fields
