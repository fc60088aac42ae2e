"""Turning what a `diff` has found into findings. To add one, write a function that yields it and call it here."""

from collections.abc import Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.commands.diff.findings import breaks, building, selection
from manifest_guard.findings import Finding
from manifest_guard.impact.assessment import Assessment


def change_findings(comparison: Comparison, assessment: Assessment) -> Iterator[Finding]:
    """Yield every finding on the change. Among findings of the same weight, a report keeps this order."""
    yield from breaks.break_findings(assessment, comparison.pair.local)
    yield from breaks.abort_findings(comparison)
    yield from breaks.breaking_findings(comparison)
    yield from breaks.interface_findings(comparison)
    yield from building.incremental_findings(comparison, assessment.concerns)
    yield from selection.undefined_test_findings(comparison)
    yield from selection.blind_spot_findings(comparison)
    yield from selection.semantic_layer_findings(comparison)
    yield from selection.source_findings(comparison)
    yield from selection.left_behind_findings(comparison)
    yield from selection.limit_findings(comparison)
    yield from selection.parent_findings(comparison)
    yield from selection.unknown_adapter_findings(comparison)
    yield from selection.unread_project_findings(comparison)
