"""One pass through a template, under one choice for each condition that its text does not settle."""

from collections import ChainMap
from collections.abc import MutableMapping
from typing import Any

from manifest_guard.manifest.macros import OUTSIDE_MANIFEST, MacroIndex
from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.blocks import Block, template_tree
from manifest_guard.sql.templates.context import IS_INCREMENTAL, DbtContext, Returned, Subject
from manifest_guard.sql.templates.substitution import Names, Substituter
from manifest_guard.sql.templates.syntax import Arguments, Tree
from manifest_guard.sql.templates.values import (
    LARGEST_VALUE,
    UNDEFINED,
    Function,
    Unknown,
    derived,
    text_of,
)

PACKAGE = "{package}"
"""Among a macro's names: the package that it belongs to."""
_DEEPEST_CALL = 16
_COUNTERS = ("index", "index0", "revindex", "revindex0", "length")
_NEIGHBOURS = ("previtem", "nextitem", "cycle", "changed", "depth")
_MISUSE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


MISTAKES = (Returned, RecursionError, *_MISUSE)
"""What a template that Jinja would refuse, or that goes beyond what is known here, can raise."""


class Expander(Substituter):
    def __init__(
        self, subject: Subject, macro_index: MacroIndex, choices: dict[str, bool], *, macros_branch: bool
    ) -> None:
        """A condition not in `choices` is true. Without `macros_branch`, a macro with one is opaque."""
        super().__init__(DbtContext(subject, macro_index, self))
        self._macro_index, self._choices, self._macros_branch = macro_index, choices, macros_branch
        self._depth = 0
        self._last_effect = Unknown()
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

    def side_effect(self, *identity: object) -> Unknown:
        """Its order among the others counts, and the conditions under which it happens."""
        self._last_effect = self.opaque(self._last_effect, list(self.decisions.items()), *identity)
        return self._last_effect

    def macro(self, key: str) -> Function:
        def call(*arguments: Any, **keywords: Any) -> Any:
            inputs, text = self._macro_index.summarise(key)
            if inputs.isdisjoint(OUTSIDE_MANIFEST):
                try:
                    return self._expand(key, arguments, keywords)
                except (UnreadableError, *_MISUSE):
                    if self.is_spent:
                        raise
            entry = self.context.named("model") if "own entry" in inputs else None
            self.expanded.add(key)
            word = self.opaque(key, text, arguments, keywords, entry)
            for each in (*arguments, *keywords.values()):
                self.spoil(each, word)
            return word

        return Function(f"{key} {self._macro_index.summarise(key).digest}", call)

    def _expand(self, key: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        macro = self._macro_index.macros[key]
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
                self._write(statement[2 if self.branch(self.value(statement[1], names)) else 3], names, out)
            elif kind == "for":
                self._loop(statement, names, out)
            elif kind == "set":
                self._assign(statement[1], statement[2], self.value(statement[3], names), names)
            elif kind == "do":
                self.value(statement[1], names)
            elif kind == "macro":
                names[statement[1]] = self._local_macro(statement, names)
            else:  # `call statement()` writes nothing; any other macro may write anything
                word = self.opaque(statement[1], self.written(statement[2], names.new_child()))
                out.append("" if statement[1].strip().startswith("statement") else word)

    def _local_macro(self, statement: Tree, names: Names) -> Function:
        return Function(
            str(statement), lambda *given, **named: self._apply(statement[2], statement[3], names, given, named)
        )

    def _assign(self, targets: tuple[str, ...], attribute: str, value: Any, names: Names) -> None:
        if attribute:
            self.side_effect(targets, attribute, value)
        elif len(targets) == 1:
            names[targets[0]] = value
        elif isinstance(value, Unknown):
            names.update({name: derived("item", value, position) for position, name in enumerate(targets)})
        else:
            names.update(zip(targets, value, strict=True))

    def _loop(self, statement: Tree, names: Names, out: list[str]) -> None:
        _, targets, source, condition, body, otherwise = statement
        items = self.value(source, names)
        if not isinstance(items, list | tuple | dict) or condition != ("constant", True):
            # Two rounds show the body and what goes between them; the digest covers the rest.
            self.guessed_loops = True
            self.opaque(items, statement, self._mentioned(statement, names))
            items = [derived("item", items, position) for position in range(2)]
        text = str(body)
        for index, item in enumerate(items := list(items)):
            counts = {name: derived(name, index, len(items) * (name[0] != "i")) for name in _COUNTERS if name in text}
            counts |= {name: derived(name, index, items) for name in _NEIGHBOURS if name in text}
            inner = names.new_child({"loop": dict(counts, first=index == 0, last=index == len(items) - 1)})
            self._assign(targets, "", item, inner)
            self._write(body, inner, out)
        if not items:
            self._write(otherwise, names.new_child(), out)

    def _mentioned(self, tree: Any, names: Names) -> list[Any]:
        """What the names in some code stand for."""
        if tree[:1] == ("name",) and len(tree) == 2 and isinstance(tree[1], str):
            return [self.value(tree, names)]
        return [each for part in tree if isinstance(part, tuple) for each in self._mentioned(part, names)]
