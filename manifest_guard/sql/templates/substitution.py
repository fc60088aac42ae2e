"""What a Jinja expression stands for. Names are looked up and text is pasted; nothing is computed."""

from abc import ABC, abstractmethod
from collections import ChainMap
from typing import Any

from manifest_guard.sql.placeholders import kinds_in
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.blocks import Block
from manifest_guard.sql.templates.context import DbtContext, Namespace
from manifest_guard.sql.templates.syntax import Arguments, Tree
from manifest_guard.sql.templates.values import (
    UNDEFINED,
    Function,
    RelationName,
    Undefined,
    Unknown,
    derived,
    is_known,
    text_of,
)

Names = ChainMap[str, Any]
_MOST_STEPS = 100_000
_VIEWS = ("items", "keys", "values")
_MUTATORS = (
    "append",
    "extend",
    "insert",
    "pop",
    "remove",
    "clear",
    "sort",
    "reverse",
    "update",
    "setdefault",
    "popitem",
)


class Substituter(ABC):
    def __init__(self, context: DbtContext) -> None:
        self.context = context
        self.steps = 0
        self._spoiled: dict[int, tuple[object, Unknown]] = {}

    @abstractmethod
    def decide(self, condition: str) -> bool: ...
    @abstractmethod
    def opaque(self, *identity: object) -> Unknown: ...
    @abstractmethod
    def side_effect(self, *identity: object) -> Unknown: ...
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

    def branch(self, value: Any) -> bool:
        """Only a written `true`, `false` or `none` settles a condition. Of any other, each side is read in turn."""
        if value is None or isinstance(value, bool | Undefined):
            return bool(value)
        return self.decide(str(value) if isinstance(value, Unknown) else derived("truth", value))

    def spoil(self, value: Any, cause: Unknown) -> None:
        """A list or mapping that code may have changed is no longer what was written."""
        if isinstance(value, list | dict):
            self._spoiled[id(value)] = value, derived("after", cause, len(self._spoiled))

    def value(self, tree: Tree, names: Names) -> Any:
        result = getattr(self, f"_{tree[0]}")(names, *tree[1:])
        self.spend(1 + len(result) // 50 if isinstance(result, str | list | tuple | dict) else 1)
        return self._spoiled[id(result)][1] if id(result) in self._spoiled else result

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

    def _paste(self, names: Names, left: Tree, right: Tree) -> str:
        return "".join(map(text_of, self._list(names, left, right)))

    def _computed(self, names: Names, operation: str, *operands: Tree) -> Unknown:
        """An operator, a filter, a test or a slice."""
        return derived(operation, *self._list(names, *operands))

    def _if(self, names: Names, condition: Tree, then: Tree, otherwise: Tree) -> Any:
        return self.value(then if self.branch(self.value(condition, names)) else otherwise, names)

    def _or(self, names: Names, left: Tree, right: Tree) -> Any:
        return first if self.branch(first := self.value(left, names)) else self.value(right, names)

    def _and(self, names: Names, left: Tree, right: Tree) -> Any:
        return self.value(right, names) if self.branch(first := self.value(left, names)) else first

    def _not(self, names: Names, operand: Tree) -> bool:
        return not self.branch(self.value(operand, names))

    def _attribute(self, names: Names, holder: Tree, name: str) -> Any:
        held = self.value(holder, names)
        if isinstance(held, dict) and name in _VIEWS:
            return Function(name, lambda: list(getattr(held, name)()))
        if name in _MUTATORS and isinstance(held, list | dict | Unknown):
            return Function(name, lambda *given, **named: self._mutated(held, name, given, named))
        return (
            derived("attribute", held, name)
            if hasattr(dict, name) and isinstance(held, dict)
            else self._member(held, name)
        )

    def _mutated(self, holder: Any, *how: object) -> Unknown:
        word = self.side_effect(holder, *how)
        self.spoil(holder, word)
        return word

    def _item(self, names: Names, holder: Tree, key: Tree) -> Any:
        return self._member(self.value(holder, names), self.value(key, names))

    def _member(self, holder: Any, key: Any) -> Any:
        if isinstance(holder, Namespace):
            return self.context.member(holder, key)
        if isinstance(holder, RelationName):
            return self.context.relation_member(holder, key)
        if isinstance(holder, dict) and isinstance(key, str | int) and is_known(key, list(holder)):
            return holder.get(key, UNDEFINED)
        if isinstance(holder, list | tuple) and type(key) is int and -len(holder) <= key < len(holder):
            return holder[key]
        return derived("item", holder, key)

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
