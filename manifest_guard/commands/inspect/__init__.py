"""The `inspect` command, which shows what a manifest holds. Start at `run.py`.

Each question has a module: `overview.py`, `nodes.py`, `macros.py`, `config_values.py` and `columns.py`. The facts are
gathered in the same single pass that says which engines load the manifest. `selecting.py` answers `--select`.
"""
