"""Assessing a comparison, and apart from it the share that is in the branch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison, compare
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.sql_projects import SqlProjects
from manifest_guard.impact.assessment import Assessment, assess, assess_without_sql
from manifest_guard.impact.rebasing import find_rebase_doubts
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import PRODUCTION_BREAKS


class Review(NamedTuple):
    """A change, as dbt will see it and as its author should. The two differ only with both a state and a base."""

    whole: Comparison
    """All that differs from the state. What dbt selects, and what must be built, go by this."""
    own: Comparison
    """What the branch has changed. The rows of a report, its advice and its doubts go by this."""
    own_assessment: Assessment
    assessment: Assessment
    """The effects of the whole and all SQL that fails in it, with the rest from `own_assessment`."""


def review(comparison: Comparison, consumers: Sequence[ManifestIndex]) -> Review:
    """Assess what the changes do to columns and rows, in this project and in its consumers."""
    own = _compare_branch_alone(comparison)
    own_assessment = _assess(own, consumers)
    if own is comparison:
        return Review(comparison, own, own_assessment, own_assessment)
    if impact := own_assessment.impact:
        unchecked = [*impact.unchecked, *find_rebase_doubts(comparison, own, impact)]
        own_assessment = replace(own_assessment, impact=replace(impact, unchecked=unchecked))
    return Review(comparison, own, own_assessment, _merge(_assess(comparison, ()), own_assessment))


def _compare_branch_alone(comparison: Comparison) -> Comparison:
    pair, projects = comparison.pair, comparison.projects
    if not pair.branch:
        return comparison
    from manifest_guard.changes.own_state import make_own_state

    state = make_own_state(comparison)
    if state is None:
        return comparison
    own_pair = Pair(state, pair.local, pair.engine, pair.flag, pair.branch.project, pair.branch)
    return compare(own_pair, SqlProjects(own_pair, projects.options, sharing=projects), comparison.compatible)


def _assess(comparison: Comparison, consumers: Sequence[ManifestIndex]) -> Assessment:
    if comparison.projects.options.runs_jinja:
        return assess(comparison, consumers)
    return assess_without_sql(comparison)


def _merge(whole: Assessment, own: Assessment) -> Assessment:
    merged = replace(own, variable_readers=whole.variable_readers, unrecorded_readers=whole.unrecorded_readers)
    if not whole.impact or not own.impact:
        return merged
    known = {(broken.unique_id, broken.kind, broken.column) for broken in own.impact.broken if not broken.consumer}
    # What is not in the branch gets no advice to refresh: production may well be ahead of this checkout.
    failing = [broken for broken in whole.impact.broken if broken.kind not in PRODUCTION_BREAKS]
    more = [broken for broken in failing if (broken.unique_id, broken.kind, broken.column) not in known]
    nodes = dict(sorted({**own.impact.nodes, **whole.impact.nodes}.items()))
    impact = replace(own.impact, nodes=nodes, broken=[*own.impact.broken, *more])
    return replace(merged, impact=impact, doubted_by_others=whole.impact.unchecked)
