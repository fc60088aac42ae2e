"""Reduces a text to its words, to tell whether two texts with the same result were also written alike.

That matters because sqlglot forgives slips that a warehouse does not: a reworded query may fail, although its digests
are the same.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import Token, TokenType

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import tokenize

# Each is reserved on some warehouse, though it is a plain name to sqlglot.
_RESERVED = re.compile(
    r"account|analy[sz]e|at|authorization|both|check|column|connection|contains|current\w*|do|enum|file|freeze|grant|group"
    r"|groups|hash|increment|issue|leading|lookup|minus|new|no|of|off|old|open|order|organization|placing|plan|public"
    r"|proto|sample|start|system|tag|to|trailing|trigger|user|variadic|verbose|whenever|within",
    re.IGNORECASE,
)
# Warehouses differ on an unusual space, such as a no-break one, and on a number that runs into a word, as in `1a`.
_ODD_SPACING = re.compile(r"[^\S \t\r\n]|\b\d+[a-zA-Z]")
_SIGN = re.compile(r"[-+<>=!~|&^%@#]")
# sqlglot's token types for a bare name and for a quoted one.
_NAME_KINDS = ("VAR", "IDENTIFIER")


def normalize_layout(sql: str, dialect: SqlDialect) -> list[str]:
    """Return a list that is equal for texts that differ only in comments, layout and the case of bare words."""
    words = []
    for token in tokenize(sql, dialect):
        written = sql[token.start : token.end + 1]
        if token.token_type.name == "IDENTIFIER" or token.token_type.name.endswith("STRING"):
            words.append(written)
        else:
            words.append(" ".join(written.lower().split()))  # `group  by` is one token.
    return words


def normalize_wording(sql: str, dialect: SqlDialect) -> list[object]:
    """Return a list that is equal for two texts only if the warehouse must accept both or neither.

    Comments, layout, case, names, qualifiers and optional words are left out, except where a warehouse may mind them: a
    reserved or non-ASCII name, odd spacing, and the case of some words.
    """
    tokens = tokenize(sql, dialect)
    return [len(_ODD_SPACING.findall(sql)), *_read_words(tokens), *_read_meaningful_layout(sql, tokens, dialect)]


def _read_words(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield each word in lower case, with "name" for any safe name. Leave out qualifiers and optional words."""
    kinds = [token.token_type.name for token in tokens]
    kinds.append("")  # This gives the first and the last token a neighbour.
    for position, token in enumerate(tokens):
        previous, kind, following = kinds[position - 1], kinds[position], kinds[position + 1]
        is_optional_as = kind == "ALIAS" and following in _NAME_KINDS and previous != "ALIAS"
        is_qualifier = (kind in _NAME_KINDS and following == "DOT") or (kind == "DOT" and previous in _NAME_KINDS)
        if kind in ("INNER", "OUTER") or is_optional_as or is_qualifier:
            continue
        is_safe_bare_name = kind == "VAR" and token.text.isascii() and not _RESERVED.fullmatch(token.text)
        if kind == "IDENTIFIER" or is_safe_bare_name:
            yield "name"
        else:
            yield " ".join(token.text.lower().split())


def _read_meaningful_layout(sql: str, tokens: Sequence[Token], dialect: SqlDialect) -> Iterator[object]:
    """Yield what a warehouse reads in the spacing and the case of the text, where sqlglot reads nothing."""
    # The last token is repeated, so that it has a turn too.
    for token, following in pairwise([*tokens, *tokens[-1:]]):
        between = sql[token.end + 1 : following.start]
        if token.token_type is TokenType.STRING and following.token_type is TokenType.STRING:
            yield "\n" in between  # Only a line break joins two strings.
        elif _SIGN.fullmatch(sql[token.end]) and _SIGN.fullmatch(sql[following.start]):
            yield bool(between)  # `!=-` is one operator.
        elif token.token_type is TokenType.VAR:
            is_call = following.token_type is TokenType.L_PAREN
            if dialect.any_case_may_matter or (dialect.function_case_matters and is_call):
                yield token.text
