"""The dbt project on disk: the flags that a dbt command gets, where each config is set, and how to correct it.

Start at `invocation.py` for flags, at `causes.py` for a finding's line and its correction, and at `predicting/` for
what dbt will write from the project's files.
"""
