"""Evaluates SQL in which unknown Jinja stands for a clause, or for columns with their commas.

In `select id from orders where id > 0 {{ more_filters() }}`, or `select {{ columns() }} id as a from orders`, a
placeholder stands where no name can. Such a placeholder is a gap. Without it the rest may parse, and still says
which columns the query reads.
"""

import re
from collections.abc import Mapping, Sequence

from sqlglot import Token

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import LONGEST_SQL, tokenize
from manifest_guard.sql.lineage.queries import evaluate_sql
from manifest_guard.sql.placeholders import UNKNOWN_TEXT
from manifest_guard.sql.relations import (
    Clause,
    QueryFault,
    QueryTrace,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
)

# These are names of sqlglot's token types. `START` is ours, for the start of the text.
_CLAUSES = ("SELECT", "FROM", "JOIN", "ON", "WHERE", "GROUP_BY", "HAVING", "QUALIFY", "ORDER_BY", "LIMIT")
_AMONG_COLUMNS = "COLUMNS"
# A gap here cannot bring a table or a CTE. One among the columns is read as a column that may have any name.
_CLAUSES_THAT_DEFINE_NO_NAME = frozenset(
    (_AMONG_COLUMNS, "WHERE", "GROUP_BY", "HAVING", "QUALIFY", "ORDER_BY", "LIMIT")
)
_ENDS_OPERAND = re.compile(r"VAR|IDENTIFIER|\w*STRING|NUMBER|R_PAREN|NULL|TRUE|FALSE|END|DESC|ASC|START")
_STARTS_OPERAND = re.compile(r"VAR|IDENTIFIER|STRING|NUMBER|CASE|SELECT|WITH")


def evaluate_around_gaps(
    sql: str, dialect: SqlDialect, parents: Mapping[str, tuple[str, Relation]], trace: QueryTrace
) -> tuple[Relation, list[QueryFault]]:
    """Evaluate the query, around any placeholders that will not parse. Return its relation and its certain faults.

    With such a gap, any edit but to comments and layout, and any change in a parent, may change the rows.
    """
    earlier_faults = len(trace.faults)
    try:
        return evaluate_sql(sql, dialect, parents, trace), trace.faults[earlier_faults:]
    except UnreadableError:
        if not UNKNOWN_TEXT.search(sql) or len(sql) > LONGEST_SQL:
            raise
        tokens = tokenize(sql, dialect)
        words = [token.text for token in tokens if token.text != ";"]
        if not words:
            raise
        if all(map(UNKNOWN_TEXT.fullmatch, words)):  # Macros write all of it, so it is read as one unknown table.
            return evaluate_sql(f"select * from {'_'.join(words)}", dialect, parents, trace), []
        gaps = _find_gaps(tokens)
        if not gaps:
            raise
    relation = evaluate_sql(_close_gaps(sql, tokens, gaps), dialect, parents, trace)

    kinds = [token.token_type.name for token in tokens]
    everything = digest(*kinds, *words, *(parent.whole for _, parent in parents.values()))
    trace.has_opaque = True
    trace.clauses.insert(0, Clause("opaque", everything))
    if _CLAUSES_THAT_DEFINE_NO_NAME.issuperset(gaps.values()):
        # A gap may still be a `group by`, or another side of a union.
        faults = [fault for fault in trace.faults[earlier_faults:] if fault.kind in ("column", "guess")]
        return relation.with_rows(everything), faults
    items = list(relation.items)
    if "SELECT" in gaps.values():
        items.append(UnknownColumns(everything))
    return Relation(digest(relation.rows, everything), items, exact=False, origins=relation.origins), []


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
                is_column = open_clauses[-1] == "SELECT" and _is_whole_column(position, kinds)
                gaps[position] = _AMONG_COLUMNS if is_column else open_clauses[-1]
                continue
        previous = kind
        if kind in _CLAUSES:
            open_clauses[-1] = kind
        elif kind == "L_PAREN":
            open_clauses.append("")
        elif kind == "R_PAREN" and len(open_clauses) > 1:
            open_clauses.pop()
    return gaps


def _is_whole_column(position: int, kinds: Sequence[str]) -> bool:
    """Return True if a gap in a select list stands before or after a whole column, and not inside one."""
    ends_item = position + 1 == len(kinds) or kinds[position + 1] in ("COMMA", "FROM")
    return ends_item or kinds[position - 1] in ("COMMA", "SELECT")


def _close_gaps(sql: str, tokens: Sequence[Token], gaps: Mapping[int, str]) -> str:
    """Return the SQL with each gap made a column of its own if it stands among the columns, and left out otherwise."""
    pieces = []
    start = 0
    for position, clause in gaps.items():
        token = tokens[position]
        pieces.append(sql[start : token.start])
        if clause == _AMONG_COLUMNS and tokens[position - 1].token_type.name in ("COMMA", "SELECT"):
            pieces.append(f"{token.text},")
        elif clause == _AMONG_COLUMNS:
            pieces.append(f", {token.text}")
        start = token.end + 1
    pieces.append(sql[start:])
    return " ".join(pieces)
