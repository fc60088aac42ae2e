"""The value of a Jinja expression, as far as its text gives it."""

from abc import ABC, abstractmethod
from collections import ChainMap
from typing import Any

from manifest_guard.sql.placeholders import kinds_in
from manifest_guard.sql.templates import operations
from manifest_guard.sql.templates.blocks import Block
from manifest_guard.sql.templates.context import DbtContext, Namespace
from manifest_guard.sql.templates.syntax import Arguments, Tree
from manifest_guard.sql.templates.values import (
    UNDEFINED,
    Attributes,
    Function,
    RelationName,
    Undefined,
    Unknown,
    derived,
    has_own_text,
    is_known,
)
from manifest_guard.sql.unreadable import UnreadableError

Names = ChainMap[str, Any]
_MOST_STEPS = 100_000


class Folder(ABC):
    def __init__(self, context: DbtContext) -> None:
        self.context = context
        self.steps = 0
        self._equals: dict[str, Any] = {}

    @abstractmethod
    def decide(self, condition: str) -> bool: ...
    @abstractmethod
    def opaque(self, *identity: object) -> Unknown: ...
    @abstractmethod
    def written(self, block: Block, names: Names) -> str: ...
    @abstractmethod
    def package(self, names: Names) -> str: ...

    @property
    def is_spent(self) -> bool:
        return self.steps > _MOST_STEPS

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.is_spent:
            raise UnreadableError("its Jinja is too long to follow")

    def is_true(self, value: Any) -> bool:
        if isinstance(value, str) and not is_known(value) and not has_own_text(value):
            return self.decide(str(value))
        return bool(value)

    def value(self, tree: Tree, names: Names) -> Any:
        result = getattr(self, f"_{tree[0]}")(names, *tree[1:])
        self.spend(1 + len(result) // 50 if isinstance(result, str | list | tuple | dict) else 1)
        return result

    def _constant(self, _: Names, value: Any) -> Any:
        return value

    def _name(self, names: Names, name: str) -> Any:
        return names[name] if name in names else self.context.named(name, self.package(names))

    def _capture(self, names: Names, block: Block) -> str:
        return self.written(block, names.new_child())

    def _list(self, names: Names, *items: Tree) -> list[Any]:
        return [self.value(item, names) for item in items]

    def _tuple(self, names: Names, *items: Tree) -> tuple[Any, ...]:
        return tuple(self._list(names, *items))

    def _mapping(self, names: Names, *pairs: tuple[Tree, Tree]) -> dict[Any, Any]:
        return {self.value(key, names): self.value(value, names) for key, value in pairs}

    def _slice(self, names: Names, *bounds: Tree) -> slice:
        return slice(*self._list(names, *bounds))

    def _if(self, names: Names, condition: Tree, then: Tree, otherwise: Tree) -> Any:
        return self.value(then if self.is_true(self.value(condition, names)) else otherwise, names)

    def _or(self, names: Names, left: Tree, right: Tree) -> Any:
        return first if self.is_true(first := self.value(left, names)) else self.value(right, names)

    def _and(self, names: Names, left: Tree, right: Tree) -> Any:
        return self.value(right, names) if self.is_true(first := self.value(left, names)) else first

    def _not(self, names: Names, operand: Tree) -> bool:
        return not self.is_true(self.value(operand, names))

    def _operate(self, names: Names, sign: str, left: Tree, right: Tree) -> Any:
        return operations.operate(sign, self.value(left, names), self.value(right, names))

    def _compare(self, names: Names, sign: str, left: Tree, right: Tree) -> Any:
        first, second = self.value(left, names), self.value(right, names)
        if sign not in ("==", "!="):
            return operations.operate(sign, first, second)
        if isinstance(first, Unknown) and first in self._equals and is_known(second):  # it cannot equal two things
            return (self._equals[first] == second) == (sign == "==")
        is_equal = self.is_true(operations.operate("==", first, second))
        if is_equal and isinstance(first, Unknown) and is_known(second):
            self._equals[first] = second
        return is_equal == (sign == "==")

    def _filter(self, names: Names, name: str, operand: Tree, arguments: Arguments) -> Any:
        given, named = self._arguments(arguments, names)
        return operations.filtered(name, self.value(operand, names), *given, **named)

    def _test(self, names: Names, name: str, operand: Tree, arguments: Arguments) -> Any:
        return operations.tested(name, self.value(operand, names), *self._arguments(arguments, names)[0])

    def _item(self, names: Names, holder: Tree, key: Tree) -> Any:
        held, index = self.value(holder, names), self.value(key, names)
        return (
            self._member(held, index) if isinstance(held, Namespace | RelationName) else operations.item_of(held, index)
        )

    def _attribute(self, names: Names, holder: Tree, name: str) -> Any:
        return self._member(self.value(holder, names), name)

    def _member(self, holder: Any, name: str) -> Any:
        if isinstance(holder, Namespace):
            return self.context.member(holder, name)
        if isinstance(holder, RelationName):
            return self.context.relation_member(holder, name)
        if isinstance(holder, Attributes):
            return holder[name]
        if isinstance(holder, Unknown):
            if name in ("append", "extend", "update", "insert", "pop", "remove"):  # a later use must differ with it
                return Function(name, lambda *given, **named: self.opaque(holder, name, given, named))
            return derived("attribute", holder, name)
        if isinstance(holder, Undefined):
            return self.opaque("undefined", name)
        return operations.method_of(holder, name) or (
            operations.item_of(holder, name) if isinstance(holder, dict) else UNDEFINED
        )

    def _call(self, names: Names, callee: Tree, arguments: Arguments) -> Any:
        function = self.value(callee, names)
        given, named = self._arguments(arguments, names)
        if callee[0] == "name" and isinstance(function, Undefined | Namespace):
            function = self.context.called(callee[1])
        if isinstance(function, Function):
            return function.apply(*given, **named)
        if isinstance(function, Unknown) and "code" not in kinds_in(function):
            return derived("call", function, given, named)
        return self.opaque(function, given, named)

    def _arguments(self, arguments: Arguments, names: Names) -> tuple[list[Any], dict[str, Any]]:
        given: list[Any] = []
        named: dict[str, Any] = {}
        for keyword, tree in arguments:
            value = self.value(tree, names)
            if keyword in ("*", "**") and isinstance(value, str):
                raise UnreadableError("its Jinja unpacks arguments that are not known")
            if keyword in ("", "*"):
                given += value if keyword else [value]
            else:
                named |= value if keyword == "**" else {keyword: value}
        return given, named
