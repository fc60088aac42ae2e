"""The values that a template can hold beside plain data, and the errors that end a part of it."""

import re
from collections.abc import Callable, ItemsView, KeysView, Mapping, ValuesView
from dataclasses import dataclass, field
from typing import Any

from jinja2 import Undefined
from jinja2.utils import Namespace

from manifest_guard.sql.placeholders import ANY_PLACEHOLDER, STAND_IN_END, STAND_IN_START, UNKNOWN_TEXT, placeholder

SEQUENCES = (list, tuple, set, frozenset, KeysView, ValuesView, ItemsView)
CONTAINERS = (dict, *SEQUENCES)
MUTATORS = frozenset((
    "append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "update", "setdefault", "popitem", "add",
    "discard", "difference_update", "intersection_update", "symmetric_difference_update",
))  # fmt: skip
"""The methods that change a list, a mapping or a set."""
HOLE = re.compile(rf"{STAND_IN_START}[^{STAND_IN_END}]*{STAND_IN_END}|{ANY_PLACEHOLDER.pattern}", re.IGNORECASE)
"""Matches each part of a text that is not what dbt would write there."""
HOLE_MARK = "\ue000"
"""It stands for a hole while the text around it is read or edited. Unicode leaves it to private use."""
MISSING: Any = object()
"""What `Exposed.member` returns for a name that the object lacks."""


class OpaqueError(Exception):
    """An error for code that cannot be followed. The macro call around it becomes a placeholder."""


class RefusedError(Exception):
    """The template has raised a compiler error of its own, so this pass gives no SQL."""


class Returned(Exception):
    """A macro's `return()`. Its one argument is the value."""


@dataclass(frozen=True, repr=False)
class Unknown:
    """A value that is not known, of any type. Its text is its placeholder, and equal words are equal values."""

    word: str
    is_text: bool = field(default=False, compare=False)
    """Whether it is certainly a string."""
    may_be_undefined: bool = field(default=False, compare=False)
    options: tuple[str, ...] = field(default=(), compare=False)
    """The only values that it can have, if those are known."""
    negates: "Unknown | None" = field(default=None, compare=False)
    """For the result of `not` or `!=`, the condition of which it is the opposite."""
    equality: tuple[int, str] | None = field(default=None, compare=False)
    """For the result of `==`, a digest of the unknown side, and the known one. A side can equal only one text."""
    answer: bool | None = field(default=None, compare=False)
    """The truth that this pass has chosen for it, if it has."""
    part_of: Any = field(default=None, compare=False)
    """The value that it was taken from, and that may therefore change when it does."""
    member: str = field(default="", compare=False)
    """For an attribute of `part_of`, its name. It may be a method that changes that value."""

    def __str__(self) -> str:
        return self.word

    def __repr__(self) -> str:
        """Return the placeholder for its text within that of a list, where a string has quotes."""
        match = ANY_PLACEHOLDER.fullmatch(self.word)
        if match and UNKNOWN_TEXT.fullmatch(self.word):
            return placeholder(match[1], f"repr {self.word}")
        return self.word

    def __bool__(self) -> bool:
        if self.answer is None:  # Python code, such as Jinja's `select` filter, must not choose in silence.
            raise OpaqueError
        return self.answer


class Exposed:
    """An object of ours that a template holds. It can read only what `member` gives, and call only `call`."""

    @property
    def identity(self) -> str:
        """Return a text that differs between objects which behave differently."""
        raise NotImplementedError

    def member(self, name: str) -> Any:
        """Return the attribute or item of this name, or MISSING."""
        return MISSING

    def call(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Return the result of calling the object."""
        raise OpaqueError

    def __repr__(self) -> str:
        return self.identity


class ContextObject(Exposed):
    """A function or a namespace of dbt's context, such as `ref` or `adapter`."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any] | None = None,
        members: Mapping[str, Any] | None = None,
        find_other: Callable[[str], Any] | None = None,
        describe: Callable[[], str] | None = None,
    ) -> None:
        """Each of the `members` that Python can call becomes a function. `find_other` gives any other member.

        `describe` gives its identity, where its name does not say all that it does.
        """
        self._describe = describe
        self._name = name
        self._function = function
        self._members = members or {}
        self._find_other = find_other

    @property
    def identity(self) -> str:
        """Return its description, or else its name, such as `adapter.quote`."""
        return self._describe() if self._describe else self._name

    @property
    def is_function(self) -> bool:
        """Whether it can be called."""
        return self._function is not None

    def member(self, name: str) -> Any:
        """Return the member of this name, or MISSING."""
        if name in self._members:
            value = self._members[name]
            if callable(value):
                return ContextObject(name, value, describe=lambda: f"{self.identity}.{name}")
            return value
        if self._find_other:
            return self._find_other(name)
        return MISSING

    def call(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Return the result of its function."""
        if self._function is None:
            raise OpaqueError
        return self._function(*arguments, **keywords)


class Method(ContextObject):
    """A method of plain data, with the value to which it is bound."""

    def __init__(self, holder: Any, name: str, function: Callable[..., Any], describe: Callable[[], str]) -> None:
        """`describe` gives a text for that value."""
        super().__init__(name, function, describe=lambda: f"{name} of {describe()}")
        self.holder = holder
        self.is_mutator = name in MUTATORS


class TableValue(Exposed):
    """A relation. Its text is a placeholder, but whether two are the same is known."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TableValue) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)


class Variables(Namespace):
    """What Jinja's `namespace()` gives, with its attributes in a mapping that our own code can read."""

    __getattribute__ = object.__getattribute__

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values
        self.spoiled_by: Unknown | None = None
        """The opaque code that may have given it further attributes."""

    def __setitem__(self, name: str, value: Any) -> None:
        self.values[name] = value

    def __repr__(self) -> str:
        return f"<Namespace {self.values!r}>"


def expose(name: str, value: Any) -> Any:
    """Return a value in the form in which a template may hold it: a Python function is wrapped, and data is not."""
    if callable(value):
        return ContextObject(name, value)
    return value


def write_nothing(*_: Any, **__: Any) -> str:
    """Do what `log` and the like do to the SQL."""
    return ""


def has_hole(text: str) -> bool:
    """Return True if the text holds a placeholder or a stand-in. A name such as `img__url` is neither."""
    if "mg__" in text or "MG__" in text:
        return HOLE.search(text) is not None
    return STAND_IN_START in text


def is_unknown(value: Any) -> bool:
    """Return True for an `Unknown`, and for a text whose length and characters are not all known."""
    return isinstance(value, Unknown) or (isinstance(value, str) and has_hole(value))


def may_be_undefined(value: Any) -> bool:
    """Return True unless the value certainly passes Jinja's test `is defined`."""
    return isinstance(value, Undefined) or (isinstance(value, Unknown) and value.may_be_undefined)
