"""What differs between two manifests, why it differs, and what a dbt engine makes of it."""
