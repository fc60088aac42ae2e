"""The job's own selection, and the plan: that selection, plus what dbt misses, less what cannot differ."""
