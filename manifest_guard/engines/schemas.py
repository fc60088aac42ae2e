"""Reading an engine's schema."""

from manifest_guard.engines.catalogue import Engine
from manifest_guard.errors import GuardError


def learned_engine(path: str) -> Engine:
    raise GuardError(f"{path} is not a learned schema")
