"""Answers questions about the columns of one manifest: where each comes from, what it reaches, and whether it can go.

Nothing here resolves a name or judges a break. `sql/` does the one and `impact/` the other, as they do for `diff`.

    tables.py          The columns that each node's readers see, with those that a catalog or YAML lists.
    lineage.py         Which of its parents' columns go into each of one node's. The rest is built from these steps.
    ways.py            Follows those steps from one column, up and down the graph.
    dropping.py        Supposes that some columns are dropped, and has `impact/` follow that change.
    column_tests.py    Tells a column's own tests from those that cannot need it.
    unseen_readers.py  Finds what may read a column, though no build would show it.
    question.py        Puts these together for one column.
    census.py          Lists the columns of many nodes, with what hides any of them.
    unused.py          Finds all the columns that can be dropped, in few trials.
    mapping.py         Gathers the whole graph of columns for the HTML page.
"""
