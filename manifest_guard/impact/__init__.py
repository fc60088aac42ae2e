"""What a change does to the columns and rows of each node, what it breaks, and what could not be checked.

`assessment.py` is the entry point. A change passes through the other files in this order:

1. `downstream.py` visits each changed node and each node below one, parents first. For one node:

   - `edits.py` judges the effect of its own edit, as `changes/edits.py` found it, and whether to compare its SQL.
   - `code_forms.py` chooses between its rendered template and its compiled SQL.
   - `sql_comparison.py` evaluates its old and its new SQL, and hands the two results to the next three.
   - `effects.py` says how its columns and rows differ.
   - `breaks.py` says what will certainly fail in the query. It asks `faults.py` what the old query proves, and
     `repeated_names.py` about two columns of one name. `break_lines.py` finds the line.
   - `configs.py`, `unit_tests.py` and `semantic_layer.py` check the columns that are named outside a query.
   - `doubts.py` says what may fail.
   - `unread_breaks.py` says what will certainly fail even if its SQL could not be read.
   - `outcomes.py` holds what was learned, for the node's children. It also defines this package's words.

2. `production/` says what the first run in production does to each relation that outlives a run.
3. `unrecorded.py` carries the change along dependencies that dbt does not record, such as a table read with no `ref`.
4. `consumers.py` finds who is reached outside the project's SQL: exposures, groups and other projects.
5. `unchecked.py` adds the doubts that lie outside a query, and keeps one doubt for each node.
6. `changes/variables.py` has found the nodes that read a var whose old value is not known, which lose their proofs.
7. `fan_out.py` finds the joins that an edit has moved off a unique key.

The effect `none` is a proof, on which a node may be left out of a build. So code that is unsure must give a stronger
effect or a doubt, and never `none` or a break. `sql/relations.py` explains the digests on which the proofs rest.
"""
