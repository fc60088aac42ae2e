"""Telling a column from the other words that parse as one."""

import re

from sqlglot import exp

from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import Node, classes

# Values that need no parentheses. After a table's name they are columns.
_KEYWORD = re.compile(
    r"current_(date|time(stamp|_?zone)?|datetime|user(_id)?|role|schema|catalog|database|path|namespace|aws_account"
    r"|session_arn)|(session_|system_)?user|local(time|timestamp)|sys(date|timestamp)|default|null|true|false|nan"
    r"|inf(inity)?|rownum|level|connect_by_\w+",
    re.IGNORECASE,
)
# Columns that a table has without declaring them, variables, and the patterns that Spark can take for columns.
_HIDDEN = re.compile(
    r"rowid|ctid|oid|tableoid|[xc]m(in|ax)|grouping__id|input__file__name|(insert|delete)xid|row_to_json|to_jsonb?"
    r"|_(change_type|commit_version|commit_timestamp|rescued_data)"
    r"|_(partition\w*|table_suffix|file_name|metadata|part\w*|shard_num|dbt_max_partition)|.*([$@#*?|]|mg__).*",
    re.IGNORECASE,
)
_HOMES_OF_KEYWORDS = {
    "level": ("snowflake", "redshift"),
    "rowid": ("duckdb",),
    "_dbt_max_partition": ("bigquery",),
    "_partitiontime": ("bigquery",),
    "_partitiondate": ("bigquery",),
    "_table_suffix": ("bigquery",),
}
_DATE_PART = re.compile(
    r"(iso)?(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?sec(ond)?|decade|century|millennium)s?(iso)?"
    r"|(day|week|year)_?of_?\w+|weekday|(mon|tues|wednes|thurs|fri|satur|sun)day|epoch\w*|timezone\w*|date|time"
    r"|(iso)?do[wy]|y+|yrs?|q+|qtrs?|m+|mons?|wk|ww?|woy|d+|dw|dy|h+|hrs?|mi|mins?|n|s+|ms|us|ns|mcs",
    re.IGNORECASE,
)
# Under these, a word is a column. Elsewhere it may be a keyword, a parameter's name or a type.
_PLAIN_PARENTS = classes(
    *("Alias", "Paren", "Cast", "Case", "If", "Coalesce", "Nullif", "Not", "Neg", "In", "Between", "Is", "Like"),
    *("ILike", "Add", "Sub", "Mul", "Div", "Mod", "DPipe", "And", "Or", "EQ", "NEQ", "GT", "GTE", "LT", "LTE"),
    *("Concat", "Sum", "Avg", "Min", "Max", "Count", "Round", "Abs", "Floor", "Ceil", "Lower", "Upper", "Length"),
    *("Greatest", "Least", "Window", "Order", "Ordered", "Distinct", "Where", "Having", "Qualify", "Group", "Join"),
    *("Filter", "Star"),
)


def key_of(identifier: Node, dialect: SqlDialect) -> str:
    return dialect.key(identifier.name, bool(identifier.args.get("quoted")))


def spelling_of(identifier: Node, dialect: SqlDialect) -> str:
    return dialect.spelling(identifier.name, bool(identifier.args.get("quoted")))


def is_given_by_table_functions(name: str) -> bool:
    """Return True for a column that `flatten`, `string_split`, `json_each` and their like give."""
    return name.lower() in ("value", "key", "index", "path", "seq", "this", "ordinal", "type")


def is_hidden_column(name: str) -> bool:
    return bool(_HIDDEN.fullmatch(name))


def is_foreign_keyword(name: str, dialect: SqlDialect) -> bool:
    """Return True for a word that needs no column on some warehouses, but does on this one."""
    return dialect.name not in _HOMES_OF_KEYWORDS.get(name.lower(), (dialect.name,))


def may_be_keyword(node: Node, name: str) -> bool:
    """Whether the query can run although no table has a column of this name."""
    is_qualified = bool(node.args.get("table"))
    if is_hidden_column(name) or (not is_qualified and _KEYWORD.fullmatch(name)):
        return True
    if not is_qualified and not isinstance(node.parent, (*_PLAIN_PARENTS, exp.Select)) and _DATE_PART.fullmatch(name):
        return True
    around = node.find_ancestor(*classes("Comprehension", "Pivot", "Connect"))
    return around is not None and not (isinstance(around, exp.Pivot) and _is_pivoted(node, around))


def _is_pivoted(node: Node, pivot: Node) -> bool:
    """The other words of a pivot are values, and names that it makes."""
    if isinstance(node.parent, exp.In):
        return bool(node.arg_key == ("expressions" if pivot.args.get("unpivot") else "this"))
    return isinstance(node.parent, exp.AggFunc)


def is_plain(node: Node) -> bool:
    """Whether a word stands where only a column can."""
    parent = node.parent
    while isinstance(parent, _PLAIN_PARENTS):
        parent = parent.parent
    return isinstance(parent, exp.Select | exp.Column)


def line_of(identifier: Node, sql: str) -> str:
    start = identifier.meta.get("start")
    if start is None:
        return ""
    return sql[sql.rfind("\n", 0, start) + 1 : start + 200].partition("\n")[0]
