"""The YAML files that dbt takes settings from."""

from pathlib import Path
from typing import Any

from manifest_guard.manifest.entry import mapping


def read_mapping(path: Path) -> dict[Any, Any]:
    """The file's top-level mapping. Empty for a file that is absent or broken, which dbt reports well itself."""
    if not path.is_file():
        return {}
    import yaml

    try:
        return mapping(yaml.safe_load(path.read_bytes()))
    except (OSError, ValueError, RecursionError, yaml.YAMLError):
        return {}
