"""How the columns of two relations differ."""

from difflib import get_close_matches
from typing import NamedTuple

from manifest_guard.sql import placeholders
from manifest_guard.sql.relations import Column, Relation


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
