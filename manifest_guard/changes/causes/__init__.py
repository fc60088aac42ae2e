"""Why a field of a node differs: an edit, the environment, or the dbt that wrote it."""
