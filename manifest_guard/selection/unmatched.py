"""Which of the terms that match no node are likely mistakes."""

from manifest_guard.selection.methods import FIXED_VALUES
from manifest_guard.selection.syntax import Term, default_method


def names_something(term: Term) -> bool:
    """Whether the term should match a node. `test_type:unit` only asks, and a project may have none."""
    return term.value not in FIXED_VALUES.get(term.method, ())


def spelled(term: Term) -> str:
    """The term as a command line gives it, without its graph operators."""
    if term.method == default_method(term.value):
        return term.value
    return f"{'.'.join((term.method, *term.keys))}:{term.value}"
