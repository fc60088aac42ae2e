"""Jinja's filters and tests and dbt's own, each with its operands checked, and those that `syntax.py` writes."""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from jinja2 import pass_context
from jinja2.filters import FILTERS as JINJA_FILTERS
from jinja2.runtime import Context
from jinja2.tests import TESTS as JINJA_TESTS

from manifest_guard.sql.templates import conditions, operations, syntax
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import CONTAINERS, OpaqueError, Unknown, is_unknown

# fmt: off
# Any other filter of Jinja's gives an unknown value. They make HTML, or a random choice.
_FILTERS = (
    "abs", "batch", "capitalize", "center", "count", "dictsort", "e", "escape", "first", "float", "groupby", "indent",
    "int", "items", "last", "length", "list", "lower", "map", "max", "min", "reject", "rejectattr", "replace",
    "reverse", "round", "safe", "select", "selectattr", "slice", "sort", "sum", "title", "tojson", "trim", "truncate",
    "unique", "upper", "urlencode", "wordcount",
)
_TYPE_TESTS = (
    "defined", "undefined", "none", "boolean", "false", "true", "integer", "float", "number", "string", "mapping",
    "sequence", "iterable", "callable",
)
_COMPARING_TESTS = {
    "eq": ("==", "eq", "equalto"), "ne": ("!=", "ne"), "in": ("in",), "lt": ("<", "lt", "lessthan"),
    "lteq": ("<=", "le"), "gt": (">", "gt", "greaterthan"), "gteq": (">=", "ge"),
}
# fmt: on
# A list has methods of these names that do something else, so as operations the filters go by others.
_OPERATION_NAMES = {"count": "length", "reverse": "reversed", "sort": "sorted"}
# These look into one attribute of each item, if they are given one, and carry the rest along.
_FILTERS_BY_ATTRIBUTE = ("sort", "unique", "min", "max", "groupby", "sum")
# With only this many operands these are given no test, and ask for the truth of each item.
_OPERANDS_BEFORE_TEST = {"select": 1, "reject": 1, "selectattr": 2, "rejectattr": 2}


def make_filters() -> dict[str, Any]:
    """Return every filter by its name."""
    of_the_pass: dict[str, Callable[..., Any]] = {
        **{name: partial(_skip_filter, name) for name in JINJA_FILTERS},
        **dict.fromkeys((*syntax.NATIVE_FILTERS, "as_text"), lambda run, value: value),
        **dict.fromkeys(("default", "d"), conditions.choose_default),
        "format": lambda run, /, *given, **named: operations.fill_in(run, "%", _format_with_percent, given, named),
        "is_list": lambda run, value: conditions.check_type("list", lambda known: isinstance(known, list), run, value),
        "string": Pass.write,
        syntax.TRUTH: conditions.settle_truth,
        syntax.NEGATION: conditions.negate,
        syntax.COMPARISON: conditions.compare_in_turn,
        syntax.CONCATENATION: operations.paste,
        syntax.SLICE: lambda run, *operands: operations.apply(run, "[:]", _slice, operands, {}),
        syntax.MAPPING: operations.check_keys,
        syntax.UNPACKING: _unpack,
        syntax.SPREADING: _spread,
        syntax.LOOP_ITEMS: _list_loop_items,
        syntax.COST: lambda run, steps: run.budget.spend(steps),
        syntax.NATIVE_VALUE: lambda run, value: operations.apply(run, "as_native", _read_literal, [value], {}),
    }
    return {
        **{name: _give_pass(function) for name, function in of_the_pass.items()},
        **{name: pass_context(partial(_apply_filter, name)) for name in _FILTERS},
        "attr": _read_attribute,
        "join": _join,
    }


def make_tests() -> dict[str, Any]:
    """Return every test by its name."""
    jinjas: Mapping[str, Any] = JINJA_TESTS
    tests: dict[str, Callable[..., Any]] = {
        syntax.LOOP_ITEMS: lambda run, items: not isinstance(items, Unknown),
        syntax.TRUTH: conditions.as_condition,
    }
    for name in _TYPE_TESTS:
        tests[name] = partial(conditions.check_type, name, jinjas[name])
    for name in ("odd", "even", "divisibleby", "lower", "upper", "sameas"):
        tests[name] = partial(_apply_test, name, jinjas[name])
    for comparison, names in _COMPARING_TESTS.items():
        tests |= dict.fromkeys(names, partial(conditions.compare, comparison))
    return {name: _give_pass(function) for name, function in tests.items()}


def _give_pass(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a filter that calls the function with the current pass before its arguments.

    Jinja2 never calls a filter that takes its context as it compiles, which would be before any limit applies.
    """

    def call(context: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return function(context.environment.run, *arguments, **keywords)

    return pass_context(call)


def _find_pass(context: Context) -> Pass:
    run: Pass = context.environment.run  # type: ignore[attr-defined]
    return run


# Jinja's filters


def _skip_filter(name: str, run: Pass, /, *operands: Any, **keywords: Any) -> Unknown:
    return run.make_opaque(name, operands, keywords)


def _apply_test(name: str, test: Callable[..., bool], run: Pass, *operands: Any) -> Any:
    return operations.apply(run, f"is {name}", test, operands, {})


def _apply_filter(name: str, context: Context, subject: Any, /, *others: Any, **keywords: Any) -> Any:
    """Apply one of Jinja's own filters, with the first argument that it asks Jinja for."""
    run = _find_pass(context)
    function: Callable[..., Any] = JINJA_FILTERS[name]
    if wanted := getattr(function, "jinja_pass_arg", None):
        first = {"context": context, "eval_context": context.eval_ctx, "environment": context.environment}[wanted.name]
        function = partial(function, first)
    if name == "first" and isinstance(run.current(subject), Iterator):  # The other items stay for a later use.
        return function(subject)
    operands = [run.settle(subject), *others]
    has_items = isinstance(operands[0], CONTAINERS)

    if len(operands) == _OPERANDS_BEFORE_TEST.get(name):
        operands.append(syntax.TRUTH)
    elif name == "groupby" and len(operands) == 2:
        keywords["attribute"] = operands.pop()
    elif name == "map" and has_items and not others and keywords.get("default") is not None:
        picked = _pick(context, operands[0], keywords["attribute"])
        return iter([conditions.choose_default(run, item, keywords["default"]) for item in picked])

    reads_known_parts = False
    if name in _FILTERS_BY_ATTRIBUTE and has_items and isinstance(keywords.get("attribute"), str):
        read = [_pick(context, operands[0], path) for path in keywords["attribute"].split(",")]
        reads_known_parts = not run.holds_unknown(read)
    name = _OPERATION_NAMES.get(name, name)
    return operations.apply(run, name, function, operands, keywords, only_moves_items=reads_known_parts)


def _pick(context: Context, items: Iterable[Any], path: Any) -> list[Any]:
    """Return the attribute of each item, which may be a path such as `config.materialized`."""
    run = _find_pass(context)
    picked = list(items)
    for key in run.write(path).split("."):
        run.budget.pay_for_items(len(picked))
        picked = [context.environment.getitem(item, int(key) if key.isdecimal() else key) for item in picked]
    return picked


@pass_context
def _join(context: Context, items: Any, d: Any = "", attribute: Any = None) -> Any:
    """Apply Jinja's `join`, whose parameters have these names."""
    run = _find_pass(context)
    items = run.settle(items)
    if attribute is not None and is_unknown(items):
        items = run.derive("map", items, attribute)
    elif attribute is not None:
        items = _pick(context, items, attribute)
    return operations.join(run, items, d)


@pass_context
def _read_attribute(context: Context, holder: Any, name: Any) -> Any:
    """Apply Jinja's `attr`, which unlike a dot never gives an item."""
    run = _find_pass(context)
    name = run.write(name)
    if is_unknown(name) or isinstance(holder, Unknown):
        return run.make_opaque("attr", holder, name)
    if isinstance(holder, dict) and not hasattr(holder, name):
        return context.environment.undefined(obj=holder, name=name)
    return context.environment.getattr(holder, name)


def _format_with_percent(pattern: Any, /, *arguments: Any, **keywords: Any) -> str:
    """Apply Jinja's `format` filter."""
    return str(str(pattern) % (keywords or arguments))


# The filters of the rewritten tree


def _slice(value: Any, start: Any, stop: Any, step: Any) -> Any:
    return operator.getitem(value, slice(start, stop, step))


def _unpack(run: Pass, value: Any, shape: syntax.Shape) -> Any:
    """Return a value in a form that Python can assign to several names, though it or a part of it is unknown."""
    if shape is None:
        return value
    value = run.settle(value)
    if is_unknown(value):
        value = [run.derive_part("item", value, position) for position in range(len(shape))]
    return [_unpack(run, part, inner) for part, inner in zip(value, shape, strict=True)]


def _spread(run: Pass, value: Any) -> Any:
    """Return what follows `*` or `**` in a call, or raise OpaqueError if it is not known which arguments that gives."""
    value = run.settle(value)
    if is_unknown(value) or (isinstance(value, dict) and run.holds_unknown(operations.list_doubtful_keys(value))):
        raise OpaqueError
    run.budget.pay_for_items(len(value))
    return value


def _list_loop_items(run: Pass, items: Any, site: int, shape: syntax.Shape) -> Any:
    """Return the items of a loop, having paid for its turns, or an `Unknown` if they are not known."""
    items = run.settle(items)
    if isinstance(items, Unknown):
        return items
    if is_unknown(items):
        return run.derive("letters", items)
    run.budget.spend(1 + len(items))
    run.note_outcome(site, len(items) > 0)
    if shape is not None:
        run.budget.spend(len(items) * (len(shape) // 4))
        return [_unpack(run, item, shape) for item in items]
    return items


def _read_literal(value: Any) -> Any:
    """Return the Python value that a text spells, as dbt's `as_native` does in a test's argument."""
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(value)
    return value
