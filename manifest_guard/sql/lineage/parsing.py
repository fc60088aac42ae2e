"""Parsing one query with sqlglot, in bounded time."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import sqlglot
from sqlglot import TokenType, exp

from manifest_guard.sql.lineage.modelled import unmodelled
from manifest_guard.sql.lineage.phrases import Phrases, phrases_of
from manifest_guard.sql.relations import UnreadableError

# Slips that sqlglot parses, and that the warehouse most likely refuses. Each is only a doubt.


_TAKES_TRAILING_COMMA = ("duckdb", "bigquery", "snowflake", "clickhouse")


def slips_in_tokens(tokens: Sequence[Any], dialect: str) -> Iterator[str]:
    if tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        yield "it ends with a semicolon, and dbt puts it inside another statement"
    for token, following in pairwise(tokens):
        if token.token_type is TokenType.COMMA:
            is_trailing = following.token_type is TokenType.FROM and dialect not in _TAKES_TRAILING_COMMA
            if is_trailing or following.token_type is TokenType.COMMA:
                yield "it has a comma too many"


Node = Any
"""A node of sqlglot's tree. Its base class has changed name between releases."""

LONGEST_SQL = 300_000
_REREADS_PER_TOKEN = 30
_CONTINUED = re.compile(r"^.*\\$", re.MULTILINE)


class Parsed(NamedTuple):
    tree: Node
    phrases: Phrases
    slips: frozenset[str]


def parse(sql: str, dialect: str) -> Parsed:
    parsed = _parse(sql, dialect)
    if isinstance(parsed, str):
        raise UnreadableError(parsed)
    return parsed


def tokens_of(sql: str, dialect: str) -> list[Any]:
    try:
        return list(_reader(dialect).tokenize(sql))
    except sqlglot.errors.SqlglotError:
        raise UnreadableError("its SQL could not be parsed") from None


def classes(*names: str) -> tuple[type[Node], ...]:
    """Those of these kinds of node that the installed sqlglot has."""
    return tuple(getattr(exp, name) for name in names if hasattr(exp, name))


@lru_cache(maxsize=128)
def _parse(sql: str, dialect: str) -> Parsed | str:
    if len(sql) > LONGEST_SQL:
        return "its SQL is too long"
    if dialect in ("spark", "databricks") and any("--" in line for line in _CONTINUED.findall(sql)):
        return "a backslash continues one of its comments"
    reader = _reader(dialect)
    try:
        tokens = reader.tokenize(sql)
        if "|>" in sql and any(token.token_type is TokenType.PIPE_GT for token in tokens):
            return "it uses pipe syntax, which is not modelled"  # sqlglot folds the steps, and loses their order
        trees = [tree for tree in _bounded_parser(reader, len(tokens)).parse(tokens, sql) if tree]
    except (RecursionError, UnreadableError):
        return "its SQL is nested too deeply"
    except Exception:  # sqlglot's builders raise all sorts on odd arguments
        return "its SQL could not be parsed"
    trees = [tree for tree in trees if tree.key != "semicolon"]
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        return "its SQL is not one query"
    names: set[int] = set()
    aliases: set[int] = set()
    for node in trees[0].walk():
        if construct := unmodelled(node):
            return f"it uses {construct}, which is not modelled"
        if isinstance(node, exp.Identifier) and (start := node.meta.get("start")) is not None:
            names.add(start)
            if isinstance(node.parent, exp.TableAlias) or node.arg_key == "alias":
                aliases.add(start)
    return Parsed(trees[0], phrases_of(sql, tokens, names, aliases), frozenset(slips_in_tokens(tokens, dialect)))


@cache
def _reader(dialect: str) -> Any:
    logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # its warnings would quote the SQL on stderr
    reader: Any = sqlglot.Dialect.get_or_raise(dialect)
    reader.SUPPORTS_USER_DEFINED_TYPES = True  # so that a placeholder can be a type
    return reader


def _bounded_parser(reader: Any, length: int) -> Any:
    """Backtracking doubles the work at each level of some nestings, so it has a budget."""
    budget = _REREADS_PER_TOKEN * length + 1000
    try:
        parser = _counting(reader.parser_class)(dialect=reader)
    except TypeError:  # a compiled parser takes no subclass, but can count the nodes that it makes
        parser = reader.parser()
        if hasattr(parser, "max_nodes"):
            parser.max_nodes = budget
        return parser
    parser.rereads_left = budget
    return parser


@cache
def _counting(base: Any) -> Any:
    def retreat(parser: Any, index: int) -> None:
        if index != parser._index:
            parser.rereads_left -= abs(parser._index - index)
            if parser.rereads_left < 0:
                raise UnreadableError
            base._retreat(parser, index)

    return type(base.__name__, (base,), {"_retreat": retreat})
