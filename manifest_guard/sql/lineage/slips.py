"""Slips that sqlglot parses, and that the warehouse most likely refuses. Each is only a doubt."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from sqlglot import TokenType

_TAKES_TRAILING_COMMA = ("duckdb", "bigquery", "snowflake", "clickhouse")


def slips_in_tokens(tokens: Sequence[Any], dialect: str) -> Iterator[str]:
    if tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        yield "it ends with a semicolon, and dbt puts it inside another statement"
    for token, following in pairwise(tokens):
        if token.token_type is TokenType.COMMA:
            is_trailing = following.token_type is TokenType.FROM and dialect not in _TAKES_TRAILING_COMMA
            if is_trailing or following.token_type is TokenType.COMMA:
                yield "it has a comma too many"
