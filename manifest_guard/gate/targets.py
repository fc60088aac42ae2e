"""Which manifests a run is about, and the settings of each."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from manifest_guard.gate.config_file import find_configuration
from manifest_guard.gate.settings import Settings
from manifest_guard.project.discovery import find_project
from manifest_guard.project.paths import configured_paths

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
        project = find_project(None, project_dir)
        if not project_dir and project in (None, (configuration := configuration_at(Path.cwd())).folder):
            members = [member for member in configuration.projects if member.is_relative_to(Path.cwd())]
            return [target(member, member) for member in members] or [target(project, None)]
        return [target(project, project_dir)]

    targets: list[Target] = []
    for manifest in manifests:
        found = target(find_project(_file_of(manifest), project_dir), project_dir)
        together = targets.pop().manifests if targets and targets[-1].home == found.home else ()
        targets.append(found._replace(manifests=(*together, manifest)))
    return targets


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _file_of(manifest: PathLike) -> Path:
    path = Path(manifest)
    return path / "manifest.json" if path.is_dir() else path
