"""Putting the selection and the plan together."""

from collections.abc import Sequence
from typing import NamedTuple

from manifest_guard.commands.diff.compared import Compared
from manifest_guard.commands.diff.incremental import incremental_needs
from manifest_guard.commands.diff.plan.arguments import arguments_for
from manifest_guard.commands.diff.plan.job import (
    MODIFIED_AND_BELOW,
    check_mode,
    configured_mode,
    job_findings,
    project_folders,
    selector_definitions,
)
from manifest_guard.commands.diff.plan.states import corrected_states, engine_states, engine_stops, missed_changes
from manifest_guard.findings import Finding
from manifest_guard.project.invocation import Invocation
from manifest_guard.results.diff import Plan
from manifest_guard.results.impact import Impact
from manifest_guard.rules.plan import PLAN_LIMITED, SELECTION_IGNORED
from manifest_guard.selection.evaluation import Evaluation, SelectionContext
from manifest_guard.selection.exact import ExactSelection, covering_words, exact_arguments
from manifest_guard.selection.syntax import Arguments
from manifest_guard.words import counted

# Linux takes 128 KiB in one argument or variable, which is how a CI step hands them on.
MOST_ARGUMENT_BYTES = 100_000


class Planned(NamedTuple):
    selection: list[str] | None
    """None if the engine refuses the state, or stops on the job's selection."""
    plan: Plan | None
    """None then too, and whenever the comparison is in doubt: dbt must be left to do as it would without us."""
    selector_words: Sequence[str]
    """What follows `--select` for `--format selector`."""
    findings: Sequence[Finding] = ()


def make_plan(
    compared: Compared,
    job: Arguments,
    invocation: Invocation,
    impact: Impact | None,
    *,
    skip_unaffected: bool = False,
    is_trusted: bool = True,
) -> Planned:
    """`invocation` is dbt run on the project. `is_trusted` is false for a stale manifest and the like."""
    check_mode(job)
    planner = _Planner(compared, job, invocation, impact)
    if not compared.compatible:
        return Planned(None, None, [MODIFIED_AND_BELOW])
    if engine_stops(compared, planner.evaluation.states_used):
        return Planned(None, None, planner.words_without_state(), planner.findings)
    selection = sorted(planner.own.selected)
    if not is_trusted:
        return Planned(selection, None, [MODIFIED_AND_BELOW], planner.findings)
    plan, words = planner.plan(skip_unaffected)
    return Planned(selection, plan, words, planner.findings)


class _Planner:
    def __init__(self, compared: Compared, job: Arguments, invocation: Invocation, impact: Impact | None) -> None:
        local = compared.pair.local
        is_own_project = invocation.project.get("name") == local.metadata.get("project_name")
        project = invocation if is_own_project else None
        self.findings: list[Finding] = []
        self._compared, self._impact = compared, impact
        self._graph = graph = compared.graph
        names_selectors = job.selector or any("selector:" in term.lower() for term in (*job.select, *job.exclude))
        selectors = selector_definitions(project, local.selectors) if names_selectors else {}
        mode = configured_mode(invocation, is_own_project)
        self._surroundings = SelectionContext(engine_states(compared), selectors, mode, project_folders(project))
        self.evaluation = Evaluation(graph, job, self._surroundings)
        self.own = ExactSelection(job, self.evaluation.selected)
        self.findings += job_findings(self.evaluation.unmatched, invocation)
        if job.selector and (job.select or job.exclude) and not graph.dialect.is_v2:
            message = f"with --selector, dbt {compared.pair.engine.name} ignores --select and --exclude"
            self.findings.append(SELECTION_IGNORED.finding(message, "Move them into the selector's definition."))

    def plan(self, skip_unaffected: bool) -> tuple[Plan | None, list[str]]:
        """The plan, and its arguments in the form that can follow `--select`."""
        whole = self._with_missed()
        needed, kept = self._without_unaffected(whole) if skip_unaffected else (whole, {})
        naming = arguments_for(self._graph, needed, self.own, self._surroundings)
        if naming.arguments.length() > MOST_ARGUMENT_BYTES and needed != whole:
            unskipped = arguments_for(self._graph, whole, self.own, self._surroundings)
            if unskipped.arguments.length() < naming.arguments.length():
                self._limited(f"nothing is skipped: the arguments would take {naming.arguments.length():,} bytes")
                naming, needed, kept = unskipped, whole, {}
        if unnamed := sorted(needed - naming.selected):
            self._unnamed("there is no plan: no selector names a node that it needs", unnamed)
            return None, self._after_select(self.own)
        if naming.arguments.length() > MOST_ARGUMENT_BYTES:
            self._limited(f"the arguments take {naming.arguments.length():,} bytes, more than some shells pass on")
        if twins := naming.selected - needed:
            self._limited(f"the plan holds {counted(len(twins), 'node')} that no selector tells from one that it needs")
        build = naming.selected
        needs = self._impact or incremental_needs(self._compared)
        twice, refresh = sorted(build.intersection(needs.build_twice)), sorted(needs.full_refresh)
        plan = Plan(
            sorted(build),
            naming.arguments.words(),
            twice,
            self._run_arguments(twice, "build twice"),
            refresh,
            self._run_arguments(refresh, "refresh"),
            added=sorted(build - self.own.selected),
            skipped=sorted(whole - build),
            kept=kept,
        )
        return plan, self._after_select(naming)

    def words_without_state(self) -> list[str]:
        """The job's nodes by name, for an engine that stops on `state:modified`."""
        nodes = self._with_missed()
        if nodes and self._graph.listed(self._graph.descendants(nodes)) <= nodes:
            return covering_words(self._graph, nodes, nodes, None).words
        return exact_arguments(self._graph, nodes, "build").arguments.words()[1:] if nodes else [MODIFIED_AND_BELOW]

    def _with_missed(self) -> set[str]:
        missed = missed_changes(self._compared, self._impact)
        if not missed:
            return self.own.selected
        states = corrected_states(self._compared, dict(self._surroundings.state), missed)
        corrected = Evaluation(self._graph, self.own.arguments, self._surroundings._replace(state=states))
        return self.own.selected | corrected.selected

    def _without_unaffected(self, whole: set[str]) -> tuple[set[str], dict[str, str]]:
        from manifest_guard.commands.diff.plan.skipping import Skipping, reaches_everything

        if self._impact is None:
            self._limited("nothing is skipped: --skip-unaffected needs the analysis that --no-impact turns off")
            return whole, {}
        if cause := reaches_everything(self._compared):
            self._limited(f"nothing is skipped: {cause}")
            return whole, {}
        skipping = Skipping(self._compared, self._graph, self._impact, whole)
        return skipping.needed, skipping.kept

    def _run_arguments(self, models: list[str], purpose: str) -> list[str]:
        naming = exact_arguments(self._graph, models, "run")
        if unnamed := sorted(self._graph.listed(models) - naming.selected):
            self._unnamed(f"no selector names only the model to {purpose}, so the arguments leave it out", unnamed)
        return naming.arguments.words()

    def _after_select(self, naming: ExactSelection) -> list[str]:
        arguments = self.own.arguments if naming.selected == self.own.selected else naming.arguments
        if arguments.selector:
            arguments = exact_arguments(self._graph, naming.selected, "build").arguments
        return arguments.words()[1:]

    def _unnamed(self, message: str, unique_ids: list[str]) -> None:
        occurrences = self._compared.pair.local.occurrences(unique_ids)
        self.findings.append(PLAN_LIMITED.finding(message, severity="warning", occurrences=occurrences))

    def _limited(self, message: str) -> None:
        self.findings.append(PLAN_LIMITED.finding(message))
