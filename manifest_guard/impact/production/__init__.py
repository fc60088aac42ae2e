"""What a change does to the relations that production already has, which CI never meets.

CI builds everything from nothing. Production runs the new code over an incremental model's old table, a materialized
view's old query, a seed's old columns or a snapshot's history. Each such relation is called *kept*.

`forecast.py` is the entry point. It visits each node that the change reaches, parents first:

- `kept_nodes.py` says whether the node meets an old relation, and finds its row in `engines/kept_relations.py`.
- `column_shifts.py` says how its columns differ from that relation's, and `seeds.py` does so for a seed.
- `column_troubles.py` says what the run's insert does with that difference, and `other_failures.py` what else fails.
- `other_troubles.py` says what a run does with other logic, other configs or another materialization.
- `stored_queries.py` adds what is particular to a materialized view, and `dependent_views.py` to Postgres's views.
- `stale_tables.py` follows a table that a run leaves with its old columns to the nodes that read it.
- `replacements.py` doubts a new relation that takes the place of another.
- `branches.py` finds the code inside `is_incremental()` that only a second build tests.

Each of those gives *troubles*, which `concerns.py` defines. `certainty.py` then makes a doubt of each break that
production may escape, and `remedies.py` gives each trouble its remedy: a refresh, or what to alter.
"""
