"""Evaluates one `select`, clause by clause.

Each clause that may keep, drop, repeat or order rows is mixed into the digest of the rows, and noted in the trace.
"""

from dataclasses import replace

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.expressions import digest_other_arguments, evaluate_expression, strip_parentheses
from manifest_guard.sql.lineage.grouping import WrittenOutput, find_grouping_faults, flatten_keys
from manifest_guard.sql.lineage.inputs import note_deciders
from manifest_guard.sql.lineage.joins import read_from_clause
from manifest_guard.sql.lineage.made_up_names import describe_unnamed_output
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import SqlNode
from manifest_guard.sql.lineage.scope import Scope, Value
from manifest_guard.sql.lineage.stars import Output, expand_listing, expand_star, is_listing, is_star
from manifest_guard.sql.relations import (
    NO_INPUTS,
    OWN_QUERY,
    Clause,
    Column,
    Inputs,
    Item,
    ParentColumn,
    Relation,
    UnknownColumns,
    UnreadableError,
    collect_inputs,
    derive_holder,
    digest,
    digest_item,
    join_relations,
    make_untraced_relation,
    tag_items,
)

# These arguments of a select have a step of their own. All others go into the digest of the rows as they are.
_READ_BY_STEPS = (
    "with_", "expressions", "from_", "joins", "laterals", "where", "group", "having", "qualify", "distinct", "order",
    "windows",
)  # fmt: skip
# With one of these, such as `select as struct` or `for json`, the result has other columns than the select list.
_RESHAPING = ("kind", "pivots", "exclude", "for_", "connect")


def evaluate_select(node: SqlNode, scope: Scope) -> Relation:
    """Return the result of a select. The scope has its CTEs, and no tables yet."""
    return _SelectReader(node, scope).read()


class _SelectReader:
    """The state of one select while its clauses are read: the digest of the rows so far, and the outputs."""

    def __init__(self, node: SqlNode, scope: Scope) -> None:
        self._node = node
        self._scope = scope
        self._dialect = scope.context.dialect
        self._trace = scope.context.trace
        self._rows = 0
        self._outputs: list[Output] = []
        self._written: list[SqlNode] = []
        """The item of the select list that gives each output."""
        self._starred: list[Relation] = []
        """The relations whose columns a star passes on."""
        self._window_inputs = NO_INPUTS
        """The inputs of the windows that a `window` clause names."""

    def read(self) -> Relation:
        """Read each clause and return the result. The order matters: it decides which names each clause can see."""
        node = self._node
        scope = self._scope
        aliases = [item.args["alias"] for item in node.expressions if isinstance(item, exp.Alias)]
        scalar_ctes = _find_scalar_ctes(node)
        scope.coming_aliases = {key_of(alias, self._dialect) for alias in aliases} | scalar_ctes.keys()

        if node.args.get("group"):  # DuckDB can read an alias early if it is a key.
            scope.sees_later_aliases = True

        self._rows = read_from_clause(node, scope)
        scope.enter("select")

        # The select list comes before `where`, which on some warehouses can read its aliases.
        self._read_scalar_ctes(scalar_ctes)
        for item in node.expressions:
            if is_star(item):
                self._add_starred(*expand_star(item, scope))
            elif is_listing(item):
                self._add_starred(*expand_listing(item, scope))
            else:
                self._read_select_item(item)
            self._written += [item] * (len(self._outputs) - len(self._written))
        self._read_where()

        self._account_for_early_aliases()
        scope.enter("group by")
        self._read_grouping()
        scope.enter("having")
        self._read_filter("having")

        scope.enter("qualify")
        named_windows = [evaluate_expression(window, scope) for window in node.args.get("windows") or ()]
        windows = [window.digest for window in named_windows]
        self._window_inputs = NO_INPUTS.union(*(window.inputs for window in named_windows))
        self._tag_outputs(digest(self._rows, *windows), only_windowed=True)
        self._read_filter("qualify", *windows)
        self._account_for_unnesting()
        scope.enter("order by")
        self._read_distinct()
        if order := node.args.get("order"):
            self._read_keys("order", order, *windows)
        self._read_other_clauses()
        self._trace.faults += find_grouping_faults(node, self._list_written_outputs, scope)
        return self._make_result()

    def _list_written_outputs(self) -> list[WrittenOutput]:
        """Return each output with the item of the select list that gives it."""
        is_countable = all(source.exact for source in self._starred)
        return [
            WrittenOutput(item, node, is_countable or value is not None)
            for (item, value), node in zip(self._outputs, self._written, strict=True)
        ]

    def _decide_rows(self, kind: str, *parts: object, written: SqlNode = None, inputs: Inputs = NO_INPUTS) -> None:
        """Make the rows depend on these parts, and note the step in the trace as a clause of this kind."""
        clause = digest(kind, *parts)
        self._trace.clauses.append(Clause(kind, clause, written))
        self._rows = digest(self._rows, clause)
        if inputs:
            note_deciders(inputs, kind, self._trace)

    # The select list

    def _read_scalar_ctes(self, scalar_ctes: dict[str, SqlNode]) -> None:
        """Define each as an alias that is no output."""
        for key, expression in scalar_ctes.items():
            self._scope.coming_aliases.discard(key)
            value = evaluate_expression(expression, self._scope)
            self._scope.aliases[key] = value
            self._trace.computed.add(value.digest)
            if value.may_change_rows:
                self._decide_rows("unnest", value.digest, inputs=value.inputs)

    def _add_starred(self, outputs: list[Output], source: Relation) -> None:
        self._trace.count_columns(len(outputs))
        self._outputs += outputs
        self._starred.append(source)

    def _read_select_item(self, node: SqlNode) -> None:
        """Add the output of one expression in the select list, and define its alias."""
        scope = self._scope
        alias = None
        expression = node
        key = ""
        if isinstance(node, exp.Alias):
            alias = node.args["alias"]
        if alias:
            expression = node.this
            key = key_of(alias, self._dialect)
        scope.coming_aliases.discard(key)

        value = evaluate_expression(expression, scope)
        if value.is_volatile:  # Two calls give two values.
            value.digest = digest(value.digest, len(self._outputs), self._rows)
        bare = strip_parentheses(expression)
        if value.is_opaque or not isinstance(bare, exp.Column):
            self._trace.computed.add(value.digest)

        name = alias or self._find_implied_name(bare)
        if name and scope.context.has_inputs and not placeholders.UNKNOWN_TEXT.search(name.name):
            value.inputs |= {ParentColumn(OWN_QUERY, str(next(scope.context.marks)), is_starred=True)}
        item: Item
        if not name:
            item = self._make_unnamed_output(expression, value)
        elif scope.context.has_jinja and placeholders.UNKNOWN_TEXT.search(name.name):
            item = self._make_output_named_by_jinja(name.name, value, is_alias=bool(alias))
        elif value.column and not alias and self._dialect.inherits_spelling:
            item = Column(key_of(name, self._dialect), value.column.name, value.digest, value.type, value.inputs)
        else:
            spelling = spelling_of(name, self._dialect)
            item = Column(key or key_of(name, self._dialect), spelling, value.digest, value.type, value.inputs)
        self._outputs.append((item, value))

        if alias:
            scope.aliases[key] = value
            if scope.context.has_jinja:
                self._trace.offered[key] += 1

    def _find_implied_name(self, expression: SqlNode) -> SqlNode | None:
        """Return the name that an output with no alias gets, or None if the warehouse makes one up."""
        while self._dialect.cast_keeps_name and isinstance(expression, exp.Cast):
            expression = strip_parentheses(expression.this)
        if not isinstance(expression, exp.Column) or not isinstance(expression.this, exp.Identifier):
            return None
        if self._dialect.qualifies_shared_names and expression.table:
            return self._qualify_shared_name(expression)
        return expression.this

    def _qualify_shared_name(self, column: SqlNode) -> SqlNode | None:
        """Return ClickHouse's name for an unaliased `b.name`, or None if it is not known.

        If another table has a `name` too, the first of two tables keeps the bare name and the second is qualified.
        """
        tables = self._scope.tables
        others = [table for table in tables if column.table not in table.names]
        is_shared = len(others) < len(tables) and any(column.name in table.relation.named for table in others)
        if not is_shared or column.name in self._scope.using_columns:
            return column.this
        if len(tables) > 2:
            return None
        if others[0] is tables[0]:
            return exp.to_identifier(f"{column.table}.{column.name}", quoted=True)
        return column.this

    def _make_unnamed_output(self, expression: SqlNode, value: Value) -> UnknownColumns:
        """Return the output of an expression that the warehouse names after its text."""
        self._scope.has_unnamed_output = True
        # `f(x).*` and `f(x) as (a, b)` give several columns.
        is_several = self._may_multiply(value) or isinstance(strip_parentheses(expression), exp.Dot | exp.Aliases)
        with_text = digest(value.digest, expression.sql(comments=False).lower())
        if is_several:
            return UnknownColumns(with_text, inputs=value.inputs)
        possible_names = describe_unnamed_output(strip_parentheses(expression), self._scope.context.sql)
        return UnknownColumns(
            with_text, is_one=True, type=value.type, possible_names=possible_names, inputs=value.inputs
        )

    def _make_output_named_by_jinja(self, name: str, value: Value, *, is_alias: bool) -> UnknownColumns:
        """Return an output that unknown Jinja names. If that may be more than a name, the value depends on it."""
        if is_alias and "code" in placeholders.kinds_in(name):  # It may be more columns, or the next clause.
            value.digest = digest(value.digest, evaluate_expression(exp.column(name), self._scope).digest)
            value.is_opaque = True
            value.may_change_rows = True
        self._scope.unknown_aliases.append(value.digest)
        return UnknownColumns(digest(value.digest, name), inputs=value.inputs)

    def _may_multiply(self, value: Value) -> bool:
        """Return True if an output may give several rows or columns for one row."""
        return value.may_change_rows or (value.calls_unknown and self._dialect.any_function_may_unnest)

    # The clauses that decide the rows

    def _read_where(self) -> None:
        self._scope.enter("where")
        condition = self._read_filter("where")
        if condition and (condition.aggregates or condition.windowed):
            self._trace.slips.add("its WHERE reads an aggregate or a window function")

    def _read_filter(self, name: str, *windows: int) -> Value | None:
        """Read `where`, `having` or `qualify`, and return its condition, if the select has that clause.

        `windows` are the digests of the named windows that the clause can use.
        """
        clause = self._node.args.get(name)
        if not clause:
            return None
        condition = evaluate_expression(clause, self._scope)
        kind = "opaque" if condition.is_opaque else "filter"
        inputs = condition.inputs | self._window_inputs if condition.windowed else condition.inputs
        self._decide_rows(kind, condition.digest, *windows, written=clause, inputs=inputs)
        return condition

    def _account_for_early_aliases(self) -> None:
        """Make the rows depend on each alias that was read before it was defined, since its reader could not."""
        scope = self._scope
        values = [scope.aliases[key] for key in sorted(scope.read_early) if key in scope.aliases]
        if values:
            inputs = NO_INPUTS.union(*(value.inputs for value in values))
            self._decide_rows("alias", *(value.digest for value in values), inputs=inputs)

    def _read_grouping(self) -> None:
        """Read `group by`. An aggregate in the select list groups the rows without one."""
        group = self._node.args.get("group")
        values = [value for _, value in self._outputs if value]
        if group is None and not any(value.aggregates for value in values):
            self._account_for_unknown_aggregates(values)
            return
        grouped = self._read_keys("grouping", group) if group else set()
        ungrouped = [output for output in self._outputs if not _find_unaggregated(output) <= grouped]
        is_group_by_all = group and group.args.get("all") and not group.expressions
        if is_group_by_all:
            keys = sorted(set().union(*map(_find_keys_of_group_by_all, ungrouped)))
            inputs = collect_inputs(item for item, value in ungrouped if not (value and value.aggregates))
            self._decide_rows("grouping", *keys, inputs=inputs)
        else:  # These outputs fail, unless they are aggregates that sqlglot does not know.
            self._decide_rows("grouping", *(digest_item(item) for item, _ in ungrouped))
            for item, value in ungrouped:
                if isinstance(item, Column) and _reads_only_columns(value):
                    self._trace.slips.add(
                        f"{self._dialect.display_name(item.name)} may be neither grouped nor aggregated"
                    )
        self._tag_outputs(self._rows)

    def _account_for_unknown_aggregates(self, values: list[Value]) -> None:
        """Make the rows depend on the unknown functions in the select list, if those could be aggregates.

        They cannot be where a star, or any other output, reads a column without such a call.
        """
        unknown = [value.digest for value in values if value.calls_unknown]
        has_star = len(values) != len(self._outputs)
        if unknown and not has_star and all(value.calls_unknown or not value.unaggregated for value in values):
            self._decide_rows("function", *unknown)

    def _read_keys(self, kind: str, clause: SqlNode, *windows: int) -> set[int]:
        """Read `group by`, `order by` or `distinct on`, whose keys may be positions in the select list.

        Return the digests of the columns that the keys read.
        """
        value = evaluate_expression(clause, self._scope)
        keys = list(flatten_keys(clause))
        positions = [int(key.name) - 1 for key in keys if isinstance(key, exp.Literal) and key.name.isdecimal()]
        chosen = [self._outputs[position] for position in positions if 0 <= position < len(self._outputs)]
        counted = self._outputs[: max(positions, default=-1) + 1]
        counts_unknown_columns = any(isinstance(item, UnknownColumns) and not item.is_one for item, _ in counted)
        if value.is_opaque or counts_unknown_columns:  # A key may be any output.
            chosen = self._outputs
        else:
            if len(chosen) < len(positions):
                self._trace.slips.add("it groups or orders by a position that its select list does not have")
            if kind == "grouping" and any(expression and expression.aggregates for _, expression in chosen):
                self._trace.slips.add("it groups by an aggregate")
            if any(key.name.lower() == "all" or key.key == "positionalcolumn" for key in keys):
                chosen = self._outputs
        if value.is_opaque or _has_opaque(chosen):
            kind = "opaque"
        digests = [digest_item(item) for item, _ in chosen]
        inputs = value.inputs | collect_inputs(item for item, _ in chosen)
        self._decide_rows(kind, value.digest, *digests, *windows, written=clause, inputs=inputs)
        return value.unaggregated.union(*map(_find_unaggregated, chosen))

    def _tag_outputs(self, tag: int, *, only_windowed: bool = False) -> None:
        """Mix a digest of the rows into the outputs, since an aggregate or a window depends on the rows around it."""
        for position, (item, value) in enumerate(self._outputs):
            if not only_windowed or (value and value.windowed):
                [tagged] = tag_items([item], tag)
                if self._window_inputs:
                    tagged = tagged._replace(inputs=item.inputs | self._window_inputs)
                self._outputs[position] = (tagged, value)

    def _account_for_unnesting(self) -> None:
        """Make the rows depend on each output that may give several rows for one."""
        unnesting: list[Output] = [
            (item, value) for item, value in self._outputs if value and self._may_multiply(value)
        ]
        if unnesting:
            kind = "opaque" if _has_opaque(unnesting) else "unnest"
            # A call is far more often one that sqlglot does not know than one that gives several rows.
            inputs = collect_inputs(item for item, value in unnesting if value and value.may_change_rows)
            self._decide_rows(kind, *(item.digest for item, _ in unnesting), inputs=inputs)

    def _read_distinct(self) -> None:
        """Read `distinct on`, or a plain `distinct`, which compares every output, in whatever order."""
        distinct = self._node.args.get("distinct")
        if not distinct:
            return
        if distinct.args.get("on"):
            self._read_keys("distinct", distinct.args["on"])
            return
        kind = "opaque" if _has_opaque(self._outputs) else "distinct"
        items = [item for item, _ in self._outputs]
        self._decide_rows(kind, *sorted(map(digest_item, items)), written=len(items), inputs=collect_inputs(items))

    def _read_other_clauses(self) -> None:
        """Make the rows depend on `limit`, and on every other clause that has no step of its own."""
        others, inputs = digest_other_arguments(self._node, _READ_BY_STEPS, self._scope)
        if others:
            limit = self._node.args.get("limit")
            kind = "limit" if limit else "clause"
            self._decide_rows(kind, *others, written=limit, inputs=inputs)

    def _make_result(self) -> Relation:
        items = [item for item, _ in self._outputs]
        relation = join_relations(self._rows, items, self._starred)
        # DuckDB makes up names for the fields of an unnested struct, and for a column that comes twice.
        has_repeats = len(relation.named) + len(relation.unknown_runs) < len(items)
        multiplying = [value for _, value in self._outputs if value and value.may_change_rows]
        if multiplying or has_repeats:
            may_add_names = any(value.may_add_names or value.is_opaque for value in multiplying)
            relation = replace(relation, exact=False, hides_no_name=relation.shows_all_names and not may_add_names)
        if any(self._node.args.get(name) for name in _RESHAPING):
            identity = (relation.whole, self._scope.digest_everything())
            return make_untraced_relation(derive_holder([relation]), *identity, inputs=relation.inputs)
        return relation


def _find_scalar_ctes(select: SqlNode) -> dict[str, SqlNode]:
    """Return the expressions that ClickHouse's `with a + 1 as b` defines, by name."""
    clause = select.args.get("with_")
    if not clause:
        return {}
    scalar_ctes = {cte.alias: cte.this for cte in clause.expressions if cte.args.get("scalar")}
    if scalar_ctes:
        for column in select.find_all(exp.Column):
            if column.name in scalar_ctes and column.parent_select is not select:
                raise UnreadableError("a subquery reads one of its scalar CTEs")
    return scalar_ctes


def _has_opaque(outputs: list[Output]) -> bool:
    """Return True if any of these outputs holds Jinja that was not understood."""
    return any(value and value.is_opaque for _, value in outputs)


def _reads_only_columns(value: Value | None) -> bool:
    """Return True if an output holds no unknown function, Jinja or keyword, any of which may need no grouping."""
    return value is None or not (value.calls_unknown or value.is_opaque or value.reads_keyword)


def _find_unaggregated(output: Output) -> set[int]:
    """Return the digests of the columns that an output reads outside any aggregate."""
    item, value = output
    return value.unaggregated if value else {item.digest}


def _find_keys_of_group_by_all(output: Output) -> set[int]:
    """Return what `group by all` groups by for an output: the output itself, or what it reads beside an aggregate."""
    item, value = output
    if value and value.aggregates:
        return value.unaggregated
    return {digest_item(item)}
