"""Tells a column from the other words that parse as one, so that a keyword is never reported as a missing column."""

import re
from functools import lru_cache

from sqlglot import exp

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.modelled import is_scalar_function
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes
from manifest_guard.sql.text import DATE_PART, count_same_lines_before, line_at

# These are values that need no parentheses. After a table's name they are columns.
_KEYWORD = re.compile(
    r"current_(date|time(stamp|_?zone)?|datetime|user(_id)?|role|schema|catalog|database|path|namespace|aws_account"
    r"|session_arn)|(session_|system_)?user|local(time|timestamp)|sys(date|timestamp)|default|null|true|false|nan"
    r"|inf(inity)?|level|connect_by_\w+",
    re.IGNORECASE,
)
# These are undeclared columns that a table has, variables, and the patterns that Spark can take for columns.
_HIDDEN = re.compile(
    r"rowid|ctid|oid|tableoid|[xc]m(in|ax)|grouping__id|input__file__name|(insert|delete)xid|row_to_json|to_jsonb?"
    r"|_(change_type|commit_version|commit_timestamp|rescued_data)"
    r"|_(partition\w*|table_suffix|file_name|metadata|part\w*|shard_num|dbt_max_partition)|.*([$@#*?|]|mg__).*",
    re.IGNORECASE,
)
# Of those, these may read other columns: Postgres takes `t.f` for `f(t)`, and Spark a pattern for all that it matches.
_READS_ROW = re.compile(r"row_to_json|to_jsonb?|.*[*?|].*", re.IGNORECASE)
# No argument of these is a date part, so `month` is a column there.
_TAKES_NO_DATE_PART = node_classes(
    """Select Alias Paren Cast Case If Coalesce Nullif Not Neg In Between Is Like ILike Add Sub Mul Div Mod DPipe And Or
    EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ Concat ConcatWs AggFunc Round Abs Lower Upper Length Greatest Least
    Substring Trim Pad Replace SplitPart Left Right MD5 SafeDivide DateFromParts Window Order Ordered Distinct Where
    Having Qualify Group Rollup Cube Join Filter Star"""
)
_TRUNCATES = node_classes("DateTrunc TimestampTrunc DatetimeTrunc")
# These hold expressions, and nothing that only looks like one.
_HOLDS_EXPRESSIONS = node_classes(
    """Func Binary Unary Predicate Alias Bracket Tuple Interval AtTimeZone FromTimeZone Window Order Ordered Distinct
    Where Having Qualify Group Rollup Cube GroupingSets Filter WithinGroup IgnoreNulls RespectNulls HavingMax Limit Star
    Lambda All Any Slice"""
)
# An expression ends at one of these. The argument of a table function is judged in `tables.py`.
_HOLDS_CLAUSE = node_classes("Select Column Join Lateral TableFromRows Table From Pivot")
# In these arguments a bare word may be a collation, a type, a field, a parameter's name or a keyword.
_KEYWORD_ARGUMENTS = {
    "collate": "expression",
    "convert": "this",
    "dot": "expression",
    "extract": "this",
    "kwarg": "this",
    "propertyeq": "this",
    "normalize": "form",
}
# sqlglot knows some functions of dates only by name, and `_DATE_PART` lacks the rarest spellings of their units.
_DATE_FUNCTION = re.compile(r"date_\w+", re.IGNORECASE)
# Each of these defines names of its own.
_DEFINES_NAMES = node_classes("Comprehension Pivot Connect")


def key_of(identifier: SqlNode, dialect: SqlDialect) -> str:
    """Return the form in which the warehouse compares an identifier with others."""
    arguments = identifier.args
    # This runs for every name, and sqlglot's `name` is several times slower than a look-up.
    name = arguments["this"] if type(identifier) is exp.Identifier else identifier.name
    return dialect.key(name, bool(arguments.get("quoted")))


def spelling_of(identifier: SqlNode, dialect: SqlDialect) -> str:
    """Return the name that a table's column gets from an identifier."""
    return dialect.spelling(identifier.name, bool(identifier.args.get("quoted")))


def line_of(identifier: SqlNode, sql: str) -> str:
    """Return the line that holds an identifier, or "" if it has no place in the text."""
    start = identifier.meta.get("start")
    return "" if start is None else line_at(sql, start)


def count_earlier_lines(identifier: SqlNode, sql: str) -> int:
    """Return how many lines before an identifier's have the same text, as the two sides of a union may."""
    return count_same_lines_before(sql, identifier.meta.get("start") or 0)


def is_given_by_table_functions(name: str) -> bool:
    """Return True for a column that `flatten`, `string_split`, `json_each` and their like give."""
    return name.lower() in ("value", "key", "index", "path", "seq", "this", "ordinal", "type")


@lru_cache(maxsize=4096)
def is_hidden_column(name: str) -> bool:
    """Return True for a name that may resolve although no table declares it, such as `rowid` or `@variable`."""
    return bool(_HIDDEN.fullmatch(name))


@lru_cache(maxsize=4096)
def may_read_whole_row(name: str) -> bool:
    """Return True for a name that, if no column has it, may stand for any or all of a table's columns."""
    return bool(_READS_ROW.fullmatch(name))


def is_only_column_possible(node: SqlNode) -> bool:
    """Return True if a word stands where nothing but a column can."""
    return not _may_be_other_argument(node) and _is_in_plain_expression(node)


def describe_slot(node: SqlNode) -> str:
    """Return such as `mine/0` for a word that is a whole argument of an unknown function, or else ""."""
    call = node.parent
    if not isinstance(call, exp.Func) or not _may_be_other_argument(node) or not _is_in_plain_expression(node):
        return ""
    if isinstance(call, exp.Anonymous):
        return f"{call.name.lower()}/{node.index}"
    return f"{call.key}/{node.arg_key}"


def _may_be_other_argument(node: SqlNode) -> bool:
    """Return True if what holds a word may take a keyword, a type or a parameter's name in its place."""
    parent = node.parent
    if parent is None or node.arg_key in ("unit", _KEYWORD_ARGUMENTS.get(parent.key)):
        return True
    if isinstance(parent, exp.Kwarg):  # The value of an option may be a bare word, but not that of `flatten`.
        return not isinstance(parent.parent, exp.Explode)
    if isinstance(parent, exp.EQ) and node.arg_key == "this":  # `f(name = 1)` may set a parameter.
        return isinstance(parent.parent, exp.Anonymous) and not is_scalar_function(parent.parent)
    if isinstance(parent, exp.Anonymous):
        return not is_scalar_function(parent) or bool(_DATE_FUNCTION.fullmatch(parent.name))
    if isinstance(parent, exp.Func):
        return not (is_scalar_function(parent) or isinstance(parent, exp.AggFunc | exp.Explode | exp.Unnest))
    return isinstance(parent, exp.Limit)


def _is_in_plain_expression(node: SqlNode) -> bool:
    """Return True if only expressions lie between a word and its clause, and none of them may define the word."""
    word = node.parts[0].name if isinstance(node, exp.Column) else node.name
    around = node.parent
    while isinstance(around, _HOLDS_EXPRESSIONS):
        if word.lower() in _list_parameters(around):
            return False
        around = around.parent
    return isinstance(around, _HOLDS_CLAUSE)


def _list_parameters(node: SqlNode) -> list[str]:
    """Return the names that a lambda defines. Outside a call's own parentheses, sqlglot reads one as JSON's `->`."""
    if isinstance(node, exp.Lambda):
        return [parameter.name.lower() for parameter in node.expressions]
    if isinstance(node, exp.JSONExtract) and not isinstance(node.expression, exp.JSONPath | exp.Literal):
        return [identifier.name.lower() for identifier in node.this.find_all(exp.Identifier)]
    return []


def may_be_keyword(node: SqlNode, name: str) -> bool:
    """Return True if the query may run although no table has a column of this name. `node` is the reference to it."""
    is_qualified = bool(node.args.get("table"))
    if is_hidden_column(name) or (not is_qualified and _KEYWORD.fullmatch(name)):
        return True
    if not is_qualified and _may_be_date_part(node, name):
        return True
    if not is_qualified and isinstance(node.parent, exp.Group) and name.lower() == "auto":  # Trino's `group by all`.
        return True
    around = node.find_ancestor(*_DEFINES_NAMES)
    if isinstance(around, exp.Pivot):
        return not _is_pivot_input(node, around)
    return around is not None


def _may_be_date_part(node: SqlNode, name: str) -> bool:
    """Return True if a bare word is spelled as a unit of time, and stands where a function may take one."""
    if isinstance(node.parent, _TAKES_NO_DATE_PART) or not DATE_PART.fullmatch(name):
        return False
    unit = node.parent.args.get("unit") if isinstance(node.parent, _TRUNCATES) else None
    if unit is not None and unit is not node and DATE_PART.fullmatch(unit.name):  # Another argument is the unit.
        return False
    # These two are units only in `extract`, where sqlglot does not take them for columns.
    return name.lower() not in ("date", "time") or not is_scalar_function(node.parent) or node.parent.key == "anonymous"


def _is_pivot_input(node: SqlNode, pivot: SqlNode) -> bool:
    """Return True for a column that a pivot reads. Its other words are values, and names that it makes."""
    if not isinstance(node.parent, exp.In):
        return isinstance(node.parent, exp.AggFunc)
    # In `for a in (b, c)`, an unpivot reads b and c, and a pivot reads a.
    if pivot.args.get("unpivot"):
        return bool(node.arg_key == "expressions")
    return bool(node.arg_key == "this")
