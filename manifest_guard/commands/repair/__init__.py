"""The `repair` command, which writes a corrected copy of a manifest. Start at `run.py`.

`rewriting.py` copies the file, `entries.py` repairs each batch of it, and `ledger.py` counts the changes.
"""
