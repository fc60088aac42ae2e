"""What a `diff` is asked to do: its options, over the configuration."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from manifest_guard.changes.sql_projects import RenderOptions
from manifest_guard.config.keys import parse_vars
from manifest_guard.config.settings import FailOn, Settings
from manifest_guard.config.targets import PathLike, Target, find_targets
from manifest_guard.errors import GuardError
from manifest_guard.files import relative_path
from manifest_guard.plan.job import job_arguments
from manifest_guard.results.columns import ShowProgress
from manifest_guard.selection.syntax import Arguments
from manifest_guard.sql.catalog import CATALOG_FILE, Catalog
from manifest_guard.words import join_words


class DiffOptions(NamedTuple):
    """The arguments of `diff`, as they were given. None, or an empty list, leaves one to the configuration."""

    manifest: PathLike | None
    state: PathLike | None
    engine: str | None
    fail_on: str | None
    project_dir: PathLike | None
    strict: bool
    config_file: PathLike | None
    select: Sequence[str]
    exclude: Sequence[str]
    selector: str | None
    indirect_selection: str | None
    skip_unaffected: bool | None
    consumers: Sequence[PathLike]
    impact: bool | None
    vars: Mapping[str, Any] | str | None
    target: str | None
    catalog: PathLike | None
    base: str | None
    optional_base: bool
    dbt: PathLike | None


class PageRequest(NamedTuple):
    """What the HTML page needs beyond the other reports."""

    with_values: bool
    show_progress: ShowProgress


def resolve_target(options: DiffOptions) -> Target:
    """Find the one project to compare, and return it with the options laid over its settings."""
    manifests = [] if options.manifest is None else [options.manifest]
    target, *others = find_targets(manifests, options.project_dir, options.config_file)
    if others:
        homes = (relative_path(found.home) for found in (target, *others))
        raise GuardError(f"diff compares one project at a time. Add --project-dir with {join_words(homes, 'or')}.")
    settings = target.settings
    if options.select or options.selector:  # Either one says what the job selects.
        settings = settings._replace(select=(), selector=None)
    settings = settings.override(
        state=None if options.state is None else os.fspath(options.state),
        fail_on=options.fail_on,
        select=_as_texts(options.select),
        exclude=_as_texts(options.exclude),
        selector=options.selector,
        indirect_selection=options.indirect_selection,
        skip_unaffected=options.skip_unaffected,
        consumers=_as_texts(options.consumers),
        impact=options.impact,
        vars=None if options.vars is None else parse_vars(options.vars),
        target=options.target,
        catalog=None if options.catalog is None else Path(options.catalog),
    )
    return target._replace(settings=settings)


def require_usable(options: DiffOptions, settings: Settings) -> None:
    """Raise GuardError for options that a caller of the Python API, or a configuration, can get wrong."""
    if settings.fail_on not in (None, *get_args(FailOn)):
        raise GuardError(f"--fail-on takes {join_words(get_args(FailOn), 'or')}, not '{settings.fail_on}'")
    if [options.manifest, settings.state, *settings.consumers].count("-") > 1:
        raise GuardError("only one of the manifests can come from standard input")


def job_of(settings: Settings) -> Arguments:
    """Return what the CI job tells dbt to select."""
    return job_arguments(settings.select, settings.exclude, settings.selector, settings.indirect_selection)


def make_render_options(settings: Settings, state_folder: Path | None) -> RenderOptions:
    """Return how templates are to be rendered. The catalog is the one that was named, or else one beside the state."""
    catalog = None
    if settings.catalog:
        catalog = Catalog(settings.catalog, is_named=True)
    elif state_folder and (state_folder / CATALOG_FILE).is_file():
        catalog = Catalog(state_folder / CATALOG_FILE, is_named=False)
    return RenderOptions(settings.vars, settings.target, catalog, runs_jinja=settings.impact)


def _as_texts(values: Sequence[PathLike] | PathLike) -> tuple[str, ...] | None:
    """Return the values as texts, or None if there are none. A caller may give one value for a list of them."""
    if isinstance(values, str | os.PathLike):
        values = [values]
    return tuple(os.fspath(value) for value in values) or None
