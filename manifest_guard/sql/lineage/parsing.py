"""Parses one query with sqlglot, in bounded time, and refuses any that the lineage does not model."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import sqlglot
from sqlglot import Token, TokenType, exp

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.malformed import find_likely_slips, find_malformed_places, list_kinds
from manifest_guard.sql.lineage.modelled import describe_unmodelled
from manifest_guard.sql.lineage.phrases import Phrases, split_phrases
from manifest_guard.sql.relations import QueryFault, UnreadableError
from manifest_guard.sql.text import line_at

SqlNode = Any
"""A node of sqlglot's tree. Its base class has changed name between releases."""

LONGEST_SQL = 300_000
# The parser's budget: this many steps for each token, and some to spare for a short query.
_STEPS_PER_TOKEN = 30
_SPARE_STEPS = 1000
_LINE_ENDING_IN_BACKSLASH = re.compile(r"^.*\\$", re.MULTILINE)


class ParsedQuery(NamedTuple):
    """A query's tree, with what the tree leaves out of the text."""

    tree: SqlNode
    phrases: Phrases
    slips: frozenset[str]
    """A phrase for each mistake that sqlglot forgives, and that the warehouse most likely does not."""
    faults: tuple[QueryFault, ...]
    """The mistakes that sqlglot forgives, and that the warehouse certainly does not."""


def parse(sql: str, dialect: SqlDialect) -> ParsedQuery:
    """Return the parsed query, or raise UnreadableError. The tree is cached and shared, so do not change it."""
    parsed = _parse_or_explain(sql, dialect)
    if isinstance(parsed, str):
        raise UnreadableError(parsed)
    return parsed


def tokenize(sql: str, dialect: SqlDialect) -> list[Token]:
    """Return sqlglot's tokens for the text, or raise UnreadableError."""
    try:
        return list(_load_sqlglot_dialect(dialect.name).tokenize(sql))
    except sqlglot.errors.SqlglotError:
        raise UnreadableError("its SQL could not be parsed") from None


def node_classes(names: str) -> tuple[type[SqlNode], ...]:
    """Return sqlglot's classes for names that are separated by spaces, leaving out any that this release lacks."""
    return tuple(getattr(exp, name) for name in names.split() if hasattr(exp, name))


KEY_LISTS = node_classes("Group Order Ordered Tuple Rollup Cube GroupingSets Paren Distinct")
"""These nodes only hold the keys of `group by`, `order by` or `distinct on`."""


@lru_cache(maxsize=128)
def _parse_or_explain(sql: str, dialect: SqlDialect) -> ParsedQuery | str:
    """Return the parsed query, or the reason why it cannot be read. The cache would not remember an exception."""
    if len(sql) > LONGEST_SQL:
        return "its SQL is too long"
    if dialect.backslash_continues_comment and any("--" in line for line in _LINE_ENDING_IN_BACKSLASH.findall(sql)):
        return "a backslash continues one of its comments"
    sqlglot_dialect = _load_sqlglot_dialect(dialect.name)
    try:
        tokens = sqlglot_dialect.tokenize(sql)
        # sqlglot folds the steps of a pipe, and loses their order.
        if "|>" in sql and any(token.token_type is TokenType.PIPE_GT for token in tokens):
            return "it uses pipe syntax, which is not modelled"
        kinds = list_kinds(tokens)
        if any(find_malformed_places(sql, tokens, kinds, dialect)):
            return "its SQL could not be parsed"
        statements = _make_bounded_parser(sqlglot_dialect, len(tokens)).parse(tokens, sql)
    except (RecursionError, UnreadableError):
        return "its SQL is nested too deeply"
    except Exception:  # sqlglot's builders raise all sorts on odd arguments.
        return "its SQL could not be parsed"
    trees = [tree for tree in statements if tree and tree.key != "semicolon"]
    if len(trees) != 1 or not isinstance(trees[0], exp.Query):
        return "its SQL is not one query"

    name_starts: set[int] = set()
    alias_starts: set[int] = set()
    for node in trees[0].walk():
        if construct := describe_unmodelled(node):
            return f"it uses {construct}, which is not modelled"
        if not isinstance(node, exp.Identifier):
            continue
        start = node.meta.get("start")
        if start is not None:
            name_starts.add(start)
            if isinstance(node.parent, exp.TableAlias) or node.arg_key == "alias":
                alias_starts.add(start)
    phrases = split_phrases(sql, tokens, name_starts, alias_starts)
    faults = tuple(_find_stray_commas(sql, tokens, name_starts, dialect))
    return ParsedQuery(trees[0], phrases, frozenset(find_likely_slips(kinds, dialect)), faults)


def _find_stray_commas(
    sql: str, tokens: Sequence[Token], name_starts: set[int], dialect: SqlDialect
) -> Iterator[QueryFault]:
    """Yield a fault for each comma before `from`, on a warehouse that is known to refuse one."""
    if not dialect.refuses_trailing_comma:
        return
    for token, following in pairwise(tokens):
        is_before_from = token.token_type is TokenType.COMMA and following.token_type is TokenType.FROM
        if is_before_from and following.start not in name_starts:
            line = line_at(sql, following.start)
            yield QueryFault("syntax", ",", following.text, is_plain=True, line=line, problem="has a comma before FROM")


@cache
def _load_sqlglot_dialect(name: str) -> Any:
    logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # Its warnings would quote the SQL on stderr.
    sqlglot_dialect: Any = sqlglot.Dialect.get_or_raise(name)
    sqlglot_dialect.SUPPORTS_USER_DEFINED_TYPES = True  # This lets a placeholder be a type.
    return sqlglot_dialect


def _make_bounded_parser(sqlglot_dialect: Any, token_count: int) -> Any:
    """Return a parser that gives up once it has spent its budget.

    Backtracking doubles the work at each level of some nestings, such as `date(date(...))`, so a short text could take
    years. A step is one token that the parser goes back over.

    sqlglot's own limit, `max_nodes`, is weaker. It raises a ParseError, which the parser catches to try the next
    reading, and it does not see work that makes no node. So it serves only in a Python program that uses the
    compiled build, whose parser cannot be subclassed. The command line never does: see `source_build.py`.
    """
    budget = _STEPS_PER_TOKEN * token_count + _SPARE_STEPS
    try:
        parser = _add_step_counting(sqlglot_dialect.parser_class)(dialect=sqlglot_dialect)
    except TypeError:
        return sqlglot_dialect.parser(max_nodes=budget)
    parser.steps_left = budget
    return parser


@cache
def _add_step_counting(parser_class: Any) -> Any:
    """Return a subclass that counts down `steps_left` in `_retreat`, the private method by which sqlglot backtracks."""

    def retreat(parser: Any, index: int) -> None:
        if index != parser._index:
            parser.steps_left -= abs(parser._index - index)
            if parser.steps_left < 0:
                raise UnreadableError
            parser_class._retreat(parser, index)

    return type(parser_class.__name__, (parser_class,), {"_retreat": retreat})
