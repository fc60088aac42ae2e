"""Evaluates a `from` clause: it fills the scope with tables, and gives the digest of the joined rows."""

from functools import lru_cache

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.expressions import digest_other_arguments, evaluate_expression
from manifest_guard.sql.lineage.inputs import name_inputs, note_deciders
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import SqlNode
from manifest_guard.sql.lineage.references import resolve_in_table, resolve_missing
from manifest_guard.sql.lineage.scope import Scope, ScopedTable
from manifest_guard.sql.lineage.tables import evaluate_from_item
from manifest_guard.sql.relations import (
    Clause,
    Column,
    Item,
    Relation,
    UnknownColumns,
    UnreadableError,
    derive_holder,
    digest,
    drop_columns,
    mark_as_guessed,
    tag_items,
)

_MOST_TABLES = 300
# These joins only choose rows of the left side, and add no columns.
_FILTERING_JOINS = ("SEMI", "ANTI")
_READ_BY_JOIN = ("this", "on", "side", "kind", "method", "using")


def read_from_clause(select: SqlNode, scope: Scope) -> int:
    """Add the tables of a select to its scope, and return the digest of the rows that they give when joined."""
    clause = select.args.get("from_")
    rows = _read_first_item(clause.this, scope) if clause else digest("one row")
    return _read_joins(select, rows, scope)


def _read_first_item(node: SqlNode, scope: Scope) -> int:
    """Add an item to an empty scope, with any joins that hang on it. Return the digest of the rows."""
    if _is_nested_join(node):
        return _read_joins(node, _read_first_item(node.this, scope), scope)
    table = evaluate_from_item(node, scope)
    scope.tables.append(table)
    scope.star += table.relation.items
    if isinstance(node, exp.Values):
        scope.context.trace.clauses.append(Clause("values", table.relation.rows, node))
    return _read_joins(node, table.relation.rows, scope)


def _is_nested_join(node: SqlNode) -> bool:
    """Return True for `(a join b on ...)` with no alias, whose tables keep their names."""
    if not isinstance(node, exp.Subquery):
        return False
    if any(argument for name, argument in node.args.items() if name not in ("this", "joins")):
        return False
    inner = node.this
    return isinstance(inner, exp.Table) or bool(isinstance(inner, exp.Subquery) and inner.args.get("joins"))


def _read_joins(node: SqlNode, rows: int, scope: Scope) -> int:
    """Apply each join and lateral view of a node to the rows so far, and return the digest of the result."""
    for join in node.args.get("joins") or ():
        rows = _read_join(join, join.this, rows, scope)
    for lateral in node.args.get("laterals") or ():
        rows = _read_join(exp.Join(), lateral, rows, scope)
    return rows


def _read_join(join: SqlNode, target: SqlNode, rows: int, scope: Scope) -> int:
    """Join `target` to the tables of the scope, whose rows so far are `rows`. Return the digest of the joined rows."""
    if join.kind == "ARRAY":
        return _read_array_join(join, rows, scope)
    if len(scope.tables) > _MOST_TABLES:
        raise UnreadableError("it has too many joins")
    right, right_rows = _read_right_side(target, scope)

    # A column of an outer join's far side can be null, so it is not the column that went in.
    _tag_columns(right, ("right of", rows))
    if join.side in ("RIGHT", "FULL") or join.method == "POSITIONAL":
        _tag_columns(scope, ("left of", rows))
    keys = _merge_keys(join, scope, right)
    scope.tables += right.tables
    for key, column in right.using_columns.items():
        scope.using_columns.setdefault(key, column)

    kind = "" if join.kind in ("INNER", "OUTER") else join.kind  # These two words are optional.
    clause_kind = "join"
    condition_digest = None
    if join.args.get("on"):
        condition = evaluate_expression(join.args["on"], scope)
        condition_digest = condition.digest
        note_deciders(condition.inputs, "join", scope.context.trace)
        if condition.is_opaque:
            clause_kind = "opaque"
    others, inputs = digest_other_arguments(join, _READ_BY_JOIN, scope)
    note_deciders(inputs, "join", scope.context.trace)
    clause = digest(right_rows, join.side, join.method, kind, *keys, condition_digest, *others)
    scope.context.trace.clauses.append(Clause(clause_kind, clause, join))

    if join.kind in _FILTERING_JOINS:
        if join.side == "RIGHT":
            raise UnreadableError("it has a right semi join")
        del scope.tables[-len(right.tables) :]  # Only the condition could read them.
    else:
        scope.star += right.star
    return digest(rows, clause)


def _read_right_side(target: SqlNode, left: Scope) -> tuple[Scope, int]:
    """Return a scope that holds only the right side of a join, and the digest of that side's rows."""
    right = left.make_sibling()
    if _is_nested_join(target) or target.args.get("joins"):
        return right, _read_first_item(target, right)
    table = evaluate_from_item(target, left)  # A lateral item reads the tables on its left.
    right.tables = [table]
    right.star = list(table.relation.items)
    return right, _read_joins(target, table.relation.rows, right)


def _read_array_join(join: SqlNode, rows: int, scope: Scope) -> int:
    """Apply ClickHouse's `array join tags as tag`, and return the digest of the rows."""
    arrays = [(item.alias, evaluate_expression(item.unalias(), scope)) for item in (join.this, *join.expressions)]
    clause = digest(join.side, *((bool(alias), array.digest) for alias, array in arrays))
    columns = []
    for alias, array in arrays:
        note_deciders(array.inputs, "unnest", scope.context.trace)
        if alias:
            columns.append(Column(alias, alias, digest(clause, array.digest), inputs=array.inputs))
    scope.tables.append(ScopedTable((), Relation(clause, columns)))
    scope.context.trace.clauses.append(Clause("join", clause, join))
    return digest(rows, clause)


def _tag_columns(scope: Scope, tag: object) -> None:
    """Mix a tag into the digest of every column in the scope."""
    scope.context.trace.count_columns(len(scope.star))
    scope.tables = [ScopedTable(table.names, table.relation.with_tag(tag)) for table in scope.tables]
    scope.star = tag_items(scope.star, tag)
    scope.using_columns = {
        key: column._replace(digest=digest(tag, column.digest)) for key, column in scope.using_columns.items()
    }


def _merge_keys(join: SqlNode, left: Scope, right: Scope) -> list[int]:
    """Make one column of each key of `using` or of a natural join, and return their digests. Other joins have none."""
    if not join.args.get("using") and join.method != "NATURAL":
        return []
    context = left.context
    context.trace.count_columns(len(left.star))
    left_side = left.star_relation()
    right_side = right.star_relation()

    if join.method == "NATURAL" and (left_side.unknown_runs or right_side.unknown_runs):
        # Any column may be a key, so the rows depend on all, and the order of the columns is not known.
        context.trace.is_coarse = True
        both = digest(left_side.whole, right_side.whole)
        for side in (left_side, right_side):
            left.using_columns |= {key: columns[0] for key, columns in side.named.items()}
        inputs = mark_as_guessed(left_side.inputs | right_side.inputs)
        note_deciders(inputs, "join", context.trace)
        left.star = [UnknownColumns(both, holder=derive_holder([left_side, right_side]), inputs=inputs)]
        right.star = []
        return [both]

    merged: dict[str, Column] = {}
    for name in _find_key_names(join, left_side, right_side):
        column = _merge_key(name, join.side, left_side, right_side, left)
        merged[column.key] = column
    if join.kind not in _FILTERING_JOINS:
        left.using_columns |= merged
        context.trace.using_keys.update(merged)
        if context.dialect.using_first:
            left.star = [*merged.values(), *drop_columns(left.star, frozenset(merged))]
        else:
            left.star = _replace_in_place(left.star, merged)
        right.star = drop_columns(right.star, frozenset(merged))
    return [column.digest for column in merged.values()]


def _find_key_names(join: SqlNode, left_side: Relation, right_side: Relation) -> list[SqlNode]:
    """Return the identifiers in `using`, or for a natural join those of the columns that both sides have."""
    names = []
    for name in join.args.get("using") or ():
        if isinstance(name, exp.Column):
            name = name.this
        if not isinstance(name, exp.Identifier):
            raise UnreadableError("it joins on an expression in USING")
        names.append(name)
    if any(placeholders.PREFIX in name.name for name in names):
        raise UnreadableError("Jinja writes the keys of a join")
    return names or [_make_identifier(key) for key in left_side.named if key in right_side.named]


@lru_cache(maxsize=4096)
def _make_identifier(key: str) -> SqlNode:
    return exp.to_identifier(key, quoted=True)


def _merge_key(name: SqlNode, join_side: str, left_side: Relation, right_side: Relation, scope: Scope) -> Column:
    """Return the one column that a key of both sides becomes. Note a fault for a side that lacks it."""
    dialect = scope.context.dialect
    key = key_of(name, dialect)
    on_left = resolve_in_table(left_side, key, scope)
    on_right = resolve_in_table(right_side, key, scope)
    digests = []
    for meaning, side in ((on_left, left_side), (on_right, right_side)):
        digests += meaning.digests or resolve_missing(name, name, [side], scope).digests
        if meaning.column:
            scope.context.trace.operands.add((key, meaning.column.type))
    spelling = on_left.column.name if on_left.column else spelling_of(name, dialect)
    if not on_left.inputs and not on_right.inputs:
        return Column(key, spelling, digest("using", *digests))

    from_left, from_right = (name_inputs(meaning.inputs, name, scope.context) for meaning in (on_left, on_right))
    note_deciders(from_left | from_right, "join", scope.context.trace)
    inputs = {"RIGHT": from_right, "FULL": from_left | from_right}.get(join_side, from_left)
    return Column(key, spelling, digest("using", *digests), inputs=inputs)


def _replace_in_place(items: list[Item], merged: dict[str, Column]) -> list[Item]:
    """Return the items with each merged key where its column stood. A key among the unknown ones comes first."""
    unplaced = frozenset(merged) - {item.key for item in items if isinstance(item, Column)}
    replaced: list[Item] = [column for key, column in merged.items() if key in unplaced]
    for item in items:
        if isinstance(item, Column):
            replaced.append(merged.get(item.key, item))
        else:
            replaced.append(item._replace(without=item.without | unplaced, replaced=item.replaced | unplaced))
    return replaced
