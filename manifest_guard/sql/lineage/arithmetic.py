"""Finds text where a number or a date is needed. It is a fault on a warehouse that never converts it, else a doubt."""

from collections.abc import Mapping

from sqlglot import exp

from manifest_guard.sql.lineage.expression_types import infer_type
from manifest_guard.sql.lineage.names import key_of, line_of
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes
from manifest_guard.sql.lineage.scope import Scope
from manifest_guard.sql.relations import QueryFault, collect_origins
from manifest_guard.sql.type_families import describe_type

_AGGREGATES = node_classes("Sum Avg Stddev StddevPop StddevSamp Variance VariancePop")
_FUNCTIONS = node_classes("Neg Round Abs Floor Ceil Sqrt Ln")
_OPERATORS = node_classes("Add Sub Mul Div IntDiv Mod Pow SafeDivide")
_TAKES_DATE_FIRST = node_classes("TimestampTrunc DateTrunc DatetimeTrunc DateDiff TimestampDiff Year Month Day")
_TAKES_DATE_SECOND = node_classes("Extract DateDiff TimestampDiff")
# These give the type of their first argument.
_PASSES_TYPE_ON = node_classes("Paren Nullif Coalesce Min Max Distinct")


def note_text_in_arithmetic(column: SqlNode, column_types: Mapping[int, str], scope: Scope) -> None:
    """Note a misfit or a fault if this reference to a column of text stands where a number or a date is needed.

    `column_types` has the type of each reference in the expression, by the `id()` of its node.
    """
    operand = _find_whole_operand(column)
    use = operand.parent
    needed = "a number"
    if isinstance(use, _AGGREGATES):
        kind = "aggregates"
    elif _is_date_argument(operand):
        kind, needed = "arithmetic", "a date"
    elif isinstance(use, _OPERATORS) or (isinstance(use, _FUNCTIONS) and operand.arg_key == "this"):
        kind = "arithmetic"
    else:
        return

    context = scope.context
    key = key_of(column.this, context.dialect)
    data_type = column_types[id(column)]
    # T-SQL and Redshift join two texts with `+`.
    if not isinstance(use, exp.Add) or _is_beside_number_or_time(operand, column_types):
        context.trace.misfits.add((key, f"it is {describe_type(data_type)}, where {needed} is needed"))
    is_certain = _needs_number(operand, data_type, column_types)
    relations = scope.reachable_relations()
    # A hook that may add a column may as well alter one.
    is_as_written = all(relation.shows_all_names for relation in relations)
    if is_certain and is_as_written and kind in context.dialect.refuses_text_in:
        problem = f"computes with {column.name}, which is {describe_type(data_type)}"
        line = line_of(column.this, context.sql)
        origins = collect_origins(relations)
        fault = QueryFault("type", key, column.name, origins, True, line, qualifier=column.table, problem=problem)
        context.trace.faults.append(fault)


def _is_date_argument(operand: SqlNode) -> bool:
    """Return True for the date of a function that truncates one, takes a part of one or subtracts two."""
    use = operand.parent
    if isinstance(use, exp.Anonymous):
        return bool(use.name.lower() == "date_part" and len(use.expressions) == 2 and operand is use.expressions[1])
    if operand.arg_key == "this":
        # sqlglot takes the unit of `date_diff(unit, a, b)` for a date on Postgres, which has no such function.
        is_unit = isinstance(use, exp.DateDiff) and not isinstance(use.args.get("unit"), exp.Var | exp.Literal)
        return isinstance(use, _TAKES_DATE_FIRST) and not is_unit
    return operand.arg_key == "expression" and isinstance(use, _TAKES_DATE_SECOND)


def _find_whole_operand(node: SqlNode) -> SqlNode:
    """Return the largest expression around a column of text that is certainly text too, such as `nullif(a, '')`."""
    while isinstance(node.parent, _PASSES_TYPE_ON) and node.arg_key in ("this", "expressions"):
        if isinstance(node.parent, exp.Coalesce) and node.arg_key != "this":
            break
        node = node.parent
    return node


def _needs_number(operand: SqlNode, data_type: str, column_types: Mapping[int, str]) -> bool:
    """Return False for the few operations that take text, or what only looks like it."""
    use = operand.parent
    if not isinstance(use, exp.Sub | exp.Mod) or _is_beside_number_or_time(operand, column_types):
        return True
    # Postgres has `jsonb - text` and `text % text`, and `||` gives a jsonb as well as a text.
    return isinstance(use, exp.Sub) and operand is use.this and ":" in data_type


def _is_beside_number_or_time(operand: SqlNode, column_types: Mapping[int, str]) -> bool:
    """Return True if the other side of an operator is a number, a time or an interval."""
    operator = operand.parent
    other = operator.expression if operand is operator.this else operator.this
    return isinstance(other, exp.Interval) or infer_type(other, column_types).startswith(("number", "time"))
