"""The `check` command, which reads each manifest once and runs every rule in that pass. Start at `run.py`."""
