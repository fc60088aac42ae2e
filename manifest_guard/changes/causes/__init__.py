"""Why a field of a node differs: an edit, the environment, or the dbt that wrote it.

Each `explain_` function here takes one kind of field that is known to differ, and returns an `Explanation`.
"""
