"""Resolving a column reference, and noting one that resolves to nothing."""

from collections.abc import Sequence

from manifest_guard.sql.lineage import names
from manifest_guard.sql.lineage.parsing import Node
from manifest_guard.sql.lineage.scope import Meaning, Scope
from manifest_guard.sql.relations import Assumption, Fault, Relation, digest


def resolve(node: Node, parts: Sequence[Node], scope: Scope) -> Meaning:
    """`a.b` is a table's column or a column's field, and `a.b.c` may also begin with a schema."""
    keys = [names.key_of(part, scope.context.dialect) for part in parts]
    table = scope.table(keys[0]) if len(keys) > 1 else None
    if table and scope.context.dialect.using_leaves_tables and keys[1] in scope.merged and len(scope.tables) == 2:
        scope.context.trace.slips.add(f"{parts[0].name}.{parts[1].name} may not resolve after USING")
    if table and keys[1] in table.named:
        return _with_fields(in_table(table, keys[1], scope), parts[2:], scope)
    if table:
        as_column = in_table(table, keys[1], scope).digests
        holders = (each.relation for around in scope.chain() for each in around.tables)
        as_field = [column.digest for relation in holders for column in relation.named.get(keys[0], ())]
        if as_column or as_field:
            # A field may be a JSON key, whose case counts even where a column's does not.
            return _with_fields(
                Meaning([*as_column, *(digest(each, parts[1].name) for each in as_field)]), parts[2:], scope
            )
        return missing(node, parts[1], [table], scope, parts[0].name)
    meaning = scope.meaning(keys[0])
    for position in range(1, len(keys) - 1):
        if table := scope.table(keys[position]):
            found = in_table(table, keys[position + 1], scope)
            written = (part.name for part in parts[position + 1 :])
            return Meaning([digest(*meaning.digests, *found.digests, *written)])
    relations = [each.relation for around in scope.chain() for each in around.tables] if not meaning.column else []
    if meaning.is_ambiguous and not scope.context.dialect.aliases_first:
        holding = [each.relation for each in scope.tables if keys[0] in each.relation.named]
        _note(Fault("ambiguous", is_plain=names.is_plain(node)), node, parts[0], holding, scope)
    if not meaning.digests:
        return _with_fields(missing(node, parts[0], relations, scope, is_certain=len(keys) == 1), parts[1:], scope)
    if not names.may_be_keyword(node, parts[0].name):
        _assume_bare_name(keys[0], meaning, scope)
    return _with_fields(meaning, parts[1:], scope)


def _assume_bare_name(key: str, meaning: Meaning, scope: Scope) -> None:
    assumptions = scope.context.trace.assumptions
    if not meaning.is_known:
        if meaning.holders or not names.is_given_by_table_functions(key):
            assumptions.add(Assumption(key, meaning.holders))
        if len(meaning.digests) == 1:
            scope.context.trace.required.update((key, holder) for holder in meaning.holders)
    elif (tables := frozenset(each for each in meaning.holders if each.table)) and not scope.after_select:
        assumptions.add(Assumption(key, tables, is_absent=True))


def in_table(table: Relation, key: str, scope: Scope) -> Meaning:
    if columns := table.named.get(key):
        return Meaning([column.digest for column in columns], columns[0] if len(columns) == 1 else None)
    guesses = table.guesses(key)
    scope.context.trace.guessed.add(key)
    scope.context.trace.computed.update(guesses)
    if (
        guesses
        and not names.is_hidden_column(key)
        and (table.holders(key) or not names.is_given_by_table_functions(key))
    ):
        scope.context.trace.assumptions.add(Assumption(key, table.holders(key)))
        if len(guesses) == 1:
            scope.context.trace.required.update((key, holder) for holder in table.holders(key))
    return Meaning(guesses)


def missing(
    node: Node, name: Node, relations: Sequence[Relation], scope: Scope, qualifier: str = "", *, is_certain: bool = True
) -> Meaning:
    """`is_certain` is false if the name could be a schema or a table that is not known."""
    is_plain = is_certain and bool(relations) and all(relation.exact for relation in relations)
    may_be_output = scope.after_select and scope.has_unnamed_output
    is_plain = is_plain and (bool(qualifier) or (names.is_plain(node) and not may_be_output))
    _note(Fault("column", is_plain=is_plain, qualifier=qualifier), node, name, relations, scope)
    # If the query runs all the same, the warehouse has made something of the name, perhaps from the whole row.
    is_keyword = names.may_be_keyword(node, name.name)
    read = [relation.whole for relation in relations if not (is_keyword and relation.exact)]
    meant = digest("missing", names.key_of(name, scope.context.dialect), *read)
    scope.context.trace.computed.add(meant)
    return Meaning([meant])


def _note(fault: Fault, node: Node, name: Node, relations: Sequence[Relation], scope: Scope) -> None:
    context = scope.context
    if not names.may_be_keyword(node, name.name):
        origins = frozenset().union(*(relation.origins for relation in relations))
        key, line = names.key_of(name, context.dialect), names.line_of(name, context.sql)
        context.trace.faults.append(fault._replace(key=key, name=name.name, origins=origins, line=line))


def _with_fields(meaning: Meaning, fields: Sequence[Node], scope: Scope) -> Meaning:
    """The fields of a struct are never known, so each is an assumption."""
    if not fields:
        return meaning
    scope.context.trace.assumptions.update(
        Assumption(names.key_of(field, scope.context.dialect), frozenset()) for field in fields
    )
    path = [(field.name, bool(field.args.get("quoted"))) for field in fields]
    return Meaning([digest(*meaning.digests, *path)], alias=meaning.alias)
