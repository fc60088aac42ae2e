"""Finds the faults in how one select groups and orders, which are the same on every warehouse.

They are a column that is neither grouped nor aggregated, an aggregate where none can stand, and a position past the
select list. Whatever is not known counts in the query's favour: an unknown function may be an aggregate, and a name
that may be an alias or an outer query's column needs no grouping.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.modelled import is_scalar_function
from manifest_guard.sql.lineage.names import is_only_column_possible, key_of, line_of, may_be_keyword
from manifest_guard.sql.lineage.parsing import KEY_LISTS, SqlNode, node_classes
from manifest_guard.sql.lineage.scope import Scope
from manifest_guard.sql.relations import Column, FaultKind, Item, QueryFault, collect_origins

# These aggregate on every warehouse. sqlglot has others as aggregates that are plain functions on some.
_AGGREGATES = node_classes(
    """Sum Avg Min Max Count CountIf AnyValue ArrayAgg GroupConcat LogicalAnd LogicalOr Median ApproxDistinct ArgMin
    ArgMax Stddev StddevPop StddevSamp Variance VariancePop"""
)
# These are listed as giving one value for one row, but some of them aggregate, such as `st_union` and `mg_listagg`.
_MAY_AGGREGATE = re.compile(r"st_\w+|mg_(listagg|any_value|bool_or)", re.IGNORECASE)
# These may stand between an aggregate and its `over`.
_AROUND_AGGREGATE = node_classes("Filter WithinGroup IgnoreNulls RespectNulls")
# What these hold is read in the same rows as they are.
_OPERATORS = node_classes("Binary Unary Predicate Alias Bracket Tuple Order Ordered Having Qualify Interval AtTimeZone")
# An aggregate inside one of these does not group the select. A column holds none.
_HIDES_AGGREGATE = node_classes("Select Window Dot Column")
# A warehouse may drop one of these from a key, if it changes nothing.
_MAY_BE_DROPPED = node_classes("Paren Cast Collate Anonymous")


class WrittenOutput(NamedTuple):
    """One output of a select, with the item of the select list that gives it."""

    item: Item
    node: SqlNode
    is_placed: bool
    """False for a column of a `*` whose columns may be more, or in another order."""


class _Reference(NamedTuple):
    """A column that an expression reads."""

    table: int | None
    """The position of its table in `from`, if that is written before it."""
    key: str


def find_grouping_faults(
    select: SqlNode, list_outputs: Callable[[], Sequence[WrittenOutput]], scope: Scope
) -> list[QueryFault]:
    """Return the certain faults in a select's grouping and positions. `scope` has its tables and aliases."""
    context = scope.context
    # Unknown Jinja may write more outputs or a `group by`, and on ClickHouse an alias may stand for anything.
    if context.dialect.aliases_first or (context.has_jinja and _may_hold_code(select)):
        return []
    return list(_GroupingChecker(select, list_outputs, scope).find_faults())


def flatten_keys(node: SqlNode) -> Iterator[SqlNode]:
    """Yield each key of a clause, also those inside `rollup`, `cube` and parentheses."""
    if isinstance(node, KEY_LISTS):
        for child in node.iter_expressions():
            yield from flatten_keys(child)
    else:
        yield node


class _GroupingChecker:
    """The check of one select. It compares names as they are written, so it needs no table's columns to be known."""

    def __init__(self, select: SqlNode, list_outputs: Callable[[], Sequence[WrittenOutput]], scope: Scope) -> None:
        self._select = select
        self._list_outputs = list_outputs
        self._scope = scope
        self._dialect = scope.context.dialect
        self._whole_keys: set[_Reference] = set()
        """The columns that are keys of `group by`."""
        self._key_parts: set[_Reference] = set()
        """The columns that any key reads, also inside an expression."""
        self._whole_tables: set[int] = set()
        """The positions of the tables that a key may read whole, as `item` does after `unnest(items) as item`."""

    @cached_property
    def _outputs(self) -> Sequence[WrittenOutput]:
        """The select's outputs. Most selects neither group nor order, and so never need them listed."""
        return self._list_outputs()

    @cached_property
    def _outputs_by_key(self) -> dict[str, list[WrittenOutput]]:
        by_key: dict[str, list[WrittenOutput]] = {}
        for output in self._outputs:
            if isinstance(output.item, Column):
                by_key.setdefault(output.item.key, []).append(output)
        return by_key

    def find_faults(self) -> Iterator[QueryFault]:
        """Yield each fault of the select."""
        select = self._select
        yield from self._find_positions_past_end()
        if where := select.args.get("where"):
            yield from self._find_misplaced_calls(where, "has {} in WHERE")

        group = select.args.get("group")
        if group is None:
            is_grouped = not self._scope.outer and any(map(_has_aggregate, select.expressions))
            if is_grouped:
                yield from self._find_ungrouped_columns()
            return
        keys = list(flatten_keys(group))
        for key in group.expressions:  # Inside parentheses, some warehouses take a number for a constant.
            output = self._find_output_at(key) or self._find_output_named(key)
            yield from self._find_misplaced_calls(output.node if output else key, "groups by {}")
        if not group.args.get("all") and all(self._add_key(key) for key in keys):
            yield from self._find_ungrouped_columns()

    def _make_fault(self, kind: FaultKind, key: str, word: SqlNode, problem: str) -> QueryFault:
        """Return a plain fault at an identifier, a literal or a call."""
        sql = self._scope.context.sql
        name = word.name
        if isinstance(word, exp.Func) and "start" in word.meta:
            name = sql[word.meta["start"] : word.meta["end"] + 1]
        return QueryFault(kind, key, name, is_plain=True, line=line_of(word, sql), problem=problem)

    # Positions, and calls in the wrong clause

    def _find_positions_past_end(self) -> Iterator[QueryFault]:
        for name in ("group", "order"):
            clause = self._select.args.get(name)
            if not clause:
                continue
            for key in clause.expressions:
                if isinstance(key, exp.Ordered):
                    key = key.this
                if _is_position(key) and int(key.name) > len(self._outputs) and self._can_count(len(self._outputs)):
                    problem = f"has {name.upper()} BY {key.name}, but its select list ends at {len(self._outputs)}"
                    yield self._make_fault("position", f"{name} {key.name}", key, problem)

    def _can_count(self, count: int) -> bool:
        """Return True if each of the first `count` outputs is certainly one column, in its place."""
        for item, node, is_placed in self._outputs[:count]:
            if not is_placed or not (isinstance(item, Column) or item.is_one):
                return False
            if self._dialect.select_spreads_fields and node.find(exp.Explode, exp.Columns):
                return False
        return True

    def _find_output_at(self, key: SqlNode) -> WrittenOutput | None:
        """Return the output that a key counts to, or None if it is no position or the output is not known."""
        if not _is_position(key):
            return None
        position = int(key.name)
        if 0 < position <= len(self._outputs) and self._can_count(position):
            return self._outputs[position - 1]
        return None

    def _find_output_named(self, key: SqlNode) -> WrittenOutput | None:
        """Return the output whose alias a key is, or None if the key may be anything else."""
        if not isinstance(key, exp.Column) or key.table or "group by" not in self._dialect.alias_clauses:
            return None
        name = key_of(key.this, self._dialect)
        if not all(relation.shows_all_names and relation.lacks(name) for relation in self._scope.reachable_relations()):
            return None
        named = self._list_outputs_named(name)
        return named[0] if len(named) == 1 else None

    def _list_outputs_named(self, name: str) -> list[WrittenOutput]:
        return self._outputs_by_key.get(name, [])

    def _find_misplaced_calls(self, node: SqlNode, problem: str) -> Iterator[QueryFault]:
        """Yield a fault if an expression calls an aggregate or a window function. `problem` has a gap for which."""
        for inner in _walk_own(node):
            if isinstance(inner, exp.Window):
                call = inner.find(exp.Func) or inner
                yield self._make_fault("grouping", problem, call, problem.format("a window function"))
                return
            # In a subquery, an aggregate may belong to the outer query.
            if isinstance(inner, _AGGREGATES) and not self._scope.outer:
                yield self._make_fault("grouping", problem, inner, problem.format("an aggregate"))
                return

    # The keys of `group by`

    def _add_key(self, key: SqlNode) -> bool:
        """Note the columns that one key groups by. Return False if it may group by others too."""
        if _is_position(key):
            output = self._find_output_at(key)
            return output is not None and self._add_output_as_key(output)
        if isinstance(key, exp.Column) and not key.table:
            if key.name.lower() in ("all", "auto"):
                return False
            named = self._list_outputs_named(key_of(key.this, self._dialect))
            if not all(self._add_output_as_key(output) for output in named):
                return False
        return self._add_expression_as_key(key)

    def _add_output_as_key(self, output: WrittenOutput) -> bool:
        if not _is_passed_on(output.node):
            return self._add_expression_as_key(output.node.unalias())
        if not isinstance(output.item, Column) or not _is_plain_star(output.node):
            return False
        self._whole_keys.add(_Reference(None, output.item.key))
        self._key_parts.add(_Reference(None, output.item.key))
        return True

    def _add_expression_as_key(self, key: SqlNode, *, follows_aliases: bool = True) -> bool:
        """Note each word that a key reads, and what an alias of that name reads. Return False for a whole row."""
        if key.find(exp.Star, exp.PositionalColumn, exp.Parameter, exp.Placeholder, exp.Columns):
            return False
        references = set()
        for word in key.find_all(exp.Identifier, exp.Var):
            name = key_of(word, self._dialect)
            is_qualifier = isinstance(word.parent, exp.Column) and word.arg_key != "this"
            position = self._find_table(name)
            if position is None and placeholders.PREFIX in name.lower():
                return False
            if position is not None and not is_qualifier:
                if not self._scope.find_known_columns(name):
                    return False
                self._whole_tables.add(position)
            table = None
            if isinstance(word.parent, exp.Column) and word.parent.table and not is_qualifier:
                table = self._find_table(key_of(word.parent.args["table"], self._dialect))
            references.add(_Reference(table, name))

        self._key_parts |= references
        if _may_be_one_column(key):
            self._whole_keys |= references
        if not follows_aliases:
            return True
        return all(self._add_expression_as_key(node, follows_aliases=False) for node in self._find_aliased(references))

    def _find_aliased(self, references: set[_Reference]) -> list[SqlNode]:
        """Return the expressions whose aliases these names may mean, and those whose aliases these read in turn."""
        pending = {reference.key for reference in references if reference.table is None}
        found = []
        for item in reversed(self._select.expressions):
            if isinstance(item, exp.Alias) and key_of(item.args["alias"], self._dialect) in pending:
                found.append(item.this)
                pending.update(key_of(word, self._dialect) for word in item.this.find_all(exp.Identifier))
        return found

    def _find_table(self, name: str) -> int | None:
        """Return the position of the select's own table that answers to this name, if there is one."""
        for position, table in enumerate(self._scope.tables):
            if name in table.names:
                return position
        return None

    # The columns that must be grouped

    def _find_ungrouped_columns(self) -> Iterator[QueryFault]:
        """Yield a fault for each column that is read once the rows are grouped, and that no key covers."""
        for item, node, _ in self._outputs:
            if not _is_passed_on(node):
                yield from self._check_expression(node, partial(self._is_other_alias, node))
            elif isinstance(item, Column) and _is_plain_star(node) and not self._scope.outer:
                is_grouped = self._is_grouped(_Reference(None, item.key), self._key_parts)
                if not is_grouped:
                    yield from self._report_ungrouped(exp.to_identifier(item.name), item.key)
        for name in ("having", "qualify", "order"):
            if clause := self._select.args.get(name):
                yield from self._check_expression(clause, lambda key: key in self._outputs_by_key)

    def _is_other_alias(self, node: SqlNode, key: str) -> bool:
        """Return True if one item of the select list may read an alias of this name, which another item defines."""
        if "select" not in self._dialect.alias_clauses:
            return False
        return any(item is not node for item in self._items_by_alias.get(key, ()))

    @cached_property
    def _items_by_alias(self) -> dict[str, list[SqlNode]]:
        by_alias: dict[str, list[SqlNode]] = {}
        for item in self._select.expressions:
            if isinstance(item, exp.Alias):
                by_alias.setdefault(key_of(item.args["alias"], self._dialect), []).append(item)
        return by_alias

    def _check_expression(self, node: SqlNode, is_alias: Callable[[str], bool]) -> Iterator[QueryFault]:
        """Yield a fault for each ungrouped column of an expression. A bare name that `is_alias` may be no column."""
        if self._scope.context.has_jinja and placeholders.UNKNOWN_TEXT.search(node.sql()):
            return  # The Jinja may open an aggregate.
        for column in _find_unaggregated_columns(node):
            reference = self._identify(column, is_alias)
            if reference is None:
                continue
            # Inside an expression, a column may be part of one that is grouped whole.
            keys = self._whole_keys if column is node.unalias() else self._key_parts
            if not self._is_grouped(reference, keys):
                yield from self._report_ungrouped(column.this, reference.key, column.table)

    def _identify(self, column: SqlNode, is_alias: Callable[[str], bool]) -> _Reference | None:
        """Return the column of the select's own tables that a reference certainly reads, or else None."""
        parts = column.parts
        if len(parts) > 2 or not all(isinstance(part, exp.Identifier) for part in parts):
            return None
        if placeholders.PREFIX in column.name.lower() or may_be_keyword(column, column.name):
            return None
        key = key_of(column.this, self._dialect)
        tables = self._scope.tables
        if column.table:
            position = self._find_table(key_of(parts[0], self._dialect))
            if position is None or tables[position].relation.lacks(key):
                return None
            return _Reference(position, key)
        if is_alias(key) or self._find_table(key) is not None:
            return None
        if any(key in table.relation.named for table in tables):
            return _Reference(None, key)
        may_be_missing = self._scope.outer or all(table.relation.lacks(key) for table in tables)
        if may_be_missing or not is_only_column_possible(column):
            return None
        return _Reference(None, key)

    def _is_grouped(self, reference: _Reference, keys: set[_Reference]) -> bool:
        """Return True if the column may be one of these keys. Without a table, a name may be that of any table."""
        if reference.table is None or reference.key in self._scope.using_columns:
            return any(key.key == reference.key for key in keys)
        return reference in keys or _Reference(None, reference.key) in keys or reference.table in self._whole_tables

    def _report_ungrouped(self, name: SqlNode, key: str, qualifier: str = "") -> Iterator[QueryFault]:
        """Yield the fault of an ungrouped column, with the parents whose primary key could excuse it."""
        context = self._scope.context
        problem = f"reads {self._dialect.display_name(name.name)}, which is neither grouped nor aggregated"
        fault = self._make_fault("grouping", key, name, problem)._replace(qualifier=qualifier)
        if not self._dialect.groups_by_primary_key or not self._whole_keys:
            yield fault
            return
        # A CTE or a subquery has no primary key.
        tables = [node for node in _walk_own(self._select) if isinstance(node, exp.Table) and node.name]
        stored = [table.name.lower() for table in tables if table.db or table.name.lower() not in self._scope.ctes]
        if all(name in context.parents for name in stored):
            yield fault._replace(origins=collect_origins(context.parents[name].relation for name in stored))


def _walk_own(node: SqlNode) -> Iterator[SqlNode]:
    """Yield a node and all in it, but for what lies in a query inside it."""
    yield from node.walk(prune=lambda inner: inner is not node and isinstance(inner, exp.Select | exp.With))


def _may_hold_code(select: SqlNode) -> bool:
    """Return True if unknown Jinja that may be any SQL stands in the select's own clauses."""
    return any(
        "mg__code" in node.name.lower() for node in _walk_own(select) if isinstance(node, exp.Identifier | exp.Func)
    )


def _is_position(key: SqlNode) -> bool:
    return isinstance(key, exp.Literal) and not key.is_string and key.name.isdecimal()


def _is_passed_on(node: SqlNode) -> bool:
    """Return True for an item of the select list that stands for a table's columns."""
    return bool(node.is_star and not isinstance(node, exp.Query)) or node.name == placeholders.LISTING


def _is_plain_star(node: SqlNode) -> bool:
    """Return True if a star gives each column under its own name, with its own value."""
    return not any(star.args.get("replace") or star.args.get("rename") for star in node.find_all(exp.Star))


def _may_be_one_column(key: SqlNode) -> bool:
    """Return True unless a key certainly computes something, so that grouping by it groups by none of its columns."""
    return not any(
        isinstance(node, exp.Func | exp.Binary) and not isinstance(node, _MAY_BE_DROPPED) for node in key.walk()
    )


def _has_aggregate(node: SqlNode) -> bool:
    """Return True if an expression certainly calls an aggregate that groups the rows."""
    pending = [node]
    for inner in pending:
        if isinstance(inner, _AGGREGATES):
            return True
        if not isinstance(inner, _HIDES_AGGREGATE):
            pending += inner.iter_expressions()
    return False


def _find_unaggregated_columns(expression: SqlNode) -> Iterator[SqlNode]:
    """Yield the column references of an expression that certainly lie in no aggregate."""
    pending = [expression]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Column):
            yield node
        elif isinstance(node, exp.Window):
            # A window function, also an aggregate under `over`, reads the rows that grouping has left.
            call = node.this
            while isinstance(call, _AROUND_AGGREGATE):
                call = call.this
            pending += [inner for inner in node.iter_expressions() if inner is not node.this]
            if isinstance(call, exp.Func):
                pending += call.iter_expressions()
        elif _passes_rows_on(node):
            pending += reversed(list(node.iter_expressions()))


def _passes_rows_on(node: SqlNode) -> bool:
    """Return True for an operator or a function that is certainly no aggregate."""
    if isinstance(node, exp.Dot):  # `f(x).sum()` is DuckDB's `sum(f(x))`.
        return not node.expression.find(exp.Func)
    if isinstance(node, exp.Anonymous):
        return is_scalar_function(node) and not _MAY_AGGREGATE.fullmatch(node.name)
    if isinstance(node, exp.Func):
        return is_scalar_function(node) and not isinstance(node, exp.AggFunc)
    return isinstance(node, _OPERATORS) and not isinstance(node, exp.Any | exp.All)  # Spark's `any` aggregates.
