"""Every SQL text that a template can give."""

from collections.abc import Callable
from typing import NamedTuple

from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql.placeholders import STAND_IN_END, STAND_IN_START
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.context import IS_INCREMENTAL, Refused, Subject
from manifest_guard.sql.templates.expander import MISTAKES, Expander

MOST_VARIANTS = 16


class Variant(NamedTuple):
    marked: str
    """The SQL, with marks around each stand-in."""
    decisions: tuple[tuple[str, bool], ...] = ()
    """The conditions under which the template gives it."""

    @property
    def sql(self) -> str:
        return self.marked.replace(STAND_IN_START, "").replace(STAND_IN_END, "")

    @property
    def is_incremental(self) -> bool:
        return (IS_INCREMENTAL, True) in self.decisions


class Rendering(NamedTuple):
    variants: tuple[Variant, ...]
    unknowns: frozenset[str] = frozenset()
    """Code that was called and not understood."""
    macros: frozenset[str] = frozenset()
    """The macros of which any change shows in the variants."""
    guessed_loops: bool = False
    """Whether it loops over a list that is not known, so that its SQL is only a sample."""


class _TooManyError(UnreadableError):
    pass


def render(write: Callable[[Expander], str], subject: Subject, macro_index: MacroIndex) -> Rendering:
    try:
        return _explore(write, subject, macro_index, macros_branch=True)
    except _TooManyError:
        return _explore(write, subject, macro_index, macros_branch=False)


def _explore(
    write: Callable[[Expander], str], subject: Subject, macro_index: MacroIndex, *, macros_branch: bool
) -> Rendering:
    variants: list[Variant] = []
    unknowns: set[str] = set()
    macros: set[str] = set()
    guessed_loops, passes, steps = False, 0, 0
    pending: list[dict[str, bool]] = [{}]
    while pending:
        choices = pending.pop()
        expander = Expander(subject, macro_index, choices, macros_branch=macros_branch)
        expander.steps = steps // 4  # the passes share part of one budget
        try:
            variants.append(Variant(write(expander), tuple(expander.decisions.items())))
        except Refused:
            pass
        except MISTAKES:
            raise UnreadableError("its Jinja could not be followed") from None
        taken = list(expander.decisions.items())
        pending += [dict([*taken[:at], (name, False)]) for at, (name, _) in enumerate(taken) if name not in choices]
        passes, steps = passes + 1, steps + expander.steps
        if (
            len(variants) + len(pending) > 2 * MOST_VARIANTS
            or len(variants) > MOST_VARIANTS
            or passes > 4 * MOST_VARIANTS
        ):
            raise _TooManyError("it has too many Jinja conditions")
        unknowns |= expander.unknowns
        macros |= expander.expanded
        guessed_loops |= expander.guessed_loops
    if not variants:
        raise UnreadableError("its Jinja raises an error")
    return Rendering(tuple(variants), frozenset(unknowns), frozenset(macros), guessed_loops)
