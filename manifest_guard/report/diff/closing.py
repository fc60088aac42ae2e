"""How a report of `diff` ends: what is selected, and what to run."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from manifest_guard.manifest.entry import kind_of
from manifest_guard.report.finding_text import count_nodes
from manifest_guard.results.diff import DiffReport
from manifest_guard.rules.changes import FULL_REFRESH_NEEDED, INCREMENTAL_BRANCH
from manifest_guard.selection.syntax import NOTHING
from manifest_guard.words import count_noun, join_words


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
    plan = report.outcome.plan
    if not plan:
        return ""
    added = [key for key in plan.added if kind_of(key) != "source"]  # nothing is run for a source
    steps = [f"adds {_by_type(added)} that dbt misses"] if added else []
    steps += [f"skips {_by_type(plan.skipped)} that cannot differ"] if plan.skipped else []
    return f"The plan {join_words(steps)}: --format args selects {_by_type(plan.build)}." if steps else ""


def commands(report: DiffReport) -> Iterator[Command]:
    """A command is left out with its findings, where the configuration ignores them all."""
    if not (plan := report.outcome.plan):
        return
    found = {finding.rule for finding in report.outcome.findings}
    if INCREMENTAL_BRANCH.id in found and NOTHING not in plan.build_twice_args:
        yield Command("In CI, a second time", shlex.join(["dbt", "run", *plan.build_twice_args]))
    if FULL_REFRESH_NEEDED.id in found and NOTHING not in plan.full_refresh_args:
        yield Command("After the merge", shlex.join(["dbt", "run", "--full-refresh", *plan.full_refresh_args]))


def _by_type(unique_ids: Sequence[str]) -> str:
    if not unique_ids:
        return "nothing"
    models = sum(kind_of(unique_id) == "model" for unique_id in unique_ids)
    return count_nodes(unique_ids, "node") + f" ({count_noun(models, 'model')})" * (0 < models < len(unique_ids))
