"""Works out which manifests and projects a run is about, and finds and reads the configuration file of each."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.config.settings import Configuration, Settings
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.project.discovery import PROJECT_FILE, find_project, find_projects_below
from manifest_guard.project.paths import (
    MANIFEST_FILE,
    find_configured_paths,
    find_project_in_environment,
    holds_manifest,
)
from manifest_guard.words import as_json

PathLike = str | os.PathLike[str]

_OWN_FILE = "manifest-guard.toml"
_PYPROJECT_FILE = "pyproject.toml"
_TOOL = "manifest-guard"
_MAX_BYTES = 16 * 1024**2


class Target(NamedTuple):
    """Manifests that a run is about, and the project and settings that they share."""

    manifests: tuple[PathLike, ...]
    """Empty if the user named none, which means the one in the project's target path."""
    project: Path | None
    is_named: bool
    """Whether the user or the configuration named the project."""
    home: Path
    """The project's folder, or without a project the configuration's."""
    settings: Settings
    config_file: Path | None = None
    """The file that the settings come from, if there is one."""

    def list_manifest_paths(self, engine: Engine | None = None) -> tuple[PathLike, ...]:
        """Return the manifests that the user named, or else the folder in which `engine` writes the project's."""
        return self.manifests or (find_configured_paths(self.project, engine).target,)


def find_targets(
    manifests: Sequence[PathLike], project_dir: PathLike | None, config_file: PathLike | None
) -> list[Target]:
    """Return the targets of a run, given its arguments. This is the one place where a run looks for its projects.

    Manifests that follow each other and have the same home share a target.
    """
    named_project = convert_optional_path(project_dir)

    @cache
    def find_configuration(start: Path) -> Configuration:
        return _find_configuration(start, convert_optional_path(config_file))

    def make_target(project: Path | None, *, is_named: bool) -> Target:
        configuration = find_configuration(project or Path.cwd())
        home = project or configuration.folder
        return Target((), project, is_named, home, configuration.find_settings(project), configuration.file)

    if not manifests:
        if named_project:
            return [_drop_overruled_state(make_target(find_project(named=named_project), is_named=True))]
        projects, are_named = _find_default_projects(find_configuration)
        return [_drop_overruled_state(make_target(project, is_named=are_named)) for project in projects]

    targets: list[Target] = []
    for manifest in manifests:
        project = find_project(_find_manifest_file(manifest), named_project)
        target = make_target(project, is_named=bool(named_project))
        earlier_manifests: tuple[PathLike, ...] = ()
        if targets and targets[-1].home == target.home:
            earlier_manifests = targets.pop().manifests
        targets.append(target._replace(manifests=(*earlier_manifests, manifest)))
    return [_drop_overruled_state(target) for target in targets]


def find_project_targets(project_dir: PathLike | None, config_file: PathLike | None) -> list[Target]:
    """Return the targets of a run that needs no manifest. Raise GuardError if there is no project."""
    named_project = convert_optional_path(project_dir) or find_project_in_environment()
    folders: Sequence[Path | None] = find_project_folders(project_dir, config_file) or [named_project]
    targets = []
    for folder in folders:
        targets += find_targets((), folder, config_file)
    if not all(target.project for target in targets):
        raise GuardError(f"no {PROJECT_FILE} in, above or below the working folder. Give --project-dir.")
    return targets


def find_project_folders(project_dir: PathLike | None, config_file: PathLike | None) -> list[Path]:
    """Return the projects below the working folder, or none if anything else says which project is meant.

    This serves a commit hook, which starts at the root of the repository.
    """
    if project_dir or find_project_in_environment() or find_project():
        return []
    if _find_configuration(Path.cwd(), convert_optional_path(config_file)).projects:
        return []
    return find_projects_below(Path.cwd())


def read_copied_settings(copy: Path, target: Target) -> Settings:
    """Return what another version of the target's configuration file says of its project, or raise GuardError."""
    configuration = _read_configuration(copy, original=target.config_file)
    return configuration.find_settings(target.project) if configuration else Settings()


def convert_optional_path(path: PathLike | None) -> Path | None:
    """Return an optional argument as a `Path`, or None if it was not given."""
    return None if path is None else Path(path)


def read_small_text(file: Path) -> str:
    """Return the text of a file that people edit. Raise GuardError, naming the file, if it cannot be read."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(_MAX_BYTES + 1)
    except OSError as error:
        raise GuardError(f"cannot read {file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise GuardError(f"{file} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > _MAX_BYTES:
        raise GuardError(f"{file} is over the limit of {_MAX_BYTES >> 20} MiB")
    return text


def _find_default_projects(find_configuration: Callable[[Path], Configuration]) -> tuple[Sequence[Path | None], bool]:
    """Return the projects of a run with no arguments, and whether a variable or the configuration named them."""
    here = Path.cwd()
    project = find_project()
    if any(name.startswith("DBT_") and name.endswith("_PROJECT_DIR") for name in os.environ):
        # The target path follows that variable as dbt does, so the project around it is the one that is meant.
        project = find_project(_find_manifest_file(find_configured_paths(project).target))
        return [project], project is not None
    listed = [folder for folder in find_configuration(here).projects if folder.is_relative_to(here)]
    if listed and project in (None, here):
        return listed, True
    if project is None and not find_configured_paths(None).target.exists():
        _refuse_if_projects_are_below()
    return [project], False


def _refuse_if_projects_are_below() -> None:
    """Raise GuardError, saying how to name them, if there are projects one or two folders down."""
    project_files = [*Path().glob(f"*/{PROJECT_FILE}"), *Path().glob(f"*/*/{PROJECT_FILE}")]
    folders = sorted(file.parent.as_posix() for file in project_files)
    if folders:
        raise GuardError(
            f"no dbt project here. Add `--project-dir {shlex.quote(folders[0])}`, "
            f"or put `projects = {as_json(folders, 200)}` in {_OWN_FILE}."
        )


def _find_manifest_file(manifest: PathLike) -> Path:
    """Return the file that an argument means, which may name the folder that holds it."""
    path = Path(manifest)
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises for a URL that is too long to be a file's name)
        return path / MANIFEST_FILE
    return path


def _drop_overruled_state(target: Target) -> Target:
    """Drop the configured state if dbt's own settings name one, since dbt will follow those."""
    if not target.settings.state:
        return target
    writer = find_writer(target.list_manifest_paths()[0])  # Engines differ in the variables and files that they read.
    if not find_configured_paths(target.project, writer).state:
        return target
    return target._replace(settings=target.settings._replace(state=None))


def find_writer(manifest: PathLike) -> Engine | None:
    """Return the engine that wrote a manifest, if known. A pipe can be read only once, so it is left unread."""
    if not os.path.isfile(manifest) and not holds_manifest(Path(manifest)):  # noqa: PTH113
        return None
    from manifest_guard.manifest.reading import MalformedManifest, open_manifest

    try:
        with open_manifest(manifest) as file:
            return find_writer_engine(file.metadata)
    except MalformedManifest:
        return None


def _find_configuration(start: Path, named: Path | None) -> Configuration:
    """Return the configuration in the named file, or else the nearest at or above `start` within the repository."""
    if named:
        if configuration := _read_configuration(named):
            return configuration
        raise GuardError(f"{named} has no [tool.{_TOOL}] table")
    for folder in (start, *start.parents):
        for file in (folder / _OWN_FILE, folder / _PYPROJECT_FILE):
            if file.is_file() and (configuration := _read_configuration(file)):
                return configuration
        if (folder / ".git").exists():
            break
    return Configuration(start)


def _read_configuration(file: Path, original: Path | None = None) -> Configuration | None:
    """Return the configuration in a file, or None for a `pyproject.toml` that has none.

    If the file is a copy of `original`, the paths in it start from there.
    """
    text = read_small_text(file)
    is_pyproject = file.name == _PYPROJECT_FILE
    if is_pyproject and _TOOL not in text.replace("_", "-"):
        return None  # Most runs end here, without the cost of a TOML parser.
    from manifest_guard.config.keys import parse_configuration

    try:
        table = _find_our_table(_parse_toml(text), is_pyproject=is_pyproject)
        if table is None:
            return None
        folder = real_path((original or file).absolute().parent)
        return parse_configuration(table, folder)._replace(file=folder / file.name)
    except GuardError as error:
        raise GuardError(f"{file}: {error}") from None


def _find_our_table(document: dict[str, Any], *, is_pyproject: bool) -> object:
    """Return `[tool.manifest-guard]`. Without it, return None for a `pyproject.toml`, and any other file whole."""
    fallback = None if is_pyproject else document
    tools = document.get("tool")
    if not isinstance(tools, dict):
        return fallback
    if "manifest_guard" in tools:
        raise GuardError(f"unknown table [tool.manifest_guard]. Did you mean [tool.{_TOOL}]?")
    if not is_pyproject and document.keys() != {"tool"}:
        raise GuardError(f"some keys are under [tool.{_TOOL}] and some are not. In this file, leave out that prefix.")
    return tools.get(_TOOL, fallback)


def _parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise GuardError(f"not valid TOML: {error}") from None
