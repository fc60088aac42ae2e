"""Reads the arguments of `config()`, `var()` and `env_var()` in Jinja or Python, as values with positions."""

import re
from typing import Any, Literal, NamedTuple

from manifest_guard.manifest.calls import (
    find_closing_bracket,
    find_config_calls,
    parse_literal,
    parse_mapping,
    words_of,
)
from manifest_guard.manifest.jinja import TOKEN, Tokens, split
from manifest_guard.project.discovery import MAX_NESTING
from manifest_guard.project.tracing.written import EXPRESSION, TextFile, WrittenValue

# A quoted YAML string that opens with `{{` and closes with `}}`. The second group is the code between them.
_WHOLE_TEMPLATE = re.compile(r"""(["'])\{\{-?(.*?)-?\}\}\1""", re.DOTALL)
# The shortest call has a name, two brackets and one argument.
_FEWEST_CALL_TOKENS = 4


class WrittenCall(NamedTuple):
    """A `config()` call in a file, with the position of each argument."""

    arguments: dict[str, WrittenValue]
    unpacked: WrittenValue | None
    """An argument such as `**settings`, which may hold any key."""
    certain: bool
    """False where the call may not run, as under an `if`."""
    block: str
    """The macro, generic test or snapshot that it stands in, such as `snapshot orders`, or nothing."""


class VariableCall(NamedTuple):
    """A call such as `var('name', default)`. `function` is `var` or `env_var`."""

    function: str
    name: str
    default: WrittenValue | None


def read_config_calls(file: TextFile) -> list[WrittenCall]:
    """Return the `config()` calls of a SQL or Python file, in the order of the code."""
    is_python = file.name.endswith(".py")
    if is_python:
        reader = _ArgumentReader(file, "python")
    else:
        reader = _ArgumentReader(file, "jinja")
    calls = []
    for call in find_config_calls(file.text, is_python=is_python):
        arguments = {key: reader.read_value(tokens) for key, tokens in (call.mapped | call.keywords).items()}
        unpacked = reader.read_value(call.unpacked) if call.unpacked else None
        calls.append(WrittenCall(arguments, unpacked, call.certain, call.block))
    return calls


def parse_variable_call(value: WrittenValue) -> VariableCall | None:
    """Return the call if a computed value is nothing but `var(...)` or `env_var(...)` with a literal name."""
    tokens = _tokenize_code(value)
    if len(tokens) < _FEWEST_CALL_TOKENS:
        return None
    function = tokens[0][0]
    if function not in ("var", "env_var") or find_closing_bracket(tokens, 1) != len(tokens) - 1:
        return None
    reader = _ArgumentReader(value.file, "jinja")
    arguments = []
    for part in filter(None, split(tokens[2:-1], ",")):
        without_keyword = split(part, "=")[-1] or part
        argument = reader.read_value(without_keyword)
        argument.template = value
        arguments.append(argument)
    if not arguments or not isinstance(arguments[0].data, str):
        return None
    default = arguments[1] if len(arguments) > 1 else None
    return VariableCall(function, arguments[0].data, default)


def _tokenize_code(value: WrittenValue) -> Tokens:
    """Return the tokens of a value's code. A YAML string has none unless it is all inside `{{ }}`."""
    text = value.file.text
    if value.language != "yaml":
        return list(TOKEN.finditer(text, value.start, value.end))
    template = _WHOLE_TEMPLATE.fullmatch(text, value.start, value.end)
    if not template:
        return []
    return list(TOKEN.finditer(text, *template.span(2)))


class _ArgumentReader(NamedTuple):
    """A reader that turns the tokens of an argument in one file into a `WrittenValue`."""

    file: TextFile
    language: Literal["jinja", "python"]

    def read_value(self, tokens: Tokens, depth: int = 0) -> WrittenValue:
        """Return the value that the tokens spell. `depth` counts the lists and mappings around it."""
        data = self._read_data(tokens, depth)
        return WrittenValue(self.file, tokens[0].start(), tokens[-1].end(), data, self.language)

    def _read_data(self, tokens: Tokens, depth: int) -> Any:
        """Return the scalar, mapping or list that the tokens spell, or `EXPRESSION` if they spell none."""
        first = tokens[0][0]
        scalar_length = 2 if first == "-" else 1
        if len(tokens) == scalar_length:
            return parse_literal(words_of(tokens))
        if depth >= MAX_NESTING:
            return EXPRESSION
        if (items := parse_mapping(tokens)) is not None:
            return {key: self.read_value(item, depth + 1) for key, item in items.items()}
        parts = split(tokens[1:-1], ",")
        is_tuple = first == "(" and (len(parts) > 1 or not parts[0])  # `(a,)` and `()` are tuples, and `(a)` is not.
        if (first == "[" or is_tuple) and find_closing_bracket(tokens, 0) == len(tokens) - 1:
            return [self.read_value(part, depth + 1) for part in parts if part]
        return EXPRESSION
