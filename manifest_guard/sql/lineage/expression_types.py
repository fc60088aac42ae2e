"""Infers the type of an expression, as far as its text says. Types are spelled as `sql/type_families.py` describes."""

import re
from collections.abc import Mapping

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes
from manifest_guard.sql.type_families import family_of

# These give the type of their first argument, or another one of its family.
_KEEPS_TYPE = node_classes("Paren Alias Min Max AnyValue Nullif Window Filter IgnoreNulls")
_KEEPS_FAMILY = node_classes("Lower Upper Trim")
# These do too, but where they take text at all they convert it.
_TAKES_NUMBER = node_classes("Sum Avg Round Abs Neg Floor Ceil")
_ARITHMETIC = node_classes("Add Sub Mul Div Mod IntDiv")
# These give one family whatever their arguments are.
_CLASSES_BY_FAMILY = {
    "text": node_classes("DPipe Concat ConcatWs TimeToStr ToChar MD5 GroupConcat Format Pad"),
    "number": node_classes("Count Length DateDiff RowNumber Rank Extract TimeToUnix"),
    "boolean": node_classes("Predicate And Or Not Boolean"),
    "time": node_classes("CurrentDate CurrentTimestamp StrToTime StrToDate UnixToTime"),
    "nested": node_classes("Array Struct ArrayAgg Split Map"),
}
_FORMATS_TEXT = re.compile(r"printf|format|to_(var)?char|tostring", re.IGNORECASE)


def infer_type(node: SqlNode, column_types: Mapping[int, str]) -> str:
    """Return the type of an expression, or "" if its text does not say.

    `column_types` has the types of the column references in it, by the `id()` of their nodes.
    """
    if isinstance(node, exp.Column):
        return column_types.get(id(node), "")
    if isinstance(node, exp.Cast):
        return _read_written_type(node.args.get("to"))
    if isinstance(node, exp.Literal):
        return "text" if node.is_string else "number"
    if isinstance(node, exp.Coalesce):
        return _infer_first_family([node.this, *node.expressions], column_types)
    if isinstance(node, exp.Nullif) and node.this.is_string:
        return _infer_first_family([node.this, node.expression], column_types)
    if isinstance(node, _TAKES_NUMBER):
        family = _infer_family(node.this, column_types)
        return "" if family == "text" else family
    if isinstance(node, _KEEPS_TYPE):
        return infer_type(node.this, column_types)
    if isinstance(node, _KEEPS_FAMILY):
        return _infer_family(node.this, column_types)
    if isinstance(node, _ARITHMETIC):  # Arithmetic on a date may give a date, a number or an interval.
        return "number" if _infer_family(node.this, column_types) == "number" else ""
    if isinstance(node, exp.Case | exp.If):
        results = [branch.args.get("true") for branch in node.args.get("ifs") or [node]]
        families = {_infer_family(result, column_types) for result in results if not isinstance(result, exp.Null)}
        if families == {"text"}:
            return _infer_first_family([*results, node.args.get("default"), node.args.get("false")], column_types)
        return families.pop() if len(families) == 1 else ""
    if isinstance(node, exp.Anonymous):
        return "text" if _FORMATS_TEXT.fullmatch(node.name) else ""
    for family, classes in _CLASSES_BY_FAMILY.items():
        if isinstance(node, classes):
            return family
    return ""


def _infer_first_family(choices: list[SqlNode], column_types: Mapping[int, str]) -> str:
    """Return the family of a choice among values. A string takes on the others' type, as in `coalesce('0', n)`."""
    values = [choice for choice in choices if choice and not isinstance(choice, exp.Null)]
    for value in values:
        if not value.is_string:
            return _infer_family(value, column_types)
    return "text" if values else ""


def _infer_family(node: SqlNode, column_types: Mapping[int, str]) -> str:
    return infer_type(node, column_types).partition(":")[0]


def _read_written_type(node: SqlNode) -> str:
    """Return the type that a cast names, such as "number:DECIMAL(12,2)"."""
    if not isinstance(node, exp.DataType) or not isinstance(node.this, exp.DataType.Type):
        return ""
    name = str(node.args.get("kind") or node.this.name)  # `kind` is the name of a type that sqlglot does not know.
    if placeholders.kinds_in(name) == {"type"}:  # It is the type of some column, whichever that is.
        return ""
    if name.lower().startswith(placeholders.TYPE):
        return f"{family_of(name[len(placeholders.TYPE) :])}:{name.lower()}"
    sizes = ",".join(size.name for size in node.expressions)
    if sizes:
        return f"{family_of(name)}:{name}({sizes})"
    return f"{family_of(name)}:{name}"
