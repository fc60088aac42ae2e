"""Whether two texts with the same result also have the same words. sqlglot forgives slips that a warehouse does not."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from sqlglot import TokenType

from manifest_guard.sql.lineage.parsing import tokens_of

# Reserved somewhere, though a plain name to sqlglot.
_RESERVED = re.compile(
    r"account|analy[sz]e|at|authorization|both|check|column|connection|contains|current\w*|do|enum|file|freeze|grant|group"
    r"|groups|hash|increment|issue|leading|lookup|minus|new|no|of|off|old|open|order|organization|placing|plan|public"
    r"|proto|sample|start|system|tag|to|trailing|trigger|user|variadic|verbose|whenever|within",
    re.IGNORECASE,
)
_ODD_SPACING = re.compile(r"[^\S \t\r\n]|\b\d+[a-zA-Z]")
_SIGN = re.compile(r"[-+<>=!~|&^%@#]")
_NAME = ("VAR", "IDENTIFIER")


def wording_of(sql: str, dialect: str) -> list[object]:
    """Equal for texts that differ only in comments, layout, case, names, qualifiers and optional words."""
    return [len(_ODD_SPACING.findall(sql)), *_words(sql, dialect), *_telling_layout(sql, dialect)]


def _telling_layout(sql: str, dialect: str) -> Iterator[object]:
    """Yield what a warehouse reads in the spacing and the case of the text, where sqlglot reads nothing."""
    tokens = tokens_of(sql, dialect)
    for token, following in pairwise([*tokens, *tokens[-1:]]):
        between = sql[token.end + 1 : following.start]
        if token.token_type is following.token_type is TokenType.STRING:
            yield "\n" in between  # Only a line break joins two strings.
        elif _SIGN.fullmatch(sql[token.end]) and _SIGN.fullmatch(sql[following.start]):
            yield bool(between)  # `!=-` is one operator.
        elif _keeps_case(token, following, dialect):
            yield token.text


def _keeps_case(token: Any, following: Any, dialect: str) -> bool:
    """ClickHouse's functions are case-sensitive, and so by default are Fabric's tables."""
    if token.token_type is not TokenType.VAR:
        return False
    return dialect == "tsql" or (dialect == "clickhouse" and following.token_type is TokenType.L_PAREN)


def text_of(sql: str, dialect: str) -> list[str]:
    """Return a list that is equal for texts that differ only in comments, layout and the case of bare words."""
    words = []
    for token in tokens_of(sql, dialect):
        written = sql[token.start : token.end + 1]
        is_quoted = token.token_type.name == "IDENTIFIER" or token.token_type.name.endswith("STRING")
        words.append(written if is_quoted else " ".join(written.lower().split()))
    return words


def _words(sql: str, dialect: str) -> Iterator[str]:
    tokens = tokens_of(sql, dialect)
    kinds = [token.token_type.name for token in tokens] + [""]
    for at, token in enumerate(tokens):
        kind, following = kinds[at], kinds[at + 1]
        is_optional = kind in ("INNER", "OUTER") or (
            kind == "ALIAS" and following in _NAME and kinds[at - 1] != "ALIAS"
        )
        is_qualifier = (kind in _NAME and following == "DOT") or (kind == "DOT" and kinds[at - 1] in _NAME)
        is_name = kind == "IDENTIFIER" or (
            kind == "VAR" and token.text.isascii() and not _RESERVED.fullmatch(token.text)
        )
        if not is_optional and not is_qualifier:
            yield "name" if is_name else " ".join(token.text.lower().split())
