"""Finds whether a node was compiled with the vars that are at hand, by rendering it and laying the two side by side.

Compiled SQL is the only place in a manifest where a var's value shows.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from manifest_guard.manifest.ages import parse_time
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import (
    ANY_PLACEHOLDER,
    LISTING,
    STAND_IN_END,
    STAND_IN_START,
    TARGET_PARTS,
    UNKNOWN_TEXT,
    depends_on_var,
    kinds_in,
)
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.alignment import Holes, find_fitting_variants
from manifest_guard.sql.templates.jobs import EVERY_VAR
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL, Rendering, Variant

# No SQL is parsed here, so far more combinations of switches can be tried than for the lineage.
_MOST_VARIANTS = 64
_MOST_VARS_TRIED_ALONE = 30
_STAND_IN = re.compile(rf"{STAND_IN_START}[^{STAND_IN_END}]*{STAND_IN_END}")
# This is how `run_started_at` is written.
_RUN_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d{6}\+00:00")
_Render = Callable[[Iterable[str]], Rendering]
"""Renders the node with these vars taken for unknown."""


class VarEvidence(NamedTuple):
    """What a node's compiled SQL shows of the vars that it was compiled with."""

    is_same: bool = False
    """Whether every var that the node reads is proved to give what it gave."""
    changed: Sequence[str] = ()
    """The vars that have another value, or among which one has. If neither is set, nothing is proved either way."""
    chooses_branch: bool = False
    """Whether a changed var is in a condition."""
    sql: str = ""
    """For a change, the SQL that today's vars give."""


class _Explanation(NamedTuple):
    """Some vars that, once they are taken for unknown, let a variant fit the compiled SQL."""

    names: Sequence[str]
    rendering: Rendering
    holes: Holes

    @property
    def size(self) -> int:
        """How much of the SQL its holes take up."""
        return sum(len(text) for _, text in self.holes)


_UNPROVED = VarEvidence()


def compare_with_compiled(code: ModelCode) -> VarEvidence:
    """Return what a compiled node shows of its vars.

    It is first rendered at the time of the state's run, since a var may go into a date, or may be the clock itself.
    """
    metadata = code.project.manifest.metadata
    at_any_time = partial(code.render, most_variants=_MOST_VARIANTS)
    recorded = parse_time(metadata.get("run_started_at"))
    at_that_time = partial(at_any_time, started_at=recorded or _guess_start(code.compiled, metadata))
    # With a time that is guessed, or that v2 may write in its own way, only a match means anything.
    is_exact = recorded is not None and str(metadata.get("dbt_version")).startswith("1.")
    try:
        # On another day, the clock may choose a branch with other vars.
        if "clock" in code.inputs and len(at_any_time().variants) > len(at_that_time().variants):
            return _compare(code, at_any_time, traces=True)
        evidence = _compare(code, at_that_time, traces=is_exact)
        if evidence.is_same or evidence.changed:
            return evidence
        return _compare(code, at_any_time, traces=True)
    except UnreadableError:
        return _UNPROVED


def _guess_start(compiled: str, metadata: Mapping[str, Any]) -> datetime | None:
    """Return when the state's run began, for a manifest that does not record it. The SQL may have that very time."""
    written_at = parse_time(metadata.get("generated_at"))
    for written in _RUN_TIME.findall(compiled):
        instant = parse_time(written)
        if instant and written_at and abs(instant - written_at) < timedelta(days=1):
            return instant
    return written_at


def _compare(code: ModelCode, render: _Render, *, traces: bool) -> VarEvidence:
    """Return what a compiled node shows of its vars, when it is rendered so. `traces` seeks the cause of a mismatch."""
    rendering = render(())
    fitting = find_fitting_variants(code.compiled, rendering)
    if not fitting:
        return _trace_to_vars(code, rendering, render) if traces else _UNPROVED
    if any(map(depends_on_var, rendering.list_unknown_words())):
        return _UNPROVED
    if not rendering.variables or (len(rendering.variants) == 1 and not _list_unknowns(rendering.variants)):
        return VarEvidence(is_same=True)
    return VarEvidence(is_same=_shows_every_var(code, rendering, fitting, render([EVERY_VAR])))


def _trace_to_vars(code: ModelCode, rendering: Rendering, render: _Render) -> VarEvidence:
    """Return the vars that explain why no variant fits the compiled SQL: with those taken for unknown, one does."""
    if rendering.is_sample:  # The variant that fits may be one that was left out.
        return _UNPROVED
    # A macro that lists a table's columns writes `*` if the table is not there yet. A var that left every column out
    # would give the same.
    has_other_star = all(code.compiled.count("*") > variant.sql.count("*") for variant in rendering.variants)
    if rendering.introspected and has_other_star:
        return _UNPROVED
    names = sorted(rendering.variables - rendering.missing_variables)

    def explain_by(hidden: Sequence[str], open_ended: Rendering) -> list[_Explanation]:
        found = []
        for holes in find_fitting_variants(code.compiled, open_ended).values():
            # Code that a var makes opaque fits anything, such as columns that production's tables have and ours lack.
            if not (rendering.reads_other_nodes and any(_is_var_code(hole) for hole, _ in holes)):
                found.append(_Explanation(hidden, open_ended, holes))
        return found

    explanations = []
    with suppress(UnreadableError):
        without_vars = render(names)
        if not without_vars.is_sample and not find_fitting_variants(code.compiled, without_vars):
            return _UNPROVED  # Then no single var will do either.
        explanations = explain_by(names, without_vars)
    if len(names) > 1:
        by_one_var = []
        for name in names[:_MOST_VARS_TRIED_ALONE]:
            with suppress(UnreadableError):
                by_one_var += explain_by([name], render([name]))
        explanations = by_one_var or explanations
    if not explanations:
        return _UNPROVED

    # The var that leaves the least of the SQL unexplained is the one that changed.
    least = min(explanation.size for explanation in explanations)
    best = [explanation for explanation in explanations if explanation.size == least]
    variants = [variant for explanation in best for variant in explanation.rendering.variants]
    # The new SQL is for people to compare, so it gets the old clock and target.
    nearest = min(rendering.variants, key=lambda variant: abs(len(variant.sql) - len(code.compiled)))
    as_compiled = dict(best[0].holes)
    return VarEvidence(
        changed=sorted({name for explanation in best for name in explanation.names}),
        chooses_branch=any(depends_on_var(condition) for variant in variants for condition, _ in variant.decisions),
        sql=ANY_PLACEHOLDER.sub(lambda match: as_compiled.get(match[0], match[0]), nearest.sql),
    )


def _shows_every_var(
    code: ModelCode, rendering: Rendering, fitting: Mapping[Variant, Holes], without_vars: Rendering
) -> bool:
    """Return True if no var can have changed where the compiled SQL would not show it."""
    if rendering.is_sample or without_vars.is_sample:
        return False
    # A var that went into an unknown, as in `run_started_at - timedelta(var('days'))`, makes that another unknown.
    if not _list_unknowns(rendering.variants) <= _list_unknowns(without_vars.variants) | _list_own_parts(code, fitting):
        return False
    if not rendering.unknowns <= without_vars.unknowns:
        return False

    # A var may be read only in a branch that this compile did not take, such as that of a first build.
    taken = [variant for variant in without_vars.variants if any(_agree(variant, other) for other in fitting)]
    if any(map(depends_on_var, _list_unknowns(without_vars.variants) - _list_unknowns(taken))):
        return False

    # Or it may choose a branch that writes nothing in this compile, or that unknown code beside it could have written.
    has_code = bool(rendering.unknowns) or any(STAND_IN_START in variant.marked for variant in fitting)
    if not has_code and len({variant.marked for variant in rendering.variants}) == 1:
        return True
    return _leaves_no_choice(find_fitting_variants(code.compiled, without_vars))


def _list_own_parts(code: ModelCode, fitting: Mapping[Variant, Holes]) -> set[str]:
    """Return those of `target.database` and `target.schema` for which the compiled SQL has the state's own.

    A var often has one of them as its default. It was then not set when the state was compiled either.
    """
    filled = [(hole, text.replace(" ", "").lower()) for holes in fitting.values() for hole, text in holes]
    own_parts = set()
    for part, word in TARGET_PARTS.items():
        texts = {text for hole, text in filled if hole == word}
        if texts and texts <= code.project.model_locations[part]:
            own_parts.add(word)
    return own_parts


def _leaves_no_choice(fitting: Mapping[Variant, Holes]) -> bool:
    """Return True if these variants agree on every condition on a var, and no var's hole touches other unknown code."""
    answers: dict[str, bool] = {}
    for variant, holes in fitting.items():
        for condition, answer in variant.decisions:
            if depends_on_var(condition) and answers.setdefault(condition, answer) != answer:
                return False
        for hole, _ in holes:
            words = UNKNOWN_TEXT.findall(_STAND_IN.sub("", hole))
            has_other_code = STAND_IN_START in hole or any(
                "code" in word and not depends_on_var(word) for word in words
            )
            if has_other_code and any(map(depends_on_var, words)):
                return False
    return bool(fitting)


def _agree(first: Variant, second: Variant) -> bool:
    """Return True if no condition has one answer in the first variant and another in the second."""
    answers = dict(second.decisions)
    return all(answers.get(condition, answer) == answer for condition, answer in first.decisions)


def _list_unknowns(variants: Iterable[Variant]) -> set[str]:
    """Return each unknown in the SQL or the conditions of these variants.

    A stand-in for `dbt_utils.star` is one. That for a date spine is none, since its dates are written beside it too.
    """
    unknowns = set()
    for variant in variants:
        unknowns.update(UNKNOWN_TEXT.findall(_STAND_IN.sub("", variant.marked)))
        unknowns.update(stand_in for stand_in in _STAND_IN.findall(variant.marked) if LISTING in stand_in)
        unknowns.update(condition for condition, _ in variant.decisions if condition != IS_INCREMENTAL)
    return unknowns


def _is_var_code(hole: str) -> bool:
    return any("code" in kinds_in(word) and depends_on_var(word) for word in UNKNOWN_TEXT.findall(hole))
