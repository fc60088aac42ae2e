"""Lists the SQL that the lineage models, as sqlglot's nodes and their arguments.

A proof and a break rest only on what is listed here. A query with any other node or argument is not read at all, so
that syntax which nobody thought of costs a rebuild and not a wrong answer. To list a node, first make sure that the
lineage knows which names it defines, which columns it reads, and whether it can change the rows.
"""

import re
from functools import cache
from typing import Any

from sqlglot import exp

_MODIFIERS = "order limit offset sample settings"
_SET_OPERATION = f"with_ this expression distinct by_name side kind on {_MODIFIERS}"
# These nodes shape a query, so each is listed with the only arguments that it may have.
_STRUCTURE = {
    "Select": "with_ kind expressions hint distinct from_ exclude laterals joins connect pivots prewhere where group"
    f" having qualify windows distribute sort cluster locks options for_ {_MODIFIERS}",
    "Union": _SET_OPERATION,
    "Except": _SET_OPERATION,
    "Intersect": _SET_OPERATION,
    "Subquery": f"this alias with_ laterals joins pivots {_MODIFIERS}",
    "With": "expressions recursive search cycle",
    "CTE": "this alias scalar materialized key_expressions",
    "From": "this",
    "Table": "this db catalog alias laterals joins pivots hints system_time version when ordinality only"
    " sample changes",
    "TableAlias": "this columns",
    "TableFromRows": "this alias joins pivots sample",
    "Final": "this",
    "Join": "this on side kind using method global_ hint match_condition directed expressions",
    "Lateral": "this view outer alias cross_apply ordinality",
    "Unnest": "expressions alias offset offset_base explode_array",
    "Values": "expressions alias",
    "Pivot": "this alias expressions fields unpivot using group columns include_nulls default_on_null into with_"
    " identify_pivot_strings prefixed_pivot_columns pivot_column_naming value_columns_first",
    "Star": "except_ replace rename",
    "Column": "this table db catalog join_mark",
    "Alias": "this alias",
    "Aliases": "this expressions",
    "Distinct": "expressions on",
    "Where": "this",
    "PreWhere": "this",
    "Having": "this",
    "Qualify": "this",
    "Group": "expressions grouping_sets cube rollup totals all",
    "Order": "this expressions",
    "Ordered": "this desc nulls_first with_fill",
    "Limit": "this expression offset limit_options expressions",
    "Window": "this partition_by order spec alias over first",
    "Lambda": "this expressions colon",
}
# These define no name for the query around them, and all their arguments go into the digest.
_PARTS = """
    Add Adjacent All Any AtIndex AtTimeZone Between BitString BitwiseAnd BitwiseLeftShift BitwiseNot BitwiseOr
    BitwiseRightShift BitwiseXor Boolean Bracket ByteString Changes Cluster ColumnConstraint ColumnDef
    CommentColumnConstraint Comprehension Connect Cube DPipe DataType DataTypeParam Distance DistanceNd Distribute Div
    Dot EQ Escape ExtendsLeft ExtendsRight Fetch Filter ForClause FormatJson FormatPhrase FromTimeZone GT GTE Glob
    GroupingSets HavingMax Heredoc HexString Hint HistoricalData ILike Identifier IgnoreNulls In IntDiv Interval
    IntervalSpan Is JSON JSONColumnDef JSONExtractQuote JSONKeyValue JSONPath JSONPathFilter JSONPathKey
    JSONPathRecursive JSONPathRoot JSONPathScript JSONPathSelector JSONPathSlice JSONPathSubscript JSONPathUnion
    JSONPathWildcard JSONSchema JSONValue JoinHint Kwarg LT LTE Like LimitOptions Literal Lock Mod ModelAttribute Mul
    NEQ National Neg Not NotNullColumnConstraint Null NullSafeEQ NullSafeNEQ ObjectIdentifier Offset OnCondition
    OpenJSONColumnDef Operator OverflowTruncateBehavior Overlaps Parameter Paren PathColumnConstraint PivotAlias
    PivotAny Placeholder Pos PositionalColumn Prior PropertyEQ Pseudocolumn QueryOption RawString RecursiveWithSearch
    RespectNulls Rollup ScopeResolution SessionParameter SimilarTo Slice Sort Sub TableSample Tuple UnicodeString
    UnpivotColumns Var Variadic Version WindowSpec WithFill WithTableHint WithinGroup XMLKeyValueOption XMLNamespace
"""
# Each gives one value for one row. Any other call is read too, as a function that may aggregate or give several rows.
_SCALAR_FUNCTIONS = """
    Abs Acos AddMonths And Array ArrayAll ArrayAny ArrayAppend ArrayCompact ArrayConcat ArrayConstructCompact
    ArrayContainedBy ArrayContains ArrayContainsAll ArrayDistinct ArrayExcept ArrayFilter ArrayFirst ArrayIntersect
    ArrayLast ArrayMax ArrayMin ArrayOverlaps ArrayPosition ArrayPrepend ArrayRemove ArrayReverse ArraySize ArraySlice
    ArraySort ArraySum ArrayToString ArrayUnion Ascii Asin Atan Atan2 BitLength ByteLength Cardinality Case Cast
    CastToStrType Cbrt Ceil Chr CityHash64 Coalesce Collate Concat ConcatWs Contains Convert ConvertTimezone Cos Cot
    CurrentDatabase CurrentDate CurrentDatetime CurrentRole CurrentSchema CurrentTime CurrentTimestamp CurrentUser Date
    DateAdd DateBin DateDiff DateFromParts DateFromUnixDate DateStrToDate DateSub DateTrunc Datetime DatetimeAdd
    DatetimeDiff DatetimeSub DatetimeTrunc Day DayOfMonth DayOfWeek DayOfWeekIso DayOfYear Dayname Decode DecodeCase
    Degrees Encode EndsWith EqualNull Exists Exp Extract FarmFingerprint Flatten Floor Format FromBase64
    FromISO8601Date FromISO8601Timestamp FromJson GetExtract Greatest Hex Hour If Initcap IsInf IsNan JSONArray
    JSONBContains JSONBContainsAllTopKeys JSONBContainsAnyTopKeys JSONBContainsTopKey JSONBDeleteAtPath JSONBExists
    JSONBExtract JSONBExtractScalar JSONExtract JSONExtractArray JSONExtractScalar JSONFormat JSONObject JSONStripNulls
    JSONType JSONValueArray JustifyDays JustifyHours JustifyInterval LastDay Least Left Length Levenshtein List Ln
    Localtime Localtimestamp Log Lower LowerHex MD5 MD5Digest MakeInterval Map MapFromEntries MapKeys MapValues Minute
    Month Monthname MonthsBetween NextDay Normalize Nullif NumberToStr Nvl2 Or Overlay Pad ParseDatetime ParseJSON
    ParseTime ParseUrl Pi Pow Quarter Radians Rand Reduce RegexpCount RegexpExtract RegexpExtractAll RegexpFullMatch
    RegexpILike RegexpInstr RegexpLike RegexpReplace RegexpSplit RegexpSubstr Repeat Replace Reverse Right Round
    RowNumber SHA SHA1Digest SHA2 SHA2Digest SafeAdd SafeDivide SafeMultiply SafeSubtract Second Sign Sin Soundex Space
    Split SplitPart Sqrt StDistance StPoint StX StY StartsWith StrPosition StrToDate StrToMap StrToTime StrToUnix String
    StringToArray Struct StructExtract Stuff Substring SubstringIndex Tan Time TimeAdd TimeDiff TimeFromParts
    TimeStrToDate TimeStrToTime TimeSub TimeToStr TimeToUnix TimeTrunc Timestamp TimestampAdd TimestampDiff
    TimestampFromParts TimestampSub TimestampTrunc ToBase64 ToBoolean ToChar ToDouble ToNumber Transform Translate Trim
    Trunc Try TryCast TsOrDsAdd TsOrDsDiff TsOrDsToDate TsOrDsToDatetime TsOrDsToTime TsOrDsToTimestamp Typeof Unhex
    Unicode UnixDate UnixMicros UnixMillis UnixSeconds UnixToStr UnixToTime Upper Uuid VarMap Week WeekOfYear WeekStart
    WidthBucket Xor Year YearOfWeek YearOfWeekIso
"""
# So do these common functions, which sqlglot knows only by name. Those with `mg_` stand for dbt's own macros.
_SCALAR_NAMES = re.compile(
    r"mg_[a-z]\w*|age|btrim|cardinality|date_(part|add|sub|diff)|make_(date|time|timestamp(tz)?)|timezone|octet_length"
    r"|to_(ascii|hex|jsonb?|date|timestamp)|jsonb?_(build_(array|object)|typeof|extract_\w+|array_length)"
    r"|array_(cat|dims|lower|upper|position|positions|remove|replace|to_json)|st_(?!dump|subdivide|\w+grid)\w+"
    r"|regexp_(match|replace|substr|count|split_to_array)|hash|printf|strip_accents|try_strptime|now|unaccent"
    r"|(try_)?to_timestamp_[lnt]tz|(word_)?similarity|json_transform|jsonb_path_exists"
    r"|list_(value|filter|transform|sort|contains|distinct|aggregate)",
    re.IGNORECASE,
)
_ARGUMENTS = {name: frozenset(arguments.split()) for name, arguments in _STRUCTURE.items()}
_PART_NAMES = frozenset(_PARTS.split())
_SCALAR_CLASSES = frozenset(_SCALAR_FUNCTIONS.split())


def describe_unmodelled(node: Any) -> str:
    """Return the name of what the lineage does not model in this one node, or "" if it models all of it."""
    kind: type = type(node)
    if kind is exp.Star and not _is_plain_star(node):
        return "a pattern or an operator on *"
    arguments = _ARGUMENTS.get(kind.__name__)
    if arguments is None:
        if _is_part_or_call(kind):
            return ""
        return _spell_as_sql(kind.__name__)
    for name, argument in node.args.items():
        if argument and name not in arguments:
            return f"{_spell_as_sql(name)} in {_spell_as_sql(kind.__name__)}"
    return ""


def is_scalar_function(node: Any) -> bool:
    """Return True if this call is known to give one value for one row."""
    if isinstance(node, exp.Anonymous):
        return bool(_SCALAR_NAMES.fullmatch(node.name))
    return type(node).__name__ in _SCALAR_CLASSES


@cache
def _is_part_or_call(kind: type) -> bool:
    """Return True for a class of node that is modelled whatever its arguments are."""
    if kind is exp.Apply:  # This one is no call. It turns each column of a `*` into another.
        return False
    return kind.__name__ in _PART_NAMES or issubclass(kind, exp.Func)


def _is_plain_star(star: Any) -> bool:
    """Return True for a `*` that is an item of a select list, or the whole row as a function's argument."""
    around = star.parent
    if isinstance(around, exp.Column):  # It is `t.*`.
        around = around.parent
    is_call = isinstance(around, exp.Func) and not isinstance(around, exp.Binary)
    return is_call or isinstance(around, exp.Select | exp.Distinct | exp.Dot | exp.Tuple)


def _spell_as_sql(name: str) -> str:
    """Turn sqlglot's `MatchRecognize` or `with_fill` into capitals with spaces, much as SQL writes it."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).strip().upper()
