"""The rules about SQL that a change breaks. `diff` makes their findings, and `--fail-on breaking` makes them errors."""

from manifest_guard.findings import Rule

BROKEN_COLUMN = Rule(
    "broken-column",
    "warning",
    "A model, a test, a config or the semantic layer reads a column that is gone",
    "There are four causes. A column was removed or renamed, in the parent model or further upstream through `select "
    "*`. Or an edit reads a column that does not exist. Or an unqualified name now matches columns in two joined "
    "tables. Or an alias is used in a clause that cannot see it. SQL is not the only thing that reads a column: so do "
    "a config such as `unique_key` where the adapter uses it, a simple post-hook, a measure, a dimension and an "
    "entity. Restore the column, or change what reads it. This is reported only if every column available to the query "
    "is known, and the state did not already have the problem.",
)
BROKEN_UNION = Rule(
    "broken-union",
    "warning",
    "The sides of a union no longer have the same number of columns",
    "Most often, one side of the union is `select *` from a model that gained or lost a column. List the columns on "
    "both sides.",
)
BROKEN_QUERY = Rule(
    "broken-query",
    "warning",
    "A query has a mistake that dbt or the warehouse refuses",
    "The finding says which mistake it is. The query may use a table alias or a CTE that it no longer defines, or call "
    "a macro that is gone. It may select a column that is neither grouped nor aggregated, or have an aggregate in "
    "`where` or `group by`. It may refer to a position past the end of its select list, or return two columns with the "
    "same name. It may have a syntax error: a comma too many or too few, a missing keyword or operand, or an unclosed "
    "bracket or `case`. On Athena, it may not end with its partition columns. A mistake is reported only on a "
    "warehouse that is known to refuse it, and only if the state did not already have it.",
)
BROKEN_TYPE = Rule(
    "broken-type",
    "warning",
    "A query computes with text where the warehouse takes only a number or a date",
    "A cast, a literal or a contract makes a column text, and a query sums the column or does arithmetic on it, as a "
    "number or as a date. DuckDB, Postgres, BigQuery and Trino never convert the text for you. T-SQL and ClickHouse do "
    "not convert it in an aggregate. Restore the column's type, or cast the column where it is read. On other "
    "warehouses, `diff` lists the query as not checked.",
)
BROKEN_CONTRACT = Rule(
    "broken-contract",
    "warning",
    "A model's SQL no longer meets its enforced contract",
    "The SQL lacks a column that the contract declares, returns one that it does not declare, or casts a column to "
    "another kind of type. dbt compares the SQL with the contract only when it builds the model, and then fails. "
    "Change the SQL or the declared columns.",
)
BROKEN_UNIT_TEST = Rule(
    "broken-unit-test",
    "warning",
    "A unit test's fixtures no longer fit its model",
    "The model has a `ref` or a `source` for which the test gives no input. Or the model reads a column that a SQL "
    "fixture lacks, or returns a column that a SQL `expect` lacks. dbt then fails the test, and `dbt build` skips the "
    "model. Add the input or the column to the test.",
)
BROKEN_REF = Rule(
    "broken-ref",
    "warning",
    "Another project reads a model that is gone",
    "A project that you passed with `--consumer` has a `ref` to a model that was removed, was disabled or is no longer "
    "public. That project will fail to parse. Keep the model until the other project has stopped using it.",
)
