"""The rules about SQL that a change breaks. `diff` makes their findings, and `--fail-on breaking` makes them errors."""

from manifest_guard.findings import Rule

BROKEN_COLUMN = Rule(
    "broken-column",
    "warning",
    "A model or test reads a column that is gone",
    "The column was removed or renamed, in the parent or further up through `*`; or an edit reads one that is not "
    "there; or a bare name now matches columns of two joined tables. Restore the column, or change its readers. "
    "It is reported only if every column in reach is known, and the state did not have the same fault.",
)
BROKEN_UNION = Rule(
    "broken-union",
    "warning",
    "The sides of a union no longer have the same number of columns",
    "Most often one side is `select *` from a model that gained or lost a column. Name the columns on both sides.",
)
BROKEN_CONTRACT = Rule(
    "broken-contract",
    "warning",
    "A model's SQL no longer meets its enforced contract",
    "dbt compares the two only when it builds the model, and then stops. The SQL lacks a declared column, has one that "
    "is not declared, or casts one to another kind of type. Change the SQL or the declared columns.",
)
BROKEN_REF = Rule(
    "broken-ref",
    "warning",
    "Another project reads a model that is gone",
    "A manifest given with `--consumer` refers to a model that was removed, disabled or is no longer public, so that "
    "project will not parse. Keep the model until its readers have moved.",
)
