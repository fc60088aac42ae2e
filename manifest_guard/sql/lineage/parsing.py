"""Parsing one query with sqlglot, in bounded time."""

import logging
from functools import cache, lru_cache
from typing import Any

import sqlglot
from sqlglot import exp

from manifest_guard.sql.unreadable import UnreadableError

Node = Any
"""A node of sqlglot's tree. Its base class has changed name between releases."""

LONGEST_SQL = 300_000
_REREADS_PER_TOKEN = 30


def parse(sql: str, dialect: str) -> Node:
    tree = _parse(sql, dialect)
    if isinstance(tree, str):
        raise UnreadableError(tree)
    return tree


def tokens_of(sql: str, dialect: str) -> list[Any]:
    try:
        return list(_reader(dialect).tokenize(sql))
    except sqlglot.errors.SqlglotError:
        raise UnreadableError("its SQL could not be parsed") from None


def argument(node: Node, name: str) -> Any:
    """Newer releases of sqlglot add an underscore to the names that Python reserves."""
    return node.args.get(f"{name}_") or node.args.get(name)


def classes(*names: str) -> tuple[type, ...]:
    """Those of these kinds of node that the installed sqlglot has."""
    return tuple(getattr(exp, name) for name in names if hasattr(exp, name))


@lru_cache(maxsize=128)
def _parse(sql: str, dialect: str) -> Node | str:
    if len(sql) > LONGEST_SQL:
        return "its SQL is too long"
    reader = _reader(dialect)
    try:
        tokens = reader.tokenize(sql)
        trees = [tree for tree in _bounded_parser(reader, len(tokens)).parse(tokens, sql) if tree]
    except (RecursionError, UnreadableError):
        return "its SQL is nested too deeply"
    except Exception:  # sqlglot's builders raise all sorts on odd arguments
        return "its SQL could not be parsed"
    trees = [tree for tree in trees if tree.key != "semicolon"]
    return trees[0] if len(trees) == 1 and isinstance(trees[0], exp.Query) else "its SQL is not one query"


@cache
def _reader(dialect: str) -> Any:
    logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # its warnings would quote the SQL on stderr
    reader: Any = sqlglot.Dialect.get_or_raise(dialect)
    reader.PRESERVE_ORIGINAL_NAMES = True  # functions that sqlglot takes for synonyms may differ in the warehouse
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
