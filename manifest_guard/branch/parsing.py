"""Gets a manifest of the base and one of the working tree: from the cache, from the target path, or else from dbt."""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple

from manifest_guard.branch.base import Base
from manifest_guard.branch.cache import ParseCache, find_variables
from manifest_guard.branch.commits import Commit
from manifest_guard.branch.copies import ProjectCopy
from manifest_guard.branch.dbt import Dbt, DbtRun
from manifest_guard.branch.packages import (
    DEFAULT_INSTALL_PATH,
    PACKAGES_FOLDER,
    find_installed,
    read_package_name,
    read_requests,
)
from manifest_guard.branch.sources import digest_sources, has_changed_since, has_newer_source, list_sources
from manifest_guard.errors import GuardError
from manifest_guard.project.discovery import PROJECT_FILE, VARS_FILE
from manifest_guard.project.paths import MANIFEST_FILE

ShowStep = Callable[[str], AbstractContextManager[None]]
"""Tells the user of a step that may be long, for as long as its block lasts."""


class Side(NamedTuple):
    """The base or the working tree, as something for dbt to parse."""

    label: str
    commit: Commit | None
    sources: Sequence[Path]
    """The files and folders on disk that its manifest depends on."""
    key: Sequence[str]
    """All that can change its manifest, but for the environment."""


class Parser:
    """Has the user's dbt parse the two sides of a branch. A result is a folder that holds a manifest."""

    def __init__(self, base: Base, project: Path, dbt: Dbt, scratch: Path, show_step: ShowStep) -> None:
        """`scratch` is an empty folder, which must last as long as the results are read."""
        self._project = project
        self._dbt = dbt
        self._scratch = scratch
        self._show_step = show_step
        self._cache = ParseCache(dbt.environment)
        self._started_at = time.time_ns()
        self._parsed: dict[str, Path] = {}
        self._cached: dict[str, Path | None] = {}

        packages = find_installed(project).values()
        tracked = [folder for folder in packages if base.commit.has_file(folder / PROJECT_FILE)]
        own = [path for folder in (project, *tracked) for path in list_sources(folder)]
        # What git does not hold is taken from disk for the base too.
        shared = [path for folder in packages if folder not in tracked for path in list_sources(folder)]
        shared += [path for path in own if not path.is_relative_to(base.commit.root)]
        shared += dbt.list_settings_files()

        key = [str(project), str(dbt.folder), *dbt.describe_installation(), *dbt.options, digest_sources(shared)]
        # These decide whether the base gets the installed packages, and which profile.
        requests = read_requests(project)
        choices = [str(sorted(requests.asked)), str(sorted(requests.locked)), dbt.profile]
        self.base = Side(base.label, base.commit, shared, [*key, *choices, base.commit.id])
        self.local = Side("the working tree", None, [*own, *shared], [*key, digest_sources(own)])

    def find_parsed(self, side: Side) -> Path | None:
        """Return what this run or an earlier one has parsed for a side."""
        if side.label not in self._cached:  # Finding an entry reads all of it, for its checksum.
            self._cached[side.label] = self._cache.find(side.key)
        return self._parsed.get(side.label) or self._cached[side.label]

    def is_fresh(self, manifest: Path) -> bool:
        """Return True if a manifest is there, and nothing that dbt reads has changed since it was written."""
        return manifest.is_file() and not has_newer_source(self.local.sources, manifest.stat().st_mtime_ns)

    def forget_cached(self) -> None:
        """Remove what earlier runs have parsed for the two sides."""
        for side in (self.base, self.local):
            if side.label not in self._parsed:
                self._cache.forget(side.key)
                self._cached[side.label] = None

    def get(self, *sides: Side) -> list[Path]:
        """Return the result for each side. dbt parses those that are not at hand, side by side."""
        found = {side.label: self.find_parsed(side) for side in sides}
        if missing := [side for side in sides if not found[side.label]]:
            self._parse(missing)
        return [found[side.label] or self._parsed[side.label] for side in sides]

    def _parse(self, sides: Sequence[Side]) -> None:
        folders = [self._scratch / ("base" if side.commit else "local") for side in sides]
        copies = [self._prepare(side, folder) for side, folder in zip(sides, folders, strict=True)]
        names = [f"{side.label} (once for each commit)" if side.commit else side.label for side in sides]
        with ExitStack() as stack:
            stack.enter_context(self._show_step(f"Parsing {' and '.join(names)} with dbt"))
            runs = [
                stack.enter_context(self._dbt.start("parse", copy, folder / "output"))
                for copy, folder in zip(copies, folders, strict=True)
            ]
            failures = []
            for side, folder, copy, run in zip(sides, folders, copies, runs, strict=True):
                if run.succeeds():
                    self._keep(side, folder, copy)
                else:
                    failures.append(self._describe_failure(side, copy, run))
        if failures:
            # If both fail, the cause is most likely the profile, which the user can try on the working tree.
            raise failures[-1]

    def _prepare(self, side: Side, folder: Path) -> ProjectCopy:
        """Return a copy of a side, with its packages installed."""
        copy = ProjectCopy(self._project, side.commit, folder / "files")
        if not copy.reuse_packages():
            self._install_packages(side, copy, folder)
        copy.freeze_packages()
        return copy

    def _install_packages(self, side: Side, copy: ProjectCopy, folder: Path) -> None:
        step = self._show_step(f"Installing the packages of {side.label} with dbt deps, in a temporary folder")
        with step, self._dbt.start("deps", copy, folder / "output") as run:
            if run.succeeds():
                return
        advice = "Run `dbt deps` in the project."
        if side.commit and (find_installed(self._project) or not read_requests(self._project).asked):
            advice = "They are not those that are installed. Try again with the network, or add --state DIR."
        raise GuardError(f"dbt cannot install the packages of {side.label}. {advice}", self._dbt.quote_error(run, copy))

    def _keep(self, side: Side, folder: Path, copy: ProjectCopy) -> None:
        """Gather the result of a parse, and store it in the cache."""
        result = folder / "result"
        result.mkdir()
        (folder / "output" / MANIFEST_FILE).rename(result / MANIFEST_FILE)
        packages = [file.parent for file in (copy.project_dir / DEFAULT_INSTALL_PATH).glob(f"*/{PROJECT_FILE}")]
        for package in packages:
            kept = result / PACKAGES_FOLDER / read_package_name(package)
            kept.mkdir(parents=True, exist_ok=True)
            for file in (package / PROJECT_FILE, package / VARS_FILE):
                if file.is_file():
                    shutil.copyfile(file, kept / file.name)
        self._parsed[side.label] = result

        # A file that was saved since the key was made may or may not be in the copy.
        if not has_changed_since(side.sources, self._started_at):
            parsed = [path for project in (copy.project_dir, *packages) for path in list_sources(project.resolve())]
            self._cache.store(side.key, result, find_variables([*parsed, *self._dbt.list_settings_files()]))

    def _describe_failure(self, side: Side, copy: ProjectCopy, run: DbtRun) -> GuardError:
        advice = "Correct that, until `dbt parse` passes with the same options."
        if side.commit:
            advice = "Name another ref, or add --state DIR, with which no dbt is run."
        return GuardError(f"dbt cannot parse {side.label}. {advice}", self._dbt.quote_error(run, copy))
