"""The `config()` calls in a model's code, read and never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from manifest_guard.manifest.jinja import DEPTH_STEP, TOKEN, Tokens, split, tags

_PYTHON_TOKEN = re.compile(rf"#[^\r\n]*|(\"\"\"|''')(?:[^\\]|\\.)*?(?:\1|\\?\Z)|{TOKEN.pattern}", re.DOTALL)
_CONSTANTS = {"true": "True", "false": "False", "none": "None"}
_BLOCKS = ("macro", "test", "snapshot")
_LONGEST_LITERAL = 5000


class ConfigCall(NamedTuple):
    keywords: dict[str, Tokens]
    mapped: dict[str, Tokens]
    """The items of a mapping that is written out as an argument."""
    unpacked: Tokens
    """An argument such as `**settings`, which may hold any key."""
    certain: bool = True
    """False under an `if` or a `for`, where the call may not run."""
    block: str = ""
    """The macro, generic test or snapshot that it stands in, such as `snapshot orders`."""


def find_config_calls(code: str, *, is_python: bool = False) -> Iterator[ConfigCall]:
    """In the order in which they run."""
    if is_python:
        yield from _calls([each for each in _PYTHON_TOKEN.finditer(code) if each[0][0] != "#"], ["dbt", ".", "config"])
        return
    block, branches = "", 0
    for is_statement, tag in tags(code):
        keyword = tag[0][0] if is_statement else ""
        if keyword in _BLOCKS and len(tag) > 1:
            block, branches = f"{keyword} {tag[1][0]}", 0
        elif keyword.removeprefix("end") in _BLOCKS:
            block = ""
        branches += (keyword in ("if", "for")) - (keyword in ("endif", "endfor"))
        for call in _calls(tag, ["config"]):
            yield call._replace(certain=not branches and len(split(tag, "if")) == 1, block=block)


@lru_cache(maxsize=8)
def config_arguments(raw_code: str) -> dict[str, list[str]]:
    """The words of each argument. A later call prevails."""
    calls = find_config_calls(raw_code) if "config" in raw_code else ()
    return {key: words_of(value) for call in calls for key, value in (call.mapped | call.keywords).items()}


def words_of(tokens: Tokens) -> list[str]:
    return [token[0] for token in tokens]


def parse_literal(words: list[str]) -> Any:
    """The JSON value that the words spell, or Ellipsis."""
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
    return parse_literal(words) is not ...


def parse_mapping(tokens: Tokens) -> dict[str, Tokens] | None:
    """The items, if the tokens are one mapping whose keys are strings."""
    if tokens[0][0] != "{" or find_closing_bracket(tokens, 0) != len(tokens) - 1:
        return None
    pairs = [split(part, ":") for part in split(tokens[1:-1], ",") if part]
    if not all(len(pair) == 2 and isinstance(parse_literal(words_of(pair[0])), str) and pair[1] for pair in pairs):
        return None
    return {parse_literal(words_of(key)): value for key, value in pairs}


def find_closing_bracket(tokens: Tokens, opening: int) -> int:
    """The index of the bracket that closes the one at `opening`; the length, if none does."""
    depth = 0
    for index in range(opening, len(tokens)):
        if (depth := depth + DEPTH_STEP.get(tokens[index][0], 0)) <= 0:
            return index
    return len(tokens)


def _calls(tokens: Tokens, name: list[str]) -> Iterator[ConfigCall]:
    words, opening = words_of(tokens), 0
    while (opening := opening + 1) < len(words):
        first = opening - len(name)
        if words[opening] == "(" and words[first:opening] == name and words[first - 1 : first] != ["."]:
            end = find_closing_bracket(tokens, opening)
            yield _call(tokens[opening + 1 : end])
            opening = end


def _call(tokens: Tokens) -> ConfigCall:
    call = ConfigCall({}, {}, ())
    for part in filter(None, split(tokens, ",")):
        argument = part[1:] if part[0][0] == "**" and part[1:] else part
        if len(part) > 2 and part[1][0] == "=":
            call.keywords[part[0][0]] = part[2:]
        elif (items := parse_mapping(argument)) is not None:
            call.mapped.update(items)
        elif not is_literal(words_of(argument)):
            call = call._replace(unpacked=argument)
    return call
