"""Traces what the rows and each column of one SQL text are made of, as the digests that `sql/relations.py` explains.

Importing nearly any module here imports sqlglot, which is slow, so callers import them only when they need them.

A text becomes a tree:

    parsing.py           Parses with sqlglot, in bounded time.
    source_build.py      Keeps that bound where sqlglot's compiled build is installed.
    modelled.py          Lists the SQL that is understood. A query with anything else is not read.
    malformed.py         Finds the slips that no warehouse accepts, also in a text that does not parse.
    phrases.py           Keeps the words as written, since sqlglot gives one tree for texts that differ.

The tree is evaluated from the outside in. Each of these files calls those below it:

    gaps.py              The entry point. It leaves out unknown Jinja that keeps the text from parsing.
    queries.py           A whole query, with its CTEs and set operations.
    selects.py           One `select`, clause by clause.
    grouping.py          The faults in its grouping and its positions.
    stars.py             `*` and its modifiers.
    joins.py             A `from` clause.
    tables.py            One item of a `from` clause.
    pivots.py            The columns after a pivot or an unpivot.
    expressions.py       One expression.
    arithmetic.py        Text where a number is needed.
    made_up_names.py     The names that a warehouse may give to unnamed columns.
    expression_types.py  The type of an expression.
    references.py        One column reference, such as `o.amount`.
    inputs.py            Which of the parents' columns it names, and which decide its rows.
    scope.py             The tables and aliases that a name can mean at one place.
    names.py             Which words may be something other than a column.

A subquery leads back to the top through `QueryContext.evaluate_query`. Apart from all this, `wording.py` says whether
two texts differ in more than their layout, and `join_keys.py` lists the columns by which a query joins its parents.

A mistake in this package seldom shows as a crash. `queries.evaluate_sql` reports the usual Python errors as "its SQL
has a form that is not known", so look there first when a model becomes unproved for that reason.
"""
