"""Turning what a `diff` has found into findings. To add one, write a function that yields it and call it here."""

from collections.abc import Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.commands.diff.findings import breaks, building, joins, selection
from manifest_guard.findings import Finding
from manifest_guard.impact.assessment import Assessment


def report_change(comparison: Comparison, assessment: Assessment) -> Iterator[Finding]:
    """Yield every finding on the change. Among findings of the same weight, a report keeps this order."""
    yield from breaks.report_failing_sql(assessment, comparison.pair.local)
    yield from breaks.report_aborting_contracts(comparison)
    yield from breaks.report_broken_contracts(comparison)
    yield from breaks.report_interface_changes(comparison)
    yield from joins.report_lost_join_keys(assessment, comparison.pair.local)
    yield from building.report_incremental_concerns(comparison, assessment.concerns)
    yield from selection.report_undefined_tests(comparison)
    yield from selection.report_blind_spots(comparison)
    yield from selection.report_dropped_semantic_layer(comparison)
    yield from selection.report_undeferred_sources(comparison)
    yield from selection.report_relations_left_behind(comparison)
    yield from selection.report_inexact_engine(comparison)
    yield from selection.report_reroutings(comparison)
    yield from selection.report_doubtful_constraints(comparison)
    yield from selection.report_unread_project(comparison)
