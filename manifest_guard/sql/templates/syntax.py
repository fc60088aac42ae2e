"""Jinja's expressions as trees."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from manifest_guard.sql.relations import UnreadableError

Tree = tuple[Any, ...]
"""Its kind, then its parts."""
Arguments = tuple[tuple[str, Tree], ...]
"""Each with its keyword, "*", "**" or nothing."""

_TOKEN = re.compile(r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"|\d+\.\d+|\w+|[=!<>]=|\*\*|//|\S""", re.DOTALL)
_CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "none": None, "None": None}
_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=", "in")
_LEVELS = (("+", "-"), ("~",), ("*", "/", "//", "%"), ("**",))
_ENDS_TEST = ("else", "or", "and", "if", "is", "in", "not")


@lru_cache(maxsize=4096)
def expression_tree(code: str) -> Tree:
    parser = Parser(code)
    return parser.finished(parser.sequence())


class Parser:
    def __init__(self, code: str) -> None:
        self._words = [*_TOKEN.findall(code), "", ""]
        self._at = 0

    @property
    def next(self) -> str:
        return str(self._words[self._at])

    def take(self) -> str:
        word = self.next
        if not word:
            raise _malformed()
        self._at += 1
        return word

    def skip(self, word: str) -> bool:
        found = self.next == word
        self._at += found
        return found

    def expect(self, word: str) -> None:
        if not self.skip(word):
            raise _malformed()

    def finished(self, tree: Tree) -> Tree:
        if self.next:
            raise _malformed()
        return tree

    def sequence(self) -> Tree:
        first = self.expression()
        if self.next != ",":
            return first
        items = [first]
        while self.skip(",") and self.next not in ("", ")"):
            items.append(self.expression())
        return "tuple", *items

    def expression(self) -> Tree:
        tree = self.alternatives()
        while self.skip("if"):
            condition = self.alternatives()
            tree = "if", condition, tree, self.expression() if self.skip("else") else ("name", "")
        return tree

    def alternatives(self) -> Tree:
        return self._chain("or", lambda: self._chain("and", self._negation))

    def arguments(self) -> Arguments:
        """After the opening parenthesis."""
        return tuple(self._until(")", self._argument))

    def _chain(self, word: str, part: Callable[[], Tree]) -> Tree:
        tree = part()
        while self.skip(word):
            tree = word, tree, part()
        return tree

    def _negation(self) -> Tree:
        if self.skip("not"):
            return "not", self._negation()
        tree = self._operation(0)
        is_negated = self.next == "not" and self._words[self._at + 1] == "in" and self.skip("not")
        if self.next in _COMPARISONS:
            sign = self.take()
            is_negated, sign = (True, "==") if sign == "!=" else (is_negated, sign)  # so that both are one condition
            tree = "computed", sign, tree, self._operation(0)
        return ("not", tree) if is_negated else tree

    def _operation(self, level: int) -> Tree:
        if level == len(_LEVELS):
            return self.filtered(self._signed())
        tree = self._operation(level + 1)
        while self.next in _LEVELS[level]:
            sign, right = self.take(), self._operation(level + 1)
            tree = ("paste", tree, right) if sign == "~" else ("computed", sign, tree, right)
        return tree

    def _signed(self) -> Tree:
        if self.next in ("-", "+"):
            sign, operand = self.take(), self._signed()
            is_number = sign == "-" and operand[0] == "constant" and type(operand[1]) in (int, float)
            return ("constant", -operand[1]) if is_number else ("computed", sign, operand)
        return self._followed(self._atom())

    def filtered(self, tree: Tree) -> Tree:
        while self.next in ("|", "is"):
            if self.take() == "|":
                tree = _applied(f"| {self.take()}", tree, self.arguments() if self.skip("(") else ())
                continue
            is_negated, name = self.skip("not"), self.take()
            arguments: Arguments = ()
            if self.skip("("):
                arguments = self.arguments()
            elif re.match(r"""[\w'"\[{]""", self.next) and self.next not in _ENDS_TEST:
                arguments = (("", self._followed(self._atom())),)
            tree = _applied(f"is {name}", tree, arguments)
            tree = ("not", tree) if is_negated else tree
        return tree

    def _followed(self, tree: Tree) -> Tree:
        while self.next in (".", "[", "("):
            sign = self.take()
            if sign == "(":
                tree = "call", tree, self.arguments()
            elif sign == "[":
                tree = "item", tree, self._subscript()
            else:
                name = self.take()
                tree = ("item", tree, ("constant", int(name))) if name.isdecimal() else ("attribute", tree, name)
        return tree

    def _subscript(self) -> Tree:
        bounds: list[Tree] = []
        while not bounds or self.skip(":"):
            bounds.append(("constant", None) if self.next in (":", "]") else self.expression())
        self.expect("]")
        return bounds[0] if len(bounds) == 1 else ("computed", "slice", *bounds)

    def _atom(self) -> Tree:
        word = self.take()
        if _is_string(word):
            text = _unquoted(word)
            while _is_string(self.next):
                text += _unquoted(self.take())
            return "constant", text
        if re.fullmatch(r"[0-9]{1,30}(\.[0-9]+)?", word):
            return "constant", float(word) if "." in word else int(word)
        if word == "(":
            tree = ("tuple",) if self.next == ")" else self.sequence()
            self.expect(")")
            return tree
        if word == "[":
            return "list", *self._until("]", self.expression)
        if word == "{":
            return "mapping", *self._until("}", self._pair)
        if not word.isidentifier():
            raise _malformed()
        return ("constant", _CONSTANTS[word]) if word in _CONSTANTS else ("name", word)

    def _until(self, closer: str, item: Callable[[], Any]) -> list[Any]:
        items = []
        while not self.skip(closer):
            items.append(item())
            if self.next != closer:
                self.expect(",")
        return items

    def _pair(self) -> tuple[Tree, Tree]:
        key = self.expression()
        self.expect(":")
        return key, self.expression()

    def _argument(self) -> tuple[str, Tree]:
        if self.next in ("*", "**"):
            return self.take(), self.expression()
        if self._words[self._at + 1] == "=":
            keyword, _ = self.take(), self.take()
            return keyword, self.expression()
        return "", self.expression()


def _applied(name: str, operand: Tree, arguments: Arguments) -> Tree:
    return (
        "computed",
        " ".join([name, *(keyword for keyword, _ in arguments)]),
        operand,
        *(tree for _, tree in arguments),
    )


def _is_string(word: str) -> bool:
    return len(word) > 1 and word[0] in "'\""


def _unquoted(word: str) -> str:
    text = word[1:-1]
    if "\\" not in text:
        return text
    # Python warns of an escape that it does not know, and keeps it as typed.
    text = re.sub(
        r"\\(.)", lambda m: m[0] if m[1] in "\n\\'\"abfnrtv01234567xuUN" else "\\" + m[0], text, flags=re.DOTALL
    )
    try:
        return text.encode("ascii", "backslashreplace").decode("unicode-escape")
    except UnicodeError:
        raise _malformed() from None


def _malformed() -> UnreadableError:
    return UnreadableError("its Jinja could not be parsed")
