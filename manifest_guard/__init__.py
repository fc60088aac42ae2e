"""Check a dbt manifest.json without dbt or a warehouse."""

__version__ = "0.1.0"
