"""The arguments of `config()`, `var()` and `env_var()` in Jinja or Python, as values with positions."""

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

_WHOLE_TEMPLATE = re.compile(r"""(["'])\{\{-?(.*?)-?\}\}\1""", re.DOTALL)


class WrittenCall(NamedTuple):
    """A `ConfigCall` in a file."""

    arguments: dict[str, WrittenValue]
    unpacked: WrittenValue | None
    certain: bool
    block: str


class Lookup(NamedTuple):
    function: str
    name: str
    default: WrittenValue | None


def written_calls(file: TextFile) -> list[WrittenCall]:
    reader = _ArgumentReader(file, "python" if file.name.endswith(".py") else "jinja")
    return [
        WrittenCall(
            {key: reader.value(tokens) for key, tokens in (call.mapped | call.keywords).items()},
            reader.value(call.unpacked) if call.unpacked else None,
            call.certain,
            call.block,
        )
        for call in find_config_calls(file.text, is_python=reader.language == "python")
    ]


def lookup_in(value: WrittenValue) -> Lookup | None:
    """The call, if a computed value is nothing but `var(...)` or `env_var(...)`."""
    start, end = value.start, value.end
    if value.language == "yaml":
        template = _WHOLE_TEMPLATE.fullmatch(value.file.text, start, end)
        if not template:
            return None
        start, end = template.span(2)
    tokens = list(TOKEN.finditer(value.file.text, start, end))
    if len(tokens) < 4 or tokens[0][0] not in ("var", "env_var") or find_closing_bracket(tokens, 1) != len(tokens) - 1:
        return None
    reader = _ArgumentReader(value.file, "jinja")
    arguments = [reader.value(split(part, "=")[-1] or part) for part in split(tokens[2:-1], ",") if part]
    if not arguments or not isinstance(arguments[0].data, str):
        return None
    for argument in arguments:
        argument.template = value
    return Lookup(tokens[0][0], arguments[0].data, arguments[1] if arguments[1:] else None)


class _ArgumentReader(NamedTuple):
    file: TextFile
    language: Literal["jinja", "python"]

    def value(self, tokens: Tokens, depth: int = 0) -> WrittenValue:
        return WrittenValue(self.file, tokens[0].start(), tokens[-1].end(), self._data(tokens, depth), self.language)

    def _data(self, tokens: Tokens, depth: int) -> Any:
        first = tokens[0][0]
        if len(tokens) == 1 + (first == "-"):
            return parse_literal(words_of(tokens))
        if depth >= MAX_NESTING:
            return EXPRESSION
        if (items := parse_mapping(tokens)) is not None:
            return {key: self.value(item, depth + 1) for key, item in items.items()}
        parts = split(tokens[1:-1], ",")
        is_sequence = first == "[" or (first == "(" and (len(parts) > 1 or not parts[0]))
        if not is_sequence or find_closing_bracket(tokens, 0) != len(tokens) - 1:
            return EXPRESSION
        return [self.value(part, depth + 1) for part in parts if part]
