"""What a CI job must build for a change, and the dbt arguments that select exactly that."""
