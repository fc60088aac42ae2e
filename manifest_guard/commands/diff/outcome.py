"""Putting a comparison together."""

from collections.abc import Iterator
from dataclasses import replace

from manifest_guard.commands.diff import consequences
from manifest_guard.commands.diff.changes import Survey
from manifest_guard.commands.diff.contracts import aborting_models, breaches_of, breaks
from manifest_guard.commands.diff.grouping import causes_of
from manifest_guard.commands.diff.incremental import incremental_findings
from manifest_guard.commands.diff.naming import selector_for
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.relations import deferrals, left_behind
from manifest_guard.commands.diff.selection import Selector
from manifest_guard.engines.comparison.checks import CONTRACT, DOWNSTREAM, MODIFIED, SELECTORS
from manifest_guard.results.diff import Cause, Change, Details, DiffResult, Standing

_ABORTED = (MODIFIED, DOWNSTREAM, CONTRACT)


def compared(pair: Pair, result: DiffResult) -> DiffResult:
    """`result`, which so far says only whether the engine loads the state, with everything else filled in."""
    survey, selector = Survey(pair), Selector(pair)
    lists = {name: selector.listed(survey.matches[name]) for name in SELECTORS if name != DOWNSTREAM}
    lists[DOWNSTREAM] = selector.with_descendants(survey.matches[MODIFIED])
    aborting = list(aborting_models(pair, survey.changes, survey.matches)) if result.compatible else []
    modified = set(lists[MODIFIED])
    changes = [change._replace(selected=key in modified) for key, change in sorted(survey.changes.items())]
    causes = causes_of(_standings(changes, survey, selector), selector)
    changes = [change for change in changes if change.unique_id not in survey.untouched]
    missed = [change.unique_id for cause in causes if cause.standing == "missed" for change in cause.changes]

    models = [change for change in changes if _is_model_of_state(pair, change)]
    breaches = {change.unique_id: found for change in models if (found := breaches_of(pair, change))}
    consumers = consequences.consumers_of(pair, breaches)
    leftovers = left_behind(pair, changes)
    findings = [
        *result.findings,
        *([consequences.abort_finding(pair, aborting, breaches)] if aborting else []),
        *consequences.breaking_findings(pair, breaches, consumers),
        *consequences.interface_findings(pair, models, breaches),
        *(consequences.blind_spot_findings(pair, causes) if result.compatible else ()),
        *incremental_findings(pair, changes),
        *consequences.left_behind_findings(pair, leftovers),
        *consequences.limit_findings(pair),
    ]
    answers = not aborting
    named = set(missed).difference(lists[DOWNSTREAM]) if answers else {*missed, *modified & survey.matches[MODIFIED]}
    selection = ["state:modified+"] * answers + [f"{selector_for(pair.local, key)}+" for key in sorted(named)]
    details = Details(
        pair.local.metadata,
        pair.state.metadata,
        causes,
        lists,
        consequential=[path for path in _consequential(pair, causes) if path[1] not in survey.untouched],
        selection=selection or ["state:modified+"],
        deferrals=deferrals(pair, lists[DOWNSTREAM]) if result.compatible else {},
        left_behind=leftovers,
        consumers=consumers,
        children=selector.children,
        raw_is_rendered=pair.raw_is_rendered,
    )
    selected = {name: None if aborting and name in _ABORTED else lists[name] for name in SELECTORS}
    return replace(
        result,
        findings=findings,
        selected=selected if result.compatible else None,
        changes=changes if result.compatible else [change._replace(selected=False) for change in changes],
        breaking=breaks(pair, breaches),
        _details=details,
    )


def _is_model_of_state(pair: Pair, change: Change) -> bool:
    node = pair.state.nodes.get(change.unique_id)
    return bool(node and node.type == "model" and change.status != "added" and change.kind != "engine")


def _consequential(pair: Pair, causes: list[Cause]) -> Iterator[tuple[str, str]]:
    for cause in causes:
        for change in cause.changes if cause.standing != "quiet" or cause.changes[0].status != "modified" else ():
            if node := pair.local.nodes.get(change.unique_id) or pair.state.nodes.get(change.unique_id):
                yield node.section, change.unique_id


def _standings(changes: list[Change], survey: Survey, selector: Selector) -> Iterator[tuple[Change, Standing]]:
    for change in changes:
        if change.selected and change.unique_id in survey.matches[MODIFIED]:
            yield change, "selected"
        elif not change.selected and change.unique_id in survey.overlooked and selector.is_listed(change.unique_id):
            yield change, "missed"
        else:
            yield change, "quiet"
