"""What an expression can stand for: something written out in the template, or a placeholder."""

from collections.abc import Callable
from typing import Any

from manifest_guard.sql.placeholders import ANY_PLACEHOLDER, PREFIX, STAND_IN_START, kinds_in, placeholder
from manifest_guard.sql.relations import UnreadableError

LARGEST_VALUE = 300_000


class Unknown(str):
    """A value of any type. Its text is its placeholder."""

    __slots__ = ()


class RelationName(str):
    """What `ref`, `source` or `this` gives. Its text is its placeholder."""

    __slots__ = ()


class Undefined(str):
    __slots__ = ()

    def __repr__(self) -> str:
        """As Jinja writes it inside a list."""
        return "Undefined"


class Function:
    """A macro, or one of dbt's functions."""

    def __init__(self, name: str, apply: Callable[..., Any]) -> None:
        self.name, self.apply = name, apply

    def __repr__(self) -> str:
        return self.name


UNDEFINED = Undefined()


def text_of(value: object) -> str:
    """A list that holds another many times over can be small in memory and endless as text."""
    if isinstance(value, str):
        return value
    pending, size = [value], 0
    while pending:
        each = pending.pop()
        size += len(each) + 1 if isinstance(each, str) else 1
        if size > LARGEST_VALUE:
            raise UnreadableError("its Jinja makes too much text")
        if isinstance(each, dict):
            pending += [*each, *each.values()]
        elif isinstance(each, list | tuple):
            pending += each
    return str(value)


def is_known(*values: object) -> bool:
    return not any(PREFIX in text or STAND_IN_START in text for text in map(text_of, values))


def _has_own_text(value: str) -> bool:
    return bool(ANY_PLACEHOLDER.sub("", value))


def derived(operation: str, *operands: object) -> Unknown:
    """The result of an operation, which is never carried out. It is no better known than the worst of its operands."""
    text = text_of(operands)
    kinds = kinds_in(text)
    holds_sql = any(type(each) is str and not is_known(each) and _has_own_text(each) for each in operands[:1])
    is_plain = bool(operands) and isinstance(operands[0], str) and not holds_sql
    if kinds == {"run"} and is_plain:
        return Unknown(placeholder("run", operation, text))
    is_value = bool(kinds) and kinds <= {"run", "value"} and is_plain
    return Unknown(placeholder("value" if is_value else "code", operation, text))
