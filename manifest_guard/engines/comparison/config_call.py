"""What dbt v1 reads from the `config()` call of a state that another version wrote."""

import ast
import warnings
from itertools import pairwise
from typing import Any

import orjson

from manifest_guard.manifest.entry import RawEntry, strings
from manifest_guard.manifest.jinja import pieces, tokens

_CONSTANTS = {"true": "True", "false": "False", "none": "None"}
_DEPTH_STEP = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_TESTS_WITHOUT_CALL = (["macro.dbt.test_not_null"], ["macro.dbt.test_unique"])
_LONGEST_LITERAL = 5000


def config_arguments(raw_code: str) -> dict[str, list[str]]:
    """The tokens of each keyword argument of the first `config()` call."""
    for piece in pieces(raw_code) if "config(" in raw_code else ():
        words = ["", *tokens(piece.text)] if piece.kind != "text" else []
        for position, pair in enumerate(pairwise(words)):
            if pair == ("config", "(") and words[position - 1] != ".":
                return _keyword_arguments(words[position + 2 :])
    return {}


def is_literal(words: list[str]) -> bool:
    return _literal(words) is not ...


def reread_config(old: RawEntry, new: RawEntry, *, evaluates_literals: bool) -> None:
    """Overwrite the raw config of the state's entry with the arguments of its `config()` call.

    dbt stores an expression in a notation of its own. The local entry holds that text if its argument is the same.
    """
    if not old["unrendered_config"] or strings(old["depends_on"].get("macros")) in _TESTS_WITHOUT_CALL:
        return
    arguments = config_arguments(old["raw_code"])
    local = arguments if old["raw_code"] == new["raw_code"] else config_arguments(new["raw_code"])
    for key, words in arguments.items():
        value = _literal(words) if evaluates_literals else ...
        if value is ...:
            value = new["unrendered_config"].get(key, "") if local.get(key) == words else " ".join(words)
        old["unrendered_config"][key] = value


def _keyword_arguments(words: list[str]) -> dict[str, list[str]]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += _DEPTH_STEP.get(word, 0)
        if depth < 0:
            break
        if word == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(word)
    return {argument[0]: argument[2:] for argument in arguments if argument[1:2] == ["="]}


def _literal(words: list[str]) -> Any:
    """The JSON value that the tokens spell, or Ellipsis."""
    if len(words) > _LONGEST_LITERAL:
        return ...
    source = "".join(_CONSTANTS.get(word, word) for word in words).replace("\r\n", "\n").replace("\n", "\\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an unknown escape in a string
            return orjson.loads(orjson.dumps(ast.literal_eval(source)))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return ...
