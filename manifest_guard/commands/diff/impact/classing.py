"""The effect of a change on one node, with a phrase that says why."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from manifest_guard.commands.diff.impact.columns import ColumnChanges
from manifest_guard.commands.diff.impact.tables import Table
from manifest_guard.results.impact import Effect, NodeImpact
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.relations import Clause, Relation
from manifest_guard.words import some_of

_CLAUSES = {
    "values": "a VALUES list",
    "join": "a join",
    "filter": "the filter",
    "grouping": "the grouping",
    "distinct": "DISTINCT",
    "union": "a union",
    "order": "the ordering",
    "limit": "the limit",
    "unnest": "a function that may give several rows",
    "function": "a function that may aggregate",
    "key": "a key in its config",
}
_MOST_NAMED_BESIDE_ROWS = 3
_DOUBTS = {
    "opaque": "Jinja that was not understood may differ, or read what does",
    "rewriting": "a hook or its materialization may read what changed",
}


def namer(dialect: SqlDialect, *relations: Relation) -> Callable[[str], str]:
    return lambda key: dialect.shown(next((each.named[key][0].name for each in relations if key in each.named), key))


def classed(old: Table, new: Table, changes: ColumnChanges, name: Callable[[str], str]) -> NodeImpact:
    before, after = old.relation, new.relation
    has_same_rows = before.rows == after.rows
    impact = NodeImpact(
        "columns",
        [name(key) for key in changes.added],
        [name(key) for key in changes.removed],
        [name(key) for key in (changes.changed if has_same_rows else changes.retyped)],
        {name(key): name(other) for key, other in changes.renamed.items()},
    )
    phrases = column_phrases(impact, [name(key) for key in changes.retyped], changes.is_reordered)
    effect: Effect = "columns"
    if not has_same_rows:
        effect, phrase = _why_rows_differ(old, new)
        phrases.insert(0, phrase)
        others = [name(key) for key in changes.changed if key not in changes.retyped]
        if len(others) <= min(_MOST_NAMED_BESIDE_ROWS, len(after.named) // 2):  # else most differ through the rows
            phrases += column_phrases(NodeImpact(effect, changed=others))
    elif changes.unnamed_differ:
        effect = "columns" if before.has_known_width and after.has_known_width else "unknown"
        phrases.append(
            "a column with no name changed"
            if effect == "columns"
            else "columns that only the warehouse knows may differ"
        )
    elif list(before.items) == list(after.items):
        if new.query.trace.computed <= old.query.trace.computed:
            return NodeImpact("none")
        phrases.append("the same result, but it computes something new that could fail")
    return impact._replace(effect=effect, reason="; ".join(phrases) or "columns reordered")


def _why_rows_differ(old: Table, new: Table) -> tuple[Effect, str]:
    """The first clause that was rewritten, or else the first that differs: each later one differs because of it."""
    before, after = old.query.trace.clauses, new.query.trace.clauses
    differing = sorted([*_not_in(after, before), *_not_in(before, after)], key=lambda each: each[:2])
    is_rewritten, clause = next(((not is_kept, each) for is_kept, _, each in differing), (False, Clause("", 0)))
    if clause.kind in _DOUBTS:
        return "unknown", _DOUBTS[clause.kind]
    if old.query.first_build.rows == new.query.first_build.rows and old.query.relation.rows != new.query.relation.rows:
        return "rows", "rows: the code inside is_incremental() " + ("changed" if is_rewritten else "reads what changed")
    if clause.kind not in _CLAUSES:
        return "rows", "rows: the query changed"
    return "rows", f"rows: {_CLAUSES[clause.kind]} {'changed' if is_rewritten else 'depends on what changed'}"


def _not_in(clauses: list[Clause], others: list[Clause]) -> Iterator[tuple[bool, int, Clause]]:
    """Each with whether the others have its text, and its position."""
    digests, texts = {each.digest for each in others}, Counter((each.kind, each.written) for each in others)
    for position, clause in enumerate(clauses):
        texts[clause.kind, clause.written] -= 1
        if clause.digest not in digests:
            yield texts[clause.kind, clause.written] >= 0, position, clause


def column_phrases(impact: NodeImpact, retyped: Sequence[str] = (), is_reordered: bool = False) -> list[str]:
    phrases = [some_of([f"{old} renamed to {new}" for old, new in impact.renamed.items()])] if impact.renamed else []
    new_names = set(impact.renamed.values())
    for verb, names in (
        ("added", [each for each in impact.added if each not in new_names]),
        ("removed", [each for each in impact.removed if each not in impact.renamed]),
        ("retyped", retyped),
        ("changed", [each for each in impact.changed if each not in retyped]),
    ):
        if names:
            phrases.append(f"{'column' if len(names) == 1 else 'columns'} {some_of(names)} {verb}")
    return [*phrases, "columns reordered"] if is_reordered else phrases
