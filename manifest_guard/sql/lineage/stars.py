"""`*` and `t.*`, with `exclude`, `replace` and `rename`."""

from dataclasses import replace

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.expressions import value_of
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import Node
from manifest_guard.sql.lineage.scope import Scope, Value, in_table, missing, resolve
from manifest_guard.sql.relations import Column, Item, QueryFault, Relation, UnknownColumns, UnreadableError, digest

Output = tuple[Item, Value | None]
"""One item of a select list, with its expression unless `*` passes it on."""


def is_star(node: Node) -> bool:
    return isinstance(node, exp.Star) or (isinstance(node, exp.Column) and isinstance(node.this, exp.Star))


def expanded(node: Node, scope: Scope) -> tuple[list[Output], Relation]:
    """The columns, and the relation that they come from."""
    star = node if isinstance(node, exp.Star) else node.this
    scope.context.words_at([star.meta.get("start")])  # Its words are all modelled here.
    source = _starred(node, scope)
    dialect = scope.context.dialect
    excluded, replaced, renamed = (star.args.get(name) or [] for name in ("except_", "replace", "rename"))
    names = [each.name for part in (*excluded, *renamed) for each in part.find_all(exp.Identifier)]
    names += [each.alias for each in replaced]
    if any(placeholders.UNKNOWN_TEXT.search(name) for name in names):
        raise UnreadableError("Jinja chooses the columns of a *")
    if not all(isinstance(each, exp.Alias) for each in (*replaced, *renamed)):
        raise UnreadableError("its SQL could not be parsed")
    substitutes: dict[str, tuple[Column, Value | None]] = {}
    for each in replaced:
        name, value = each.args["alias"], value_of(each.this, scope)
        column = Column(key_of(name, dialect), spelling_of(name, dialect), value.digest, value.type)
        substitutes[_taken(each, name, source, scope).key] = column, value
    for each in renamed:
        if dialect.name == "duckdb" and source.lacks(key_of(each.this.this, dialect)):  # it passes over these
            continue
        name, old = each.args["alias"], _taken(each.this, each.this.this, source, scope)
        column, held = substitutes.get(old.key, (old, None))
        substitutes[old.key] = column._replace(key=key_of(name, dialect), name=spelling_of(name, dialect)), held
    dropped = frozenset(_dropped(each, source, scope) for each in excluded)
    if dialect.using_leaves_tables and star is not node:
        dropped |= frozenset(scope.merged)
    for each in renamed:  # A later clause can read the new name.
        if substitute := substitutes.get(key_of(each.this.this, dialect)):
            column = substitute[0]
            scope.aliases[column.key] = Value(column.digest, column.type, loose={column.digest})
    return _rebuilt(source, dropped, substitutes), source


def is_listing(node: Node) -> bool:
    return isinstance(node, exp.Anonymous) and node.name == placeholders.LISTING


def listed(node: Node, scope: Scope) -> tuple[list[Output], Relation]:
    """`dbt_utils.star`, which writes out the names of a parent's columns, whatever the query reads from."""
    word, qualifier, *skipped = (each.name for each in node.expressions)
    context = scope.context
    parent, skipped = context.parents[word].relation, [name.lower() for name in skipped]
    context.trace.tables.add(word)
    context.words_at([node.expressions[0].meta.get("start")])  # Its words are all modelled here.
    table = scope.table(context.dialect.key(qualifier)) if qualifier else None
    table = scope.tables[0].relation if len(scope.tables) == 1 and not qualifier else table
    outputs: list[Output] = []
    for item in parent.items:
        if isinstance(item, UnknownColumns):
            reach = digest(item, table.whole if table else scope.everything())
            without = item.without | frozenset(map(context.dialect.key, skipped))
            outputs.append(
                (
                    UnknownColumns(
                        item.digest if table and item in table.rests else reach, without, holder=item.holder
                    ),
                    None,
                )
            )
        elif item.name.lower() not in skipped:
            found = in_table(table, item.key, scope) if table else scope.meaning(item.key)
            if not found.digests or found.is_ambiguous:
                context.trace.faults.append(QueryFault("column", item.key, item.name))
            outputs.append((found.column or Column(item.key, item.name, digest(*found.digests)), None))
    return outputs, parent


def _starred(node: Node, scope: Scope) -> Relation:
    if isinstance(node, exp.Star):
        relations = [table.relation for table in scope.tables]
        origins = frozenset().union(*(relation.origins for relation in relations))
        return Relation(0, scope.star, all(relation.exact for relation in relations), origins)
    parts = node.parts[:-1]
    if len(parts) == 1 and (table := scope.table(key_of(parts[0], scope.context.dialect))):
        if scope.context.dialect.using_leaves_tables and scope.merged and len(scope.tables) > 2:
            return replace(table, exact=False)  # It keeps the keys of the joins in which it has no part.
        return table
    if len(parts) > 1 or placeholders.UNKNOWN_TEXT.search(parts[0].name):
        return Relation(0, [UnknownColumns(digest(scope.everything(), *(part.name for part in parts)))])
    return Relation(0, [UnknownColumns(digest("fields", *resolve(node, parts, scope).digests))])


def _dropped(node: Node, source: Relation, scope: Scope) -> str:
    if not isinstance(node, exp.Column):
        raise UnreadableError("its SQL could not be parsed")
    if node.table:
        raise UnreadableError("it excludes a qualified name from a *")
    return _taken(node, node.this, source, scope).key


def _taken(node: Node, name: Node, source: Relation, scope: Scope) -> Column:
    """A column that a modifier names. ClickHouse alone passes over one that is not there."""
    if not isinstance(name, exp.Identifier):
        raise UnreadableError("its SQL could not be parsed")
    key = key_of(name, scope.context.dialect)
    found = in_table(source, key, scope)
    if not found.digests and not scope.context.dialect.aliases_first:
        found = missing(node, name, [source], scope)
    return found.column or Column(
        key, name.name, found.digests[0] if len(found.digests) == 1 else digest(*found.digests)
    )


def _rebuilt(
    source: Relation, dropped: frozenset[str], substitutes: dict[str, tuple[Column, Value | None]]
) -> list[Output]:
    unplaced = frozenset(substitutes).difference(source.named)
    outputs: list[Output] = [output for key, output in substitutes.items() if key in unplaced]
    for item in source.items:
        if isinstance(item, UnknownColumns):
            without = item.without | unplaced | dropped
            outputs.append((item._replace(without=without, replaced=item.replaced | unplaced), None))
        elif item.key not in dropped:
            outputs.append(substitutes.get(item.key, (item, None)))
    return outputs
