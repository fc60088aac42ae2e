"""The YAML files that dbt takes settings from."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from manifest_guard.manifest.entry import mapping

MAX_FILE_BYTES = 32 * 1024**2
MAX_NESTING = 100


def read_mapping(path: Path) -> dict[Any, Any]:
    """The file's top-level mapping. Empty for a file that is absent, out of reach or broken, as dbt will say itself."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return {}
        return _parsed(path.read_bytes())
    except (OSError, ValueError):
        return {}


@lru_cache(maxsize=8)
def _parsed(content: bytes) -> dict[Any, Any]:
    """Several engines' invocations read the same few files in one run, and none changes what it gets."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(content, loader):  # libyaml builds values by recursion, with no limit of its own
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                return {}
        return mapping(yaml.load(content, loader))
    except (ValueError, LookupError, AttributeError, RecursionError, yaml.YAMLError):
        return {}
