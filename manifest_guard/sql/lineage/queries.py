"""Evaluates a whole query: its CTEs, its set operations and the selects in them."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, repeat

from sqlglot import exp

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.expressions import digest_other_arguments
from manifest_guard.sql.lineage.inputs import note_deciders, resolve_recursion, stand_for_last_round, take_deciders
from manifest_guard.sql.lineage.names import key_of
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes, parse
from manifest_guard.sql.lineage.scope import QueryContext, Scope, ScopedTable
from manifest_guard.sql.lineage.selects import evaluate_select
from manifest_guard.sql.lineage.tables import evaluate_from_item, rename_by_position
from manifest_guard.sql.placeholders import PARENT, UNKNOWN_TEXT
from manifest_guard.sql.relations import (
    NO_INPUTS,
    OWN_QUERY,
    Clause,
    Column,
    Inputs,
    Item,
    QueryFault,
    QueryTrace,
    Relation,
    UnknownColumns,
    UnreadableError,
    collect_inputs,
    derive_holder,
    digest,
    digest_item,
    make_unknown_relation,
    make_untraced_relation,
    mark_as_guessed,
    mark_as_used,
)

_SET_OPERATIONS = node_classes("Union Except Intersect")
# Any other argument of a set operation, or of a query in parentheses, is a clause that follows it.
_STRUCTURE = ("this", "expression", "with_", "distinct", "by_name", "alias")
# These arguments match the columns of a set operation in a way that is not traced, as in `left union ... on (a)`.
_UNTRACED_MATCHING = ("side", "kind", "on")


def evaluate_sql(
    sql: str, dialect: SqlDialect, parents: Mapping[str, tuple[str, Relation]], trace: QueryTrace
) -> Relation:
    """Return the result of one SQL text, or raise UnreadableError.

    `parents` has the table name and the relation behind each placeholder. The faults, slips and assumptions that are
    met on the way are added to `trace`.
    """
    tree, phrases, slips, faults = parse(sql, dialect)
    trace.slips |= slips
    trace.faults += faults
    tables = {word: ScopedTable((dialect.key(name),), relation) for word, (name, relation) in parents.items()}
    context = QueryContext(
        dialect=dialect,
        sql=sql,
        phrases=phrases,
        parents=tables,
        evaluate_query=_evaluate_query,
        trace=trace,
        has_jinja=bool(UNKNOWN_TEXT.search(sql)),
        has_inputs=any(item.inputs for _, relation in parents.values() for item in relation.items[:1]),
    )
    try:
        relation = _evaluate_query(tree, Scope(context, {}))
    except RecursionError:
        raise UnreadableError("its SQL is nested too deeply") from None
    except (AttributeError, KeyError, IndexError, TypeError, ValueError):
        # sqlglot accepts much that no warehouse does, and gives it trees of odd shapes. This also hides our own bugs.
        raise UnreadableError("its SQL has a form that is not known") from None
    # Words that no clause took into its digest may mean anything, so they count towards the rows.
    if unclaimed := context.find_unclaimed_phrases():
        return relation.with_rows(*unclaimed)
    return relation


def _evaluate_query(node: SqlNode, around: Scope) -> Relation:
    """Return the result of a query of any form. `around` is the scope in which it stands."""
    # A scope with no names is passed over, so that it adds nothing to the depth of an outer column.
    outer = around if around.tables or around.aliases else around.outer
    scope = Scope(around.context, around.ctes, outer)
    if clause := node.args.get("with_"):
        _define_ctes(clause, scope)
    if isinstance(node, exp.Select):
        return evaluate_select(node, scope)
    if isinstance(node, _SET_OPERATIONS):
        return _evaluate_set_operations(node, scope)
    if isinstance(node, exp.Subquery) and not node.args.get("joins") and not node.args.get("pivots"):
        return _apply_trailing_clauses(_evaluate_query(node.this, scope), node, scope)
    if isinstance(node, exp.Column) and UNKNOWN_TEXT.fullmatch(node.name):  # A macro writes this whole query.
        return evaluate_from_item(exp.Table(this=node.this.copy()), scope).relation
    if isinstance(node, exp.Values) or (isinstance(node, exp.Table) and not node.args.get("joins")):
        return evaluate_from_item(node, scope).relation
    if isinstance(node, exp.Pivot) and node.this:  # This is DuckDB's statement `pivot t on ...`.
        table = evaluate_from_item(node.this, scope)
        scope.tables.append(table)
        holder = derive_holder([table.relation], node)
        arguments, _ = digest_other_arguments(node, ("this", "with_"), scope)
        inputs = mark_as_guessed(table.relation.inputs)
        note_deciders(inputs, "pivot", scope.context.trace)
        return make_untraced_relation(holder, scope.digest_everything(), *arguments, inputs=inputs)
    raise UnreadableError("its SQL has a form that is not known")


def _apply_trailing_clauses(relation: Relation, node: SqlNode, around: Scope) -> Relation:
    """Return the relation after any `order by` or `limit` that follows a set operation or parentheses.

    Such a clause may count columns, so the rows then depend on all of them.
    """
    if not any(argument for name, argument in node.args.items() if name not in _STRUCTURE):
        return relation
    # The unknown columns let any name resolve, since warehouses differ on which ones the clause can read.
    readable = Relation(relation.rows, [*relation.items, UnknownColumns(relation.whole)])
    scope = around.make_sibling(ScopedTable((), readable))
    arguments, inputs = digest_other_arguments(node, _STRUCTURE, scope)
    note_deciders(inputs, "order", around.context.trace)
    clause = digest(relation.whole, *arguments)
    around.context.trace.clauses.append(Clause("order", clause, (node.args.get("order"), node.args.get("limit"))))
    return relation.with_rows(clause)


# CTEs


def _define_ctes(clause: SqlNode, scope: Scope) -> None:
    """Evaluate the CTEs of a `with` clause in order, and add them to the scope."""
    context = scope.context
    faults = context.trace.faults
    ctes = _find_named_queries(clause)
    keys = [key_of(cte.args["alias"].this, context.dialect) for cte in ctes]
    if len(set(keys)) < len(keys):
        raise UnreadableError("it defines a CTE twice")
    # Until a CTE is defined, its name means an outer query's CTE, or else None.
    scope.ctes = dict.fromkeys(keys) | scope.ctes
    for position, (key, cte) in enumerate(zip(keys, ctes, strict=True)):
        earlier_fault_count = len(faults)
        first_decider = len(context.trace.deciders)
        context.trace.cte_reads[key] += 0
        relation = _evaluate_cte(clause, cte, key, position, scope)
        if context.has_jinja:
            context.trace.offered.update([key, *relation.named])
        own_faults = faults[earlier_fault_count:]
        if own_faults and not context.dialect.checks_unused_ctes:  # They go back into the trace if the CTE is read.
            relation = replace(relation, faults=tuple(dict.fromkeys(own_faults)))
            del faults[earlier_fault_count:]
        if context.has_inputs:  # These count only if the CTE is read.
            relation = replace(relation, deciders=take_deciders(context.trace, first_decider))
        scope.ctes[key] = relation


def _find_named_queries(clause: SqlNode) -> list[SqlNode]:
    """Return the CTEs of a `with` clause that are to be read as tables."""
    ctes = []
    for cte in clause.expressions:
        # An inlined ephemeral model is read as the parent that it is.
        if PARENT.fullmatch(cte.alias) or cte.alias.startswith("__dbt__cte__"):
            continue
        # A select reads ClickHouse's `with a + 1 as b` as one of its aliases.
        if cte.args.get("scalar") and isinstance(clause.parent, exp.Select):
            continue
        if cte.args.get("scalar") or not cte.alias or UNKNOWN_TEXT.fullmatch(cte.alias):
            raise UnreadableError("it has a CTE that is not a named query")
        ctes.append(cte)
    return ctes


def _evaluate_cte(clause: SqlNode, cte: SqlNode, key: str, position: int, scope: Scope) -> Relation:
    """Return the result of the CTE at this position in its `with` clause."""
    column_names = cte.args["alias"].columns
    recurses = _may_recurse(cte, key)
    hides_outer_cte = scope.ctes[key] is not None
    # Decide what its own name means inside it. Without `recursive`, an outer CTE of that name wins.
    if recurses and (clause.args.get("recursive") or not hides_outer_cte):
        previous_round = make_unknown_relation("recursion", position, len(scope.ctes))
        previous_round = rename_by_position(previous_round, column_names, scope)
        scope.ctes[key] = stand_for_last_round(previous_round, key) if scope.context.has_inputs else previous_round
    elif not hides_outer_cte:
        del scope.ctes[key]  # The name is a table's.

    first_decider = len(scope.context.trace.deciders)
    relation = rename_by_position(_evaluate_query(cte.this, scope), column_names, scope)
    if not recurses:
        return relation
    if scope.context.has_inputs:
        relation = resolve_recursion(relation, key, scope.context.trace, first_decider)
    # Any column may feed any other on the next round, so each depends on all.
    options = (clause.args.get("search"), clause.args.get("cycle"), cte.args.get("key_expressions"))
    relation = relation.with_tag(relation.whole).with_rows(relation.whole, *map(str, options))
    adds_columns = any(options)
    return Relation(
        relation.rows, relation.items, exact=False, hides_no_name=relation.shows_all_names and not adds_columns
    )


def _may_recurse(cte: SqlNode, key: str) -> bool:
    """Return True if a CTE is a set operation that reads a table of its own name. Not all dialects need `recursive`."""
    if not isinstance(cte.this.unnest(), _SET_OPERATIONS):
        return False
    return any(not table.db and table.name.lower() == key.lower() for table in cte.this.find_all(exp.Table))


# Set operations


def _evaluate_set_operations(node: SqlNode, scope: Scope) -> Relation:
    """Return the result of a chain such as `a union b except c`. A long one is deep, so it is walked with a loop."""
    steps = [node]
    while isinstance(steps[-1].this, _SET_OPERATIONS) and not steps[-1].this.args.get("with_"):
        steps.append(steps[-1].this)
    relation = _evaluate_query(steps[-1].this, scope)
    for step in reversed(steps):
        if step.key == "intersect" and step.this.key in ("union", "except"):
            # sqlglot reads these from left to right, but a warehouse may take the `intersect` first.
            relation = relation.with_tag("no parentheses").with_rows("no parentheses")
        right = _evaluate_query(step.expression, scope)
        relation = _combine_sides(step, relation, right, scope.context.trace)
        relation = _apply_trailing_clauses(relation, step, scope)
    return relation


def _combine_sides(node: SqlNode, left: Relation, right: Relation, trace: QueryTrace) -> Relation:
    """Return the result of one `union`, `except` or `intersect`."""
    if any(node.args.get(name) for name in _UNTRACED_MATCHING):
        how = [str(node.args.get(name)) for name in _UNTRACED_MATCHING]
        holder, inputs = derive_holder([left, right], *how), mark_as_guessed(left.inputs | right.inputs)
        return make_untraced_relation(holder, node.key, left.whole, right.whole, *how, inputs=inputs)
    by_name = bool(node.args.get("by_name"))
    is_distinct = bool(node.args.get("distinct"))
    tag = digest(node.key, left.rows, right.rows)
    if node.key != "union" or is_distinct:
        note_deciders(collect_inputs([*left.items, *right.items]), "union", trace)
    if node.key != "union" and right.inputs:  # The right side only chooses among the rows of the left.
        right = replace(right, items=[item._replace(inputs=NO_INPUTS) for item in right.items])

    mismatch: object = None  # Whatever keeps the columns from being paired also decides the rows.
    if by_name and not left.unknown_runs and not right.unknown_runs:
        items = _pair_by_name(tag, left, right, trace)
    elif not by_name and left.has_known_width and right.has_known_width:
        if len(left.items) != len(right.items):
            origins = left.origins | right.origins
            trace.faults.append(QueryFault("union", origins=origins, is_plain=left.exact and right.exact))
            mismatch = (len(left.items), len(right.items))
        items = _pair_by_position(tag, left, right, trace)
    else:  # It is not known which columns meet, so each depends on all of both sides.
        trace.is_coarse = True
        mismatch = (left.whole, right.whole)
        items = [item._replace(digest=digest(mismatch, item.digest)) for item in left.items]
        if left.inputs or right.inputs:
            items = _pair_uncounted_inputs(items, right, by_name=by_name)
        if by_name:
            unpaired = mark_as_guessed(right.inputs)
            items.append(UnknownColumns(digest(mismatch), holder=derive_holder([right]), inputs=unpaired))
        else:
            trace.unmeasured_unions.add((_describe_width(left), _describe_width(right)))

    compared = []
    if node.key != "union" or is_distinct:  # All but `union all` compare whole rows.
        compared = [digest_item(item) for item in items]
    rows = digest(tag, is_distinct, mismatch, *compared)
    trace.clauses.append(Clause("union", rows, (node.key, is_distinct)))
    origins = left.origins
    if by_name:  # Otherwise the left side alone names the columns.
        origins |= right.origins
    exact = left.exact and right.exact
    hides_no_name = not exact and left.shows_all_names and (right.shows_all_names or not by_name)
    return Relation(rows, items, exact, origins, hides_no_name=hides_no_name)


def _pair_uncounted_inputs(items: list[Item], right: Relation, *, by_name: bool) -> list[Item]:
    """Return the left side of a union that could not be counted, with the inputs of what each column meets.

    Up to the first run of unknown columns on either side, that goes by position. After it, namesakes most likely meet.
    """
    paired = []
    is_counted = not by_name
    for item, partner in zip(items, chain(right.items, repeat(None)), strict=False):
        is_counted &= all(isinstance(one, Column) or (one is not None and one.is_one) for one in (item, partner))
        if is_counted and partner:
            inputs = _merge_inputs(item.inputs, partner.inputs)
        elif isinstance(item, UnknownColumns):
            inputs = item.inputs | mark_as_guessed(collect_inputs(right.unknown_runs))
        else:
            namesake = right.find_inputs(item.key)
            inputs = _merge_inputs(item.inputs, namesake if by_name else mark_as_guessed(namesake))
        paired.append(item._replace(inputs=inputs))
    return paired


def _merge_inputs(left: Inputs, right: Inputs) -> Inputs:
    """Return the inputs of two columns that a union joins. Only one that is on both sides is still just passed on."""
    if left == right:
        return left
    return mark_as_used(left | right).union(column for column in left | right if column.table == OWN_QUERY)


def _pair_by_name(tag: int, left: Relation, right: Relation, trace: QueryTrace) -> list[Item]:
    """Return the columns of `union by name`: the left side's, and then those that only the right side has."""
    left_columns = {key: columns[0] for key, columns in left.named.items()}
    right_columns = {key: columns[0] for key, columns in right.named.items()}
    keys = left_columns | right_columns
    return [_merge_pair(tag, left_columns.get(key), right_columns.get(key), trace) for key in keys]


def _pair_by_position(tag: int, left: Relation, right: Relation, trace: QueryTrace) -> list[Item]:
    """Return a column for each of the left side's, merged with the right side's at its position, if there is one."""
    partners = iter(right.items)
    return [_merge_pair(tag, item, next(partners, None), trace) for item in left.items]


def _merge_pair(tag: int, left: Item | None, right: Item | None, trace: QueryTrace) -> Item:
    """Return the one column that a column of each side becomes. Either may be missing, but not both."""
    first = left or right
    assert first is not None
    left_digest = left.digest if left else None
    right_digest = right.digest if right else None
    both = digest(tag, left_digest, right_digest)
    trace.computed.add(both)  # The two types may not go together.

    types = [item.type for item in (left, right) if item]
    families = [data_type.partition(":")[0] for data_type in types]
    if len(set(types)) == 1:
        shared_type = first.type
    elif len(set(families)) == 1:
        shared_type = families[0]
    else:
        shared_type = ""
    inputs = _merge_inputs(left.inputs, right.inputs) if left and right else first.inputs
    if isinstance(first, UnknownColumns):
        return first._replace(digest=both, type=shared_type, inputs=inputs)

    trace.operands.add((first.key, " with ".join(families)))
    if len(set(families) - {""}) > 1:
        trace.misfits.add((first.key, f"a union joins {' with '.join(families)}"))
    return Column(first.key, first.name, both, shared_type, inputs)


def _describe_width(relation: Relation) -> tuple[object, ...]:
    """Describe how many columns a relation has: the count of the known ones, and what stands for the others."""
    uncounted = [(unknown.holder, len(unknown.without)) for unknown in relation.unknown_runs if not unknown.is_one]
    return len(relation.items) - len(uncounted), *uncounted
