"""Notes which of the parents' columns a query names, and which of them decide its rows.

A digest cannot say where a column comes from, so each column also carries its `inputs`. They are empty unless the
parents' columns were given some, which only `columns/` does. Everything here then does nothing.
"""

from sqlglot import exp

from manifest_guard.sql.lineage.names import count_earlier_lines, line_of
from manifest_guard.sql.lineage.parsing import SqlNode
from manifest_guard.sql.lineage.scope import QueryContext
from manifest_guard.sql.relations import (
    NO_INPUTS,
    OWN_QUERY,
    Column,
    Inputs,
    Item,
    Mention,
    ParentColumn,
    QueryTrace,
    Relation,
    mark_as_used,
)


def name_inputs(inputs: Inputs, reference: SqlNode, context: QueryContext) -> Inputs:
    """Note that a reference or an identifier names these columns, and return them as used.

    Only the first name counts. Once a column has been named, what follows reads the query's own column.
    """
    if not inputs:
        return NO_INPUTS
    for column in inputs:
        if column.table == OWN_QUERY:
            context.trace.own_uses.setdefault(column.key, "")
        elif column.is_starred and column.key and (column.table, column.key) not in context.trace.mentions:
            qualifier = ""
            identifier = reference
            if isinstance(reference, exp.Column):
                qualifier, identifier = reference.table, reference.this
            line, earlier_lines = line_of(identifier, context.sql), count_earlier_lines(identifier, context.sql)
            mention = Mention(qualifier, line, earlier_lines, column.is_guess)
            context.trace.mentions[column.table, column.key] = mention
    return mark_as_used(inputs)


def note_deciders(inputs: Inputs, kind: str, trace: QueryTrace) -> None:
    """Note that these columns decide the rows, in a clause of this kind."""
    if not inputs:
        return
    trace.own_uses.update((column.key, kind) for column in inputs if column.table == OWN_QUERY)
    trace.deciders += [(column, kind) for column in mark_as_used(inputs)]


def take_deciders(trace: QueryTrace, start: int) -> tuple[tuple[ParentColumn, str], ...]:
    """Take those from this position on out of the trace, since they decide the rows of a subquery or a CTE."""
    taken = tuple(dict.fromkeys(trace.deciders[start:]))
    del trace.deciders[start:]
    return taken


def stand_for_last_round(relation: Relation, cte: str) -> Relation:
    """Return what a recursive CTE reads of itself, with inputs that `resolve_recursion` later replaces."""
    items: list[Item] = []
    for item in relation.items:
        key = item.key if isinstance(item, Column) else ""
        items.append(item._replace(inputs=frozenset([ParentColumn(cte, key, is_starred=not key)])))
    return Relation(relation.rows, items, relation.exact)


def resolve_recursion(relation: Relation, cte: str, trace: QueryTrace, first_decider: int) -> Relation:
    """Return a recursive CTE in which each column has the inputs of all those of its own that it reads."""

    def resolve(inputs: Inputs) -> Inputs:
        found = set(inputs)
        pending = [column for column in inputs if column.table == cte]
        while pending:
            key = pending.pop().key
            added = mark_as_used(relation.find_inputs(key) if key else relation.inputs) - found
            found |= added
            pending += [column for column in added if column.table == cte]
        return frozenset(column for column in found if column.table != cte)

    for column, kind in take_deciders(trace, first_decider):
        note_deciders(resolve(frozenset([column])), kind, trace)
    trace.mentions = {column: mention for column, mention in trace.mentions.items() if column[0] != cte}
    items = [item._replace(inputs=resolve(item.inputs)) for item in relation.items]
    return Relation(relation.rows, items, relation.exact, hides_no_name=relation.hides_no_name)
