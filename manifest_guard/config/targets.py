"""Which manifests a run is about, and the settings of each."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.config.settings import Configuration, Settings
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import writer_engine
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.project.discovery import PROJECT_FILE, find_project, projects_below
from manifest_guard.project.invocation import configured_paths, holds_manifest, project_in_environment
from manifest_guard.words import as_json

# Finding and reading the configuration file.


OWN_FILE = "manifest-guard.toml"
_SHARED_FILE = "pyproject.toml"
_TOOL = "manifest-guard"
_MAX_BYTES = 16 * 1024**2


def find_configuration(start: Path, named: Path | None = None) -> Configuration:
    """The named file, or else the nearest one at or above `start` within the repository."""
    if named:
        if configuration := _read(named):
            return configuration
        raise GuardError(f"{named} has no [tool.{_TOOL}] table")
    for folder in (start, *start.parents):
        for file in (folder / OWN_FILE, folder / _SHARED_FILE):
            if file.is_file() and (configuration := _read(file)):
                return configuration
        if (folder / ".git").exists():
            break
    return Configuration(start)


def read_small_text(file: Path) -> str:
    """The text of a file that people edit. Raises GuardError, naming the file."""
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


def _read(file: Path) -> Configuration | None:
    text = read_small_text(file)
    shared = file.name == _SHARED_FILE
    if shared and _TOOL not in text.replace("_", "-"):
        return None  # Most runs end here, without the cost of a TOML parser.
    from manifest_guard.config.keys import parse_configuration

    try:
        document = _toml(text)
        table = _our_table(document, None if shared else document)
        return None if table is None else parse_configuration(table, real_path(file.absolute().parent))
    except GuardError as error:
        raise GuardError(f"{file}: {error}") from None


def _our_table(document: dict[str, Any], default: object) -> object:
    tools = document.get("tool")
    if not isinstance(tools, dict):
        return default
    if "manifest_guard" in tools:
        raise GuardError(f"unknown table [tool.manifest_guard]. Did you mean [tool.{_TOOL}]?")
    if default and document.keys() - {"tool"}:
        raise GuardError(f"some keys are under [tool.{_TOOL}] and some are not. In this file, leave out that prefix.")
    return tools.get(_TOOL, default)


def _toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise GuardError(f"not valid TOML: {error}") from None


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


# Which projects a run that needs no manifest is about.


def find_project_folders(project_dir: PathLike | None, config_file: PathLike | None) -> list[Path]:
    """Those below the working folder, if nothing names a project: a commit hook starts at the repository's root."""
    if project_dir or project_in_environment() or find_project():
        return []
    return [] if find_configuration(Path.cwd(), optional_path(config_file)).projects else projects_below(Path.cwd())


def find_project_targets(project_dir: PathLike | None, config_file: PathLike | None) -> list[Target]:
    named = optional_path(project_dir) or project_in_environment()
    folders: Sequence[Path | None] = find_project_folders(project_dir, config_file) or [named]
    targets = [target for folder in folders for target in find_targets((), folder, config_file)]
    if not all(target.project for target in targets):
        raise GuardError(f"no {PROJECT_FILE} in, above or below the working folder. Give --project-dir.")
    return targets
