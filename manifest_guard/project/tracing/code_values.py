"""The arguments of `config()`, `var()` and `env_var()` in Jinja or Python, with positions."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from manifest_guard.project.tracing.written import EXPRESSION, MAX_NESTING, TextFile, Written

Tokens = Sequence[re.Match[str]]
Language = Literal["jinja", "python"]

_STRING = r"""'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?"""
_TOKEN = re.compile(rf"{_STRING}|\d[\w.]*|\w+|[=!<>]=|\*\*|\S", re.DOTALL)
_PYTHON_TOKEN = re.compile(rf"#[^\r\n]*|(\"\"\"|''')(?:[^\\]|\\.)*?(?:\1|\\?\Z)|{_TOKEN.pattern}", re.DOTALL)
_INERT = r"\{#.*?(?:#\}|\Z)|\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw|\Z)"
_OPENING = re.compile(rf"{_INERT}|\{{([{{%])[-+]?", re.DOTALL)
_CLOSING = re.compile(r"[-+]?[%}]\}")
_WHOLE_TEMPLATE = re.compile(r"""(["'])\{\{-?(.*?)-?\}\}\1""", re.DOTALL)
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_CONSTANTS = {"true": True, "false": False, "none": None, "True": True, "False": False, "None": None}
_BLOCKS = ("macro", "test", "snapshot")


class ConfigCall(NamedTuple):
    arguments: dict[str, Written]
    unpacked: Written | None
    """An argument such as `**settings`, which may hold any key."""
    certain: bool
    """False under an `if` or a `for`, where the call may not run."""
    block: str
    """The macro, generic test or snapshot that it stands in, such as `snapshot orders`; else empty."""


class Lookup(NamedTuple):
    function: str
    name: str
    default: Written | None


def jinja_tags(text: str) -> Iterator[tuple[bool, Tokens]]:
    """Each tag outside comments and raw blocks: whether it is a statement, and its tokens."""
    position = 0
    while opening := _OPENING.search(text, position):
        position = opening.end()
        if not opening[1]:
            continue
        tokens, depth = [], 0
        for token in _TOKEN.finditer(text, position):
            position = token.end()
            if depth <= 0 and _CLOSING.match(text, token.start()):
                break
            tokens.append(token)
            depth += _NESTING.get(token[0], 0)
        if tokens:
            yield opening[1] == "%", tokens


def config_calls(file: TextFile) -> list[ConfigCall]:
    """In the order in which they run."""
    if file.name.endswith(".py"):
        tokens = [token for token in _PYTHON_TOKEN.finditer(file.text) if not token[0].startswith("#")]
        return [ConfigCall(*call, True, "") for call in _Reader(file, "python").calls(tokens, ["dbt", ".", "config"])]
    calls, block, branches = [], "", 0
    reader = _Reader(file, "jinja")
    for is_statement, tag in jinja_tags(file.text):
        keyword = tag[0][0] if is_statement else ""
        if keyword in _BLOCKS and len(tag) > 1:
            block, branches = f"{keyword} {tag[1][0]}", 0
        elif keyword.removeprefix("end") in _BLOCKS:
            block = ""
        branches += (keyword in ("if", "for")) - (keyword in ("endif", "endfor"))
        certain = not branches and len(_split(tag, "if")) == 1
        calls += [ConfigCall(*call, certain, block) for call in reader.calls(tag, ["config"])]
    return calls


def lookup_in(value: Written) -> Lookup | None:
    """The call, if a computed value is nothing but `var(...)` or `env_var(...)`."""
    start, end = value.start, value.end
    if value.language == "yaml":
        template = _WHOLE_TEMPLATE.fullmatch(value.file.text, start, end)
        if not template:
            return None
        start, end = template.span(2)
    tokens = list(_TOKEN.finditer(value.file.text, start, end))
    if len(tokens) < 4 or tokens[0][0] not in ("var", "env_var") or _closer(tokens, 1) != len(tokens) - 1:
        return None
    reader = _Reader(value.file, "jinja")
    arguments = [reader.value(_split(part, "=")[-1] or part) for part in _split(tokens[2:-1], ",") if part]
    if not arguments or not isinstance(arguments[0].data, str):
        return None
    for argument in arguments:
        argument.template = value
    return Lookup(tokens[0][0], arguments[0].data, arguments[1] if arguments[1:] else None)


class _Reader(NamedTuple):
    file: TextFile
    language: Language

    def calls(self, tokens: Tokens, name: list[str]) -> Iterator[tuple[dict[str, Written], Written | None]]:
        words, opening = [token[0] for token in tokens], 0
        while (opening := opening + 1) < len(words):
            first = opening - len(name)
            if words[opening] == "(" and words[first:opening] == name and words[first - 1 : first] != ["."]:
                closer = _closer(tokens, opening)
                yield self._arguments(tokens[opening + 1 : closer])
                opening = closer

    def _arguments(self, tokens: Tokens) -> tuple[dict[str, Written], Written | None]:
        arguments, unpacked = {}, None
        for part in filter(None, _split(tokens, ",")):
            if len(part) > 2 and part[1][0] == "=":
                arguments[part[0][0]] = self.value(part[2:])
                continue
            mapping = self.value(part[1:] if part[0][0] == "**" and part[1:] else part)
            arguments |= mapping.pairs
            unpacked = mapping if mapping.is_computed else unpacked
        return arguments, unpacked

    def value(self, tokens: Tokens, depth: int = 0) -> Written:
        return Written(self.file, tokens[0].start(), tokens[-1].end(), self._data(tokens, depth), self.language)

    def _data(self, tokens: Tokens, depth: int) -> Any:
        first = tokens[0][0]
        if len(tokens) == 1 + (first == "-"):
            return _literal("".join(token[0] for token in tokens))
        if _NESTING.get(first) != 1 or _closer(tokens, 0) != len(tokens) - 1 or depth >= MAX_NESTING:
            return EXPRESSION
        parts = _split(tokens[1:-1], ",")
        if first == "(" and len(parts) == 1 and parts[0]:
            return EXPRESSION
        if first != "{":
            return [self.value(part, depth + 1) for part in parts if part]
        pairs = [_split(part, ":") for part in parts if part]
        if not all(len(pair) == 2 and len(pair[0]) == 1 and pair[1] for pair in pairs):
            return EXPRESSION
        keyed = {_literal(key[0][0]): self.value(value, depth + 1) for key, value in pairs}
        return keyed if all(isinstance(key, str) for key in keyed) else EXPRESSION


def _literal(text: str) -> Any:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text[0] in "'\"" and "\\" not in text:
        quote = text[:3] if text[:3] in ("'''", '"""') else text[0]
        return text[len(quote) : -len(quote)]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an unknown escape, which Jinja keeps as typed too
            return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return EXPRESSION


def _closer(tokens: Tokens, opening: int) -> int:
    """The index of the bracket that closes the one at `opening`; the length, if none does."""
    depth = 0
    for index in range(opening, len(tokens)):
        if (depth := depth + _NESTING.get(tokens[index][0], 0)) <= 0:
            return index
    return len(tokens)


def _split(tokens: Tokens, separator: str) -> list[Tokens]:
    """Cut at each `separator` that no bracket encloses."""
    parts, start, depth = [], 0, 0
    for index, token in enumerate(tokens):
        depth += _NESTING.get(token[0], 0)
        if token[0] == separator and not depth:
            parts.append(tokens[start:index])
            start = index + 1
    return [*parts, tokens[start:]]
