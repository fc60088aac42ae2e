"""The formats that CI systems read, for `check` and `diff` alike.

Each is a module with a function `render(run)`. `run.py` makes that `Run`.
`host.py` is no format: it finds the addresses of files, for the links in a comment.
"""
