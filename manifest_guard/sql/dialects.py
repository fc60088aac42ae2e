"""What differs between the warehouses whose SQL is read.

To add a warehouse, give it an entry in `_DIALECTS`, and name that entry as `sql_dialect` in `engines/adapters.py`.
Other code asks for a field of `SqlDialect`, and never compares its name.
"""

from sys import intern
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
    alias_clauses: tuple[str, ...] = ("from", "select", "where", "group by", "having")
    """The clauses that can read an alias, beside `qualify` and `order by`. Leave one out only if it certainly fails."""
    reads_later_aliases: bool = True
    """Whether the select list may be able to read an alias that it defines further on."""
    alias_stands_alone: bool = False
    """Whether `group by` and `order by` read an alias only as a whole key, and not inside an expression."""
    aliases_first: bool = False
    """Whether an alias hides a column of the same name everywhere."""

    # What `*` stands for.
    using_first: bool = True
    """Whether `*` puts the columns of `using` first."""
    using_leaves_tables: bool = False
    """Whether `t.*` lacks the columns of `using`."""
    using_is_lenient: bool = False
    """Whether, after `using`, a name that two tables have may be taken as one column where SQL would refuse it."""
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
    select_spreads_fields: bool = False
    """Whether an unnesting function in the select list can give a column for each field, despite an alias."""
    takes_trailing_comma: bool = False
    """Whether a comma may end the select list."""
    backslash_continues_comment: bool = False
    """Whether a `--` comment that ends in a backslash also takes the next line."""
    contracts_name_fields: bool = False
    """Whether `a.b` in a contract is the field `b` of the column `a`."""

    # What a query certainly fails on. Each default is the one that gives no break.
    dot_reads_fields: bool = True
    """Whether `a.b` may be the field `b` of a column `a`."""
    tables_need_schema: bool = False
    """Whether a table must be named with its schema, so that a bare name can only be a CTE."""
    refuses_repeated_names: bool = False
    """Whether a table or a view cannot have two columns of one name, and a query cannot read such a name."""
    groups_by_primary_key: bool = False
    """Whether grouping by a table's primary key lets a query read that table's other columns."""
    refuses_text_in: tuple[Literal["arithmetic", "aggregates"], ...] = ()
    """Where a column of text is not converted to the number that is needed."""
    refuses_trailing_comma: bool = False
    """Whether a comma at the end of the select list, or after the last CTE, is known to fail."""
    cte_needs_as: bool = False
    """Whether `with a (select 1)` is known to fail. Spark takes it."""
    unnest_spreads_fields: bool = True
    """Whether `unnest` in `from` may give the fields of a struct as columns, beside those that its alias names."""

    def key(self, name: str, quoted: bool = False) -> str:
        """Return the form in which the warehouse compares this name with others."""
        if self.case == "exact" or (quoted and self.case != "ignored"):
            return name
        if self.case == "upper":
            return intern(name.upper())
        return intern(name.lower())  # Thousands of models may have a column of one name.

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


_ALL_OF_ARITHMETIC: tuple[Literal["arithmetic", "aggregates"], ...] = ("arithmetic", "aggregates")
_POSTGRES_SYSTEM_COLUMNS = ("ctid", "oid", "tableoid", "xmin", "xmax", "cmin", "cmax")

# What DuckDB 2.0, Postgres 15 and Spark 4.3 refuse was found by running each form on them. For the other warehouses,
# the comment beside `alias_clauses` says what the entry rests on.
_SPARK = SqlDialect(
    "spark",
    alias_clauses=("select", "group by", "having"),
    reads_later_aliases=False,
    checks_unused_ctes=True,
    any_function_may_unnest=True,
    backslash_continues_comment=True,
    refuses_repeated_names=True,
    refuses_trailing_comma=True,
    unnest_spreads_fields=False,
)
_DIALECTS = {
    "bigquery": SqlDialect(
        "bigquery",
        table_case_matters=True,
        own_keywords=("_dbt_max_partition", "_partitiontime", "_partitiondate", "_table_suffix"),
        # It was not run. GoogleSQL shows an alias only to the clauses that follow the select list.
        alias_clauses=("group by", "having"),
        takes_trailing_comma=True,
        contracts_name_fields=True,
        tables_need_schema=True,
        refuses_repeated_names=True,
        refuses_text_in=_ALL_OF_ARITHMETIC,
    ),
    "clickhouse": SqlDialect(
        "clickhouse",
        case="exact",
        qualifies_shared_names=True,
        function_case_matters=True,
        own_keywords=("nan", "inf", "infinity"),
        aliases_first=True,
        using_first=False,
        star_ignores_missing=True,
        select_spreads_fields=True,
        any_function_may_unnest=True,
        takes_trailing_comma=True,
        refuses_text_in=("aggregates",),
    ),
    # Databricks runs ahead of Spark, so it is not held to Spark's grammar.
    "databricks": _SPARK._replace(name="databricks", refuses_trailing_comma=False),
    "duckdb": SqlDialect(
        "duckdb",
        inherits_spelling=True,
        cte_needs_as=True,
        own_keywords=("rowid",),
        alias_clauses=("select", "where", "group by", "having"),
        reads_later_aliases=False,
        using_first=False,
        rename_ignores_missing=True,
        implicit_lateral=True,
        select_spreads_fields=True,
        any_function_may_unnest=True,
        takes_trailing_comma=True,
        refuses_text_in=_ALL_OF_ARITHMETIC,
        unnest_spreads_fields=False,
    ),
    "postgres": SqlDialect(
        "postgres",
        case="lower",
        keeps_spelling=False,
        cast_keeps_name=True,
        own_keywords=_POSTGRES_SYSTEM_COLUMNS,
        alias_clauses=("group by",),
        alias_stands_alone=True,
        checks_unused_ctes=True,
        any_function_may_unnest=True,
        dot_reads_fields=False,
        refuses_repeated_names=True,
        groups_by_primary_key=True,
        cte_needs_as=True,
        refuses_text_in=_ALL_OF_ARITHMETIC,
        refuses_trailing_comma=True,
    ),
    # Redshift and Snowflake were not run. Both read an alias in `where`, so no clause is ruled out.
    "redshift": SqlDialect(
        "redshift",
        keeps_spelling=False,
        cast_keeps_name=True,
        own_keywords=("level", "sysdate", "systimestamp", *_POSTGRES_SYSTEM_COLUMNS),
        checks_unused_ctes=True,
        refuses_repeated_names=True,
    ),
    "snowflake": SqlDialect(
        "snowflake",
        case="upper",
        keeps_spelling=False,
        own_keywords=("level", "sysdate", "systimestamp"),
        using_is_lenient=True,  # Such a name means the left table's, until an account takes bundle 2026_04.
        takes_trailing_comma=True,
        dot_reads_fields=False,
        refuses_repeated_names=True,
    ),
    "spark": _SPARK,
    "trino": SqlDialect(
        "trino",
        keeps_spelling=False,
        # Trino 434 was run: it reads an alias in `order by`, and not in `group by`.
        alias_clauses=(),
        using_leaves_tables=True,
        refuses_repeated_names=True,
        refuses_text_in=_ALL_OF_ARITHMETIC,
        refuses_trailing_comma=True,
        unnest_spreads_fields=False,
    ),
    "tsql": SqlDialect(
        "tsql",
        any_case_may_matter=True,  # Fabric's tables are case-sensitive by default.
        # It was not run. T-SQL binds the select list after every clause but `order by`.
        alias_clauses=(),
        refuses_repeated_names=True,
        refuses_text_in=("aggregates",),
        refuses_trailing_comma=True,
    ),
}
_WAREHOUSE_KEYWORDS = frozenset(word for dialect in _DIALECTS.values() for word in dialect.own_keywords)


def dialect_of(adapter: str) -> SqlDialect | None:
    """Return the dialect of a dbt adapter, or None if its SQL is not known."""
    return _DIALECTS.get(adapter_named(adapter).sql_dialect)
