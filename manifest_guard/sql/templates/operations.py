"""Filters, tests, methods and operators, on values that may be unknown.

A placeholder is a string like any other to Python, which would measure it, split it or compare it in silence. So an
operation is carried out only if each operand that it looks into is known. Otherwise its result is an `Unknown`.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jinja2 import Undefined

from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.limits import estimate_growth, require_room
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import (
    CONTAINERS,
    HOLE,
    MUTATORS,
    OpaqueError,
    TableValue,
    Unknown,
    has_hole,
)

COMPARISONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda item, container: item in container,
}
_OPPOSITES = {"ne": "eq", "notin": "in"}
# fmt: off
# These move the items of a container about without looking into them. Where they apply a test or a filter to each,
# that one does its own checking.
_MOVES_ITEMS = frozenset((
    "length", "first", "last", "list", "reverse", "reversed", "batch", "slice", "[:]", "copy", "clear", "pop", "items",
    "keys", "values", "map", "select", "reject", "selectattr", "rejectattr", "*",
))
# So do these, for each container among their operands.
_COMBINES_CONTAINERS = frozenset(("+", "extend", "update", "zip", "zip_strict", "zip_longest", "chain", "product"))
# These only ask whether two items are the same, which is known of relations.
_COMPARES_ITEMS = frozenset(("unique", "set", "set_strict", "index", "count", "remove", "add", "discard"))
_GROWING = frozenset((
    "ljust", "rjust", "center", "zfill", "batch", "slice", "round", "indent", "expandtabs", "tojson", "replace",
    "translate", "expand", "format", "format_map", "%", "*", "**",
))
# fmt: on
_EDITS_SPACE = frozenset(("trim", "strip", "lstrip", "rstrip", "indent"))
_EDITS_TEXT = _EDITS_SPACE | {"lower", "upper", "replace"}
# A field of a format that does more than paste a value in, such as `%5d` or `{!r}`.
_CONVERTING_FIELD = re.compile(r"%(?!s|\(\w+\)s)|\{[^{}]{0,200}[:!.\[]")
# It stands for a hole while the text around it is edited. Unicode leaves this character to private use.
_HOLE_MARK = "\ue000"


def apply(
    run: Pass, name: str, function: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Return the result of a filter, a method, an operator or a plain function. Its subject is the first operand."""
    run.budget.spend(1)
    operands = [run.settle(operand) for operand in operands]
    keywords = {key: run.settle(value) for key, value in keywords.items()}
    subject = operands[0] if operands else None
    is_mutation = name in MUTATORS and isinstance(subject, list | dict | set | Unknown)

    inspected = [*_list_inspected(name, operands), *_list_inspected_keywords(name, keywords)]
    by_identity = name in _COMPARES_ITEMS or isinstance(subject, dict)
    if any(run.holds_unknown(value, by_identity=by_identity) for value in inspected):
        if name in _EDITS_TEXT and _has_own_text(subject) and not run.holds_unknown([operands[1:], keywords]):
            return _edit_around_holes(run, name, function, operands, keywords)
        result = run.derive(name, *operands, keywords)
        if is_mutation:
            run.spoil(subject, result, deeply=False)
        return result

    if is_mutation and isinstance(subject, list | dict | set):
        run.keep_original(subject)
        if name in ("extend", "update"):
            run.budget.pay_for_items(sum(len(added) for added in operands[1:] if isinstance(added, (str, *CONTAINERS))))
    try:
        return _carry_out(run, name, function, operands, keywords)
    except OpaqueError:
        return run.derive(name, *operands, keywords)


def _carry_out(
    run: Pass, name: str, function: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Call the function, within the limits on sizes."""
    if name in _GROWING:
        given = [*operands, *keywords.values()]
        sizes = [len(value) if isinstance(value, str) else len(run.describe(value)) for value in given]
        require_room(estimate_growth(name, given, sizes))
    result = function(*operands, **keywords)
    if isinstance(result, Iterator):  # It is run now, so that an unknown in it is met here.
        return iter(run.settle(result))
    if isinstance(result, str):
        run.budget.pay_for_text(len(result))
    elif isinstance(result, (range, *CONTAINERS)) and name not in ("get", "first", "last", "items", "keys", "values"):
        run.budget.pay_for_items(len(result))
    return result


def _list_inspected(name: str, operands: Sequence[Any]) -> Sequence[Any]:
    """Return the operands, or the parts of them, that the operation looks into."""
    if not operands:
        return ()
    subject, *others = operands
    if isinstance(subject, dict) and name in ("get", "pop", "setdefault"):
        return [*others[:1], list(subject)]
    if isinstance(subject, list) and name in ("append", "insert"):
        return others[:-1]
    if name in _COMBINES_CONTAINERS:
        return [operand for operand in operands if not isinstance(operand, CONTAINERS)]
    if name in _MOVES_ITEMS and isinstance(subject, CONTAINERS):
        return others
    return operands


def _list_inspected_keywords(name: str, keywords: Mapping[str, Any]) -> Sequence[Any]:
    if name == "update":  # It only stores them.
        return ()
    return list(keywords.values())


def _has_own_text(value: Any) -> bool:
    """Return True for a string that is more than its holes."""
    return isinstance(value, str) and bool(HOLE.sub("", value))


def _edit_around_holes(
    run: Pass, name: str, function: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Apply `trim`, `lower` or the like to the known parts of a text, and give each of its holes a new placeholder."""
    text, *others = operands
    holes = [match[0] for match in HOLE.finditer(text)]
    edited = _carry_out(run, name, function, [HOLE.sub(_HOLE_MARK, text), *others], keywords)
    first, *rest = edited.split(_HOLE_MARK)
    if len(rest) != len(holes):
        return run.derive(name, *operands, keywords)
    parts = [first]
    for hole, after in zip(holes, rest, strict=True):
        # The name of a table or a type has no space to lose or gain.
        if name not in _EDITS_SPACE or placeholders.UNKNOWN_TEXT.fullmatch(hole):
            hole = run.derive(name, hole, others, keywords).word
        parts += [hole, after]
    return "".join(parts)


def paste(run: Pass, pieces: Sequence[Any], separator: str = "") -> str:
    """Return the pieces as one text. An unknown among them stays a hole in it."""
    texts = [run.write(piece) for piece in pieces]
    run.budget.spend(1)
    run.budget.pay_for_text(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def join(run: Pass, items: Any, separator: Any) -> Any:
    """Return the result of Jinja's `join` filter, or of Python's method."""
    items = run.settle(items)
    if isinstance(items, Unknown) or (isinstance(items, str) and has_hole(items)):
        return run.derive("join", items, separator)
    return paste(run, list(items), run.write(separator))


def fill_in(
    run: Pass, name: str, function: Callable[..., Any], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Return the result of `format` or `%`. Where each field only pastes a value in, an unknown one becomes a hole."""
    pattern, *values = operands
    if not isinstance(pattern, str) or has_hole(pattern) or _CONVERTING_FIELD.search(pattern):
        return apply(run, name, function, operands, keywords)
    if name == "%" and isinstance(values[0], tuple):
        values = [tuple(map(run.write, values[0]))]
    elif name == "%" and isinstance(values[0], dict):
        return apply(run, name, function, operands, keywords)
    else:
        values = [run.write(value) for value in values]
    return _carry_out(run, name, function, [pattern, *values], {key: run.write(keywords[key]) for key in keywords})


def add(run: Pass, left: Any, right: Any) -> Any:
    """Return `left + right`. If either is a string, both must be, and so they are pasted."""
    left, right = run.current(left), run.current(right)
    has_text = any(isinstance(side, str) or (isinstance(side, Unknown) and side.is_text) for side in (left, right))
    if has_text and isinstance(left, str | Unknown) and isinstance(right, str | Unknown):
        return paste(run, [left, right])
    return apply(run, "+", operator.add, [left, right], {})


def compare(run: Pass, comparison: str, left: Any, right: Any) -> Any:
    """Return the result of a comparison, which is named as in Jinja2's tree."""
    if comparison in _OPPOSITES:
        return negate(run, compare(run, _OPPOSITES[comparison], left, right))
    run.budget.spend(1)
    function = COMPARISONS[comparison]
    if type(left) is str and type(right) is str and not has_hole(left) and not has_hole(right):  # The usual case.
        return function(left, right)
    left, right = run.settle(left), run.settle(right)
    searched = list(right) if comparison == "in" and isinstance(right, dict) else right
    is_left_known = not run.holds_unknown(left, by_identity=True)
    is_right_known = not run.holds_unknown(searched, by_identity=True)
    if is_left_known and is_right_known:
        return function(left, right)

    if isinstance(left, Unknown) and left.options and is_right_known:
        answers = {function(option, right) for option in left.options}
        if len(answers) == 1:
            return answers.pop()
    if comparison == "in":
        answer = _is_among(left, searched)
        return run.derive("in", Unknown(""), left, searched) if answer is None else answer
    if comparison != "eq":
        return run.derive(comparison, Unknown(""), left, right)
    if is_left_known:
        left, right = right, left
    return _is_equal(run, left, right, is_right_known=is_left_known or is_right_known)


def _is_among(item: Any, searched: Any) -> bool | None:
    """Return whether an item is in a container or a text, of which either is partly unknown. None if that depends."""
    if isinstance(searched, CONTAINERS):
        if not searched:
            return False
        if item in list(searched):
            return True
    elif isinstance(item, str) and isinstance(searched, str) and item in HOLE.sub(_HOLE_MARK, searched):
        return True
    return None


def _is_equal(run: Pass, left: Any, right: Any, *, is_right_known: bool) -> bool | Unknown:
    """Return `left == right`, where the left is at least partly unknown."""
    if run.describe(left) == run.describe(right):
        return True
    is_text = isinstance(left, str) or (isinstance(left, Unknown) and left.is_text)
    if is_text and is_right_known and not isinstance(right, str):
        return False
    result = run.derive("eq", Unknown(""), left, right)
    if is_right_known and isinstance(right, str):
        return replace(result, equality=(run.describe(left), right))
    return result


def negate(run: Pass, value: Any) -> bool | Unknown:
    """Return `not value`."""
    value = _as_condition(run, value)
    if isinstance(value, Unknown):
        return replace(run.derive("not", value), negates=value)
    return not value


def settle_truth(run: Pass, value: Any, site: int) -> Any:
    """Return a value whose truth Python may ask. For an unknown one, this pass chooses an answer."""
    if type(value) is not bool:
        value = _as_condition(run, value)
        if isinstance(value, Unknown):
            value = run.decide(value, site)
    run.note_outcome(site, bool(value))
    return value


def _as_condition(run: Pass, value: Any) -> Any:
    """Return the value, or an `Unknown` for a text that may be empty since it is nothing but unknowns."""
    value = run.current(value)
    if isinstance(value, str) and has_hole(value) and not placeholders.UNKNOWN_TEXT.sub("", value):
        if placeholders.UNKNOWN_TEXT.fullmatch(value):
            return Unknown(value, is_text=True)
        return replace(run.derive("text", value), is_text=True)
    return value


def test_type(run: Pass, name: str, function: Callable[[Any], bool], value: Any) -> bool | Unknown:
    """Return the result of a test such as `is none` or `is mapping`, which looks only at a value's type."""
    if isinstance(value, TableValue):  # dbt's relations pass for mappings.
        return function({})
    if not isinstance(value, Unknown):  # A spoiled container still has its type.
        return function(value)
    if value.is_text:
        return function("")
    if name in ("defined", "undefined") and not value.may_be_undefined:
        return name == "defined"
    return run.derive(f"is {name}", value)


def choose_default(run: Pass, value: Any, default_value: Any = "", boolean: Any = False) -> Any:
    """Return the result of Jinja's `default` filter, whose parameters have these names."""
    condition = _as_condition(run, value)
    if isinstance(condition, Unknown):
        if boolean or condition.may_be_undefined:
            return run.derive("default", condition, default_value, boolean)
        return value
    if isinstance(value, Undefined) or (boolean and not value):
        return default_value
    return value
