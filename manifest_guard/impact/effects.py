"""The effect of a change on one node, with a phrase that says why."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from manifest_guard.results.impact import Effect, NodeImpact, Phrase
from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.model_tables import ModelTable
from manifest_guard.sql.relations import Clause, Column, Relation
from manifest_guard.words import join_some

# How the columns of two relations differ.


class ColumnChanges(NamedTuple):
    """Each by its key."""

    added: list[str]
    removed: list[str]
    changed: list[str]
    renamed: dict[str, str]
    retyped: list[str]
    is_reordered: bool
    unnamed_differ: bool
    """Whether those under `*`, or without a name, are other ones."""


def column_changes(old: Relation, new: Relation) -> ColumnChanges:
    added: list[str] = []
    removed: list[str] = []
    changed, retyped = [], []
    has_same_rests = len(old.rests) == len(new.rests)
    for key in {**old.named, **new.named}:
        before, after = old.named.get(key), new.named.get(key)
        if before and after:
            if [each[1:3] for each in before] != [each[1:3] for each in after]:
                changed.append(key)
            if _is_retyped(before[0], after[0]):
                retyped.append(key)
            continue
        has, lacks = (old, new) if before else (new, old)
        guesses = lacks.guesses(key)
        if guesses and not has_same_rests and guesses == [has.named[key][0].digest]:  # `*` was written out
            continue
        if guesses and any(key in rest.without for rest in has.rests):  # it stands in for one of `*`
            changed.append(key)
        else:
            (removed if before else added).append(key)
    if has_same_rests:
        named = old.named.keys() | new.named.keys()
        removed += sorted(
            {key for rest in new.rests for key in rest.without - named if new.lacks(key) and not old.lacks(key)}
        )
        added += sorted(
            {key for rest in old.rests for key in rest.without - named if old.lacks(key) and not new.lacks(key)}
        )
    renamed = _renames(old, new, removed, added)
    kept = {key: key for key in old.named.keys() & new.named.keys()} | renamed
    orders = _order(old, kept), _order(new, {key: key for key in kept.values()})
    unnamed_differ = [rest.digest for rest in old.rests] != [rest.digest for rest in new.rests]
    return ColumnChanges(
        added, removed, changed, renamed, retyped, has_same_rests and orders[0] != orders[1], unnamed_differ
    )


def likely_rename(key: str, changes: ColumnChanges, old: Relation, new: Relation) -> str | None:
    """The same definition, a similar name, or the only new column and in the same place."""
    if key in changes.renamed:
        return changes.renamed[key]
    candidates = [each for each in changes.added if each not in changes.renamed.values()]
    if len(candidates) == len(changes.removed) == 1 and _position(key, old) == _position(candidates[0], new):
        return candidates[0]
    return similar_name(key, candidates)


def similar_name(key: str, candidates: list[str]) -> str | None:
    return next(iter(get_close_matches(key[:100], [each[:100] for each in candidates[:200]], 1, 0.75)), None)


def layout_of(relation: Relation) -> list[object]:
    """All that can make a reader fail."""
    return [
        (item.key, item.type) if isinstance(item, Column) else (item.holder, item.without) for item in relation.items
    ]


def _is_retyped(old: Column, new: Column) -> bool:
    if old.family and new.family and old.family != new.family:
        return True
    if (placeholders.TYPE in old.type) != (placeholders.TYPE in new.type):  # The adapter may spell the very same type.
        return False
    return ":" in old.type and ":" in new.type and old.type.lower() != new.type.lower()


def _renames(old: Relation, new: Relation, removed: list[str], added: list[str]) -> dict[str, str]:
    by_digest = {new.named[key][0].digest: key for key in reversed(added) if key in new.named}
    found = {key: by_digest.pop(old.named[key][0].digest, None) for key in removed if key in old.named}
    return {key: name for key, name in found.items() if name}


def _order(relation: Relation, kept: dict[str, str]) -> list[str]:
    keys = (kept.get(item.key) if isinstance(item, Column) else "*" for item in relation.items)
    return [key for key in keys if key]


def _position(key: str, relation: Relation) -> int | None:
    return next((at for at, item in enumerate(relation.items) if isinstance(item, Column) and item.key == key), None)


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


def classed(old: ModelTable, new: ModelTable, changes: ColumnChanges, name: Callable[[str], str]) -> NodeImpact:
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
        if effect == "columns":
            phrases.append(Phrase("a column with no name changed"))
        else:
            phrases.append(Phrase("columns that only the warehouse knows may differ"))
    elif list(before.items) == list(after.items):
        if new.query.trace.computed <= old.query.trace.computed:
            return NodeImpact("none")
        phrases.append(Phrase("the same result, but it computes something new that could fail"))
    return impact._replace(effect=effect, phrases=phrases or [Phrase("columns reordered")])


def _why_rows_differ(old: ModelTable, new: ModelTable) -> tuple[Effect, Phrase]:
    """The first clause that was rewritten, or else the first that differs: each later one differs because of it."""
    before, after = old.query.trace.clauses, new.query.trace.clauses
    differing = sorted([*_not_in(after, before), *_not_in(before, after)], key=lambda each: each[:2])
    is_rewritten, clause = next(((not is_kept, each) for is_kept, _, each in differing), (False, Clause("", 0)))
    if clause.kind in _DOUBTS:
        return "unknown", Phrase(_DOUBTS[clause.kind])
    if old.query.first_build.rows == new.query.first_build.rows and old.query.relation.rows != new.query.relation.rows:
        verb = "changed" if is_rewritten else "reads what changed"
        return "rows", Phrase(f"the code inside is_incremental() {verb}", is_about_rows=True)
    if clause.kind not in _CLAUSES:
        return "rows", Phrase("the query changed", is_about_rows=True)
    verb = "changed" if is_rewritten else "depends on what changed"
    return "rows", Phrase(f"{_CLAUSES[clause.kind]} {verb}", is_about_rows=True)


def _not_in(clauses: list[Clause], others: list[Clause]) -> Iterator[tuple[bool, int, Clause]]:
    """Each with whether the others have its text, and its position."""
    digests, texts = {each.digest for each in others}, Counter((each.kind, each.written) for each in others)
    for position, clause in enumerate(clauses):
        texts[clause.kind, clause.written] -= 1
        if clause.digest not in digests:
            yield texts[clause.kind, clause.written] >= 0, position, clause


def column_phrases(impact: NodeImpact, retyped: Sequence[str] = (), is_reordered: bool = False) -> list[Phrase]:
    phrases = [join_some([f"{old} renamed to {new}" for old, new in impact.renamed.items()])] if impact.renamed else []
    new_names = set(impact.renamed.values())
    for verb, names in (
        ("added", [each for each in impact.added if each not in new_names]),
        ("removed", [each for each in impact.removed if each not in impact.renamed]),
        ("retyped", retyped),
        ("changed", [each for each in impact.changed if each not in retyped]),
    ):
        if names:
            phrases.append(f"{'column' if len(names) == 1 else 'columns'} {join_some(names)} {verb}")
    if is_reordered:
        phrases.append("columns reordered")
    return [Phrase(text) for text in phrases]
