"""Findings for CI systems, from `check` and `diff` alike."""
