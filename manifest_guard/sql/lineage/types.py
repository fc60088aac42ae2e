"""The type of an expression, as far as its text says."""

import re
from collections.abc import Mapping

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.lineage.parsing import Node, classes
from manifest_guard.sql.type_families import family_of

_KEEPS_TYPE = classes("Paren", "Alias", "Min", "Max", "AnyValue", "Nullif", "Window", "Filter", "IgnoreNulls")
_KEEPS_FAMILY = classes("Coalesce", "Sum", "Avg", "Round", "Abs", "Neg", "Floor", "Ceil", "Lower", "Upper", "Trim")
_ARITHMETIC = classes("Add", "Sub", "Mul", "Div", "Mod", "IntDiv")
_FAMILIES = (
    ("text", classes("DPipe", "Concat", "ConcatWs", "TimeToStr", "ToChar", "MD5", "GroupConcat", "Format", "Pad")),
    ("number", classes("Count", "Length", "DateDiff", "RowNumber", "Rank", "Extract", "TimeToUnix")),
    ("boolean", classes("Predicate", "And", "Or", "Not", "Boolean")),
    ("time", classes("CurrentDate", "CurrentTimestamp", "StrToTime", "StrToDate", "UnixToTime")),
    ("nested", classes("Array", "Struct", "ArrayAgg", "Split", "Map")),
)
_FORMATS_TEXT = re.compile(r"printf|format|to_(var)?char|tostring", re.IGNORECASE)


def type_of(node: Node, columns: Mapping[int, str]) -> str:
    """`columns` has the types of the column references, by the `id` of their nodes."""
    if isinstance(node, exp.Column):
        return columns.get(id(node), "")
    if isinstance(node, exp.Cast):
        return _declared(node.args.get("to"))
    if isinstance(node, exp.Literal):
        return "text" if node.is_string else "number"
    if isinstance(node, _KEEPS_TYPE):
        return type_of(node.this, columns)
    if isinstance(node, _KEEPS_FAMILY):
        return _family(node.this, columns)
    if isinstance(node, _ARITHMETIC):
        return "number" if _family(node.this, columns) == "number" else ""
    if isinstance(node, exp.Case | exp.If):
        branches = [each.args.get("true") for each in node.args.get("ifs") or [node]]
        families = {_family(each, columns) for each in branches if not isinstance(each, exp.Null)}
        return families.pop() if len(families) == 1 else ""
    if isinstance(node, exp.Anonymous):
        return "text" if _FORMATS_TEXT.fullmatch(node.name) else ""
    return next((family for family, kinds in _FAMILIES if isinstance(node, kinds)), "")


def _family(node: Node, columns: Mapping[int, str]) -> str:
    return type_of(node, columns).partition(":")[0]


def _declared(node: Node) -> str:
    if not isinstance(node, exp.DataType) or not isinstance(node.this, exp.DataType.Type):
        return ""
    name = str(node.args.get("kind") or node.this.name)
    if name.lower().startswith(placeholders.TYPE):
        return f"{family_of(name[len(placeholders.TYPE) :])}:{name.lower()}"
    sizes = ",".join(each.name for each in node.expressions)
    return f"{family_of(name)}:{name}({sizes})" if sizes else f"{family_of(name)}:{name}"
