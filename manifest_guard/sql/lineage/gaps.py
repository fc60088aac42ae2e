"""SQL in which unknown Jinja stands for a clause, or for columns with their commas. The rest still names columns."""

import re
from collections.abc import Mapping

from manifest_guard.sql.dialects import Dialect
from manifest_guard.sql.lineage.parsing import LONGEST_SQL, tokens_of
from manifest_guard.sql.lineage.queries import evaluate
from manifest_guard.sql.placeholders import UNKNOWN_TEXT
from manifest_guard.sql.relations import Clause, Relation, Rest, Trace, digest
from manifest_guard.sql.unreadable import UnreadableError

_CLAUSES = ("SELECT", "FROM", "JOIN", "ON", "WHERE", "GROUP_BY", "HAVING", "QUALIFY", "ORDER_BY", "LIMIT")
_ENDS_OPERAND = re.compile(r"VAR|IDENTIFIER|\w*STRING|NUMBER|R_PAREN|NULL|TRUE|FALSE|END|DESC|ASC|START")
_STARTS_OPERAND = re.compile(r"VAR|IDENTIFIER|STRING|NUMBER|CASE|SELECT|WITH")


def evaluate_around_gaps(
    sql: str, dialect: Dialect, parents: Mapping[str, tuple[str, Relation]], trace: Trace
) -> tuple[Relation, bool]:
    """Also whether something was left out. Then any edit but to comments and layout may change the rows."""
    try:
        return evaluate(sql, dialect, parents, trace), False
    except UnreadableError:
        if not UNKNOWN_TEXT.search(sql) or len(sql) > LONGEST_SQL:
            raise
        tokens = tokens_of(sql, dialect.name)
        words = [token.text for token in tokens if token.text != ";"]
        if not words:
            raise
        if all(map(UNKNOWN_TEXT.fullmatch, words)):
            return evaluate(f"select * from {'_'.join(words)}", dialect, parents, trace), True
        kinds = [token.token_type.name for token in tokens]
        gaps = _gaps(kinds, [bool(UNKNOWN_TEXT.fullmatch(token.text)) for token in tokens])
        if not gaps:
            raise
    starts, ends = [0, *(tokens[at].end + 1 for at in gaps)], [*(tokens[at].start for at in gaps), len(sql)]
    relation = evaluate(
        " ".join(sql[start:end] for start, end in zip(starts, ends, strict=True)), dialect, parents, trace
    )
    text = digest(*kinds, *words, *(parent.whole for _, parent in parents.values()))
    trace.has_opaque = True
    trace.clauses.insert(0, Clause("opaque", text))
    more = [Rest(text)] if "SELECT" in gaps.values() else []
    return Relation(digest(relation.rows, text), [*relation.items, *more], False, relation.origins), True


def _gaps(kinds: list[str], is_unknown: list[bool]) -> dict[int, str]:
    """The placeholders that stand next to an operand, with no operator between, each with its clause."""
    gaps, clauses, previous = {}, [""], "START"
    for at, (kind, following) in enumerate(zip(kinds, [*kinds[1:], ""], strict=True)):
        is_in_list = previous in ("COMMA", "SELECT", "WITH") and _STARTS_OPERAND.fullmatch(following)
        if kind == "VAR" and is_unknown[at] and (_ENDS_OPERAND.fullmatch(previous) or is_in_list):
            gaps[at] = clauses[-1]
            continue
        previous = kind
        if kind in _CLAUSES:
            clauses[-1] = kind
        elif kind == "L_PAREN":
            clauses.append("")
        elif kind == "R_PAREN" and len(clauses) > 1:
            clauses.pop()
    return gaps
