"""What the text of a model shows. Each answer errs towards silence."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from manifest_guard.manifest.jinja import FULL, INCREMENTAL, Piece, pieces_by_build, tokens
from manifest_guard.sql.text import remove_comments_and_strings

_PLAIN_CALLS = frozenset(("config", "ref", "source"))
_OPERATORS = frozenset(("if", "elif", "else", "in", "not", "and", "or"))
_VARIES_BY_RUN = frozenset(("this", "run_started_at", "invocation_id", "modules", "flags", "model", "target", "var"))
# On tokens joined by single spaces.
_LITERAL_REF = re.compile(
    r"""(?<![^ ])ref \( (?:['"]([\w-]+)['"] , )?['"]([\w-]+)['"] (?:, (?:v|version) = ['"]?(\w+)['"]? )?\)"""
)
_LITERAL_VALUE = re.compile(r"""[=:] (?:['"]\w+['"]|[Tt]rue|[Ff]alse) [,)}]""")

_INPUT = re.compile(r"(?:ref|source)\s*\(")
# On what `_sql` gives.
_CLOCK = re.compile(r"\b(?:current_(?:date|time)\w*|(?:sys|local)(?:date|time)\w*|(?:now|today|get\w{0,3}date) ?\()")
_CONDITION = re.compile(r"\b(?:where|having|qualify|on)\b")
_NO_ROWS = re.compile(r"\b(?:(?:where|and) (?:false|1 ?= ?[02]|0 ?= ?1)|limit 0|top 0)\b")
_WATERMARK = re.compile(
    r"\bmax ?\( ?(?P<column>[^()]{1,80}?) ?\)(?P<rest>(?:(?! from ).){0,120}) from <this>"
    r"(?P<narrowed> (?:as )?(?:\w+ )?(?:where|group)\b)?"
)
_LOOKS_BACK = re.compile(r"\b(?:interval|date_?add|(?:date|datetime|timestamp)_sub|timestampadd)\b|\) ?- ?\d")
_INNER_JOIN = re.compile(r"(?<!left )(?<!right )(?<!full )(?<!outer )(?<!cross )(?<!anti )(?<!asof )\bjoin (\S+)")
_IMPORTED = re.compile(r"\b(\w+) as \( ?select \* from <input> \)")
_UNION = re.compile(r"\bunion\b")


class Ref(NamedTuple):
    package: str
    name: str
    version: str

    @property
    def text(self) -> str:
        arguments = (self.package and f"'{self.package}'", f"'{self.name}'", self.version and f"v='{self.version}'")
        return f"ref({', '.join(filter(None, arguments))})"


class IncrementalCode:
    def __init__(self, raw_code: str) -> None:
        self._pieces = list(pieces_by_build(raw_code))
        self._tags = [(piece, tokens(piece.text)) for piece in self._pieces if piece.kind != "text"]

    def has_incremental_branch(self) -> bool:
        return any(piece.builds == INCREMENTAL and piece.text.strip() for piece in self._pieces)

    def may_vary(self, key: str) -> bool:
        """Whether the code may give that config another value under other variables or another target."""
        depth = 0
        for piece, words in self._tags:
            depth += (piece.keyword == "if") - (piece.keyword == "endif")
            for at, word in enumerate(words):
                if word.strip("'\"") == key and (
                    depth or not _LITERAL_VALUE.fullmatch(" ".join(words[at + 1 : at + 4]))
                ):
                    return True
        return False

    def refs_only_when_incremental(self) -> list[Ref]:
        refs = [
            (Ref(*found), piece.builds)
            for piece, words in self._tags
            for found in _LITERAL_REF.findall(" ".join(words))
        ]
        parsed = {ref for ref, builds in refs if builds & FULL}
        return list(dict.fromkeys(ref for ref, builds in refs if builds == INCREMENTAL and ref not in parsed))

    def is_unfiltered(self) -> bool:
        """Whether the query surely selects the same rows from the same input on every run."""
        for _, words in self._tags:
            called = {word for word, after in pairwise(words) if after == "(" and word.isidentifier()}
            if called - _PLAIN_CALLS - _OPERATORS or (words[:1] != ["config"] and _VARIES_BY_RUN.intersection(words)):
                return False
        condition = _CONDITION.search(self._sql)
        return not (condition and _CLOCK.search(self._sql, condition.end())) and not _NO_ROWS.search(self._sql)

    def reads_clock(self) -> bool:
        return bool(_CLOCK.search(self._sql))

    def shared_watermark(self) -> str | None:
        """The column whose one maximum over the whole target filters rows that come from several inputs."""
        marks = list(_WATERMARK.finditer(self._sql))
        per_input = any(mark["narrowed"] or "max" in mark["rest"] or "case " in mark["column"] for mark in marks)
        if per_input or len({mark["column"] for mark in marks}) != 1:
            return None
        branch = [piece for piece in self._pieces if piece.builds == INCREMENTAL]
        if any("(" in piece.text for piece in branch if piece.kind == "expression") or _LOOKS_BACK.search(_sql(branch)):
            return None
        inputs = {"<input>", *_IMPORTED.findall(self._sql)}
        starts = [0, *(mark.end() for mark in marks)]
        leads = [self._sql[start : mark.start()] for start, mark in zip(starts, marks, strict=False)]
        from_clauses = [lead.rpartition(" from ")[2] for lead in leads]
        filtered = [clause for clause in from_clauses if clause.partition(" ")[0] in inputs]
        # An inner join drops a row whose partner is late, and the watermark then passes it by.
        joins = any(inputs.intersection(_INNER_JOIN.findall(clause)) for clause in filtered)
        return marks[0]["column"] if len(filtered) > 1 or joins or _reads_a_union(leads[0]) else None

    @cached_property
    def _sql(self) -> str:
        return _sql(self._pieces)


def _sql(pieces: list[Piece]) -> str:
    """The SQL in lower case with single spaces, less its comments and strings. Expressions become placeholders."""
    return " ".join(remove_comments_and_strings("".join(map(_stand_in, pieces))).lower().split())


def _stand_in(piece: Piece) -> str:
    if piece.kind != "expression":
        return piece.text if piece.kind == "text" else " "
    return " <this> " if piece.text == "this" else " <input> " if _INPUT.match(piece.text) else " <value> "


def _reads_a_union(sql: str) -> bool:
    """Whether the bracket around the last union has closed, so that what follows filters all of it."""
    *earlier, after = _UNION.split(sql)
    return bool(earlier) and min(accumulate((sign == "(") - (sign == ")") for sign in after), default=0) < 0


# Where `flags.*` decides something that dbt fixes at parse time.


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
