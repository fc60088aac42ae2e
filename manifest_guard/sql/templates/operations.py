"""Jinja's operators, filters, tests and methods, on values that are written out. Only those listed here are applied."""

import operator
import re
from collections.abc import Callable
from typing import Any

from manifest_guard.sql.templates.values import (
    LARGEST_VALUE,
    Function,
    RelationName,
    Undefined,
    Unknown,
    derived,
    is_known,
    text_of,
)
from manifest_guard.sql.unreadable import UnreadableError

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv},
    **{"%": operator.mod, "==": operator.eq, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    "in": lambda item, holder: item in holder,
}
_LARGEST_NUMBER = 10**18
_TEXT_METHODS = frozenset(
    (
        "lower",
        "upper",
        "title",
        "capitalize",
        "strip",
        "lstrip",
        "rstrip",
        "split",
        "rsplit",
        "splitlines",
        "startswith",
        "endswith",
        "find",
        "count",
        "isdigit",
        "removeprefix",
        "removesuffix",
    )
)
_CONTAINER_METHODS = {
    list: ("append", "extend", "insert", "pop", "copy"),
    dict: ("get", "update", "pop", "copy", "setdefault"),
}


def _joined(items: Any, separator: str = "") -> str:
    texts = [text_of(item) for item in items]
    _limit(sum(map(len, texts)) + len(texts) * len(separator))
    return separator.join(texts)


def _replaced(text: Any, old: Any, new: Any) -> str:
    text, old, new = str(text), str(old), str(new)
    _limit(len(text) + text.count(old) * len(new))
    return text.replace(old, new)


def _indented(text: str, width: int = 4) -> str:
    return re.sub(r"\n(?=[^\n])", "\n" + " " * min(width, 40), text)


def _formatted(template: str, *values: Any) -> str:
    first, *rest = template.split("{}")
    if len(rest) != len(values) or re.search("[{}]", first + "".join(rest)):
        raise ValueError
    return first + "".join(text_of(value) + after for value, after in zip(values, rest, strict=True))


def _folded(item: Any) -> Any:
    return item.lower() if isinstance(item, str) else item


# These only arrange their items, so the items need not be known.
_ARRANGING: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("length", "count"), len),
    "list": list,
    "join": _joined,
    "first": lambda items: next(iter(items)),
    "last": lambda items: list(items)[-1],
    "reverse": lambda items: items[::-1],
    "items": lambda mapping: list(mapping.items()),
}
_SPACING: dict[str, Callable[..., Any]] = {"trim": str.strip, "indent": _indented}
_FILTERS: dict[str, Callable[..., Any]] = {
    **_ARRANGING,
    **_SPACING,
    **{"lower": str.lower, "upper": str.upper, "capitalize": str.capitalize, "replace": _replaced},
    **{"int": lambda value: int(value), "float": lambda value: float(value), "abs": abs},
    "sort": lambda items: sorted(items, key=_folded),
    "unique": lambda items: _first_of_each(items),
}
_TESTS: dict[str, Callable[[Any], bool]] = {
    "none": lambda value: value is None,
    "string": lambda value: isinstance(value, str) and not isinstance(value, RelationName | Undefined),
    "number": lambda value: isinstance(value, int | float),
    "integer": lambda value: type(value) is int,
    "boolean": lambda value: isinstance(value, bool),
    "true": lambda value: value is True,
    "false": lambda value: value is False,
    "mapping": lambda value: type(value) is dict,
    **dict.fromkeys(("iterable", "sequence"), lambda value: isinstance(value, str | list | tuple | dict)),
}


def _first_of_each(items: Any) -> list[Any]:
    firsts: dict[Any, Any] = {}
    for item in items:
        firsts.setdefault(_folded(item), item)
    return list(firsts.values())


def operate(sign: str, left: Any, right: Any) -> Any:
    if sign == "~" or (sign == "+" and _is_text(left, right)):
        return _joined((left, right))
    if sign == "+" and type(left) is type(right) and isinstance(left, list | tuple):
        _limit(len(left) + len(right))
        return left + right
    if sign == "==" and None in (left, right) and not isinstance(left, Unknown) and not isinstance(right, Unknown):
        return left is right
    are_numbers = all(isinstance(each, int | float) and abs(each) < _LARGEST_NUMBER for each in (left, right))
    if sign in _OPERATORS and is_known(left, right) and (are_numbers or sign not in "*%"):
        return _attempt(sign, _OPERATORS[sign], left, right)
    return derived(sign, *sorted((left, right), key=is_known), is_known(left))


def _is_text(left: Any, right: Any) -> bool:
    return (
        isinstance(left, str)
        and isinstance(right, str)
        and not (isinstance(left, Unknown) and isinstance(right, Unknown))
    )


def filtered(name: str, value: Any, *arguments: Any, **keywords: Any) -> Any:
    if name in ("as_text", "safe", "as_bool", "as_number", "as_native"):
        return value
    if name == "string":
        return value if isinstance(value, Unknown) else str(text_of(value))
    if name in ("default", "d") and len(arguments) == 1 and not keywords and not isinstance(value, Unknown):
        return arguments[0] if isinstance(value, Undefined) else value
    if name == "map" and isinstance(value, list) and arguments and not keywords:
        return [filtered(text_of(arguments[0]), item, *arguments[1:]) for item in value]
    is_arranged = name in _ARRANGING and isinstance(value, list | tuple | dict)
    is_spaced = name in _SPACING and type(value) is str and is_known(arguments)
    if name in _FILTERS and not keywords and (is_arranged or is_spaced or is_known(value, arguments)):
        return _attempt(name, _FILTERS[name], value, *arguments)
    return derived(name, value, arguments, keywords)


def tested(name: str, value: Any, *arguments: Any) -> Any:
    if name in ("defined", "undefined") and not isinstance(value, Unknown):
        return isinstance(value, Undefined) == (name == "undefined")
    if name in _TESTS and not isinstance(value, Unknown):
        return _TESTS[name](value)
    return derived(f"is {name}", value, arguments)


def item_of(holder: Any, key: Any) -> Any:
    if not is_known(key) or not (isinstance(holder, list | tuple | dict) or is_known(holder)):
        return derived("item", holder, key)
    if isinstance(holder, dict) and not is_known(list(holder)):
        return derived("item", holder, key)
    try:
        return holder[key]
    except (LookupError, TypeError, ValueError):
        return Undefined()


def method_of(holder: Any, name: str) -> Function | None:
    def call(*arguments: Any, **keywords: Any) -> Any:
        return _called(holder, name, arguments, keywords)

    if isinstance(holder, dict):
        is_method = name in (*_CONTAINER_METHODS[dict], "items", "keys", "values")
    else:
        is_method = isinstance(holder, str | list | tuple) and not isinstance(holder, Unknown | Undefined)
    return Function(name, call) if is_method else None


def _called(holder: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if isinstance(holder, dict) and name in ("items", "keys", "values"):
        return list(getattr(holder, name)())
    if isinstance(holder, list | dict):
        takes_any_value = name == "append" or not any(isinstance(each, Unknown) for each in arguments[:1])
        if name in ("get", "index", "count") and not is_known(arguments[:1], list(holder)):
            return derived(name, holder, arguments)
        if name not in _CONTAINER_METHODS.get(type(holder), ()) or not takes_any_value:
            raise UnreadableError("its Jinja changes a list in a way that is not known")
        result = getattr(holder, name)(*arguments, **keywords)
        _limit(len(holder))
        return result
    if name == "join" and len(arguments) == 1 and isinstance(arguments[0], list | tuple):
        return _joined(arguments[0], holder)
    if name == "format" and not keywords:
        return _attempt(name, _formatted, holder, *arguments)
    if not keywords and is_known(holder, arguments) and (name == "replace" or name in _TEXT_METHODS):
        return _attempt(name, _replaced if name == "replace" else getattr(str, name), holder, *arguments)
    return derived(name, holder, arguments, keywords)


def _attempt(name: str, function: Callable[..., Any], *operands: Any) -> Any:
    try:
        return function(*operands)
    except (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError):
        return derived(name, *operands)


def _limit(size: int) -> None:
    if size > LARGEST_VALUE:
        raise UnreadableError("its Jinja makes too much text")
