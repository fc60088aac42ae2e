"""`check` for programs."""

from manifest_guard.commands.check.gate import CheckOutcome
from manifest_guard.report.json_output import document, finding_json


def check_json(outcome: CheckOutcome) -> str:
    return document(
        ok=outcome.ok,
        accepted=outcome.accepted,
        ignored=outcome.ignored,
        manifests=[
            {
                "path": manifest.path,
                "role": manifest.role,
                "dbt_version": manifest.dbt_version,
                "loads": manifest.loads,
                "findings": [finding_json(finding) for finding in manifest.findings],
            }
            for manifest in outcome.manifests
        ],
    )
