"""Resolves a column reference such as `o.amount`, and notes in the trace what it assumes, or that it cannot resolve."""

from collections.abc import Sequence

from manifest_guard.sql.lineage import names
from manifest_guard.sql.lineage.parsing import SqlNode
from manifest_guard.sql.lineage.scope import Meaning, Scope
from manifest_guard.sql.relations import Assumption, QueryFault, Relation, collect_origins, digest


def resolve_reference(node: SqlNode, parts: Sequence[SqlNode], scope: Scope) -> Meaning:
    """Return all that a reference may mean. `parts` are the identifiers between its dots.

    `a.b` is a table's column or a column's field, and `a.b.c` may also begin with a schema.
    """
    dialect = scope.context.dialect
    keys = [names.key_of(part, dialect) for part in parts]

    # It starts with a table.
    table = scope.find_table(keys[0]) if len(keys) > 1 else None
    if table:
        if dialect.using_leaves_tables and keys[1] in scope.using_columns and len(scope.tables) == 2:
            scope.context.trace.slips.add(f"{parts[0].name}.{parts[1].name} may not resolve after USING")
        meaning = resolve_in_table(table, keys[1], scope)
        if keys[1] not in table.named:
            # The first part may be a struct instead. A field may be a JSON key, whose case always counts.
            as_field = [digest(column.digest, parts[1].name) for column in scope.find_known_columns(keys[0])]
            if not meaning.digests and not as_field:
                return resolve_missing(node, parts[1], [table], scope, qualifier=parts[0].name)
            meaning = Meaning([*meaning.digests, *as_field])
        return _select_fields(meaning, parts[2:], scope)

    # A later part is a table, so it starts with a schema, or else with a struct.
    meaning = scope.find_meaning(keys[0])
    for position in range(1, len(keys) - 1):
        if table := scope.find_table(keys[position]):
            in_table = resolve_in_table(table, keys[position + 1], scope)
            written = (part.name for part in parts[position + 1 :])
            return Meaning([digest(*meaning.digests, *in_table.digests, *written)])

    # It starts with a bare name.
    if meaning.is_ambiguous and not dialect.aliases_first:
        with_name = [table.relation for table in scope.tables if keys[0] in table.relation.named]
        fault = QueryFault("ambiguous", is_plain=names.is_only_column_possible(node))
        _note_fault(fault, node, parts[0], with_name, scope)
    if not meaning.is_known and names.may_read_whole_row(keys[0]):
        meaning = Meaning([digest(keys[0], *(relation.whole for relation in scope.reachable_relations()))])
    elif not meaning.digests:
        meaning = resolve_missing(node, parts[0], scope.reachable_relations(), scope, is_certain=len(keys) == 1)
    elif not names.may_be_keyword(node, parts[0].name):
        _note_assumptions(keys[0], meaning, scope)
    return _select_fields(meaning, parts[1:], scope)


def resolve_in_table(table: Relation, key: str, scope: Scope) -> Meaning:
    """Return what a name means in one table. If it can only be one of the unknown columns, note that assumption."""
    if columns := table.named.get(key):
        only_column = columns[0] if len(columns) == 1 else None
        return Meaning([column.digest for column in columns], only_column)
    trace = scope.context.trace
    guesses = table.guess_digests(key)
    trace.guessed.add(key)
    trace.computed.update(guesses)
    if names.may_read_whole_row(key):
        return Meaning([digest(key, table.whole)])
    if guesses and not names.is_hidden_column(key):
        holders = table.find_holders(key)
        if holders or not names.is_given_by_table_functions(key):
            trace.assumptions.add(Assumption(key, holders))
            if len(guesses) == 1:
                trace.required.update((key, holder) for holder in holders)
    return Meaning(guesses)


def resolve_missing(
    node: SqlNode,
    name: SqlNode,
    relations: Sequence[Relation],
    scope: Scope,
    *,
    qualifier: str = "",
    is_certain: bool = True,
) -> Meaning:
    """Note a fault for a name that none of these relations has, and return a meaning with which to go on.

    `node` is the whole reference. `is_certain` is False if the name could be a schema, or a table that is not known.
    """
    knows_all_columns = bool(relations) and all(relation.exact for relation in relations)
    may_be_output = scope.after_select and scope.has_unnamed_output
    must_be_column = bool(qualifier) or (names.is_only_column_possible(node) and not may_be_output)
    fault = QueryFault("column", is_plain=is_certain and knows_all_columns and must_be_column, qualifier=qualifier)
    _note_fault(fault, node, name, relations, scope)

    # If the query runs all the same, the warehouse has made something of the name, perhaps from the whole row.
    is_keyword = names.may_be_keyword(node, name.name)
    read = [relation.whole for relation in relations if not (is_keyword and relation.exact)]
    meant = digest("missing", names.key_of(name, scope.context.dialect), *read)
    scope.context.trace.computed.add(meant)
    return Meaning([meant])


def _note_assumptions(key: str, meaning: Meaning, scope: Scope) -> None:
    """Note what unknown columns must be like for a bare name to resolve."""
    trace = scope.context.trace
    if not meaning.is_known:  # They must have the name.
        if meaning.holders or not names.is_given_by_table_functions(key):
            trace.assumptions.add(Assumption(key, meaning.holders))
        if len(meaning.digests) == 1:
            trace.required.update((key, holder) for holder in meaning.holders)
    elif meaning.holders and not scope.after_select:  # They must lack it, or it would be ambiguous.
        tables = frozenset(holder for holder in meaning.holders if holder.table)
        if tables:
            trace.assumptions.add(Assumption(key, tables, is_absent=True))


def _note_fault(fault: QueryFault, node: SqlNode, name: SqlNode, relations: Sequence[Relation], scope: Scope) -> None:
    """Add a fault to the trace, with its name, its line and where it was looked for, unless it may be a keyword."""
    if names.may_be_keyword(node, name.name):
        return
    context = scope.context
    key = names.key_of(name, context.dialect)
    line = names.line_of(name, context.sql)
    context.trace.faults.append(fault._replace(key=key, name=name.name, origins=collect_origins(relations), line=line))


def _select_fields(meaning: Meaning, fields: Sequence[SqlNode], scope: Scope) -> Meaning:
    """Return the meaning of a path of fields in a struct. The fields are never known, so each is an assumption."""
    if not fields:
        return meaning
    context = scope.context
    context.trace.assumptions.update(Assumption(names.key_of(field, context.dialect), frozenset()) for field in fields)
    path = [(field.name, bool(field.args.get("quoted"))) for field in fields]
    return Meaning([digest(*meaning.digests, *path)], alias=meaning.alias)
