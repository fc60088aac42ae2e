"""Finding the joins that an edit has moved off a unique key, so that they may give several rows for one.

A key is known to be unique from a `unique` test, from `dbt_utils.unique_combination_of_columns`, or from a
`primary_key` or `unique` constraint. The data may keep the new key unique all the same, so this is never a break.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.engines.comparison.values import constraints_of
from manifest_guard.findings import Source
from manifest_guard.impact.break_lines import LineClue, find_sources
from manifest_guard.manifest.entry import mapping, strings
from manifest_guard.sql import placeholders
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import UnreadableError

if TYPE_CHECKING:
    from manifest_guard.sql.lineage.join_keys import JoinKeys, JoinSide

# The argument that holds the columns, for each generic test of uniqueness.
_COLUMNS_OF_TEST = {"unique": "column_name", "unique_combination_of_columns": "combination_of_columns"}
_QUOTES = '"`[] '


class LostJoinKey(NamedTuple):
    """A join that matched a parent by a unique key, and no longer does."""

    unique_id: str
    parent: str
    old_key: Sequence[str]
    new_key: Sequence[str]
    """The parent's columns that the join now compares for equality, which may be none."""
    clue: LineClue
    source: Source | None = None
    """The place that the clue leads to. `locate_lost_join_keys` finds it."""


class _MatchedParent(NamedTuple):
    """A parent on one side of a join, with what the project says of the columns by which it is matched."""

    unique_id: str
    columns: Sequence[str]
    unique_key: Sequence[str]
    """A unique key that those columns cover. It is empty if there is none."""


def locate_lost_join_keys(
    joins: Iterable[LostJoinKey], project: SqlProject, files: ProjectFiles | None
) -> list[LostJoinKey]:
    """Return the joins in the order of their models, each with its line."""
    located = []
    for join in sorted(joins, key=lambda join: join.unique_id):
        [source] = find_sources(ModelCode(project, join.unique_id), [join.clue], files)
        located.append(join._replace(source=source))
    return located


def find_lost_join_keys(old: ModelCode, new: ModelCode) -> Iterator[LostJoinKey]:
    """Yield each join of an edited model that was on a unique key in the state, and is not now."""
    old_joins = _list_joins(old)
    if not old_joins:
        return
    new_joins = _list_joins(new)
    for join in new_joins:
        former = _find_former_join(join, new, new_joins, old, old_joins)
        if former is None:
            continue
        before, after = _match_parent(former.joined, old), _match_parent(join.joined, new)
        if after.unique_key:
            continue
        # A join from one row to many is as safe, as long as the earlier table is matched by its key.
        if not before.unique_key and former.other and join.other:
            before, after = _match_parent(former.other, old), _match_parent(join.other, new)
        is_same_join = (before.unique_id, before.columns) == (after.unique_id, after.columns)
        if not before.unique_key or after.unique_key or (is_same_join and set(before.unique_key) <= set(after.columns)):
            continue
        clue = LineClue(join.word, join.qualifier, join.line)
        yield LostJoinKey(new.unique_id, after.unique_id, before.unique_key, after.columns, clue)


def _list_joins(code: ModelCode) -> "list[JoinKeys]":
    """Return the joins to a parent in the first variant of a model's SQL, or none if that cannot be read."""
    if code.is_python or code.project.dialect is None:
        return []
    try:
        sql = code.best_rendering().variants[0].sql
        if len(placeholders.PARENT.findall(sql)) < 2 and "join" not in sql.lower():
            return []
        from manifest_guard.sql.lineage.join_keys import list_join_keys

        return list_join_keys(sql, code.project.dialect)
    except (UnreadableError, RecursionError):
        return []


def _find_former_join(
    join: "JoinKeys", new: ModelCode, new_joins: "Sequence[JoinKeys]", old: ModelCode, old_joins: "Sequence[JoinKeys]"
) -> "JoinKeys | None":
    """Return the old join that a new one stands for: the only one to its parent, or else the only one of its name."""
    parent = _find_parent(join.joined, new)
    before = [other for other in old_joins if _find_parent(other.joined, old) == parent]
    after = [other for other in new_joins if _find_parent(other.joined, new) == parent]
    if len(before) == len(after) == 1:
        # In another CTE and from another table, it is a new join, and the old one may only be out of sight.
        is_elsewhere = before[0].cte != join.cte and _find_other(before[0], old) != _find_other(join, new)
        return None if is_elsewhere else before[0]
    # A table with no alias goes by its placeholder, whose number may be another parent's on the other side.
    candidates = before if placeholders.PARENT.fullmatch(join.alias) else old_joins
    before = [other for other in candidates if (other.cte, other.alias) == (join.cte, join.alias)]
    after = [other for other in new_joins if (other.cte, other.alias) == (join.cte, join.alias)]
    return before[0] if len(before) == len(after) == 1 else None


def _find_parent(side: "JoinSide", code: ModelCode) -> str:
    """Return the unique id of the parent on one side of a join."""
    by_placeholder = {placeholders.parent(index): parent.unique_id for index, parent in enumerate(code.parents)}
    return by_placeholder.get(side.placeholder, "")


def _find_other(join: "JoinKeys", code: ModelCode) -> str:
    """Return the unique id of the parent that a join starts from, or "" if that is no parent."""
    return _find_parent(join.other, code) if join.other else ""


def _match_parent(side: "JoinSide", code: ModelCode) -> _MatchedParent:
    """Return the parent on one side of a join, with the first of its unique keys that the join covers."""
    parent = _find_parent(side, code)
    for key in _list_unique_keys(code.project, parent):
        if set(key) <= side.keys | side.fixed:
            return _MatchedParent(parent, sorted(side.keys), key)
    return _MatchedParent(parent, sorted(side.keys), ())


def _list_unique_keys(project: SqlProject, unique_id: str) -> list[list[str]]:
    """Return each set of columns that a test or a constraint says is unique in a node, in lower case."""
    if not project.has(unique_id):
        return []
    manifest = project.manifest
    keys = []
    for child in manifest.children.get(unique_id, ()):
        if not child.startswith("test.") or not project.has(child):
            continue
        test = mapping(manifest.entry(child).get("test_metadata"))
        if argument := _COLUMNS_OF_TEST.get(str(test.get("name"))):
            keys.append(strings(mapping(test.get("kwargs")).get(argument)))

    entry = manifest.entry(unique_id)
    for name, owner in [("", entry), *entry["columns"].items()]:
        for constraint in constraints_of(owner):
            if constraint.get("type") in ("primary_key", "unique"):
                keys.append([name] if name else strings(constraint.get("columns")))
    return [[name.strip(_QUOTES).lower() for name in key] for key in keys if key]
