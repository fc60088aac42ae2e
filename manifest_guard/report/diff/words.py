"""The sentences about a `diff` that the terminal, Markdown and Mermaid share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.wording import summary
from manifest_guard.engines.versions import writer_version
from manifest_guard.manifest.ages import age_of, spoken
from manifest_guard.report.finding_text import counted_nodes, tally
from manifest_guard.results.details import ChangeGroup, SelectionStatus
from manifest_guard.results.diff import DiffReport
from manifest_guard.words import counted, shortened, some_of

HEADINGS: dict[SelectionStatus, str] = {
    "selected": "Selected",
    "missed": "Changed, but not selected",
    "quiet": "Nothing more to run for",
}
DEFERRAL_CAVEAT = "Without --favor-state, dbt prefers a table that already exists in the target."
_SAME_TARGET = "parse both sides with the same target and environment variables"


def opening(report: DiffReport) -> str:
    details = report.details
    if not details.state:
        return "The manifests could not be compared."
    age = age_of(details.state)
    written = f"{_writer(details.state)}{'' if age is None else f' ({spoken(age)} old)'}"
    verdict = "compatible with" if report.outcome.compatible else "REFUSED by"
    return f"local {_writer(details.local)}, state {written}: {verdict} {report.outcome.engine}"


def totals(report: DiffReport) -> str:
    if not (lists := report.details.lists):
        return ""
    stops = report.outcome.selected is None or report.outcome.selected["modified"] is None
    verb = "would select" if stops else "selects"
    modified, downstream = lists["modified"], lists["modified+"]
    if not downstream:
        return "" if report.details.doubts else f"state:modified {verb} nothing"
    return f"state:modified {verb} {_by_type(modified)}; state:modified+ {verb} {_by_type(downstream)}"


def groups_by_status(report: DiffReport) -> Iterator[tuple[SelectionStatus, list[ChangeGroup]]]:
    for selection_status in HEADINGS:
        if groups := [group for group in report.details.groups if group.selection_status == selection_status]:
            yield selection_status, groups


def size_of(group: ChangeGroup) -> str:
    return counted_nodes([change.unique_id for change in group.changes])


def described(group: ChangeGroup, *, show_values: bool) -> str:
    """Such as "macro cents changed: fct_sales, fct_refunds"."""
    names = some_of([short_name(change.unique_id) for change in group.changes], 2)
    what = summary(group, show_values=show_values)
    return f"{names}: {what}" if len(group.changes) == 1 else f"{what}: {names}"


def remedies(report: DiffReport) -> Iterator[str]:
    """What removes each kind of noise that makes dbt select something."""
    details = report.details
    kinds = {group.changes[0].kind for group in details.groups if group.selection_status == "selected"}
    if "environment" in kinds:
        flag = ", or turn on state_modified_compare_more_unrendered_values (1.9+)" if details.raw_is_rendered else ""
        yield f"environment: the same source gave another value; {_SAME_TARGET}{flag}."
    if "engine" in kinds and writer_version(details.local) != writer_version(details.state):
        yield "engine: the two dbt versions write it differently; write the state with the dbt that reads it."
    elif "engine" in kinds:
        yield "engine: this dbt selects these with no edit; only --exclude removes them."
    if "unknown" in kinds:
        yield f"unknown: an edit and another environment look the same here; to tell, {_SAME_TARGET}."


def deferral_title(report: DiffReport) -> str:
    return f"Under --defer, state:modified+ reads {counted(len(report.details.deferrals), 'unselected parent')}"


def deferral_rows(report: DiffReport) -> list[tuple[str, str]]:
    """Those with nothing to defer to come first."""
    parents = sorted(report.details.deferrals.items(), key=lambda parent: parent[1] is not None)
    return [
        (short_name(key), relation or "no relation in the state; it must exist in the target")
        for key, relation in parents
    ]


def closing(report: DiffReport) -> str:
    if report.details.doubts and report.details.lists and not report.outcome.changes:
        return f"What the project changes is not known: {report.details.doubts[0].message}."
    if not report.details.lists:
        return f"{tally(report.outcome.findings)}."
    broken = len({each.unique_id for each in report.outcome.breaking})
    verdict = f"Breaking changes to {counted(broken, 'model')}." if broken else "No breaking changes."
    findings = f" {tally(report.outcome.findings)}." if report.outcome.findings else ""
    return (verdict if report.outcome.changes else "No changes.") + findings


def _writer(metadata: Mapping[str, Any]) -> str:
    version = writer_version(metadata)
    return f"dbt {shortened(version)}" if version else "of an unknown dbt"


def _by_type(unique_ids: Sequence[str]) -> str:
    models = sum(unique_id.startswith("model.") for unique_id in unique_ids)
    total = counted(len(unique_ids), "node")
    return counted(models, "model") if models == len(unique_ids) else f"{total} ({counted(models, 'model')})"
