"""One `select`, clause by clause in the order of evaluation."""

from collections.abc import Iterator

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.expressions import value_of, without_parentheses
from manifest_guard.sql.lineage.joins import read_from
from manifest_guard.sql.lineage.names import key_of, spelling_of
from manifest_guard.sql.lineage.parsing import Node, classes
from manifest_guard.sql.lineage.scope import Scope, Value
from manifest_guard.sql.lineage.stars import Output, expanded, is_listing, is_star, listed
from manifest_guard.sql.lineage.tables import digests_of
from manifest_guard.sql.relations import (
    Clause,
    Column,
    Relation,
    UnknownColumns,
    UnreadableError,
    digest,
    made_from,
    untraced_relation,
)

_READ_HERE = (
    *("with_", "expressions", "from_", "joins", "laterals"),
    *("where", "group", "having", "qualify", "distinct", "order", "windows"),
)
_RESHAPING = ("kind", "pivots", "exclude", "for_", "connect")
_KEY_LISTS = classes("Group", "Order", "Ordered", "Tuple", "Rollup", "Cube", "GroupingSets", "Paren", "Distinct")


class SelectClause:
    def __init__(self, node: Node, scope: Scope) -> None:
        self._node, self._scope, self._trace = node, scope, scope.context.trace
        self._outputs: list[Output] = []
        self._starred: list[Relation] = []
        self._rows = 0

    def relation(self) -> Relation:
        node, scope = self._node, self._scope
        aliases = [each.args["alias"] for each in node.expressions if isinstance(each, exp.Alias)]
        scope.coming_aliases = {key_of(alias, scope.context.dialect) for alias in aliases}
        scalars = _scalars(node)
        scope.coming_aliases |= scalars.keys()
        self._rows = read_from(node, scope)
        scope.in_from = False
        for key, expression in scalars.items():
            scope.coming_aliases.discard(key)
            value = scope.aliases[key] = value_of(expression, scope)
            self._trace.computed.add(value.digest)
            if value.may_change_rows:
                self._decide("unnest", value.digest)
        for each in node.expressions:
            self._project(each)
        if not scope.context.dialect.aliases_in_where:
            scope.sees_aliases = False
        if (condition := self._clause("filter", "where")) and (condition.aggregates or condition.windowed):
            self._trace.slips.add("its WHERE reads an aggregate or a window function")
        scope.after_select = True
        if early := [scope.aliases[key].digest for key in sorted(scope.read_early) if key in scope.aliases]:
            self._decide("alias", *early)
        scope.sees_aliases = scope.context.dialect.aliases_in_grouping
        self._group()
        self._clause("filter", "having")
        scope.sees_aliases = True
        windows = [value_of(each, scope).digest for each in node.args.get("windows") or ()]
        self._tag_outputs(digest(self._rows, *windows), only_windowed=True)
        self._clause("filter", "qualify", *windows)
        self._multiply()
        self._distinct()
        if order := node.args.get("order"):
            self._keyed("order", order, *windows)
        if others := digests_of(node, _READ_HERE, scope):
            self._decide("limit" if node.args.get("limit") else "clause", *others, written=node.args.get("limit"))
        return self._result()

    def _result(self) -> Relation:
        values = [value for _, value in self._outputs if value]
        # DuckDB makes up names for the fields of an unnested struct, and for a column that comes twice.
        keys = [item.key for item, _ in self._outputs if isinstance(item, Column)]
        makes_names = len(set(keys)) < len(keys) or any(value.may_change_rows for value in values)
        exact = all(each.exact for each in self._starred) and not makes_names
        origins = frozenset().union(*(each.origins for each in self._starred))
        relation = Relation(self._rows, [item for item, _ in self._outputs], exact, origins)
        if any(self._node.args.get(name) for name in _RESHAPING):
            return untraced_relation(made_from([relation]), relation.whole, self._scope.everything())
        return relation

    def _project(self, node: Node) -> None:
        scope, dialect = self._scope, self._scope.context.dialect
        if is_star(node) or is_listing(node):
            outputs, source = expanded(node, scope) if is_star(node) else listed(node, scope)
            self._trace.count_columns(len(outputs))
            self._outputs += outputs
            self._starred.append(source)
            return
        alias = node.args["alias"] if isinstance(node, exp.Alias) else None
        expression = node.this if alias else node
        key = key_of(alias, dialect) if alias else ""
        scope.coming_aliases.discard(key)
        value = value_of(expression, scope)
        if value.is_volatile:  # two calls give two values
            value.digest = digest(value.digest, len(self._outputs), self._rows)
        bare = without_parentheses(expression)
        if value.is_opaque or not isinstance(bare, exp.Column):
            self._trace.computed.add(value.digest)
        name = alias or self._implied_name(bare)
        if name and placeholders.UNKNOWN_TEXT.search(name.name):
            if alias and "code" in placeholders.kinds_in(name.name):  # it may be more columns, or the next clause
                value.digest = digest(value.digest, value_of(exp.column(name.name), scope).digest)
                value.is_opaque = value.may_change_rows = True
            self._outputs.append((UnknownColumns(digest(value.digest, name.name)), value))
            scope.unknown_aliases.append(value.digest)
        elif name:
            inherited = value.column if not alias and dialect.name == "duckdb" else None
            spelling = inherited.name if inherited else spelling_of(name, dialect)
            self._outputs.append((Column(key_of(name, dialect), spelling, value.digest, value.type), value))
        else:  # the warehouse makes up a name from the text
            is_one = not self._may_multiply(value) and not isinstance(bare, exp.Dot | exp.Aliases)
            scope.has_unnamed_output = True
            self._outputs.append(
                (UnknownColumns(digest(value.digest, expression.sql(comments=False).lower()), is_one=is_one), value)
            )
        if alias:
            scope.aliases[key] = value
            if scope.context.has_jinja:
                self._trace.offered[key] += 1

    def _implied_name(self, expression: Node) -> Node | None:
        """Return the name that an output with no alias gets, or None if the warehouse makes one up."""
        dialect, tables = self._scope.context.dialect, self._scope.tables
        while dialect.name in ("postgres", "redshift") and isinstance(expression, exp.Cast):
            expression = without_parentheses(expression.this)
        if not isinstance(expression, exp.Column) or not isinstance(expression.this, exp.Identifier):
            return None
        if dialect.qualifies_shared_names and expression.table and expression.name not in self._scope.merged:
            others = [table for table in tables if expression.table not in table.names]
            if len(others) < len(tables) and any(expression.name in table.relation.named for table in others):
                if len(tables) > 2:
                    return None
                if others[0] is tables[0]:
                    return exp.to_identifier(f"{expression.table}.{expression.name}", quoted=True)
        return expression.this

    def _may_multiply(self, value: Value) -> bool:
        return value.may_change_rows or (value.calls_unknown and self._scope.context.dialect.any_function_may_unnest)

    def _decide(self, kind: str, *parts: object, written: Node = None) -> None:
        clause = digest(kind, *parts)
        self._trace.clauses.append(Clause(kind, clause, written))
        self._rows = digest(self._rows, clause)

    def _clause(self, kind: str, name: str, *context: int) -> Value | None:
        if not (node := self._node.args.get(name)):
            return None
        value = value_of(node, self._scope)
        self._decide("opaque" if value.is_opaque else kind, value.digest, *context, written=node)
        return value

    def _keyed(self, kind: str, clause: Node, *context: int) -> set[int]:
        """A clause whose keys may be positions in the select list. Gives the columns that it reads."""
        value = value_of(clause, self._scope)
        keys = list(_keys(clause))
        positions = [int(key.name) - 1 for key in keys if isinstance(key, exp.Literal) and key.name.isdecimal()]
        chosen = [self._outputs[position] for position in positions if 0 <= position < len(self._outputs)]
        before = self._outputs[: max(positions, default=-1) + 1]
        is_vague = value.is_opaque or any(isinstance(item, UnknownColumns) and not item.is_one for item, _ in before)
        if not is_vague and len(chosen) < len(positions):
            self._trace.slips.add("it groups or orders by a position that its select list does not have")
        if not is_vague and kind == "grouping" and any(held and held.aggregates for _, held in chosen):
            self._trace.slips.add("it groups by an aggregate")
        if is_vague or any(key.name.lower() == "all" or key.key == "positionalcolumn" for key in keys):
            chosen = self._outputs
        is_opaque = value.is_opaque or any(held and held.is_opaque for _, held in chosen)
        self._decide("opaque" if is_opaque else kind, value.digest, *map(_identity, chosen), *context, written=clause)
        return value.loose.union(*map(_loose, chosen))

    def _group(self) -> None:
        group = self._node.args.get("group")
        values = [value for _, value in self._outputs if value]
        if group is None and not any(value.aggregates for value in values):
            unknown = [value.digest for value in values if value.calls_unknown]
            if unknown and len(values) == len(self._outputs) and all(v.calls_unknown or not v.loose for v in values):
                self._decide("function", *unknown)  # any of them may be an aggregate
            return
        keys = self._keyed("grouping", group) if group else set()
        is_all = bool(group and group.args.get("all") and not group.expressions)
        ungrouped = [output for output in self._outputs if not _loose(output) <= keys]
        if is_all:
            self._decide("grouping", *sorted({each for output in ungrouped for each in _grouped_by_all(output)}))
        else:  # these fail, unless they are aggregates that sqlglot does not know
            self._decide("grouping", *map(_identity, ungrouped))
            for item, value in ungrouped:
                if isinstance(item, Column) and _reads_only_columns(value):
                    name = self._scope.context.dialect.shown(item.name)
                    self._trace.slips.add(f"{name} may be neither grouped nor aggregated")
        self._tag_outputs(self._rows)

    def _tag_outputs(self, tag: int, *, only_windowed: bool = False) -> None:
        """An aggregate or a window depends on the rows around it."""
        self._outputs = [
            (
                item._replace(digest=digest(tag, item.digest))
                if not only_windowed or (value and value.windowed)
                else item,
                value,
            )
            for item, value in self._outputs
        ]

    def _multiply(self) -> None:
        if found := [(item.digest, value) for item, value in self._outputs if value and self._may_multiply(value)]:
            kind = "opaque" if any(value.is_opaque for _, value in found) else "unnest"
            self._decide(kind, *(each for each, _ in found))

    def _distinct(self) -> None:
        distinct = self._node.args.get("distinct")
        if distinct and distinct.args.get("on"):
            self._keyed("distinct", distinct.args["on"])
        elif distinct:
            is_opaque = any(value and value.is_opaque for _, value in self._outputs)
            self._decide(
                "opaque" if is_opaque else "distinct",
                *sorted(map(_identity, self._outputs)),
                written=len(self._outputs),
            )


def _scalars(select: Node) -> dict[str, Node]:
    """ClickHouse's `with a + 1 as b`."""
    clause = select.args.get("with_")
    found = {cte.alias: cte.this for cte in clause.expressions if cte.args.get("scalar")} if clause else {}
    if found and any(each.name in found and each.parent_select is not select for each in select.find_all(exp.Column)):
        raise UnreadableError("a subquery reads one of its scalar CTEs")
    return found


def _reads_only_columns(value: Value | None) -> bool:
    return value is None or not (value.calls_unknown or value.is_opaque or value.reads_keyword)


def _keys(node: Node) -> Iterator[Node]:
    if isinstance(node, _KEY_LISTS):
        for child in node.iter_expressions():
            yield from _keys(child)
    else:
        yield node


def _identity(output: Output) -> int:
    item = output[0]
    return item.digest if isinstance(item, Column) else hash(item)


def _loose(output: Output) -> set[int]:
    return output[1].loose if output[1] else {output[0].digest}


def _grouped_by_all(output: Output) -> set[int]:
    value: Value | None = output[1]
    return value.loose if value and value.aggregates else {_identity(output)}
