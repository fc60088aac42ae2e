"""Reads a model's SQL with no catalog and no warehouse, and says how its rows and columns are made.

Start with `relations.py`, which explains the digests that every other file works with. A node goes through these steps:

    models.py          Finds its code in one manifest: the template, or the SQL that dbt compiled.
    templates/         Renders a template into each SQL text that it can give.
    trusted_vars.py    Checks that rendering against what the node's entry shows of dbt's vars.
    lineage/           Parses one such text, and traces its rows and columns.
    results.py         Merges the results of all the texts into one.
    model_tables.py    Adds what contracts, keys, hooks and materializations do to that result.
    seeds.py           Reads a seed's columns from its file.
    model_columns.py   Repeats these steps up the graph, to learn what `*` stands for.
    introspection.py   Gives those columns to a template that asks the warehouse for them.

The steps share these files:

    relations.py       A query's result as digests, and the notes that are taken while it is read.
    dialects.py        What differs between warehouses. A new warehouse is added here.
    type_families.py   Which data types may stand in for each other.
    placeholders.py    The words that stand in SQL for a `ref`, or for Jinja that is not understood.
    catalog.py         The columns that a `catalog.json` lists.
    side_effects.py    Which hooks, materializations and overrides may change a table.

Two files answer questions without a parser:

    compiled_vars.py   Finds whether a node was compiled with the vars that are at hand.
    text.py            Finds the comments, strings and words of any SQL.
"""
