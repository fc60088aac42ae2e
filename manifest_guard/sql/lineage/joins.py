"""A `from` clause: it fills the scope with tables, and gives the digest of the joined rows."""

from sqlglot import exp

from manifest_guard.sql.lineage.expressions import value_of
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import Node
from manifest_guard.sql.lineage.scope import Scope, ScopedTable, in_table, missing
from manifest_guard.sql.lineage.tables import digests_of, table_of
from manifest_guard.sql.relations import (
    Clause,
    Column,
    Item,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
    made_from,
    tagged,
)

_MOST_TABLES = 300


def read_from(select: Node, scope: Scope) -> int:
    clause = select.args.get("from_")
    rows = _first(clause.this, scope) if clause else digest("one row")
    return _following(select, rows, scope)


def _first(node: Node, scope: Scope) -> int:
    if _is_nested_join(node):
        return _following(node, _first(node.this, scope), scope)
    table = table_of(node, scope)
    scope.tables.append(table)
    scope.star += table.relation.items
    if isinstance(node, exp.Values):
        scope.context.trace.clauses.append(Clause("values", table.relation.rows, node))
    return _following(node, table.relation.rows, scope)


def _is_nested_join(node: Node) -> bool:
    """`(a join b on ...)`, whose tables keep their names."""
    if not isinstance(node, exp.Subquery) or any(
        held for name, held in node.args.items() if name not in ("this", "joins")
    ):
        return False
    inner = node.this
    return isinstance(inner, exp.Table) or bool(isinstance(inner, exp.Subquery) and inner.args.get("joins"))


def _following(node: Node, rows: int, scope: Scope) -> int:
    for join in node.args.get("joins") or ():
        rows = _joined(join, join.this, rows, scope)
    for lateral in node.args.get("laterals") or ():
        rows = _joined(exp.Join(), lateral, rows, scope)
    return rows


def _joined(join: Node, target: Node, rows: int, scope: Scope) -> int:
    if join.kind == "ARRAY":
        return _array_joined(join, rows, scope)
    if join.args.get("pivots") or len(scope.tables) > _MOST_TABLES:
        raise UnreadableError("it has too many joins, or one of a kind that is not known")
    right = Scope(scope.context, scope.ctes, scope.outer)
    if _is_nested_join(target) or target.args.get("joins"):
        right_rows = _first(target, right)
    else:
        table = table_of(target, scope)
        right.tables, right.star = [table], list(table.relation.items)
        right_rows = _following(target, table.relation.rows, right)
    # A column of an outer join's far side can be null, so it is not the column that went in.
    _tag(right, ("right of", rows))
    if join.side in ("RIGHT", "FULL") or join.method == "POSITIONAL":
        _tag(scope, ("left of", rows))
    keys = _merge(join, scope, right)
    scope.tables += right.tables
    scope.merged |= {key: column for key, column in right.merged.items() if key not in scope.merged}
    how = [join.side, join.method, "" if join.kind in ("INNER", "OUTER") else join.kind, *keys]
    condition = value_of(join.args["on"], scope) if join.args.get("on") else None
    others = digests_of(join, ("this", "on", "side", "kind", "method", "using"), scope)
    clause = digest(right_rows, *how, condition and condition.digest, *others)
    scope.context.trace.clauses.append(Clause("opaque" if condition and condition.is_opaque else "join", clause, join))
    if join.kind in ("SEMI", "ANTI"):
        if join.side == "RIGHT":
            raise UnreadableError("it has a right semi join")
        del scope.tables[-len(right.tables) :]
    else:
        scope.star += right.star
    return digest(rows, clause)


def _array_joined(join: Node, rows: int, scope: Scope) -> int:
    """ClickHouse's `array join tags as tag`."""
    arrays = [(each.alias, value_of(each.unalias(), scope).digest) for each in (join.this, *join.expressions)]
    clause = digest(join.side, *((bool(alias), held) for alias, held in arrays))
    columns = [Column(alias, alias, digest(clause, held)) for alias, held in arrays if alias]
    scope.tables += [ScopedTable((), Relation(clause, columns))]
    scope.context.trace.clauses.append(Clause("join", clause, join))
    return digest(rows, clause)


def _tag(scope: Scope, tag: object) -> None:
    scope.context.trace.count_columns(len(scope.star))
    scope.tables = [ScopedTable(table.names, table.relation.tagged(tag)) for table in scope.tables]
    scope.star = tagged(scope.star, tag)
    scope.merged = {key: each._replace(digest=hash((tag, each.digest))) for key, each in scope.merged.items()}


def _merge(join: Node, left: Scope, right: Scope) -> list[int]:
    """The keys of `using` or of a natural join, each of which is one column from then on."""
    if not join.args.get("using") and join.method != "NATURAL":
        return []
    left.context.trace.count_columns(len(left.star))
    sides = [_as_relation(left), _as_relation(right)]
    if join.method == "NATURAL" and (sides[0].rests or sides[1].rests):
        left.context.trace.is_coarse = True
        both = digest(sides[0].whole, sides[1].whole)
        left.merged |= {key: found[0] for side in sides for key, found in side.named.items()}
        left.star, right.star = [UnknownColumns(both, holder=made_from(sides))], []
        return [both]
    dialect = left.context.dialect
    names = [each.this if isinstance(each, exp.Column) else each for each in join.args.get("using") or ()]
    if not all(isinstance(name, exp.Identifier) for name in names):
        raise UnreadableError("it joins on an expression in USING")
    if any("mg__" in name.name for name in names):
        raise UnreadableError("Jinja writes the keys of a join")
    names = names or [exp.to_identifier(key, quoted=True) for key in sides[0].named if key in sides[1].named]
    merged: dict[str, Column] = {}
    for name in names:
        key = key_of(name, dialect)
        found = [in_table(side, key, left) for side in sides]
        digests = [
            each.digests or missing(name, name, [side], left).digests for each, side in zip(found, sides, strict=True)
        ]
        left.context.trace.operands.update((key, each.column.type) for each in found if each.column)
        spelled = found[0].column.name if found[0].column else spelling_of(name, dialect)
        merged[key] = Column(key, spelled, digest("using", *digests[0], *digests[1]))
    if join.kind not in ("SEMI", "ANTI"):
        left.merged |= merged
        left.star = _with_merged(left.star, merged, first=dialect.using_first)
        right.star = _without(right.star, frozenset(merged))
    return [column.digest for column in merged.values()]


def _as_relation(scope: Scope) -> Relation:
    relations = [table.relation for table in scope.tables]
    origins = frozenset().union(*(relation.origins for relation in relations))
    return Relation(0, scope.star, all(relation.exact for relation in relations), origins)


def _with_merged(items: list[Item], merged: dict[str, Column], *, first: bool) -> list[Item]:
    keys = frozenset(merged)
    if first:
        return [*merged.values(), *_without(items, keys)]
    unplaced = keys - {item.key for item in items if isinstance(item, Column)}
    placed = [
        merged.get(item.key, item)
        if isinstance(item, Column)
        else item._replace(without=item.without | unplaced, replaced=item.replaced | unplaced)
        for item in items
    ]
    return [*(column for key, column in merged.items() if key in unplaced), *placed]


def _without(items: list[Item], keys: frozenset[str]) -> list[Item]:
    return [
        item._replace(without=item.without | keys) if isinstance(item, UnknownColumns) else item
        for item in items
        if isinstance(item, UnknownColumns) or item.key not in keys
    ]
