"""Where dbt, run here with no arguments, would keep its manifest and look for its state."""

import os
from pathlib import Path
from typing import NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, V1_LINES, V2_LINES, Engine
from manifest_guard.files import real_path
from manifest_guard.project.invocation import Invocation, make_bare_invocation

MANIFEST_FILE = "manifest.json"
# For each way in which v1 reads variables, the newest line that reads them so.
_V1_LINE_BY_VARIABLE_RULES = {
    (CATALOGUE[line].flag_rules.prefixes, CATALOGUE[line].flag_rules.reads_env_file): line for line in V1_LINES
}


# Between them, these lines read the target path in every way that any engine does. The newest v1 comes first.
_PATH_READERS = [*reversed(_V1_LINE_BY_VARIABLE_RULES.values()), *V2_LINES]


class ConfiguredPaths(NamedTuple):
    """The folder in which dbt writes its manifest, and the one in which it looks for its state, if one is set."""

    target: Path
    state: Path | None = None


def find_configured_paths(project_dir: Path | None, engine: Engine | None = None) -> ConfiguredPaths:
    """Return the target path and the state that an engine would use for a project, given no arguments.

    With no dbt engine to go by, return those of one whose target holds a manifest, or else those of the newest v1.
    """
    if engine and engine.family != "cosmos":
        candidates = [engine]
    else:
        candidates = [CATALOGUE[line] for line in _PATH_READERS]
    guesses = []
    for candidate in candidates:
        invocation = make_bare_invocation(project_dir, candidate)
        state = invocation.resolve_setting("state").value
        if state:
            state = shorten_path(state)
        paths = ConfiguredPaths(shorten_path(invocation.resolve_setting("target_path").value), state)
        if holds_manifest(paths.target):
            return paths
        guesses.append(paths)
    return guesses[0]


def is_own_target(manifest: Path, project_dir: Path) -> bool:
    """Return True if dbt writes this very file when it parses the project.

    Any other manifest may be old, or another project's, on purpose.
    """
    if manifest.name != MANIFEST_FILE:
        return False
    targets = (
        make_bare_invocation(project_dir, CATALOGUE[line]).resolve_setting("target_path").value
        for line in _PATH_READERS
    )
    return real_path(manifest.parent) in map(real_path, targets)


def find_project_in_environment() -> Path | None:
    """Return the project folder that a variable names, as the newest v1 reads it, or None."""
    given = Invocation(CATALOGUE[V1_LINES[-1]]).find_given_values("project_dir")
    return Path(given[0].value) if given else None


def shorten_path(path: Path) -> Path:
    """Return an absolute path as it is shown: relative to the working folder, if it is under that."""
    if path.is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd())
    return path


def holds_manifest(folder: Path) -> bool:
    """Return True if there is a `manifest.json` in the folder."""
    return os.path.isfile(folder / MANIFEST_FILE)  # noqa: PTH113  (Path.is_file raises for a folder it may not enter)


def names_a_file(state: Path) -> bool:
    """Return True if a state's path names a file, or a missing `manifest.json`, where dbt wants a folder."""
    return os.path.isfile(state) or (state.name == MANIFEST_FILE and not os.path.isdir(state))  # noqa: PTH112, PTH113
