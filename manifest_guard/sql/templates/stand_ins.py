"""SQL that reads the same columns as a macro of dbt or dbt_utils, and changes when its arguments do."""

from typing import Any

from manifest_guard.sql.placeholders import LISTING, STAND_IN_END, STAND_IN_START, TYPE
from manifest_guard.sql.templates.values import RelationName, Unknown, is_known, text_of

# The parameters of each. One in capitals is a word, such as a date part; any other is SQL, or a list of it.
_DBT_FUNCTIONS = {
    "dateadd": "DATEPART interval from_date_or_timestamp",
    "datediff": "first_date second_date DATEPART",
    "date_trunc": "DATEPART date",
    "last_day": "date DATEPART",
    "date": "YEAR MONTH DAY",
    "hash": "field",
    "concat": "fields",
    "length": "expression",
    "position": "substring_text string_text",
    "replace": "field old_chars new_chars",
    "right": "string_text length_expression",
    "split_part": "string_text delimiter_text part_number",
    "cast_bool_to_text": "field",
    "string_literal": "VALUE",
    "equals": "expr1 expr2",
    "any_value": "expression",
    "bool_or": "expression",
    "listagg": "measure delimiter_text order_by_clause LIMIT_NUM",
    "array_append": "array new_element",
    "array_concat": "array_1 array_2",
    "array_construct": "inputs DATA_TYPE",
    **dict.fromkeys(("current_timestamp", "current_timestamp_backcompat", "current_timestamp_in_utc_backcompat"), ""),
}
_DBT_TYPES = ("string", "int", "bigint", "float", "numeric", "boolean", "timestamp")
# `api.Column.translate_type` gives the adapter's spelling of these, and any other type as it is.
_TRANSLATED_TYPES = ("string", "timestamp", "float", "integer", "boolean", "text")
_CASTS = {"cast": "cast", "safe_cast": "try_cast"}
UTILITIES = [f"macro.dbt_utils.{name}" for name in ("star", "generate_surrogate_key", "group_by", "date_spine")]
"""Their own text is not read."""
_SPINE = "DATEPART start_date end_date"
_MOST_KEYS = 2000
_STAR = "from relation_alias except prefix suffix quote_identifiers"


def of_dbt(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any], adapter: str) -> str | None:
    if name.startswith("type_") and name.removeprefix("type_") in _DBT_TYPES:
        return _marked(TYPE + name.removeprefix("type_"))
    if name in ("except", "intersect"):
        return _marked(f"{name} distinct" if adapter == "bigquery" else name)
    if name == "date_spine":
        return _date_spine(arguments, keywords)
    if name in _CASTS and (given := _bound("field type", arguments, keywords)) and len(given) == 2:
        # Adapters differ in how they cast, so the inner call keeps this from equalling a written cast.
        return _marked(f"{_CASTS[name]}(mg_{name}({text_of(given['field'])}) as {text_of(given['type'])})")
    return _function(name, _DBT_FUNCTIONS[name], arguments, keywords) if name in _DBT_FUNCTIONS else None


def translated_type(written: Any) -> Any:
    if is_known(written) and text_of(written).lower() in _TRANSLATED_TYPES:
        return _marked(TYPE + text_of(written).lower())
    return written


def of_dbt_utils(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str | None:
    if name == "generate_surrogate_key":
        return _function(name, "field_list", arguments, keywords)
    if name == "group_by":
        count = (_bound("n", arguments, keywords) or {}).get("n")
        is_written = type(count) is int and 0 < count < _MOST_KEYS
        return _marked(f"group by {', '.join(str(at + 1) for at in range(count or 0))}") if is_written else None
    if name == "date_spine":
        return _date_spine(arguments, keywords)
    return _star(_bound(_STAR, arguments, keywords)) if name == "star" else None


def _date_spine(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str | None:
    part = (_bound(_SPINE.lower(), arguments, keywords) or {}).get("datepart")
    dates = _function("date_spine", _SPINE, arguments, keywords)
    return _marked(f"select {dates} as date_{part} where {dates}") if dates and str(part).isalpha() else None


def _star(given: dict[str, Any] | None) -> str | None:
    if not given or not isinstance(given.get("from"), RelationName) or given.get("prefix") or given.get("suffix"):
        return None
    skipped = given.get("except") or []
    words = [given.get("relation_alias") or "", *skipped] if isinstance(skipped, list) else [None]
    if not all(
        isinstance(word, str) and is_known(word) and word.replace("_", "a").isalnum()
        for word in filter(lambda w: w != "", words)
    ):
        return None
    return _marked(f"{LISTING}({', '.join(repr(str(word)) for word in (given['from'], *words))})")


def _function(name: str, parameters: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str | None:
    given = _bound(parameters.lower(), arguments, keywords)
    if given is None:
        return None
    parts: list[str] = []
    for parameter in parameters.split():
        value = given.get(parameter.lower())
        if parameter.isupper():
            parts.append(f"'{abs(hash(text_of(value)))}'")
        elif parameter == "order_by_clause" and value and not isinstance(value, Unknown):
            parts.append(f"row_number() over ({value})")
        else:
            parts += [
                text_of(each) or "null"
                for each in (value if isinstance(value, list | tuple) else ["null" if value is None else value])
            ]
    return _marked(f"mg_{name}({', '.join(parts)})")


def _bound(parameters: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any] | None:
    names = parameters.split()
    if len(arguments) > len(names) or not set(keywords) <= set(names):
        return None
    return dict(zip(names, arguments, strict=False)) | keywords


def _marked(sql: str) -> str:
    return STAND_IN_START + sql.replace(STAND_IN_START, "").replace(STAND_IN_END, "") + STAND_IN_END
