"""Which manifests a run is about, and the settings of each."""

import os
import shlex
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from manifest_guard.config.file import OWN_FILE, find_configuration
from manifest_guard.config.settings import Configuration, Settings
from manifest_guard.errors import GuardError
from manifest_guard.project.discovery import PROJECT_FILE, find_project
from manifest_guard.project.paths import configured_paths
from manifest_guard.words import as_json

PathLike = str | os.PathLike[str]


class Target(NamedTuple):
    """Manifests that share their settings. With none named, the one in the project's target path."""

    manifests: tuple[PathLike, ...]
    project_dir: Path | None
    """As the user or the configuration named it."""
    home: Path
    """The project's folder, or without a project the configuration's."""
    settings: Settings


def find_targets(manifests: Sequence[PathLike], project_dir: Path | None, config_file: Path | None) -> list[Target]:
    configuration_at = cache(lambda start: find_configuration(start, config_file))

    @cache
    def target(project: Path | None, named: Path | None) -> Target:
        configuration = configuration_at(project or Path.cwd())
        settings = configuration.settings_for(project)
        if settings.state and configured_paths(project).state:  # dbt itself will follow the environment.
            settings = settings._replace(state=None)
        return Target((), named, project or configuration.folder, settings)

    if not manifests:
        projects = [project_dir] if project_dir else _projects_here(configuration_at)
        return [target(find_project(None, each), each) for each in projects]
    targets: list[Target] = []
    for manifest in manifests:
        found = target(find_project(_file_of(manifest), project_dir), project_dir)
        together = targets.pop().manifests if targets and targets[-1].home == found.home else ()
        targets.append(found._replace(manifests=(*together, manifest)))
    return targets


def _projects_here(configuration_at: Callable[[Path], Configuration]) -> Sequence[Path | None]:
    """What a run with no arguments is about. None stands for whatever is around the working folder."""
    here = Path.cwd()
    if any(name.startswith("DBT_") and name.endswith("_PROJECT_DIR") for name in os.environ):
        return [find_project(_file_of(configured_paths(find_project()).target))]
    project, configuration = find_project(), configuration_at(here)
    members = [member for member in configuration.projects if member.is_relative_to(here)]
    if members and project in (None, here):
        return members
    if project is None and not configured_paths(None).target.exists():
        below = sorted(
            file.parent.as_posix() for depth in ("*", "*/*") for file in Path().glob(f"{depth}/{PROJECT_FILE}")
        )
        if below:
            raise GuardError(
                f"no dbt project here. Add `--project-dir {shlex.quote(below[0])}`, "
                f"or put `projects = {as_json(below, 200)}` in {OWN_FILE}."
            )
    return [None]


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _file_of(manifest: PathLike) -> Path:
    path = Path(manifest)
    return path / "manifest.json" if os.path.isdir(path) else path  # noqa: PTH112  (a URL can be too long a name)
