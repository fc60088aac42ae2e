"""The formats that CI systems read, for `check` and `diff` alike.

Each is a module with a function `render(run)`. `run.py` makes that `Run`.
"""
