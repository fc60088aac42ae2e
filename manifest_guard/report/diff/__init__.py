"""The reports of `diff`."""
