"""Has Python load sqlglot from its source, also where another tool has installed the compiled build beside it.

The compiled parser cannot be subclassed, so `parsing.py` could not count its steps, and 28 nested `struct(` would never
end. All of sqlglot must come from one build: with only the parser from its source, `a[1]` crashes the process.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import SOURCE_SUFFIXES, FileFinder, ModuleSpec, SourceFileLoader
from types import ModuleType


class _SourceFinder:
    """An import hook that finds the source of each of sqlglot's modules."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Return how to load one of those modules, or None for any other."""
        if path and name.startswith("sqlglot."):
            return FileFinder(path[0], (SourceFileLoader, SOURCE_SUFFIXES)).find_spec(name)
        return None


def load_sqlglot_from_source() -> None:
    """Pass over the compiled build from now on. That holds for the whole process, so only the command line does it."""
    sys.meta_path.insert(0, _SourceFinder())
