"""Finding where one of dbt's `flags` decides something that dbt fixes at parse time: a config, a ref or a source.

`{{ config(enabled=flags.FULL_REFRESH) }}` is such a read. `{% if flags.FULL_REFRESH %} limit 1 {% endif %}` is not,
since dbt renders the SQL again on every run.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from manifest_guard.manifest.jinja import FULL, pieces_by_build, tokens

_PARSE_TIME_CALLS = ("config", "ref", "source")
# dbt renders these configs when it runs the node, and not when it parses it.
_RENDERED_LATE = ("pre-hook", "post-hook", "pre_hook", "post_hook", "sql_header")
# `flags.NAME`, `flags.get('NAME')` or `flags['NAME']`, but not `other.flags`, in tokens joined by single spaces.
# dbt's flags are upper case, which tells them from the fields of a variable that is named `flags`.
_FLAG = re.compile(r"""(?<![^ ])(?<!\. )flags (?:\. |\. get \( ['"]|\[ ['"])([A-Z][A-Z_]+)\b""")
_QUOTES = ("'", '"')
# Parsing skips the code under `{% if execute %}`, whatever the flags.
_EXECUTE = "execute"


class FlagRead(NamedTuple):
    """A flag, such as `FULL_REFRESH`, that decides a call in a node's code."""

    flag: str
    function: str
    """The function that is called: `config`, `ref` or `source`."""


def find_flags_in_code(raw_code: str) -> list[FlagRead]:
    """Return each flag that decides the arguments of a `config`, `ref` or `source`, or whether that call is made."""
    calls = list(_find_parse_time_calls(raw_code))
    times_written = Counter(call for call, _ in calls)
    reads = []
    for call, flag in calls:
        function = call[0]
        # A ref or source that is written twice is most likely there in both branches, or declared on purpose.
        if flag and (function == "config" or times_written[call] == 1):
            reads.append(FlagRead(flag, function))
    return list(dict.fromkeys(reads))


def find_flags_in_yaml(unrendered_config: Mapping[str, Any]) -> dict[str, str]:
    """Return each config whose Jinja reads a flag at parse time, with that flag."""
    flag_by_config = {}
    for key, value in unrendered_config.items():
        if isinstance(value, str) and "flags" in value and key not in _RENDERED_LATE:
            jinja = " ".join(piece.text for piece in pieces_by_build(value) if piece.kind != "text")
            if flag := _find_flag(tokens(jinja), flag_by_variable={}):
                flag_by_config[key] = flag
    return flag_by_config


def _find_parse_time_calls(raw_code: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the tokens of each call that parsing may make, with the flag that decides it, or an empty string."""
    flag_by_variable: dict[str, str] = {}
    guards = [""]
    for piece in pieces_by_build(raw_code):
        if piece.kind == "text":
            continue
        words = tokens(piece.text)
        keyword = piece.keyword
        is_parsed = piece.builds & FULL  # `is_incremental()` is false while dbt parses.
        flag_in_tag = _find_flag(words, flag_by_variable) if is_parsed else ""
        _update_guards(guards, keyword, words, flag_in_tag)
        guard = guards[-1]
        if guard == _EXECUTE or not is_parsed:
            continue

        for start, end in _find_call_spans(words):
            call = words[start:end]
            is_in_inline_if = words[start - 1 : start] == ["else"] or words[end : end + 1] == ["if"]
            flag = flag_in_tag if is_in_inline_if else _find_flag(call, flag_by_variable)
            yield tuple(call), flag or guard
        if keyword == "set" and len(words) > 1:
            flag_by_variable[words[1]] = flag_in_tag or guard


def _update_guards(guards: list[str], keyword: str, words: list[str], flag_in_tag: str) -> None:
    """Bring the stack of guards up to date with the next tag.

    The stack has one item for the top level, and one for each open `if`. An item is the flag that this `if` or an outer
    one reads, or `_EXECUTE` if parsing skips the block, or else an empty string.
    """
    if keyword == "if":
        guards.append(guards[-1])
    if len(guards) == 1:  # No block is open, so an `elif` or `endif` here is a stray one.
        return
    if keyword == "endif":
        guards.pop()
    elif keyword in ("if", "elif") and guards[-1] != _EXECUTE:
        if _EXECUTE in words:
            guards[-1] = _EXECUTE
        elif flag_in_tag:
            guards[-1] = flag_in_tag


def _find_call_spans(words: list[str]) -> Iterator[tuple[int, int]]:
    """Yield where each outermost `config(...)`, `ref(...)` or `source(...)` starts and ends among a tag's tokens."""
    start = 0
    depth = 0  # This counts the open brackets of the call that is being read.
    for position, word in enumerate(words):
        if word == "(":
            if depth:
                depth += 1
            elif position > 0 and words[position - 1] in _PARSE_TIME_CALLS:
                is_method = position > 1 and words[position - 2] == "."
                if not is_method:
                    start = position - 1
                    depth = 1
        elif word == ")" and depth:
            depth -= 1
            if not depth:
                yield start, position + 1


def _find_flag(words: list[str], flag_by_variable: Mapping[str, str]) -> str:
    """Return a flag that the tokens read, directly or through a variable that was set from one, or an empty string."""
    # A string with a space in it could pass for several tokens, so it is emptied.
    code = " ".join("''" if word.startswith(_QUOTES) and " " in word else word for word in words)
    if match := _FLAG.search(code):
        return match[1]
    for position, word in enumerate(words):
        flag = flag_by_variable.get(word)
        # A name before `=` is assigned to, or names an argument. It is not read.
        if flag and words[position + 1 : position + 2] != ["="]:
            return flag
    return ""
