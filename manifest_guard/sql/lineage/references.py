"""Resolves a column reference such as `o.amount`, and notes in the trace what it assumes, or that it cannot resolve."""

import re
from collections.abc import Sequence

from sqlglot import exp

from manifest_guard.sql.lineage import names
from manifest_guard.sql.lineage.parsing import KEY_LISTS, SqlNode
from manifest_guard.sql.lineage.scope import Meaning, Scope, ScopedTable
from manifest_guard.sql.relations import (
    NO_INPUTS,
    Assumption,
    QueryFault,
    Relation,
    collect_inputs,
    collect_origins,
    digest,
)

# `a.b` reads no table if `b` is a sequence's field, or if `a` holds Spark's variables.
_SEQUENCE_FIELDS = ("nextval", "currval")
_VARIABLE_SCHEMAS = ("session",)
# DuckDB calls a second `id` `id_1` or `id:1`, and dbt calls a seed's `id_2`.
_NAME_OF_REPEAT = re.compile(r".+[_:]\d+")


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
        scope.context.trace.column_slots.add(_spell_qualified(parts))
        meaning = resolve_in_table(table, keys[1], scope)
        if keys[1] not in table.named:
            # The first part may be a struct instead. A field may be a JSON key, whose case always counts.
            structs = scope.find_known_columns(keys[0])
            as_field = [digest(column.digest, parts[1].name) for column in structs]
            if not meaning.digests and not as_field:
                return resolve_missing(node, parts[1], [table], scope, qualifier=parts[0].name)
            meaning = Meaning([*meaning.digests, *as_field], inputs=meaning.inputs or collect_inputs(structs))
        if slot := names.describe_slot(node):
            scope.context.trace.column_slots.add(slot)
        return _select_fields(meaning, parts[2:], scope)

    # A later part is a table, so it starts with a schema, or else with a struct.
    meaning = _find_meaning(node, keys[0], scope)
    for position in range(1, len(keys) - 1):
        if table := scope.find_table(keys[position]):
            in_table = resolve_in_table(table, keys[position + 1], scope)
            written = (part.name for part in parts[position + 1 :])
            return Meaning([digest(*meaning.digests, *in_table.digests, *written)], inputs=in_table.inputs)

    return _select_fields(_resolve_bare_name(node, parts, keys[0], meaning, scope), parts[1:], scope)


def _find_meaning(node: SqlNode, key: str, scope: Scope) -> Meaning:
    """Return what a bare name means, where some warehouses hide an alias from an expression in a list of keys."""
    if not (scope.context.dialect.alias_stands_alone and scope.after_select and scope.sees_aliases):
        return scope.find_meaning(key)
    around = node.parent
    while isinstance(around, KEY_LISTS):
        around = around.parent
    scope.sees_aliases = isinstance(around, exp.Select)
    meaning = scope.find_meaning(key)
    scope.sees_aliases = True
    return meaning


def _resolve_bare_name(node: SqlNode, parts: Sequence[SqlNode], key: str, meaning: Meaning, scope: Scope) -> Meaning:
    """Return the meaning of a reference's first part, which is no table. Note its faults, and what it assumes."""
    context = scope.context
    name = parts[0]
    if meaning.is_ambiguous and not context.dialect.aliases_first:
        with_name = [table.relation for table in scope.tables if key in table.relation.named]
        fault = QueryFault("ambiguous", is_plain=names.is_only_column_possible(node) and not scope.may_merge_names())
        _note_fault(fault, node, name, with_name, scope)
    if not meaning.is_known and names.may_read_whole_row(key):
        context.trace.taken_for_keywords.add(key)
        wholes = [relation.whole for relation in scope.reachable_relations()]
        return Meaning([digest(key, *wholes)], inputs=scope.collect_every_input())
    if len(parts) == 2:
        _note_unknown_qualifier(node, parts, meaning, scope)
    if not meaning.digests:
        return resolve_missing(node, name, scope.reachable_relations(), scope, is_certain=len(parts) == 1)
    if names.may_be_keyword(node, name.name):
        return meaning if meaning.is_known else meaning._replace(inputs=NO_INPUTS)

    _note_assumptions(key, meaning, scope)
    if slot := names.describe_slot(node):
        context.trace.column_slots.add(slot)
    if meaning.is_guess and len(parts) == 1:
        _note_guess(node, name, meaning, scope)
    return meaning


def _note_guess(node: SqlNode, name: SqlNode, meaning: Meaning, scope: Scope) -> None:
    """Note a name that only unknown columns can have, so that it is a break if the old query has ruled those out."""
    relations = scope.reachable_relations()
    if scope.after_select and scope.has_unnamed_output:
        return
    # A snapshot's unknown columns include those that its query has lost.
    if any(holder.table.startswith("snapshot.") for holder in meaning.holders):
        return
    if all(relation.shows_all_names for relation in relations):
        _note_fault(QueryFault("guess", guesses=tuple(meaning.digests)), node, name, relations, scope)


def _note_unknown_qualifier(node: SqlNode, parts: Sequence[SqlNode], meaning: Meaning, scope: Scope) -> None:
    """Note a fault for `a.b` where no table is called `a`, unless `a` may be something else."""
    dialect = scope.context.dialect
    qualifier = parts[0]
    if (
        dialect.aliases_first
        or parts[1].name.lower() in _SEQUENCE_FIELDS
        or qualifier.name.lower() in _VARIABLE_SCHEMAS
    ):
        return
    # A warehouse makes up a name for a table that has none.
    tables = [table for reach in scope.chain() for table in reach.tables]
    if not tables or not all(table.names for table in tables):
        return
    if _may_be_unwritten_name(qualifier.name, tables, scope.context.sql):
        return
    if not names.is_only_column_possible(node) or _is_named_in_from(node, qualifier.name.lower()):
        return
    relations = [table.relation for table in tables]
    may_be_column = bool(meaning.digests) or not all(relation.shows_all_names for relation in relations)
    fault = QueryFault(
        "qualifier",
        is_plain=not meaning.is_known and not (may_be_column and dialect.dot_reads_fields),
        slot=_spell_qualified(parts),
        problem=f"reads {qualifier.name}.{parts[1].name}, but has no table called {qualifier.name} there",
    )
    _note_fault(fault, node, qualifier, [], scope)


def _may_be_unwritten_name(name: str, tables: Sequence[ScopedTable], sql: str) -> bool:
    """Return True if a table may go by this name because it is its function's, or because its own is not known."""
    if re.search(rf"\b{re.escape(name)}\s*\(", sql, re.IGNORECASE):
        return True
    # A parent with no relation in the manifest is named as if it were ephemeral.
    return any(table.names[-1].lower().startswith("__dbt__cte__") and len(table.names) > 1 for table in tables)


def _spell_qualified(parts: Sequence[SqlNode]) -> str:
    return f"{parts[0].name}.{parts[1].name}".lower()


def _is_named_in_from(node: SqlNode, name: str) -> bool:
    """Return True if a table of this name stands anywhere in the `from` clauses around a node.

    Warehouses differ on whether a later table, or one inside a subquery with no alias, can be read.
    """
    select = node.parent_select
    while select:
        clauses = [select.args.get("from_"), *(select.args.get("joins") or ()), *(select.args.get("laterals") or ())]
        for clause in filter(None, clauses):
            for table in clause.find_all(exp.Table, exp.TableAlias):
                is_hidden = isinstance(table, exp.Table) and table.alias
                if table.name.lower() == name and not is_hidden and not _is_in_named_subquery(table, clause):
                    return True
        if isinstance(select.parent, exp.CTE):  # A CTE cannot read the tables of the query that defines it.
            return False
        select = select.parent_select
    return False


def _is_in_named_subquery(table: SqlNode, clause: SqlNode) -> bool:
    """Return True if a table belongs to a subquery of this clause that has an alias of its own."""
    select = table.parent_select
    return select is not clause.parent and isinstance(select.parent, exp.Subquery) and bool(select.parent.alias)


def resolve_in_table(table: Relation, key: str, scope: Scope) -> Meaning:
    """Return what a name means in one table. If it can only be one of the unknown columns, note that assumption."""
    if columns := table.named.get(key):
        only_column = columns[0] if len(columns) == 1 else None
        inputs = only_column.inputs if only_column else collect_inputs(columns)
        return Meaning([column.digest for column in columns], only_column, inputs=inputs)
    trace = scope.context.trace
    guesses = table.guess_digests(key)
    trace.guessed.add(key)
    trace.computed.update(guesses)
    if names.may_read_whole_row(key):
        trace.taken_for_keywords.add(key)
        return Meaning([digest(key, table.whole)], inputs=table.inputs)
    if guesses and not names.is_hidden_column(key):
        holders = table.find_holders(key)
        if holders or not names.is_given_by_table_functions(key):
            trace.assumptions.add(Assumption(key, holders))
            if len(guesses) == 1:
                trace.required.update((key, holder) for holder in holders)
    return Meaning(guesses, inputs=table.find_inputs(key) if scope.context.has_inputs else NO_INPUTS)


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
    may_be_output = not qualifier and scope.after_select and scope.has_unnamed_output
    fault = QueryFault("column", qualifier=qualifier)
    if is_certain and not may_be_output and _is_surely_absent(name.name, relations):
        if qualifier or names.is_only_column_possible(node):
            fault = fault._replace(is_plain=True)
        else:
            fault = fault._replace(slot=names.describe_slot(node))
    if not qualifier and node is not name:
        fault = fault._replace(problem=_describe_hidden_alias(name, scope))
    _note_fault(fault, node, name, relations, scope)

    # If the query runs all the same, the warehouse has made something of the name, perhaps from the whole row.
    is_keyword = names.may_be_keyword(node, name.name)
    if is_keyword and not node.find_ancestor(exp.Pivot):  # There it is a value, or a name that the pivot makes.
        scope.context.trace.taken_for_keywords.add(names.key_of(name, scope.context.dialect))
    read = [relation.whole for relation in relations if not (is_keyword and relation.exact)]
    meant = digest("missing", names.key_of(name, scope.context.dialect), *read)
    scope.context.trace.computed.add(meant)
    return Meaning([meant])


def _is_surely_absent(name: str, relations: Sequence[Relation]) -> bool:
    """Return True if a name that these relations do not show is certainly in none of them."""
    if all(relation.exact for relation in relations):
        return bool(relations)
    return all(relation.shows_all_names for relation in relations) and not _NAME_OF_REPEAT.fullmatch(name)


def _describe_hidden_alias(name: SqlNode, scope: Scope) -> str:
    """Return what is wrong with reading a name that is an alias of this select, or "" if it is none."""
    key = names.key_of(name, scope.context.dialect)
    if key not in scope.aliases and key not in scope.coming_aliases:
        return ""
    place = f"in {scope.clause.upper()}"
    if scope.clause == "select":
        place = "in the same select list" if key in scope.aliases else "before defining it"
    elif scope.sees_aliases:
        place = f"in an expression of {scope.clause.upper()}"
    return f"reads the alias {name.name} {place}, which this warehouse does not allow"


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
    fault = fault._replace(key=key, name=name.name, origins=collect_origins(relations))
    if fault.kind != "guess":  # A query over a source has a guess for every name, and hardly any is ever shown.
        fault = fault._replace(earlier_lines=names.count_earlier_lines(name, context.sql))
    context.trace.faults.append(fault._replace(line=names.line_of(name, context.sql)))


def _select_fields(meaning: Meaning, fields: Sequence[SqlNode], scope: Scope) -> Meaning:
    """Return the meaning of a path of fields in a struct. The fields are never known, so each is an assumption."""
    if not fields:
        return meaning
    context = scope.context
    context.trace.assumptions.update(Assumption(names.key_of(field, context.dialect), frozenset()) for field in fields)
    path = [(field.name, bool(field.args.get("quoted"))) for field in fields]
    return Meaning([digest(*meaning.digests, *path)], alias=meaning.alias, inputs=meaning.inputs)
