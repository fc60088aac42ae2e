"""`check` for programs."""

from manifest_guard.checking.results import CheckResult
from manifest_guard.report.json_output import document, finding_json


def check_json(result: CheckResult) -> str:
    return document(
        manifests=[
            {
                "path": manifest.path,
                "role": manifest.role,
                "dbt_version": manifest.dbt_version,
                "loads": manifest.loads,
                "findings": [finding_json(finding) for finding in manifest.findings],
            }
            for manifest in result.manifests
        ]
    )
