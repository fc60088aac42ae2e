"""The work of each command, apart from its options (in `cli/`) and its output (in `report/`).

A command has a module or a folder of its name. `opening.py` and `scouting.py` hold what they share.
"""
