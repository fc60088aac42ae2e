"""The `diff` command. Start at `run.py`: the work itself is in the packages `changes`, `impact` and `plan`."""
