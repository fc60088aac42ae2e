"""What differs between the warehouses whose SQL is read.

To add a warehouse, give it an entry in `_DIALECTS`, and name that entry as `sql_dialect` in `engines/adapters.py`.
Other code asks for a field of `SqlDialect`, and never compares its name.
"""

from typing import Literal, NamedTuple

from manifest_guard.engines.adapters import adapter_named


class SqlDialect(NamedTuple):
    """The rules by which one warehouse reads SQL, as far as they bear on names, columns and rows."""

    name: str
    """What sqlglot calls the dialect."""

    # How names are compared and spelled.
    case: Literal["upper", "lower", "ignored", "exact"] = "ignored"
    """`upper` and `lower` fold a bare name and keep a quoted one. `ignored` matches any spelling, `exact` only one."""
    keeps_spelling: bool = True
    """Whether a table's column is spelled as the query spelled it."""
    inherits_spelling: bool = False
    """Whether a column that is selected with no alias keeps the spelling that it has in its own table."""
    cast_keeps_name: bool = False
    """Whether `cast(a as t)` with no alias is called `a`."""
    qualifies_shared_names: bool = False
    """Whether an unaliased `b.name` is called `b.name` when another joined table has a `name` too."""
    table_case_matters: bool = False
    """Whether `Orders` and `orders` are two tables, although columns match in any case."""
    function_case_matters: bool = False
    """Whether a function must be called in its exact case."""
    any_case_may_matter: bool = False
    """Whether a setting may make any name case-sensitive, so that an edit of case is more than layout."""
    own_keywords: tuple[str, ...] = ()
    """The words, in lower case, that need no column here but do on most warehouses."""

    # Where an alias of the select list can be read.
    lateral_aliases: bool = True
    """Whether the select list can read an alias."""
    aliases_in_where: bool = True
    """Whether `where` can too, given `lateral_aliases`."""
    aliases_in_grouping: bool = True
    """Whether `group by` and `having` can read an alias."""
    aliases_first: bool = False
    """Whether an alias hides a column of the same name everywhere."""

    # What `*` stands for.
    using_first: bool = True
    """Whether `*` puts the columns of `using` first."""
    using_leaves_tables: bool = False
    """Whether `t.*` lacks the columns of `using`."""
    star_ignores_missing: bool = False
    """Whether every modifier of `*`, such as `except`, passes over a column that is not there."""
    rename_ignores_missing: bool = False
    """Whether `* rename` passes over a column that is not there."""

    # What a query may do.
    implicit_lateral: bool = False
    """Whether a subquery in `from` can read the tables before it."""
    checks_unused_ctes: bool = False
    """Whether a query certainly fails on a fault in a CTE that nothing reads."""
    any_function_may_unnest: bool = False
    """Whether a function in the select list can return several rows, also one that the warehouse's users made."""
    takes_trailing_comma: bool = False
    """Whether a comma may end the select list."""
    backslash_continues_comment: bool = False
    """Whether a `--` comment that ends in a backslash also takes the next line."""
    contracts_name_fields: bool = False
    """Whether `a.b` in a contract is the field `b` of the column `a`."""

    def key(self, name: str, quoted: bool = False) -> str:
        """Return the form in which the warehouse compares this name with others."""
        if self.case == "exact" or (quoted and self.case != "ignored"):
            return name
        if self.case == "upper":
            return name.upper()
        return name.lower()

    def spelling(self, name: str, quoted: bool = False) -> str:
        """Return the name that a table's column gets when a query writes it this way."""
        if self.keeps_spelling:
            return name
        return self.key(name, quoted)

    def display_name(self, name: str) -> str:
        """Return a name as people write it: in lower case, if the warehouse folded it to upper case."""
        if self.case == "upper" and name.isupper():
            return name.lower()
        return name

    def is_foreign_keyword(self, name: str) -> bool:
        """Return True for a word that needs no column on some other warehouse, but does on this one."""
        word = name.lower()
        return word in _WAREHOUSE_KEYWORDS and word not in self.own_keywords


_SPARK = SqlDialect("spark", aliases_in_where=False, any_function_may_unnest=True, backslash_continues_comment=True)
_DIALECTS = {
    "bigquery": SqlDialect(
        "bigquery",
        table_case_matters=True,
        own_keywords=("_dbt_max_partition", "_partitiontime", "_partitiondate", "_table_suffix"),
        lateral_aliases=False,
        takes_trailing_comma=True,
        contracts_name_fields=True,
    ),
    "clickhouse": SqlDialect(
        "clickhouse",
        case="exact",
        qualifies_shared_names=True,
        function_case_matters=True,
        aliases_first=True,
        using_first=False,
        star_ignores_missing=True,
        any_function_may_unnest=True,
        takes_trailing_comma=True,
    ),
    "databricks": _SPARK._replace(name="databricks"),
    "duckdb": SqlDialect(
        "duckdb",
        inherits_spelling=True,
        own_keywords=("rowid",),
        using_first=False,
        rename_ignores_missing=True,
        implicit_lateral=True,
        any_function_may_unnest=True,
        takes_trailing_comma=True,
    ),
    "postgres": SqlDialect(
        "postgres",
        case="lower",
        keeps_spelling=False,
        cast_keeps_name=True,
        lateral_aliases=False,
        checks_unused_ctes=True,
        any_function_may_unnest=True,
    ),
    "redshift": SqlDialect(
        "redshift", keeps_spelling=False, cast_keeps_name=True, own_keywords=("level",), checks_unused_ctes=True
    ),
    "snowflake": SqlDialect(
        "snowflake", case="upper", keeps_spelling=False, own_keywords=("level",), takes_trailing_comma=True
    ),
    "spark": _SPARK,
    "trino": SqlDialect(
        "trino", keeps_spelling=False, lateral_aliases=False, aliases_in_grouping=False, using_leaves_tables=True
    ),
    # Fabric's tables are case-sensitive by default.
    "tsql": SqlDialect("tsql", any_case_may_matter=True, lateral_aliases=False),
}
_WAREHOUSE_KEYWORDS = frozenset(word for dialect in _DIALECTS.values() for word in dialect.own_keywords)


def dialect_of(adapter: str) -> SqlDialect | None:
    """Return the dialect of a dbt adapter, or None if its SQL is not known."""
    return _DIALECTS.get(adapter_named(adapter).sql_dialect)
