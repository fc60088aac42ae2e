"""Choosing the form in which a node's code is compared, and saying what that form leaves out.

A node's code is its template, which is rendered, or the SQL that dbt compiled from it. Neither always shows all of it:
compiled SQL is that of one run, and a rendering takes only the branches that today's vars choose.
"""

from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.impact.edits import EditEffect
from manifest_guard.impact.outcomes import NodeOutcome, Outcomes
from manifest_guard.manifest.macros import OUTSIDE_MANIFEST
from manifest_guard.results.impact import Phrase
from manifest_guard.results.sentences import as_node, say
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.results import differs_only_in_layout
from manifest_guard.sql.templates.alignment import read_settings
from manifest_guard.sql.templates.jobs import EVERY_VAR
from manifest_guard.sql.templates.rendering import Rendering


class RenderingPair(NamedTuple):
    """The old and the new code of a node in the same form: both as dbt compiled them, or both from the template."""

    old: Rendering
    new: Rendering
    hidden_difference: str = ""
    """A difference in the node's code that these two do not show, as a phrase."""
    is_borrowed: bool = False
    """Whether only one side is compiled, and its SQL stands for both."""


def rank_renderings(old: ModelCode, new: ModelCode, edit: EditEffect) -> Iterator[RenderingPair]:
    """Yield the forms in which a node can be compared, the best first: its compiled SQL and its template.

    Raise UnreadableError if only the template is left to try, and it cannot be read.
    """
    if edit.var_change:
        # The old values are in the state's compiled SQL, or else its template is rendered with those of the base.
        before = old.as_compiled() if edit.var_change.is_in_compiled_sql else old.as_written()
        yield RenderingPair(before, new.as_written())
        return
    compiled = _pair_compiled_sql(old, new, edit)
    if compiled is None:
        yield _pair_templates(old, new, edit)
        return

    varies_by_run = "run" in old.inputs or "run" in new.inputs
    if not compiled.is_borrowed and not varies_by_run:
        # The compiled SQL says all, so the template is rendered only if that cannot be read.
        yield compiled
        yield _pair_templates(old, new, edit)
        return

    # The compiled SQL shows only one side or one run, so the template is better unless it has a gap of its own.
    try:
        templates = _pair_templates(old, new, edit)
    except UnreadableError:
        yield compiled
        return
    fills_template_gaps = not varies_by_run and not _is_fully_rendered(templates.new)
    if templates.hidden_difference or fills_template_gaps:
        yield compiled
        yield templates
    else:
        yield templates
        yield compiled


def _pair_compiled_sql(old: ModelCode, new: ModelCode, edit: EditEffect) -> RenderingPair | None:
    """Return the compiled SQL of the two sides, or None if there is none that can stand for the node's code."""
    if not (old.compiled or new.compiled) or new.is_built_in_test:
        return None
    inputs = old.inputs | new.inputs
    if not inputs.isdisjoint(OUTSIDE_MANIFEST):
        return None  # What a macro learned from the warehouse or the graph is about to change.
    if "run" in inputs and "incremental" in (old.node.materialized, new.node.materialized):
        return None  # Compiled SQL shows one run, and so lacks the other side of `is_incremental()`.
    if old.compiled and new.compiled:
        return RenderingPair(old.as_compiled(), new.as_compiled())
    if edit.template_differs:
        return None
    compiled_side = new if new.compiled else old
    borrowed = compiled_side.as_compiled()
    return RenderingPair(borrowed, borrowed, is_borrowed=True)


def _pair_templates(old: ModelCode, new: ModelCode, edit: EditEffect) -> RenderingPair:
    """Render the template on both sides, and note any difference that the two renderings do not show."""
    before, after = old.as_written(), new.as_written()
    if new.is_built_in_test or not (old.compiled and new.compiled) or old.compiled.strip() == new.compiled.strip():
        return RenderingPair(before, after)

    # The compiled SQL differs. Laying each template over it shows what dbt put for the Jinja that was not understood.
    old_settings = read_settings(old.compiled, before)
    new_settings = read_settings(new.compiled, after)
    if old_settings is None or new_settings is None:
        is_explained_by_edit = edit.template_differs and _is_fully_rendered(before) and _is_fully_rendered(after)
        # Both sides are rendered with the vars at hand. SQL that does not fit may have been compiled with others.
        may_have_other_vars = (old_settings is None and before.variables) or (new_settings is None and after.variables)
        if may_have_other_vars or not is_explained_by_edit:
            return RenderingPair(before, after, "its compiled SQL differs")
    elif any(new_settings.get(hole, value) != value for hole, value in old_settings.items()):
        return RenderingPair(before, after, "a variable or a macro gives other SQL")
    return RenderingPair(before, after)


def _is_fully_rendered(rendering: Rendering) -> bool:
    """Return True if neither the SQL nor its conditions depend on Jinja whose value is not known."""
    return not rendering.list_unknown_words()


def is_edited_in_untaken_branch(old: ModelCode, new: ModelCode) -> bool:
    """Return True if the two templates differ in a way that only other vars, or another target, would show."""
    if (old.inputs | new.inputs).isdisjoint(("var", "target")):
        return False
    dialect = new.project.dialect
    assert dialect is not None
    try:
        before, after = old.as_written(), new.as_written()
        if before.untaken != after.untaken:
            return True
        if before.variables != after.variables or not differs_only_in_layout(before, after, dialect):
            return False
        # A setting can also choose with no branch, as in `{'dev': 1, 'prod': 2}[target.name]`.
        before, after = (code.render([EVERY_VAR], hides_target=True) for code in (old, new))
        has_same_unknowns = before.list_unknown_words() == after.list_unknown_words()
        return not has_same_unknowns or not differs_only_in_layout(before, after, dialect)
    except UnreadableError:
        return True


def withhold_proof_of_untaken_branch(outcome: NodeOutcome, rendering: Rendering, parents: Outcomes) -> NodeOutcome:
    """Return the outcome with no proof of its rows, if a branch that was not taken may read a column that differs."""
    words = rendering.untaken_words
    if outcome.has_other_rows or not words:
        return outcome
    for unique_id, parent in parents.items():
        if "*" in words or not words.isdisjoint(key.lower() for key in parent.differing_columns or ()):
            phrase = Phrase(
                say("with other vars it may read what differs in {}", as_node(unique_id)), is_inherited=True
            )
            impact = outcome.impact._replace(effect="unknown", phrases=[*outcome.impact.phrases, phrase])
            return outcome.with_other_rows(impact)._replace(is_inherited=True)
    return outcome


def render_if_it_reads_other_nodes(code: ModelCode) -> Rendering | None:
    """Return the rendering of a template that asks for other nodes' columns or reads `graph`, or else None."""
    if code.is_python or code.is_built_in_test or code.inputs.isdisjoint(OUTSIDE_MANIFEST):
        return None
    try:
        rendering = code.as_written()
    except UnreadableError:
        return None
    return rendering if rendering.reads_other_nodes else None
