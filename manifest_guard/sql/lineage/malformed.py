"""Finds slips of typing from a text's tokens alone.

That sqlglot cannot parse a text proves nothing, since it may not know the syntax. That it can proves little, since it
forgives much. So these rules run on every text, and each holds whatever the rest of the text means.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import Token, TokenType

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.relations import QueryFault
from manifest_guard.sql.text import line_at

_KIND_NAMES = {kind: kind.name for kind in TokenType}  # An enum's `name` is slow.
# These are names of sqlglot's token types. `EOF` is ours, for either end of the text.
_NAMES = ("VAR", "IDENTIFIER")
_VALUES = (*_NAMES, "NUMBER", "STRING", "R_PAREN")
_OPENERS = ("L_PAREN", "L_BRACKET", "L_BRACE")
_CLOSERS = ("R_PAREN", "R_BRACKET", "R_BRACE")
_KEY_CLAUSES = ("GROUP_BY", "ORDER_BY", "PARTITION_BY")
_CLAUSES = {"WITH", "SELECT", "FROM", "WHERE", "HAVING", "QUALIFY", "LIMIT", "WINDOW", *_KEY_CLAUSES}
_AFTER_KEY = ("COMMA", "DOT", "R_PAREN", "ASC", "DESC", "ORDER_BY", "HAVING", "QUALIFY", "LIMIT", "UNION", "EOF")
# After one of these, a keyword is a name.
_BEFORE_NAME = ("DOT", "ALIAS", "COLON")
_NEEDS_OPERAND = {"EQ", "NEQ", "DPIPE", "AND", "OR", "WHERE", "HAVING", "ON", "WHEN", "THEN", "ELSE"}
_IS_NO_OPERAND = ("COMMA", "R_PAREN", "EQ", "AND", "OR", "THEN", "ELSE", "FROM", "GROUP_BY", "ORDER_BY", "EOF")

# Some warehouse takes each of these pairs in some place, so they are only doubts.
_UNLIKELY_PAIRS = {
    ("COMMA", "COMMA"): "it has a comma too many",
    **dict.fromkeys(
        [("COMMA", kind) for kind in ("R_PAREN", "WHERE", "JOIN", "INNER")], "it may have a comma too many"
    ),
    ("STRING", "STRING"): "it has two strings with nothing between them",
    ("NUMBER", "NUMBER"): "it has two numbers with nothing between them",
    ("DOT", "DOT"): "it has two dots in a row",
    ("SELECT", "FROM"): "it has a SELECT with no column",
    ("ALIAS", "FROM"): "it may have an AS with no name",
    ("FROM", "FROM"): "it has FROM twice",
}


@dataclass
class _Level:
    """One depth of brackets."""

    start: int
    """The position of its opening bracket among the tokens."""
    clause: str = ""
    open_case: int | None = None
    """The position of its outermost `case` that has no `end` yet."""
    case_depth: int = 0
    missing_thens: int = 0
    """How many more `when` than `then` that `case` has so far."""


def list_kinds(tokens: Sequence[Token]) -> list[str]:
    """Return the name of each token's type, and then `EOF` twice, so that a rule can look two tokens either way."""
    return [_KIND_NAMES[token.token_type] for token in tokens] + ["EOF", "EOF"]


def find_likely_slips(kinds: Sequence[str], dialect: SqlDialect) -> Iterator[str]:
    """Yield a phrase for each slip that the warehouse most likely refuses. Each is only a doubt."""
    pairs = set(pairwise(kinds))
    for pair in pairs & _UNLIKELY_PAIRS.keys():
        yield _UNLIKELY_PAIRS[pair]
    if ("SEMICOLON", "EOF") in pairs:
        yield "it ends with a semicolon, and dbt puts it inside another statement"
    if ("COMMA", "FROM") in pairs and not dialect.takes_trailing_comma:
        yield "it has a comma too many"


def find_malformed_places(
    sql: str, tokens: Sequence[Token], kinds: Sequence[str], dialect: SqlDialect
) -> Iterator[QueryFault]:
    """Yield a fault for each slip that the warehouse certainly refuses. `kinds` is from `list_kinds`."""
    levels = [_Level(0)]
    for position, kind in enumerate(kinds):
        level = levels[-1]
        problem = ""
        if kind in _NAMES or kind == "PARTITION":
            problem = _check_name(sql, tokens, kinds, position, level.clause, dialect)
        elif kind == "COMMA":
            problem = _check_comma(kinds, position, level.clause, dialect)
        elif kind in _OPENERS:
            levels.append(_Level(position))
        elif kind in _CLOSERS and len(levels) == 1:
            problem = "closes a bracket that is not open"
        elif kind in _CLOSERS:
            levels.pop()
            if level.open_case is not None:
                yield _make_fault(sql, tokens, level.open_case, "has a CASE with no END")
        elif kinds[position - 1] not in _BEFORE_NAME:
            problem = _follow_keyword(tokens, kinds, position, level)
        if problem:
            yield _make_fault(sql, tokens, position, problem)

    if len(levels) > 1:
        yield _make_fault(sql, tokens, levels[-1].start, "has a bracket that is never closed")
    elif levels[0].open_case is not None:
        yield _make_fault(sql, tokens, levels[0].open_case, "has a CASE with no END")


def _follow_keyword(tokens: Sequence[Token], kinds: Sequence[str], position: int, level: _Level) -> str:
    """Note the clause or the part of a `case` that a keyword starts. Return what is wrong there, or ""."""
    kind = kinds[position]
    if kind in _CLAUSES:
        level.clause = kind
    elif kind == "CASE" and "WHEN" in kinds[position + 1 : position + 50]:
        if not level.case_depth:
            level.open_case, level.missing_thens = position, 0
        level.case_depth += 1
    elif kind == "WHEN":
        level.missing_thens += 1
    elif kind == "THEN":
        level.missing_thens -= 1
    elif kind == "END" and level.case_depth:
        level.case_depth -= 1
        if not level.case_depth:
            level.open_case = None
            if level.missing_thens > 0:
                return "has a WHEN with no THEN"

    # Spark takes most keywords for names where an expression starts, and ClickHouse has a function `and(`.
    if kind in _NEEDS_OPERAND and kinds[position - 1] in _VALUES and kinds[position + 1] in _IS_NO_OPERAND:
        is_call = kinds[position + 1] in ("AND", "OR") and kinds[position + 2] == "L_PAREN"
        if not is_call:
            return f"has nothing after {tokens[position].text.upper()}"
    return ""


def _check_comma(kinds: Sequence[str], position: int, clause: str, dialect: SqlDialect) -> str:
    """Return what is wrong with a comma, or ""."""
    previous = kinds[position - 1]
    if previous == "COMMA" and clause:  # In Snowflake's arrays, which have no clause, it is an empty element.
        return "has two commas in a row"
    if clause == "WITH" and kinds[position + 1] == "SELECT" and dialect.refuses_trailing_comma:
        return "has a comma after its last CTE"
    if previous == "L_PAREN":
        return "has a comma at the start of a bracket"
    if previous in ("SELECT", "ALIAS") and kinds[position - 2] not in _BEFORE_NAME:
        return f"has a comma straight after {'AS' if previous == 'ALIAS' else previous}"
    return ""


def _check_name(
    sql: str, tokens: Sequence[Token], kinds: Sequence[str], position: int, clause: str, dialect: SqlDialect
) -> str:
    """Return what is missing beside a name, or ""."""
    earlier, previous, following = kinds[position - 2], kinds[position - 1], kinds[position + 1]
    word = tokens[position].text
    if following in (*_NAMES, "NUMBER", "ALL") and _lacks_by(tokens, kinds, position):
        return f"lacks BY after {word.upper()}"
    if kinds[position] == "PARTITION":
        return ""
    if clause == "WITH":
        if previous == "R_PAREN" and following == "ALIAS" and kinds[position + 2] == "L_PAREN":
            return f"lacks a comma before {word}"
        starts_query = following == "L_PAREN" and kinds[position + 2] == "SELECT"
        if previous in ("WITH", "COMMA") and starts_query and dialect.cte_needs_as:
            return f"lacks AS after {word}"
    if previous not in _NAMES:
        return ""
    # A key that is a plain name takes no alias.
    if clause in _KEY_CLAUSES and earlier in (clause, "COMMA", "DOT") and following in _AFTER_KEY:
        return f"lacks a comma before {word}"
    # What follows an alias on its own line is another column, and no keyword that sqlglot does not know.
    is_column = clause == "SELECT" and earlier == "ALIAS" and following in ("ALIAS", "DOT", "COMMA", "FROM")
    if is_column and "\n" in sql[tokens[position - 1].end : tokens[position].start]:
        return f"lacks a comma before {word}"
    return ""


def _lacks_by(tokens: Sequence[Token], kinds: Sequence[str], position: int) -> bool:
    """Return True for a `group`, `order` or `partition` that starts a clause, and has no `by` after it."""
    word = tokens[position].text.lower()
    if word not in ("group", "order", "partition") or kinds[position] == "IDENTIFIER":
        return False
    if tokens[position + 1].text.lower() == "by":
        return False
    if (kinds[position - 2], kinds[position - 1]) == ("OVER", "L_PAREN"):
        return True
    # Elsewhere `partition` may be a name, and so may the other two where a name can start.
    return word != "partition" and kinds[position - 1] in _VALUES


def _make_fault(sql: str, tokens: Sequence[Token], position: int, problem: str) -> QueryFault:
    """Return a fault that is named after the nearest word at or before a token, by which its line can be found."""
    while position and not tokens[position].text.isidentifier():
        position -= 1
    token = tokens[position]
    line = line_at(sql, token.start)
    return QueryFault("syntax", problem, token.text, is_plain=True, line=line, problem=problem)
