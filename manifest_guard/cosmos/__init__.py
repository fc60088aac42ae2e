"""Works out the Airflow DAG that Astronomer Cosmos makes from a manifest, with neither of them installed.

    render_config.py   The options of one DAG.
    nodes.py           The manifest as Cosmos reads it, and the fields on which it raises.
    terms.py           How Cosmos reads one item of `select` or `exclude`.
    selectors.py       How it turns a selector of selectors.yml into those two lists.
    selecting.py       The nodes that the lists give.
    tasks.py           The entry point. It gives the tasks and edges of those nodes.

The answers are those of Cosmos 1.15.1 on Airflow 3.3.2, with `LoadMode.DBT_MANIFEST` and local execution. Cosmos does
not use dbt's selector code. Where its own does something odd, this package does the same, and `rules/cosmos/` says so.
"""
