"""SQL for the few macros whose columns do not depend on what they ask the warehouse.

Each is used only where the real macro would give an unknown, and is marked so that compiled SQL can be laid beside it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from manifest_guard.sql.placeholders import LISTING, PARENT, STAND_IN_END, STAND_IN_START, TYPE
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import Unknown, has_hole

STAR_MACRO = "macro.dbt_utils.default__star"
ASKS_ONLY_FOR_STRING_SIZES = "macro.dbt_utils.default__union_relations"
"""This macro asks which columns are strings only to pick the longer of two types, which changes no value."""
SERIES_PACKAGES = ("dbt", "dbt_utils", "dbt_date")
"""The packages that have the macros of a date spine."""
_STAR_PARAMETERS = ("from", "relation_alias", "except", "prefix", "suffix", "quote_identifiers")
# An adapter may spell these in its own way, and gives any other type as it is.
_TRANSLATED_TYPES = ("string", "timestamp", "float", "integer", "boolean", "text")


def stand_in_for_type(written: str) -> str:
    """Return a word for a type on an adapter whose spelling of it is not known. It equals no written type."""
    if written.lower() in _TRANSLATED_TYPES:
        return _mark(TYPE + written.lower())
    return written


def stand_in_for_star(run: Pass, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> str | None:
    """Return a call that stands for `dbt_utils.star`, or None if it does more than list a parent's columns."""
    given = dict(zip(_STAR_PARAMETERS, arguments, strict=False)) | dict(keywords)
    skipped = run.current(given.get("except", []))
    table = run.write(given.get("from"))
    if not PARENT.fullmatch(table) or not isinstance(skipped, list):
        return None
    if given.get("prefix", "") != "" or given.get("suffix", "") != "":
        return None
    alias = given.get("relation_alias", False)
    names = list(skipped) if alias in (False, None, "") else [alias, *skipped]
    if not all(isinstance(name, str) and name.replace("_", "a").isalnum() and not has_hole(name) for name in names):
        return None
    if given.get("quote_identifiers", True) is not True:
        run.assume("quote_identifiers", given["quote_identifiers"])
    run.budget.pay_for_text(sum(map(len, names)))
    words = [table, alias or "", *skipped]
    return _mark(f"{LISTING}({', '.join(map(repr, words))})")


def stand_in_for_series(run: Pass, name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Return the result of one of the two macros behind a date spine, or None if the real one will do.

    The first counts the days with a query, and the second writes that many rows in one column.
    """
    given = [*arguments, *keywords.values()]
    if name == "get_intervals_between":
        return run.derive_value(name, arguments, keywords)
    if name == "generate_series" and len(given) == 1 and isinstance(given[0], Unknown):
        return _mark(f"select 1 as generated_number where '{run.derive_value(name, given[0])}' is not null")
    return None


def _mark(sql: str) -> str:
    return STAND_IN_START + sql + STAND_IN_END
