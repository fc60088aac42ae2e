"""A whole query: its CTEs, set operations and selects."""

import re
from collections.abc import Mapping
from dataclasses import replace

from sqlglot import exp

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.names import key_of
from manifest_guard.sql.lineage.parsing import LONGEST_SQL, Node, classes, parse, tokens_of
from manifest_guard.sql.lineage.scope import Context, Scope, ScopedTable
from manifest_guard.sql.lineage.selects import SelectClause
from manifest_guard.sql.lineage.tables import digests_of, table_of, with_column_names
from manifest_guard.sql.placeholders import PARENT, UNKNOWN_TEXT
from manifest_guard.sql.relations import (
    Clause,
    Column,
    Item,
    QueryFault,
    QueryTrace,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
    made_from,
    unknown_relation,
    untraced_relation,
)

_SET_OPERATIONS = classes("Union", "Except", "Intersect")
_STRUCTURE = ("this", "expression", "with_", "distinct", "by_name", "alias")


def evaluate(sql: str, dialect: SqlDialect, parents: Mapping[str, tuple[str, Relation]], trace: QueryTrace) -> Relation:
    """`parents` has the table name and the relation behind each placeholder."""
    tree, phrases, slips = parse(sql, dialect.name)
    trace.slips |= slips
    tables = {word: ScopedTable((dialect.key(name),), relation) for word, (name, relation) in parents.items()}
    context = Context(dialect, sql, phrases, tables, _query, trace, bool(UNKNOWN_TEXT.search(sql)))
    try:
        relation = _query(tree, Scope(context, {}))
    except RecursionError:
        raise UnreadableError("its SQL is nested too deeply") from None
    except (AttributeError, KeyError, IndexError, TypeError, ValueError):  # sqlglot accepts much that no warehouse does
        raise UnreadableError("its SQL has a form that is not known") from None
    unread = context.unread_words()
    return relation.with_rows(*unread) if unread else relation


def _query(node: Node, around: Scope) -> Relation:
    outer = around if around.tables or around.aliases else around.outer
    scope = Scope(around.context, around.ctes, outer)
    if clause := node.args.get("with_"):
        _define(clause, scope)
    if isinstance(node, exp.Select):
        return SelectClause(node, scope).relation()
    if isinstance(node, _SET_OPERATIONS):
        return _set_operation(node, scope)
    if isinstance(node, exp.Subquery) and not node.args.get("joins") and not node.args.get("pivots"):
        return _modified(_query(node.this, scope), node, scope)
    if isinstance(node, exp.Column) and UNKNOWN_TEXT.fullmatch(node.name):  # a macro writes this whole query
        return table_of(exp.Table(this=node.this.copy()), scope).relation
    if isinstance(node, exp.Values) or (isinstance(node, exp.Table) and not node.args.get("joins")):
        return table_of(node, scope).relation
    if isinstance(node, exp.Pivot) and node.this:
        scope.tables.append(table_of(node.this, scope))
        holder = made_from([scope.tables[-1].relation], node)
        return untraced_relation(holder, scope.everything(), *digests_of(node, ("this", "with_"), scope))
    raise UnreadableError("its SQL has a form that is not known")


def _define(clause: Node, scope: Scope) -> None:
    dialect, faults = scope.context.dialect, scope.context.trace.faults
    # An inlined ephemeral model is read as the parent that it is.
    ctes = [
        cte for cte in clause.expressions if not (PARENT.fullmatch(cte.alias) or cte.alias.startswith("__dbt__cte__"))
    ]
    ctes = [cte for cte in ctes if not (cte.args.get("scalar") and isinstance(clause.parent, exp.Select))]
    if any(cte.args.get("scalar") or not cte.alias or UNKNOWN_TEXT.fullmatch(cte.alias) for cte in ctes):
        raise UnreadableError("it has a CTE that is not a named query")
    keys = [key_of(cte.args["alias"].this, dialect) for cte in ctes]
    if len(set(keys)) < len(keys):
        raise UnreadableError("it defines a CTE twice")
    is_recursive = bool(clause.args.get("recursive"))
    scope.ctes = dict.fromkeys(keys) | scope.ctes
    for position, (key, cte) in enumerate(zip(keys, ctes, strict=True)):
        names = cte.args["alias"].columns
        tables = cte.this.find_all(exp.Table) if isinstance(cte.this.unnest(), _SET_OPERATIONS) else ()
        recurses = any(not table.db and table.name.lower() == key.lower() for table in tables)
        if recurses and (is_recursive or scope.ctes[key] is None):
            scope.ctes[key] = with_column_names(unknown_relation("recursion", position, len(scope.ctes)), names, scope)
        elif scope.ctes[key] is None:
            del scope.ctes[key]  # inside itself, the name is a table's
        known_faults = len(faults)
        relation = with_column_names(_query(cte.this, scope), names, scope)
        if recurses:  # any column may feed any other on the next round
            extras = [
                str(each) for each in (*map(clause.args.get, ("search", "cycle")), cte.args.get("key_expressions"))
            ]
            relation = relation.tagged(relation.whole).with_rows(relation.whole, *extras)
            relation = Relation(relation.rows, relation.items, exact=False)
        scope.ctes[key] = relation
        if scope.context.has_jinja:
            scope.context.trace.offered.update([key, *relation.named])
        if not dialect.checks_unused_ctes and len(faults) > known_faults:
            scope.ctes[key] = replace(relation, faults=tuple(dict.fromkeys(faults[known_faults:])))
            del faults[known_faults:]


def _set_operation(node: Node, scope: Scope) -> Relation:
    steps = [node]
    while isinstance(steps[-1].this, _SET_OPERATIONS) and not steps[-1].this.args.get("with_"):
        steps.append(steps[-1].this)
    relation = _query(steps[-1].this, scope)
    for step in reversed(steps):
        if step.key == "intersect" and step.this.key in ("union", "except"):
            # sqlglot reads these from left to right, but a warehouse may take the `intersect` first.
            relation = relation.tagged("no parentheses").with_rows("no parentheses")
        relation = _modified(
            _combined(step, relation, _query(step.expression, scope), scope.context.trace), step, scope
        )
    return relation


def _combined(node: Node, left: Relation, right: Relation, trace: QueryTrace) -> Relation:
    if any(node.args.get(name) for name in ("side", "kind", "on")):
        how = [str(node.args.get(name)) for name in ("side", "kind", "on")]
        return untraced_relation(made_from([left, right], *how), node.key, left.whole, right.whole, *how)
    tag = digest(node.key, left.rows, right.rows)
    layout: object = None
    if node.args.get("by_name") and not left.rests and not right.rests:
        keys = {**left.named, **right.named}
        items = [_merged(tag, left.named.get(key, [None])[0], right.named.get(key, [None])[0], trace) for key in keys]
    elif not node.args.get("by_name") and left.has_known_width and right.has_known_width:
        if len(left.items) != len(right.items):
            trace.faults.append(
                QueryFault("union", origins=left.origins | right.origins, is_plain=left.exact and right.exact)
            )
            layout = len(left.items), len(right.items)
        partners = [*right.items, *[None] * len(left.items)]
        items = [_merged(tag, own, other, trace) for own, other in zip(left.items, partners, strict=False)]
    else:
        trace.is_coarse = True
        layout = left.whole, right.whole
        if not node.args.get("by_name"):
            trace.unmeasured_unions.add((_width(left), _width(right)))
        items = [item._replace(digest=digest(layout, item.digest)) for item in left.items]
        items += [UnknownColumns(digest(layout), holder=made_from([right]))] if node.args.get("by_name") else []
    compares_rows = node.key != "union" or bool(node.args.get("distinct"))
    compared = (
        [hash(item) if isinstance(item, UnknownColumns) else item.digest for item in items] if compares_rows else []
    )
    rows = digest(tag, bool(node.args.get("distinct")), layout, *compared)
    trace.clauses.append(Clause("union", rows, (node.key, bool(node.args.get("distinct")))))
    origins = left.origins | right.origins if node.args.get("by_name") else left.origins
    return Relation(rows, items, left.exact and right.exact, origins)


def _width(relation: Relation) -> tuple[object, ...]:
    """Describe how many columns a relation has: the count of the known ones, and what stands for the others."""
    unknown = [(rest.holder, len(rest.without)) for rest in relation.rests if not rest.is_one]
    return len(relation.items) - len(unknown), *unknown


def _merged(tag: int, left: Item | None, right: Item | None, trace: QueryTrace) -> Item:
    first = left or right
    assert first is not None
    both = digest(tag, left and left.digest, right and right.digest)
    trace.computed.add(both)  # the two types may not go together
    if isinstance(first, UnknownColumns):
        return first._replace(digest=both)
    columns = [each for each in (left, right) if isinstance(each, Column)]
    families = [column.family for column in columns]
    trace.operands.add((first.key, " with ".join(families)))
    if len(set(families) - {""}) > 1:
        trace.misfits.add(first.key)
    shared = families[0] if len(set(families)) == 1 else ""
    return Column(first.key, first.name, both, first.type if len({each.type for each in columns}) == 1 else shared)


def _modified(relation: Relation, node: Node, around: Scope) -> Relation:
    """An `order by` or `limit` after a set operation or parentheses. It may count columns, so all of them matter."""
    if not any(held for name, held in node.args.items() if name not in _STRUCTURE):
        return relation
    scope = Scope(around.context, around.ctes, around.outer)
    scope.tables.append(ScopedTable((), Relation(relation.rows, [*relation.items, UnknownColumns(relation.whole)])))
    clause = digest(relation.whole, *digests_of(node, _STRUCTURE, scope))
    around.context.trace.clauses.append(Clause("order", clause, (node.args.get("order"), node.args.get("limit"))))
    return relation.with_rows(clause)


# SQL in which unknown Jinja stands for a clause, or for columns with their commas. The rest still names columns.


_CLAUSES = ("SELECT", "FROM", "JOIN", "ON", "WHERE", "GROUP_BY", "HAVING", "QUALIFY", "ORDER_BY", "LIMIT")
_ENDS_OPERAND = re.compile(r"VAR|IDENTIFIER|\w*STRING|NUMBER|R_PAREN|NULL|TRUE|FALSE|END|DESC|ASC|START")
_STARTS_OPERAND = re.compile(r"VAR|IDENTIFIER|STRING|NUMBER|CASE|SELECT|WITH")


def evaluate_around_gaps(
    sql: str, dialect: SqlDialect, parents: Mapping[str, tuple[str, Relation]], trace: QueryTrace
) -> tuple[Relation, bool]:
    """Also whether something was left out. Then any edit but to comments and layout may change the rows."""
    try:
        return evaluate(sql, dialect, parents, trace), False
    except UnreadableError:
        if not UNKNOWN_TEXT.search(sql) or len(sql) > LONGEST_SQL:
            raise
        tokens = tokens_of(sql, dialect.name)
        words = [token.text for token in tokens if token.text != ";"]
        if not words:
            raise
        if all(map(UNKNOWN_TEXT.fullmatch, words)):
            return evaluate(f"select * from {'_'.join(words)}", dialect, parents, trace), True
        kinds = [token.token_type.name for token in tokens]
        gaps = _gaps(kinds, [bool(UNKNOWN_TEXT.fullmatch(token.text)) for token in tokens])
        if not gaps:
            raise
    starts, ends = [0, *(tokens[at].end + 1 for at in gaps)], [*(tokens[at].start for at in gaps), len(sql)]
    relation = evaluate(
        " ".join(sql[start:end] for start, end in zip(starts, ends, strict=True)), dialect, parents, trace
    )
    text = digest(*kinds, *words, *(parent.whole for _, parent in parents.values()))
    trace.has_opaque = True
    trace.clauses.insert(0, Clause("opaque", text))
    more = [UnknownColumns(text)] if "SELECT" in gaps.values() else []
    return Relation(digest(relation.rows, text), [*relation.items, *more], False, relation.origins), True


def _gaps(kinds: list[str], is_unknown: list[bool]) -> dict[int, str]:
    """The placeholders that stand next to an operand, with no operator between, each with its clause."""
    gaps, clauses, previous = {}, [""], "START"
    for at, (kind, following) in enumerate(zip(kinds, [*kinds[1:], ""], strict=True)):
        is_in_list = previous in ("COMMA", "SELECT", "WITH") and _STARTS_OPERAND.fullmatch(following)
        if kind == "VAR" and is_unknown[at] and (_ENDS_OPERAND.fullmatch(previous) or is_in_list):
            gaps[at] = clauses[-1]
            continue
        previous = kind
        if kind in _CLAUSES:
            clauses[-1] = kind
        elif kind == "L_PAREN":
            clauses.append("")
        elif kind == "R_PAREN" and len(clauses) > 1:
            clauses.pop()
    return gaps
