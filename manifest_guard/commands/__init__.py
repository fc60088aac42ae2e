"""The work of each command, apart from its options (in `cli/`) and its output (in `report/`).

A command has a module or a folder of its name. `opening.py` and `scouting.py` hold what they share.
"""

from contextvars import ContextVar

# Forking is unsafe inside another program, so only the command line, in a process of its own, allows it.
may_fork = ContextVar("may_fork", default=False)
