"""One item of a `from` clause."""

from dataclasses import replace

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.expressions import value_of
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import Node
from manifest_guard.sql.lineage.scope import Scope, ScopedTable
from manifest_guard.sql.relations import (
    Clause,
    Column,
    Holder,
    Item,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
    made_from,
    unknown_relation,
    untraced_relation,
)

_CATALOGS = ("information_schema", "pg_", "svv_", "duckdb_")
_NAMES_NO_COLUMN = ("hint", "settings")
_READ_ELSEWHERE = ("this", "db", "catalog", "alias", "joins", "laterals", "pivots")


def table_of(node: Node, scope: Scope) -> ScopedTable:
    table = _table_of(node, scope)
    if scope.context.has_jinja:
        scope.context.trace.offered.update(table.relation.named.keys())
    return table


def _table_of(node: Node, scope: Scope) -> ScopedTable:
    if node.key == "final":  # ClickHouse merges rows by the table's key, which may be any column
        names, relation = table_of(node.this, scope)
        return ScopedTable(names, relation.with_rows(relation.whole))
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        table = _named(node, scope)
    elif isinstance(node, exp.Subquery):
        table = ScopedTable((), _subquery(node, scope))
    elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
        relation = scope.context.query(node.this, scope)
        table = ScopedTable((), relation.with_rows(*(bool(node.args.get(name)) for name in ("outer", "cross_apply"))))
        table = _aliased(table, node.this, scope)
    else:
        return _pivoted(_with_position(_aliased(_function(node, scope), node, scope), node, scope), node, scope)
    table = _aliased(table, node, scope)
    if not isinstance(node, exp.Lateral) and (modifiers := digests_of(node, _READ_ELSEWHERE, _only(table, scope))):
        table = table._replace(relation=table.relation.with_rows(*modifiers))
    return _pivoted(table, node, scope)


def digests_of(node: Node, skipped: tuple[str, ...], scope: Scope) -> list[object]:
    """Every other part of a node, so that no syntax goes unread."""
    found: list[object] = []
    for name, held in node.args.items():
        if name in _NAMES_NO_COLUMN and held:
            found.append((name, str(held)))
        elif name not in skipped and held:
            for each in held if isinstance(held, list) else [held]:
                found.append((name, value_of(each, scope).digest if hasattr(each, "args") else str(each).lower()))
    return found


def _only(table: ScopedTable, scope: Scope) -> Scope:
    inner = Scope(scope.context, scope.ctes, scope.outer)
    inner.tables.append(table)
    return inner


def _named(node: Node, scope: Scope) -> ScopedTable:
    context = scope.context
    parts = node.parts
    keys = [key_of(part, context.dialect) for part in parts]
    name = node.name.lower()
    if len(keys) == 1 and name in context.parents:
        context.trace.tables.add(name)
        parent = context.parents[name]
        return ScopedTable((keys[0], *parent.names), parent.relation)
    if len(keys) == 1 and keys[0] in scope.ctes:
        if (cte := scope.ctes[keys[0]]) is None:
            raise UnreadableError("it reads a CTE before defining it")
        context.trace.faults += cte.faults
        return ScopedTable((keys[0],), replace(cte, faults=()) if cte.faults else cte)
    written = [part.name for part in parts]
    identity: list[object] = [*(written if context.dialect.name == "bigquery" else keys)]
    if placeholders.kinds_in(" ".join(written)) & {"value", "code"}:  # it may read a CTE or a column
        identity += [scope.everything(), *(cte.whole for cte in scope.ctes.values() if cte)]
        context.trace.clauses.append(Clause("opaque", digest(*identity)))
    is_catalog = any(each.lower().startswith(_CATALOGS) for each in written)
    identity += [
        each.relation.whole for each in context.parents.values() if is_catalog or each.names[0].lower() == name
    ]
    holder = scope.table(keys[0]) if len(keys) > 1 else None
    if len(keys) > 1:  # `from orders o, o.items` reads a column
        identity += [holder.whole] if holder else [column.digest for column in _known(keys[0], scope)]
    if not holder and not is_catalog and placeholders.PREFIX not in name and name != "dual":
        context.trace.written_tables.add(_holder_name(written))
    return ScopedTable((keys[-1],), untraced_relation(Holder(_holder_name(written)), "table", *identity))


def _holder_name(written: list[str]) -> str:
    """Name a table that is read with no `ref`, leaving out the parts that Jinja writes."""
    return ".".join(part.lower() for part in written if placeholders.PREFIX not in part.lower())


def _known(key: str, scope: Scope) -> list[Column]:
    return [column for each in scope.chain() for table in each.tables for column in table.relation.named.get(key, ())]


def _subquery(node: Node, scope: Scope) -> Relation:
    if scope.context.dialect.implicit_lateral and scope.tables:
        return scope.context.query(node.this, scope)
    return scope.context.query(node.this, Scope(scope.context, scope.ctes, scope.outer))


def _function(node: Node, scope: Scope) -> ScopedTable:
    """`values`, `unnest` or a table function. An argument may name a whole table."""
    if isinstance(node, exp.Alias | exp.Column):
        raise UnreadableError("its SQL has a form that is not known")
    known_faults = len(scope.context.trace.faults)
    identity = digests_of(node, ("alias", "joins", "laterals", "pivots"), scope)
    is_array = isinstance(node, exp.Unnest) or isinstance(node.this, exp.Unnest | exp.Explode)
    if not is_array:
        faults = scope.context.trace.faults
        faults[known_faults:] = [
            each._replace(is_plain=False) for each in faults[known_faults:] if each.key not in scope.ctes
        ]
        words = {key_of(each, scope.context.dialect) for each in node.find_all(exp.Identifier)}
        words |= {scope.context.dialect.key(each.name) for each in node.find_all(exp.Literal, exp.Var)}
        identity += [cte.whole for key, cte in scope.ctes.items() if cte and key in words]
    if isinstance(node, exp.Values) and all(isinstance(row, exp.Tuple) for row in node.expressions):
        rows, width = digest(*identity), len(node.expressions[0].expressions)
        return ScopedTable(
            (), Relation(rows, [UnknownColumns(digest(rows, position), is_one=True) for position in range(width)])
        )
    names = (scope.context.dialect.key(node.this.name),) if isinstance(node.this, exp.Func) else ()
    return ScopedTable(names, unknown_relation(node.key, *identity))


def _with_position(table: ScopedTable, node: Node, scope: Scope) -> ScopedTable:
    """Add the column that `with offset` or `with ordinality` names."""
    name, relation, dialect = node.args.get("offset"), table.relation, scope.context.dialect
    if not isinstance(name, exp.Identifier):
        return table
    position = Column(key_of(name, dialect), spelling_of(name, dialect), digest(relation.whole, "position"))
    return table._replace(relation=replace(relation, items=[*relation.items, position]))


def _aliased(table: ScopedTable, node: Node, scope: Scope) -> ScopedTable:
    alias = node.args.get("alias")
    if not isinstance(alias, exp.TableAlias):
        return table
    if any(placeholders.UNKNOWN_TEXT.fullmatch(each.name) for each in alias.find_all(exp.Identifier)):
        raise UnreadableError("Jinja that was not understood writes a clause of it")
    name = alias.this or next(iter(alias.columns), None)  # BigQuery's `unnest(a) as x` names a table and its column
    names = (key_of(name, scope.context.dialect),) if name else table.names
    return ScopedTable(names, with_column_names(table.relation, alias.columns, scope))


def with_column_names(relation: Relation, names: list[Node], scope: Scope) -> Relation:
    """`t(a, b)` names columns by position."""
    if not names:
        return relation
    dialect = scope.context.dialect
    names = [name.this if isinstance(name, exp.ColumnDef) else name for name in names]
    kept: list[Item]
    if relation.has_known_width and len(names) <= len(relation.items):
        given = [(item.digest, item.type if isinstance(item, Column) else "") for item in relation.items]
        kept = list(relation.items[len(names) :])
    else:
        scope.context.trace.is_coarse |= bool(relation.origins)
        given = [(digest(relation.whole, position), "") for position in range(len(names))]
        kept = [UnknownColumns(digest(relation.whole, "after", len(names)), holder=made_from([relation]))]
    columns = [Column(key_of(name, dialect), spelling_of(name, dialect), *each) for name, each in zip(names, given)]  # noqa: B905
    return Relation(relation.rows, [*columns, *kept], relation.exact)


def _pivoted(table: ScopedTable, node: Node, scope: Scope) -> ScopedTable:
    """A pivot groups by every column that it does not name."""
    for pivot in node.args.get("pivots") or ():
        holder = made_from([table.relation], pivot)
        relation = untraced_relation(holder, table.relation.whole, *digests_of(pivot, ("alias",), _only(table, scope)))
        table = _aliased(ScopedTable(table.names, relation), pivot, scope)
    return table
