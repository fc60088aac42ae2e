"""The dbt project on disk: its flags, where a config is set, and editing it."""
