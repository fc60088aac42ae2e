"""Which manifests a run is about, and the settings of each."""

import os
import shlex
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from manifest_guard.config.file import OWN_FILE, find_configuration
from manifest_guard.config.settings import Configuration, Settings
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.project.discovery import PROJECT_FILE, find_project
from manifest_guard.project.paths import configured_paths, holds_manifest
from manifest_guard.words import as_json

PathLike = str | os.PathLike[str]


class Target(NamedTuple):
    """Manifests that share their settings. With none named, the one in the project's target path."""

    manifests: tuple[PathLike, ...]
    project: Path | None
    is_named: bool
    """Whether the user or the configuration named the project."""
    home: Path
    """The project's folder, or without a project the configuration's."""
    settings: Settings

    def manifest_paths(self, engine: Engine | None = None) -> tuple[PathLike, ...]:
        return self.manifests or (configured_paths(self.project, engine).target,)


def find_targets(
    manifests: Sequence[PathLike], project_dir: PathLike | None, config_file: PathLike | None
) -> list[Target]:
    """The one place where a run looks for its projects."""
    named = optional_path(project_dir)
    configuration_at = cache(lambda start: find_configuration(start, optional_path(config_file)))

    @cache
    def target(project: Path | None, is_named: bool) -> Target:
        configuration = configuration_at(project or Path.cwd())
        settings = configuration.settings_for(project)
        return Target((), project, is_named, project or configuration.folder, settings)

    if not manifests:
        projects = [(find_project(None, named), True)] if named else _projects_here(configuration_at)
        return [_yielding_to_dbt(target(*each)) for each in projects]
    targets: list[Target] = []
    for manifest in manifests:
        found = target(find_project(_file_of(manifest), named), bool(named))
        together = targets.pop().manifests if targets and targets[-1].home == found.home else ()
        targets.append(found._replace(manifests=(*together, manifest)))
    return [_yielding_to_dbt(each) for each in targets]


def _yielding_to_dbt(target: Target) -> Target:
    """Drop the configured state if dbt's own settings name one, since dbt will follow those."""
    if not target.settings.state:
        return target
    if not configured_paths(target.project, _writer_of(target.manifest_paths()[0])).state:
        return target
    return target._replace(settings=target.settings._replace(state=None))


def _writer_of(manifest: PathLike) -> Engine | None:
    """Engines differ in the variables and files that they read. A pipe is left unread, and its writer unknown."""
    if not os.path.isfile(manifest) and not holds_manifest(Path(manifest)):  # noqa: PTH113
        return None
    from manifest_guard.manifest.reading import MalformedManifest, open_manifest

    try:
        with open_manifest(manifest) as file:
            return writer_engine(file.metadata)
    except MalformedManifest:
        return None


def _projects_here(configuration_at: Callable[[Path], Configuration]) -> Sequence[tuple[Path | None, bool]]:
    """The projects that a run with no arguments is about, and whether something named each."""
    here, project = Path.cwd(), find_project()
    if any(name.startswith("DBT_") and name.endswith("_PROJECT_DIR") for name in os.environ):
        project = find_project(_file_of(configured_paths(project).target))
        return [(project, bool(project))]
    members = [(member, True) for member in configuration_at(here).projects if member.is_relative_to(here)]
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
    return [(project, False)]


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _file_of(manifest: PathLike) -> Path:
    path = Path(manifest)
    return path / "manifest.json" if os.path.isdir(path) else path  # noqa: PTH112  (a URL can be too long a name)
