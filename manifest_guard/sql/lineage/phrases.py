"""Keeps the words of a query as they were written, because sqlglot gives one tree for many texts that differ.

On T-SQL it reads both `real` and `float` as one type, and it rewrites formats and drops arguments. So the query is cut
into phrases, one for each item of a list and each condition, and the digest of an expression takes in the words of its
phrases. The words that no expression takes in decide the rows. No word is lost that way, whatever the tree keeps.

Names are left out, since the tree says what they mean. `select id, cast(a as real) as x from t where b > 1` has two
phrases with more than names in them: `operand real`, and `operand > 1`.
"""

from collections.abc import Sequence, Set
from typing import NamedTuple

from sqlglot import Token, TokenType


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
_QUOTED = frozenset(kind for kind in TokenType if kind is TokenType.IDENTIFIER or kind.name.endswith("STRING"))
# This word stands for any name, and for the constants above.
_OPERAND = "operand"


class Phrases(NamedTuple):
    """The phrases of one query, and which of them each token belongs to."""

    digests: list[int]
    """The digest of each phrase that holds more than names, in the order of the text."""
    places: dict[int, int]
    """For the start of each token in such a phrase, the position of that phrase in `digests`."""


class _Phrase:
    """A phrase that is being read."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self.starts: list[int] = []
        self.depth = 0
        """How many brackets are open in it."""


def split_phrases(sql: str, tokens: Sequence[Token], name_starts: Set[int], alias_starts: Set[int]) -> Phrases:
    """Cut a query into phrases.

    `name_starts` has the start of each token that the tree has as a name, and `alias_starts` those that define one.
    """
    # A keyword that is used as a name ends no phrase.
    kinds = [TokenType.IDENTIFIER if token.start in name_starts else token.token_type for token in tokens]
    kinds.append(TokenType.SEMICOLON)  # This gives the first and the last token a neighbour.
    phrase = _Phrase()
    phrases = [phrase]
    interrupted: list[_Phrase] = []  # Each of these goes on when the subquery inside it ends.
    for position, token in enumerate(tokens):
        previous, kind, following = kinds[position - 1], kinds[position], kinds[position + 1]
        if kind is TokenType.L_PAREN and following in _QUERY_STARTS:
            interrupted.append(phrase)
            phrase = _Phrase()
            phrases.append(phrase)
        elif kind is TokenType.R_PAREN and not phrase.depth and interrupted:
            phrase = interrupted.pop()
        elif not phrase.depth and _is_boundary(previous, kind, following):
            phrase = _Phrase()
            phrases.append(phrase)
        else:
            if kind in _OPENING:
                phrase.depth += 1
            elif kind in _CLOSING:
                phrase.depth -= 1
            phrase.starts.append(token.start)
            if token.start in name_starts:
                # `o.amount` is one operand, and an alias is none.
                if token.start not in alias_starts and previous is not TokenType.DOT:
                    phrase.words.append(_OPERAND)
            elif word := _normalize_word(sql, token, following):
                phrase.words.append(word)
    worded = [phrase for phrase in phrases if set(phrase.words) - {_OPERAND, ","}]
    places = {start: position for position, phrase in enumerate(worded) for start in phrase.starts}
    return Phrases([hash(tuple(phrase.words)) for phrase in worded], places)


def _is_boundary(previous: TokenType, kind: TokenType, following: TokenType) -> bool:
    """Return True if a token ends a phrase, and belongs to none."""
    if kind in _JOIN_SIDES:
        return following is not TokenType.L_PAREN  # `left(` is a call.
    if kind in _QUANTIFIERS:  # The tree keeps `select distinct`, but loses `group by distinct`.
        return previous in _BOUNDARIES and (previous, kind) != (TokenType.GROUP_BY, TokenType.DISTINCT)
    # The `from` of `is distinct from` starts no clause.
    return kind in _BOUNDARIES and (previous, kind) != (TokenType.DISTINCT, TokenType.FROM)


def _normalize_word(sql: str, token: Token, following: TokenType) -> str:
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
    if kind in _QUOTED:
        return sql[token.start : token.end + 1]
    word = " ".join(token.text.lower().split())
    if word == "cast":  # `cast(a as t)` is `a::t`.
        return ""
    return word
