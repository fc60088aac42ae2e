"""Where `flags.*` decides something that dbt fixes at parse time."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from manifest_guard.manifest.jinja import FULL, pieces_by_build, tokens

_PARSE_TIME_CALLS = ("config", "ref", "source")
_RENDERED_LATE = ("pre-hook", "post-hook", "pre_hook", "post_hook", "sql_header")
# On tokens joined by single spaces. dbt's flags are upper case, which tells them from a variable named `flags`.
_FLAG = re.compile(r"""(?<![^ ])(?<!\. )flags (?:\. |\. get \( ['"]|\[ ['"])([A-Z][A-Z_]+)\b""")
_STRING = ("'", '"')
_NOT_PARSED = "execute"  # guards code that parsing skips, whatever the flags


class FlagRead(NamedTuple):
    flag: str
    decides: str
    """`config`, `ref` or `source`."""


def flags_in_code(raw_code: str) -> list[FlagRead]:
    calls = list(_calls_and_flags(raw_code))
    # A ref that is written twice is most likely there in both branches, or declared on purpose.
    times = Counter(call for call, _ in calls)
    reads = (FlagRead(flag, call[0]) for call, flag in calls if flag and (times[call] == 1 or call[0] == "config"))
    return list(dict.fromkeys(reads))


def flags_in_yaml(unrendered_config: Mapping[str, Any]) -> dict[str, str]:
    """Each config key whose Jinja reads a flag, with the flag."""
    flags = {}
    for key, value in unrendered_config.items():
        if isinstance(value, str) and "flags" in value and key not in _RENDERED_LATE:
            tags = (piece.text for piece in pieces_by_build(value) if piece.kind != "text")
            if flag := _flag_in(tokens(" ".join(tags)), {}):
                flags[key] = flag
    return flags


def _calls_and_flags(raw_code: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each parse-time call as tokens, with the flag that decides its arguments or whether it is made."""
    holders: dict[str, str] = {}  # each variable, with the flag that its value came from
    guards = [""]  # for each open `if`, the flag that it or an outer one reads
    for piece in pieces_by_build(raw_code):
        if piece.kind == "text":
            continue
        words = tokens(piece.text)
        flag = _flag_in(words, holders) if piece.builds & FULL else ""
        if piece.keyword == "if":
            guards.append(guards[-1])
        if piece.keyword in ("if", "elif") and len(guards) > 1 and guards[-1] != _NOT_PARSED:
            guards[-1] = _NOT_PARSED if _NOT_PARSED in words else flag or guards[-1]
        elif piece.keyword == "endif" and len(guards) > 1:
            guards.pop()
        if guards[-1] == _NOT_PARSED or not piece.builds & FULL:
            continue
        for start, end in _call_spans(words):
            chosen_inline = words[start - 1 : start] == ["else"] or words[end : end + 1] == ["if"]
            deciding = flag if chosen_inline else _flag_in(words[start:end], holders)
            yield tuple(words[start:end]), deciding or guards[-1]
        if piece.keyword == "set" and len(words) > 1:
            holders[words[1]] = flag or guards[-1]


def _call_spans(words: list[str]) -> Iterator[tuple[int, int]]:
    start = depth = 0
    for at, word in enumerate(words):
        if depth:
            depth += (word == "(") - (word == ")")
            if not depth:
                yield start, at + 1
        elif word == "(" and at and words[at - 1] in _PARSE_TIME_CALLS and words[at - 2 : at - 1] != ["."]:
            start, depth = at - 1, 1


def _flag_in(words: list[str], holders: Mapping[str, str]) -> str:
    code = " ".join("''" if word.startswith(_STRING) and " " in word else word for word in words)
    if match := _FLAG.search(code):
        return match[1]
    used = (word for word, after in zip(words, [*words[1:], ""], strict=False) if after != "=")
    return next(filter(None, map(holders.get, used)), "")
