"""Making the plan: the job's own selection, plus the changes that dbt misses, less what may be skipped."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.engines.selectors import EAGER
from manifest_guard.impact.assessment import Assessment
from manifest_guard.impact.production.concerns import list_run_needs
from manifest_guard.plan.job import MODIFIED_AND_BELOW, check_mode, read_selection_context
from manifest_guard.plan.refreshing import plan_refreshes
from manifest_guard.plan.states import add_to_states, find_missed_changes, list_state_matches, stops_engine
from manifest_guard.project.invocation import Invocation
from manifest_guard.results.diff import Plan
from manifest_guard.selection.evaluation import Evaluation, SelectionContext
from manifest_guard.selection.exact import ExactSelection, build_exact_arguments, find_covering_words
from manifest_guard.selection.syntax import Arguments, Term
from manifest_guard.words import count_noun

# Linux takes 128 KiB in one argument or variable, which is how a CI step hands them on.
MOST_ARGUMENT_BYTES = 100_000


class PlanLimit(NamedTuple):
    """One way in which the plan is not what was asked for."""

    message: str
    unnamed: Sequence[str] = ()
    """The nodes that no selector can name, if that is the cause."""


class PlanningResult(NamedTuple):
    """What a job selects, what it should build, and what stood in the way."""

    selection: list[str] | None = None
    """What the job's own arguments select. None if the engine refuses the state, or stops on them."""
    plan: Plan | None = None
    """None then too, and whenever the comparison is in doubt: dbt must be left to do as it would without us."""
    selector_words: Sequence[str] = (MODIFIED_AND_BELOW,)
    """What follows `--select` for `--format selector`."""
    unmatched_terms: Sequence[Term] = ()
    """The terms of the job that match no node."""
    limits: Sequence[PlanLimit] = ()


def make_plan(
    comparison: Comparison,
    assessment: Assessment,
    job: Arguments,
    invocation: Invocation,
    *,
    skip_unaffected: bool = False,
    is_trusted: bool = True,
) -> PlanningResult:
    """Work out what the job selects, and what it should build.

    `invocation` is dbt run on the project with no arguments. `is_trusted` is false for a stale manifest and the like.
    """
    check_mode(job)
    context = read_selection_context(job, invocation, comparison.pair.local, list_state_matches(comparison))
    evaluation = Evaluation(comparison.graph, job, context)
    if not comparison.compatible:
        return PlanningResult()

    unmatched = list(evaluation.unmatched)
    has_state = comparison.pair.has_state
    can_run_job = has_state or not evaluation.states_used
    planner = _Planner(comparison, assessment, ExactSelection(job, evaluation.selected), context, can_run_job)
    if has_state and stops_engine(comparison, evaluation.states_used):
        return PlanningResult(selector_words=planner.spell_without_state(), unmatched_terms=unmatched)

    selection = sorted(evaluation.selected)
    if not is_trusted:
        return PlanningResult(selection, unmatched_terms=unmatched)
    plan, selector_words = planner.plan(skip_unaffected)
    return PlanningResult(selection, plan, selector_words, unmatched, planner.limits)


def select_for_job(comparison: Comparison, job: Arguments, invocation: Invocation) -> set[str]:
    """Return what the job's own arguments select."""
    context = read_selection_context(job, invocation, comparison.pair.local, list_state_matches(comparison))
    return Evaluation(comparison.graph, job, context).selected


class _Planner:
    """Chooses the nodes to build and the arguments that select them. `limits` gathers what it could not do."""

    def __init__(
        self,
        comparison: Comparison,
        assessment: Assessment,
        job: ExactSelection,
        context: SelectionContext,
        can_run_job: bool,
    ) -> None:
        """`can_run_job` is False if the job's own arguments need a state that dbt will not have."""
        self._can_run_job = can_run_job
        self.limits: list[PlanLimit] = []
        self._comparison = comparison
        self._assessment = assessment
        self._job = job
        self._context = context
        self._graph = comparison.graph

    def plan(self, skip_unaffected: bool) -> tuple[Plan | None, list[str]]:
        """Return the plan, and its arguments in the form that can follow `--select`."""
        candidates = self._add_missed_changes()
        needed = candidates
        kept: dict[str, str] = {}
        if skip_unaffected:
            needed, kept = self._skip_unaffected(candidates)

        chosen = self._choose_arguments(needed)
        if chosen.arguments.length() > MOST_ARGUMENT_BYTES and needed != candidates:
            unskipped = self._choose_arguments(candidates)
            if unskipped.arguments.length() < chosen.arguments.length():
                self._note(f"nothing is skipped: the arguments would take {chosen.arguments.length():,} bytes")
                chosen, needed, kept = unskipped, candidates, {}

        if unnamed := sorted(needed - chosen.selected):
            self._note("there is no plan: no selector names a node that it needs", unnamed)
            return None, self._spell_after_select(self._job)
        if chosen.arguments.length() > MOST_ARGUMENT_BYTES:
            self._note(f"the arguments take {chosen.arguments.length():,} bytes, more than some shells pass on")
        if twins := chosen.selected - needed:
            self._note(f"the plan holds {count_noun(len(twins), 'node')} that no selector tells from one that it needs")

        needs = list_run_needs(self._assessment.concerns)
        build_twice = sorted(chosen.selected.intersection(needs.build_twice))
        refreshes = plan_refreshes(self._comparison, self._assessment)
        plan = Plan(
            build=sorted(chosen.selected),
            args=chosen.arguments.words(),
            build_twice=build_twice,
            build_twice_args=self._spell_for_run(build_twice, "build twice"),
            full_refresh=needs.full_refresh,
            full_refresh_args=self._spell_for_run(needs.full_refresh, "refresh"),
            seed_refresh=refreshes.seeds,
            seed_refresh_args=self._spell_for_run(refreshes.seeds, "refresh"),
            refresh_commands=refreshes.commands,
            added=sorted(chosen.selected - self._job.selected),
            skipped=sorted(candidates - chosen.selected),
            kept=kept,
        )
        return plan, self._spell_after_select(chosen)

    def spell_without_state(self) -> list[str]:
        """Return words for `--select` that name the job's nodes, for an engine that stops on `state:modified`."""
        nodes = self._add_missed_changes()
        if not nodes:
            return [MODIFIED_AND_BELOW]
        if self._graph.keep_listed(self._graph.descendants(nodes)) <= nodes:
            return find_covering_words(self._graph, nodes, nodes, None).words
        return build_exact_arguments(self._graph, nodes, "build").arguments.words()[1:]

    def _add_missed_changes(self) -> set[str]:
        """Return what the job would select if `state:modified` also matched the changes that dbt misses."""
        missed = find_missed_changes(self._comparison, self._assessment)
        if not missed:
            return self._job.selected
        states = add_to_states(self._comparison, self._context.state, missed)
        corrected = Evaluation(self._graph, self._job.arguments, self._context._replace(state=states))
        return self._job.selected | corrected.selected

    def _skip_unaffected(self, candidates: set[str]) -> tuple[set[str], dict[str, str]]:
        """Return the candidates that must still be built, and the reason for each whose query gives the same result."""
        from manifest_guard.plan.skipping import choose_nodes_to_build, find_project_wide_change

        impact = self._assessment.impact
        if impact is None:
            self._note("nothing is skipped: --skip-unaffected needs the analysis that --no-impact turns off")
            return candidates, {}
        if cause := find_project_wide_change(self._comparison):
            self._note(f"nothing is skipped: {cause}")
            return candidates, {}
        impact = replace(impact, unchecked=[*impact.unchecked, *self._assessment.doubted_by_others])
        return choose_nodes_to_build(self._comparison, impact, self._assessment.variable_readers, candidates)

    def _choose_arguments(self, build: set[str]) -> ExactSelection:
        """Return arguments that select these nodes: the job's own with amendments, or the nodes by name.

        Unless something is skipped, the job's own terms stay: were we wrong about them, dbt would still be right.
        """
        if not build or not self._can_run_job:
            return build_exact_arguments(self._graph, build, "build")
        if build == self._job.selected:
            return self._job
        amended = self._amend_job(build)
        if amended and build > self._job.selected:
            return ExactSelection(amended, build)

        by_name = build_exact_arguments(self._graph, build, "build")
        if amended and (by_name.selected != build or amended.length() < by_name.arguments.length()):
            return ExactSelection(amended, build)
        # Where a node cannot be named, the job's own selection builds too much, which is better than too little.
        if not build <= by_name.selected and build <= self._job.selected:
            return self._job
        return by_name

    def _amend_job(self, build: set[str]) -> Arguments | None:
        """Return the job's arguments with more terms, so that they select exactly `build`. Return None if none do."""
        graph, own = self._graph, self._job.arguments
        if own.selector:  # `--selector` cannot be combined with more terms.
            return None
        added = build - self._job.selected
        skipped = self._job.selected - build
        if not skipped and graph.keep_listed(graph.descendants(added)) <= build:
            amended = own._replace(select=[*own.select, *find_covering_words(graph, added, build, None).words])
        else:
            # Which tests these terms bring depends on the mode, so it is not left to a project that we may not see.
            mode = own.indirect_selection or self._context.indirect_selection or EAGER
            select = find_covering_words(graph, added, build, mode).words
            exclude = find_covering_words(graph, skipped, graph.nodes.keys() - build, mode).words
            amended = Arguments([*own.select, *select], [*own.exclude, *exclude], indirect_selection=mode)
        if Evaluation(graph, amended, self._context).selected != build:
            return None
        return amended

    def _spell_for_run(self, models: list[str], purpose: str) -> list[str]:
        """Return arguments for `dbt run` or `dbt seed` that select these nodes and no other."""
        chosen = build_exact_arguments(self._graph, models, "run")
        if unnamed := sorted(self._graph.keep_listed(models) - chosen.selected):
            self._note(f"no selector names only the model to {purpose}, so the arguments leave it out", unnamed)
        return chosen.arguments.words()

    def _spell_after_select(self, chosen: ExactSelection) -> list[str]:
        """Return the selection as words that can follow `--select`, which rules out `--selector`."""
        arguments = chosen.arguments
        if chosen.selected == self._job.selected and self._can_run_job:
            arguments = self._job.arguments
        if arguments.selector:
            arguments = build_exact_arguments(self._graph, chosen.selected, "build").arguments
        return arguments.words()[1:]

    def _note(self, message: str, unnamed: Sequence[str] = ()) -> None:
        self.limits.append(PlanLimit(message, unnamed))
