"""Evaluates SQL in which unknown Jinja stands for a clause, or for columns with their commas.

In `select id from orders where id > 0 {{ more_filters() }}`, or `select {{ columns() }} id as a from orders`, a
placeholder stands where no name can. Such a placeholder is a gap. Without it the rest may parse, and still says
which columns the query reads.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from sqlglot import Token

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import LONGEST_SQL, tokenize
from manifest_guard.sql.lineage.queries import evaluate_sql
from manifest_guard.sql.placeholders import UNKNOWN_TEXT
from manifest_guard.sql.relations import Clause, QueryTrace, Relation, UnknownColumns, UnreadableError, digest

# These are names of sqlglot's token types. `START` is ours, for the start of the text.
_CLAUSES = ("SELECT", "FROM", "JOIN", "ON", "WHERE", "GROUP_BY", "HAVING", "QUALIFY", "ORDER_BY", "LIMIT")
_ENDS_OPERAND = re.compile(r"VAR|IDENTIFIER|\w*STRING|NUMBER|R_PAREN|NULL|TRUE|FALSE|END|DESC|ASC|START")
_STARTS_OPERAND = re.compile(r"VAR|IDENTIFIER|STRING|NUMBER|CASE|SELECT|WITH")


def evaluate_around_gaps(
    sql: str, dialect: SqlDialect, parents: Mapping[str, tuple[str, Relation]], trace: QueryTrace
) -> tuple[Relation, bool]:
    """Evaluate the query, dropping placeholders that will not parse. Return the relation, and whether any were dropped.

    If so, any edit but to comments and layout, and any change in a parent, may change the rows.
    """
    try:
        return evaluate_sql(sql, dialect, parents, trace), False
    except UnreadableError:
        if not UNKNOWN_TEXT.search(sql) or len(sql) > LONGEST_SQL:
            raise
        tokens = tokenize(sql, dialect)
        words = [token.text for token in tokens if token.text != ";"]
        if not words:
            raise
        if all(map(UNKNOWN_TEXT.fullmatch, words)):  # Macros write all of it, so it is read as one unknown table.
            return evaluate_sql(f"select * from {'_'.join(words)}", dialect, parents, trace), True
        gaps = _find_gaps(tokens)
        if not gaps:
            raise
    relation = evaluate_sql(_cut_out(sql, (tokens[position] for position in gaps)), dialect, parents, trace)

    kinds = [token.token_type.name for token in tokens]
    everything = digest(*kinds, *words, *(parent.whole for _, parent in parents.values()))
    trace.has_opaque = True
    trace.clauses.insert(0, Clause("opaque", everything))
    items = list(relation.items)
    if "SELECT" in gaps.values():
        items.append(UnknownColumns(everything))
    return Relation(digest(relation.rows, everything), items, exact=False, origins=relation.origins), True


def _find_gaps(tokens: Sequence[Token]) -> dict[int, str]:
    """Return the clause of each gap by its position. A gap stands next to an operand, with no operator between."""
    kinds = [token.token_type.name for token in tokens]
    gaps = {}
    open_clauses = [""]  # The current clause at each depth of parentheses.
    previous = "START"
    for position, (kind, following) in enumerate(zip(kinds, [*kinds[1:], ""], strict=True)):
        if kind == "VAR" and UNKNOWN_TEXT.fullmatch(tokens[position].text):
            lacks_comma = previous in ("COMMA", "SELECT", "WITH") and _STARTS_OPERAND.fullmatch(following)
            if lacks_comma or _ENDS_OPERAND.fullmatch(previous):
                gaps[position] = open_clauses[-1]
                continue
        previous = kind
        if kind in _CLAUSES:
            open_clauses[-1] = kind
        elif kind == "L_PAREN":
            open_clauses.append("")
        elif kind == "R_PAREN" and len(open_clauses) > 1:
            open_clauses.pop()
    return gaps


def _cut_out(sql: str, tokens: Iterable[Token]) -> str:
    """Return the SQL with a space in place of each of these tokens, which are in the order of the text."""
    pieces = []
    start = 0
    for token in tokens:
        pieces.append(sql[start : token.start])
        start = token.end + 1
    pieces.append(sql[start:])
    return " ".join(pieces)
