"""Comparisons, truth and tests of type, on values that may be unknown.

Each gives a plain answer only if that is the same for every value that an unknown may have. Otherwise it gives an
`Unknown`, and only `settle_truth` chooses an answer for that.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from jinja2 import Undefined

from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.operations import list_doubtful_keys
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import (
    CONTAINERS,
    HOLE,
    HOLE_MARK,
    ContextObject,
    TableValue,
    Unknown,
    has_hole,
    may_be_undefined,
)

_COMPARISONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda item, container: item in container,
}
_OPPOSITES = {"ne": "eq", "notin": "in"}
# An opaque loop is written with these around it, so that the SQL parses. With no turns, dbt writes none of them.
_AROUND_LOOP = ", \t\n"


def compare_in_turn(run: Pass, left: Any, comparison: str, right: Any, *rest: Any) -> Any:
    """Return the result of `a < b`, or of a chain such as `a < b <= c`, whose further parts are `rest`."""
    result = compare(comparison, run, left, right)
    for position in range(0, len(rest), 2):
        if not isinstance(result, Unknown) and not result:
            break
        left = right
        comparison, right = rest[position : position + 2]
        following = compare(comparison, run, left, right)
        if isinstance(result, Unknown) and following is not False:
            following = run.derive("and", result, following)
        result = following
    return result


def compare(comparison: str, run: Pass, left: Any, right: Any) -> Any:
    """Return the result of a comparison, which is named as in Jinja2's tree."""
    if comparison in _OPPOSITES:
        return negate(run, compare(_OPPOSITES[comparison], run, left, right))
    run.budget.spend(1)
    function = _COMPARISONS[comparison]
    if type(left) is str and type(right) is str and not has_hole(left) and not has_hole(right):  # The usual case.
        return function(left, right)
    left, right = run.settle(left), run.settle(right)
    is_key_search = comparison == "in" and isinstance(right, dict)
    is_left_known = not run.holds_unknown(left, by_identity=True)
    is_right_known = not run.holds_unknown(list_doubtful_keys(right) if is_key_search else right, by_identity=True)
    if is_left_known and is_right_known:
        return function(left, right)

    if isinstance(left, Unknown) and left.options and is_right_known:
        answers = {function(option, right) for option in left.options}
        if len(answers) == 1:
            return answers.pop()
    if comparison == "in":
        return _is_among(run, left, list(right) if is_key_search else right)
    if comparison != "eq":
        return run.derive_value(comparison, left, right)
    if is_left_known:
        left, right = right, left
    return _is_equal(run, left, right, is_right_known=is_left_known or is_right_known)


def _is_among(run: Pass, item: Any, searched: Any) -> bool | Unknown:
    """Return whether an item is in a container or a text, of which either is partly unknown."""
    if isinstance(searched, CONTAINERS):
        if not searched:
            return False
        if run.describe(item) in map(run.describe, searched):
            return True
    elif isinstance(item, str) and isinstance(searched, str):
        for known in HOLE.sub(HOLE_MARK, searched).split(HOLE_MARK):
            if item in known.strip(_AROUND_LOOP):
                return True
    return run.derive_value("in", item, searched)


def _is_equal(run: Pass, left: Any, right: Any, *, is_right_known: bool) -> bool | Unknown:
    """Return `left == right`, where the left is at least partly unknown."""
    if run.describe(left) == run.describe(right):
        return True
    is_text = isinstance(left, str) or (isinstance(left, Unknown) and left.is_text)
    if is_text and is_right_known and not isinstance(right, str):
        return False
    result = run.derive_value("eq", left, right)
    if is_right_known and isinstance(right, str):
        return replace(result, equality=(hash(run.describe(left)), right))
    return result


def negate(run: Pass, value: Any) -> bool | Unknown:
    """Return `not value`."""
    value = as_condition(run, value)
    if isinstance(value, Unknown):
        return replace(run.derive("not", value), negates=value)
    return not value


def settle_truth(run: Pass, value: Any, site: int) -> Any:
    """Return a value whose truth Python may ask. For an unknown one, this pass chooses an answer."""
    if type(value) is not bool:
        value = as_condition(run, value)
        if isinstance(value, Unknown):
            value = run.decide(value, site)
    run.note_outcome(site, bool(value))
    return value


def as_condition(run: Pass, value: Any) -> Any:
    """Return the value, or an `Unknown` for a text that may be empty since it is nothing but unknowns."""
    value = run.current(value)
    if not isinstance(value, str) or not has_hole(value):
        return value
    known = placeholders.UNKNOWN_TEXT.sub("", value)
    if "code" in placeholders.kinds_in(value):
        known = known.strip(_AROUND_LOOP)
    if known:
        return value
    # Even the text of a single unknown is another condition than that unknown: 0 is false, and "0" is true.
    return replace(run.derive("text", value), is_text=True)


def check_type(name: str, test: Callable[[Any], bool], run: Pass, value: Any) -> bool | Unknown:
    """Return the result of a test such as `is none` or `is mapping`, which looks only at a value's type."""
    if isinstance(value, ContextObject) and value.is_function:
        return test(len)
    if isinstance(value, TableValue | ContextObject):  # dbt's relations pass for mappings, and `target` is one.
        return test({})
    if not isinstance(value, Unknown):  # A spoiled container still has its type.
        return test(value)
    if value.is_text:
        return test("")
    if name in ("defined", "undefined") and not value.may_be_undefined:
        return name == "defined"
    return run.derive(f"is {name}", value)


def choose_default(run: Pass, value: Any, default_value: Any = "", boolean: Any = False) -> Any:
    """Return the result of Jinja's `default` filter, whose parameters have these names."""
    if isinstance(value, Undefined):
        return default_value
    condition, boolean = as_condition(run, value), as_condition(run, boolean)
    replaces_false = isinstance(boolean, Unknown) or bool(boolean)
    if not isinstance(condition, Unknown):
        if condition or not replaces_false:
            return value
        if not isinstance(boolean, Unknown):
            return default_value
    elif not replaces_false and not condition.may_be_undefined:
        return value
    result = run.derive("default", condition, default_value, boolean)
    return replace(result, may_be_undefined=may_be_undefined(default_value), part_of=(value, default_value))
