"""Which form of a node's code to compare: the compiled SQL or the template."""

from collections.abc import Iterator
from typing import NamedTuple

from manifest_guard.impact.edits import EditEffect
from manifest_guard.manifest.macros import OUTSIDE_MANIFEST
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import UNKNOWN_TEXT
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.alignment import settings_in
from manifest_guard.sql.templates.rendering import Rendering


class Readings(NamedTuple):
    old: Rendering
    new: Rendering
    hidden: str = ""
    """A difference that these two do not show."""
    is_borrowed: bool = False
    """Whether one side's compiled SQL stands for both."""


def readings_of(old: ModelCode, new: ModelCode, edit: EditEffect) -> Iterator[Readings]:
    """The best first. UnreadableError if the template is the only one, and cannot be read.

    Compiled SQL shows one run. It lacks the other side of `is_incremental()`, and what a macro learned from the
    warehouse is about to change.
    """
    has_compiled = bool(old.compiled or new.compiled) and not new.is_built_in_test
    if not has_compiled:
        yield _written(old, new, edit)
        return
    inputs = old.inputs | new.inputs
    varies_by_run = "run" in inputs
    is_whole = inputs.isdisjoint(OUTSIDE_MANIFEST) and not (
        varies_by_run and "incremental" in (old.node.materialized, new.node.materialized)
    )
    compiled = None
    if is_whole and old.compiled and new.compiled:
        compiled = Readings(old.as_compiled(), new.as_compiled())
    elif is_whole and not edit.source_differs:
        borrowed = (new if new.compiled else old).as_compiled()
        compiled = Readings(borrowed, borrowed, is_borrowed=True)
    if compiled and not compiled.is_borrowed and not varies_by_run:
        yield compiled
        compiled = None
    try:
        written = _written(old, new, edit)
    except UnreadableError:
        if not compiled:
            raise
        yield compiled
        return
    if compiled and (written.hidden or (compiled.is_borrowed and not varies_by_run and not _is_exact(written.new))):
        yield from (compiled, written)
    else:
        yield from filter(None, (written, compiled))


def _written(old: ModelCode, new: ModelCode, edit: EditEffect) -> Readings:
    before, after = old.as_written(), new.as_written()
    names = [key.rpartition(".")[2] for key in edit.macros if key not in before.macros | after.macros]
    if names:
        return Readings(before, after, f"the macro {names[0]} changed, or one that it calls")
    if new.is_built_in_test or not (old.compiled and new.compiled) or old.compiled.strip() == new.compiled.strip():
        return Readings(before, after)
    settings = settings_in(old.compiled, before), settings_in(new.compiled, after)
    if settings[0] is None or settings[1] is None:
        is_explained = edit.source_differs and _is_exact(before) and _is_exact(after)
        return Readings(before, after, "" if is_explained else "its compiled SQL differs")
    differs = any(settings[1].get(hole, held) != held for hole, held in settings[0].items())
    return Readings(before, after, "a variable or a macro gives other SQL" if differs else "")


def _is_exact(rendering: Rendering) -> bool:
    has_conditions = any(UNKNOWN_TEXT.search(name) for variant in rendering.variants for name, _ in variant.decisions)
    return not (
        rendering.unknowns or has_conditions or any(UNKNOWN_TEXT.search(each.marked) for each in rendering.variants)
    )
