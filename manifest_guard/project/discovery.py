"""Finding the dbt project that a manifest came from."""

import os
from pathlib import Path

from manifest_guard.errors import GuardError
from manifest_guard.files import real_path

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
