"""The words of a query as they were written, because sqlglot gives one tree for many texts that differ.

On T-SQL it reads both `real` and `float` as one type, and it rewrites formats and drops arguments. So the query is cut
into phrases, one for each item of a list and each condition, and the digest of an expression takes in the words of its
phrases. The words that no expression takes in decide the rows. No word is lost that way, whatever the tree keeps.
"""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from sqlglot import TokenType


def _token_types(names: str) -> frozenset[TokenType]:
    return frozenset(TokenType[name] for name in names.split())


# Each of these ends a phrase where no bracket encloses it. The tree is trusted for them.
_BOUNDARIES = _token_types(
    "COMMA WITH SELECT FROM JOIN ON USING WHERE GROUP_BY HAVING QUALIFY WINDOW ORDER_BY LIMIT UNION EXCEPT INTERSECT"
)
_JOIN_SIDES = _token_types("LEFT RIGHT FULL CROSS")
_QUANTIFIERS = _token_types("ALL DISTINCT")
_OPTIONAL = _token_types("ALIAS INNER OUTER DCOLON SEMICOLON")
_CONSTANTS = _token_types("NULL TRUE FALSE")
_OPENING = _token_types("L_PAREN L_BRACKET L_BRACE")
_CLOSING = _token_types("R_PAREN R_BRACKET R_BRACE")
_QUERY_STARTS = _token_types("SELECT WITH FROM")
_OPERAND = "operand"


class Phrases(NamedTuple):
    digests: list[int]
    """The digest of each phrase that holds more than names, in the order of the text."""
    places: dict[int, int]
    """For the start of each token in such a phrase, the position of that phrase in `digests`."""


class _Phrase:
    def __init__(self) -> None:
        self.words: list[str] = []
        self.starts: list[int] = []
        self.depth = 0
        """How many brackets are open in it."""


def phrases_of(sql: str, tokens: Sequence[Any], names: Set[int], aliases: Set[int]) -> Phrases:
    """`names` holds the start of each token that the tree has as a name, and `aliases` those that define one."""
    kinds = [TokenType.IDENTIFIER if token.start in names else token.token_type for token in tokens]
    kinds.append(TokenType.SEMICOLON)  # so that the first and the last token have a neighbour
    phrase = _Phrase()
    phrases = [phrase]
    around: list[_Phrase] = []  # the phrases that the open subqueries interrupt
    for position, token in enumerate(tokens):
        previous, kind, following = kinds[position - 1], kinds[position], kinds[position + 1]
        if kind is TokenType.L_PAREN and following in _QUERY_STARTS:
            around.append(phrase)
            phrases.append(phrase := _Phrase())
        elif kind is TokenType.R_PAREN and not phrase.depth and around:
            phrase = around.pop()
        elif not phrase.depth and _is_boundary(previous, kind, following):
            phrases.append(phrase := _Phrase())
        else:
            phrase.depth += (kind in _OPENING) - (kind in _CLOSING)
            phrase.starts.append(token.start)
            if token.start in names:
                if token.start not in aliases and previous is not TokenType.DOT:
                    phrase.words.append(_OPERAND)
            elif word := _word(sql, token, following):
                phrase.words.append(word)
    worded = [each for each in phrases if set(each.words) - {_OPERAND, ","}]
    places = {start: position for position, each in enumerate(worded) for start in each.starts}
    return Phrases([hash(tuple(each.words)) for each in worded], places)


def _is_boundary(previous: TokenType, kind: TokenType, following: TokenType) -> bool:
    if kind in _JOIN_SIDES:
        return following is not TokenType.L_PAREN  # `left(` is a call
    if kind in _QUANTIFIERS:
        return previous in _BOUNDARIES and (previous, kind) != (TokenType.GROUP_BY, TokenType.DISTINCT)
    return kind in _BOUNDARIES and (previous, kind) != (TokenType.DISTINCT, TokenType.FROM)


def _word(sql: str, token: Any, following: TokenType) -> str:
    """Return what a token that is no name adds to its phrase. Optional words and parentheses add nothing."""
    kind = token.token_type
    if kind in _OPTIONAL or kind is TokenType.L_PAREN or kind is TokenType.R_PAREN:
        return ""
    if kind is TokenType.DOT and following is TokenType.IDENTIFIER:
        return ""
    if kind in _CONSTANTS:
        return _OPERAND
    if kind is TokenType.NEQ:
        return "<>"
    if kind is TokenType.IDENTIFIER or kind.name.endswith("STRING"):
        return sql[token.start : token.end + 1]
    word = " ".join(token.text.lower().split())
    return "" if word == "cast" else word  # `cast(a as t)` is `a::t`
