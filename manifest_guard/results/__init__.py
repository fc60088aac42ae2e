"""What `check` and `diff` return."""
