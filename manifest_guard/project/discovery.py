"""Finds dbt projects on disk, and reads the YAML files that dbt takes its settings from."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.manifest.entry import mapping

PROJECT_FILE = "dbt_project.yml"
VARS_FILE = "vars.yml"
MAX_FILE_BYTES = 32 * 1024**2
"""The size above which a project's file is not read."""
MAX_NESTING = 100
"""How deep lists and mappings are followed in a project's YAML and Jinja."""
DEFAULT_PATHS = {
    "model-paths": "models",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "analysis-paths": "analyses",
    "function-paths": "functions",
    "test-paths": "tests",
    "macro-paths": "macros",
}
"""The folder that dbt reads for each path setting that `dbt_project.yml` leaves out."""
NOT_SOURCES = ("dbt_packages", "dbt_internal_packages", "dbt_modules", "node_modules", "site-packages", "target")
"""The folders that hold copies of other people's projects, or what dbt has written."""

_MAX_SEARCH_DEPTH = 5
_MOST_YAML_VALUES = 1_000_000


def find_project(manifest: Path | None = None, named: Path | None = None) -> Path | None:
    """Return the named folder, or else the nearest project above the manifest or the working folder.

    The path is absolute. Raise GuardError if the named folder holds no project.
    """
    if named:
        if not (named / PROJECT_FILE).is_file():
            raise GuardError(f"no {PROJECT_FILE} in {named}")
        return real_path(named)
    starts = [Path.cwd()]
    if manifest:
        starts.insert(0, real_path(manifest).parent)
    for start in starts:
        for folder in (start, *start.parents):
            if (folder / PROJECT_FILE).is_file():
                return folder
    return None


def find_projects_below(start: Path) -> list[Path]:
    """Return the outermost projects in and below a folder. Hidden folders and virtual environments are left out."""
    projects = []
    for parent, children, names in os.walk(start):
        is_project = PROJECT_FILE in names
        if is_project:
            projects.append(Path(parent))
        depth = len(Path(parent).parts) - len(start.parts)
        # `os.walk` goes on into whatever is left in `children`.
        if is_project or "pyvenv.cfg" in names or depth >= _MAX_SEARCH_DEPTH:
            children.clear()
        else:
            children[:] = sorted(name for name in children if not name.startswith(".") and name not in NOT_SOURCES)
    return projects


def read_mapping(path: Path) -> dict[Any, Any]:
    """Return the top-level mapping of a YAML file. It is shared between callers, so do not change it.

    It is empty for a file that is absent, out of reach or broken, which dbt will report itself.
    """
    return read_mapping_if_valid(path) or {}


def read_mapping_if_valid(path: Path, *, as_v2: bool = False) -> dict[Any, Any] | None:
    """Return what `read_mapping` does, but None for a file that is there and is broken or past a limit."""
    try:
        if not path.is_file():
            return {}
        if path.stat().st_size > MAX_FILE_BYTES:
            return None
        return mapping(_load_yaml(path.read_bytes(), as_v2))
    except (OSError, ValueError):
        return None


def is_endless(document: object) -> bool:
    """Return True if a document's aliases make it too large to be compared or written out, or make it hold itself."""
    pending = [document]
    for _ in range(_MOST_YAML_VALUES):
        if not pending:
            return False
        value = pending.pop()
        if isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value
        if len(pending) > _MOST_YAML_VALUES:
            break
    return True


def parse_yaml(content: bytes) -> object:
    """Return a YAML document, or None if it is broken. It is shared between callers, so do not change it."""
    try:
        return _load_yaml(content, False)
    except ValueError:
        return None


@lru_cache(maxsize=8)  # The invocations of several engines read the same few files in one run.
def _load_yaml(content: bytes, as_v2: bool) -> object:
    """Return a YAML document as dbt v1 or v2 reads it. Raise ValueError if it is broken or past a limit."""
    import yaml

    from manifest_guard.engines.v2_yaml import make_v2_loader

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        # libyaml builds values by recursion, with no limit of its own, so their depth and number are measured first.
        depth = 0
        for count, event in enumerate(yaml.parse(content, loader)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_NESTING or count > _MOST_YAML_VALUES:
                raise ValueError("the YAML is past a limit")
        return yaml.load(content, make_v2_loader(loader) if as_v2 else loader)
    except (LookupError, AttributeError, RecursionError, yaml.YAMLError) as error:
        raise ValueError("the YAML is broken") from error
