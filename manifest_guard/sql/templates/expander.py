"""One pass through a template, under one choice for each condition that its text does not settle."""

from collections import ChainMap
from collections.abc import MutableMapping
from typing import Any

from manifest_guard.sql.placeholders import kinds_in, placeholder
from manifest_guard.sql.templates.blocks import Block, template_tree
from manifest_guard.sql.templates.context import IS_INCREMENTAL, DbtContext, Returned, Subject
from manifest_guard.sql.templates.folding import Folder, Names
from manifest_guard.sql.templates.library import Library
from manifest_guard.sql.templates.syntax import Arguments, Tree
from manifest_guard.sql.templates.values import (
    LARGEST_VALUE,
    UNDEFINED,
    Attributes,
    Function,
    Unknown,
    derived,
    text_of,
)
from manifest_guard.sql.unreadable import UnreadableError

PACKAGE = "{package}"
"""Among a macro's names: the package that it belongs to."""
_DEEPEST_CALL = 16
_MISUSE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class _LoopEnds(Exception):
    """`break` or `continue`."""


MISTAKES = (Returned, _LoopEnds, RecursionError, *_MISUSE)
"""What a template that Jinja would refuse, or that goes beyond what is known here, can raise."""


class Expander(Folder):
    def __init__(self, subject: Subject, library: Library, choices: dict[str, bool], *, macros_branch: bool) -> None:
        """A condition not in `choices` is true. Without `macros_branch`, a macro with one is opaque."""
        super().__init__(DbtContext(subject, library, self))
        self._library, self._choices, self._macros_branch = library, choices, macros_branch
        self._depth = 0
        self.decisions: dict[str, bool] = {}
        self.unknowns: set[str] = set()
        """Code that was called and not understood, whether or not it wrote anything."""
        self.expanded: set[str] = set()
        self.guessed_loops = False

    def text(self, template: str, names: MutableMapping[str, Any]) -> str:
        return self.written(template_tree(template), ChainMap(names))

    def decide(self, condition: str) -> bool:
        if condition not in self.decisions:
            if self._depth and not self._macros_branch and condition != IS_INCREMENTAL:
                raise UnreadableError("a macro has a condition that is not known")
            self.decisions[condition] = self._choices.get(condition, True)
        return self.decisions[condition]

    def opaque(self, *identity: object) -> Unknown:
        word = placeholder("code", text_of(identity))
        self.unknowns.add(word)
        return Unknown(word)

    def macro(self, key: str) -> Function:
        def call(*arguments: Any, **keywords: Any) -> Any:
            traits, text = self._library.closure(key)
            given = text_of((arguments, keywords))
            if not traits.looks_outside:
                try:
                    return self._expand(key, arguments, keywords)
                except (UnreadableError, _LoopEnds, *_MISUSE):
                    if self.is_spent or text_of((arguments, keywords)) != given:  # it had changed a list by then
                        raise
            entry = self.context.named("model") if traits.reads_own_entry else None
            self.expanded.add(key)
            return self.opaque(key, text, given, entry)

        return Function(f"{key} {self._library.closure(key)[1]}", call)

    def _expand(self, key: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        macro = self._library.macros[key]
        definitions = [statement for statement in template_tree(macro.sql) if statement[0] == "macro"]
        if len(definitions) != 1:
            raise UnreadableError("a macro's text is not in the manifest")
        _, _, parameters, body = definitions[0]
        result = self._apply(parameters, body, ChainMap({PACKAGE: macro.package}), arguments, keywords)
        self.expanded.add(key)
        return result

    def _apply(
        self, parameters: Arguments, body: Block, around: Names, given: tuple[Any, ...], named: dict[str, Any]
    ) -> Any:
        if self._depth > _DEEPEST_CALL:
            raise UnreadableError("its macros are nested too deeply")
        names, named = around.new_child(), dict(named)
        for position, (keyword, default) in enumerate(parameters):
            name = keyword or default[1]
            if position < len(given) or name in named:
                names[name] = given[position] if position < len(given) else named.pop(name)
            else:
                names[name] = self.value(default, names) if keyword else UNDEFINED
        names.update(varargs=given[len(parameters) :], kwargs=named)
        self._depth += 1
        try:
            return self.written(body, names)
        except Returned as returned:
            return returned.args[0]
        finally:
            self._depth -= 1

    def package(self, names: Names) -> str:
        return str(names.get(PACKAGE, ""))

    def written(self, block: Block, names: Names) -> str:
        out: list[str] = []
        self._write(block, names, out)
        return "".join(out)

    def _write(self, block: Block, names: Names, out: list[str]) -> None:
        for statement in block:
            kind = statement[0]
            if kind in ("text", "output"):
                out.append(statement[1] if kind == "text" else text_of(self.value(statement[1], names)))
                self.spend(1 + len(out[-1]) * 10_000 // LARGEST_VALUE)
            elif kind == "if":
                self._write(statement[2 if self.is_true(self.value(statement[1], names)) else 3], names, out)
            elif kind == "for":
                self._loop(statement, names, out)
            elif kind == "set":
                self._assign(statement[1], statement[2], self.value(statement[3], names), names)
            elif kind == "do":
                self.value(statement[1], names)
            elif kind == "macro":
                names[statement[1]] = self._local_macro(statement, names)
            elif kind == "call":  # `statement` writes nothing; any other macro may write anything
                word = self.opaque(statement[1], self.written(statement[2], names.new_child()))
                out.append("" if statement[1].strip().startswith("statement") else word)
            else:
                raise _LoopEnds(kind)

    def _local_macro(self, statement: Tree, names: Names) -> Function:
        return Function(
            str(statement), lambda *given, **named: self._apply(statement[2], statement[3], names, given, named)
        )

    def _assign(self, targets: tuple[str, ...], attribute: str, value: Any, names: Names) -> None:
        if attribute:
            names[targets[0]][attribute] = value
        elif len(targets) == 1:
            names[targets[0]] = value
        elif isinstance(value, Unknown):
            names.update({name: derived("item", value, position) for position, name in enumerate(targets)})
        else:
            names.update(zip(targets, value, strict=True))

    def _loop(self, statement: Tree, names: Names, out: list[str]) -> None:
        _, targets, source, condition, body, otherwise = statement
        items = self.value(source, names)
        is_guess = isinstance(items, str) and bool(kinds_in(items))
        if is_guess:  # two rounds show the body and what goes between; the digest covers the rest
            self.guessed_loops = True
            self.opaque(items, statement)
            items, condition = [derived("item", items, position) for position in range(2)], ("constant", True)
        rounds = []
        for item in items:
            self._assign(targets, "", item, inner := names.new_child())
            if self.is_true(self.value(condition, inner)):
                rounds.append(inner)
        for index, inner in enumerate(rounds):
            left = len(rounds) - index
            inner["loop"] = Attributes(first=index == 0, last=left == 1, index=index + 1, index0=index)
            inner["loop"].update(length=len(rounds), revindex=left, revindex0=left - 1)
            try:
                self._write(body, inner, out)
            except _LoopEnds as ending:
                if ending.args[0] == "break":
                    break
        if not rounds:
            self._write(otherwise, names.new_child(), out)
