"""What git knows of a branch, and the manifests that the user's dbt parses for `diff --base`.

`git.py` and `commits.py` ask git. `base.py` finds the merge base, and `edits.py` says what differs from it. `copies.py`
puts a project in a temporary folder, `dbt.py` parses it there, and `cache.py` keeps the result. Nothing here writes to
the user's repository.
"""
