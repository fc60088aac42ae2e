"""What a CI job must build for a change, and the dbt arguments that select exactly that.

`planning.py` is the entry point. It reads the job (`job.py`), adds the changes that dbt misses (`states.py`), takes out
what `--skip-unaffected` may skip (`skipping.py`, with `rebuilds.py`), and spells the result as arguments.
"""
