"""Finding the dbt project that a manifest came from."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.manifest.entry import mapping

PROJECT_FILE = "dbt_project.yml"
_DEEPEST_PROJECT = 5
# These hold copies of other people's projects.
_NOT_SEARCHED = ("dbt_packages", "dbt_internal_packages", "dbt_modules", "node_modules", "site-packages", "target")


def find_project(manifest: Path | None = None, named: Path | None = None) -> Path | None:
    """The named folder, or else the nearest project above the manifest or the working folder. Absolute."""
    if named:
        if not (named / PROJECT_FILE).is_file():
            raise GuardError(f"no {PROJECT_FILE} in {named}")
        return real_path(named)
    starts = [real_path(manifest).parent] if manifest else []
    folders = (folder for start in (*starts, Path.cwd()) for folder in (start, *start.parents))
    return next((folder for folder in folders if (folder / PROJECT_FILE).is_file()), None)


def projects_below(start: Path) -> list[Path]:
    """The outermost projects in the folders below."""
    projects = []
    for parent, children, names in os.walk(start):
        if PROJECT_FILE in names:
            projects.append(Path(parent))
        if (
            PROJECT_FILE in names
            or "pyvenv.cfg" in names
            or len(Path(parent).parts) - len(start.parts) >= _DEEPEST_PROJECT
        ):
            children.clear()
        children[:] = sorted(name for name in children if name[0] != "." and name not in _NOT_SEARCHED)
    return projects


# The YAML files that dbt takes settings from.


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
