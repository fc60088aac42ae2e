"""Evaluates one item of a `from` clause: a parent, a CTE, a table by name, a subquery or a table function."""

from dataclasses import replace

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.expressions import digest_other_arguments
from manifest_guard.sql.lineage.inputs import name_inputs, note_deciders
from manifest_guard.sql.lineage.made_up_names import NUMBERED_NAMES, describe_table_function_names, takes_only_values
from manifest_guard.sql.lineage.names import key_of, line_of, spelling_of
from manifest_guard.sql.lineage.parsing import SqlNode
from manifest_guard.sql.lineage.pivots import evaluate_pivot
from manifest_guard.sql.lineage.scope import Scope, ScopedTable
from manifest_guard.sql.relations import (
    NO_INPUTS,
    Clause,
    Column,
    Holder,
    Item,
    QueryFault,
    Relation,
    UnknownColumns,
    UnreadableError,
    derive_holder,
    digest,
    make_unknown_relation,
    make_untraced_relation,
    mark_as_guessed,
    mark_as_used,
)

# The warehouse's tables about its own tables start this way. They can describe any parent.
_CATALOGS = ("information_schema", "pg_", "svv_", "duckdb_")
# These arguments of an item follow it in the text, and are evaluated after it.
_SUFFIXES = ("alias", "joins", "laterals", "pivots")
_NAME_AND_SUFFIXES = ("this", "db", "catalog", *_SUFFIXES)


def evaluate_from_item(node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table that an item of `from` gives, after its alias and pivots. It is not added to the scope."""
    table = _evaluate_item(node, scope)
    scope.context.trace.table_names.update(table.names[-1:])
    if scope.context.has_jinja:
        scope.context.trace.offered.update(table.relation.named.keys())
    return table


def rename_by_position(relation: Relation, names: list[SqlNode], scope: Scope) -> Relation:
    """Return the relation with its first columns renamed, as the alias `t(a, b)` does."""
    if not names:
        return relation
    dialect = scope.context.dialect
    can_count = relation.has_known_width and len(names) <= len(relation.items)
    # The columns of a table function all come from its arguments. Of a table's, any may stand at a position.
    uncounted_inputs = mark_as_guessed(relation.inputs) if relation.origins else relation.inputs
    items: list[Item] = []
    for position, name in enumerate(names):
        if isinstance(name, exp.ColumnDef):
            name = name.this
        data_type = ""
        if can_count:
            item = relation.items[position]
            column_digest = item.digest
            inputs = mark_as_used(item.inputs)
            if isinstance(item, Column):
                data_type = item.type
        else:
            column_digest = digest(relation.whole, position)
            inputs = uncounted_inputs
        items.append(Column(key_of(name, dialect), spelling_of(name, dialect), column_digest, data_type, inputs))
    if can_count:
        items += relation.items[len(names) :]
    else:
        scope.context.trace.is_coarse |= bool(relation.origins)
        rest_digest = digest(relation.whole, "after", len(names))
        rest = UnknownColumns(rest_digest, holder=derive_holder([relation]), inputs=uncounted_inputs)
        if len(relation.items) == len(relation.unknown_runs) == 1:
            rest = rest._replace(possible_names=relation.unknown_runs[0].possible_names)
        items.append(rest)
    return Relation(relation.rows, items, relation.exact, hides_no_name=relation.hides_no_name)


def _evaluate_item(node: SqlNode, scope: Scope) -> ScopedTable:
    if node.key == "final":  # ClickHouse merges rows by the table's key, which may be any column.
        names, relation = evaluate_from_item(node.this, scope)
        return ScopedTable(names, relation.with_rows(relation.whole))
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
        table = _apply_alias(_find_named_table(node, scope), node, scope)
        table = _apply_modifiers(table, node, scope)
    elif isinstance(node, exp.Subquery):
        table = _apply_alias(_evaluate_subquery(node, scope), node, scope)
        table = _apply_modifiers(table, node, scope)
    elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Subquery):
        table = _apply_alias(_evaluate_lateral_subquery(node, scope), node, scope)
    else:
        table = _apply_alias(_evaluate_table_function(node, scope), node, scope)
        table = _add_position_column(table, node, scope)
    return _apply_pivots(table, node, scope)


def _find_named_table(node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the parent, the CTE or the other table that a name in `from` means."""
    context = scope.context
    keys = [key_of(part, context.dialect) for part in node.parts]
    name = node.name.lower()
    if len(keys) == 1 and name in context.parents:
        context.trace.tables.add(name)
        parent = context.parents[name]
        return ScopedTable((keys[0], *parent.names), parent.relation)
    if len(keys) == 1 and keys[0] in scope.ctes:
        cte = scope.ctes[keys[0]]
        if cte is None:
            raise UnreadableError("it reads a CTE before defining it")
        context.trace.cte_reads[keys[0]] += 1
        context.trace.deciders += cte.deciders
        if cte.faults:
            context.trace.faults += cte.faults
            cte = replace(cte, faults=())
        return ScopedTable((keys[0],), cte)
    return ScopedTable((keys[-1],), _evaluate_written_table(node, keys, scope))


def _evaluate_written_table(node: SqlNode, keys: list[str], scope: Scope) -> Relation:
    """Return a table that is read with no `ref`. Its digests depend on its name, and on all that the name may mean."""
    context = scope.context
    name = node.name.lower()
    written = [part.name for part in node.parts]
    identity: list[object] = []
    identity += written if context.dialect.table_case_matters else keys

    if placeholders.kinds_in(" ".join(written)) & {"value", "code"}:  # The Jinja may name a CTE or a column.
        identity += [scope.digest_everything(), *scope.digest_ctes()]
        context.trace.clauses.append(Clause("opaque", digest(*identity)))

    # It may be a parent under its real name, or describe one.
    is_catalog = any(part.lower().startswith(_CATALOGS) for part in written)
    for parent in context.parents.values():
        if is_catalog or parent.names[0].lower() == name:
            identity.append(parent.relation.whole)

    # `from orders o, o.items` reads a column of an earlier table.
    earlier_table = None
    inputs = NO_INPUTS
    if len(keys) > 1:
        earlier_table = scope.find_table(keys[0])
        if earlier_table:
            identity.append(earlier_table.whole)
            inputs = name_inputs(earlier_table.find_inputs(keys[1]), node.this, context)
            note_deciders(inputs, "unnest", context.trace)
        else:
            identity += [column.digest for column in scope.find_known_columns(keys[0])]

    # The parts that Jinja writes are left out of the name.
    holder_name = ".".join(part.lower() for part in written if placeholders.PREFIX not in part.lower())
    if not earlier_table and not is_catalog and placeholders.PREFIX not in name and name != "dual":
        context.trace.written_tables.add(holder_name)
        # DuckDB reads a file by a name with a dot in it, and T-SQL's temporary tables have a mark before theirs.
        is_bare = len(keys) == 1 and name.isidentifier() and not node.this.args.get("temporary")
        if is_bare and not name.startswith("__dbt__cte__"):  # dbt itself defines that CTE.
            problem = f"reads from {node.name}, which is none of its CTEs"
            line = line_of(node.this, context.sql)
            context.trace.faults.append(QueryFault("table", keys[0], node.name, line=line, problem=problem))
    return make_untraced_relation(Holder(holder_name), "table", *identity, inputs=inputs)


def _evaluate_subquery(node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table that `(select ...)` gives. On most warehouses it cannot read the tables before it."""
    context = scope.context
    if context.dialect.implicit_lateral and scope.tables:
        return ScopedTable((), context.evaluate_query(node.this, scope))
    return ScopedTable((), context.evaluate_query(node.this, scope.make_sibling()))


def _evaluate_lateral_subquery(node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table that `lateral (select ...)` or `cross apply (select ...)` gives."""
    relation = scope.context.evaluate_query(node.this, scope)
    relation = relation.with_rows(bool(node.args.get("outer")), bool(node.args.get("cross_apply")))
    return _apply_alias(ScopedTable((), relation), node.this, scope)


def _evaluate_table_function(node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table that `values`, `unnest` or a table function gives."""
    if isinstance(node, exp.Alias | exp.Column):
        raise UnreadableError("its SQL has a form that is not known")
    dialect = scope.context.dialect
    faults = scope.context.trace.faults
    earlier_fault_count = len(faults)
    identity, inputs = digest_other_arguments(node, _SUFFIXES, scope)
    if not isinstance(node, exp.Values):
        note_deciders(inputs, "unnest", scope.context.trace)

    # An argument may name a whole table, so a word that is no column is no certain fault.
    if not takes_only_values(node):
        own_faults = [fault for fault in faults[earlier_fault_count:] if fault.key not in scope.ctes]
        faults[earlier_fault_count:] = [_weaken(fault) for fault in own_faults if fault.kind != "guess"]
        words = {key_of(identifier, dialect) for identifier in node.find_all(exp.Identifier)}
        words |= {dialect.key(word.name) for word in node.find_all(exp.Literal, exp.Var)}
        identity += [cte.whole for key, cte in scope.ctes.items() if cte and key in words]

    if isinstance(node, exp.Values) and all(isinstance(row, exp.Tuple) for row in node.expressions):
        rows = digest(*identity)
        width = len(node.expressions[0].expressions)
        columns = [
            UnknownColumns(digest(rows, position), is_one=True, possible_names=NUMBERED_NAMES, inputs=inputs)
            for position in range(width)
        ]
        return ScopedTable((), Relation(rows, columns))
    relation = make_unknown_relation(node.key, *identity)
    possible_names = describe_table_function_names(node, dialect)
    relation = replace(
        relation, items=[relation.unknown_runs[0]._replace(possible_names=possible_names, inputs=inputs)]
    )
    if isinstance(node.this, exp.Func):  # With no alias, it answers to the function's name.
        return ScopedTable((dialect.key(node.this.name),), relation)
    return ScopedTable((), relation)


def _weaken(fault: QueryFault) -> QueryFault:
    """Return the fault as one that nothing makes certain."""
    return fault._replace(is_plain=False, slot="")


def _apply_alias(table: ScopedTable, node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table under the node's alias and with its column names, if it has any."""
    alias = node.args.get("alias")
    if not isinstance(alias, exp.TableAlias):
        return table
    if any(placeholders.UNKNOWN_TEXT.fullmatch(word.name) for word in alias.find_all(exp.Identifier)):
        raise UnreadableError("Jinja that was not understood writes a clause of it")
    names = table.names
    if alias.this:
        names = (key_of(alias.this, scope.context.dialect),)
    elif alias.columns:  # BigQuery's `unnest(a) as x` names both a table and its column.
        names = (key_of(alias.columns[0], scope.context.dialect),)
    return ScopedTable(names, rename_by_position(table.relation, alias.columns, scope))


def _apply_modifiers(table: ScopedTable, node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table with rows that depend on whatever else the node has, such as a sample or time travel."""
    modifiers, inputs = digest_other_arguments(node, _NAME_AND_SUFFIXES, scope.make_sibling(table))
    if modifiers:
        note_deciders(inputs, "clause", scope.context.trace)
        return table._replace(relation=table.relation.with_rows(*modifiers))
    return table


def _add_position_column(table: ScopedTable, node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table with the column that `with offset` or `with ordinality` names, if there is one."""
    name = node.args.get("offset")
    if not isinstance(name, exp.Identifier):
        return table
    dialect = scope.context.dialect
    relation = table.relation
    position_digest = digest(relation.whole, "position")
    position = Column(key_of(name, dialect), spelling_of(name, dialect), position_digest, inputs=relation.inputs)
    return table._replace(relation=replace(relation, items=[*relation.items, position]))


def _apply_pivots(table: ScopedTable, node: SqlNode, scope: Scope) -> ScopedTable:
    """Return the table after the node's pivots."""
    for pivot in node.args.get("pivots") or ():
        arguments, _ = digest_other_arguments(pivot, ("alias",), scope.make_sibling(table))
        relation = evaluate_pivot(pivot, table.relation, arguments, scope.context)
        table = _apply_alias(ScopedTable(table.names, relation), pivot, scope)
    return table
