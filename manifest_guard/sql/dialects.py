"""How each adapter's SQL treats names."""

import re
from typing import Literal, NamedTuple

from manifest_guard.engines.adapters import adapter_named


class SqlDialect(NamedTuple):
    name: str
    """As sqlglot calls it."""
    case: Literal["upper", "lower", "ignored", "exact"] = "ignored"
    """`upper` and `lower` fold a bare name and keep a quoted one; `ignored` matches any spelling."""
    keeps_spelling: bool = True
    """Whether a table's column is spelled as the query spelled it."""
    lateral_aliases: bool = True
    """Whether the select list can read an alias."""
    aliases_in_where: bool = True
    """Whether `where` can too, given `lateral_aliases`."""
    aliases_in_grouping: bool = True
    """Whether `group by` and `having` can read an alias."""
    aliases_first: bool = False
    """Whether an alias hides a column of the same name everywhere."""
    using_first: bool = True
    """Whether `*` puts the columns of `using` first."""
    implicit_lateral: bool = False
    """Whether a subquery in `from` can read the tables before it."""
    checks_unused_ctes: bool = False
    """Whether a query certainly fails on a fault in a CTE that nothing reads."""
    any_function_may_unnest: bool = False
    """Whether a function in the select list can return several rows, also one that the warehouse's users made."""
    using_leaves_tables: bool = False
    """Whether `t.*` lacks the columns of `using`."""
    qualifies_shared_names: bool = False
    """Whether an unaliased `b.name` is called `b.name` when another joined table has a `name` too."""

    def key(self, name: str, quoted: bool = False) -> str:
        """The form in which two names are compared."""
        if self.case == "exact" or (quoted and self.case != "ignored"):
            return name
        return name.upper() if self.case == "upper" else name.lower()

    def spelling(self, name: str, quoted: bool = False) -> str:
        return name if self.keeps_spelling else self.key(name, quoted)

    def shown(self, name: str) -> str:
        """A name as people write it."""
        return name.lower() if self.case == "upper" and name.isupper() else name


_SPARK = SqlDialect("spark", aliases_in_where=False, any_function_may_unnest=True)
_TRINO = SqlDialect(
    "trino", keeps_spelling=False, lateral_aliases=False, aliases_in_grouping=False, using_leaves_tables=True
)
_TSQL = SqlDialect("tsql", lateral_aliases=False)
_POSTGRES = SqlDialect(
    "postgres",
    "lower",
    keeps_spelling=False,
    lateral_aliases=False,
    checks_unused_ctes=True,
    any_function_may_unnest=True,
)
_DIALECTS = {
    "snowflake": SqlDialect("snowflake", "upper", keeps_spelling=False),
    "bigquery": SqlDialect("bigquery", lateral_aliases=False),
    "databricks": _SPARK._replace(name="databricks"),
    "redshift": SqlDialect("redshift", keeps_spelling=False, checks_unused_ctes=True),
    "duckdb": SqlDialect("duckdb", using_first=False, implicit_lateral=True, any_function_may_unnest=True),
    "clickhouse": SqlDialect(
        "clickhouse",
        "exact",
        aliases_first=True,
        using_first=False,
        any_function_may_unnest=True,
        qualifies_shared_names=True,
    ),
    "spark": _SPARK,
    "postgres": _POSTGRES,
    "trino": _TRINO,
    "tsql": _TSQL,
}


def dialect_of(adapter: str) -> SqlDialect | None:
    return _DIALECTS.get(adapter_named(adapter).sql_dialect)


# Types so far apart that no warehouse takes one for another.


_FAMILIES = {
    "text": r"n?(var)?char(acter)?( varying)?|text|string|bpchar",
    "number": r"u?(tiny|small|big|huge)?int(eger|\d+)?|(big)?(decimal|numeric)|number|float\d*|real"
    r"|double( precision)?",
    "boolean": r"bool(ean)?",
    "time": r"date|datetime\w*|timestamp[\w ]*",
}
_KINDS = {"whole": r"int(eger|\d+)?$", "exact": "decimal|num", "float": "float|real|double", "moment": "time"}


def may_fit_otherwise(old: str, new: str) -> bool:
    """Return True if an expression that takes the old type may refuse the new one. Each is a column's `type`."""
    (old_family, _, old_name), (new_family, _, new_name) = (each.lower().partition(":") for each in (old, new))
    if old_family != new_family:
        return True
    if old_family == "text" or not old_name or not new_name:
        return False
    return _kind_of(old_name) != _kind_of(new_name)


def _kind_of(type_name: str) -> str:
    """Within a family, a function may take only whole numbers, only exact ones, or only dates."""
    base = type_name.partition("(")[0]
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, base)), base)


def family_of(type_name: str) -> str:
    """Empty for any other type."""
    base = re.sub(r"\(.*?\)", "", type_name).strip().lower()
    return next((family for family, pattern in _FAMILIES.items() if re.fullmatch(pattern, base)), "")
