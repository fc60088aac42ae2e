"""The dbt project on disk: the flags that a dbt command gets, where each config is set, and how to correct it."""
