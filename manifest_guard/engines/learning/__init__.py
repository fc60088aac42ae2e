"""Deriving a schema by asking a real dbt what it loads."""
