"""How each adapter's SQL treats names."""

from typing import Literal, NamedTuple


class Dialect(NamedTuple):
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


_SPARK = Dialect("spark", aliases_in_where=False, any_function_may_unnest=True)
_TRINO = Dialect(
    "trino", keeps_spelling=False, lateral_aliases=False, aliases_in_grouping=False, using_leaves_tables=True
)
_TSQL = Dialect("tsql", lateral_aliases=False)
_POSTGRES = Dialect(
    "postgres",
    "lower",
    keeps_spelling=False,
    lateral_aliases=False,
    checks_unused_ctes=True,
    any_function_may_unnest=True,
)
_DIALECTS = {
    "snowflake": Dialect("snowflake", "upper", keeps_spelling=False),
    "bigquery": Dialect("bigquery", lateral_aliases=False),
    "databricks": _SPARK._replace(name="databricks"),
    "redshift": Dialect("redshift", keeps_spelling=False, checks_unused_ctes=True),
    "duckdb": Dialect("duckdb", using_first=False, implicit_lateral=True, any_function_may_unnest=True),
    "clickhouse": Dialect(
        "clickhouse",
        "exact",
        aliases_first=True,
        using_first=False,
        any_function_may_unnest=True,
        qualifies_shared_names=True,
    ),
    "athena": _TRINO,  # Athena runs queries on Trino
    **dict.fromkeys(("spark", "glue", "fabricspark"), _SPARK),
    **dict.fromkeys(("postgres", "alloydb", "greenplum", "timescaledb"), _POSTGRES),
    **dict.fromkeys(("trino", "starburst"), _TRINO),
    **dict.fromkeys(("sqlserver", "fabric", "synapse"), _TSQL),
}


def dialect_of(adapter: str) -> Dialect | None:
    return _DIALECTS.get(adapter)
