"""Reads a model's SQL with no catalog and no warehouse, and says how its rows and columns are made.

Start with `relations.py`, which explains the digests that every other file works with. A node goes through these steps:

    models.py          Finds its code in one manifest: the template, or the SQL that dbt compiled.
    templates/         Turns a template into each SQL text that it can give.
    lineage/           Parses one such text, and traces its rows and columns.
    results.py         Merges the results of all the texts into one.
    model_tables.py    Adds what contracts, keys, hooks and materializations do to that result.
    seeds.py           Reads a seed's columns from its file.
    model_columns.py   Repeats these steps up the graph, to learn what `*` stands for.

The steps share these files:

    relations.py       A query's result as digests, and the notes that are taken while it is read.
    dialects.py        What differs between warehouses. A new warehouse is added here.
    type_families.py   Which data types may stand in for each other.
    placeholders.py    The words that stand in SQL for a `ref`, or for Jinja that is not understood.
    side_effects.py    Which hooks, materializations and overrides may change a table.

Two files answer questions without a parser:

    skimming.py        Follows changed columns through plain selects, much faster than `lineage/`.
    text.py            Finds the comments, strings and words of any SQL.
"""
