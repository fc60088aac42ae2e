"""Turning what a `diff` has found into findings. To add one, write a function that yields it and call it here."""

from collections.abc import Iterator

from manifest_guard.commands.diff.findings import base, breaks, joins, production, selection
from manifest_guard.commands.diff.review import Review
from manifest_guard.findings import Finding


def report_change(reviewed: Review) -> Iterator[Finding]:
    """Yield every finding on the change. Among findings of the same weight, a report keeps this order.

    What dbt will do in this checkout goes by the whole comparison. What the change does to others goes by the branch.
    """
    whole, own, assessment = reviewed.whole, reviewed.own, reviewed.assessment
    yield from breaks.report_failing_sql(assessment, whole.pair.local)
    yield from breaks.report_aborting_contracts(whole)
    yield from breaks.report_broken_contracts(own)
    yield from breaks.report_interface_changes(own)
    yield from joins.report_lost_join_keys(assessment, whole.pair.local)
    yield from production.report_production(own, assessment)
    yield from selection.report_undefined_tests(whole)
    yield from selection.report_blind_spots(own)
    yield from selection.report_dropped_semantic_layer(own)
    yield from selection.report_undeferred_sources(whole)
    yield from selection.report_relations_left_behind(own)
    yield from selection.report_inexact_engine(whole)
    yield from selection.report_reroutings(own)
    yield from selection.report_doubtful_constraints(own)
    yield from selection.report_unread_project(whole)
    yield from base.report_base_limits(whole)
