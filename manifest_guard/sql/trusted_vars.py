"""Checks a rendering against the node's own entry, which shows some of what dbt's vars really were.

A job may give dbt `--vars` and not give them to us. Code in a branch that dbt never took must then not be accused.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from manifest_guard.sql.placeholders import depends_on_var
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.alignment import find_fitting_variants
from manifest_guard.sql.templates.rendering import Rendering, Variant
from manifest_guard.sql.text import split_words


def agree_with_entry(
    rendering: Rendering,
    *,
    render_as_parsed: Callable[[], Rendering],
    render_without_vars: Callable[[], Rendering],
    parents: Collection[str],
    named_in_query: Collection[str],
    compiled: str,
) -> Rendering:
    """Return the rendering, or one with the vars unknown if these vars cannot have given the entry.

    `named_in_query` are the parents that the template itself must name. `compiled` is the node's compiled SQL, if any.
    Of the branches that an unknown var chooses between, those that the entry rules out are left out.
    """
    # A table's columns may have changed since the compile, so a mismatch then tells nothing of a var.
    if rendering.reads_other_nodes or rendering.is_sample:
        compiled = ""

    def list_possible(candidate: Rendering, sql: str) -> list[Variant]:
        # Code that was not followed may name the other parents.
        required = () if candidate.unknowns else named_in_query
        variants = find_fitting_variants(sql, candidate) if sql else candidate.variants
        return [variant for variant in variants if variant.refs.issubset(parents) and variant.refs.issuperset(required)]

    possible = list_possible(rendering, compiled)
    if not possible:
        with suppress(UnreadableError):
            # dbt records the parents as it parses, when a template may take other branches than in a run.
            has_other_parents = not list_possible(rendering, "") and not list_possible(render_as_parsed(), "")
            without_vars = render_without_vars()
            possible = list_possible(without_vars, compiled)
            if not has_other_parents and not (compiled and possible):
                return rendering
            rendering = without_vars
    if not possible or rendering.is_sample:
        return rendering
    kept = [variant for variant in rendering.variants if any(_has_same_vars(variant, other) for other in possible)]
    return _keep_only(rendering, kept)


def _keep_only(rendering: Rendering, kept: Sequence[Variant]) -> Rendering:
    """Return the rendering with these variants, and with the others counted among the branches that it did not take."""
    others = [split_words(variant.sql) for variant in rendering.variants if variant not in kept]
    kept_words = {word for variant in kept for word in split_words(variant.sql)}
    other_words = {word.lower().strip('"') for words in others for word in words if word not in kept_words}
    return rendering._replace(
        variants=tuple(kept),
        untaken=rendering.untaken.union(hash(tuple(words)) for words in others),
        untaken_words=rendering.untaken_words | other_words,
    )


def _has_same_vars(first: Variant, second: Variant) -> bool:
    """Return True if no condition on a var has one answer in the first variant and another in the second."""
    answers = dict(second.decisions)
    return all(answers.get(name, answer) == answer for name, answer in first.decisions if depends_on_var(name))
