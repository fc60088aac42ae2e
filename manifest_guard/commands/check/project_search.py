"""Which projects a run that needs no manifest is about."""

from collections.abc import Sequence
from pathlib import Path

from manifest_guard.config.file import find_configuration
from manifest_guard.config.targets import PathLike, Target, find_targets, optional_path
from manifest_guard.errors import GuardError
from manifest_guard.project.discovery import PROJECT_FILE, find_project, projects_below
from manifest_guard.project.paths import project_in_environment


def projects_to_search_for(project_dir: PathLike | None, config_file: PathLike | None) -> list[Path]:
    """Those below the working folder, if nothing names a project: a commit hook starts at the repository's root."""
    if project_dir or project_in_environment() or find_project():
        return []
    return [] if find_configuration(Path.cwd(), optional_path(config_file)).projects else projects_below(Path.cwd())


def project_targets(project_dir: PathLike | None, config_file: PathLike | None) -> list[Target]:
    named = optional_path(project_dir) or project_in_environment()
    folders: Sequence[Path | None] = projects_to_search_for(project_dir, config_file) or [named]
    targets = [target for folder in folders for target in find_targets((), folder, config_file)]
    if not all(target.project for target in targets):
        raise GuardError(f"no {PROJECT_FILE} in, above or below the working folder. Give --project-dir.")
    return targets
