"""Where dbt, run here with no arguments, would keep its manifest and look for its state."""

import os
from pathlib import Path
from typing import NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, V1_LINES, V2_LINES, Engine
from manifest_guard.files import real_path
from manifest_guard.project.discovery import find_project
from manifest_guard.project.invocation import Invocation

MANIFEST_FILE = "manifest.json"
_V1_BY_HABIT = {(CATALOGUE[line].dialect.prefixes, CATALOGUE[line].dialect.env_file): line for line in V1_LINES}
# Between them, these read the target path in every way that any engine does. The newest v1 comes first.
_PATH_READERS = [*reversed(_V1_BY_HABIT.values()), *V2_LINES]


class ConfiguredPaths(NamedTuple):
    target: Path
    state: Path | None = None


def bare_invocation(project_dir: Path | None, engine: Engine) -> Invocation:
    """dbt run on that project. The one around the working folder needs no option, and yields to DBT_PROJECT_DIR."""
    is_elsewhere = project_dir not in (None, find_project())
    return Invocation(engine, [f"--project-dir={project_dir}"] if is_elsewhere else [])


def configured_paths(project_dir: Path | None, engine: Engine | None = None) -> ConfiguredPaths:
    """With no engine, the paths of one whose target holds a manifest."""
    engines = [engine] if engine and engine.family != "cosmos" else [CATALOGUE[line] for line in _PATH_READERS]
    guesses = []
    for invocation in (bare_invocation(project_dir, each) for each in engines):
        state = invocation.setting("state").value
        guesses.append(ConfiguredPaths(nearby(invocation.setting("target_path").value), state and nearby(state)))
        if holds_manifest(guesses[-1].target):
            return guesses[-1]
    return guesses[0]


def is_own_target(manifest: Path, project_dir: Path) -> bool:
    """Whether dbt writes that very file when it parses the project. Any other may be old, or another's, on purpose."""
    targets = (bare_invocation(project_dir, CATALOGUE[line]).setting("target_path").value for line in _PATH_READERS)
    return manifest.name == MANIFEST_FILE and real_path(manifest.parent) in map(real_path, targets)


def project_in_environment() -> Path | None:
    given = Invocation(CATALOGUE[V1_LINES[-1]]).given("project_dir")
    return Path(given[0].value) if given else None


def nearby(path: Path) -> Path:
    """An absolute path, made relative if it is under the working folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def holds_manifest(folder: Path) -> bool:
    return os.path.isfile(folder / MANIFEST_FILE)  # noqa: PTH113  (Path.is_file raises for a folder it may not enter)
