"""Renders a template once for each choice of the conditions that are not known, and gathers the texts.

If the choices are too many, as with a dozen independent switches, a sample stands for them. It takes each branch at
least once, which shows every column that the template can name. It does not take each combination, so it proves nothing
about what is not read.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from jinja2 import TemplateSyntaxError

from manifest_guard.manifest.entry import digest_readable_parts, mapping
from manifest_guard.sql import placeholders
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.context import DbtContext
from manifest_guard.sql.templates.entries import Project
from manifest_guard.sql.templates.jobs import Questions, RenderJob
from manifest_guard.sql.templates.limits import LimitError
from manifest_guard.sql.templates.outlines import Outline, outline, outline_without_fixed_sql
from manifest_guard.sql.templates.passes import Notes, Pass
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL, Rendering, Variant
from manifest_guard.sql.templates.sandbox import Sandbox
from manifest_guard.sql.templates.values import RefusedError

# Many passes give a text that another has given, so they may be this many times as many as the variants.
_PASSES_PER_VARIANT = 4
# A pass with more conditions than the passes can combine ends the attempt, unless it has only this many more: they may
# exclude each other.
_MOST_EXTRA_CONDITIONS = 2


class _Start(NamedTuple):
    """How a pass of a sample is to answer, and the way that it is meant to take at one site."""

    choices: Mapping[str, bool]
    enters: bool
    goal: tuple[int, bool] | None = None


class _UnansweredError(Exception):
    """A pass has asked what the job does not say."""


def render_job(sandbox: Sandbox, project: Project, job: RenderJob) -> Rendering | Questions:
    """Return the rendering of a job, or what must be answered first. Raise UnreadableError or LimitError."""
    explorer = _Explorer(sandbox, project, job)
    try:
        return explorer.explore()
    except _UnansweredError:
        return Questions(frozenset(explorer.notes.unanswered_tables), explorer.notes.lacks_graph)


class _Explorer:
    """The working state of `render_job`."""

    def __init__(self, sandbox: Sandbox, project: Project, job: RenderJob) -> None:
        self.notes = Notes(gives_up_at_opaque=job.entry is None, entry_digest=digest_readable_parts(job.entry or {}))
        self._sandbox = sandbox
        self._project = project
        self._job = job
        self._test = mapping((job.entry or {}).get("test_metadata"))
        self._variants: dict[Variant, None] = {}

    def explore(self) -> Rendering:
        """Return the rendering, from every combination of conditions if they are few enough."""
        is_sample = not self._take_every_combination()
        if is_sample:
            self.notes = Notes(self.notes.budget, self.notes.gives_up_at_opaque, self.notes.entry_digest)
            self._variants.clear()
            self._take_sample()
        if not self._variants:
            raise UnreadableError("its Jinja raises an error")

        notes = self.notes
        untaken = self._list_untaken()
        return Rendering(
            variants=tuple(self._variants),
            unknowns=frozenset(notes.unknowns),
            opaque_macros=frozenset(notes.opaque_macros),
            assumed=frozenset(notes.assumed),
            is_sample=is_sample,
            may_hide_reads=is_sample or notes.may_hide_reads,
            has_exact_columns=notes.has_exact_columns,
            introspected=frozenset(notes.introspected),
            introspected_parents=frozenset(
                placeholders.parent(index)
                for index, parent in enumerate(self._job.parents)
                if parent in notes.introspected
            ),
            reads_graph=notes.reads_graph,
            column_types=notes.column_types,
            variables=frozenset(notes.variables),
            missing_variables=frozenset(notes.missing_variables),
            untaken=frozenset(map(self._digest_with_macros, untaken)),
            untaken_words=frozenset().union(*(branch.words for branch in untaken)),
        )

    def _take_every_combination(self) -> bool:
        """Make a pass for each combination of answers. Return False as soon as they prove too many."""
        most_passes = self._job.most_variants * _PASSES_PER_VARIANT
        pending: list[dict[str, bool]] = [{}]
        for passes in range(1, most_passes + 1):
            choices = pending.pop()
            taken = list(self._make_pass(choices, enters=True).decisions.items())
            for position, (condition, answer) in enumerate(taken):
                if condition not in choices:
                    pending.append(dict([*taken[:position], (condition, not answer)]))
            is_too_deep = len(taken) > _MOST_EXTRA_CONDITIONS + math.log2(most_passes)
            if is_too_deep or self._count_texts() > self._job.most_variants:
                return False
            if not pending:
                return True
            if passes + len(pending) > most_passes:
                return False
        return False

    def _take_sample(self) -> None:
        """Make a pass that enters every unknown branch, one that enters none, and one for each way that is left."""
        builds = [{IS_INCREMENTAL: True}, {IS_INCREMENTAL: False}] if self._job.may_be_incremental else [{}]
        pending = [_Start(choices, enters) for choices in builds for enters in (True, False)]
        aimed_at = set()
        is_complete = True
        for start in pending:
            if start.goal in self.notes.outcomes:
                continue
            if self._count_texts() >= self._job.most_variants:
                is_complete = False
                break
            run = self._make_pass(start.choices, enters=start.enters)
            conditions = list(run.decisions)
            for fork in run.forks:
                goal = fork.site, not fork.outcome
                if goal not in aimed_at:
                    aimed_at.add(goal)
                    earlier = {name: run.decisions[name] for name in conditions[: conditions.index(fork.condition)]}
                    flipped = {**start.choices, **earlier, fork.condition: not run.decisions[fork.condition]}
                    pending.append(_Start(flipped, start.enters, goal))

        word = placeholders.placeholder("code", str(self._describe_left_out(with_fixed_sql=not is_complete)))
        self.notes.assumed.add(word)
        if not is_complete:
            self.notes.unknowns.add(word)

    def _describe_left_out(self, *, with_fixed_sql: bool) -> list[object]:
        """Return all that decides what the combinations give which a sample has left out."""
        notes, job = self.notes, self._job
        tree = self._sandbox.parse(job.template)
        code = outline([tree]) if with_fixed_sql else outline_without_fixed_sql(tree)
        macros = self._project.macros
        macro_ids = sorted(notes.called_macros.union(macros.find_namesakes(code.names)))
        summaries = [macros.summarise(macro_id) for macro_id in macro_ids if not macros.is_built_in(macro_id)]
        description = [code.digest, self._test, *(summary.digest for summary in summaries)]
        if "own entry" in macros.may_read(job.template, macro_ids):
            description.append(notes.entry_digest)
        return description

    def _make_pass(self, choices: Mapping[str, bool], *, enters: bool) -> Pass:
        """Render the template once, and keep its text unless it raises a compiler error."""
        run = Pass(self.notes, choices, enters=enters)
        context = DbtContext(self._sandbox, run, self._project, self._job)
        failure = None
        try:
            text = context.render_test(self._test) if self._test else context.render(self._job.template)
            variant = Variant(text, tuple(run.decisions.items()), frozenset(run.refs), frozenset(run.undefined_calls))
            self._variants[variant] = None
        except RefusedError:  # A guard that is added or edited may stop a run that used to pass.
            run.assume("refused", list(run.decisions.items()))
        except (LimitError, MemoryError):
            raise
        except RecursionError:
            raise LimitError("its Jinja is nested too deeply") from None
        except Exception:  # The template is the user's code, and may raise anything.
            failure = UnreadableError(self._explain_failure())
        finally:
            run.undo_changes()
        # Without its answers the pass has gone some other way than the real one, so its failure means nothing.
        if self.notes.unanswered_tables or self.notes.lacks_graph:
            raise _UnansweredError
        if failure:
            raise failure
        return run

    def _explain_failure(self) -> str:
        """Return why a pass failed, in words that quote none of the template."""
        if self._test:
            return "its macro is not in the manifest, or its arguments could not be rendered"
        try:
            self._sandbox.parse(self._job.template)
        except (TemplateSyntaxError, RecursionError):
            return "its Jinja could not be parsed"
        return "its Jinja could not be followed"

    def _count_texts(self) -> int:
        return len({variant.marked for variant in self._variants})

    def _list_untaken(self) -> list[Outline]:
        """Return the branches that no pass has taken, and that other vars or another target might."""
        untaken = []
        for site in sorted(self.notes.sites_after_setting):
            was_entered, was_passed = ((site, way) in self.notes.outcomes for way in (True, False))
            if was_entered and was_passed:
                continue
            branch = self._sandbox.sites[site].branch
            if branch and branch.may_follow_setting:
                untaken.append(branch.otherwise if was_entered else branch.if_entered)
        return untaken

    def _digest_with_macros(self, code: Outline) -> int:
        """Return a digest of some code together with the macros that it may call."""
        macros = self._project.macros
        return hash(
            (code.digest, *(macros.summarise(macro_id).digest for macro_id in macros.find_namesakes(code.names)))
        )
