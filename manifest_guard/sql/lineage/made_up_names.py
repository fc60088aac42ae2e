"""Says which names a warehouse may give to columns that the SQL does not name, as a pattern for `UnknownColumns`.

Each pattern covers every warehouse at once, since one name too many costs only a doubt. An empty pattern allows any
name.
"""

import re
from collections.abc import Iterable

from sqlglot import exp

from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.lineage.parsing import SqlNode, node_classes

NUMBERED_NAMES = r"f\d+_|_?(c|col|column)\d+|\d.*|.*\W.*"
"""Names by position, such as BigQuery's `f0_` and Trino's `_col0`, and any that needs quotes, like `count_star()`."""

# Postgres names an output after its type, or after the function that some syntax stands for.
_POSTGRES_NAMES = (
    r"bool|(int|float)\d|numeric|text|(var|bp)char|date(_part)?|time(stamp)?(tz)?|timezone|interval|[blr]trim|substring"
    r"|position|overlay|extract|case|array|row|exists"
)
# An output is never named after a word inside one of these. Other nodes may pass a name on, as a cast does.
_HIDES_INNER_NAMES = node_classes("Add Sub Mul Div Mod DPipe Predicate Connector AggFunc Coalesce Round Literal")
_AROUND_CALL = node_classes("Window Filter WithinGroup IgnoreNulls RespectNulls")

# These table functions give only the columns below, or one that is named after the function or its alias.
_FIXED_TABLE_FUNCTIONS = re.compile(
    r"(pos)?explode(outer)?|(exploding)?generate_?series|generator|(strtok_?)?split_?to_?table|string_split"
    r"|(regexp_split|string)_to_table|jsonb?_(array_elements|each)(_text)?|jsonb?_object_keys|jsonb_path_query",
    re.IGNORECASE,
)
_TABLE_FUNCTION_NAMES = (
    "seq|key|path|index|value|this|col|pos|range|generate_series|unnest|offset|ordinal|ordinality"
    "|type|atom|id|parent|fullkey|rowid"
)
# The elements of the arrays that these give are never structs.
_GIVES_PLAIN_ARRAY = node_classes(
    """Split StringToArray RegexpSplit RegexpExtractAll GenerateSeries GenerateDateArray GenerateTimestampArray
    JSONExtractArray JSONValueArray"""
)


def describe_unnamed_output(expression: SqlNode, sql: str) -> str:
    """Return the names that an output with no alias may get. `sql` is the text that holds it."""
    text = expression.sql(comments=False)
    if placeholders.PREFIX in text.lower() or "mg_" in text.lower():  # A macro may write an alias too.
        return ""
    call = expression
    while isinstance(call, _AROUND_CALL):
        call = call.this
    words = []
    if not isinstance(call, _HIDES_INNER_NAMES) or call.is_string:
        words += re.findall(r"\w+", text)
    # sqlglot writes many functions under another name than they were called by.
    for function in call.find_all(exp.Func):
        words.append(function.sql_name())
        if "start" in function.meta:
            words.append(sql[function.meta["start"] : function.meta["end"] + 1])
    return "|".join([NUMBERED_NAMES, _POSTGRES_NAMES, *escape_words(words)])


def describe_table_function_names(node: SqlNode, dialect: SqlDialect) -> str:
    """Return the names that a table function in `from` may give, beside those that its alias lists."""
    call = _find_call(node)
    if not isinstance(call, exp.Func):
        return ""
    alias = node.args.get("alias")
    if isinstance(call, exp.Unnest):
        lists_columns = bool(alias and alias.columns) and not dialect.unnest_spreads_fields
        if not lists_columns and not all(map(_is_plain_array, call.expressions)):
            return ""
    elif not _FIXED_TABLE_FUNCTIONS.fullmatch(_name_call(call)):
        return ""
    if alias and alias.columns and not dialect.unnest_spreads_fields and isinstance(call, exp.Unnest | exp.Explode):
        return "unnest|ordinality|" + NUMBERED_NAMES
    own_names = escape_words([_name_call(call), node.alias])
    return "|".join([NUMBERED_NAMES, _TABLE_FUNCTION_NAMES, *own_names])


def takes_only_values(node: SqlNode) -> bool:
    """Return True for a table function whose arguments are expressions. Others may be given a table by its name."""
    call = _find_call(node)
    if isinstance(call, exp.Unnest | exp.Explode):
        return True
    return isinstance(call, exp.Func) and bool(_FIXED_TABLE_FUNCTIONS.fullmatch(_name_call(call)))


def may_spread_fields(call: SqlNode, dialect: SqlDialect) -> bool:
    """Return True if an unnesting function in the select list may give other columns than its alias names."""
    if not dialect.select_spreads_fields or isinstance(call, exp.GenerateSeries):
        return False
    return not (isinstance(call, exp.Explode) and _is_plain_array(call.this))


def escape_words(words: Iterable[str]) -> list[str]:
    """Return a pattern for each distinct word, in lower case and in a fixed order."""
    return sorted({re.escape(word.lower()) for word in words if word})


def _find_call(node: SqlNode) -> SqlNode:
    return node if isinstance(node, exp.Unnest) else node.this


def _name_call(call: SqlNode) -> str:
    return str(call.name if isinstance(call, exp.Anonymous) else call.key)


def _is_plain_array(node: SqlNode) -> bool:
    """Return True if an expression is an array whose elements are certainly no structs."""
    if isinstance(node, exp.Array):
        return all(isinstance(element, exp.Literal) for element in node.expressions)
    if isinstance(node, exp.Anonymous) and node.name.lower() == "json_transform" and node.expressions:
        structure = node.expressions[-1]
        return bool(structure.is_string) and "{" not in structure.name
    return isinstance(node, _GIVES_PLAIN_ARRAY)
