"""Tells a column from the other words that parse as one, so that a keyword is never reported as a missing column."""

import re

from sqlglot import exp

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes

# These are values that need no parentheses. After a table's name they are columns.
_KEYWORD = re.compile(
    r"current_(date|time(stamp|_?zone)?|datetime|user(_id)?|role|schema|catalog|database|path|namespace|aws_account"
    r"|session_arn)|(session_|system_)?user|local(time|timestamp)|sys(date|timestamp)|default|null|true|false|nan"
    r"|inf(inity)?|rownum|level|connect_by_\w+",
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
# These are the units that date functions take as bare words, with their abbreviations.
_DATE_PART = re.compile(
    r"(iso)?(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?sec(ond)?|decade|century|millennium)s?(iso)?"
    r"|(day|week|year)_?of_?\w+|weekday|(mon|tues|wednes|thurs|fri|satur|sun)day|epoch\w*|timezone\w*|date|time"
    r"|(iso)?do[wy]|y+|yrs?|q+|qtrs?|m+|mons?|wk|ww?|woy|d+|dw|dy|h+|hrs?|mi|mins?|n|s+|ms|us|ns|mcs",
    re.IGNORECASE,
)
# Under these, a word is a column. Elsewhere it may be a keyword, a parameter's name or a type.
_PLAIN_PARENTS = node_classes(
    """Alias Paren Cast Case If Coalesce Nullif Not Neg In Between Is Like ILike Add Sub Mul Div Mod DPipe And Or EQ NEQ
    GT GTE LT LTE Concat Sum Avg Min Max Count Round Abs Floor Ceil Lower Upper Length Greatest Least Window Order
    Ordered Distinct Where Having Qualify Group Join Filter Star"""
)
_TAKES_NO_DATE_PART = (*_PLAIN_PARENTS, exp.Select)
# Each of these defines names of its own.
_DEFINES_NAMES = node_classes("Comprehension Pivot Connect")


def key_of(identifier: SqlNode, dialect: SqlDialect) -> str:
    """Return the form in which the warehouse compares an identifier with others."""
    return dialect.key(identifier.name, bool(identifier.args.get("quoted")))


def spelling_of(identifier: SqlNode, dialect: SqlDialect) -> str:
    """Return the name that a table's column gets from an identifier."""
    return dialect.spelling(identifier.name, bool(identifier.args.get("quoted")))


def line_of(identifier: SqlNode, sql: str) -> str:
    """Return the line that holds an identifier, up to 200 characters past its start, or "" if it has no place."""
    start = identifier.meta.get("start")
    if start is None:
        return ""
    line_start = sql.rfind("\n", 0, start) + 1
    return sql[line_start : start + 200].partition("\n")[0]


def is_given_by_table_functions(name: str) -> bool:
    """Return True for a column that `flatten`, `string_split`, `json_each` and their like give."""
    return name.lower() in ("value", "key", "index", "path", "seq", "this", "ordinal", "type")


def is_hidden_column(name: str) -> bool:
    """Return True for a name that may resolve although no table declares it, such as `rowid` or `@variable`."""
    return bool(_HIDDEN.fullmatch(name))


def may_read_whole_row(name: str) -> bool:
    """Return True for a name that, if no column has it, may stand for any or all of a table's columns."""
    return bool(_READS_ROW.fullmatch(name))


def is_only_column_possible(node: SqlNode) -> bool:
    """Return True if a word stands where nothing but a column can."""
    parent = node.parent
    while isinstance(parent, _PLAIN_PARENTS):
        parent = parent.parent
    return isinstance(parent, exp.Select | exp.Column)


def may_be_keyword(node: SqlNode, name: str) -> bool:
    """Return True if the query may run although no table has a column of this name. `node` is the reference to it."""
    is_qualified = bool(node.args.get("table"))
    if is_hidden_column(name) or (not is_qualified and _KEYWORD.fullmatch(name)):
        return True
    if not is_qualified and not isinstance(node.parent, _TAKES_NO_DATE_PART) and _DATE_PART.fullmatch(name):
        return True
    around = node.find_ancestor(*_DEFINES_NAMES)
    if isinstance(around, exp.Pivot):
        return not _is_pivot_input(node, around)
    return around is not None


def _is_pivot_input(node: SqlNode, pivot: SqlNode) -> bool:
    """Return True for a column that a pivot reads. Its other words are values, and names that it makes."""
    if not isinstance(node.parent, exp.In):
        return isinstance(node.parent, exp.AggFunc)
    # In `for a in (b, c)`, an unpivot reads b and c, and a pivot reads a.
    if pivot.args.get("unpivot"):
        return bool(node.arg_key == "expressions")
    return bool(node.arg_key == "this")
