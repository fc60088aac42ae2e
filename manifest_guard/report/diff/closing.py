"""How a report of `diff` ends: what is selected, what to run, and a verdict that claims only what was checked."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manifest_guard.commands.diff.interfaces import is_breaking
from manifest_guard.engines.versions import label_of
from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.finding_text import counted_nodes, tally
from manifest_guard.results.diff import DiffReport
from manifest_guard.rules.changes import FULL_REFRESH_NEEDED, INCREMENTAL_BRANCH
from manifest_guard.selection.arguments import NOTHING
from manifest_guard.words import counted, listed


class Command(NamedTuple):
    occasion: str
    text: str


def totals(report: DiffReport) -> str:
    """The counts of `dbt ls`."""
    outcome, lists = report.outcome, report.details.lists
    if not lists:
        return ""
    modified, below, job = lists["modified"], lists["modified+"], outcome.selection
    stops = outcome.selected is None or outcome.selected["modified"] is None
    if job is not None and list(job) != list(below):
        if not job and report.details.doubts:
            return ""
        return f"The job selects {_by_type(job)}." + f" state:modified+ would select {_by_type(below)}." * bool(below)
    if not below:
        return "" if stops or report.details.doubts else "state:modified selects nothing."
    verb = "would select" if stops else "selects"
    if modified == below:
        return f"state:modified+ {verb} {_by_type(below)}."
    return f"state:modified {verb} {_by_type(modified)}; state:modified+ {verb} {_by_type(below)}."


def plan_line(report: DiffReport) -> str:
    plan, skippable = report.outcome.plan, report.details.skippable
    if not plan:
        return ""
    added = [key for key in plan.added if kind_of(key) != "source"]  # nothing is run for a source
    steps = [f"adds {_by_type(added)} that dbt misses"] if added else []
    steps += [f"skips {_by_type(plan.skipped)} that cannot differ"] if plan.skipped else []
    if steps:
        return f"The plan {listed(steps)}: --format args selects {_by_type(plan.build)}."
    return f"--skip-unaffected would leave out {_by_type(skippable)} that cannot differ." if skippable else ""


def commands(report: DiffReport) -> Iterator[Command]:
    """A command is left out with its findings, where the configuration ignores them all."""
    if not (plan := report.outcome.plan):
        return
    found = {finding.rule for finding in report.outcome.findings}
    if INCREMENTAL_BRANCH.id in found and NOTHING not in plan.build_twice_args:
        yield Command("In CI, a second time", shlex.join(["dbt", "run", *plan.build_twice_args]))
    if FULL_REFRESH_NEEDED.id in found and NOTHING not in plan.full_refresh_args:
        yield Command("After the merge", shlex.join(["dbt", "run", "--full-refresh", *plan.full_refresh_args]))


def verdict(report: DiffReport) -> str:
    findings = tally(report.outcome.findings)
    return " ".join(filter(None, (_judgement(report), findings and f"{findings}.")))


def _judgement(report: DiffReport) -> str:
    outcome, details = report
    if not details.lists:
        return "The manifests could not be compared."
    if broken := _broken(report):
        return f"Breaks {listed(broken)}.{_not_understood(report)}"
    if cause := next((each for each in details.doubts if not each.refuses), None):
        return f"What the project changes is not known, because of {cause.rule}."
    if not outcome.compatible:
        return f"dbt {label_of(outcome.engine or '')} cannot read the state."
    if outcome.selected and outcome.selected["modified"] is None:
        return "dbt will stop on state:modified."
    if not details.groups:
        return "No changes."
    if all(change.kind in ("environment", "engine") for group in details.groups for change in group.changes):
        return "No edit was found."
    if not outcome.impact:
        return "No contract breaks. The SQL was not checked (--no-impact)."
    doubt = _not_understood(report)
    is_outdated = any(each.rule == FULL_REFRESH_NEEDED.id and each.severity != "note" for each in outcome.findings)
    if is_outdated and (failing := outcome.impact.fail_until_refresh):
        return f"In production, {counted_nodes(failing, 'node')} will fail until the full refresh.{doubt}"
    scope, caveat = " in what was checked" * bool(doubt), ", but see full-refresh-needed" * is_outdated
    return f"No breaking changes{scope}{caveat}.{doubt}"


def _broken(report: DiffReport) -> list[str]:
    outcome = report.outcome
    failing = dict.fromkeys(
        (each.consumer, each.unique_id) for each in (outcome.impact.broken if outcome.impact else ())
    )
    kinds = sorted({kind_of(key) for _, key in failing})
    parts = [counted_nodes([key for _, key in failing if kind_of(key) == kind]) for kind in kinds]
    if contracts := {each.unique_id for each in outcome.breaking}:
        parts.append(counted(len(contracts), "contract"))
    if not parts and any(map(is_breaking, outcome.findings)):
        parts.append("the readers of a public model")
    return parts


def _not_understood(report: DiffReport) -> str:
    count = len(report.outcome.impact.not_understood) if report.outcome.impact else 0
    return f" {counted(count, 'model was', 'models were')} not understood." if count else ""


def _by_type(unique_ids: Sequence[str]) -> str:
    if not unique_ids:
        return "nothing"
    models = sum(kind_of(unique_id) == "model" for unique_id in unique_ids)
    return counted_nodes(unique_ids, "node") + f" ({counted(models, 'model')})" * (0 < models < len(unique_ids))
