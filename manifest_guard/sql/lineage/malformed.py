"""Finds the slips of typing that no warehouse accepts, from a text's tokens alone.

That sqlglot cannot parse a text proves nothing, since it may not know the syntax. These slips are certain all the same.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import Token

from manifest_guard.sql.relations import QueryFault

TWO_COMMAS = "has two commas in a row"
# These are names of sqlglot's token types.
_NAMES = ("VAR", "IDENTIFIER")
_OPENERS = ("L_PAREN", "L_BRACKET", "L_BRACE")
_CLOSERS = ("R_PAREN", "R_BRACKET", "R_BRACE")
_KEY_CLAUSES = ("GROUP_BY", "ORDER_BY", "PARTITION_BY")
_CLAUSES = ("WITH", "SELECT", "FROM", "WHERE", "HAVING", "QUALIFY", "LIMIT", "WINDOW", *_KEY_CLAUSES)
_AFTER_KEY = ("COMMA", "DOT", "R_PAREN", "ASC", "DESC", "ORDER_BY", "HAVING", "QUALIFY", "LIMIT", "UNION", "EOF")


@dataclass
class _Level:
    """One depth of brackets."""

    start: int
    """The position of its opening bracket among the tokens."""
    clause: str = ""
    open_case: int | None = None
    """The position of its outermost `case` that has no `end` yet."""
    case_depth: int = 0


def find_malformed_places(sql: str, tokens: Sequence[Token]) -> Iterator[QueryFault]:
    """Yield a fault for each bracket or `case` that is not closed, each lost `by`, and each lost or doubled comma."""
    kinds = [*(token.token_type.name for token in tokens), "EOF"]
    levels = [_Level(0)]
    for position, kind in enumerate(kinds[:-1]):
        level = levels[-1]
        # After these, a keyword is a name.
        is_keyword = position == 0 or kinds[position - 1] not in ("DOT", "ALIAS", "COLON")
        if kind in _OPENERS:
            levels.append(_Level(position))
        elif kind in _CLOSERS and len(levels) == 1:
            yield _make_fault(sql, tokens, position, "closes a bracket that is not open")
        elif kind in _CLOSERS:
            levels.pop()
            if level.open_case is not None:
                yield _make_fault(sql, tokens, level.open_case, "has a CASE with no END")
        elif kind == "CASE" and is_keyword and "WHEN" in kinds[position + 1 : position + 50]:
            if not level.case_depth:
                level.open_case = position
            level.case_depth += 1
        elif kind == "END" and level.case_depth:
            level.case_depth -= 1
            if not level.case_depth:
                level.open_case = None
        elif kind in _CLAUSES and is_keyword:
            level.clause = kind
        elif _lacks_by(tokens, kinds, position):
            yield _make_fault(sql, tokens, position, f"lacks BY after {tokens[position].text.upper()}")
        elif problem := _check_comma(sql, tokens, kinds[position - 2 : position + 3], position, level.clause):
            yield _make_fault(sql, tokens, position, problem)

    if len(levels) > 1:
        yield _make_fault(sql, tokens, levels[-1].start, "has a bracket that is never closed")
    elif levels[0].open_case is not None:
        yield _make_fault(sql, tokens, levels[0].open_case, "has a CASE with no END")


def _lacks_by(tokens: Sequence[Token], kinds: Sequence[str], position: int) -> bool:
    """Return True for a `group`, `order` or `partition` that starts a clause, and has a key straight after it."""
    word = tokens[position].text.lower()
    if word not in ("group", "order", "partition") or kinds[position] not in ("VAR", "PARTITION") or position < 2:
        return False
    if kinds[position + 1] not in (*_NAMES, "NUMBER", "ALL") or tokens[position + 1].text.lower() == "by":
        return False
    if kinds[position - 2 : position] == ["OVER", "L_PAREN"]:
        return True
    # Elsewhere `partition` may be a name, and so may the other two where a name can start.
    return word != "partition" and kinds[position - 1] in (*_NAMES, "NUMBER", "STRING", "R_PAREN")


def _check_comma(sql: str, tokens: Sequence[Token], around: Sequence[str], position: int, clause: str) -> str:
    """Return what is wrong with the commas at a token, or "". `around` holds its type, and two more on each side."""
    if len(around) < 4:
        return ""
    earlier, previous, kind, following, *rest = around
    if clause and kind == previous == "COMMA":
        return TWO_COMMAS
    if kind not in _NAMES:
        return ""
    if clause == "WITH" and previous == "R_PAREN" and following == "ALIAS" and rest == ["L_PAREN"]:
        return f"lacks a comma before {tokens[position].text}"
    # A key that is a plain name takes no alias.
    follows_key = earlier in (clause, "COMMA", "DOT") and previous in _NAMES
    if clause in _KEY_CLAUSES and follows_key and following in _AFTER_KEY:
        return f"lacks a comma before {tokens[position].text}"
    # What follows an alias on its own line is another column, and no keyword that sqlglot does not know.
    follows_alias = earlier == "ALIAS" and previous in _NAMES
    is_on_own_line = "\n" in sql[tokens[position - 1].end : tokens[position].start]
    if clause == "SELECT" and follows_alias and is_on_own_line and following in ("ALIAS", "DOT", "COMMA", "FROM"):
        return f"lacks a comma before {tokens[position].text}"
    return ""


def _make_fault(sql: str, tokens: Sequence[Token], position: int, problem: str) -> QueryFault:
    """Return a fault that is named after the nearest word at or before a token, by which its line can be found."""
    while position and not tokens[position].text.isidentifier():
        position -= 1
    token = tokens[position]
    line = sql[sql.rfind("\n", 0, token.start) + 1 : token.start + 200].partition("\n")[0]
    return QueryFault("syntax", problem, token.text, is_plain=True, line=line, problem=problem)
