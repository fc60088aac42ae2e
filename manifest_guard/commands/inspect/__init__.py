"""The `inspect` command, which shows what a manifest holds. Start at `run.py`.

It answers one of three questions, each with a module: `overview.py`, `nodes.py` and `config_values.py`. The facts are
gathered in the same single pass that says which engines load the manifest.
"""
