"""Measure what a normal dbt run does to a relation that exists already, when its query or config changes."""
