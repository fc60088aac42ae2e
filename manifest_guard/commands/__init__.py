"""The work of each command."""

from contextvars import ContextVar

# Forking is unsafe inside another program, so only the command line, in a process of its own, allows it.
may_fork = ContextVar("may_fork", default=False)
