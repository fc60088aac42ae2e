"""The `config()` calls in a model's code, read and never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from manifest_guard.manifest.jinja import DEPTH_STEP, TOKEN, Tokens, split, tags

# A comment, a string in triple quotes, or any token that Jinja has too.
_PYTHON_TOKEN = re.compile(rf"#[^\r\n]*|(\"\"\"|''')(?:[^\\]|\\.)*?(?:\1|\\?\Z)|{TOKEN.pattern}", re.DOTALL)
_CONSTANTS = {"true": "True", "false": "False", "none": "None"}
_BLOCKS = ("macro", "test", "snapshot")
_LONGEST_LITERAL = 5000


class ConfigCall(NamedTuple):
    """One `config()` call, with the tokens of each argument."""

    keywords: dict[str, Tokens]
    """The arguments that are written as `key=value`."""
    mapped: dict[str, Tokens]
    """The items of a mapping that is written out as an argument."""
    unpacked: Tokens
    """An argument such as `**settings`, which may hold any key."""
    certain: bool = True
    """False under an `if` or a `for`, where the call may not run."""
    block: str = ""
    """The macro, generic test or snapshot that it stands in, such as `snapshot orders`."""


def find_config_calls(code: str, *, is_python: bool = False) -> Iterator[ConfigCall]:
    """Yield each `config()` call of a template, or each `dbt.config()` of a Python model, in the order of the code."""
    if is_python:
        python_tokens = [token for token in _PYTHON_TOKEN.finditer(code) if token[0][0] != "#"]
        yield from _find_calls(python_tokens, ["dbt", ".", "config"])
        return
    block = ""
    open_branches = 0
    for is_statement, tag in tags(code):
        keyword = tag[0][0] if is_statement else ""
        if keyword in _BLOCKS and len(tag) > 1:
            block = f"{keyword} {tag[1][0]}"
            open_branches = 0
        elif keyword.removeprefix("end") in _BLOCKS:
            block = ""
        elif keyword in ("if", "for"):
            open_branches += 1
        elif keyword in ("endif", "endfor"):
            open_branches -= 1
        for call in _find_calls(tag, ["config"]):
            has_inline_if = len(split(tag, "if")) > 1
            yield call._replace(certain=not open_branches and not has_inline_if, block=block)


def words_of(tokens: Tokens) -> list[str]:
    """Return the text of each token."""
    return [token[0] for token in tokens]


def parse_literal(words: list[str]) -> Any:
    """Return the JSON value that the words of a Jinja literal spell, or Ellipsis if they are no literal."""
    if len(words) > _LONGEST_LITERAL:
        return ...
    source = "".join(_CONSTANTS.get(word, word) for word in words).replace("\r\n", "\n").replace("\n", "\\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an unknown escape, which Jinja keeps as typed too
            return orjson.loads(orjson.dumps(ast.literal_eval(source)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return ...


def is_literal(words: list[str]) -> bool:
    """Return True if the words spell a value that is written out, and not computed."""
    return parse_literal(words) is not ...


def parse_mapping(tokens: Tokens) -> dict[str, Tokens] | None:
    """Return the tokens of each value by key, if the tokens are one mapping whose keys are strings."""
    if tokens[0][0] != "{" or find_closing_bracket(tokens, 0) != len(tokens) - 1:
        return None
    pairs = [split(part, ":") for part in split(tokens[1:-1], ",") if part]
    if not all(len(pair) == 2 and isinstance(parse_literal(words_of(pair[0])), str) and pair[1] for pair in pairs):
        return None
    return {parse_literal(words_of(key)): value for key, value in pairs}


def find_closing_bracket(tokens: Tokens, opening: int) -> int:
    """Return the index of the bracket that closes the one at `opening`, or the number of tokens if none does."""
    depth = 0
    for index in range(opening, len(tokens)):
        depth += DEPTH_STEP.get(tokens[index][0], 0)
        if depth <= 0:
            return index
    return len(tokens)


def _find_calls(tokens: Tokens, name: list[str]) -> Iterator[ConfigCall]:
    """Yield each call of the function that the words of `name` spell. A method of that name is another function."""
    words = words_of(tokens)
    position = 1
    while position < len(words):
        start = position - len(name)
        if words[position] == "(" and words[start:position] == name and words[start - 1 : start] != ["."]:
            end = find_closing_bracket(tokens, position)
            yield _read_arguments(tokens[position + 1 : end])
            position = end
        position += 1


def _read_arguments(tokens: Tokens) -> ConfigCall:
    """Sort the tokens between a call's brackets into its keywords, its written mappings, and what cannot be read."""
    call = ConfigCall({}, {}, ())
    for argument in filter(None, split(tokens, ",")):
        if len(argument) > 2 and argument[1][0] == "=":
            call.keywords[argument[0][0]] = argument[2:]
            continue
        if len(argument) > 1 and argument[0][0] == "**":
            argument = argument[1:]
        items = parse_mapping(argument)
        if items is not None:
            call.mapped.update(items)
        elif not is_literal(words_of(argument)):
            call = call._replace(unpacked=argument)
    return call
