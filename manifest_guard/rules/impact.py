"""The rules about SQL that a change breaks. `diff` makes their findings, and `--fail-on breaking` makes them errors."""

from manifest_guard.findings import Rule

BROKEN_COLUMN = Rule(
    "broken-column",
    "warning",
    "A model, a test, a config or the semantic layer reads a column that is gone",
    "The column was removed or renamed, in the parent or further up through `*`; or an edit reads one that is not "
    "there; or a bare name now matches columns of two joined tables; or an alias is read in a clause that cannot "
    "see it. A config such as `unique_key` reads a column too, where the adapter uses it, and so do a simple "
    "post-hook, a measure, a dimension and an entity. Restore the column, or change its readers. "
    "It is reported only if every column in reach is known, and the state did not have the same fault.",
)
BROKEN_UNION = Rule(
    "broken-union",
    "warning",
    "The sides of a union no longer have the same number of columns",
    "Most often one side is `select *` from a model that gained or lost a column. Name the columns on both sides.",
)
BROKEN_QUERY = Rule(
    "broken-query",
    "warning",
    "A query has a fault that dbt or the warehouse refuses",
    "It reads a table alias or a CTE that it no longer defines; or selects a column that is neither grouped nor "
    "aggregated; or has an aggregate in `where` or `group by`; or counts past its select list; or gives two columns "
    "of one name; or has a comma too many or too few, a lost keyword or operand, or a bracket or a `case` that "
    "is not closed; or calls a macro that is gone; or, on Athena, does not end with its partition columns. "
    "Each is reported only on a warehouse that is known to refuse it, "
    "and only if the state did not have the same fault.",
)
BROKEN_TYPE = Rule(
    "broken-type",
    "warning",
    "A query computes with text where the warehouse takes only a number or a date",
    "A cast, a literal or a contract makes the column text, and a query sums it or does arithmetic on it, as a "
    "number or as a date. DuckDB, Postgres, BigQuery and Trino convert no such column, and T-SQL and ClickHouse none "
    "in an aggregate. Restore the type, or cast the column where it is read. On other warehouses the query is left "
    "unchecked.",
)
BROKEN_CONTRACT = Rule(
    "broken-contract",
    "warning",
    "A model's SQL no longer meets its enforced contract",
    "dbt compares the two only when it builds the model, and then stops. The SQL lacks a declared column, has one that "
    "is not declared, or casts one to another kind of type. Change the SQL or the declared columns.",
)
BROKEN_UNIT_TEST = Rule(
    "broken-unit-test",
    "warning",
    "A unit test's fixtures no longer serve its model",
    "The model has a `ref` or a `source` for which the test gives no input; or it reads a column that a SQL fixture "
    "lacks; or it gives one that a SQL `expect` lacks. dbt then fails the test, and `dbt build` skips the model. Add "
    "the input or the column.",
)
BROKEN_REF = Rule(
    "broken-ref",
    "warning",
    "Another project reads a model that is gone",
    "A manifest given with `--consumer` refers to a model that was removed, disabled or is no longer public, so that "
    "project will not parse. Keep the model until its readers have moved.",
)
