"""How a node's new table differs from its old one: in which columns, with what effect, and in what words.

`find_column_changes` compares two relations column by column, and `describe_impact` turns that into an impact.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from manifest_guard.results.impact import Effect, NodeImpact, Phrase
from manifest_guard.results.sentences import as_code, list_code, list_some, say
from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.model_tables import ModelTable
from manifest_guard.sql.relations import Clause, Column, Relation

# What a reason calls each kind of clause that decides rows.
_CLAUSE_NAMES = {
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
# The kinds of clause that stand for code which was not read. A difference in one has an unknown effect.
_UNREAD_CLAUSE_REASONS = {
    "opaque": "Jinja that was not understood may differ, or read what does",
    "hidden": "its Jinja may differ, or read what does, in a way that its SQL does not show",
    "rewriting": "a hook or its materialization may read what changed",
}
# Where the rows differ, more changed columns than this most likely differ through the rows, and are not named.
_MOST_NAMED_BESIDE_ROWS = 3

# difflib is slow on long names and long lists, so the search for a similar name is bounded.
_LONGEST_COMPARED_NAME = 100
_MOST_COMPARED_NAMES = 200
_LEAST_SIMILARITY = 0.75

ColumnNamer = Callable[[str], str]
"""Gives a column's name as people write it, from its key."""


class ColumnChanges(NamedTuple):
    """The differences between the columns of two relations. Each column is given by its key."""

    added: list[str]
    removed: list[str]
    changed: list[str]
    """Those in both whose values or spelling may differ."""
    renamed: dict[str, str]
    """From a removed column to the added one that has the same definition."""
    retyped: list[str]
    is_reordered: bool
    unnamed_differ: bool
    """Whether the columns whose names are not known, such as a source's under `*`, are other ones."""


class _DifferingClause(NamedTuple):
    """A clause of one query whose digest the other query lacks."""

    has_same_text: bool
    """Whether the other query has its text all the same, so that it differs only in what it reads."""
    position: int
    kind: str


def find_column_changes(old: Relation, new: Relation) -> ColumnChanges:
    """Compare the columns of two relations."""
    added, removed, changed, retyped = [], [], [], []
    has_as_many_unknowns = len(old.unknown_runs) == len(new.unknown_runs)
    old_columns, new_columns = old.named, new.named
    for key in old_columns | new_columns:
        before, after = old_columns.get(key), new_columns.get(key)
        if before == after:
            continue
        if before and after:
            old_definitions = [(column.name, column.digest) for column in before]
            new_definitions = [(column.name, column.digest) for column in after]
            if old_definitions != new_definitions:
                changed.append(key)
            if _is_retyped(before[0], after[0]):
                retyped.append(key)
            continue

        # Only one relation names the column, but the other may have it under a `*`.
        naming, other = (old, new) if before else (new, old)
        guesses = other.guess_digests(key)
        if not has_as_many_unknowns and guesses == [naming.named[key][0].digest]:
            continue  # The `*` was written out.
        if guesses and any(key in unknown.without for unknown in naming.unknown_runs):
            changed.append(key)  # It takes the place of one of the columns of `*`.
        elif before:
            removed.append(key)
        else:
            added.append(key)

    if has_as_many_unknowns:
        removed += _find_excluded_from_star(new, other=old)
        added += _find_excluded_from_star(old, other=new)
    renamed = _find_renames(old, new, removed, added)
    return ColumnChanges(
        added=added,
        removed=removed,
        changed=changed,
        renamed=renamed,
        retyped=retyped,
        is_reordered=has_as_many_unknowns and _is_reordered(old, new, renamed),
        unnamed_differ=[unknown.digest for unknown in old.unknown_runs]
        != [unknown.digest for unknown in new.unknown_runs],
    )


def _is_retyped(old: Column, new: Column) -> bool:
    """Return True if the SQL shows that the column has another type. A type that is not known is no difference."""
    if old.type == new.type:
        return False
    if old.family and new.family and old.family != new.family:
        return True
    if (placeholders.TYPE in old.type) != (placeholders.TYPE in new.type):  # The adapter may spell the very same type.
        return False
    # A type's exact name follows its family, after a colon.
    return ":" in old.type and ":" in new.type and old.type.lower() != new.type.lower()


def _find_excluded_from_star(relation: Relation, other: Relation) -> list[str]:
    """Return the columns that neither relation names, and that only `relation` leaves out, as by `* except (a)`."""
    excluded = {key for unknown in relation.unknown_runs for key in unknown.without if key not in other.named}
    return sorted(key for key in excluded if relation.lacks(key) and not other.lacks(key))


def _find_renames(old: Relation, new: Relation, removed: list[str], added: list[str]) -> dict[str, str]:
    """Match removed columns to added ones of the same definition. Of several alike, only the first is matched."""
    added_by_digest = {new.named[key][0].digest: key for key in reversed(added) if key in new.named}
    renames = {}
    for key in removed:
        if key in old.named:
            new_key = added_by_digest.pop(old.named[key][0].digest, None)
            if new_key:
                renames[key] = new_key
    return renames


def _is_reordered(old: Relation, new: Relation, renamed: dict[str, str]) -> bool:
    """Return True if the columns that both relations have, renamed or not, stand in another order."""
    new_keys = {key: key for key in old.named.keys() & new.named.keys()} | renamed
    return _list_in_order(old, new_keys) != _list_in_order(new, {key: key for key in new_keys.values()})


def _list_in_order(relation: Relation, labels: dict[str, str]) -> list[str]:
    """Return the label of each column whose key has one, and "*" for each run of unknown columns."""
    order = []
    for item in relation.items:
        if not isinstance(item, Column):
            # A column that took the place of an unknown one is listed first, but stands somewhere among them.
            order.append(" ".join(["*", *sorted(labels[key] for key in item.replaced if key in labels)]))
        elif label := labels.get(item.key):
            order.append(label)
    return order


def has_other_shape(old: Relation, new: Relation) -> bool:
    """Return True if the names, order or types of the columns differ, which is all that can make a reader fail."""
    return _read_shape(old) != _read_shape(new)


def _read_shape(relation: Relation) -> list[object]:
    """Return each column's key and type, and for unknown columns what decides their names."""
    shape: list[object] = []
    for item in relation.items:
        if isinstance(item, Column):
            shape.append((item.key, item.type))
        else:
            shape.append((item.holder, item.without))
    return shape


def guess_new_name(key: str, changes: ColumnChanges, old: Relation, new: Relation) -> str | None:
    """Return the key of the added column that most likely replaces a removed one, or None.

    That is one with the same definition, or else the only new column if it has the same place, or else a similar name.
    """
    if key in changes.renamed:
        return changes.renamed[key]
    taken = set(changes.renamed.values())
    candidates = [added for added in changes.added if added not in taken]
    is_only_candidate = len(candidates) == len(changes.removed) == 1
    if is_only_candidate and _find_position(key, old) == _find_position(candidates[0], new):
        return candidates[0]
    return find_similar_name(key, candidates)


def find_similar_name(key: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that is spelled most like the key, or None if none is close."""
    shortened = [candidate[:_LONGEST_COMPARED_NAME] for candidate in islice(candidates, _MOST_COMPARED_NAMES)]
    matches = get_close_matches(key[:_LONGEST_COMPARED_NAME], shortened, n=1, cutoff=_LEAST_SIMILARITY)
    return matches[0] if matches else None


def _find_position(key: str, relation: Relation) -> int | None:
    for position, item in enumerate(relation.items):
        if isinstance(item, Column) and item.key == key:
            return position
    return None


def make_column_namer(dialect: SqlDialect, *relations: Relation) -> ColumnNamer:
    """Return a function that spells a column as the first of these relations that has it does."""

    def spell(key: str) -> str:
        for relation in relations:
            if key in relation.named:
                return dialect.display_name(relation.named[key][0].name)
        return dialect.display_name(key)

    return spell


def describe_impact(old: ModelTable, new: ModelTable, changes: ColumnChanges, spell: ColumnNamer) -> NodeImpact:
    """Return the effect of going from the old table to the new one, with the columns that differ and the reason."""
    before, after = old.relation, new.relation
    has_same_rows = before.rows == after.rows
    # Over other rows any column may hold other values, so only another type is worth listing.
    changed = changes.changed if has_same_rows else changes.retyped
    impact = NodeImpact(
        "columns",
        added=[spell(key) for key in changes.added],
        removed=[spell(key) for key in changes.removed],
        changed=[spell(key) for key in changed],
        renamed={spell(old_key): spell(new_key) for old_key, new_key in changes.renamed.items()},
    )
    retyped = [spell(key) for key in changes.retyped]
    phrases = describe_columns(impact, retyped=retyped, is_reordered=changes.is_reordered)

    effect: Effect = "columns"
    if not has_same_rows:
        effect, cause = _explain_other_rows(old, new)
        phrases.insert(0, cause)
        retyped_keys = set(changes.retyped)
        others = [spell(key) for key in changes.changed if key not in retyped_keys]
        if len(others) <= min(_MOST_NAMED_BESIDE_ROWS, len(after.named) // 2):
            phrases += describe_columns(NodeImpact(effect, changed=others))
    elif changes.unnamed_differ:
        if before.has_known_width and after.has_known_width:
            phrases.append(Phrase("a column with no name changed"))
        else:
            effect = "unknown"
            phrases.append(Phrase("columns that only the warehouse knows may differ"))
    elif list(before.items) == list(after.items):
        if new.query.trace.computed <= old.query.trace.computed:
            return NodeImpact("none")
        phrases.append(Phrase("the same result, but it computes something new that could fail"))
    return impact._replace(effect=effect, phrases=phrases or [Phrase("columns reordered")])


def describe_columns(impact: NodeImpact, *, retyped: Sequence[str] = (), is_reordered: bool = False) -> list[Phrase]:
    """Return a phrase for each way in which the impact's columns differ, such as "columns a and b added"."""
    phrases = []
    if impact.renamed:
        renames = [say("{} renamed to {}", as_code(old), as_code(new)) for old, new in impact.renamed.items()]
        phrases.append(Phrase(list_some(renames)))
    new_names, retyped_names = set(impact.renamed.values()), set(retyped)
    for verb, names in (
        ("added", [name for name in impact.added if name not in new_names]),
        ("removed", [name for name in impact.removed if name not in impact.renamed]),
        ("retyped", retyped),
        ("changed", [name for name in impact.changed if name not in retyped_names]),
    ):
        if names:
            phrases.append(Phrase(say("{} {}", name_columns(names), verb)))
    if is_reordered:
        phrases.append(Phrase("columns reordered"))
    return phrases


def name_columns(names: Sequence[str]) -> str:
    """Return words such as "column a" or "columns a and b"."""
    noun = "column" if len(names) == 1 else "columns"
    return say("{} {}", noun, list_code(names))


def _explain_other_rows(old: ModelTable, new: ModelTable) -> tuple[Effect, Phrase]:
    """Return the effect on a table whose rows differ, and a phrase that names the clause behind it."""
    before, after = old.query.trace.clauses, new.query.trace.clauses
    differing = [*_find_differing_clauses(after, before), *_find_differing_clauses(before, after)]
    kind, is_reworded = "", False
    if differing:
        # Blame the first clause with other text, or else the first that differs: each later one differs through it.
        blamed = min(differing, key=lambda clause: (clause.has_same_text, clause.position))
        kind = blamed.kind
        is_reworded = not blamed.has_same_text

    if kind in _UNREAD_CLAUSE_REASONS:
        return "unknown", Phrase(_UNREAD_CLAUSE_REASONS[kind])
    has_same_first_build = old.query.first_build.rows == new.query.first_build.rows
    if has_same_first_build and old.query.relation.rows != new.query.relation.rows:
        verb = "changed" if is_reworded else "reads what changed"
        return "rows", Phrase(f"the code inside is_incremental() {verb}", is_about_rows=True)
    if kind not in _CLAUSE_NAMES:
        return "rows", Phrase("the query changed", is_about_rows=True)
    verb = "changed" if is_reworded else "depends on what changed"
    return "rows", Phrase(f"{_CLAUSE_NAMES[kind]} {verb}", is_about_rows=True)


def _find_differing_clauses(clauses: list[Clause], others: list[Clause]) -> Iterator[_DifferingClause]:
    """Yield each of the clauses whose digest is not among the others'."""
    digests = {clause.digest for clause in others}
    # Texts are counted, so that a second copy of a clause is new text.
    unmatched_texts = Counter((clause.kind, clause.written) for clause in others)
    for position, clause in enumerate(clauses):
        unmatched_texts[clause.kind, clause.written] -= 1
        if clause.digest not in digests:
            has_same_text = unmatched_texts[clause.kind, clause.written] >= 0
            yield _DifferingClause(has_same_text, position, clause.kind)
