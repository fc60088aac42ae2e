"""Finding the dbt project that a manifest came from."""

from pathlib import Path

from manifest_guard.errors import GuardError

PROJECT_FILE = "dbt_project.yml"


def find_project(manifest: Path | None = None, named: Path | None = None) -> Path | None:
    """The named folder, or else the nearest project above the manifest or the working folder. Absolute."""
    if named:
        if not (named / PROJECT_FILE).is_file():
            raise GuardError(f"no {PROJECT_FILE} in {named}")
        return named.resolve()
    starts = [manifest.resolve().parent] if manifest else []
    folders = (folder for start in (*starts, Path.cwd()) for folder in (start, *start.parents))
    return next((folder for folder in folders if (folder / PROJECT_FILE).is_file()), None)
